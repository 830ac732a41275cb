fault_tests = tests/faults/labels tests/faults/scratch tests/faults/threads
check_PROGRAMS += $(fault_tests)
TESTS += $(fault_tests)

fault_sources = \
	tests/faults/device.c \
	tests/faults/device.h \
	tests/faults/shortage.c \
	tests/faults/shortage.h \
	tests/faults/tap.c \
	tests/faults/tap.h \
	tests/faults/trial.c \
	tests/faults/trial.h
fault_libraries = tests/conformance/libconformance.la libndmove.la $(CUDA_LIBS)

tests_faults_labels_SOURCES = tests/faults/labels.c $(fault_sources)
tests_faults_labels_LDADD = $(fault_libraries)

tests_faults_scratch_SOURCES = tests/faults/scratch.c $(fault_sources)
tests_faults_scratch_LDADD = $(fault_libraries)

tests_faults_threads_SOURCES = tests/faults/threads.c $(fault_sources)
tests_faults_threads_LDADD = $(fault_libraries)
