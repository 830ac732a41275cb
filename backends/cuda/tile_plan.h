/* Planning for the tile and sheet kernels. It needs no GPU. */
#ifndef NDMI_CUDA_TILE_PLAN_H
#define NDMI_CUDA_TILE_PLAN_H

#include "kernels/cuda/sheet.h"
#include "kernels/cuda/tile.h"
#include "src/plan.h"

/* No tile depends on the addresses beyond their place in a line of this many bytes. */
enum { NDMI_CUDA_LINE = 128 };
enum { WARP = 32 }; /* threads */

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

/* Fills in all of a job but its grid. False if the tile has more rows than the kernel can list. */
bool ndmi_lay_out_tile(ndmi_tile_job *job, const ndmi_tiling *tiling);

/* What all runs of the destination start on a multiple of, up to `most`. */
int64_t ndmi_tile_dst_alignment(const ndmi_tile_job *job, const ndmi_tiling *tiling, int64_t most);

/* A figure that rises with the time that a copy would take in tiles that are laid out so. */
int64_t ndmi_tile_cost(const ndmi_tile_job *job, const ndmi_tiling *tiling);

/* Adjusts a job that has been laid out, if its reads would crowd into few banks. */
void ndmi_avoid_bank_conflicts(ndmi_tile_job *job, ndmi_tiling *tiling);

/* Whether tiles of this cost are slower than sheets usually are. */
bool ndmi_tiles_are_slow(int64_t cost);

/* Chooses a tile and fills in the job. Returns its cost, or 0 if a tile would not help. */
int64_t ndmi_plan_tiles(ndmi_tile_job *job, const ndmi_copy_plan *plan, int multiprocessors);

/* The jobs of some recent layouts. `free` releases it. */
typedef struct ndmi_tile_memo ndmi_tile_memo;
ndmi_tile_memo *ndmi_new_tile_memo(void);

/* Gives what ndmi_plan_tiles would. */
int64_t ndmi_recall_tiles(ndmi_tile_memo *memo, ndmi_tile_job *job, const ndmi_copy_plan *plan,
                          int multiprocessors);

/* Fills in the job. False if the copy is not one for sheets. */
bool ndmi_plan_sheets(ndmi_sheet_job *job, const ndmi_copy_plan *plan);

ndmi_divisor ndmi_divisor_of(int64_t value);

/* Appends a slower axis, unless one box spans it. False if the boxes are then too many. */
bool ndmi_grid_add(ndmi_grid *grid, const ndmi_axis *axis, int64_t step, int64_t last_start);

#endif
