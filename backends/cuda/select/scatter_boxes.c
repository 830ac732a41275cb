/* Routes for scatters whose batch slices fit in shared memory. Here each element of a row counts as
 * a slice of its own. */
#include "backends/cuda/select/select.h"

static bool is_slice_axis(const ndmi_axis *axis) { return axis->stride[NDMI_DST] != 0; }

static int64_t count_slices(const ndmi_layout *loop)
{
    int64_t slices = 1;
    for (int k = 0; k < loop->rank; k++)
        slices *= is_slice_axis(&loop->axis[k]) ? loop->axis[k].extent : 1;
    return slices;
}

/* The slices of a box, given the bins that fit in one and the blocks that fit on the card; 0 if too
 * few fit, or if the table is so sparse that its bins would be most of the work. */
static int64_t choose_box_slices(const ndmi_selection *s, int64_t max_bins, int64_t bins_per_entry,
                                 int64_t resident)
{
    int64_t all = count_slices(&s->loop), items = s->entry_count * s->row_length;
    int64_t extent = table_extent(s), entries = items / all, fitting = max_bins / extent;
    int64_t waves = ndmi_ceil_div(items, resident * QUICK_BLOCK_ITEMS);
    int64_t slices =
        ndmi_max(ndmi_ceil_div(all, resident * waves), ndmi_ceil_div(MIN_BLOCK_ITEMS, entries));
    slices = ndmi_max(ndmi_min(slices, BLOCK_BINS / extent), 1);
    /* Where slices lie side by side, a box has a sector of them, or else a part of one. */
    int64_t least = is_slice_axis(&s->loop.axis[0]) ? ndmi_min(all, MIN_TILE_EDGE) : 1;
    if (least > 1) {
        int64_t spare = ndmi_min(all / s->device->multiprocessors, BLOCK_BINS / extent);
        slices = ndmi_max(ndmi_max(slices, least),
                          ndmi_min(NDMI_SECTOR / s->op.widths[NDMI_SRC], spare));
    }
    if (fitting < least || extent / bins_per_entry > entries || s->plan->far_table)
        return 0;
    return ndmi_min(slices, fitting);
}

/* The size of an axis's even parts, up to `most`. They are whole sectors if they can be. */
static int64_t even_part(int64_t extent, int64_t most)
{
    int64_t edges = 2 * (int64_t)MIN_TILE_EDGE, unit = most >= edges ? edges : 1;
    int64_t part = ndmi_ceil_div(extent, ndmi_ceil_div(extent, most));
    return ndmi_min(ndmi_round_up(part, unit), most);
}

/* Gives a box the fastest slice axes, up to so many slices, and the grid the others. `last` is the
 * box at the end of the axis that is cut. */
static void cut_loop(ndmi_layout *box, ndmi_layout *last, ndmi_layout *grid,
                     const ndmi_layout *loop, int64_t slices)
{
    box->rank = last->rank = grid->rank = 0;
    for (int k = 0; k < loop->rank; k++) {
        ndmi_axis axis = loop->axis[k];
        axis.stride[NDMI_POSITION] = 0;
        if (is_slice_axis(&axis) && grid->rank > 0) {
            ndmi_layout_push(grid, axis);
            continue;
        }
        ndmi_axis rest = axis;
        if (is_slice_axis(&axis) && axis.extent > slices) {
            axis.extent = even_part(rest.extent, slices);
            ndmi_layout_count_parts(grid, rest, axis.extent);
            rest.extent = (rest.extent - 1) % axis.extent + 1;
        }
        slices /= is_slice_axis(&axis) ? axis.extent : 1;
        ndmi_layout_push(box, axis);
        ndmi_layout_push(last, rest);
    }
    if (grid->rank == 0)
        ndmi_layout_merge(grid);
}

/* Bins lie in the order of their elements. This is the step in bins for one in bytes. */
static int64_t bin_step_of(const ndmi_layout *bins, int64_t stride)
{
    int64_t step = stride != 0;
    for (int k = 0; k < bins->rank; k++)
        if (ndmi_abs(bins->axis[k].stride[NDMI_DST]) < ndmi_abs(stride))
            step *= bins->axis[k].extent;
    return step;
}

/* Restates the items' NDMI_DST strides in bins. */
static bool make_shape(ndmi_box_shape *shape, ndmi_layout *items, const ndmi_selection *s)
{
    ndmi_layout bins;
    bins.rank = 0;
    ndmi_layout_push(&bins, (ndmi_axis){table_extent(s), {s->operands.table_stride}});
    for (const ndmi_axis *axis = items->axis; axis < items->axis + items->rank; axis++)
        if (is_slice_axis(axis))
            ndmi_layout_push(&bins, (ndmi_axis){axis->extent, {axis->stride[NDMI_DST]}});
    shape->bin_step = (int32_t)bin_step_of(&bins, s->operands.table_stride);
    for (ndmi_axis *axis = items->axis; axis < items->axis + items->rank; axis++)
        axis->stride[NDMI_DST] = bin_step_of(&bins, axis->stride[NDMI_DST]);
    ndmi_layout_sort(&bins, NDMI_DST);
    ndmi_layout_merge(&bins);
    ndmi_layout_merge(items);
    return ndmi_make_calculator32(&shape->items, items) &&
           ndmi_make_calculator32(&shape->bins, &bins);
}

/* Fills in all but the verdicts. False if the boxes do not fit their calculators. */
static bool make_boxes(ndmi_boxes *boxes, const ndmi_selection *s, int64_t slices)
{
    ndmi_layout box, last, grid;
    cut_loop(&box, &last, &grid, &s->loop, slices);
    boxes->operands = s->operands;
    boxes->op = s->op;
    return make_shape(&boxes->shape[0], &box, s) && make_shape(&boxes->shape[1], &last, s) &&
           ndmi_make_short_calculator(&boxes->grid, &grid);
}

static bool has_many_rows(const ndmi_selection *s)
{
    return s->row_length > 1 && s->entry_count * s->row_length > MAX_BINNED_ROWS;
}

static bool leaves_card_idle(int64_t blocks, const ndmi_device *device)
{
    return blocks < device->multiprocessors / 2;
}

static ndmi_launch *add_box_launch(ndmi_selection *s, int kernel, void *params, ndmi_boxes *boxes,
                                   int64_t blocks)
{
    boxes->verdicts = ndmi_check_first(s, NULL, 0, 0);
    ndmi_launch *launch = ndmi_add_launch(s->route, kernel, params, blocks);
    overlap_check(launch, s);
    return launch;
}

bool ndmi_select_box_bins(ndmi_selection *s)
{
    ndmi_boxes *boxes = &s->route->box_bins;
    int32_t width = accumulator_width(&s->op);
    int64_t slices = choose_box_slices(s, max_ordered_bins(s->device, width),
                                       MAX_LOADED_BINS_PER_ENTRY, resident_splits(s->device));
    if (s->op.kind == NDMI_REDUCER_ANY || has_many_rows(s) ||
        !is_on(s->device, NDMI_CUDA_BOX_BINS) || slices == 0 || !make_boxes(boxes, s, slices) ||
        (boxes->shape->items.count > NDMI_SPLIT_CHUNK &&
         leaves_card_idle(boxes->grid.count, s->device)))
        return false;
    ndmi_launch *launch = add_box_launch(s, NDMI_CUDA_BOX_BINS, boxes, boxes, boxes->grid.count);
    launch->threads = NDMI_SPLIT_THREADS;
    launch->shared_bytes = NDMI_BINS_BYTES(width, boxes->shape->bins.count);
    return true;
}

/* Few boxes would leave the card idle, so several blocks take each, as long as a block's items
 * outnumber the bins that it must clear and apply. */
static int64_t count_shares(const ndmi_boxes *boxes, const ndmi_device *device)
{
    if (!boxes->op.reduction || boxes->op.widths[NDMI_DST] < 4)
        return 1;
    return ndmi_max(
        ndmi_min(blocks_to_fill(device) / boxes->grid.count,
                 boxes->shape->items.count /
                     ndmi_max(2 * (int64_t)boxes->shape->bins.count, MIN_HISTOGRAM_SHARE)),
        1);
}

bool ndmi_select_histogram(ndmi_selection *s)
{
    ndmi_histogram_params *params = &s->route->histogram;
    ndmi_boxes *boxes = &params->boxes;
    const ndmi_device *device = s->device;
    int32_t width = s->op.reduction ? accumulator_width(&s->op) : 4;
    /* Atomics on the table itself do better once it is the larger side. */
    bool has_atomics = s->op.reduction && s->op.widths[NDMI_DST] >= 4;
    int64_t slices =
        choose_box_slices(s, device->shared_bytes / width,
                          has_atomics ? 1 : MAX_CLEARED_BINS_PER_ENTRY, blocks_to_fill(device));
    bool may_crowd = s->op.reduction && s->entry_count >= MIN_CROWDED_ENTRIES;
    /* An assignment with no cast may have pinned memory at any address. */
    if ((s->op.reduction && s->op.kind == NDMI_REDUCER_ANY) || (has_many_rows(s) && !may_crowd) ||
        !ndmi_is_aligned_for(s->operands.dst, s->op.cast.to) ||
        !ndmi_is_aligned_for(s->operands.src, s->op.cast.from) ||
        !is_on(device, NDMI_CUDA_HISTOGRAM) || slices == 0 || !make_boxes(boxes, s, slices))
        return false;
    params->totals = ndmi_totals_of(&s->op);
    params->share = (int32_t)ndmi_ceil_div(boxes->shape->items.count, count_shares(boxes, device));
    int64_t blocks = boxes->grid.count * ndmi_ceil_div(boxes->shape->items.count, params->share);
    if ((params->share > QUICK_BLOCK_ITEMS && leaves_card_idle(blocks, device)) ||
        boxes->shape->items.count > INT32_MAX - params->share)
        return false;
    ndmi_launch *launch = add_box_launch(s, NDMI_CUDA_HISTOGRAM, params, boxes, blocks);
    launch->shared_bytes = width * boxes->shape->bins.count;
    /* Where few blocks come to a multiprocessor, each gets more threads. */
    int64_t together = ndmi_min(device->shared_bytes / launch->shared_bytes,
                                ndmi_ceil_div(blocks, device->multiprocessors));
    while (2 * together * launch->threads <= NDMI_MAX_THREADS &&
           launch->threads * NDMI_HISTOGRAM_UNROLL < params->share)
        launch->threads *= 2;
    return true;
}
