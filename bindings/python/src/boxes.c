/* copy_window and copy_batch. */
#include "binding.h"

enum { DST, SRC, DST_START, SRC_START };

/* A start is None, a tensor, or integers, which then stay in `numbers`. */
static bool take_start(request *r, int role, const char *name, integers *numbers)
{
    PyObject *object = r->objects[role];
    if (object == Py_None)
        return true;
    if (PyObject_HasAttrString(object, "__dlpack__"))
        return take_operand(&r->operands[role], object, name, r->stream, r->asynchronous);
    return read_integers(object, name, numbers) &&
           succeeded(ndm_view_wrap(&r->operands[role].view, numbers->values, NDM_I64, 1,
                                   &(int64_t){numbers->count}, NDM_ROW_MAJOR));
}

static const ndm_view *start_view(const request *r, int role)
{
    return r->objects[role] == Py_None ? NULL : &r->operands[role].view;
}

/* The library takes the extent's length on trust. */
static bool take_extent(const request *r, PyObject *object, integers *extent)
{
    int32_t rank = r->operands[DST].view.rank;
    if (read_integers(object, "extent", extent) && extent->count != rank)
        PyErr_Format(PyExc_ValueError, "extent has %d entries, but dst has %d axes", extent->count,
                     rank);
    return !PyErr_Occurred();
}

PyObject *py_copy_window(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"dst",    "dst_start",    "src",        "src_start",
                            "extent", "index_mode",   "index_base", "saturate",
                            "stream", "asynchronous", NULL};
    request r = {0};
    PyObject *extent_object = NULL;
    integers extent = {0}, starts[2];
    ndm_status status = NDM_OK;
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OOOOO|$O&ipO&p:copy_window", names,
                                     &r.objects[DST], &r.objects[DST_START], &r.objects[SRC],
                                     &r.objects[SRC_START], &extent_object, parse_index_mode,
                                     &r.options.index_mode, &r.options.index_base, &r.saturate,
                                     parse_stream, &r.stream, &r.asynchronous))
        return NULL;
    bool taken = take_operands(&r, 2, (const char *[]){"dst", "src"}, false) &&
                 take_start(&r, DST_START, "dst_start", &starts[DST]) &&
                 take_start(&r, SRC_START, "src_start", &starts[SRC]) &&
                 take_extent(&r, extent_object, &extent);
    ndm_context *ctx = taken ? context_for(r.operands, MOST_OPERANDS) : NULL;
    if (ctx)
        ON_STREAM(ctx, r.stream,
                  status = ndm_copy_window(ctx, &r.operands[DST].view, start_view(&r, DST_START),
                                           &r.operands[SRC].view, start_view(&r, SRC_START),
                                           extent.values, &r.options));
    return finish(&r, ctx, status) ? Py_NewRef(Py_None) : NULL;
}

/* Both arrays have `count` destinations, and then as many sources. */
typedef struct batch {
    Py_ssize_t count;
    operand *operands;
    ndm_view *views;
} batch;

static bool take_side(const request *r, const batch *b, int role, PyObject *tuple)
{
    for (Py_ssize_t k = 0, at = role * b->count; k < b->count; k++, at++) {
        char name[32];
        PyOS_snprintf(name, sizeof name, "%s[%zd]", role == DST ? "dsts" : "srcs", k);
        if (!take_operand(&b->operands[at], PyTuple_GetItem(tuple, k), name, r->stream,
                          r->asynchronous))
            return false;
        b->views[at] = b->operands[at].view;
    }
    return true;
}

static bool run_batch(request *r, const batch *b, PyObject *dsts, PyObject *srcs)
{
    ndm_status status = NDM_OK;
    begin_request(r);
    ndm_context *ctx = take_side(r, b, DST, dsts) && take_side(r, b, SRC, srcs)
                           ? context_for(b->operands, 2 * b->count)
                           : NULL;
    if (ctx)
        ON_STREAM(ctx, r->stream,
                  status = ndm_copy_batch(ctx, (size_t)b->count, b->views, b->views + b->count,
                                          &r->options));
    bool fine = ctx && succeeded(status);
    let_go(b->operands, 2 * b->count, fine && r->asynchronous);
    return fine;
}

static bool copy_tuples(request *r, PyObject *dsts, PyObject *srcs)
{
    batch b = {PyTuple_Size(dsts)};
    if (PyTuple_Size(srcs) != b.count) {
        PyErr_Format(PyExc_ValueError, "dsts has %zd entries, but srcs has %zd", b.count,
                     PyTuple_Size(srcs));
        return false;
    }
    b.operands = PyMem_Calloc((size_t)b.count, 2 * sizeof *b.operands);
    b.views = PyMem_Calloc((size_t)b.count, 2 * sizeof *b.views);
    if (!b.operands || !b.views)
        PyErr_NoMemory();
    bool fine = b.operands && b.views && run_batch(r, &b, dsts, srcs);
    PyMem_Free(b.operands);
    PyMem_Free(b.views);
    return fine;
}

PyObject *py_copy_batch(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"dsts", "srcs", "saturate", "stream", "asynchronous", NULL};
    request r = {0};
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "OO|$pO&p:copy_batch", names, &r.objects[DST],
                                     &r.objects[SRC], &r.saturate, parse_stream, &r.stream,
                                     &r.asynchronous))
        return NULL;
    /* A list could change while its entries' __dlpack__ methods run. */
    PyObject *dsts = PySequence_Tuple(r.objects[DST]);
    PyObject *srcs = dsts ? PySequence_Tuple(r.objects[SRC]) : NULL;
    bool fine = srcs && copy_tuples(&r, dsts, srcs);
    Py_XDECREF(dsts);
    Py_XDECREF(srcs);
    return fine ? Py_NewRef(Py_None) : NULL;
}
