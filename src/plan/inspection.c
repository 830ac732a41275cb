#include "src/plan/inspection.h"

static ndmi_number_format format_of(int32_t dtype)
{
    static const uint64_t largest[] = {[NDM_BOOL] = 1,
                                       [NDM_F8E4M3] = 0x7E,
                                       [NDM_F8E5M2] = 0x7C,
                                       [NDM_F16] = 0x7C00,
                                       [NDM_BF16] = 0x7F80,
                                       [NDM_F32] = 0x7F800000,
                                       [NDM_F64] = UINT64_C(0x7FF) << 52,
                                       [NDM_F8E8M0] = 254,
                                       [NDM_F4E2M1X2] = 7};
    int32_t part = ndmi_part(dtype), parts = 1 + (part != dtype || dtype == NDM_F4E2M1X2);
    ndmi_number_format format = {ndmi_width(dtype), parts, 8 * ndmi_width(dtype) / parts,
                                 dtype == NDM_BOOL};
    uint64_t top = UINT64_C(1) << (format.part_bits - 1);
    format.mask = top | (top - 1);
    format.sign = part >= NDM_F8E4M3 && part != NDM_F8E8M0 ? top : 0;
    format.flip = ndmi_is_signed(dtype) ? top : 0;
    format.largest = ndmi_is_integer(dtype) ? UINT64_MAX : largest[part];
    return format;
}

void ndmi_plan_comparison(ndmi_inspection_plan *plan, const ndmi_operand *a, const ndmi_operand *b,
                          int32_t dtype)
{
    plan->a = a->data;
    plan->b = b->data;
    plan->format = format_of(dtype);
    plan->layout.rank = 0;
    for (int64_t k = a->rank - 1, position = 1; k >= 0; position *= a->shape[k--])
        ndmi_layout_push(
            &plan->layout,
            (ndmi_axis){a->shape[k], {a->strides[k], b->strides[k], [NDMI_POSITION] = position}});
    ndmi_layout_sort(&plan->layout, NDMI_DST);
    ndmi_layout_merge(&plan->layout);
}

void ndmi_plan_digest(ndmi_inspection_plan *plan, const ndmi_operand *src)
{
    plan->a = src->data;
    plan->b = NULL;
    plan->format = (ndmi_number_format){.width = 1};
    plan->layout.rank = 0;
    ndmi_layout_push(&plan->layout, (ndmi_axis){ndmi_width(src->dtype), {1}});
    for (int k = src->rank - 1; k >= 0; k--)
        ndmi_layout_push(&plan->layout, (ndmi_axis){src->shape[k], {src->strides[k]}});
    ndmi_layout_merge(&plan->layout);
}
