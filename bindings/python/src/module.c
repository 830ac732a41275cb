/* The module's functions. */
#include "binding.h"

typedef ndm_status move_function(ndm_context *, const ndm_view *, const ndm_view *,
                                 const ndm_options *);
typedef ndm_status index_function(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                                  const ndm_view *, const ndm_options *);
typedef ndm_status reduce_function(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                                   const ndm_view *, int32_t, const ndm_options *);

static PyObject *move(PyObject *args, PyObject *keywords, const char *format,
                      move_function *function)
{
    char *names[] = {
        "dst", function == ndm_fill ? "value" : "src", "saturate", "stream", "asynchronous", NULL};
    request r = {0};
    ndm_status status = NDM_OK;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, format, names, &r.objects[0], &r.objects[1],
                                     &r.saturate, parse_stream, &r.stream, &r.asynchronous))
        return NULL;
    ndm_context *ctx = take_operands(&r, 2, (const char *const *)names, function == ndm_fill)
                           ? context_for(r.operands, 2)
                           : NULL;
    if (ctx)
        ON_STREAM(ctx, r.stream,
                  status = function(ctx, &r.operands[0].view, &r.operands[1].view, &r.options));
    return finish(&r, ctx, status) ? Py_NewRef(Py_None) : NULL;
}

/* Gives the context that is to work on them. */
static ndm_context *take_indexed_operands(request *r)
{
    return take_operands(r, 3, (const char *[]){"dst", "src", "index"}, false)
               ? context_for(r->operands, 3)
               : NULL;
}

static PyObject *indexed(PyObject *args, PyObject *keywords, const char *format,
                         index_function *function)
{
    static char *names[] = {"dst",        "src",          "axis",      "index",
                            "index_mode", "index_base",   "any_order", "saturate",
                            "stream",     "asynchronous", NULL};
    request r = {0};
    ndm_status status = NDM_OK;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, format, names, &r.objects[0], &r.objects[1],
                                     &r.axis, &r.objects[2], parse_index_mode,
                                     &r.options.index_mode, &r.options.index_base, &r.any_order,
                                     &r.saturate, parse_stream, &r.stream, &r.asynchronous))
        return NULL;
    ndm_context *ctx = take_indexed_operands(&r);
    if (ctx)
        ON_STREAM(ctx, r.stream,
                  status = function(ctx, &r.operands[0].view, &r.operands[1].view, r.axis,
                                    &r.operands[2].view, &r.options));
    return finish(&r, ctx, status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *reduced(PyObject *args, PyObject *keywords, const char *format,
                         reduce_function *function)
{
    static char *names[] = {"dst",       "src",        "axis",         "index",
                            "reduction", "index_mode", "index_base",   "any_order",
                            "saturate",  "stream",     "asynchronous", NULL};
    request r = {0};
    int32_t reduction = 0;
    ndm_status status = NDM_OK;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, format, names, &r.objects[0], &r.objects[1],
                                     &r.axis, &r.objects[2], parse_reduction, &reduction,
                                     parse_index_mode, &r.options.index_mode, &r.options.index_base,
                                     &r.any_order, &r.saturate, parse_stream, &r.stream,
                                     &r.asynchronous))
        return NULL;
    ndm_context *ctx = take_indexed_operands(&r);
    if (ctx)
        ON_STREAM(ctx, r.stream,
                  status = function(ctx, &r.operands[0].view, &r.operands[1].view, r.axis,
                                    &r.operands[2].view, reduction, &r.options));
    return finish(&r, ctx, status) ? Py_NewRef(Py_None) : NULL;
}

#define DEFINE(name, family, format)                                                 \
    static PyObject *py_##name(PyObject *module, PyObject *args, PyObject *keywords) \
    {                                                                                \
        (void)module;                                                                \
        return family(args, keywords, format ":" #name, ndm_##name);                 \
    }
#define DEFINE_MOVE(name) DEFINE(name, move, "OO|$pO&p")
#define DEFINE_INDEXED(name) DEFINE(name, indexed, "OOiO|$O&ippO&p")
#define DEFINE_REDUCED(name) DEFINE(name, reduced, "OOiOO&|$O&ippO&p")

DEFINE_MOVE(copy)
DEFINE_MOVE(fill)
DEFINE_INDEXED(index_select)
DEFINE_INDEXED(gather)
DEFINE_INDEXED(index_copy)
DEFINE_INDEXED(scatter)
DEFINE_INDEXED(index_add)
DEFINE_INDEXED(scatter_add)
DEFINE_REDUCED(index_reduce)
DEFINE_REDUCED(scatter_reduce)

static PyObject *new_copy(request *r, int32_t dtype, bool to_host, const char *device)
{
    const ndm_view *src = &r->operands[0].view;
    ndm_context *ctx = NULL;
    ndm_tensor *result = NULL;
    ndm_status status = NDM_OK;
    to_host |= device && strcmp(device, "cpu") == 0;
    if (take_operands(r, 1, (const char *[]){"src"}, false))
        ctx = to_host || (!device && src->memory == NDM_CUDA) ? context_for(r->operands, 1)
                                                              : context_named(device);
    if (ctx)
        ON_STREAM(ctx, r->stream,
                  status = (to_host ? ndm_to_host : ndm_to_device)(ctx, &result, src, dtype,
                                                                   &r->options));
    if (result) /* an operand like the others: it tells whether a GPU is at work */
        r->operands[1].view = *ndm_tensor_view(result);
    return finish(r, ctx, status) ? wrap_tensor(result) : NULL;
}

static PyObject *py_to_device(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"src", "dtype", "device", "saturate", "stream", "asynchronous", NULL};
    request r = {0};
    int32_t dtype = 0;
    const char *device = NULL;
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O&$zpO&p:to_device", names, &r.objects[0],
                                     parse_dtype, &dtype, &device, &r.saturate, parse_stream,
                                     &r.stream, &r.asynchronous))
        return NULL;
    return new_copy(&r, dtype, false, device);
}

static PyObject *py_to_host(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"src", "dtype", "saturate", "stream", NULL};
    request r = {0};
    int32_t dtype = 0;
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O|O&$pO&:to_host", names, &r.objects[0],
                                     parse_dtype, &dtype, &r.saturate, parse_stream, &r.stream))
        return NULL;
    return new_copy(&r, dtype, true, NULL);
}

static PyObject *py_empty(PyObject *module, PyObject *args, PyObject *keywords)
{
    static char *names[] = {"shape", "dtype", "device", "stream", NULL};
    integers shape = {0};
    int32_t dtype = 0;
    const char *device = NULL;
    void *stream = NULL;
    ndm_tensor *result = NULL;
    ndm_status status = NDM_OK;
    (void)module;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "O&O&|$zO&:empty", names, parse_shape, &shape,
                                     parse_dtype, &dtype, &device, parse_stream, &stream))
        return NULL;
    ndm_context *ctx = context_named(device);
    if (!ctx)
        return NULL;
    ON_STREAM(ctx, stream,
              status = ndm_tensor_empty(ctx, &result, dtype, shape.count, shape.values));
    return succeeded(status) ? wrap_tensor(result) : NULL;
}

/* clang-format off */
#define ENTRY(name, parameters, doc) \
    {#name, (PyCFunction)(void (*)(void))py_##name, METH_VARARGS | METH_KEYWORDS, \
     #name "(" parameters ")\n--\n\n" doc}
/* clang-format on */
#define COMMON "saturate=False, stream=None, asynchronous=False"
#define INDEX_KEYWORDS "index_mode='check', index_base=0, any_order=False, " COMMON
#define INDEXED "dst, src, axis, index, *, " INDEX_KEYWORDS
#define REDUCED "dst, src, axis, index, reduction, *, " INDEX_KEYWORDS

static PyMethodDef functions[] = {
    ENTRY(copy, "dst, src, *, " COMMON, "dst[...] = src, with broadcasting and a cast."),
    ENTRY(fill, "dst, value, *, " COMMON, "dst[...] = value, a number or a tensor of one element."),
    ENTRY(copy_window,
          "dst, dst_start, src, src_start, extent, *, index_mode='check', index_base=0, " COMMON,
          "Copy the box of size `extent` at src_start to dst_start. None is the origin."),
    ENTRY(copy_batch, "dsts, srcs, *, " COMMON,
          "dsts[k][...] = srcs[k] for each k; all sources are read first."),
    ENTRY(index_select, INDEXED, "dst[a, i..., b] = src[a, index[i...], b]"),
    ENTRY(gather, INDEXED, "dst[p] = src[p with index[p] on axis]"),
    ENTRY(index_copy, INDEXED,
          "dst[a, index[i...], b] = src[a, i..., b]; the last duplicate wins."),
    ENTRY(scatter, INDEXED, "dst[p with index[p] on axis] = src[p]; the last duplicate wins."),
    ENTRY(index_add, INDEXED, "dst[a, index[i...], b] += src[a, i..., b], in order."),
    ENTRY(scatter_add, INDEXED, "dst[p with index[p] on axis] += src[p], in order."),
    ENTRY(index_reduce, REDUCED, "index_add with any reduction: 'sum', 'prod', 'min' or 'max'."),
    ENTRY(scatter_reduce, REDUCED,
          "scatter_add with any reduction: 'sum', 'prod', 'min' or 'max'."),
    ENTRY(to_device, "src, dtype=None, *, device=None, " COMMON,
          "A dense copy on `device`: by default src's GPU, or else the best device present."),
    ENTRY(to_host, "src, dtype=None, *, saturate=False, stream=None",
          "A dense copy in host memory."),
    ENTRY(empty, "shape, dtype, *, device=None, stream=None",
          "A dense tensor that is not initialised: by default on the best device present."),
    {"sync", sync_all, METH_NOARGS,
     "sync()\n--\n\nWait for asynchronous calls, and raise this thread's first bad index among "
     "them."},
    {NULL}};

PyMODINIT_FUNC PyInit__ndmove(void);
PyMODINIT_FUNC PyInit__ndmove(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ndmove._ndmove", NULL, -1, functions};
    PyObject *type = create_tensor_type(), *module = type ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Tensor", type) != 0 ||
                   PyModule_AddStringConstant(module, "__version__", ndm_version()) != 0))
        Py_CLEAR(module);
    return module;
}
