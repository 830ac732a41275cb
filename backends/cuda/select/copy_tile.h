/* What the files that plan tiled copies and register transposes share. */
#ifndef NDMI_CUDA_COPY_TILE_H
#define NDMI_CUDA_COPY_TILE_H

#include "backends/cuda/select/select.h"

/* A copy, and a tile's extent along each axis of its layout. */
typedef struct ndmi_tiling {
    const ndmi_copy_plan *plan;
    int width[2];               /* of an element, by role */
    int order[2][NDM_MAX_RANK]; /* each role's axes by rising stride, without broadcast ones */
    int order_length[2];
    int64_t extent[NDM_MAX_RANK];
    int sharing_axis;     /* along which tiles share sectors, or -1 */
    int64_t sharing_step; /* from tile to tile there; elsewhere that is the extent */
    int padding;          /* bytes added to long strides in shared memory */
} ndmi_tiling;

static inline int64_t ndmi_tile_step(const ndmi_tiling *tiling, int axis)
{
    return axis == tiling->sharing_axis ? tiling->sharing_step : tiling->extent[axis];
}

/* Fills in all parameters but the grid. False if the tile has more rows than the kernel can list.
 */
bool ndmi_lay_out_tile(ndmi_tile_params *params, const ndmi_tiling *tiling);

/* What all runs of the destination start on a multiple of, up to `most`. */
int64_t ndmi_tile_dst_alignment(const ndmi_tile_params *params, const ndmi_tiling *tiling,
                                int64_t most);

/* A figure that rises with the time that a copy would take in tiles that are laid out so. */
int64_t ndmi_tile_cost(const ndmi_tile_params *params, const ndmi_tiling *tiling);

/* Adjusts a tile that has been laid out, if its reads would crowd into few banks. */
void ndmi_avoid_bank_conflicts(ndmi_tile_params *params, ndmi_tiling *tiling);

/* Whether tiles of this cost are slower than a register transpose usually is. */
bool ndmi_tiles_are_slow(int64_t cost);

/* Chooses a tile and fills in the parameters. Returns its cost, or 0 if a tile would not help. No
 * tile depends on the addresses beyond their place in a cache line. */
int64_t ndmi_plan_tiles(ndmi_tile_params *params, const ndmi_copy_plan *plan,
                        const ndmi_device *device);

/* Gives what ndmi_plan_tiles would. A memo serves one device. */
int64_t ndmi_recall_tiles(ndmi_tile_memo *memo, ndmi_tile_params *params,
                          const ndmi_copy_plan *plan, const ndmi_device *device);

/* False if the copy is not one for that kernel. */
bool ndmi_plan_register_transpose(ndmi_transpose_params *params, const ndmi_copy_plan *plan);

#endif
