noinst_LTLIBRARIES += bench/libbench.la
bench_libbench_la_LIBADD = $(CUDA_LIBS) -lm
bench_libbench_la_SOURCES = \
	bench/bench.h \
	bench/cases.c \
	bench/check.c \
	bench/check_writes.c \
	bench/floor.c \
	bench/gpu.h \
	bench/halos.c \
	bench/index_cases.c \
	bench/index_sweep.c \
	bench/measure.c \
	bench/memory.c \
	bench/operands.c \
	bench/pattern.c \
	bench/prepare.c \
	bench/windows.c

if HAVE_CUDA
bench_libbench_la_SOURCES += bench/gpu.cu
bench/gpu.lo: bench/gpu.h
else
bench_libbench_la_SOURCES += bench/no_gpu.c
endif
