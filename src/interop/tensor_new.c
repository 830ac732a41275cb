/* Tensors in new memory: empty ones, and copies. */
#include "src/core/error.h"
#include "src/core/view.h"
#include "src/runtime/context.h"
#include "src/runtime/tensor.h"

typedef struct tensor_request {
    ndm_tensor **out;
    bool on_host;
    int32_t dtype, rank;
    const int64_t *shape;
    const ndm_view *src; /* to copy, or NULL */
    const ndm_options *options;
} tensor_request;

static ndm_status allocate(ndmi_queue *queue, ndm_tensor *tensor, int64_t bytes)
{
    const ndmi_tracker *tracker = queue->backend->tracker;
    void *memory = NULL;
    if (bytes == 0)
        return NDM_OK;
    if (tracker)
        tracker->reuse_retired(queue);
    NDMI_TRY(queue->backend->alloc(queue, bytes, &memory));
    tensor->view.data = memory;
    if (tracker)
        tracker->mark(queue);
    return NDM_OK;
}

static ndm_status make_tensor(ndm_context *ctx, void *argument)
{
    const tensor_request *request = argument;
    ndmi_queue *queue = request->on_host ? ctx->host : ctx->own;
    ndm_tensor *tensor = NULL;
    ndm_view view;
    int64_t bytes = 0;
    NDMI_TRY(ndmi_dense_view(&view, request->dtype, request->rank, request->shape, NDM_ROW_MAJOR,
                             &bytes));
    view.memory = queue->backend->memory;
    view.device = queue->device;
    NDMI_TRY(ndmi_refuse_capture(ctx, "a new tensor"));
    NDMI_TRY(ndmi_tensor_new(&tensor, &view));
    ndm_status status = allocate(queue, tensor, bytes);
    if (status == NDM_OK && request->src)
        status = ndm_copy(ctx, &tensor->view, request->src, request->options);
    if (status == NDM_OK)
        *request->out = tensor;
    else
        ndm_tensor_release(tensor);
    return status;
}

static ndm_status check_result(const ndm_context *ctx, ndm_tensor **out)
{
    if (out)
        *out = NULL;
    return ctx && out ? NDM_OK : NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", ctx ? "out" : "ctx");
}

static ndm_status new_tensor(const char *function, ndm_context *ctx, tensor_request request)
{
    if (!request.on_host && ctx->own != ctx->host)
        ndmi_bound_deferred_tensors();
    return ndmi_visit(function, ctx, make_tensor, &request);
}

ndm_status ndm_tensor_empty(ndm_context *ctx, ndm_tensor **out, int32_t dtype, int32_t rank,
                            const int64_t *shape)
{
    NDMI_TRY(ndmi_blame(__func__, check_result(ctx, out)));
    return new_tensor(__func__, ctx, (tensor_request){out, false, dtype, rank, shape});
}

static ndm_status new_copy(const char *function, ndm_context *ctx, ndm_tensor **out, bool on_host,
                           const ndm_view *src, int32_t dtype, const ndm_options *opt)
{
    ndmi_operand checked;
    NDMI_TRY(ndmi_blame(function, check_result(ctx, out)));
    NDMI_TRY(ndmi_blame(function, ndmi_check_view("src", src, &checked)));
    return new_tensor(function, ctx,
                      (tensor_request){out, on_host, dtype ? dtype : src->dtype, src->rank,
                                       src->shape, src, opt});
}

ndm_status ndm_to_device(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                         const ndm_options *opt)
{
    return new_copy(__func__, ctx, out, false, src, dtype, opt);
}

ndm_status ndm_to_host(ndm_context *ctx, ndm_tensor **out, const ndm_view *src, int32_t dtype,
                       const ndm_options *opt)
{
    return new_copy(__func__, ctx, out, true, src, dtype, opt);
}
