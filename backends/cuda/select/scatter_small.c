/* Routes for so few entries that each block can resolve them all: one launch, and no scratch. */
#include "backends/cuda/select/select.h"

bool ndmi_select_small_reduction(ndmi_selection *s)
{
    ndmi_reduce_small_params *params = &s->route->reduce_small;
    if (s->entry_count > NDMI_FEW_ENTRIES || s->entry_count * s->row_length > MAX_SMALL_SCATTER ||
        !is_on(s->device, NDMI_CUDA_REDUCE_SMALL))
        return false;
    params->operands = s->operands;
    params->op = s->op;
    ndmi_make_index_calculator(&params->entries, &s->entries);
    ndmi_make_copy_calculator(&params->row, &s->row);
    start_early(ndmi_add_item_launch(s->route, NDMI_CUDA_REDUCE_SMALL, params,
                                     s->entry_count * ndmi_round_up(s->row_length, NDMI_WARP), 1),
                s->device);
    return true;
}

bool ndmi_select_small_assignment(ndmi_selection *s)
{
    ndmi_assign_small_params *params = &s->route->assign_small;
    ndmi_index_operands *operands = &params->operands;
    if (s->entry_count > MAX_SMALL_ASSIGNED_ENTRIES || table_extent(s) > INT32_MAX ||
        !is_on(s->device, NDMI_CUDA_ASSIGN_SMALL))
        return false;
    ndmi_layout items;
    ndmi_layout_copy(&items, &s->loop);
    *operands = s->operands;
    ndmi_choose_unit(&items, &operands->cast,
                     (uintptr_t)operands->dst | (uintptr_t)operands->src |
                         (uint64_t)operands->table_stride);
    ndmi_number_entries(&items, 1);
    for (ndmi_axis *axis = items.axis; axis < items.axis + items.rank; axis++)
        axis->stride[NDMI_DST] = /* in units, to reach across a large cache */
            axis->stride[NDMI_INDEX] ? 0 : axis->stride[NDMI_DST] / ndmi_width(operands->cast.to);
    ndmi_layout_merge(&items);
    params->slot_bits = ndmi_bit_length((uint64_t)(2 * s->entry_count - 1));
    int64_t bytes = NDMI_ASSIGN_SMALL_BYTES(s->entry_count, params->slot_bits);
    if (ndmi_layout_count(&items) > MAX_SMALL_ASSIGNED_ITEMS || bytes > s->device->shared_bytes ||
        !ndmi_make_short_calculator(&params->entries, &s->entries) ||
        !ndmi_make_calculator32(&params->items, &items))
        return false;
    int32_t threads = s->entry_count <= NDMI_THREADS ? NDMI_THREADS : NDMI_MAX_THREADS;
    ndmi_launch *launch =
        ndmi_add_launch(s->route, NDMI_CUDA_ASSIGN_SMALL, params,
                        ndmi_min(ndmi_ceil_div(params->items.count, threads),
                                 s->device->multiprocessors * (NDMI_MAX_THREADS / threads)));
    launch->threads = threads;
    launch->shared_bytes = (int32_t)bytes;
    start_early(launch, s->device);
    return true;
}
