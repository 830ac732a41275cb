libndmove_la_SOURCES += \
	backends/cpu/backend.c \
	backends/cpu/copy.c \
	backends/cpu/cpu.h \
	backends/cpu/host.c \
	backends/cpu/index.c \
	backends/cpu/isa.c \
	backends/cpu/memory.c \
	backends/cpu/parallel.c \
	backends/cpu/threads.c

if HAVE_CUDA
libndmove_la_SOURCES += \
	backends/cuda/backend.c \
	backends/cuda/batch.c \
	backends/cuda/copy.c \
	backends/cuda/driver.c \
	backends/cuda/driver.h \
	backends/cuda/gpu.c \
	backends/cuda/gpu.h \
	backends/cuda/grid.c \
	backends/cuda/index.c \
	backends/cuda/index.h \
	backends/cuda/index_fold.c \
	backends/cuda/index_hop.c \
	backends/cuda/index_lanes.c \
	backends/cuda/index_packed.c \
	backends/cuda/index_packed_table.c \
	backends/cuda/index_panels.c \
	backends/cuda/index_read.c \
	backends/cuda/index_sorted.c \
	backends/cuda/index_sorted.h \
	backends/cuda/index_tally.c \
	backends/cuda/index_write.c \
	backends/cuda/memory.c \
	backends/cuda/nest.c \
	backends/cuda/packing.c \
	backends/cuda/packing.h \
	backends/cuda/panel_axes.c \
	backends/cuda/panel_shape.c \
	backends/cuda/panel_shape.h \
	backends/cuda/queue.h \
	backends/cuda/runtime.c \
	backends/cuda/sheet_plan.c \
	backends/cuda/tile_banks.c \
	backends/cuda/tile_cost.c \
	backends/cuda/tile_layout.c \
	backends/cuda/tile_memo.c \
	backends/cuda/tile_plan.c \
	backends/cuda/tile_plan.h \
	backends/cuda/tracker.c
endif
