/* Events: the public handle on a point in a stream. */
#include "src/core/error.h"
#include "src/runtime/context.h"

#include <stdlib.h>

static ndm_status record(ndm_context *ctx, void *argument)
{
    ndm_event **out = argument;
    const ndmi_tracker *tracker = ctx->own->backend->tracker;
    if (!out)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "out is NULL");
    if (!tracker)
        return NDM_OK;
    ndm_event *event = malloc(sizeof *event);
    if (!event)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for an event");
    *event = (ndm_event){tracker, ctx->own->device, ctx->own->backend->is_capturing(ctx->own)};
    ndm_status status = tracker->record_event(ctx->own, event);
    if (status == NDM_OK)
        *out = event;
    else
        ndm_event_free(event);
    return status;
}

ndm_status ndm_event_record(ndm_context *ctx, ndm_event **out)
{
    if (out)
        *out = NULL;
    return ndmi_visit(__func__, ctx, record, (void *)out);
}

static ndm_status settle(const ndm_event *event, bool waits, bool *done)
{
    *done = true;
    return event && !event->captured ? event->tracker->settle_event(event, waits, done) : NDM_OK;
}

static ndm_status order(ndm_context *ctx, void *argument)
{
    const ndm_event *event = argument;
    if (!event)
        return NDM_OK;
    bool capturing = ctx->own->backend->is_capturing(ctx->own);
    if (event->captured && !capturing)
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "a stream that is not being captured cannot wait for one that is");
    if (ctx->own->backend->tracker != event->tracker) /* the host works at once */
        return settle(event, true, &(bool){true});
    return event->captured == capturing ? event->tracker->order_event(ctx->own, event) : NDM_OK;
}

ndm_status ndm_event_order(ndm_context *ctx, const ndm_event *event)
{
    return ndmi_visit(__func__, ctx, order, (void *)event);
}

ndm_status ndm_event_wait(const ndm_event *event)
{
    return ndmi_blame(__func__, settle(event, true, &(bool){true}));
}

int32_t ndm_event_is_done(const ndm_event *event)
{
    bool done = true;
    /* A device that has failed runs nothing more. */
    return settle(event, false, &done) != NDM_OK || done;
}

void ndm_event_free(ndm_event *event)
{
    if (event && event->handle)
        event->tracker->free_event(event);
    free(event);
}
