#include "src/context.h"

#include "src/error.h"
#include "src/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ndm_status open_context(ndm_context **out, const char *backend)
{
    if (!out)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "ctx is NULL");
    *out = NULL;
    ndm_context *ctx = calloc(1, sizeof *ctx);
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    ndm_status status = ndmi_open_queue(&ctx->own, backend);
    if (status == NDM_OK && ctx->own->backend->memory == NDM_HOST)
        ctx->host = ctx->own;
    else if (status == NDM_OK)
        status = ndmi_open_queue(&ctx->host, "cpu");
    if (status != NDM_OK) {
        ndm_close(ctx);
        return status;
    }
    const char *log = getenv("NDM_LOG");
    ctx->own->logs = ctx->host->logs = log && *log && strcmp(log, "0") != 0;
    *out = ctx;
    return NDM_OK;
}

ndm_status ndm_open(ndm_context **ctx, const char *backend)
{
    return ndmi_blame(__func__, open_context(ctx, backend));
}

void ndm_close(ndm_context *ctx)
{
    if (!ctx)
        return;
    if (ctx->own)
        ndmi_close_memory(ctx);
    if (ctx->host && ctx->host != ctx->own)
        ctx->host->backend->close(ctx->host);
    if (ctx->own)
        ctx->own->backend->close(ctx->own);
    free(ctx);
}

ndm_status ndm_set_stream(ndm_context *ctx, void *stream)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    ctx->own->stream = stream;
    return NDM_OK;
}

ndm_status ndm_set_threads(ndm_context *ctx, int32_t threads)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    if (threads < 0 || threads > NDM_MAX_THREADS)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: threads is %d: give 1 to %d, or 0 for the default",
                         __func__, threads, NDM_MAX_THREADS);
    ctx->host->threads = threads;
    return NDM_OK;
}

int32_t ndm_context_threads(const ndm_context *ctx)
{
    return ctx ? ndmi_cpu_max_threads(ctx->host) : 0;
}

ndm_status ndmi_visit(const char *function, ndm_context *ctx,
                      ndm_status (*errand)(ndm_context *, void *), void *argument)
{
    void *saved = NULL;
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", function);
    NDMI_TRY(ndmi_blame(function, ctx->own->backend->enter(ctx->own, &saved)));
    ndm_status status = errand(ctx, argument);
    ctx->own->backend->leave(ctx->own, saved);
    return ndmi_blame(function, status);
}

ndm_status ndmi_refuse_capture(ndm_context *ctx, const char *what)
{
    if (ctx->own->backend->is_capturing(ctx->own))
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED, "the stream is being captured, and %s cannot be",
                         what);
    return NDM_OK;
}

ndm_status ndmi_wait_for_stream(ndm_context *ctx)
{
    NDMI_TRY(ndmi_refuse_capture(ctx, "a wait"));
    return ctx->own->backend->wait(ctx->own);
}

void ndmi_keep_deferred(ndm_context *ctx, const ndmi_index_fault *fault)
{
    if (!ctx->has_deferred)
        ctx->deferred = *fault;
    ctx->has_deferred = true;
}

void ndmi_collect_deferred(ndm_context *ctx)
{
    ndmi_index_fault fault;
    if (ctx->own->backend->take_fault(ctx->own, true, &fault))
        ndmi_keep_deferred(ctx, &fault);
}

ndm_status ndmi_report_fault(const ndmi_index_fault *fault)
{
    const ndmi_index_rule *rule = &fault->rule;
    char value[24];
    if (ndmi_is_signed(rule->dtype))
        snprintf(value, sizeof value, "%" PRId64, (int64_t)fault->value);
    else
        snprintf(value, sizeof value, "%" PRIu64, fault->value);
    return NDMI_FAIL(NDM_ERR_INDEX,
                     "%s has value %s at position %" PRId64
                     ", outside axis %d of %s, of extent %" PRId64 "%s",
                     rule->name, value, fault->position, rule->axis, rule->table, rule->extent,
                     rule->base ? " (index_base is 1)" : "");
}

static ndm_status sync_entered(ndm_context *ctx, void *unused)
{
    (void)unused;
    NDMI_TRY(ndmi_wait_for_stream(ctx));
    ndmi_collect_deferred(ctx);
    if (!ctx->has_deferred)
        return NDM_OK;
    ctx->has_deferred = false;
    return ndmi_blame(ctx->deferred.rule.function, ndmi_report_fault(&ctx->deferred));
}

ndm_status ndm_sync(ndm_context *ctx) { return ndmi_visit(__func__, ctx, sync_entered, NULL); }

static ndm_status query_entered(ndm_context *ctx, void *done)
{
    bool idle = false;
    if (!done)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "done is NULL");
    NDMI_TRY(ndmi_refuse_capture(ctx, "a query"));
    NDMI_TRY(ctx->own->backend->poll(ctx->own, &idle));
    *(int32_t *)done = idle;
    return NDM_OK;
}

ndm_status ndm_query(ndm_context *ctx, int32_t *done)
{
    return ndmi_visit(__func__, ctx, query_entered, done);
}

const char *ndm_context_backend(const ndm_context *ctx)
{
    return ctx ? ctx->own->backend->name : NULL;
}

int32_t ndm_context_device(const ndm_context *ctx) { return ctx ? ctx->own->device : -1; }

/* Kernels are numbered through the context's own queue, then through its host queue. Turns
 * `number` into one of the returned queue's. */
static const ndmi_queue *find_kernel(const ndm_context *ctx, int32_t *number)
{
    if (!ctx || *number < 0)
        return NULL;
    const ndmi_queue *queues[] = {ctx->own, ctx->host == ctx->own ? NULL : ctx->host, NULL};
    for (int k = 0; queues[k]; k++) {
        int32_t count = 0;
        while (queues[k]->backend->kernel_names[count])
            count++;
        if (*number < count)
            return queues[k];
        *number -= count;
    }
    return NULL;
}

const char *ndm_kernel_name(const ndm_context *ctx, int32_t number)
{
    const ndmi_queue *queue = find_kernel(ctx, &number);
    return queue ? queue->backend->kernel_names[number] : NULL;
}

uint64_t ndm_kernel_uses(const ndm_context *ctx, int32_t number)
{
    const ndmi_queue *queue = find_kernel(ctx, &number);
    return queue ? queue->kernel_uses[number] : 0;
}
