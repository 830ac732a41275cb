#include "src/plan/copy.h"
#include "src/core/arith.h"

void ndmi_settle_copy(ndmi_copy_plan *plan)
{
    ndmi_layout *layout = &plan->layout;
    for (ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
        if (axis->stride[NDMI_DST] >= 0)
            continue;
        plan->dst += (axis->extent - 1) * axis->stride[NDMI_DST];
        plan->src += (axis->extent - 1) * axis->stride[NDMI_SRC];
        axis->stride[NDMI_DST] = -axis->stride[NDMI_DST];
        axis->stride[NDMI_SRC] = -axis->stride[NDMI_SRC];
    }
    if (layout->rank == 0) /* one element counts as contiguous */
        layout->axis[layout->rank++] =
            (ndmi_axis){1, {ndmi_width(plan->cast.to), ndmi_width(plan->cast.from)}};
    if (layout->rank > 1) {
        ndmi_layout_sort(layout, NDMI_DST);
        ndmi_layout_merge(layout);
    }
}

void ndmi_plan_copy(ndmi_copy_plan *plan, const ndmi_operand *dst, const ndmi_operand *src,
                    bool saturate)
{
    ndmi_start_copy(plan, dst->data, src->data, (ndmi_cast){src->dtype, dst->dtype, saturate});
    for (int k = dst->rank - 1; k >= 0; k--)
        ndmi_layout_push(&plan->layout,
                         (ndmi_axis){dst->shape[k],
                                     {dst->strides[k], ndmi_broadcast_stride(src, dst->rank, k)}});
    ndmi_settle_copy(plan);
}

bool ndmi_plan_is_idle(const ndmi_copy_plan *plan)
{
    if (plan->dst != plan->src || plan->cast.from != plan->cast.to)
        return false;
    for (int k = 0; k < plan->layout.rank; k++)
        if (plan->layout.axis[k].stride[NDMI_DST] != plan->layout.axis[k].stride[NDMI_SRC])
            return false;
    return true;
}

static bool is_run(const ndmi_axis *axis, int width)
{
    return axis->stride[NDMI_DST] == width && axis->stride[NDMI_SRC] == width &&
           axis->stride[NDMI_INDEX] == 0 && axis->stride[NDMI_POSITION] == 0;
}

bool ndmi_plan_is_plain(const ndmi_copy_plan *plan)
{
    return plan->cast.from == plan->cast.to && plan->layout.rank == 1 &&
           is_run(&plan->layout.axis[0], ndmi_width(plan->cast.to));
}

bool ndmi_plan_is_fill(const ndmi_copy_plan *plan)
{
    return plan->host_value || ndmi_layout_stride_bits(&plan->layout, NDMI_SRC, 0) == 0;
}

void ndmi_plan_source_span(const ndmi_copy_plan *plan, const char **begin, const char **end)
{
    *begin = plan->src + (plan->window ? plan->window->min_src_shift : 0);
    *end =
        plan->src + (plan->window ? plan->window->max_src_shift : 0) + ndmi_width(plan->cast.from);
    ndmi_layout_widen_span(&plan->layout, NDMI_SRC, begin, end);
}

int32_t ndmi_unit_dtype(int width)
{
    static const int32_t dtypes[] = {
        [1] = NDM_U8, [2] = NDM_U16, [4] = NDM_U32, [8] = NDM_U64, [16] = NDM_C128};
    return dtypes[width];
}

void ndmi_choose_unit(ndmi_layout *layout, ndmi_cast *cast, uint64_t address_bits)
{
    if (cast->from != cast->to)
        return;
    int width = ndmi_width(cast->to);
    int first = is_run(&layout->axis[0], width) ? 1 : 0;
    int64_t run = first ? layout->axis[0].extent * width : width;
    int64_t unit = ndmi_alignment(address_bits | (uint64_t)run |
                                      ndmi_layout_stride_bits(layout, NDMI_DST, first) |
                                      ndmi_layout_stride_bits(layout, NDMI_SRC, first),
                                  NDMI_MAX_WIDTH);
    cast->from = cast->to = ndmi_unit_dtype((int)unit);
    if (unit == width)
        return;
    if (!first) {
        for (int k = layout->rank++; k > 0; k--)
            layout->axis[k] = layout->axis[k - 1];
    }
    layout->axis[0] = (ndmi_axis){run / unit, {unit, unit}};
    if (layout->rank > 1)
        ndmi_layout_merge(layout);
}
