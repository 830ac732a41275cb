#include "tests/conformance/operation.h"

static const struct {
    const char *name;
    ndm_status (*indexed)(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                          const ndm_view *, const ndm_options *);
} operations[OP_KINDS] = {
    [OP_COPY] = {"copy", NULL},
    [OP_FILL] = {"fill", NULL},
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

ndm_status op_invoke(ndm_context *ctx, const op_call *call)
{
    const ndm_view *view = call->view;
    if (call->kind == OP_COPY)
        return ndm_copy(ctx, &view[DST], &view[SRC], &call->options);
    if (call->kind == OP_FILL)
        return ndm_fill(ctx, &view[DST], &view[SRC], &call->options);
    if (op_takes_reduction(call->kind))
        return (op_per_element(call->kind) ? ndm_scatter_reduce : ndm_index_reduce)(
            ctx, &view[DST], &view[SRC], call->axis, &view[INDEX], call->reduction, &call->options);
    return operations[call->kind].indexed(ctx, &view[DST], &view[SRC], call->axis, &view[INDEX],
                                          &call->options);
}
