/* The indexing operations: their checks, and their way to a backend. */
#include "src/ops/index.h"

#include "src/core/error.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

#include <string.h>

ndm_status ndmi_check_reduction(int32_t reduction)
{
    if (reduction < NDM_SUM || reduction > NDM_MEAN)
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "reduction %d is none of NDM_SUM, NDM_PROD, NDM_MIN, NDM_MAX and NDM_MEAN",
                         reduction);
    return NDM_OK;
}

ndm_status ndmi_check_reduced_dtype(int32_t reduction, int32_t dtype)
{
    if (reduction && ndmi_is_storage(dtype))
        return NDMI_FAIL(NDM_ERR_DTYPE, "dst has dtype %s, which has no reductions",
                         ndm_dtype_name(dtype));
    if (reduction > NDM_SUM && ndmi_is_complex(dtype))
        return NDMI_FAIL(NDM_ERR_DTYPE, "dst has dtype %s, whose only reduction is NDM_SUM",
                         ndm_dtype_name(dtype));
    if (reduction == NDM_MEAN && !ndmi_is_float(dtype))
        return NDMI_FAIL(NDM_ERR_DTYPE, "dst has dtype %s, but a mean needs floats",
                         ndm_dtype_name(dtype));
    return NDM_OK;
}

static ndm_status check_arguments(ndmi_call *call)
{
    ndmi_index_request *request = call->detail;
    int table = request->action == NDMI_READ ? NDMI_SRC : NDMI_DST;
    if (request->action == NDMI_REDUCE)
        NDMI_TRY(ndmi_check_reduction(request->reduction));
    return ndmi_check_axis(call->operation->names[table], call->views[table]->rank, &request->axis);
}

static ndm_status check_dtypes(ndmi_call *call)
{
    const ndmi_index_request *request = call->detail;
    NDMI_TRY(ndmi_check_integer(call->names[NDMI_INDEX], call->views[NDMI_INDEX]->dtype));
    return ndmi_check_reduced_dtype(request->reduction, call->views[NDMI_DST]->dtype);
}

static ndm_status check_index_fits_table(const ndmi_index_request *request)
{
    const ndmi_operand *table = ndmi_table_of(request), *index = request->index;
    if (index->rank != table->rank)
        return NDMI_FAIL(NDM_ERR_SHAPE, "index has rank %d, but %s has rank %d", index->rank,
                         table->name, table->rank);
    for (int k = 0; k < index->rank; k++)
        if (k != request->axis && index->shape[k] > table->shape[k])
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "index has extent %" PRId64 " on axis %d, but %s has only %" PRId64,
                             index->shape[k], k, table->name, table->shape[k]);
    return NDM_OK;
}

/* A broadcast src puts no bound on the number of updates. */
static ndm_status check_update_count(const ndmi_loop_shape *loop, int32_t dtype)
{
    int64_t bytes = ndmi_width(dtype);
    bool overflow = false;
    for (int k = 0; k < loop->rank; k++) {
        if (loop->shape[k] == 0)
            return NDM_OK;
        overflow |= __builtin_mul_overflow(bytes, loop->shape[k], &bytes);
    }
    if (overflow)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "src is too large: broadcast to %s, it overflows 63 bits of bytes",
                         ndmi_format_shape(loop->rank, loop->shape).text);
    return NDM_OK;
}

static ndm_status check_shapes(ndmi_call *call)
{
    ndmi_index_request *request = call->detail;
    const ndmi_operand *dst = request->dst = &call->operands[NDMI_DST];
    request->src = &call->operands[NDMI_SRC];
    request->index = &call->operands[NDMI_INDEX];
    if (request->per_element)
        NDMI_TRY(check_index_fits_table(request));

    ndmi_loop_shape loop;
    ndmi_index_loop_shape(&loop, request);
    if (request->action != NDMI_READ) {
        NDMI_TRY(ndmi_check_broadcast(request->src, "the updates", loop.rank, loop.shape));
        return check_update_count(&loop, request->src->dtype);
    }
    if (dst->rank != loop.rank ||
        memcmp(dst->shape, loop.shape, (size_t)loop.rank * sizeof *loop.shape) != 0)
        return NDMI_FAIL(NDM_ERR_SHAPE, "dst has shape %s, but src and index give %s",
                         ndmi_format_shape(dst->rank, dst->shape).text,
                         ndmi_format_shape(loop.rank, loop.shape).text);
    return NDM_OK;
}

/* All of a plan but its loop. */
static void describe(ndmi_index_plan *plan, const ndmi_call *call,
                     const ndmi_index_request *request, int side)
{
    const ndmi_operand *table = ndmi_table_of(request);
    ndmi_start_index_plan(plan);
    plan->dst = request->dst->data;
    plan->src = request->src->data;
    plan->cast =
        (ndmi_cast){request->src->dtype, request->dst->dtype, ndmi_call_has(call, NDM_SATURATE)};
    plan->index[side] = (ndmi_index_term){.data = request->index->data,
                                          .rule = {.extent = table->shape[request->axis],
                                                   .dtype = request->index->dtype,
                                                   .mode = call->options->index_mode,
                                                   .base = call->options->index_base,
                                                   .axis = request->axis,
                                                   .function = call->operation->function,
                                                   .name = request->index->name,
                                                   .table = table->name},
                                          .stride = table->strides[request->axis]};
    plan->deferred = ndmi_call_has(call, NDM_ASYNC);
    plan->far_table = table->place == NDMI_PINNED;
}

void ndmi_plan_request(ndmi_index_plan *plan, const ndmi_call *call,
                       const ndmi_index_request *request)
{
    describe(plan, call, request, request->action == NDMI_READ ? NDMI_SRC : NDMI_DST);
    plan->reduction = request->reduction;
    plan->any_order = ndmi_call_has(call, NDM_ANY_ORDER) ||
                      (request->reduction == NDM_SUM && ndmi_is_integer(plan->cast.to));
    ndmi_plan_index_loop(plan, request);
}

static ndm_status only_check(ndmi_call *call, const ndmi_index_request *request)
{
    ndmi_index_plan plan;
    describe(&plan, call, request, NDMI_SRC);
    if (!ndmi_index_can_fail(&plan.index[NDMI_SRC].rule))
        return NDM_OK;
    plan.dst = NULL;
    ndmi_plan_check_loop(&plan, request->index);
    return ndmi_dispatch_index(call->worker, &plan);
}

static ndm_status dispatch(ndmi_call *call, const ndmi_index_request *request)
{
    ndmi_index_plan plan;
    ndmi_plan_request(&plan, call, request);
    return ndmi_dispatch_index(call->worker, &plan);
}

/* Whether a host table should stay where it is, so that only the rows named cross the link. */
static bool leaves_table(const ndmi_index_request *request)
{
    const ndmi_operand *table = ndmi_table_of(request);
    bool reads = request->action == NDMI_READ;
    bool moves_bits = !request->reduction && request->dst->dtype == request->src->dtype;
    if (table->place > NDMI_PINNED ||
        (table->place == NDMI_PINNED && !ndmi_is_aligned(table) && !moves_bits))
        return false;
    /* Bringing the table costs its size, and twice that if it must go back. */
    return reads ? request->dst->count <= table->count
                 : table->place == NDMI_PINNED || request->src->count / 2 <= table->count;
}

static ndm_status run(ndmi_call *call)
{
    ndmi_index_request request = *(const ndmi_index_request *)call->detail;
    if (request.index->count == 0)
        return NDM_OK;
    if ((request.reduction == NDM_MEAN || call->options->start) && request.dst->count > 0)
        return ndmi_reduce_as_move(call, &request);
    bool reads = request.action == NDMI_READ, in_place = leaves_table(&request);
    if (in_place && ndmi_table_of(&request)->place == NDMI_PAGEABLE)
        call->worker = call->ctx->host;
    NDMI_TRY(ndmi_stage_input(call, &call->operands[NDMI_INDEX], false));
    if (request.dst->count == 0)
        return only_check(call, &request);

    ndmi_operand temporary;
    const ndmi_operand *dst = request.dst;
    NDMI_TRY(ndmi_stage_input(call, &call->operands[NDMI_SRC],
                              reads ? in_place : ndmi_is_reachable(request.src)));
    if (!ndmi_is_remote(call, dst) || (reads ? ndmi_is_reachable(dst) : in_place))
        return dispatch(call, &request);
    if (!reads)
        return ndmi_write_host_table(call, &request);
    /* A read casts on whichever side leaves fewer bytes to cross. */
    bool widens = ndmi_width(request.src->dtype) < ndmi_width(dst->dtype);
    NDMI_TRY(ndmi_make_temporary(call, &temporary, dst, widens ? request.src->dtype : dst->dtype));
    /* A call that fails for memory must not have left a bad index for ndm_sync. */
    NDMI_TRY(ndmi_prepare_move(call, dst, &temporary));
    request.dst = &temporary;
    NDMI_TRY(dispatch(call, &request));
    return ndmi_move(call, dst, &temporary);
}

static ndm_status call_indexing(const char *function, ndmi_index_request request, ndm_context *ctx,
                                const ndm_view *dst, const ndm_view *src, const ndm_view *index,
                                const ndm_options *opt)
{
    const ndmi_operation operation = {.function = function,
                                      .operand_count = 3,
                                      .names = {"dst", "src", "index"},
                                      .last_start = request.last_start,
                                      .check_arguments = check_arguments,
                                      .check_dtypes = check_dtypes,
                                      .check_shapes = check_shapes,
                                      .run = run};
    return ndmi_call_operation(&operation, ctx, (const ndm_view *[]){dst, src, index}, opt,
                               &request);
}

ndm_status ndm_index_select(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            int32_t axis, const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_READ, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_gather(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                      const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_READ, .per_element = true, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_index_copy(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                          const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_ASSIGN, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_scatter(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                       const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_ASSIGN, .per_element = true, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_index_add(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                         const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_REDUCE, .reduction = NDM_SUM, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_scatter_add(ndm_context *ctx, const ndm_view *dst, const ndm_view *src, int32_t axis,
                           const ndm_view *index, const ndm_options *opt)
{
    ndmi_index_request request = {
        .action = NDMI_REDUCE, .reduction = NDM_SUM, .per_element = true, .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_index_reduce(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            int32_t axis, const ndm_view *index, int32_t reduction,
                            const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_REDUCE,
                                  .reduction = reduction,
                                  .last_start = NDM_EXCLUDE_SELF,
                                  .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}

ndm_status ndm_scatter_reduce(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                              int32_t axis, const ndm_view *index, int32_t reduction,
                              const ndm_options *opt)
{
    ndmi_index_request request = {.action = NDMI_REDUCE,
                                  .reduction = reduction,
                                  .last_start = NDM_EXCLUDE_SELF,
                                  .per_element = true,
                                  .axis = axis};
    return call_indexing(__func__, request, ctx, dst, src, index, opt);
}
