#include "src/runtime/context.h"

#include "src/core/error.h"
#include "src/core/view.h"
#include "src/runtime/tensor.h"

#include <stdlib.h>

enum { LARGEST_SPARE = 256 << 20 };

struct ndmi_late_free {
    struct ndmi_late_free *next;
    void *memory;
};

/* A device's backend has a pool of its own. */
static ndm_status take_own_scratch(ndmi_queue *queue, int64_t bytes, void **memory)
{
    ndmi_spare *spare = queue->spares;
    while (spare->in_use && spare < queue->spares + NDMI_SPARES - 1)
        spare++;
    if (queue->backend->memory != NDM_HOST || bytes > LARGEST_SPARE || spare->in_use)
        return queue->backend->alloc(queue, bytes, memory);
    if (!spare->memory || spare->bytes < bytes) {
        if (spare->memory)
            queue->backend->release(queue, spare->memory);
        *spare = (ndmi_spare){0};
        NDMI_TRY(queue->backend->alloc(queue, bytes, memory));
        *spare = (ndmi_spare){*memory, bytes};
    }
    spare->in_use = true;
    *memory = spare->memory;
    return NDM_OK;
}

ndm_status ndmi_take_scratch(ndmi_queue *queue, int64_t bytes, void **memory)
{
    const ndm_allocator *hooks = &queue->allocator;
    if (!hooks->alloc)
        return take_own_scratch(queue, bytes, memory);
    void *given = hooks->alloc(hooks->user, (size_t)bytes, queue->stream);
    if (!given)
        return NDMI_FAIL(NDM_ERR_MEMORY,
                         "the context's allocator is out of memory for %" PRId64 " bytes", bytes);
    if ((uintptr_t)given % NDMI_SCRATCH_ALIGNMENT != 0) {
        ndmi_return_scratch(queue, given, bytes);
        return NDMI_FAIL(NDM_ERR_MEMORY,
                         "the context's allocator gave %p, which is not aligned to %d bytes", given,
                         NDMI_SCRATCH_ALIGNMENT);
    }
    *memory = given;
    return NDM_OK;
}

void *ndmi_try_scratch(ndmi_queue *queue, int64_t bytes)
{
    ndmi_message earlier;
    void *memory = NULL;
    ndmi_save_error(&earlier);
    if (ndmi_take_scratch(queue, bytes, &memory) == NDM_OK)
        return memory;
    ndmi_restore_error_if_ok(&earlier, NDM_OK);
    return NULL;
}

void ndmi_return_scratch(ndmi_queue *queue, void *memory, int64_t bytes)
{
    ndmi_spare *spare = queue->spares;
    while (spare->memory != memory && spare < queue->spares + NDMI_SPARES - 1)
        spare++;
    if (spare->memory == memory)
        spare->in_use = false;
    else if (queue->allocator.alloc)
        queue->allocator.free(queue->allocator.user, memory, (size_t)bytes, queue->stream);
    else
        queue->backend->release(queue, memory);
}

ndm_status ndm_set_allocator(ndm_context *ctx, const ndm_allocator *allocator)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    if (allocator && (!allocator->alloc || !allocator->free))
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: allocator->%s is NULL", __func__,
                         allocator->alloc ? "free" : "alloc");
    pthread_mutex_lock(&ctx->turn);
    ctx->own->allocator = allocator ? *allocator : (ndm_allocator){0};
    pthread_mutex_unlock(&ctx->turn);
    return NDM_OK;
}

typedef struct array_request {
    ndm_view *out;
    int32_t dtype, rank;
    const int64_t *shape;
    bool pinned;
} array_request;

/* Waits, so that the memory may be used on any stream. */
static ndm_status alloc_own(ndmi_queue *queue, int64_t bytes, void **memory)
{
    NDMI_TRY(queue->backend->alloc(queue, bytes, memory));
    ndm_status status = queue->backend->wait(queue);
    if (status != NDM_OK)
        queue->backend->release(queue, *memory);
    return status;
}

static ndm_status alloc_array(ndm_context *ctx, void *argument)
{
    const array_request *request = argument;
    bool pins = request->pinned && ctx->own != ctx->host;
    ndm_view view;
    int64_t bytes = 0;
    if (!request->out)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "out is NULL");
    NDMI_TRY(ndmi_dense_view(&view, request->dtype, request->rank, request->shape, NDM_ROW_MAJOR,
                             &bytes));
    NDMI_TRY(ndmi_refuse_capture(ctx, "an allocation"));
    if (bytes > 0)
        NDMI_TRY(pins ? ndmi_alloc_pinned(ctx, bytes, &view.data)
                      : alloc_own(ctx->own, bytes, &view.data));
    if (!pins) {
        view.memory = ctx->own->backend->memory;
        view.device = ctx->own->device;
    }
    *request->out = view;
    return NDM_OK;
}

ndm_status ndm_alloc(ndm_context *ctx, ndm_view *out, int32_t dtype, int32_t rank,
                     const int64_t *shape)
{
    if (ctx && ctx->own != ctx->host)
        ndmi_bound_deferred_tensors();
    return ndmi_visit(__func__, ctx, alloc_array, &(array_request){out, dtype, rank, shape, false});
}

ndm_status ndm_alloc_pinned(ndm_context *ctx, ndm_view *out, int32_t dtype, int32_t rank,
                            const int64_t *shape)
{
    return ndmi_visit(__func__, ctx, alloc_array, &(array_request){out, dtype, rank, shape, true});
}

/* Under capture, the graph may use the memory until the context closes. */
static ndm_status free_own(ndm_context *ctx, void *memory)
{
    if (!ctx->own->backend->is_capturing(ctx->own)) {
        ctx->own->backend->release(ctx->own, memory);
        return NDM_OK;
    }
    struct ndmi_late_free *late = malloc(sizeof *late);
    if (late) {
        *late = (struct ndmi_late_free){ctx->late_frees, memory};
        ctx->late_frees = late;
    }
    return NDM_OK;
}

static ndm_status free_pinned(ndm_context *ctx, void *memory)
{
    if (ctx->own == ctx->host)
        return free_own(ctx, memory);
    if (!ctx->own->backend->is_capturing(ctx->own)) {
        ctx->own->backend->wait(ctx->own);
        ndmi_free_pinned(ctx, memory);
    }
    return NDM_OK;
}

void ndm_free(ndm_context *ctx, ndm_view *view)
{
    if (ctx && view && view->data && ndmi_visit(__func__, ctx, free_own, view->data) == NDM_OK)
        view->data = NULL;
}

void ndm_free_pinned(ndm_context *ctx, ndm_view *view)
{
    if (ctx && view && view->data && ndmi_visit(__func__, ctx, free_pinned, view->data) == NDM_OK)
        view->data = NULL;
}

typedef struct range {
    void *memory;
    size_t bytes;
} range;

static ndm_status pin(ndm_context *ctx, void *argument)
{
    const range *given = argument;
    if (!given->memory)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "memory is NULL");
    if (given->bytes == 0 || given->bytes > INT64_MAX)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "bytes is %zu", given->bytes);
    return ctx->own == ctx->host
               ? NDM_OK
               : ctx->own->backend->pin(ctx->own, given->memory, (int64_t)given->bytes);
}

static ndm_status unpin(ndm_context *ctx, void *memory)
{
    if (!memory)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "memory is NULL");
    NDMI_TRY(ndmi_wait_for_stream(ctx));
    return ctx->own == ctx->host ? NDM_OK : ctx->own->backend->unpin(ctx->own, memory);
}

ndm_status ndm_pin(ndm_context *ctx, void *memory, size_t bytes)
{
    return ndmi_visit(__func__, ctx, pin, &(range){memory, bytes});
}

ndm_status ndm_unpin(ndm_context *ctx, void *memory)
{
    return ndmi_visit(__func__, ctx, unpin, memory);
}

static ndm_status trim(ndm_context *ctx, void *unused)
{
    (void)unused;
    NDMI_TRY(ndmi_wait_for_stream(ctx));
    for (int k = 0; k < NDMI_RINGS; k++) {
        ndmi_free_pinned(ctx, ctx->rings[k]);
        ctx->rings[k] = NULL;
    }
    NDMI_TRY(ctx->host->backend->trim(ctx->host));
    return ctx->own->backend->trim(ctx->own);
}

ndm_status ndm_trim(ndm_context *ctx)
{
    if (ctx)
        ndmi_free_dropped_tensors(ctx);
    return ndmi_visit(__func__, ctx, trim, NULL);
}

static ndm_status close_memory(ndm_context *ctx, void *unused)
{
    (void)unused;
    while (ctx->late_frees) {
        struct ndmi_late_free *late = ctx->late_frees;
        ctx->late_frees = late->next;
        ctx->own->backend->release(ctx->own, late->memory);
        free(late);
    }
    if (ctx->pinned && !ctx->own->backend->is_capturing(ctx->own))
        ctx->own->backend->wait(ctx->own);
    ndmi_free_all_pinned(ctx);
    return NDM_OK;
}

void ndmi_close_memory(ndm_context *ctx) { ndmi_visit("ndm_close", ctx, close_memory, NULL); }
