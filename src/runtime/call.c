#include "src/runtime/call.h"

#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/overlap.h"
#include "src/runtime/tensor.h"

#include <string.h>

static ndm_status check_options(const ndm_options *opt, const ndmi_operation *operation)
{
    if (opt->flags & ~(uint32_t)(NDM_ASYNC | NDM_SATURATE | NDM_ANY_ORDER))
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "opt has unknown flags 0x%x", opt->flags);
    if (opt->index_mode < NDM_INDEX_CHECK || opt->index_mode > NDM_INDEX_STRICT)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "opt has unknown index_mode %d", opt->index_mode);
    if (opt->index_base != 0 && opt->index_base != 1)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "opt has index_base %d, neither 0 nor 1",
                         opt->index_base);
    if (opt->start < NDM_INCLUDE_SELF || opt->start > operation->last_start)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "opt has start %d, which this operation does not take",
                         opt->start);
    uint64_t reserved = 0;
    for (int k = 0; k < NDMI_LENGTH(opt->reserved); k++)
        reserved |= opt->reserved[k];
    if (reserved)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "opt has reserved fields that are not 0");
    return NDM_OK;
}

static ndm_status check_device_label(const ndmi_queue *own, const char *name, const ndm_view *view,
                                     bool has_elements)
{
    if (view->memory != own->backend->memory)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NDM_CUDA memory, but the context is on %s", name,
                         own->backend->name);
    if (!ndmi_is_dtype(view->dtype) || !has_elements)
        return NDM_OK;
    int alignment = ndmi_width(ndmi_part(view->dtype));
    if ((uintptr_t)view->data & (uintptr_t)(alignment - 1))
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "%s is at %p, but %s on a GPU must be aligned to %d bytes", name,
                         view->data, ndm_dtype_name(view->dtype), alignment);
    return NDM_OK;
}

/* Finds where a view's memory lies, and holds its label to that. */
static ndm_status check_place(ndmi_queue *own, const char *name, const ndm_view *view,
                              ndmi_place *place)
{
    bool labelled_host = view->memory == NDM_HOST, has_elements = ndmi_has_elements(view);
    int32_t device = 0;
    if (!labelled_host)
        NDMI_TRY(check_device_label(own, name, view, has_elements));
    *place = NDMI_DEVICE; /* an empty operand is within anyone's reach */
    if (has_elements)
        NDMI_TRY(own->backend->locate(own, view->data, 1, place, &device));
    /* Managed memory belongs to every GPU, and DLPack calls its device 0. */
    if (!labelled_host && view->device != own->device && *place != NDMI_MANAGED)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is on GPU %d, but the context is on GPU %d", name,
                         view->device, own->device);
    if (!has_elements)
        return NDM_OK;
    if (labelled_host ? *place == NDMI_DEVICE : *place < NDMI_MANAGED)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is labelled %s, but %p is %s memory", name,
                         labelled_host ? "NDM_HOST" : "NDM_CUDA", view->data,
                         labelled_host ? "GPU" : "not GPU");
    if (*place == NDMI_DEVICE && device != own->device)
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "%s at %p is memory of GPU %d, but the context is on GPU %d", name,
                         view->data, device, own->device);
    if (!labelled_host)
        *place = NDMI_DEVICE;
    return NDM_OK;
}

static ndm_status check_arguments(ndmi_call *call)
{
    const ndmi_operation *operation = call->operation;
    NDMI_TRY(check_options(call->options, operation));
    for (int64_t k = 0; k < call->operand_count; k++) {
        NDMI_TRY(ndmi_check_fields(call->names[k], call->views[k]));
        NDMI_TRY(
            check_place(call->ctx->own, call->names[k], call->views[k], &call->operands[k].place));
    }
    for (int64_t k = 0; k < call->dst_count; k++)
        if (call->views[k]->flags & NDM_READ_ONLY)
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is read-only", call->names[k]);
    return operation->check_arguments ? operation->check_arguments(call) : NDM_OK;
}

/* Each destination's source stands dst_count places after it. */
static ndm_status check_storage(const ndmi_call *call, int64_t k)
{
    int64_t partner = k < call->dst_count ? k + call->dst_count : k - call->dst_count;
    int32_t dtype = call->views[k]->dtype;
    if (k < 2 * call->dst_count && partner < call->operand_count &&
        call->views[partner]->dtype == dtype)
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_DTYPE,
                     "%s has dtype %s, which only a scaled cast converts; other operations move it "
                     "to the same dtype",
                     call->names[k], ndm_dtype_name(dtype));
}

static ndm_status check_dtypes(ndmi_call *call)
{
    const ndmi_operation *operation = call->operation;
    for (int64_t k = 0; k < call->operand_count; k++)
        NDMI_TRY(ndmi_check_dtype(call->names[k], call->views[k]->dtype));
    if (operation->check_dtypes)
        NDMI_TRY(operation->check_dtypes(call));
    for (int64_t k = 0; k < call->operand_count && !operation->takes_storage; k++)
        if (ndmi_is_storage(call->views[k]->dtype))
            NDMI_TRY(check_storage(call, k));
    return NDM_OK;
}

static ndm_status check_overlap(ndmi_call *call)
{
    ndmi_inquiry inquiry = {0};
    for (int64_t k = 0; k < call->dst_count; k++)
        NDMI_TRY(ndmi_check_distinct(&inquiry, &call->operands[k]));
    if (call->operation->check_overlap)
        NDMI_TRY(call->operation->check_overlap(call, &inquiry));
    return inquiry.undecided ? NDM_ERR_UNSUPPORTED : NDM_OK;
}

ndm_status ndmi_check_outputs_apart(ndmi_call *call, ndmi_inquiry *inquiry)
{
    return call->dst_count == 2 ? ndmi_check_apart(inquiry, &call->operands[0], &call->operands[1])
                                : NDM_OK;
}

/* In the order in which statuses take precedence. */
static ndm_status check(ndmi_call *call)
{
    NDMI_TRY(check_arguments(call));
    NDMI_TRY(check_dtypes(call));
    for (int64_t k = 0; k < call->operand_count; k++) {
        NDMI_TRY(ndmi_check_shape(call->names[k], call->views[k], &call->operands[k]));
        if (ndmi_is_storage(call->operands[k].dtype))
            call->operands[k].dtype = NDM_U8;
    }
    NDMI_TRY(call->operation->check_shapes(call));
    return check_overlap(call);
}

/* Part of an array can be registered and the rest not. Such an array counts as pageable. */
static ndm_status confirm_pinned(ndmi_queue *own, ndmi_operand *operand)
{
    int32_t device = 0;
    NDMI_TRY(own->backend->locate(own, operand->data + operand->lowest, operand->span,
                                  &operand->place, &device));
    if (operand->place != NDMI_PINNED)
        operand->place = NDMI_PAGEABLE;
    return NDM_OK;
}

/* Chooses the worker. Where the host will touch memory, earlier work on the stream ends first. */
static ndm_status begin(ndmi_call *call)
{
    ndm_context *ctx = call->ctx;
    bool on_device = call->operand_count == 0 && ctx->own != ctx->host; /* an empty batch */
    bool pageable = false, host_value = false;
    for (int64_t k = 0; k < call->operand_count; k++) {
        ndmi_operand *operand = &call->operands[k];
        if (operand->place == NDMI_PINNED)
            NDMI_TRY(confirm_pinned(ctx->own, operand));
        if (call->views[k]->memory != NDM_HOST)
            on_device = true;
        else if (ndmi_is_value(call, operand))
            host_value = true;
        else if (operand->place == NDMI_PAGEABLE)
            pageable = true;
    }
    bool async = ndmi_call_has(call, NDM_ASYNC) && !call->operation->always_waits;
    call->worker = on_device ? ctx->own : ctx->host;
    call->must_wait = !async || !on_device || pageable;
    if (call->must_wait)
        NDMI_TRY(ndmi_refuse_capture(ctx, call->operation->always_waits
                                              ? "a call that returns an answer"
                                          : async ? "work on pageable memory, or on the host alone,"
                                                  : "a call without NDM_ASYNC"));
    if (!on_device || pageable || (host_value && !async))
        NDMI_TRY(ctx->own->backend->wait(ctx->own));
    return NDM_OK;
}

ndm_status ndmi_call_scratch(ndmi_call *call, ndmi_queue *owner, int64_t bytes, char **memory)
{
    void *allocated = NULL;
    NDMI_TRY(ndmi_take_scratch(owner, bytes, &allocated));
    call->temporaries[call->temporary_count].bytes = bytes;
    call->temporaries[call->temporary_count].owner = owner;
    call->temporaries[call->temporary_count++].memory = allocated;
    *memory = allocated;
    return NDM_OK;
}

/* Waits if the call must, also after a failure: transfers may still be reading host temporaries. */
static ndm_status complete(ndmi_call *call, ndm_status status)
{
    ndmi_queue *worker = call->worker;
    if (call->must_wait) {
        ndm_status waited = call->ctx->own->backend->wait(call->ctx->own);
        ndmi_index_fault fault;
        /* A deferred fault on the host comes after any that the stream has had by now. */
        if (worker == call->ctx->host && worker->backend->take_fault(worker, true, &fault)) {
            ndmi_collect_deferred(call->ctx);
            ndmi_keep_deferred(call->ctx, &fault);
        }
        if (worker->backend->take_fault(worker, false, &fault) && status == NDM_OK)
            status = ndmi_report_fault(&fault);
        if (waited != NDM_OK)
            status = waited;
    } else if (ndmi_tensors_exist() && worker->backend->tracker) {
        worker->backend->tracker->mark(worker);
    }
    for (int k = 0; k < call->temporary_count; k++)
        ndmi_return_scratch(call->temporaries[k].owner, call->temporaries[k].memory,
                            call->temporaries[k].bytes);
    return status;
}

static ndm_status run_entered(ndm_context *ctx, void *argument)
{
    ndmi_call *call = argument;
    (void)ctx;
    call->temporary_count = 0; /* this may be the call's second run */
    memset((void *)call->staging_buffers, 0, sizeof call->staging_buffers);
    NDMI_TRY(check(call));
    NDMI_TRY(begin(call));
    return complete(call, call->operation->run(call));
}

ndm_status ndmi_call_with_list(const ndmi_operation *operation, ndm_context *ctx,
                               const ndmi_operand_list *list, const ndm_options *options,
                               void *detail)
{
    static const ndm_options defaults;
    ndmi_call call; /* its temporaries are not zeroed: small calls would feel that */
    call.operation = operation;
    call.detail = detail;
    call.ctx = ctx;
    call.options = options ? options : &defaults;
    call.operand_count = list->count;
    call.dst_count = list->dst_count;
    call.views = list->views;
    call.names = list->names;
    call.operands = list->operands;
    call.values = 0;
    return ndmi_visit(operation->function, ctx, run_entered, &call);
}

ndm_status ndmi_call_operation(const ndmi_operation *operation, ndm_context *ctx,
                               const ndm_view *const *views, const ndm_options *options,
                               void *detail)
{
    ndmi_operand operands[NDMI_MAX_OPERANDS]; /* not zeroed: small calls would feel that */
    ndmi_operand_list list = {operation->operand_count, 1 + operation->has_two_outputs, views,
                              operation->names, operands};
    return ndmi_call_with_list(operation, ctx, &list, options, detail);
}
