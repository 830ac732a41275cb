/* The steps of every call: locate the operands, choose a stream, take views, run, and let go. */
#include "binding.h"

/* Elements from which work on the host may take several threads. */
enum { MIN_THREADED_COUNT = 1 << 13 };

bool begin_call(call *c, arguments args, const signature *expected)
{
    if (!parse_arguments(args, expected, c->given))
        return false;
    if ((c->is_torch_kernel = c->given[P_STREAM] == as_torch_kernel))
        c->given[P_STREAM] = NULL;
    c->streams.is_given = c->given[P_STREAM] && c->given[P_STREAM] != Py_None;
    return read_options(c->given, &c->options) &&
           read_stream(c->given[P_STREAM], &c->streams.stream) && release_finished();
}

operand *add_operand(call *c, PyObject *object, role as, const char *name, Py_ssize_t number)
{
    c->operands[c->count] = (operand){object, &c->views[c->count], as, name, number};
    c->dst_count += as == DESTINATION;
    return &c->operands[c->count++];
}

bool locate_operands(call *c)
{
    recent_answers recent = {.is_below_autograd = c->is_torch_kernel};
    c->device = HOST;
    for (operand *each = c->operands; each < c->operands + c->count; each++) {
        if (!locate_operand(each, &recent))
            return false;
        if (c->device < 0 && each->device != HOST)
            c->device = each->device;
    }
    c->exchange = recent.facts.api;
    if (c->is_torch_kernel && c->device != HOST)
        c->options.flags |= NDM_ASYNC;
    return c->device != ANY_GPU || current_gpu(&c->device);
}

/* A source without a target follows its destination by dst_count places. */
static int32_t target_dtype(const call *c, Py_ssize_t k)
{
    if (c->operands[k].role != SOURCE)
        return 0;
    if (c->operands[k].target)
        return c->operands[k].target(c->views[0].dtype);
    return c->dst_count ? c->views[k - c->dst_count].dtype : c->result_dtype;
}

bool take_operands(call *c)
{
    if (c->device != HOST && !plan_streams(&c->streams, c->device, c->operands, c->count))
        return false;
    for (Py_ssize_t k = 0; k < c->count; k++) {
        operand *each = &c->operands[k];
        if (each->kind == PENDING &&
            !convert_operand(each, target_dtype(c, k), c->options.flags & NDM_SATURATE,
                             c->streams.stream))
            return false;
        if (each->read_as && !relabel_operand(each))
            return false;
        if (each->device == ANY_GPU)
            each->view->device = c->device;
    }
    return true;
}

static bool is_large(const call *c)
{
    for (Py_ssize_t k = 0; k < c->count; k++)
        if (c->operands[k].device == HOST && ndm_view_count(&c->views[k]) >= MIN_THREADED_COUNT)
            return true;
    return false;
}

/* What has to be known of a call's operands while the GIL is released. */
typedef struct preparation {
    const ndm_tensor *own; /* any one on the call's GPU: ordering after one orders after all */
    bool holds, writes_torch;
} preparation;

static preparation prepare(const call *c)
{
    preparation found = {0};
    bool is_queued = c->device != HOST && (c->options.flags & NDM_ASYNC);
    for (const operand *each = c->operands; each < c->operands + c->count; each++) {
        if (each->kind == OWN && each->device == c->device)
            found.own = unwrap_tensor(each->given);
        found.holds = found.holds || (is_queued && needs_holding(each, c->streams.stream));
        found.writes_torch |= each->is_torch && each->role == DESTINATION && !c->is_torch_kernel;
    }
    return found;
}

static ndm_status run_with_torch_scratch(ndm_context *ctx, call *c,
                                         ndm_status (*operation)(ndm_context *, call *))
{
    torch_scratch scratch = {c->exchange, c->device};
    ndm_allocator allocator = torch_allocator(&scratch);
    ndm_set_allocator(ctx, &allocator);
    return operation(ctx, c);
}

static ndm_status run_on_gpu(ndm_context *ctx, call *c,
                             ndm_status (*operation)(ndm_context *, call *),
                             const preparation *prepared, ndm_event **done)
{
    const stream_plan *streams = &c->streams;
    ndm_status status = start_on_stream(ctx, streams);
    if (status == NDM_OK && prepared->own)
        status = ndm_tensor_order_stream(prepared->own, streams->stream);
    if (status == NDM_OK)
        status = c->is_torch_kernel && c->exchange ? run_with_torch_scratch(ctx, c, operation)
                                                   : operation(ctx, c);
    if (status != NDM_OK || !(c->options.flags & NDM_ASYNC) ||
        !(prepared->holds || streams->other_count))
        return status;
    if (ndm_event_record(ctx, done) != NDM_OK)
        return ndm_wait_device(ctx);
    rejoin_streams(ctx, streams, *done);
    return NDM_OK;
}

static bool note_writes(const call *c)
{
    PyObject *tensors = PyList_New(0);
    for (const operand *each = c->operands; tensors && each < c->operands + c->dst_count; each++)
        if (each->is_torch && PyList_Append(tensors, each->given) != 0)
            Py_CLEAR(tensors);
    bool noted = tensors && note_torch_writes(tensors);
    Py_XDECREF(tensors);
    return noted;
}

bool run_call(call *c, ndm_status (*operation)(ndm_context *, call *))
{
    preparation prepared = prepare(c);
    ndm_event *done = NULL;
    if (!await_host_operands(c->operands, c->count, c->device != HOST && !c->fills,
                             c->streams.stream) ||
        (is_large(c) && !adopt_torch_threads()))
        return false;
    loan *lent = borrow_context(c->device);
    if (!lent)
        return false;

    PyThreadState *thread_state = PyEval_SaveThread();
    ndm_context *ctx = enter_context(lent);
    ndm_status status =
        c->device == HOST ? operation(ctx, c) : run_on_gpu(ctx, c, operation, &prepared, &done);
    leave_context(lent);
    PyEval_RestoreThread(thread_state);
    return_context(lent);

    if (!done || !prepared.holds)
        ndm_event_free(done);
    else if (!hold_operands(c->operands, c->count, c->streams.stream, done))
        return false;
    bool wrote = status == NDM_OK || (status == NDM_ERR_INDEX && c->writes_despite_bad_index);
    return (!wrote || !prepared.writes_torch || note_writes(c)) && succeeded(status);
}

bool take_and_run(call *c, ndm_status (*operation)(ndm_context *, call *))
{
    return locate_operands(c) && take_operands(c) && run_call(c, operation);
}

PyObject *end_call(call *c, bool fine)
{
    for (operand *each = c->operands; each < c->operands + c->count; each++)
        drop_operand(each);
    return fine ? Py_NewRef(Py_None) : NULL;
}
