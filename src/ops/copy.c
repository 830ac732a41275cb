/* ndm_copy and ndm_fill. */
#include "src/core/error.h"
#include "src/runtime/stage.h"

static ndm_status check_copy_shapes(ndmi_call *call)
{
    const ndmi_operand *dst = &call->operands[NDMI_DST];
    return ndmi_check_broadcast(&call->operands[NDMI_SRC], "dst", dst->rank, dst->shape);
}

static ndm_status run_copy(ndmi_call *call)
{
    return ndmi_copy_operands(call, &call->operands[NDMI_DST], &call->operands[NDMI_SRC]);
}

ndm_status ndm_copy(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                    const ndm_options *opt)
{
    static const ndmi_operation copy = {.function = "ndm_copy",
                                        .operand_count = 2,
                                        .names = {"dst", "src"},
                                        .check_shapes = check_copy_shapes,
                                        .run = run_copy};
    return ndmi_call_operation(&copy, ctx, (const ndm_view *[]){dst, src}, opt, NULL);
}

static ndm_status check_fill_shapes(ndmi_call *call)
{
    const ndmi_operand *value = &call->operands[NDMI_SRC];
    if (value->count != 1)
        return NDMI_FAIL(NDM_ERR_SHAPE, "value has shape %s, but must be one element",
                         ndmi_format_shape(value->rank, value->shape).text);
    call->values = 1 << NDMI_SRC;
    return NDM_OK;
}

static ndm_status run_fill(ndmi_call *call)
{
    const ndmi_operand *dst = &call->operands[NDMI_DST];
    if (dst->count == 0 || call->views[NDMI_SRC]->memory != NDM_HOST)
        return run_copy(call);
    return ndmi_fill_from_host(call, dst, &call->operands[NDMI_SRC]);
}

ndm_status ndm_fill(ndm_context *ctx, const ndm_view *dst, const ndm_view *value,
                    const ndm_options *opt)
{
    static const ndmi_operation fill = {.function = "ndm_fill",
                                        .operand_count = 2,
                                        .names = {"dst", "value"},
                                        .check_shapes = check_fill_shapes,
                                        .run = run_fill};
    return ndmi_call_operation(&fill, ctx, (const ndm_view *[]){dst, value}, opt, NULL);
}
