#include "src/runtime/stage.h"

#include "src/core/error.h"
#include "src/core/overlap.h"
#include "src/runtime/dispatch.h"

bool ndmi_is_remote(const ndmi_call *call, const ndmi_operand *operand)
{
    if (call->worker == call->ctx->host)
        return operand->place == NDMI_DEVICE && operand->count > 0;
    return operand->place < NDMI_MANAGED ||
           (operand->place == NDMI_MANAGED && !ndmi_is_aligned(operand));
}

/* Axes keep their order in memory, so that packing streams, and broadcast axes stay broadcast. An
 * input whose elements overlap each other keeps its strides, since packing would enlarge it. */
void ndmi_lay_out_temporary(ndmi_operand *temporary, const ndmi_operand *original, int32_t dtype)
{
    ndmi_layout order;
    order.rank = 0;
    for (int k = original->rank - 1; k >= 0; k--)
        if (original->strides[k])
            ndmi_layout_push(&order, (ndmi_axis){original->shape[k], {original->strides[k], k}});
    *temporary = *original;
    if (ndmi_layout_count(&order) > original->span / ndmi_width(original->dtype))
        return;
    ndmi_layout_sort(&order, 0);
    temporary->dtype = dtype;
    temporary->lowest = 0;
    temporary->span = ndmi_width(dtype);
    for (int k = 0; k < order.rank; k++) {
        temporary->strides[order.axis[k].stride[1]] = temporary->span;
        temporary->span *= order.axis[k].extent;
    }
}

void ndmi_place_temporary(ndmi_operand *temporary, const ndmi_queue *owner, char *memory)
{
    temporary->data = memory - temporary->lowest;
    temporary->place = owner->backend->memory == NDM_HOST ? NDMI_PAGEABLE : NDMI_DEVICE;
}

ndm_status ndmi_make_temporary(ndmi_call *call, ndmi_operand *temporary,
                               const ndmi_operand *original, int32_t dtype)
{
    char *memory = NULL;
    ndmi_lay_out_temporary(temporary, original, dtype);
    NDMI_TRY(ndmi_blame(original->name,
                        ndmi_call_scratch(call, call->worker, temporary->span, &memory)));
    ndmi_place_temporary(temporary, call->worker, memory);
    return NDM_OK;
}

/* Makes an operand name each of its stored elements once, or with `whole`, each byte of its span.
 */
static void drop_repeats(ndmi_operand *operand, bool whole)
{
    for (int k = 0; k < operand->rank; k++)
        if (operand->strides[k] == 0)
            operand->shape[k] = 1;
    if (whole)
        *operand = (ndmi_operand){.data = operand->data + operand->lowest,
                                  .dtype = NDM_U8,
                                  .place = operand->place,
                                  .rank = 1,
                                  .shape = {operand->span},
                                  .strides = {1}};
}

ndm_status ndmi_replace_input(ndmi_call *call, ndmi_operand *input, const ndmi_operand *temporary)
{
    ndmi_operand dst = *temporary, src = *input;
    bool same_strides = true;
    for (int k = 0; k < input->rank; k++)
        same_strides &= input->strides[k] == temporary->strides[k];
    drop_repeats(&dst, same_strides);
    drop_repeats(&src, same_strides);
    *input = *temporary;
    return ndmi_move(call, &dst, &src);
}

ndm_status ndmi_set_aside(ndmi_call *call, ndmi_operand *input)
{
    ndmi_operand temporary;
    NDMI_TRY(ndmi_make_temporary(call, &temporary, input, input->dtype));
    return ndmi_replace_input(call, input, &temporary);
}

ndm_status ndmi_stage_input(ndmi_call *call, ndmi_operand *input, bool may_stay)
{
    bool moves = !may_stay && ndmi_is_remote(call, input);
    for (int k = 0; k < call->dst_count; k++)
        moves = moves || ndmi_may_overlap(input, &call->operands[k]);
    return moves ? ndmi_set_aside(call, input) : NDM_OK;
}

ndm_status ndmi_stage_output(ndmi_call *call, ndmi_operand *staged, const ndmi_operand *output,
                             bool keeps_values)
{
    *staged = *output;
    if (!ndmi_is_remote(call, output) || ndmi_is_reachable(output))
        return NDM_OK;
    NDMI_TRY(ndmi_make_temporary(call, staged, output, output->dtype));
    NDMI_TRY(ndmi_prepare_move(call, output, staged));
    return keeps_values ? ndmi_move(call, staged, output) : NDM_OK;
}

ndm_status ndmi_return_output(ndmi_call *call, const ndmi_operand *output,
                              const ndmi_operand *staged)
{
    return staged->data == output->data ? NDM_OK : ndmi_move(call, output, staged);
}

bool ndmi_both_misaligned(const ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src)
{
    return call->worker != call->ctx->host && dst->place != NDMI_PAGEABLE &&
           src->place != NDMI_PAGEABLE && !ndmi_is_aligned(dst) && !ndmi_is_aligned(src);
}

ndm_status ndmi_copy_operands(ndmi_call *call, const ndmi_operand *dst, ndmi_operand *src)
{
    ndmi_copy_plan plan;
    if (dst->count == 0)
        return NDM_OK;
    ndmi_plan_copy(&plan, dst, src, ndmi_call_has(call, NDM_SATURATE));
    if (ndmi_plan_is_idle(&plan))
        return NDM_OK;
    if (!ndmi_may_overlap(dst, src) && !ndmi_both_misaligned(call, dst, src))
        return ndmi_transfer(call, &plan, ndmi_choose_path(call, &plan, dst, src));
    NDMI_TRY(ndmi_set_aside(call, src));
    return ndmi_move(call, dst, src);
}

ndm_status ndmi_fill_from_host(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *value)
{
    _Alignas(NDMI_MAX_WIDTH) char bits[NDMI_MAX_WIDTH];
    ndmi_operand element;
    ndmi_copy_plan plan;
    element.data = bits;
    element.dtype = dst->dtype;
    element.rank = 0;
    ndmi_plan_copy(&plan, &element, value, ndmi_call_has(call, NDM_SATURATE));
    NDMI_TRY(ndmi_dispatch_copy(call->ctx->host, &plan));

    ndmi_plan_copy(&plan, dst, &element, false);
    plan.host_value = true;
    return ndmi_dispatch_copy(call->worker, &plan);
}

ndm_status ndmi_stage_value(ndmi_call *call, ndmi_operand *value)
{
    ndmi_operand original = *value;
    NDMI_TRY(ndmi_make_temporary(call, value, &original, original.dtype));
    return ndmi_fill_from_host(call, value, &original);
}
