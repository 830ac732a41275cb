/* Sums by atomics, where their order is free or cannot show. */
#include "backends/cuda/select/select.h"

/* Numbers the elements that the loop can name, and restates its NDMI_DST strides in those. */
static ndmi_numbering number_elements(ndmi_layout *loop, const ndmi_selection *s)
{
    return ndmi_number_rows(loop, s->plan, NDMI_DST);
}

/* Elements under 4 bytes have no atomics, and one on their word could touch bytes that are not the
 * destination's. So they are summed in scratch, and then merged into the table. */
static void sum_in_scratch(ndmi_selection *s)
{
    ndmi_index_operands *operands = &s->operands;
    int64_t width = ndmi_width(operands->cast.to), own = table_extent(s);
    ndmi_numbering elements = number_elements(&s->loop, s);
    s->route->narrow_sum_bytes = ndmi_round_up(elements.count * width, 4);
    char *sums = ndmi_reserve(s, s->route->narrow_sum_bytes),
         *table = operands->dst + elements.origin;
    for (ndmi_axis *axis = s->loop.axis; axis < s->loop.axis + s->loop.rank; axis++) {
        own *= axis->stride[NDMI_DST] ? axis->extent : 1;
        axis->stride[NDMI_DST] *= width;
    }
    bool is_dense = own == elements.count && elements.unit == width;
    s->route->merge = (ndmi_merge_params){table,
                                          sums,
                                          elements.count,
                                          elements.unit,
                                          (int32_t)width,
                                          is_dense && (uintptr_t)table % 16 == 0,
                                          operands->index.any_bad};
    operands->dst = sums ? sums + elements.first * width : NULL;
    operands->table_stride = elements.step * width;
}

static bool narrow_sums_are_small(const ndmi_selection *s)
{
    ndmi_layout loop;
    ndmi_layout_copy(&loop, &s->loop);
    int64_t bytes = ndmi_product(number_elements(&loop, s).count, ndmi_width(s->op.cast.to));
    return bytes <= ndmi_min(ndmi_product(s->entry_count, MAX_CLEARED_BYTES_PER_ENTRY),
                             s->device->memory_bytes);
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
    ndmi_atomic_params *params = &route->atomic_add;
    int width = ndmi_width(s->op.cast.to);
    bool integers = ndmi_is_integer(s->op.cast.to);
    if (!is_on(s->device, NDMI_CUDA_ATOMIC_ADD) || (width < 4 && !narrow_sums_are_small(s)))
        return false;
    if (integers) {
        ndmi_layout_sort(&s->loop, NDMI_INDEX); /* mostly the largest operand */
        ndmi_layout_merge(&s->loop);
    }
    ndmi_check_first(s);
    if (width < 4)
        sum_in_scratch(s);
    params->operands = s->operands;
    params->combines = integers && entries_meet_in_a_block(&s->loop);
    params->fits32 = table_fits32(s) && ndmi_make_calculator32(&params->calc32, &s->loop);
    if (!params->fits32)
        ndmi_make_index_calculator(&params->calc, &s->loop);
    ndmi_add_item_launch(route, NDMI_CUDA_ATOMIC_ADD, params, ndmi_layout_count(&s->loop),
                         NDMI_ATOMIC_UNROLL)
        ->may_start_early = true;
    if (width < 4)
        ndmi_add_item_launch(route, NDMI_CUDA_MERGE, &route->merge, route->merge.count, 16 / width)
            ->may_start_early = true;
    return true;
}
