/* Chooses a tile's shape, and the order in which tiles are taken. */
#include "backends/cuda/select/copy_tile.h"

enum { MAX_CUTS = 48 }; /* runs grow by a quarter or more from cut to cut */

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
    uint64_t bits = ndmi_base_bits(plan, role, role == NDMI_DST ? plan->dst : plan->src);
    for (int k = 0; k < plan->layout.rank; k++)
        if (ndmi_abs(plan->layout.axis[k].stride[role]) >
            ndmi_abs(plan->layout.axis[axis].stride[role]))
            bits |= (uint64_t)plan->layout.axis[k].stride[role];
    return ndmi_alignment(bits, NDMI_LINE);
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

/* An extent from `least` on that cuts an axis into tiles with little to do twice. */
static int64_t even_extent(const ndmi_tiling *tiling, int axis, int64_t least)
{
    int64_t whole = tiling->plan->layout.axis[axis].extent;
    if (least >= whole)
        return whole;
    int64_t even = ndmi_ceil_div(whole, ndmi_max((whole - 1) / (least - 1), 1));
    int64_t aligned =
        ndmi_round_up(even, ndmi_min(aligned_multiple(tiling, axis),
                                     INT64_C(1) << ndmi_bit_length((uint64_t)least / 2)));
    return aligned < whole && ndmi_round_up(whole, aligned) - whole <= whole / OVERLAP_PARTS
               ? aligned
               : even;
}

/* Where a role's run ends: it spans `depth` of its axes, and `extent` of the next. */
typedef struct cut {
    int depth;
    int64_t extent;
} cut;

/* Lists a role's runs by rising length, each longer than the last by one part in `parts`. */
static int list_cuts(cut *cuts, ndmi_tiling *tiling, int role, int64_t budget, int parts)
{
    const int *order = tiling->order[role];
    int count = 0, axis = 0, depth = 0;
    int64_t run_bytes = 0;
    while ((axis = frontier(tiling, role, &run_bytes)) >= 0 && run_bytes <= budget &&
           count < MAX_CUTS - 1) {
        while (order[depth] != axis)
            depth++;
        int64_t extent = tiling->extent[axis];
        if (run_bytes >= MIN_TILE_RUN || (count == 0 && run_bytes * 2 > MIN_TILE_RUN))
            cuts[count++] = (cut){depth, extent};
        tiling->extent[axis] = even_extent(tiling, axis, extent + (extent + parts - 1) / parts);
    }
    if (axis < 0)
        cuts[count++] = (cut){tiling->order_length[role]};
    for (int k = 0; k < tiling->order_length[role]; k++)
        tiling->extent[order[k]] = 1;
    return count;
}

/* Shapes the least tile that holds both runs. Returns the mean of the bytes it reads and writes. */
static int64_t apply_cuts(ndmi_tiling *tiling, cut dst, cut src)
{
    const ndmi_layout *layout = &tiling->plan->layout;
    const int *by_src = tiling->order[NDMI_SRC];
    for (int axis = 0; axis < layout->rank; axis++)
        tiling->extent[axis] = axis < dst.depth    ? layout->axis[axis].extent
                               : axis == dst.depth ? dst.extent
                                                   : 1;
    for (int k = 0; k < src.depth; k++)
        tiling->extent[by_src[k]] = layout->axis[by_src[k]].extent;
    if (src.depth < tiling->order_length[NDMI_SRC])
        tiling->extent[by_src[src.depth]] = ndmi_max(tiling->extent[by_src[src.depth]], src.extent);
    tiling->sharing_axis = -1;
    int64_t bytes = tiling->width[NDMI_SRC] + tiling->width[NDMI_DST];
    for (int axis = 0; axis < layout->rank; axis++)
        bytes *= tiling->extent[axis];
    return bytes / 2;
}

/* If tiles meet inside sectors of the destination, lets them overlap by a sector's length, so that
 * each sector can be written whole by one of them. */
static bool share_sectors(ndmi_tiling *tiling, const ndmi_tile_params *params)
{
    int64_t run_bytes = 0, width = tiling->width[NDMI_DST];
    int axis = frontier(tiling, NDMI_DST, &run_bytes);
    if (axis < 0 || params->dst_step != width || params->columns.count * width != run_bytes ||
        params->columns.rank != axis + 1 ||
        (ndmi_tile_dst_alignment(params, tiling, NDMI_SECTOR) | run_bytes) % NDMI_SECTOR == 0)
        return false;
    int64_t extent = tiling->extent[axis], whole = tiling->plan->layout.axis[axis].extent;
    int64_t stride = run_bytes / extent, overlap = ndmi_ceil_div(NDMI_SECTOR - width, stride);
    if (2 * overlap > extent)
        return false;
    int64_t tiles = ndmi_ceil_div(whole - overlap, extent - overlap);
    tiling->sharing_axis = axis;
    tiling->sharing_step = ndmi_ceil_div(whole - overlap, tiles);
    tiling->extent[axis] = tiling->sharing_step + overlap;
    return true;
}

/* The cheapest tile so far. */
typedef struct choice {
    int64_t cost;
    cut dst, src;
    bool shares_sectors;
} choice;

/* Lays out the present tile, and keeps `candidate` if that is the cheapest. */
static bool weigh(choice *best, choice candidate, ndmi_tile_params *params,
                  const ndmi_tiling *tiling)
{
    if (!ndmi_lay_out_tile(params, tiling) || params->shared_bytes > NDMI_SHARED_LIMIT)
        return false;
    candidate.cost = ndmi_tile_cost(params, tiling);
    if (candidate.cost < best->cost)
        *best = candidate;
    return true;
}

/* Pairs runs of the destination with runs of the source. A short copy tries few pairs. */
static choice choose_tile(ndmi_tile_params *params, ndmi_tiling *tiling, int64_t budget,
                          bool thorough)
{
    cut dst[MAX_CUTS], src[MAX_CUTS];
    int parts = thorough ? 4 : 1;
    int dst_count = list_cuts(dst, tiling, NDMI_DST, budget, parts);
    int src_count = list_cuts(src, tiling, NDMI_SRC, budget, parts);
    choice best = {.cost = INT64_MAX};
    for (int d = 0; d < dst_count; d++) {
        int64_t last_bytes = 0;
        for (int s = src_count - 1; s >= 0; s--) {
            int64_t bytes = apply_cuts(tiling, dst[d], src[s]);
            if (bytes > budget)
                src_count = s; /* no longer run of the destination leaves more room */
            if (bytes > budget || bytes == last_bytes)
                continue;
            if (bytes < MIN_TILE_BYTES / 8 || (last_bytes && (!thorough || bytes < budget / 5)))
                break;
            choice candidate = {.dst = dst[d], .src = src[s]};
            if (!weigh(&best, candidate, params, tiling))
                continue;
            last_bytes = bytes;
            candidate.shares_sectors = true;
            if (share_sectors(tiling, params))
                weigh(&best, candidate, params, tiling);
        }
    }
    return best;
}

/* Tiles that run at the same time should be neighbours in memory: they share the sectors at their
 * edges, and the DRAM pages. */
static bool lay_out_grid(ndmi_tile_params *params, const ndmi_tiling *tiling)
{
    enum { AXIS = NDMI_INDEX, DISTANCE = NDMI_POSITION }; /* roles that a copy has to spare */
    const ndmi_layout *layout = &tiling->plan->layout;
    ndmi_layout order;
    order.rank = 0;
    for (int k = 0; k < layout->rank; k++) {
        ndmi_axis axis = layout->axis[k];
        int64_t dst = axis.stride[NDMI_DST] * tiling->extent[k],
                src = ndmi_abs(axis.stride[NDMI_SRC]) * tiling->extent[k];
        axis.stride[AXIS] = k;
        axis.stride[DISTANCE] = k == tiling->sharing_axis ? 0 : ndmi_min(dst / 4, src) + 1;
        ndmi_layout_push(&order, axis);
    }
    ndmi_layout_sort(&order, DISTANCE);
    params->grid.rank = 0;
    params->grid.count = 1;
    for (const ndmi_axis *axis = order.axis; axis < order.axis + order.rank; axis++) {
        int k = (int)axis->stride[AXIS];
        if (!ndmi_grid_add(&params->grid, axis, ndmi_tile_step(tiling, k),
                           axis->extent - tiling->extent[k]))
            return false;
    }
    return true;
}

int64_t ndmi_plan_tiles(ndmi_tile_params *params, const ndmi_copy_plan *plan,
                        const ndmi_device *device)
{
    ndmi_tiling tiling;
    start_tiling(&tiling, plan);
    int64_t bytes = ndmi_product(ndmi_layout_count(&plan->layout) / 2,
                                 tiling.width[NDMI_SRC] + tiling.width[NDMI_DST]);
    /* Smaller tiles for a copy that would otherwise leave multiprocessors idle. */
    int64_t budget =
        ndmi_max(ndmi_min(bytes / blocks_to_fill(device), MAX_TILE_BYTES), MIN_TILE_BYTES);
    choice best = choose_tile(params, &tiling, budget, bytes >= MIN_THOROUGH_COPY);
    if (best.cost == INT64_MAX)
        return 0;
    apply_cuts(&tiling, best.dst, best.src);
    ndmi_lay_out_tile(params, &tiling);
    if (best.shares_sectors && share_sectors(&tiling, params))
        ndmi_lay_out_tile(params, &tiling);
    if (!lay_out_grid(params, &tiling))
        return 0;
    params->cast = plan->cast;
    ndmi_plan_source_span(plan, &params->src_begin, &params->src_end);
    ndmi_avoid_bank_conflicts(params, &tiling);
    params->in_bulk = !params->src_step && params->src_run_bytes >= MIN_BULK_RUN;
    return best.cost;
}
