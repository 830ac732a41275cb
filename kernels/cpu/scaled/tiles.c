/* Chooses the extents of a scaled cast's tiles. */
#include "kernels/cpu/scaled/tiles.h"

#include "src/core/arith.h"

/* Values in a run. Where a block is read twice, longer runs would push it out of the cache. */
enum { RUN_READ_TWICE = 512 };

static int64_t count_pieces(const ndmi_scaled_tiles *t, int first, int end)
{
    int64_t count = 1;
    for (int k = first; k < end; k++)
        count *= t->piece[k];
    return count;
}

/* Doubles a piece, as far as the axis and the tile allow. */
static bool grow(ndmi_scaled_tiles *t, int axis)
{
    if (axis < 0)
        return false;
    int64_t piece = t->piece[axis];
    int64_t room =
        (NDMI_TILE_VALUES >> t->scaling->has_pairs) / (count_pieces(t, 0, t->axes.rank) / piece);
    if (axis >= t->block_rank)
        room = ndmi_min(room,
                        NDMI_TILE_BLOCKS / (count_pieces(t, t->block_rank, t->axes.rank) / piece));
    t->piece[axis] = ndmi_min(ndmi_min(2 * piece, room), t->axes.axis[axis].extent);
    return t->piece[axis] > piece;
}

/* The values in one side's run. `frontier` is the axis that would lengthen it, or -1. */
static int64_t run_length(const ndmi_scaled_tiles *t, int side, int *frontier)
{
    int64_t nearest = INT64_MAX, run = 1;
    *frontier = -1;
    for (int k = 0; k < t->axes.rank; k++) {
        int64_t stride = ndmi_abs(t->axes.axis[k].stride[side]);
        if (stride != 0 && stride < nearest && t->piece[k] < t->axes.axis[k].extent) {
            nearest = stride;
            *frontier = k;
        }
    }
    for (int k = 0; k < t->axes.rank; k++) {
        int64_t stride = ndmi_abs(t->axes.axis[k].stride[side]);
        run *= stride != 0 && stride <= nearest ? t->piece[k] : 1;
    }
    return run;
}

static void lengthen_runs(ndmi_scaled_tiles *t, int64_t enough)
{
    for (bool grew = true; grew;) {
        int frontier[2];
        int64_t run[2] = {run_length(t, NDMI_DST, &frontier[NDMI_DST]),
                          run_length(t, NDMI_SRC, &frontier[NDMI_SRC])};
        int shorter = run[NDMI_SRC] <= run[NDMI_DST] ? NDMI_SRC : NDMI_DST;
        grew = (run[shorter] < enough && grow(t, frontier[shorter])) ||
               (run[!shorter] < enough && grow(t, frontier[!shorter]));
    }
}

void ndmi_cpu_plan_scaled_tiles(ndmi_scaled_tiles *t, const ndmi_scale_plan *plan)
{
    ndmi_layout_copy(&t->axes, &plan->block);
    t->block_rank = t->axes.rank;
    for (int k = 0; k < plan->grid.rank; k++)
        ndmi_layout_push(&t->axes, plan->grid.axis[k]);
    int64_t values = ndmi_layout_count(&t->axes) << plan->scaling.has_pairs;
    bool is_one_tile =
        values <= NDMI_TILE_VALUES && ndmi_layout_count(&plan->grid) <= NDMI_TILE_BLOCKS;
    for (int k = 0; k < t->axes.rank; k++)
        t->piece[k] = is_one_tile ? t->axes.axis[k].extent : 1;
    t->parts = t->groups = 1;
    if (is_one_tile)
        return;
    lengthen_runs(t, plan->scaling.action == NDMI_QUANTIZE ? RUN_READ_TWICE : NDMI_TILE_VALUES);
    for (int k = 0; k < t->axes.rank; k++) {
        while (grow(t, k))
            continue;
        *(k < t->block_rank ? &t->parts : &t->groups) *=
            ndmi_ceil_div(t->axes.axis[k].extent, t->piece[k]);
    }
}
