/* Chooses a tile's shape, and the order in which tiles are taken. */
#include "backends/cuda/tile_plan.h"

#include "src/arith.h"

enum {
    LEAST_TILE_BYTES = 4 << 10,
    MOST_TILE_BYTES = 32 << 10,
    WIDE_TILE_BYTES = 16 << 10, /* gives elements of 8 bytes or more runs as long */
    SPLIT_RUN_WEIGHT = 2,
    SHARING_PARTS = 3, /* at most one part in this many of a run is shared */
    TILE_THREADS = 256,
    OVERLAP_PARTS = 16, /* at most one part in this many of an axis is moved twice */
    CACHE_LINE = 128
};

static void start_tiling(ndmi_tiling *tiling, const ndmi_copy_plan *plan)
{
    const ndmi_layout *layout = &plan->layout;
    int *by_src = tiling->order[NDMI_SRC], moving = 0;
    for (int axis = 0; axis < layout->rank; axis++) {
        int64_t size = ndmi_abs(layout->axis[axis].stride[NDMI_SRC]);
        tiling->extent[axis] = 1;
        tiling->order[NDMI_DST][axis] = axis;
        if (size == 0)
            continue;
        int place = moving++;
        for (; place > 0 && ndmi_abs(layout->axis[by_src[place - 1]].stride[NDMI_SRC]) > size;
             place--)
            by_src[place] = by_src[place - 1];
        by_src[place] = axis;
    }
    tiling->plan = plan;
    tiling->sharing_axis = -1;
    tiling->padding = 0;
    tiling->width[NDMI_DST] = ndmi_width(plan->cast.to);
    tiling->width[NDMI_SRC] = ndmi_width(plan->cast.from);
    tiling->order_length[NDMI_DST] = layout->rank;
    tiling->order_length[NDMI_SRC] = moving;
}

/* A role's fastest axis that the tile does not span, or -1, and the bytes of the run up to there.
 */
static int frontier(const ndmi_tiling *tiling, int role, int64_t *run_bytes)
{
    *run_bytes = tiling->width[role];
    for (int k = 0; k < tiling->order_length[role]; k++) {
        int axis = tiling->order[role][k];
        *run_bytes *= tiling->extent[axis];
        if (tiling->extent[axis] < tiling->plan->layout.axis[axis].extent)
            return axis;
    }
    return -1;
}

/* The alignment, up to a cache line, of a role's rows that end with `axis`. */
static int64_t row_alignment(const ndmi_tiling *tiling, int role, int axis)
{
    const ndmi_copy_plan *plan = tiling->plan;
    uint64_t bits = (uintptr_t)(role == NDMI_DST ? plan->dst : plan->src);
    for (int k = 0; k < plan->layout.rank; k++)
        if (ndmi_abs(plan->layout.axis[k].stride[role]) >
            ndmi_abs(plan->layout.axis[axis].stride[role]))
            bits |= (uint64_t)plan->layout.axis[k].stride[role];
    return ndmi_alignment(bits, CACHE_LINE);
}

/* What a tile's extent must be a multiple of, for its runs to be as aligned as the array's rows. */
static int64_t aligned_multiple(const ndmi_tiling *tiling, int axis)
{
    int64_t multiple = 1;
    for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
        int64_t run_bytes = 0, rows = row_alignment(tiling, role, axis);
        if (frontier(tiling, role, &run_bytes) == axis)
            multiple = ndmi_max(
                multiple, rows / ndmi_alignment(
                                     (uint64_t)tiling->plan->layout.axis[axis].stride[role], rows));
    }
    return multiple;
}

/* Whether the destination's runs will start and end inside sectors, however the tile is cut. */
static bool splits_sectors(const ndmi_tiling *tiling)
{
    int64_t run_bytes = 0;
    int axis = frontier(tiling, NDMI_DST, &run_bytes);
    return axis >= 0 && row_alignment(tiling, NDMI_DST, axis) < NDMI_SECTOR;
}

/* The first extent from `least` on that cuts an axis into tiles with little to do twice. */
static int64_t next_extent(const ndmi_tiling *tiling, int axis, int64_t least, int overlap_parts)
{
    int64_t whole = tiling->plan->layout.axis[axis].extent;
    int64_t multiple = ndmi_min(aligned_multiple(tiling, axis),
                                INT64_C(1) << ndmi_bit_length((uint64_t)least / 2));
    for (int64_t tiles = (whole - 1) / least + 1; tiles > 1; tiles--) {
        int64_t extent = ndmi_round_up(ndmi_max(ndmi_ceil_div(whole, tiles), least), multiple);
        if (extent < whole && ndmi_round_up(whole, extent) - whole <= whole / overlap_parts)
            return extent;
    }
    return whole;
}

/* The larger of the bytes that a tile reads and half of those that it writes. */
static int64_t tile_bytes(const ndmi_tiling *tiling)
{
    int64_t bytes = ndmi_max(tiling->width[NDMI_SRC], tiling->width[NDMI_DST] / 2);
    for (int axis = 0; axis < tiling->plan->layout.rank; axis++)
        bytes *= tiling->extent[axis];
    return bytes;
}

/* Lengthens a role's run, if the tile then still fits. Steps are large while there is much room. */
static bool grow(ndmi_tiling *tiling, int axis, int64_t budget, int overlap_parts)
{
    int64_t old = tiling->extent[axis];
    ndmi_tile_job job;
    tiling->extent[axis] =
        next_extent(tiling, axis, tile_bytes(tiling) <= budget / 4 ? 2 * old : old + old / 8 + 1,
                    overlap_parts);
    if (tile_bytes(tiling) <= budget && ndmi_lay_out_tile(&job, tiling) &&
        job.shared_bytes <= ndmi_min(budget + budget / 4 + LEAST_TILE_BYTES, NDMI_SHARED_LIMIT))
        return true;
    tiling->extent[axis] = old;
    return false;
}

/* Keeps lengthening whichever run is the shorter. */
static void choose_extents(ndmi_tiling *tiling, int64_t budget)
{
    bool stuck[2] = {false, false};
    for (;;) {
        int64_t run[2];
        int axis[2];
        for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
            axis[role] = frontier(tiling, role, &run[role]);
            stuck[role] |= axis[role] < 0;
        }
        if (stuck[NDMI_DST] && stuck[NDMI_SRC])
            return;
        /* A part of a sector is cheap to read, and dear to write. */
        int64_t weight = splits_sectors(tiling) ? SPLIT_RUN_WEIGHT : 1;
        int role = stuck[NDMI_DST] || (!stuck[NDMI_SRC] && run[NDMI_SRC] * weight < run[NDMI_DST])
                       ? NDMI_SRC
                       : NDMI_DST;
        /* Runs under a cache line cost more than a larger overlap does. */
        stuck[role] =
            !grow(tiling, axis[role], budget, OVERLAP_PARTS) &&
            (run[role] >= CACHE_LINE || !grow(tiling, axis[role], budget, OVERLAP_PARTS / 4));
    }
}

/* If tiles meet inside sectors of the destination, lets them overlap by a sector's length, so that
 * each sector can be written whole by one of them. */
static void share_sectors(ndmi_tiling *tiling, const ndmi_tile_job *job)
{
    int64_t run_bytes = 0, width = tiling->width[NDMI_DST];
    int axis = frontier(tiling, NDMI_DST, &run_bytes);
    if (axis < 0 || job->dst_step != width || job->columns.count * width != run_bytes ||
        job->columns.rank != axis + 1)
        return;
    int64_t extent = tiling->extent[axis], whole = tiling->plan->layout.axis[axis].extent;
    int64_t stride = run_bytes / extent, overlap = ndmi_ceil_div(NDMI_SECTOR - width, stride);
    if ((!splits_sectors(tiling) && run_bytes % NDMI_SECTOR == 0) ||
        overlap * SHARING_PARTS > extent)
        return;
    int64_t tiles = ndmi_ceil_div(whole - overlap, extent - overlap);
    tiling->sharing_axis = axis;
    tiling->sharing_step = ndmi_ceil_div(whole - overlap, tiles);
    tiling->extent[axis] = tiling->sharing_step + overlap;
}

/* Tiles that run at the same time should be neighbours in memory: they share the sectors at their
 * edges, and the DRAM pages. */
static bool lay_out_grid(ndmi_tile_job *job, const ndmi_tiling *tiling)
{
    enum { AXIS = NDMI_INDEX, DISTANCE = NDMI_POSITION }; /* roles that a copy has to spare */
    const ndmi_layout *layout = &tiling->plan->layout;
    ndmi_layout grid;
    grid.rank = 0;
    for (int k = 0; k < layout->rank; k++) {
        ndmi_axis axis = layout->axis[k];
        int64_t dst = axis.stride[NDMI_DST] * tiling->extent[k],
                src = ndmi_abs(axis.stride[NDMI_SRC]) * tiling->extent[k];
        axis.extent = ndmi_ceil_div(axis.extent - tiling->extent[k], ndmi_tile_step(tiling, k)) + 1;
        axis.stride[AXIS] = k;
        axis.stride[DISTANCE] = k == tiling->sharing_axis ? 0 : ndmi_min(dst / 4, src) + 1;
        ndmi_layout_push(&grid, axis);
    }
    if (ndmi_layout_count(&grid) > INT32_MAX)
        return false;
    ndmi_layout_sort(&grid, DISTANCE);
    job->tile_count = (uint32_t)ndmi_layout_count(&grid);
    job->grid_rank = grid.rank;
    for (int k = 0; k < grid.rank; k++) {
        int64_t axis = grid.axis[k].stride[AXIS];
        job->grid[k].tiles = ndmi_divisor_of(grid.axis[k].extent);
        job->grid[k].tile_step = (int32_t)ndmi_tile_step(tiling, (int)axis);
        job->grid[k].last_start = layout->axis[axis].extent - tiling->extent[axis];
        job->grid[k].stride[NDMI_DST] = grid.axis[k].stride[NDMI_DST];
        job->grid[k].stride[NDMI_SRC] = grid.axis[k].stride[NDMI_SRC];
    }
    return true;
}

bool ndmi_plan_tiles(ndmi_tile_job *job, const ndmi_copy_plan *plan, int multiprocessors)
{
    ndmi_tiling tiling;
    start_tiling(&tiling, plan);
    /* Smaller tiles for a copy that would otherwise leave multiprocessors idle. */
    int64_t share =
        ndmi_layout_count(&plan->layout) / (4 * (int64_t)multiprocessors) * tile_bytes(&tiling);
    int64_t budget =
        ndmi_max(ndmi_min(share, tiling.width[NDMI_SRC] >= 8 ? WIDE_TILE_BYTES : MOST_TILE_BYTES),
                 LEAST_TILE_BYTES);
    choose_extents(&tiling, budget);
    job->cast = plan->cast;
    job->threads = TILE_THREADS;
    ndmi_plan_source_span(plan, &job->src_begin, &job->src_end);
    if (tile_bytes(&tiling) < LEAST_TILE_BYTES / 8 || !ndmi_lay_out_tile(job, &tiling))
        return false;
    share_sectors(&tiling, job);
    if (!ndmi_lay_out_tile(job, &tiling) || job->shared_bytes > NDMI_SHARED_LIMIT ||
        !lay_out_grid(job, &tiling))
        return false;
    ndmi_avoid_bank_conflicts(job, &tiling);
    return true;
}
