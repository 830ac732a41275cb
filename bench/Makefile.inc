noinst_LTLIBRARIES += bench/libbench.la
bench_libbench_la_LIBADD = $(CUDA_LIBS) -lm
bench_libbench_la_SOURCES = \
	bench/bench.h \
	bench/cases.c \
	bench/check.c \
	bench/floor.c \
	bench/gpu.h \
	bench/measure.c \
	bench/memory.c \
	bench/prepare.c

if HAVE_CUDA
bench_libbench_la_SOURCES += bench/gpu.cu
bench/gpu.lo: bench/gpu.h
else
bench_libbench_la_SOURCES += bench/no_gpu.c
endif
