/* The life of an owning tensor. */
#include "src/tensor.h"

#include "src/context.h"
#include "src/error.h"
#include "src/view.h"

#include <stdlib.h>

static atomic_long tensor_count;

bool ndmi_tensors_exist(void) { return atomic_load(&tensor_count) > 0; }

ndm_status ndmi_tensor_new(ndm_tensor **out, const ndm_view *view)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a tensor");
    **out = (ndm_tensor){.view = *view, .references = 1};
    atomic_fetch_add(&tensor_count, 1);
    return NDM_OK;
}

const ndm_view *ndm_tensor_view(const ndm_tensor *tensor) { return tensor ? &tensor->view : NULL; }

ndm_tensor *ndm_tensor_retain(ndm_tensor *tensor)
{
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

/* Our own host memory is pageable, so calls are done with it when they return. Someone else's may
 * be pinned, and in use by any device. */
static ndm_status settle(const ndm_tensor *tensor, ndmi_patience patience, bool *idle)
{
    const ndmi_ledger *ledger = ndmi_device_ledger();
    bool on_host = tensor->view.memory == NDM_HOST;
    *idle = true;
    if (!ledger || (on_host && !tensor->give_back))
        return NDM_OK;
    return ledger->settle(on_host ? NDMI_EVERY_DEVICE : tensor->view.device, patience, idle);
}

void ndm_tensor_release(ndm_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1)
        return;
    bool on_host = tensor->view.memory == NDM_HOST, idle = false;
    if (tensor->exported && !on_host)
        settle(tensor, NDMI_WAIT_FOR_DEVICE, &idle);
    else if (tensor->give_back)
        settle(tensor, NDMI_WAIT_FOR_MARKS, &idle);

    if (tensor->give_back)
        tensor->give_back(tensor->owner);
    else if (on_host)
        ndmi_cpu_backend.release(NULL, tensor->view.data);
    else if (tensor->view.data)
        ndmi_device_ledger()->retire(tensor->view.device, tensor->view.data);
    free(tensor);
    atomic_fetch_sub(&tensor_count, 1);
}

ndm_status ndm_tensor_wait(const ndm_tensor *tensor)
{
    bool idle = false;
    if (!tensor)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: tensor is NULL", __func__);
    return ndmi_blame(__func__, settle(tensor, NDMI_WAIT_FOR_MARKS, &idle));
}

int32_t ndm_tensor_is_idle(const ndm_tensor *tensor)
{
    bool idle = true;
    /* A device that has failed runs nothing more. */
    return !tensor || settle(tensor, NDMI_ONLY_ASK, &idle) != NDM_OK || idle;
}

ndm_status ndm_tensor_order_stream(const ndm_tensor *tensor, void *stream)
{
    const ndmi_ledger *ledger = ndmi_device_ledger();
    if (!tensor || !ledger || tensor->view.memory == NDM_HOST)
        return ndmi_blame(__func__, ndm_tensor_wait(tensor));
    return ndmi_blame(__func__, ledger->order_stream(tensor->view.device, stream));
}

static ndm_status alloc_entered(ndm_context *ctx, ndmi_queue *queue, ndm_tensor *tensor,
                                int64_t bytes)
{
    void *memory = NULL;
    NDMI_TRY(ndmi_refuse_capture(ctx, "a new tensor"));
    if (bytes == 0)
        return NDM_OK;
    NDMI_TRY(queue->backend->alloc(queue, bytes, &memory));
    tensor->view.data = memory;
    if (queue->backend->ledger)
        queue->backend->ledger->mark(queue);
    return NDM_OK;
}

static ndm_status start_result(const ndm_context *ctx, ndm_tensor **out)
{
    if (out)
        *out = NULL;
    return ctx && out ? NDM_OK : NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", ctx ? "out" : "ctx");
}

/* On failure, releases what there is of the result. */
static ndm_status finish_result(ndm_status status, ndm_tensor **out)
{
    if (status != NDM_OK) {
        ndm_tensor_release(*out);
        *out = NULL;
    }
    return status;
}

static ndm_status new_array(ndm_context *ctx, ndm_tensor **out, bool on_host, int32_t dtype,
                            int32_t rank, const int64_t *shape)
{
    ndm_view view;
    int64_t bytes = 0;
    void *saved = NULL;
    NDMI_TRY(start_result(ctx, out));
    ndmi_queue *queue = on_host ? ctx->host : ctx->own;
    NDMI_TRY(ndmi_dense_view(&view, dtype, rank, shape, NDM_ROW_MAJOR, &bytes));
    view.memory = queue->backend->memory;
    view.device = queue->device;
    NDMI_TRY(ctx->own->backend->enter(ctx->own, &saved));
    ndm_status status = ndmi_tensor_new(out, &view);
    if (status == NDM_OK)
        status = alloc_entered(ctx, queue, *out, bytes);
    ctx->own->backend->leave(ctx->own, saved);
    return finish_result(status, out);
}

ndm_status ndm_tensor_empty(ndm_context *ctx, ndm_tensor **out, int32_t dtype, int32_t rank,
                            const int64_t *shape)
{
    return ndmi_blame(__func__, new_array(ctx, out, false, dtype, rank, shape));
}

static ndm_status new_copy(ndm_context *ctx, ndm_tensor **out, bool on_host, const ndm_view *src,
                           int32_t dtype, const ndm_options *opt)
{
    ndmi_operand checked;
    NDMI_TRY(start_result(ctx, out));
    NDMI_TRY(ndmi_check_view("src", src, &checked));
    NDMI_TRY(new_array(ctx, out, on_host, dtype ? dtype : src->dtype, src->rank, src->shape));
    return finish_result(ndm_copy(ctx, &(*out)->view, src, opt), out);
}

ndm_status ndm_to_device(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                         const ndm_options *opt)
{
    return ndmi_blame(__func__, new_copy(ctx, out, false, src, dtype, opt));
}

ndm_status ndm_to_host(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                       const ndm_options *opt)
{
    return ndmi_blame(__func__, new_copy(ctx, out, true, src, dtype, opt));
}
