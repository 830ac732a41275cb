#include "tools/verify/oracle/operation.h"

#include <stdio.h>

static const struct {
    const char *name;
    ndm_status (*indexed)(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                          const ndm_view *, const ndm_options *);
} operations[OP_KINDS] = {
    [OP_COPY] = {"copy", NULL},
    [OP_FILL] = {"fill", NULL},
    [OP_COPY_WINDOW] = {"copy_window", NULL},
    [OP_COPY_BATCH] = {"copy_batch", NULL},
    [OP_MOVE] = {"move", NULL},
    [OP_GROUP] = {"group", NULL},
    [OP_NONZERO] = {"nonzero", NULL},
    [OP_INDEX_DOT] = {"index_dot", NULL},
    [OP_QUANTIZE] = {"quantize", NULL},
    [OP_DEQUANTIZE] = {"dequantize", NULL},
    [OP_TENSOR_SCALE] = {"tensor_scale", NULL},
    [OP_INDEX_SELECT] = {"index_select", ndm_index_select},
    [OP_GATHER] = {"gather", ndm_gather},
    [OP_INDEX_COPY] = {"index_copy", ndm_index_copy},
    [OP_SCATTER] = {"scatter", ndm_scatter},
    [OP_INDEX_ADD] = {"index_add", ndm_index_add},
    [OP_SCATTER_ADD] = {"scatter_add", ndm_scatter_add},
    [OP_INDEX_REDUCE] = {"index_reduce", NULL},
    [OP_SCATTER_REDUCE] = {"scatter_reduce", NULL},
};

const char *op_name(op_kind kind) { return operations[kind].name; }

static operand_name name_in_move(const op_call *call, int operand)
{
    static const char *const names[] = {"dst", "arg", "src", "weight", "offsets", "order", "count"};
    operand_name name;
    int part = 0;
    while (!move_view(call, part) || move_operand(call, part) != operand)
        part++;
    int first = part < MOVE_SRC_INDEX ? MOVE_DST_INDEX : MOVE_SRC_INDEX;
    const char *side = part < MOVE_SRC_INDEX ? "dst" : "src";
    if (part < MOVE_DST_INDEX)
        snprintf(name.text, sizeof name.text, "%s", names[part]);
    else if (!move_view(call, first + 1))
        snprintf(name.text, sizeof name.text, "%s_index", side);
    else
        snprintf(name.text, sizeof name.text, "%s_index[%d]", side, part - first);
    return name;
}

operand_name op_operand_name(const op_call *call, int operand)
{
    const char *const names[] = {"dst", call->kind == OP_FILL ? "value" : "src",
                                 call->kind == OP_COPY_WINDOW ? "dst_start" : "index", "src_start"};
    static const char *const lists[2][OPERANDS] = {{"order", "offsets", "index"},
                                                   {"positions", "count", "mask"}};
    static const char *const in_dot[DOT_OPERANDS] = {"dst", "a", "b", "a_index", "b_index"};
    static const char *const in_scaled_cast[SCALED_OPERANDS] = {"dst", "scales", "src", "zero",
                                                                "tensor_scale"};
    operand_name name;
    if (call->kind == OP_MOVE)
        return name_in_move(call, operand);
    if (op_lists_positions(call->kind))
        snprintf(name.text, sizeof name.text, "%s", lists[call->kind == OP_NONZERO][operand]);
    else if (call->kind == OP_INDEX_DOT)
        snprintf(name.text, sizeof name.text, "%s", in_dot[operand]);
    else if (op_has_blocks(call->kind))
        snprintf(name.text, sizeof name.text, "%s", in_scaled_cast[operand]);
    else if (call->kind == OP_COPY_BATCH)
        snprintf(name.text, sizeof name.text, "%s[%d]", operand < call->pairs ? "dsts" : "srcs",
                 operand % call->pairs);
    else
        snprintf(name.text, sizeof name.text, "%s", names[operand]);
    return name;
}

static ndm_status invoke_move(ndm_context *ctx, const op_call *call)
{
    ndm_move_parts parts = {.offsets = move_view(call, MOVE_OFFSETS),
                            .order = move_view(call, MOVE_ORDER),
                            .weight = move_view(call, MOVE_WEIGHT),
                            .count = move_view(call, MOVE_COUNT),
                            .arg = move_view(call, MOVE_ARG),
                            .reduction = call->reduction};
    for (int k = 0; k < NDM_MAX_INDICES; k++) {
        parts.dst_index[k] = move_view(call, MOVE_DST_INDEX + k);
        parts.src_index[k] = move_view(call, MOVE_SRC_INDEX + k);
        parts.dst_axes[k] = call->axes[MOVE_DST_INDEX + k];
        parts.src_axes[k] = call->axes[MOVE_SRC_INDEX + k];
    }
    return ndm_move(ctx, move_view(call, MOVE_DST), move_view(call, MOVE_SRC), &parts,
                    &call->options);
}

static ndm_status invoke_scaled_cast(ndm_context *ctx, const op_call *call)
{
    const ndm_view *view = call->view;
    if (call->kind == OP_TENSOR_SCALE)
        return ndm_tensor_scale(ctx, &view[DST], &view[SRC], &call->options);
    ndm_scaling scaling = call->scaling;
    scaling.zero = call->has_zero ? &view[ZERO] : NULL;
    scaling.tensor_scale = call->has_tensor_scale ? &view[TENSOR_SCALE] : NULL;
    if (call->kind == OP_QUANTIZE)
        return ndm_quantize(ctx, &view[DST], &view[SCALES], &view[SCALED_SRC], &scaling,
                            &call->options);
    return ndm_dequantize(ctx, &view[DST], &view[SCALED_SRC], &view[SCALES], &scaling,
                          &call->options);
}

ndm_status op_invoke(ndm_context *ctx, const op_call *call)
{
    const ndm_view *view = call->view;
    if (call->kind == OP_COPY)
        return ndm_copy(ctx, &view[DST], &view[SRC], &call->options);
    if (call->kind == OP_FILL)
        return ndm_fill(ctx, &view[DST], &view[SRC], &call->options);
    if (call->kind == OP_COPY_WINDOW)
        return ndm_copy_window(ctx, &view[DST], call->at_origin[DST] ? NULL : &view[DST_START],
                               &view[SRC], call->at_origin[SRC] ? NULL : &view[SRC_START],
                               call->extent, &call->options);
    if (call->kind == OP_COPY_BATCH)
        return ndm_copy_batch(ctx, (size_t)call->pairs, call->boxes,
                              call->boxes ? call->boxes + call->pairs : NULL, &call->options);
    if (call->kind == OP_MOVE)
        return invoke_move(ctx, call);
    if (op_is_scaled(call->kind))
        return invoke_scaled_cast(ctx, call);
    if (call->kind == OP_INDEX_DOT)
        return ndm_index_dot(ctx, &view[DST], &view[DOT_A], &view[DOT_B], &view[DOT_A_INDEX],
                             &view[DOT_B_INDEX], &call->options);
    if (op_lists_positions(call->kind))
        return (call->kind == OP_GROUP ? ndm_group : ndm_nonzero)(
            ctx, &view[POSITIONS], &view[TOTALS], &view[INPUT], &call->options);
    if (op_takes_reduction(call->kind))
        return (op_per_element(call->kind) ? ndm_scatter_reduce : ndm_index_reduce)(
            ctx, &view[DST], &view[SRC], call->axis, &view[INDEX], call->reduction, &call->options);
    return operations[call->kind].indexed(ctx, &view[DST], &view[SRC], call->axis, &view[INDEX],
                                          &call->options);
}
