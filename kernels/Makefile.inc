libndmove_la_SOURCES += \
	kernels/cpu/cast.c \
	kernels/cpu/convert.h \
	kernels/cpu/copy.c \
	kernels/cpu/index.h \
	kernels/cpu/kernels.h \
	kernels/cpu/line.c \
	kernels/cpu/line.h \
	kernels/cpu/read.c \
	kernels/cpu/sort.c \
	kernels/cpu/walk.h \
	kernels/cpu/write.c

cuda_sources = \
	kernels/cuda/apply.cu \
	kernels/cuda/dense.cu \
	kernels/cuda/elements.cu \
	kernels/cuda/fill.cu \
	kernels/cuda/read.cu \
	kernels/cuda/rows.cu \
	kernels/cuda/sort.cu \
	kernels/cuda/tile.cu

cuda_headers = \
	kernels/cuda/async_copy.cuh \
	kernels/cuda/convert.cuh \
	kernels/cuda/dispatch.cuh \
	kernels/cuda/index.cuh \
	kernels/cuda/nest.cuh \
	kernels/cuda/vector.cuh \
	kernels/cuda/launch.h \
	kernels/cuda/sector.h \
	kernels/cuda/tile.h

if HAVE_CUDA
libndmove_la_SOURCES += $(cuda_sources) $(cuda_headers)

# Automake tracks no dependencies for nvcc.
$(cuda_sources:.cu=.lo): $(cuda_headers) include/ndmove/ndmove.h src/arith.h src/dtype.h src/index_rule.h src/layout.h
endif

AM_V_NVCC = $(am__v_NVCC_@AM_V@)
am__v_NVCC_ = $(am__v_NVCC_@AM_DEFAULT_V@)
am__v_NVCC_0 = @echo "  NVCC    " $@;

# Libtool adds -fPIC, which nvcc has to pass on; it would swallow an -Xcompiler.
.cu.lo:
	$(AM_V_NVCC)$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile $(NVCC) -forward-unknown-to-host-compiler \
		-std=c++17 -O3 --fmad=false -Xfatbin=-compress-all -I$(srcdir)/include -I$(srcdir) \
		$(NVCC_ARCH_FLAGS) $(WARNING_NVCCFLAGS) $(NVCCFLAGS) -c -o $@ $<
