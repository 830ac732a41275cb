libndmove_la_SOURCES += \
	kernels/cpu/cell.h \
	kernels/cpu/convert.h \
	kernels/cpu/conveyor.c \
	kernels/cpu/conveyor.h \
	kernels/cpu/copy.h \
	kernels/cpu/hops.c \
	kernels/cpu/index.h \
	kernels/cpu/kernel.h \
	kernels/cpu/lines.c \
	kernels/cpu/lookup.h \
	kernels/cpu/mover.c \
	kernels/cpu/mover.h \
	kernels/cpu/outlet.h \
	kernels/cpu/own_tables.c \
	kernels/cpu/prefetch.h \
	kernels/cpu/read.c \
	kernels/cpu/sort.c \
	kernels/cpu/sorted.c \
	kernels/cpu/square.c \
	kernels/cpu/tile.h \
	kernels/cpu/tile_plan.c \
	kernels/cpu/tile_plan.h \
	kernels/cpu/tile_shape.c \
	kernels/cpu/tile_shuffle.c \
	kernels/cpu/walk.h

# These are compiled once for each instruction set.
simd_sources = \
	kernels/cpu/simd/cast.c \
	kernels/cpu/simd/cast_avx2.h \
	kernels/cpu/simd/fold.c \
	kernels/cpu/simd/fold.h \
	kernels/cpu/simd/hop.c \
	kernels/cpu/simd/lanes.h \
	kernels/cpu/simd/level.c \
	kernels/cpu/simd/level.h \
	kernels/cpu/simd/move.c \
	kernels/cpu/simd/shuffle.c \
	kernels/cpu/simd/simd.h \
	kernels/cpu/simd/stream.h \
	kernels/cpu/simd/tiles.c

libndmove_la_SOURCES += $(simd_sources)

if HAVE_AVX2_LEVEL
noinst_LTLIBRARIES += kernels/cpu/libavx2.la
kernels_cpu_libavx2_la_SOURCES = $(simd_sources)
kernels_cpu_libavx2_la_CFLAGS = $(AM_CFLAGS) -DNDMI_LEVEL_AVX2 -mavx2 -mf16c
libndmove_la_LIBADD += kernels/cpu/libavx2.la
endif

cuda_sources = \
	kernels/cuda/atomics.cu \
	kernels/cuda/batch.cu \
	kernels/cuda/claim.cu \
	kernels/cuda/dense.cu \
	kernels/cuda/elements.cu \
	kernels/cuda/few.cu \
	kernels/cuda/fill.cu \
	kernels/cuda/fold.cu \
	kernels/cuda/hop.cu \
	kernels/cuda/hop_rows.cu \
	kernels/cuda/lanes.cu \
	kernels/cuda/list.cu \
	kernels/cuda/modules.cu \
	kernels/cuda/panel.cu \
	kernels/cuda/rows.cu \
	kernels/cuda/sheet.cu \
	kernels/cuda/slab.cu \
	kernels/cuda/sort.cu \
	kernels/cuda/tally.cu \
	kernels/cuda/tally_lanes.cu \
	kernels/cuda/tally_merge.cu \
	kernels/cuda/tile.cu \
	kernels/cuda/window.cu

cuda_headers = \
	kernels/cuda/any.cuh \
	kernels/cuda/async_copy.cuh \
	kernels/cuda/convert.cuh \
	kernels/cuda/dispatch.cuh \
	kernels/cuda/fault.cuh \
	kernels/cuda/fold.cuh \
	kernels/cuda/fold_long.cuh \
	kernels/cuda/fold_run.cuh \
	kernels/cuda/fold_short.cuh \
	kernels/cuda/grid.cuh \
	kernels/cuda/index.cuh \
	kernels/cuda/lanes.cuh \
	kernels/cuda/module.cuh \
	kernels/cuda/nest.cuh \
	kernels/cuda/rows.cuh \
	kernels/cuda/tally.cuh \
	kernels/cuda/vector.cuh \
	kernels/cuda/grid.h \
	kernels/cuda/index_jobs.h \
	kernels/cuda/launch.h \
	kernels/cuda/sector.h \
	kernels/cuda/sheet.h \
	kernels/cuda/tile.h

if HAVE_CUDA
libndmove_la_SOURCES += $(cuda_sources) $(cuda_headers)

# Automake tracks no dependencies for nvcc.
$(cuda_sources:.cu=.lo): $(cuda_headers) include/ndmove/ndmove.h src/arith.h src/dtype.h src/index_rule.h src/layout.h \
	src/window_rule.h
endif

AM_V_NVCC = $(am__v_NVCC_@AM_V@)
am__v_NVCC_ = $(am__v_NVCC_@AM_DEFAULT_V@)
am__v_NVCC_0 = @echo "  NVCC    " $@;

# Libtool adds -fPIC, which nvcc has to pass on; it would swallow an -Xcompiler. nvcc puts
# NVCC_APPEND_FLAGS after all others.
.cu.lo:
	$(AM_V_NVCC)NVCC_APPEND_FLAGS="$$NVCC_APPEND_FLAGS $(EXACT_NVCCFLAGS)" \
		$(LIBTOOL) $(AM_V_lt) --tag=CC --mode=compile $(NVCC) -forward-unknown-to-host-compiler \
		-std=c++17 -O3 -Xfatbin=-compress-all -I$(srcdir)/include -I$(srcdir) \
		$(NVCC_ARCH_FLAGS) $(WARNING_NVCCFLAGS) $(NVCCFLAGS) -c -o $@ $<
