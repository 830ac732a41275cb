/* ndm_index_dot. */
#include "src/core/error.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

enum { DST, A, B, A_INDEX, B_INDEX, OPERANDS };

static ndm_status check_dtypes(ndmi_call *call)
{
    const ndm_view *const *views = call->views;
    for (int k = DST; k <= B; k++)
        if (views[k]->dtype < NDM_F16 || views[k]->dtype > NDM_F64)
            return NDMI_FAIL(NDM_ERR_DTYPE, "%s has dtype %s, but must be f16, bf16, f32 or f64",
                             call->names[k], ndm_dtype_name(views[k]->dtype));
    int32_t rows = views[A]->dtype;
    if (views[B]->dtype != rows)
        return NDMI_FAIL(NDM_ERR_DTYPE, "a has dtype %s and b has %s, but they must be the same",
                         ndm_dtype_name(rows), ndm_dtype_name(views[B]->dtype));
    if (ndmi_accumulator(views[DST]->dtype) != ndmi_accumulator(rows))
        return NDMI_FAIL(NDM_ERR_DTYPE, "dst has dtype %s and a has %s: both or neither may be f64",
                         ndm_dtype_name(views[DST]->dtype), ndm_dtype_name(rows));
    NDMI_TRY(ndmi_check_integer(call->names[A_INDEX], views[A_INDEX]->dtype));
    return ndmi_check_integer(call->names[B_INDEX], views[B_INDEX]->dtype);
}

static ndm_status refuse_shapes(const ndmi_operand *one, const ndmi_operand *other,
                                const char *need)
{
    return NDMI_FAIL(NDM_ERR_SHAPE, "%s has shape %s and %s has %s, but %s", one->name,
                     ndmi_format_shape(one->rank, one->shape).text, other->name,
                     ndmi_format_shape(other->rank, other->shape).text, need);
}

static ndm_status check_shapes(ndmi_call *call)
{
    const ndmi_operand *dst = &call->operands[DST], *a = &call->operands[A],
                       *b = &call->operands[B];
    bool alike = a->rank == b->rank && (a->rank == 2 || a->rank == 3);
    for (int k = 1; alike && k < a->rank; k++)
        alike = a->shape[k] == b->shape[k];
    if (!alike)
        return refuse_shapes(a, b, "they must have 2 or 3 axes, and differ only in the first");
    if (dst->rank != a->rank - 1 || (dst->rank == 2 && dst->shape[1] != a->shape[1]))
        return refuse_shapes(dst, a, "dst must have the entries, and then a's middle axis if any");
    for (int k = A_INDEX; k <= B_INDEX; k++)
        if (call->operands[k].rank != 1 || call->operands[k].count != dst->shape[0])
            return refuse_shapes(&call->operands[k], dst,
                                 "an index must be a vector as long as dst's first axis");
    return NDM_OK;
}

static ndmi_dot_side side_of(const ndmi_call *call, const ndmi_operand *rows,
                             const ndmi_operand *index)
{
    return (ndmi_dot_side){rows->data,
                           rows->strides[0],
                           rows->rank == 3 ? rows->strides[1] : 0,
                           rows->strides[rows->rank - 1],
                           {index->data, index->strides[0], index->dtype},
                           {rows->shape[0], index->dtype, call->options->index_mode,
                            call->options->index_base, 0, call->operation->function, index->name,
                            rows->name}};
}

static ndm_status run(ndmi_call *call)
{
    ndmi_operand *operands = call->operands, dst = operands[DST];
    if (dst.shape[0] == 0)
        return NDM_OK;
    for (int k = A; k < OPERANDS; k++)
        NDMI_TRY(ndmi_stage_input(call, &operands[k], ndmi_is_reachable(&operands[k])));
    NDMI_TRY(ndmi_stage_output(call, &dst, &operands[DST], false));
    bool has_heads = dst.rank == 2 && dst.count > 0;
    ndmi_dot_plan plan = {.dst = dst.count > 0 ? dst.data : NULL,
                          .entry_stride = dst.strides[0],
                          .head_stride = has_heads ? dst.strides[1] : 0,
                          .entries = dst.shape[0],
                          .heads = has_heads ? dst.shape[1] : 1,
                          .length = operands[A].shape[dst.rank],
                          .cast = {operands[A].dtype, dst.dtype, ndmi_call_has(call, NDM_SATURATE)},
                          .deferred = ndmi_call_has(call, NDM_ASYNC),
                          .side = {side_of(call, &operands[A], &operands[A_INDEX]),
                                   side_of(call, &operands[B], &operands[B_INDEX])}};
    NDMI_TRY(ndmi_dispatch_dot(call->worker, &plan));
    return ndmi_return_output(call, &operands[DST], &dst);
}

ndm_status ndm_index_dot(ndm_context *ctx, const ndm_view *dst, const ndm_view *a,
                         const ndm_view *b, const ndm_view *a_index, const ndm_view *b_index,
                         const ndm_options *opt)
{
    static const ndmi_operation index_dot = {.function = "ndm_index_dot",
                                             .operand_count = OPERANDS,
                                             .names = {"dst", "a", "b", "a_index", "b_index"},
                                             .check_dtypes = check_dtypes,
                                             .check_shapes = check_shapes,
                                             .run = run};
    return ndmi_call_operation(&index_dot, ctx, (const ndm_view *[]){dst, a, b, a_index, b_index},
                               opt, NULL);
}
