/* Reductions by atomics, where their order is free or cannot show. */
#include "backends/cuda/select/select.h"

ndmi_totals ndmi_totals_of(const ndmi_reduction *op)
{
    uint64_t top = UINT64_C(1) << (8 * accumulator_width(op) - 1);
    bool floats = ndmi_is_float(op->cast.to);
    if (op->reduction == NDM_SUM) /* a float's identity is -0 */
        return (ndmi_totals){floats ? NDMI_TOTAL_ADD_FLOATS : NDMI_TOTAL_ADD, floats ? top : 0};
    if (op->reduction == NDM_PROD)
        return (ndmi_totals){NDMI_TOTAL_MULTIPLY, 1};
    /* A bool counts as signed, so that no term's total is the identity: a named byte must become 0
     * or 1. */
    uint64_t sign = floats || ndmi_is_signed(op->cast.to) || op->cast.to == NDM_BOOL ? top : 0;
    return (ndmi_totals){NDMI_TOTAL_MAX, 0, op->reduction == NDM_MIN ? ~sign : sign};
}

/* Elements under 4 bytes have no atomics, and one on their word could touch bytes that are not the
 * destination's. So their totals are gathered in scratch, and then merged into the table. False if
 * the table is too large for that. */
static bool gather_in_scratch(ndmi_selection *s, ndmi_layout *loop)
{
    ndmi_atomic_params *params = &s->route->atomics;
    ndmi_numbering elements = ndmi_number_rows(loop, s->plan, NDMI_DST);
    int64_t width = sizeof(uint32_t), bytes = ndmi_product(elements.count, width);
    if (bytes > ndmi_min(ndmi_product(s->entry_count, MAX_CLEARED_BYTES_PER_ENTRY),
                         s->device->memory_bytes))
        return false;
    char *totals = ndmi_reserve(s, bytes);
    for (ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++)
        axis->stride[NDMI_DST] *= width;
    s->route->merge = (ndmi_merge_params){s->operands.dst + elements.origin,
                                          (void *)totals,
                                          elements.count,
                                          elements.unit,
                                          s->op,
                                          params->totals};
    params->operands.dst = totals ? totals + elements.first * width : NULL;
    params->operands.table_stride = elements.step * width;
    params->verdicts = ndmi_check_first(s, totals, bytes, params->totals.identity * 0x100000001);
    return true;
}

/* Whether a block has several entries of one batch slice, which may name the same element. */
static bool entries_meet_in_a_block(const ndmi_layout *loop)
{
    int64_t between = 1;
    for (int k = 0; k < loop->rank && loop->axis[k].stride[NDMI_DST] != 0; k++)
        between *= loop->axis[k].extent;
    return 2 * between <= (int64_t)NDMI_THREADS * NDMI_ATOMIC_UNROLL;
}

bool ndmi_select_atomics(ndmi_selection *s)
{
    ndmi_route *route = s->route;
    ndmi_atomic_params *params = &route->atomics;
    ndmi_layout loop;
    if (!is_on(s->device, NDMI_CUDA_ATOMICS))
        return false;
    ndmi_layout_copy(&loop, &s->loop);
    ndmi_layout_sort(&loop, NDMI_INDEX); /* mostly the largest operand */
    ndmi_layout_merge(&loop);
    params->operands = s->operands;
    params->op = s->op;
    params->totals = ndmi_totals_of(&s->op);
    params->into_scratch = s->op.widths[NDMI_DST] < 4;
    if (!params->into_scratch)
        params->verdicts = ndmi_check_first(s, NULL, 0, 0);
    else if (!gather_in_scratch(s, &loop))
        return false;
    params->fits32 = table_extent(s) <= INT32_MAX &&
                     ndmi_abs(params->operands.table_stride) <= INT32_MAX &&
                     ndmi_make_calculator32(&params->calc32, &loop);
    if (!params->fits32)
        ndmi_make_index_calculator(&params->calc, &loop);

    int64_t items = ndmi_layout_count(&loop), step = (int64_t)NDMI_THREADS * NDMI_ATOMIC_UNROLL;
    int64_t share = ndmi_round_up(ndmi_ceil_div(items, 3 * blocks_to_fill(s->device)), step);
    params->share = (int32_t)ndmi_min(share, QUICK_BLOCK_ITEMS);
    params->combines = entries_meet_in_a_block(&loop);
    start_early(
        ndmi_add_launch(route, NDMI_CUDA_ATOMICS, params, ndmi_ceil_div(items, params->share)),
        s->device);
    if (params->into_scratch)
        start_early(ndmi_add_item_launch(route, NDMI_CUDA_MERGE, &route->merge, route->merge.count,
                                         NDMI_MERGE_UNROLL),
                    s->device);
    return true;
}
