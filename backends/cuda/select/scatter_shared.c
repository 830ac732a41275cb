/* Routes for scatters of single elements whose batch slices fit in shared memory. */
#include "backends/cuda/select/select.h"

/* Finds the one axis of entries that share a slice, and the fastest of the others. */
static bool find_axes(ndmi_slice_groups *groups, ndmi_layout *rest, const ndmi_selection *s)
{
    int along = -1;
    for (int k = 0; k < rest->rank; k++) {
        if (rest->axis[k].stride[NDMI_DST] != 0)
            continue;
        if (along >= 0)
            return false;
        along = k;
    }
    if (along < 0 || s->row_length > 1 || s->plan->far_table)
        return false;
    groups->entries = rest->axis[along];
    ndmi_layout_remove(rest, along);
    groups->slices = (ndmi_axis){.extent = 1};
    if (rest->rank > 0) {
        groups->slices = rest->axis[0];
        ndmi_layout_remove(rest, 0);
    }
    groups->slices_first = along > 0;
    return true;
}

/* Fills in the rest of the groups, but for their operands. False if a group is too small to repay
 * its block, or too large for the kernel's numbers. */
static bool settle_groups(ndmi_slice_groups *groups, ndmi_layout *rest, const ndmi_selection *s,
                          int64_t group, int64_t max_entries)
{
    if (group * groups->entries.extent < MIN_BLOCK_ENTRIES ||
        group * groups->entries.extent > max_entries)
        return false;
    for (int role = NDMI_DST; role <= NDMI_INDEX; role++) {
        int64_t along = role == NDMI_DST
                            ? (table_extent(s) - 1) * s->operands.table_stride
                            : (groups->entries.extent - 1) * groups->entries.stride[role];
        if (ndmi_abs(along) + ndmi_abs((group - 1) * groups->slices.stride[role]) > INT32_MAX)
            return false;
    }
    groups->group = (int32_t)group;
    groups->fast_entries = ndmi_divisor_of(groups->slices_first ? group : groups->entries.extent);
    groups->fast_bins = ndmi_divisor_of(groups->slices_first ? group : table_extent(s));
    ndmi_layout_count_parts(rest, groups->slices, group);
    ndmi_make_index_calculator(&groups->calc, rest);
    return true;
}

/* False if the kernel is not compiled for the dtypes. An assignment moves bits, so one dtype stands
 * for each width. */
static bool choose_reducer(ndmi_reduction *op, const ndmi_selection *s)
{
    *op = s->op;
    if (op->reduction)
        return op->kind != NDMI_REDUCER_ANY;
    int width = ndmi_width(op->cast.to);
    if (op->cast.from != op->cast.to || width == 16 ||
        ((uintptr_t)s->operands.dst | (uintptr_t)s->operands.src) % (uintptr_t)width != 0)
        return false;
    op->cast.from = op->cast.to = ndmi_unit_dtype(width);
    op->kind = ndmi_reducer_kind_of(op->cast);
    return true;
}

bool ndmi_select_shared_scatter(ndmi_selection *s)
{
    ndmi_scatter_shared_params *params = &s->route->scatter_shared;
    ndmi_slice_groups *groups = &params->groups;
    ndmi_layout rest;
    ndmi_layout_copy(&rest, &s->loop);
    int64_t extent = table_extent(s), limit = s->device->shared_bytes;
    if (rest.rank == 1 || !choose_reducer(&params->op, s) || !find_axes(groups, &rest, s) ||
        extent > limit || extent / MAX_LOADED_BINS_PER_ENTRY > groups->entries.extent ||
        !is_on(s->device, NDMI_CUDA_SCATTER_SHARED))
        return false;

    int64_t sum_width = params->op.kind == NDMI_REDUCER_DOUBLES ? 8 : 4;
    int64_t group = ndmi_min(BLOCK_BINS / extent, QUICK_BLOCK_ENTRIES / groups->entries.extent);
    if (groups->slices_first) /* whole sectors, or as near as fits */
        group = ndmi_max(group, ndmi_min(NDMI_SECTOR / ndmi_width(params->op.cast.to),
                                         2 * (int64_t)BLOCK_BINS / extent));
    group = ndmi_max(ndmi_min(group, groups->slices.extent), 1);
    while (group > 1 && NDMI_SCATTER_SHARED_BYTES(sum_width, group * extent) > limit)
        group /= 2;
    int64_t bytes = NDMI_SCATTER_SHARED_BYTES(sum_width, group * extent);
    if (bytes > limit || !settle_groups(groups, &rest, s, group, NDMI_SCATTER_SHARED_MAX_ENTRIES) ||
        (group * groups->entries.extent > QUICK_BLOCK_ENTRIES &&
         groups->calc.count < s->device->multiprocessors))
        return false;

    ndmi_check_first(s);
    groups->operands = s->operands;
    ndmi_launch *launch =
        ndmi_add_launch(s->route, NDMI_CUDA_SCATTER_SHARED, params, groups->calc.count);
    launch->threads = NDMI_SCATTER_SHARED_THREADS;
    launch->shared_bytes = (int32_t)bytes;
    return true;
}

/* The slices of a histogram's group, given how many fit in shared memory; 0 if too few do. Where
 * slices lie side by side, a block reads a run of them: up to a warp's, if that leaves room for
 * other blocks, and else a short one. */
static int64_t choose_histogram_group(const ndmi_slice_groups *groups, int64_t extent,
                                      int64_t fitting)
{
    int64_t slices = groups->slices.extent;
    int64_t group = BLOCK_BINS / ndmi_max(extent, groups->entries.extent);
    if (fitting < (groups->slices_first ? ndmi_min(slices, MIN_TILE_EDGE) : 1))
        return 0;
    if (groups->slices_first) {
        group = ndmi_max(
            group, ndmi_max(MIN_TILE_EDGE, ndmi_min(fitting / RESIDENT_HISTOGRAMS, NDMI_WARP)));
        group -= group < slices ? group % MIN_TILE_EDGE : 0;
    }
    return ndmi_max(ndmi_min(ndmi_min(group, fitting), slices), 1);
}

/* Few groups would leave the card idle, so several blocks take each, as long as a block's entries
 * outnumber the bins that it must clear and add. */
static int64_t count_shares(const ndmi_slice_groups *groups, const ndmi_selection *s)
{
    int64_t entries = groups->group * groups->entries.extent,
            bins = groups->group * table_extent(s);
    return ndmi_min(ndmi_ceil_div(2 * blocks_to_fill(s->device), groups->calc.count),
                    ndmi_max(entries / ndmi_max(2 * bins, MIN_HISTOGRAM_SHARE), 1));
}

bool ndmi_select_histogram(ndmi_selection *s)
{
    ndmi_histogram_params *params = &s->route->histogram;
    ndmi_slice_groups *groups = &params->groups;
    ndmi_layout rest;
    ndmi_layout_copy(&rest, &s->loop);
    ndmi_layout_sort(&rest, NDMI_INDEX); /* mostly the largest operand */
    ndmi_layout_merge(&rest);
    int64_t extent = table_extent(s), width = ndmi_width(s->op.cast.to),
            bin_width = ndmi_max(width, 4);
    if (!find_axes(groups, &rest, s) ||
        extent / MAX_CLEARED_BINS_PER_ENTRY > groups->entries.extent ||
        !is_on(s->device, NDMI_CUDA_HISTOGRAM))
        return false;
    int64_t group =
        choose_histogram_group(groups, extent, s->device->shared_bytes / bin_width / extent);
    if (!settle_groups(groups, &rest, s, group, INT32_MAX / 2))
        return false;
    int64_t entries = group * groups->entries.extent,
            shares = width < 4 ? 1 : count_shares(groups, s);
    params->share = (int32_t)ndmi_round_up(ndmi_ceil_div(entries, shares), NDMI_WARP);
    int64_t blocks = groups->calc.count * ndmi_ceil_div(entries, params->share);
    if (params->share > QUICK_BLOCK_ENTRIES && blocks < s->device->multiprocessors / 2)
        return false;

    ndmi_check_first(s);
    groups->operands = s->operands;
    ndmi_launch *launch = ndmi_add_launch(s->route, NDMI_CUDA_HISTOGRAM, params, blocks);
    launch->shared_bytes = (int32_t)(bin_width * extent * group);
    launch->may_start_early = true;
    /* Where few blocks fit on a multiprocessor, each gets more threads. */
    while (launch->shared_bytes > s->device->shared_bytes * launch->threads / NDMI_MAX_THREADS)
        launch->threads *= 2;
    return true;
}
