fault_tests = tests/faults/host-allocations tests/faults/labels tests/faults/process \
	tests/faults/scratch tests/faults/tangles tests/faults/threads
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
fault_libraries = tools/libverify.la libndmove.la $(CUDA_LIBS)

tests_faults_labels_SOURCES = tests/faults/labels.c $(fault_sources)
tests_faults_labels_LDADD = $(fault_libraries)

tests_faults_scratch_SOURCES = tests/faults/scratch.c $(fault_sources)
tests_faults_scratch_LDADD = $(fault_libraries)

tests_faults_threads_SOURCES = tests/faults/threads.c $(fault_sources)
tests_faults_threads_LDADD = $(fault_libraries)

# This one loads the library itself.
tests_faults_process_SOURCES = tests/faults/process.c
tests_faults_process_CPPFLAGS = $(AM_CPPFLAGS) -DLIBRARY='"$(abs_builddir)/.libs/libndmove.so"'
tests_faults_process_LDFLAGS = -Wl,--as-needed
tests_faults_process_LDADD = -ldl
tests_faults_process_DEPENDENCIES = libndmove.la

# The rest get between the library's own objects, or call what it does not export.
fault_objects = tools/libverify.la $(libndmove_la_OBJECTS) $(libndmove_la_LIBADD)
fault_dependencies = tools/libverify.la libndmove.la

tests_faults_host_allocations_SOURCES = tests/faults/host_allocations.c tests/faults/heap.c \
	tests/faults/heap.h $(fault_sources)
tests_faults_host_allocations_LDFLAGS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=aligned_alloc \
	-Wl,--wrap=posix_memalign,--wrap=free,--wrap=mmap,--wrap=munmap
tests_faults_host_allocations_LDADD = $(fault_objects)
tests_faults_host_allocations_DEPENDENCIES = $(fault_dependencies)

tests_faults_tangles_SOURCES = tests/faults/tangles.c tests/faults/tap.c tests/faults/tap.h
tests_faults_tangles_LDADD = $(fault_objects)
tests_faults_tangles_DEPENDENCIES = $(fault_dependencies)

if HAVE_CUDA
check_PROGRAMS += tests/faults/no-pools
TESTS += tests/faults/no-pools
tests_faults_no_pools_SOURCES = tests/faults/no_pools.c tests/faults/tap.c tests/faults/tap.h
tests_faults_no_pools_LDFLAGS = -Wl,--wrap=cudaDeviceGetAttribute,--wrap=cudaFreeAsync
tests_faults_no_pools_LDADD = $(fault_objects)
tests_faults_no_pools_DEPENDENCIES = $(fault_dependencies)
endif

# Built only when asked for, since it needs Clang's libFuzzer.
EXTRA_PROGRAMS = tests/faults/fuzz
CLEANFILES += tests/faults/fuzz$(EXEEXT)
tests_faults_fuzz_SOURCES = \
	tests/faults/fuzz.c \
	tests/faults/fuzz.h \
	tests/faults/fuzz_calls.c \
	tests/faults/fuzz_input.c \
	tests/faults/fuzz_views.c
tests_faults_fuzz_LDFLAGS = -fsanitize=fuzzer
tests_faults_fuzz_LDADD = $(fault_objects)
tests_faults_fuzz_DEPENDENCIES = $(fault_dependencies)
