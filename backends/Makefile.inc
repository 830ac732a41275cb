libndmove_la_SOURCES += \
	backends/cpu/backend.c \
	backends/cpu/contention.c \
	backends/cpu/copy.c \
	backends/cpu/cpu.h \
	backends/cpu/fused.c \
	backends/cpu/fused_narrow.c \
	backends/cpu/host.c \
	backends/cpu/index.c \
	backends/cpu/index.h \
	backends/cpu/inspect.c \
	backends/cpu/isa.c \
	backends/cpu/memory.c \
	backends/cpu/parallel.c \
	backends/cpu/partition.c \
	backends/cpu/scaled.c \
	backends/cpu/scatter_direct.c \
	backends/cpu/scatter_rounded.c \
	backends/cpu/sort.c \
	backends/cpu/threads.c

# Choosing a route needs no toolkit, so its tests run in every build.
select_sources = \
	backends/cuda/select/copy.c \
	backends/cuda/select/copy_register_transpose.c \
	backends/cuda/select/copy_tile.h \
	backends/cuda/select/copy_tile_banks.c \
	backends/cuda/select/copy_tile_cost.c \
	backends/cuda/select/copy_tile_layout.c \
	backends/cuda/select/copy_tile_memo.c \
	backends/cuda/select/copy_tile_shape.c \
	backends/cuda/select/dot.c \
	backends/cuda/select/fused.c \
	backends/cuda/select/fused_stream.c \
	backends/cuda/select/gather.c \
	backends/cuda/select/gather_tiled.c \
	backends/cuda/select/index.c \
	backends/cuda/select/inspect.c \
	backends/cuda/select/inspect.h \
	backends/cuda/select/inspect_runs.c \
	backends/cuda/select/inspect_slabs.c \
	backends/cuda/select/route.c \
	backends/cuda/select/route.h \
	backends/cuda/select/scaled.c \
	backends/cuda/select/scatter.c \
	backends/cuda/select/scatter_atomic.c \
	backends/cuda/select/scatter_boxes.c \
	backends/cuda/select/scatter_buckets.c \
	backends/cuda/select/scatter_small.c \
	backends/cuda/select/scatter_sorted.c \
	backends/cuda/select/select.h \
	backends/cuda/select/tuning.h

if HAVE_CUDA
libndmove_la_SOURCES += $(select_sources) \
	backends/cuda/backend.c \
	backends/cuda/driver.c \
	backends/cuda/driver.h \
	backends/cuda/gpu.c \
	backends/cuda/gpu.h \
	backends/cuda/launch.c \
	backends/cuda/memory.c \
	backends/cuda/queue.h \
	backends/cuda/runtime.c \
	backends/cuda/tracker.c
endif
