libndmove_la_SOURCES += \
	kernels/cpu/common/cell.h \
	kernels/cpu/common/convert.h \
	kernels/cpu/common/fold.c \
	kernels/cpu/common/fold.h \
	kernels/cpu/common/kernel.h \
	kernels/cpu/common/mover.c \
	kernels/cpu/common/mover.h \
	kernels/cpu/common/nontemporal.h \
	kernels/cpu/common/pipeline.c \
	kernels/cpu/common/pipeline.h \
	kernels/cpu/common/prefetch.h \
	kernels/cpu/common/reduce.h \
	kernels/cpu/common/simd.h \
	kernels/cpu/common/walk.h \
	kernels/cpu/copy/band_plan.c \
	kernels/cpu/copy/bands.h \
	kernels/cpu/copy/copy.h \
	kernels/cpu/copy/lines.c \
	kernels/cpu/copy/square.c \
	kernels/cpu/copy/swizzle.c \
	kernels/cpu/copy/tile.h \
	kernels/cpu/copy/tile_plan.c \
	kernels/cpu/copy/tile_plan.h \
	kernels/cpu/copy/tile_shape.c \
	kernels/cpu/copy/tile_shuffle.c \
	kernels/cpu/fused/dot.c \
	kernels/cpu/fused/dot.h \
	kernels/cpu/fused/entries.c \
	kernels/cpu/fused/fused.h \
	kernels/cpu/fused/narrow.c \
	kernels/cpu/fused/positions.c \
	kernels/cpu/fused/resolve.c \
	kernels/cpu/fused/segments.c \
	kernels/cpu/index/cells.c \
	kernels/cpu/index/index.h \
	kernels/cpu/index/lookup.h \
	kernels/cpu/index/private_tables.c \
	kernels/cpu/index/rows.c \
	kernels/cpu/index/sort.c \
	kernels/cpu/index/sorted.c \
	kernels/cpu/index/totals.c \
	kernels/cpu/index/totals.h \
	kernels/cpu/index/updates.c \
	kernels/cpu/index/updates.h \
	kernels/cpu/inspect/inspect.c \
	kernels/cpu/inspect/inspect.h \
	kernels/cpu/scaled/tiles.c \
	kernels/cpu/scaled/tiles.h

# These are compiled once for each instruction set.
simd_sources = \
	kernels/cpu/simd/bands.c \
	kernels/cpu/simd/cast.c \
	kernels/cpu/simd/cast_avx2.h \
	kernels/cpu/simd/float_row.h \
	kernels/cpu/simd/indexed.c \
	kernels/cpu/simd/lanes.h \
	kernels/cpu/simd/level.c \
	kernels/cpu/simd/level.h \
	kernels/cpu/simd/move.c \
	kernels/cpu/simd/reduce.c \
	kernels/cpu/simd/resolve.c \
	kernels/cpu/simd/runs.c \
	kernels/cpu/simd/scaled.c \
	kernels/cpu/simd/scaled_values.h \
	kernels/cpu/simd/shuffle.c \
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
	kernels/cuda/common/check.cu \
	kernels/cuda/common/modules.cu \
	kernels/cuda/copy/batch.cu \
	kernels/cuda/copy/dense.cu \
	kernels/cuda/copy/elements.cu \
	kernels/cuda/copy/fill.cu \
	kernels/cuda/copy/register_transpose.cu \
	kernels/cuda/copy/rows.cu \
	kernels/cuda/copy/tile.cu \
	kernels/cuda/copy/window.cu \
	kernels/cuda/fused/check.cu \
	kernels/cuda/fused/dot.cu \
	kernels/cuda/fused/entries.cu \
	kernels/cuda/fused/positions.cu \
	kernels/cuda/fused/segments.cu \
	kernels/cuda/fused/stream.cu \
	kernels/cuda/gather/elements.cu \
	kernels/cuda/gather/shared.cu \
	kernels/cuda/gather/tiled.cu \
	kernels/cuda/inspect/compare_runs.cu \
	kernels/cuda/inspect/digest_in_place.cu \
	kernels/cuda/inspect/digest_runs.cu \
	kernels/cuda/inspect/inspect.cu \
	kernels/cuda/inspect/lines.cu \
	kernels/cuda/inspect/slabs.cu \
	kernels/cuda/scaled/dequantize.cu \
	kernels/cuda/scaled/quantize.cu \
	kernels/cuda/scatter/assign_small.cu \
	kernels/cuda/scatter/atomics.cu \
	kernels/cuda/scatter/box_bins.cu \
	kernels/cuda/scatter/bucket_bins.cu \
	kernels/cuda/scatter/histogram.cu \
	kernels/cuda/scatter/keys.cu \
	kernels/cuda/scatter/last_writer.cu \
	kernels/cuda/scatter/reduce_small.cu \
	kernels/cuda/scatter/segmented.cu \
	kernels/cuda/scatter/sort.cu

cuda_headers = \
	kernels/cuda/common/convert.cuh \
	kernels/cuda/common/dynamic.cuh \
	kernels/cuda/common/fault.cuh \
	kernels/cuda/common/index.cuh \
	kernels/cuda/common/index_params.h \
	kernels/cuda/common/kernel_list.h \
	kernels/cuda/common/launch.cuh \
	kernels/cuda/common/launchers.h \
	kernels/cuda/common/module.cuh \
	kernels/cuda/common/offsets.cuh \
	kernels/cuda/common/params.h \
	kernels/cuda/common/ptx.cuh \
	kernels/cuda/common/vector.cuh \
	kernels/cuda/copy/box.cuh \
	kernels/cuda/copy/params.h \
	kernels/cuda/copy/register_transpose.h \
	kernels/cuda/copy/rows.cuh \
	kernels/cuda/copy/tile.h \
	kernels/cuda/fused/entries.cuh \
	kernels/cuda/fused/params.h \
	kernels/cuda/fused/segments.cuh \
	kernels/cuda/fused/total.cuh \
	kernels/cuda/gather/params.h \
	kernels/cuda/scatter/bins.cuh \
	kernels/cuda/scatter/box.cuh \
	kernels/cuda/scatter/cast_reducer.cuh \
	kernels/cuda/scatter/long_segments.cuh \
	kernels/cuda/scatter/multisplit.cuh \
	kernels/cuda/scatter/params.h \
	kernels/cuda/scatter/reducer.cuh \
	kernels/cuda/scatter/segment.cuh \
	kernels/cuda/scatter/short_segments.cuh \
	kernels/cuda/scatter/totals.cuh

cuda_scaled_headers = kernels/cuda/scaled/params.h kernels/cuda/scaled/pieces.cuh kernels/cuda/scaled/teams.cuh
cuda_inspect_headers = kernels/cuda/inspect/findings.cuh kernels/cuda/inspect/leaves.cuh kernels/cuda/inspect/params.h \
	kernels/cuda/inspect/runs.cuh kernels/cuda/inspect/slabs.cuh

if HAVE_CUDA
libndmove_la_SOURCES += $(cuda_sources) $(cuda_headers) $(cuda_scaled_headers) $(cuda_inspect_headers)

# Automake tracks no dependencies for nvcc.
$(cuda_sources:.cu=.lo): $(cuda_headers) include/ndmove/ndmove.h src/core/arith.h src/core/dtype.h src/core/fusion.h src/core/index_rule.h src/core/layout.h \
	src/core/dot.h src/core/window_rule.h
kernels/cuda/scaled/dequantize.lo kernels/cuda/scaled/quantize.lo: $(cuda_scaled_headers) src/core/scaling.h
kernels/cuda/inspect/compare_runs.lo kernels/cuda/inspect/digest_in_place.lo kernels/cuda/inspect/digest_runs.lo \
	kernels/cuda/inspect/inspect.lo kernels/cuda/inspect/lines.lo kernels/cuda/inspect/slabs.lo: \
	$(cuda_inspect_headers) src/core/inspection.h src/core/xxh64.h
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
		$(NVCC_HOST_FLAGS) $(NVCC_ARCH_FLAGS) $(WARNING_NVCCFLAGS) $(NVCCFLAGS) -c -o $@ $<
