/* The module's operations: each one's parameters, and its call of the library. */
#include "binding.h"

/* ---- copy and fill ---- */

static ndm_status run_copy(ndm_context *ctx, call *c)
{
    /* A fill takes its value along, so it neither waits nor is refused under capture. */
    bool fills = c->fills || c->operands[1].kind == NUMBER;
    return (fills ? ndm_fill : ndm_copy)(ctx, &c->views[0], &c->views[1], &c->options);
}

static PyObject *copy_or_fill(arguments args, bool fills)
{
    static const signature signatures[] = {{2, 2, {P_DST, P_SRC, COMMON_PARAMETERS}},
                                           {2, 2, {P_DST, P_VALUE, COMMON_PARAMETERS}}};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &signatures[fills]))
        return NULL;
    c.fills = fills;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[fills ? P_VALUE : P_SRC], SOURCE, fills ? "value" : "src", -1);
    bool fine = take_and_run(&c, run_copy);
    return fills ? end_call(&c, fine) : end_call_or_retry(&c, fine, args.function);
}

/* ---- indexing ---- */

/* It has one of the two functions. */
typedef struct indexing {
    ndm_status (*plain)(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                        const ndm_view *, const ndm_options *);
    ndm_status (*reducing)(ndm_context *, const ndm_view *, const ndm_view *, int32_t,
                           const ndm_view *, int32_t, const ndm_options *);
    int32_t axis, reduction;
} indexing;

static ndm_status run_indexing(ndm_context *ctx, call *c)
{
    const indexing *op = c->detail;
    const ndm_view *dst = &c->views[0], *src = &c->views[1], *index = &c->views[2];
    return op->plain ? op->plain(ctx, dst, src, op->axis, index, &c->options)
                     : op->reducing(ctx, dst, src, op->axis, index, op->reduction, &c->options);
}

/* PyTorch's order is (input, dim, index, source). A number as src is fine, but an axis must be one.
 */
static bool check_order(arguments args, bool reduces)
{
    if (args.positional < 3 || !PyLong_CheckExact(args.values[1]) || PyLong_Check(args.values[2]))
        return true;
    bool has_length = PyObject_Length(args.values[2]) >= 0 ||
                      (PyErr_Clear(), unwrap_tensor(args.values[2]) != NULL);
    return !has_length ||
           PyErr_Format(
               PyExc_TypeError,
               "the arguments are in PyTorch's order, but ndmove takes the destination and "
               "the source first: %s(dst, src, axis, index%s)",
               args.function, reduces ? ", reduction" : "");
}

static PyObject *indexed(arguments args, indexing op)
{
    static const signature plain = {4, 4, {P_DST, P_SRC, P_AXIS, P_INDEX, INDEX_PARAMETERS}};
    static const signature reducing = {
        5, 5, {P_DST, P_SRC, P_AXIS, P_INDEX, P_REDUCTION, P_INCLUDE_SELF, INDEX_PARAMETERS}};
    DECLARE_CALL(c);
    if (!check_order(args, !op.plain) || !begin_call(&c, args, op.plain ? &plain : &reducing) ||
        !read_int32(c.given[P_AXIS], "axis", &op.axis) ||
        !read_reduction(c.given[P_REDUCTION], &op.reduction))
        return NULL;
    c.detail = &op;
    c.writes_despite_bad_index = op.plain == ndm_index_select || op.plain == ndm_gather;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[P_SRC], SOURCE, "src", -1);
    add_operand(&c, c.given[P_INDEX], INDEX, "index", -1);
    bool fine = take_and_run(&c, run_indexing);
    bool reduces = op.reducing || op.plain == ndm_index_add || op.plain == ndm_scatter_add;
    return reduces ? end_call(&c, fine) : end_call_or_retry(&c, fine, args.function);
}

/* ---- copy_window ---- */

typedef struct window {
    integers extent;
    struct {
        const ndm_view *view; /* NULL for the origin */
        integers numbers;
        ndm_view of_numbers;
    } starts[2];
} window;

static ndm_status run_window(ndm_context *ctx, call *c)
{
    const window *w = c->detail;
    return ndm_copy_window(ctx, &c->views[0], w->starts[0].view, &c->views[1], w->starts[1].view,
                           w->extent.values, &c->options);
}

/* A start is None, integers, or an array. */
static bool add_start(call *c, int side, PyObject *object, const char *name)
{
    window *w = c->detail;
    w->starts[side].view = NULL;
    if (object == Py_None)
        return true;
    if (PyObject_HasAttrString(object, "__dlpack__")) {
        w->starts[side].view = &c->views[c->count];
        add_operand(c, object, INDEX, name, -1);
        return true;
    }
    integers *numbers = &w->starts[side].numbers;
    w->starts[side].view = &w->starts[side].of_numbers;
    return read_integers(object, name, numbers) &&
           succeeded(ndm_view_wrap(&w->starts[side].of_numbers, numbers->values, NDM_I64, 1,
                                   &(int64_t){numbers->count}, NDM_ROW_MAJOR));
}

/* The library takes the extent's length on trust. */
static bool check_extent(const window *w, const ndm_view *dst)
{
    return w->extent.count == dst->rank ||
           PyErr_Format(PyExc_ValueError, "extent has %d entries, but dst has %d axes",
                        w->extent.count, dst->rank);
}

static PyObject *copy_window(arguments args)
{
    static const signature expected = {5,
                                       5,
                                       {P_DST, P_DST_START, P_SRC, P_SRC_START, P_EXTENT,
                                        P_INDEX_MODE, P_INDEX_BASE, COMMON_PARAMETERS}};
    window w;
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &expected))
        return NULL;
    c.detail = &w;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[P_SRC], SOURCE, "src", -1);
    bool fine = add_start(&c, 0, c.given[P_DST_START], "dst_start") &&
                add_start(&c, 1, c.given[P_SRC_START], "src_start") &&
                read_integers(c.given[P_EXTENT], "extent", &w.extent) && locate_operands(&c) &&
                take_operands(&c) && check_extent(&w, &c.views[0]) && run_call(&c, run_window);
    return end_call_or_retry(&c, fine, args.function);
}

/* ---- copy_batch ---- */

static ndm_status run_batch(ndm_context *ctx, call *c)
{
    return ndm_copy_batch(ctx, (size_t)c->dst_count, c->views, c->views + c->dst_count,
                          &c->options);
}

static PyObject *copy_tuples(call *c, PyObject *dsts, PyObject *srcs)
{
    Py_ssize_t pairs = PyTuple_Size(dsts);
    if (PyTuple_Size(srcs) != pairs)
        return PyErr_Format(PyExc_ValueError, "dsts has %zd entries, but srcs has %zd", pairs,
                            PyTuple_Size(srcs));
    if (!(c->views = PyMem_Malloc(2 * (size_t)pairs * (sizeof *c->views + sizeof *c->operands))))
        return PyErr_NoMemory();
    c->operands = (void *)(c->views + 2 * pairs);
    for (Py_ssize_t k = 0; k < pairs; k++)
        add_operand(c, PyTuple_GetItem(dsts, k), DESTINATION, "dsts", k);
    for (Py_ssize_t k = 0; k < pairs; k++)
        add_operand(c, PyTuple_GetItem(srcs, k), SOURCE, "srcs", k);
    c->given[P_DSTS] = dsts; /* an iterator has been used up */
    c->given[P_SRCS] = srcs;
    PyObject *result = end_call_or_retry(c, take_and_run(c, run_batch), "copy_batch");
    PyMem_Free(c->views);
    return result;
}

static PyObject *copy_batch(arguments args)
{
    static const signature expected = {2, 2, {P_DSTS, P_SRCS, COMMON_PARAMETERS}};
    call c = {0};
    /* A list could change while its entries are being taken. */
    PyObject *dsts = begin_call(&c, args, &expected) ? PySequence_Tuple(c.given[P_DSTS]) : NULL;
    PyObject *srcs = dsts ? PySequence_Tuple(c.given[P_SRCS]) : NULL;
    PyObject *result = srcs ? copy_tuples(&c, dsts, srcs) : NULL;
    Py_XDECREF(dsts);
    Py_XDECREF(srcs);
    return result;
}

/* ---- new tensors ---- */

typedef struct creation {
    int device;          /* of the result */
    integers shape;      /* if there is no source */
    ndm_context *pinner; /* if the result is to be pinned */
    ndm_tensor *result;
} creation;

static ndm_status create_pinned(ndm_context *ctx, call *c, creation *made)
{
    const ndm_view *src = &c->views[0];
    if (c->count == 0)
        return new_pinned_tensor(made->pinner, &made->result, c->result_dtype, made->shape.count,
                                 made->shape.values);
    ndm_status status =
        new_pinned_tensor(made->pinner, &made->result,
                          c->result_dtype ? c->result_dtype : src->dtype, src->rank, src->shape);
    return status == NDM_OK ? ndm_copy(ctx, ndm_tensor_view(made->result), src, &c->options)
                            : status;
}

static ndm_status run_creation(ndm_context *ctx, call *c)
{
    creation *made = c->detail;
    if (made->pinner)
        return create_pinned(ctx, c, made);
    if (c->count == 0)
        return ndm_tensor_empty(ctx, &made->result, c->result_dtype, made->shape.count,
                                made->shape.values);
    return (made->device == HOST ? ndm_to_host : ndm_to_device)(ctx, &made->result, &c->views[0],
                                                                c->result_dtype, &c->options);
}

/* For a call whose source, if it has one, has been `located`. A download runs on the source's GPU.
 */
static ndm_tensor *create(call *c, creation *made, bool located)
{
    c->detail = made;
    if (located && made->device != HOST)
        c->device = made->device;
    if (returned(end_call(c, located && take_operands(c) && run_call(c, run_creation))))
        return made->result;
    ndm_tensor_release(made->result);
    return NULL;
}

/* Pinned memory lies on the host, near the GPU that the call would use. With no GPU it is ordinary.
 */
static bool choose_place(call *c, creation *made, bool on_host)
{
    int pins = c->given[P_PINNED] ? PyObject_IsTrue(c->given[P_PINNED]) : 0, gpu = HOST;
    if (pins <= 0)
        return pins == 0 &&
               (on_host || choose_device(c->given[P_DEVICE], c->device, &made->device));
    return choose_device(c->given[P_DEVICE], c->device, &gpu) &&
           (gpu != HOST || choose_device(NULL, HOST, &gpu)) &&
           (gpu == HOST || (made->pinner = pinning_context(gpu)));
}

static PyObject *new_tensor(arguments args, const signature *expected, bool on_host)
{
    creation made = {HOST};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, expected) || !read_dtype(c.given[P_DTYPE], &c.result_dtype) ||
        (c.given[P_SHAPE] && !read_integers(c.given[P_SHAPE], "shape", &made.shape)))
        return NULL;
    if (!c.given[P_SRC] && !c.result_dtype)
        return PyErr_Format(PyExc_TypeError, "dtype is None: give a name such as 'f32'");
    if (c.given[P_SRC])
        add_operand(&c, c.given[P_SRC], SOURCE, "src", -1);
    bool located = locate_operands(&c) && choose_place(&c, &made, on_host);
    ndm_tensor *result = create(&c, &made, located);
    return result ? wrap_tensor(result) : NULL;
}

ndm_tensor *copy_tensor(PyObject *tensor, int device)
{
    DECLARE_CALL(c);
    add_operand(&c, tensor, SOURCE, "the tensor", -1);
    return create(&c, &(creation){device}, locate_operands(&c));
}

static const signature to_device = {1, 2, {P_SRC, P_DTYPE, P_DEVICE, COMMON_PARAMETERS}};
static const signature to_host = {1, 2, {P_SRC, P_DTYPE, P_PINNED, P_SATURATE, P_STREAM}};
static const signature empty = {2, 2, {P_SHAPE, P_DTYPE, P_DEVICE, P_PINNED, P_STREAM}};

/* ---- the table ---- */

#define DEFINE(name, expression)                                                            \
    static PyObject *py_##name(PyObject *module, PyObject *const *values, Py_ssize_t count, \
                               PyObject *keywords)                                          \
    {                                                                                       \
        arguments args = {#name, values, count, keywords};                                  \
        (void)module;                                                                       \
        return expression;                                                                  \
    }

DEFINE(copy, copy_or_fill(args, false))
DEFINE(fill, copy_or_fill(args, true))
DEFINE(copy_window, copy_window(args))
DEFINE(copy_batch, copy_batch(args))
DEFINE(index_select, indexed(args, (indexing){ndm_index_select}))
DEFINE(gather, indexed(args, (indexing){ndm_gather}))
DEFINE(index_copy, indexed(args, (indexing){ndm_index_copy}))
DEFINE(scatter, indexed(args, (indexing){ndm_scatter}))
DEFINE(index_add, indexed(args, (indexing){ndm_index_add}))
DEFINE(scatter_add, indexed(args, (indexing){ndm_scatter_add}))
DEFINE(index_reduce, indexed(args, (indexing){.reducing = ndm_index_reduce}))
DEFINE(scatter_reduce, indexed(args, (indexing){.reducing = ndm_scatter_reduce}))
DEFINE(move, call_move(args))
DEFINE(index_dot, call_index_dot(args))
DEFINE(group, call_group(args))
DEFINE(nonzero, call_nonzero(args))
DEFINE(quantize, call_scaled_cast(args, true))
DEFINE(dequantize, call_scaled_cast(args, false))
DEFINE(tensor_scale, call_tensor_scale(args))
DEFINE(tile_scales, call_tile_scales(args))
DEFINE(to_device, new_tensor(args, &to_device, false))
DEFINE(to_host, new_tensor(args, &to_host, true))
DEFINE(empty, new_tensor(args, &empty, false))

/* clang-format off */
#define ENTRY(name, parameters, doc) \
    {#name, (PyCFunction)(void (*)(void))py_##name, METH_FASTCALL | METH_KEYWORDS, \
     #name "(" parameters ")\n--\n\n" doc}
/* clang-format on */
#define COMMON "saturate=False, stream=None, asynchronous=False"
#define INDEX_KEYWORDS "index_mode='check', index_base=0, any_order=False, " COMMON
#define INDEXED "dst, src, axis, index, *, " INDEX_KEYWORDS
#define REDUCED "dst, src, axis, index, reduction, *, include_self=True, " INDEX_KEYWORDS

PyMethodDef module_functions[] = {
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
    ENTRY(index_reduce, REDUCED,
          "index_add with any reduction: 'sum', 'prod', 'min', 'max' or 'mean'."),
    ENTRY(scatter_reduce, REDUCED,
          "scatter_add with any reduction: 'sum', 'prod', 'min', 'max' or 'mean'."),
    ENTRY(
        move,
        "dst, src, *, dst_index=None, src_index=None, offsets=None, order=None, weight=None, "
        "reduction=None, include_self=True, clear=False, count=None, arg=None, " INDEX_KEYWORDS,
        "For each entry e in order: dst[dst_index[e]] (op)= weight[e] * src[src_index[e]].\n\n"
        "An index is an array or a Flat, and a tuple of them stands for several leading axes. "
        "With `offsets` in place of dst_index, row s takes entries offsets[s] to offsets[s+1]-1."),
    ENTRY(index_dot, "dst, a, b, a_index, b_index, *, index_mode='check', index_base=0, " COMMON,
          "dst[e, h] = (a[a_index[e], h] * b[b_index[e], h]).sum(), in one order. h may be left "
          "out."),
    ENTRY(group,
          "order, offsets, index, *, index_mode='check', index_base=0, stream=None, "
          "asynchronous=False",
          "Invert an index: order[offsets[s]:offsets[s+1]] gets the positions at which it is s."),
    ENTRY(nonzero, "positions, count, mask, *, index_base=0, stream=None, asynchronous=False",
          "Write the positions of the mask's true elements, then its size as padding, and their "
          "count."),
    ENTRY(quantize,
          "dst, scales, src, block, *, rule='divide', apply='divide', least=0.0, zero=None, "
          "tensor_scale=None, " COMMON,
          "dst = round(src / scale) + zero, with a scale for each block.\n\n"
          "`scales` is written, unless rule is 'given'. `block` has an extent for each axis, or is "
          "the name of a recipe, which then sets the defaults of rule and apply."),
    ENTRY(dequantize, "dst, src, scales, block, *, zero=None, tensor_scale=None, " COMMON,
          "dst = (src - zero) * (scale * tensor_scale), with a scale for each block."),
    ENTRY(tensor_scale, "dst, src, *, stream=None, asynchronous=False",
          "NVFP4's tensor scale: dst, one f32, gets src's largest magnitude over 6 * 448."),
    ENTRY(tile_scales, "dst, scales, *, " COMMON,
          "Lay a matrix of scales out in tiles of 128 x 4, padded with zero bits."),
    ENTRY(to_device, "src, dtype=None, *, device=None, " COMMON,
          "A dense copy on `device`: by default src's GPU, or else the best device present."),
    ENTRY(to_host, "src, dtype=None, *, pinned=False, saturate=False, stream=None",
          "A dense copy in host memory."),
    ENTRY(empty, "shape, dtype, *, device=None, pinned=False, stream=None",
          "A dense tensor that is not initialised: by default on the best device present, and if "
          "pinned on the host."),
    {"sync", py_sync, METH_NOARGS,
     "sync()\n--\n\nWait for the GPUs in use, and raise a bad index from any thread's asynchronous "
     "calls."},
    {"trim", py_trim, METH_NOARGS,
     "trim()\n--\n\nWait for the GPUs in use, and give back all memory that is kept between "
     "calls."},
    {"set_threads", py_set_threads, METH_O,
     "set_threads(threads, /)\n--\n\nSet the most threads that a call uses on the host. None "
     "restores the default."},
    {"get_threads", py_get_threads, METH_NOARGS,
     "get_threads()\n--\n\nThe most threads that a call from this thread uses on the host."},
    {"_compare", py_compare, METH_VARARGS, NULL},
    {"_digest", py_digest, METH_VARARGS, NULL},
    {"_recipe", py_recipe, METH_VARARGS, NULL},
    {"_foreign_dlpack_dtype", py_foreign_dlpack_dtype, METH_O, NULL},
    {"_torch_kernel", py_torch_kernel, METH_VARARGS, NULL},
    {"_has_bad_index", py_has_bad_index, METH_NOARGS, NULL},
    {"_event_is_done", py_event_is_done, METH_O, NULL},
    {"_event_wait", py_event_wait, METH_O, NULL},
    {NULL}};
