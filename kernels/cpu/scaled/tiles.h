/* A scaled cast, cut into tiles that stay in the first-level cache as f32. A tile has the same part
 * of each of a group of blocks. */
#ifndef NDMI_CPU_SCALED_TILES_H
#define NDMI_CPU_SCALED_TILES_H

#include "kernels/cpu/common/simd.h"
#include "src/plan/scaled.h"

enum { NDMI_TILE_VALUES = 4096, NDMI_TILE_BLOCKS = 256 };

typedef struct ndmi_scaled_tiles {
    const ndmi_scaling *scaling;
    const ndmi_simd *simd;
    ndmi_layout axes; /* those of the block, and then those of the grid */
    int block_rank;
    int64_t piece[NDM_MAX_RANK]; /* a tile's extents */
    int64_t parts, groups;       /* tile k is part k % parts of group k / parts */
} ndmi_scaled_tiles;

/* Fills in what follows `simd`. The kernel is the instruction set's `scale_tiles`. */
void ndmi_cpu_plan_scaled_tiles(ndmi_scaled_tiles *tiles, const ndmi_scale_plan *plan);

#endif
