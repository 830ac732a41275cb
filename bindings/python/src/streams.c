/* Which stream a call on a GPU runs on, and how it is ordered with its operands' streams. */
#include "binding.h"

/* The first stream that is offered becomes the call's, unless the caller gave one. */
static bool add_stream(stream_plan *plan, bool *is_chosen, void *stream)
{
    if (!*is_chosen)
        plan->stream = stream;
    *is_chosen = true;
    bool is_known = stream == plan->stream;
    for (int k = 0; k < plan->other_count; k++)
        is_known |= stream == plan->others[k];
    if (!is_known && plan->other_count == MAX_STREAMS)
        return PyErr_Format(PyExc_ValueError, "the operands have over %d current streams",
                            MAX_STREAMS);
    if (!is_known)
        plan->others[plan->other_count++] = stream;
    return true;
}

/* Offers the current streams of the imported frameworks: all of them, or only the likeliest. */
static bool add_framework_streams(stream_plan *plan, bool *is_chosen, int device, bool all)
{
    PyObject *streams = PyObject_CallMethod(frameworks_module, "current_streams", "i", device);
    bool fine = streams != NULL;
    for (Py_ssize_t k = 0; fine && k < PyList_Size(streams) && (all || k == 0); k++) {
        void *stream = NULL;
        fine =
            read_stream(PyList_GetItem(streams, k), &stream) && add_stream(plan, is_chosen, stream);
    }
    Py_XDECREF(streams);
    return fine;
}

bool plan_streams(stream_plan *plan, int device, const operand *operands, Py_ssize_t count)
{
    bool is_chosen = plan->is_given, has_export = false, torch_on_host = false,
         torch_on_gpu = false;
    for (const operand *each = operands; each < operands + count; each++) {
        if (each->has_stream && (each->device == device || each->device == ANY_GPU) &&
            !add_stream(plan, &is_chosen, each->stream))
            return false;
        has_export |= each->kind == OWN && each->device != HOST && was_exported(each->given);
        *(each->device == HOST ? &torch_on_host : &torch_on_gpu) |= each->is_torch;
    }
    /* Any framework may be using an exported tensor, and PyTorch may be filling a pinned one. */
    bool all = has_export || (torch_on_host && !torch_on_gpu);
    return (is_chosen && !all) || add_framework_streams(plan, &is_chosen, device, all);
}

ndm_status start_on_stream(ndm_context *ctx, const stream_plan *plan)
{
    ndm_status status = NDM_OK;
    for (int k = 0; k < plan->other_count && status == NDM_OK; k++) {
        ndm_event *event = NULL;
        ndm_set_stream(ctx, plan->others[k]);
        status = ndm_event_record(ctx, &event);
        ndm_set_stream(ctx, plan->stream);
        if (status == NDM_OK)
            status = ndm_event_order(ctx, event);
        ndm_event_free(event);
    }
    ndm_set_stream(ctx, plan->stream);
    return status;
}

/* A stream outside a capture cannot wait for the captured call, and has no need to. */
void rejoin_streams(ndm_context *ctx, const stream_plan *plan, const ndm_event *done)
{
    for (int k = 0; k < plan->other_count && !plan->is_given; k++) {
        ndm_set_stream(ctx, plan->others[k]);
        ndm_event_order(ctx, done);
    }
}
