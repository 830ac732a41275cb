/* ndm_group and ndm_nonzero, which turn an array into positions for ndm_move. */
#include "src/core/error.h"
#include "src/ops/index.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

#include <inttypes.h>

enum { POSITIONS, TOTALS, INPUT }; /* order, offsets and index; or positions, count and mask */

ndm_status ndmi_check_position_dtype(const char *name, int32_t dtype)
{
    if (dtype != NDM_I32 && dtype != NDM_I64)
        return NDMI_FAIL(NDM_ERR_DTYPE, "%s has dtype %s, but must be i32 or i64", name,
                         ndm_dtype_name(dtype));
    return NDM_OK;
}

ndm_status ndmi_check_position_range(const ndmi_operand *output, int64_t largest, int32_t base)
{
    if (largest > (output->dtype == NDM_I32 ? INT32_MAX : INT64_MAX) - base)
        return NDMI_FAIL(NDM_ERR_DTYPE,
                         "%s has dtype %s, which is too narrow to number %" PRId64 " elements",
                         output->name, ndm_dtype_name(output->dtype), largest);
    return NDM_OK;
}

static ndm_status check_output_dtypes(ndmi_call *call)
{
    NDMI_TRY(ndmi_check_position_dtype(call->names[POSITIONS], call->views[POSITIONS]->dtype));
    return ndmi_check_position_dtype(call->names[TOTALS], call->views[TOTALS]->dtype);
}

static ndm_status check_group_dtypes(ndmi_call *call)
{
    NDMI_TRY(check_output_dtypes(call));
    return ndmi_check_integer(call->names[INPUT], call->views[INPUT]->dtype);
}

static ndm_status refuse_shape(const ndmi_operand *operand, const char *need)
{
    return NDMI_FAIL(NDM_ERR_SHAPE, "%s has shape %s, but must be %s", operand->name,
                     ndmi_format_shape(operand->rank, operand->shape).text, need);
}

static ndm_status check_group_shapes(ndmi_call *call)
{
    const ndmi_operand *order = &call->operands[POSITIONS], *offsets = &call->operands[TOTALS];
    int64_t count = call->operands[INPUT].count;
    NDMI_TRY(ndmi_check_position_range(order, count, call->options->index_base));
    NDMI_TRY(ndmi_check_position_range(offsets, count, call->options->index_base));
    if (order->rank != 1 || order->count != count)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "order has shape %s, but must be a vector with an element for each of the "
                         "index's %" PRId64,
                         ndmi_format_shape(order->rank, order->shape).text, count);
    if (offsets->rank != 1 || offsets->count == 0)
        return refuse_shape(offsets, "a vector with an element for each row, and one more");
    return NDM_OK;
}

static ndm_status check_nonzero_shapes(ndmi_call *call)
{
    const ndmi_operand *positions = &call->operands[POSITIONS], *count = &call->operands[TOTALS];
    NDMI_TRY(ndmi_check_position_range(positions, call->operands[INPUT].count,
                                       call->options->index_base));
    NDMI_TRY(ndmi_check_position_range(count, call->operands[INPUT].count, 0));
    if (positions->rank != 1)
        return refuse_shape(positions, "a vector");
    return count->count == 1 ? NDM_OK : refuse_shape(count, "one element");
}

static ndm_status run(ndmi_call *call)
{
    bool groups = call->operation->check_shapes == check_group_shapes;
    ndmi_operand *operands = call->operands, output[2];
    NDMI_TRY(ndmi_stage_input(call, &operands[INPUT], ndmi_is_reachable(&operands[INPUT])));
    for (int k = POSITIONS; k <= TOTALS; k++)
        NDMI_TRY(ndmi_stage_output(call, &output[k], &operands[k], groups));
    if (groups) {
        ndmi_index_plan plan;
        ndmi_fusion fusion;
        ndmi_plan_group(&plan, &fusion, &output[POSITIONS], &output[TOTALS], &operands[INPUT],
                        call->options);
        NDMI_TRY(ndmi_dispatch_index(call->worker, &plan));
    } else {
        ndmi_nonzero_plan plan;
        ndmi_plan_nonzero(&plan, &output[POSITIONS], &output[TOTALS], &operands[INPUT],
                          call->options->index_base);
        NDMI_TRY(ndmi_dispatch_nonzero(call->worker, &plan));
    }
    NDMI_TRY(ndmi_return_output(call, &operands[POSITIONS], &output[POSITIONS]));
    return ndmi_return_output(call, &operands[TOTALS], &output[TOTALS]);
}

ndm_status ndm_group(ndm_context *ctx, const ndm_view *order, const ndm_view *offsets,
                     const ndm_view *index, const ndm_options *opt)
{
    static const ndmi_operation group = {.function = "ndm_group",
                                         .operand_count = 3,
                                         .names = {"order", "offsets", "index"},
                                         .has_two_outputs = true,
                                         .check_dtypes = check_group_dtypes,
                                         .check_shapes = check_group_shapes,
                                         .check_overlap = ndmi_check_outputs_apart,
                                         .run = run};
    return ndmi_call_operation(&group, ctx, (const ndm_view *[]){order, offsets, index}, opt, NULL);
}

ndm_status ndm_nonzero(ndm_context *ctx, const ndm_view *positions, const ndm_view *count,
                       const ndm_view *mask, const ndm_options *opt)
{
    static const ndmi_operation nonzero = {.function = "ndm_nonzero",
                                           .operand_count = 3,
                                           .names = {"positions", "count", "mask"},
                                           .has_two_outputs = true,
                                           .check_dtypes = check_output_dtypes,
                                           .check_shapes = check_nonzero_shapes,
                                           .check_overlap = ndmi_check_outputs_apart,
                                           .run = run};
    return ndmi_call_operation(&nonzero, ctx, (const ndm_view *[]){positions, count, mask}, opt,
                               NULL);
}
