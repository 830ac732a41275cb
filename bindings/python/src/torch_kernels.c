/* The commonest calls under ndmove.torch.enable(), with no Python on their way: in a small model
 * its checks would cost more than the work. A kernel takes only what PyTorch surely accepts, and
 * hands any other call to a general one. */
#include "binding.h"

#include <string.h>

/* The items of the tuple that is a kernel's `self`; see _takeover.py. */
enum { FORM, NAME, GENERAL, TAKEN, EXCHANGE, RAISE_PENDING, BAD_INDEX_ERROR, EMPTY_LIKE };

typedef struct aten_call {
    PyObject *kernel;
    const dl_exchange_api *api;
    arguments args;
    ndm_view dst, src, index;
    int32_t axis, reduction;
    ndm_options options;
    PyObject *result;
} aten_call;

typedef struct form {
    const char *name;
    Py_ssize_t positional;
    bool has_keyword; /* its schema has one, which it understands */
    bool (*prepare)(aten_call *c);
    ndm_status (*run)(ndm_context *ctx, aten_call *c);
} form;

static PyObject *new_empty_name;

static bool take_tensor(const aten_call *c, PyObject *tensor, ndm_view *view)
{
    dl_tensor borrowed;
    return c->api->borrow(tensor, &borrowed) == 0 && borrowed.type_lanes == 1 &&
           ndm_view_from_dlpack(view, &borrowed) == NDM_OK && ndm_view_count(view) > 0;
}

static bool lie_together(const ndm_view *one, const ndm_view *other)
{
    return one->memory == other->memory && one->device == other->device;
}

/* The dtypes that every one of these operations has in PyTorch. It exports its integers of under 8
 * bits as bytes. */
static bool is_common(int32_t dtype)
{
    return dtype == NDM_I32 || dtype == NDM_I64 || (dtype >= NDM_F16 && dtype <= NDM_F64);
}

static bool take_table(aten_call *c, ndm_view *table, long axis, PyObject *index)
{
    if (!take_tensor(c, c->args.values[0], table) || !is_common(table->dtype) ||
        axis < -table->rank || axis >= table->rank)
        return false;
    c->axis = (int32_t)(axis < 0 ? axis + table->rank : axis);
    return take_tensor(c, index, &c->index) && lie_together(table, &c->index) &&
           (c->index.dtype == NDM_I64 || c->index.dtype == NDM_I32);
}

static bool take_indexing(aten_call *c, ndm_view *table)
{
    return take_table(c, table, PyLong_AsLong(c->args.values[1]), c->args.values[2]);
}

/* The shape of a table's rows that the index names. */
static bool shape_rows(integers *shape, const aten_call *c, const ndm_view *table)
{
    shape->count = 0;
    if (table->rank + c->index.rank > NDM_MAX_RANK)
        return false;
    for (int k = 0; k < table->rank; k++)
        for (int j = 0; j < (k == c->axis ? c->index.rank : 1); j++)
            shape->values[shape->count++] = k == c->axis ? c->index.shape[j] : table->shape[k];
    return true;
}

static bool make_result(aten_call *c, int32_t rank, const int64_t *shape)
{
    PyObject *extents = PyErr_Occurred() ? NULL : tuple_of(rank, shape);
    c->result = extents
                    ? PyObject_CallMethodObjArgs(c->args.values[0], new_empty_name, extents, NULL)
                    : NULL;
    Py_XDECREF(extents);
    return c->result && take_tensor(c, c->result, &c->dst);
}

static bool make_rows(aten_call *c)
{
    integers shape;
    return shape_rows(&shape, c, &c->src) && make_result(c, shape.count, shape.values);
}

static bool prepare_index_select(aten_call *c)
{
    return take_indexing(c, &c->src) && c->index.rank == 1 && make_rows(c);
}

static bool prepare_gather(aten_call *c)
{
    return take_indexing(c, &c->src) && make_result(c, c->index.rank, c->index.shape);
}

static bool is_row_major(const ndm_view *view)
{
    int64_t stride = 1;
    for (int k = view->rank - 1; k >= 0; stride *= view->shape[k--])
        if (view->strides[k] != stride)
            return false;
    return true;
}

/* x[i] or x[:, i]. PyTorch lays its result out like its operands. */
static bool prepare_subscript(aten_call *c)
{
    PyObject *indices = c->args.values[1];
    Py_ssize_t last = PySequence_Size(indices) - 1;
    for (Py_ssize_t k = 0; k < last; k++)
        if (PyList_GetItem(indices, k) != Py_None)
            return false;
    c->options.index_mode = NDM_INDEX_CHECK;
    return last >= 0 && PyList_Check(indices) &&
           take_table(c, &c->src, last, PyList_GetItem(indices, last)) && is_row_major(&c->src) &&
           is_row_major(&c->index) && make_rows(c);
}

static bool prepare_clone(aten_call *c)
{
    PyObject *self = c->args.values[0];
    if (!take_tensor(c, self, &c->src) || !has_no_sign_bits(self))
        return false;
    PyObject *format =
        c->args.keywords ? Py_BuildValue("{sO}", "memory_format", c->args.values[1]) : PyDict_New();
    PyObject *alone = format ? PyTuple_Pack(1, self) : NULL;
    c->result = alone ? PyObject_Call(PyTuple_GetItem(c->kernel, EMPTY_LIKE), alone, format) : NULL;
    Py_XDECREF(alone);
    Py_XDECREF(format);
    return c->result && take_tensor(c, c->result, &c->dst);
}

static bool lie_apart(const ndm_view *one, const ndm_view *other)
{
    uintptr_t low[2], high[2];
    find_span(one, &low[0], &high[0]);
    find_span(other, &low[1], &high[1]);
    return high[0] <= low[1] || high[1] <= low[0];
}

static bool take_source(aten_call *c, int32_t rank, const int64_t *shape)
{
    c->result = Py_NewRef(c->args.values[0]);
    return take_tensor(c, c->args.values[3], &c->src) && c->src.dtype == c->dst.dtype &&
           lie_together(&c->dst, &c->src) && c->src.rank == rank &&
           memcmp(c->src.shape, shape, (size_t)rank * sizeof *shape) == 0 &&
           lie_apart(&c->dst, &c->src) && lie_apart(&c->dst, &c->index);
}

static bool prepare_index_add(aten_call *c)
{
    integers shape;
    return take_indexing(c, &c->dst) && c->index.rank == 1 && shape_rows(&shape, c, &c->dst) &&
           take_source(c, shape.count, shape.values);
}

static bool prepare_scatter_add(aten_call *c)
{
    return take_indexing(c, &c->dst) && take_source(c, c->index.rank, c->index.shape);
}

static bool prepare_scatter_reduce(aten_call *c)
{
    static const char *const names[] = {[NDM_SUM] = "sum",
                                        [NDM_PROD] = "prod",
                                        [NDM_MIN] = "amin",
                                        [NDM_MAX] = "amax",
                                        [NDM_MEAN] = "mean"};
    if (c->args.keywords && c->args.values[5] == Py_False)
        c->options.start = NDM_EXCLUDE_SELF;
    return find_name(c->args.values[4], names, NDM_SUM, NDM_MEAN, &c->reduction) &&
           prepare_scatter_add(c);
}

/* (grad, indices, num_weights, padding_idx, scale_grad_by_freq), with neither of the last two. */
static bool prepare_embedding_gradient(aten_call *c)
{
    PyObject *const *values = c->args.values;
    if (PyLong_AsLongLong(values[3]) != -1 || PyErr_Occurred() || values[4] != Py_False ||
        !take_table(c, &c->src, 0, values[1]) || c->src.rank != c->index.rank + 1 ||
        memcmp(c->src.shape, c->index.shape, (size_t)c->index.rank * sizeof(int64_t)) != 0)
        return false;
    return make_result(c, 2,
                       (int64_t[]){PyLong_AsLongLong(values[2]), c->src.shape[c->index.rank]});
}

static ndm_status run_index_select(ndm_context *ctx, aten_call *c)
{
    return ndm_index_select(ctx, &c->dst, &c->src, c->axis, &c->index, &c->options);
}

static ndm_status run_gather(ndm_context *ctx, aten_call *c)
{
    return ndm_gather(ctx, &c->dst, &c->src, c->axis, &c->index, &c->options);
}

static ndm_status run_clone(ndm_context *ctx, aten_call *c)
{
    return ndm_copy(ctx, &c->dst, &c->src, &c->options);
}

static ndm_status run_index_add(ndm_context *ctx, aten_call *c)
{
    return ndm_index_add(ctx, &c->dst, &c->src, c->axis, &c->index, &c->options);
}

static ndm_status run_embedding_gradient(ndm_context *ctx, aten_call *c)
{
    ndm_view zero;
    float value = 0;
    ndm_view_wrap(&zero, &value, NDM_F32, 0, NULL, NDM_ROW_MAJOR);
    ndm_status status = ndm_fill(ctx, &c->dst, &zero, &c->options);
    return status == NDM_OK ? run_index_add(ctx, c) : status;
}

static ndm_status run_scatter(ndm_context *ctx, aten_call *c)
{
    return c->reduction ? ndm_scatter_reduce(ctx, &c->dst, &c->src, c->axis, &c->index,
                                             c->reduction, &c->options)
                        : ndm_scatter_add(ctx, &c->dst, &c->src, c->axis, &c->index, &c->options);
}

static const form forms[] = {
    {"index_select", 3, false, prepare_index_select, run_index_select},
    {"gather", 3, true, prepare_gather, run_gather},
    {"index.Tensor", 2, false, prepare_subscript, run_index_select},
    {"clone", 1, true, prepare_clone, run_clone},
    {"index_add_", 4, false, prepare_index_add, run_index_add},
    {"embedding_dense_backward", 5, false, prepare_embedding_gradient, run_embedding_gradient},
    {"scatter_add_", 4, false, prepare_scatter_add, run_scatter},
    {"scatter_reduce_.two", 5, true, prepare_scatter_reduce, run_scatter}};

static ndm_status run(const form *f, aten_call *c)
{
    int device = c->dst.memory == NDM_HOST ? HOST : c->dst.device;
    void *stream = NULL;
    bool is_ready = device == HOST ? adopt_torch_threads()
                                   : c->api->current_stream(DL_CUDA, device, &stream) == 0;
    loan *lent = is_ready ? borrow_context(device) : NULL;
    if (!lent)
        return NDM_ERR_DEVICE;
    torch_scratch scratch = {c->api, device};
    ndm_allocator allocator = torch_allocator(&scratch);
    c->options.flags = device == HOST ? 0 : NDM_ASYNC;

    PyThreadState *thread_state = PyEval_SaveThread();
    ndm_context *ctx = enter_context(lent);
    ndm_set_stream(ctx, stream);
    ndm_set_allocator(ctx, device == HOST ? NULL : &allocator);
    ndm_status status = f->run(ctx, c);
    leave_context(lent);
    PyEval_RestoreThread(thread_state);
    return_context(lent);
    return status;
}

static bool count_call(PyObject *kernel)
{
    PyObject *taken = PyTuple_GetItem(kernel, TAKEN), *name = PyTuple_GetItem(kernel, NAME);
    PyObject *before = PyDict_GetItem(taken, name);
    PyObject *count = PyLong_FromLongLong(before ? PyLong_AsLongLong(before) + 1 : 1);
    bool counted = count && PyDict_SetItem(taken, name, count) == 0;
    Py_XDECREF(count);
    return counted;
}

static PyObject *call_general(PyObject *kernel, arguments args)
{
    PyObject *values = PyTuple_New(args.positional), *keywords = values ? PyDict_New() : NULL;
    bool fine = keywords != NULL;
    for (Py_ssize_t k = 0; fine && k < args.positional; k++)
        PyTuple_SetItem(values, k, Py_NewRef(args.values[k]));
    for (Py_ssize_t k = 0; fine && args.keywords && k < PyTuple_Size(args.keywords); k++)
        fine = PyDict_SetItem(keywords, PyTuple_GetItem(args.keywords, k),
                              args.values[args.positional + k]) == 0;
    PyObject *result =
        fine ? PyObject_Call(PyTuple_GetItem(kernel, GENERAL), values, keywords) : NULL;
    Py_XDECREF(keywords);
    Py_XDECREF(values);
    return result;
}

static PyObject *dispatch(PyObject *kernel, PyObject *const *values, Py_ssize_t count,
                          PyObject *keywords)
{
    const form *f = &forms[PyLong_AsLong(PyTuple_GetItem(kernel, FORM))];
    if (has_bad_index() && !returned(PyObject_CallNoArgs(PyTuple_GetItem(kernel, RAISE_PENDING))))
        return NULL;
    aten_call c; /* its views are large, so they are not zeroed */
    c.kernel = kernel;
    c.api = PyCapsule_GetPointer(PyTuple_GetItem(kernel, EXCHANGE), EXCHANGE_CAPSULE);
    c.args =
        (arguments){f->name, values, count, keywords && PyTuple_Size(keywords) ? keywords : NULL};
    c.reduction = 0;
    c.options = (ndm_options){.index_mode = NDM_INDEX_STRICT};
    c.result = NULL;
    bool takes = count == f->positional && (!c.args.keywords || f->has_keyword) && f->prepare(&c);
    ndm_status status = takes ? run(f, &c) : NDM_ERR_UNSUPPORTED;
    if (status == NDM_OK && count_call(kernel))
        return c.result;
    Py_XDECREF(c.result);
    if (status == NDM_ERR_INDEX)
        PyErr_SetString(PyTuple_GetItem(kernel, BAD_INDEX_ERROR), ndm_last_error());
    if (status == NDM_OK || status == NDM_ERR_INDEX ||
        (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception)))
        return NULL;
    PyErr_Clear(); /* nothing has been written, and the general kernel has the right errors */
    return call_general(kernel, c.args);
}

PyObject *py_torch_kernel(PyObject *module, PyObject *parts)
{
    static PyMethodDef definition = {"torch_kernel", (PyCFunction)(void (*)(void))dispatch,
                                     METH_FASTCALL | METH_KEYWORDS, NULL};
    PyObject *name = NULL, *general = NULL, *rest[5];
    (void)module;
    if (!PyArg_ParseTuple(parts, "UOOOOOO", &name, &general, &rest[0], &rest[1], &rest[2], &rest[3],
                          &rest[4]) ||
        !init_torch() ||
        (!new_empty_name && !(new_empty_name = PyUnicode_InternFromString("new_empty"))))
        return NULL;
    for (size_t k = 0; k < sizeof forms / sizeof *forms; k++) {
        if (PyUnicode_CompareWithASCIIString(name, forms[k].name) != 0)
            continue;
        PyObject *kernel = Py_BuildValue("nOOOOOOO", (Py_ssize_t)k, name, general, rest[0], rest[1],
                                         rest[2], rest[3], rest[4]);
        PyObject *function = kernel ? PyCFunction_New(&definition, kernel) : NULL;
        Py_XDECREF(kernel);
        return function;
    }
    return Py_NewRef(general);
}
