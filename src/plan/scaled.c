#include "src/plan/scaled.h"

void ndmi_set_code_limits(ndmi_scaling *scaling, int32_t code_dtype)
{
    /* Static, so that the compiler divides, in the default rounding mode. */
    static const float limits[][2] = {[NDM_I8] = {127, 1.0F / 127},
                                      [NDM_F8E4M3] = {448, 1.0F / 448},
                                      [NDM_F8E5M2] = {57344, 1.0F / 57344},
                                      [NDM_F4E2M1X2] = {6, 1.0F / 6}};
    scaling->largest = limits[code_dtype][0];
    scaling->inverse = limits[code_dtype][1];
}

void ndmi_set_scale_limits(ndmi_scaling *scaling, int32_t scale_dtype)
{
    static const float limits[][2] = {[NDM_F8E4M3] = {0x1p-6F, 448},
                                      [NDM_F16] = {0x1p-14F, 65504},
                                      [NDM_BF16] = {0x1p-126F, 0x1.FEp127F},
                                      [NDM_F32] = {0x1p-126F, 0x1.FFFFFEp127F},
                                      [NDM_F8E8M0] = {0x1p-127F, 0x1p127F}};
    scaling->lowest_scale = ndmi_as_i32(limits[scale_dtype][0]);
    scaling->highest_scale = ndmi_as_i32(limits[scale_dtype][1]);
}

int64_t ndmi_count_boxes(const ndmi_blocked_array *array)
{
    int64_t boxes = 1;
    for (int k = 0; k < array->rank; k++)
        boxes <<= array->shape[k] % array->block[k] != 0;
    return boxes;
}

void ndmi_advance_scaling(ndmi_scaling *scaling, const ndmi_axis *axis, int64_t steps)
{
    for (int role = 0; role < NDMI_ROLES; role++)
        if (scaling->operand[role].data)
            scaling->operand[role].data += steps * axis->stride[role];
}

/* Bit k of `box` chooses the short blocks of the k-th axis that has some. */
void ndmi_plan_box(ndmi_scale_plan *plan, const ndmi_blocked_array *array, int64_t box)
{
    ndmi_scaling *scaling = &plan->scaling;
    *scaling = array->scaling;
    int packed = scaling->action == NDMI_DEQUANTIZE ? NDMI_SRC : NDMI_DST;
    scaling->has_pairs = scaling->operand[packed].dtype == NDM_F4E2M1X2;
    plan->block.rank = plan->grid.rank = 0;
    for (int k = array->rank - 1; k >= 0; k--) {
        int64_t left = array->shape[k] % array->block[k];
        ndmi_axis within = {array->block[k]}, between = {array->shape[k] / array->block[k]};
        for (int role = 0; role < NDMI_ROLES; role++)
            (role <= NDMI_SRC ? &within : &between)->stride[role] =
                array->strides[role] ? array->strides[role][k] : 0;
        if (scaling->has_pairs && k == array->rank - 1) {
            scaling->pair_stride = within.stride[!packed];
            within.stride[!packed] *= array->shape[k] > 2 ? 2 : 0;
            within.extent /= 2;
            left /= 2;
        }
        for (int role = NDMI_DST; role <= NDMI_SRC && array->block[k] < array->shape[k]; role++)
            between.stride[role] = within.stride[role] * within.extent;
        if (left && box & 1) {
            ndmi_advance_scaling(scaling, &between, between.extent);
            between.extent = 1;
            within.extent = left;
        }
        box >>= left != 0;
        ndmi_layout_push(&plan->block, within);
        ndmi_layout_push(&plan->grid, between);
    }
    int leader = scaling->operand[NDMI_DST].data ? NDMI_DST : NDMI_SRC;
    ndmi_layout_sort(&plan->block, leader);
    ndmi_layout_merge(&plan->block);
    ndmi_layout_sort(&plan->grid, leader);
    ndmi_layout_merge(&plan->grid);
}
