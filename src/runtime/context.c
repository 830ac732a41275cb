#include "src/runtime/context.h"

#include "src/core/error.h"
#include "src/runtime/tensor.h"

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
    ctx->turn = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    ndm_status status = ndmi_open_queue(&ctx->own, backend);
    if (status == NDM_OK && ctx->own->backend->memory == NDM_HOST)
        ctx->host = ctx->own;
    else if (status == NDM_OK)
        status = ndmi_host_backend()->open(&ctx->host, 0);
    if (status == NDM_OK)
        status = ndmi_turn_routes_off(ctx->own);
    if (status == NDM_OK)
        status = ndmi_turn_routes_off(ctx->host);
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
    if (ctx->own) {
        ndmi_free_dropped_tensors(ctx);
        ndmi_close_memory(ctx);
    }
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
    pthread_mutex_lock(&ctx->turn);
    ctx->own->stream = stream;
    pthread_mutex_unlock(&ctx->turn);
    return NDM_OK;
}

ndm_status ndm_set_threads(ndm_context *ctx, int32_t threads)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    if (threads < 0 || threads > NDM_MAX_THREADS)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: threads is %d: give 1 to %d, or 0 for the default",
                         __func__, threads, NDM_MAX_THREADS);
    pthread_mutex_lock(&ctx->turn);
    ctx->host->threads = threads;
    pthread_mutex_unlock(&ctx->turn);
    return NDM_OK;
}

int32_t ndm_context_threads(const ndm_context *ctx)
{
    return ctx ? ctx->host->backend->max_threads(ctx->host) : 0;
}

static _Thread_local int turns_held;

static ndm_status take_turn(ndm_context *ctx, ndm_status (*callback)(ndm_context *, void *),
                            void *argument)
{
    ndmi_visit_state saved;
    pthread_mutex_lock(&ctx->turn);
    ndm_status status = ctx->own->backend->enter(ctx->own, &saved);
    if (status == NDM_OK) {
        turns_held++;
        status = callback(ctx, argument);
        turns_held--;
        ctx->own->backend->leave(ctx->own, &saved);
    }
    pthread_mutex_unlock(&ctx->turn);
    return status;
}

/* Not within a turn: a deleter may need a lock, such as Python's, whose holder awaits its turn. */
static bool can_free_dropped_tensors(const ndm_context *ctx)
{
    return ctx->own->backend->tracker && ndmi_deferred_tensors_exist() && turns_held == 0;
}

static ndm_status refuse_capture(ndm_context *ctx, void *unused)
{
    (void)unused;
    return ctx->own->backend->is_capturing(ctx->own) ? NDM_ERR_UNSUPPORTED : NDM_OK;
}

void ndmi_free_dropped_tensors(ndm_context *ctx)
{
    if (can_free_dropped_tensors(ctx) && take_turn(ctx, refuse_capture, NULL) == NDM_OK)
        ndmi_free_deferred_tensors(ctx->own->device);
}

/* Dropped tensors may hold the memory that the callback needs. */
static ndm_status visit_with_retry(ndm_context *ctx, ndm_status (*callback)(ndm_context *, void *),
                                   void *argument)
{
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    ndm_status status = take_turn(ctx, callback, argument);
    if (status != NDM_ERR_MEMORY)
        return status;
    ndmi_free_dropped_tensors(ctx);
    return ndmi_restore_error_if_ok(&earlier, take_turn(ctx, callback, argument));
}

ndm_status ndmi_visit(const char *function, ndm_context *ctx,
                      ndm_status (*callback)(ndm_context *, void *), void *argument)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", function);
    return ndmi_blame(function, can_free_dropped_tensors(ctx)
                                    ? visit_with_retry(ctx, callback, argument)
                                    : take_turn(ctx, callback, argument));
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
    char range[128];
    if (rule->axis == NDMI_OFFSETS)
        snprintf(range, sizeof range, "but offsets must not fall, and must lie from %d to %" PRId64,
                 rule->base, rule->base + rule->extent);
    else if (rule->axis == NDMI_NO_AXIS)
        snprintf(range, sizeof range, "outside the %" PRId64 " %s", rule->extent, rule->table);
    else
        snprintf(range, sizeof range, "outside axis %d of %s, of extent %" PRId64, rule->axis,
                 rule->table, rule->extent);
    return NDMI_FAIL(NDM_ERR_INDEX, "%s has value %s at position %" PRId64 ", %s%s", rule->name,
                     value, fault->position, range, rule->base ? " (index_base is 1)" : "");
}

static ndm_status sync_entered(ndm_context *ctx, void *unused)
{
    (void)unused;
    NDMI_TRY(ndmi_wait_for_stream(ctx));
    if (ctx->own->backend->tracker)
        ctx->own->backend->tracker->shed_retired(ctx->own);
    ndmi_collect_deferred(ctx);
    if (!ctx->has_deferred)
        return NDM_OK;
    ctx->has_deferred = false;
    return ndmi_blame(ctx->deferred.rule.function, ndmi_report_fault(&ctx->deferred));
}

ndm_status ndm_sync(ndm_context *ctx)
{
    if (ctx)
        ndmi_free_dropped_tensors(ctx);
    return ndmi_visit(__func__, ctx, sync_entered, NULL);
}

int32_t ndm_has_bad_index(ndm_context *ctx)
{
    if (!ctx)
        return 0;
    pthread_mutex_lock(&ctx->turn);
    bool found = ctx->has_deferred || ctx->own->backend->has_deferred_fault(ctx->own);
    pthread_mutex_unlock(&ctx->turn);
    return found;
}

ndm_status ndm_wait_device(ndm_context *ctx)
{
    if (!ctx)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: ctx is NULL", __func__);
    const ndmi_tracker *tracker = ctx->own->backend->tracker;
    if (!tracker)
        return NDM_OK;
    return ndmi_blame(__func__,
                      tracker->settle(ctx->own->device, NDMI_WAIT_FOR_DEVICE, &(bool){true}));
}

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
