/* Planning for the tile kernel. It needs no GPU. */
#ifndef NDMI_CUDA_TILE_PLAN_H
#define NDMI_CUDA_TILE_PLAN_H

#include "kernels/cuda/tile.h"
#include "src/plan.h"

/* A copy, and a tile's extent along each axis of its layout. */
typedef struct ndmi_tiling {
    const ndmi_copy_plan *plan;
    int width[2];               /* of an element, by role */
    int order[2][NDM_MAX_RANK]; /* each role's axes by rising stride, without broadcast ones */
    int order_length[2];
    int64_t extent[NDM_MAX_RANK];
} ndmi_tiling;

/* Fills in all of a job but its grid. False if the tile has more rows than the kernel can list. */
bool ndmi_lay_out_tile(ndmi_tile_job *job, const ndmi_tiling *tiling);

/* Chooses a tile and fills in the job. False if a tile would not help. */
bool ndmi_plan_tiles(ndmi_tile_job *job, const ndmi_copy_plan *plan, int multiprocessors);

ndmi_divisor ndmi_divisor_of(int64_t value);

#endif
