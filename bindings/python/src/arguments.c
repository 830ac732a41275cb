/* Python values to C, and statuses to exceptions. */
#include "binding.h"

bool succeeded(ndm_status status)
{
    PyObject *const exceptions[] = {
        [NDM_ERR_ARGUMENT] = PyExc_ValueError, [NDM_ERR_SHAPE] = PyExc_ValueError,
        [NDM_ERR_DTYPE] = PyExc_TypeError,     [NDM_ERR_INDEX] = PyExc_IndexError,
        [NDM_ERR_OVERLAP] = PyExc_ValueError,  [NDM_ERR_MEMORY] = PyExc_MemoryError,
        [NDM_ERR_DEVICE] = PyExc_RuntimeError, [NDM_ERR_UNSUPPORTED] = PyExc_NotImplementedError};
    if (status != NDM_OK)
        PyErr_SetString(status <= NDM_ERR_UNSUPPORTED ? exceptions[status] : PyExc_RuntimeError,
                        ndm_last_error());
    return status == NDM_OK;
}

bool returned(PyObject *result)
{
    Py_XDECREF(result);
    return result != NULL;
}

static const char *const spellings[PARAMETERS] = {[P_DST] = "dst",
                                                  [P_SRC] = "src",
                                                  [P_VALUE] = "value",
                                                  [P_DSTS] = "dsts",
                                                  [P_SRCS] = "srcs",
                                                  [P_AXIS] = "axis",
                                                  [P_INDEX] = "index",
                                                  [P_REDUCTION] = "reduction",
                                                  [P_DST_INDEX] = "dst_index",
                                                  [P_SRC_INDEX] = "src_index",
                                                  [P_OFFSETS] = "offsets",
                                                  [P_ORDER] = "order",
                                                  [P_WEIGHT] = "weight",
                                                  [P_COUNT] = "count",
                                                  [P_ARG] = "arg",
                                                  [P_INCLUDE_SELF] = "include_self",
                                                  [P_CLEAR] = "clear",
                                                  [P_POSITIONS] = "positions",
                                                  [P_MASK] = "mask",
                                                  [P_A] = "a",
                                                  [P_B] = "b",
                                                  [P_A_INDEX] = "a_index",
                                                  [P_B_INDEX] = "b_index",
                                                  [P_DST_START] = "dst_start",
                                                  [P_SRC_START] = "src_start",
                                                  [P_EXTENT] = "extent",
                                                  [P_SCALES] = "scales",
                                                  [P_BLOCK] = "block",
                                                  [P_RULE] = "rule",
                                                  [P_APPLY] = "apply",
                                                  [P_LEAST] = "least",
                                                  [P_ZERO] = "zero",
                                                  [P_TENSOR_SCALE] = "tensor_scale",
                                                  [P_SHAPE] = "shape",
                                                  [P_DTYPE] = "dtype",
                                                  [P_DEVICE] = "device",
                                                  [P_PINNED] = "pinned",
                                                  [P_INDEX_MODE] = "index_mode",
                                                  [P_INDEX_BASE] = "index_base",
                                                  [P_ANY_ORDER] = "any_order",
                                                  [P_SATURATE] = "saturate",
                                                  [P_STREAM] = "stream",
                                                  [P_ASYNCHRONOUS] = "asynchronous"};
static PyObject *interned[PARAMETERS];

bool init_arguments(void)
{
    for (int p = P_END + 1; p < PARAMETERS; p++)
        if (!(interned[p] = PyUnicode_InternFromString(spellings[p])))
            return false;
    return true;
}

/* Keywords are nearly always interned. */
static parameter find_keyword(const signature *expected, PyObject *keyword)
{
    for (const parameter *p = expected->parameters; *p; p++)
        if (interned[*p] == keyword)
            return *p;
    for (const parameter *p = expected->parameters; *p; p++)
        if (PyUnicode_Compare(interned[*p], keyword) == 0)
            return *p;
    return P_END;
}

/* PyArg_ParseTupleAndKeywords would take longer than the rest of a small call. */
bool parse_arguments(arguments args, const signature *expected, PyObject *given[PARAMETERS])
{
    if (args.positional > expected->positional)
        return PyErr_Format(PyExc_TypeError,
                            "%s() takes at most %d positional arguments (%zd given)", args.function,
                            expected->positional, args.positional);
    for (Py_ssize_t k = 0; k < args.positional; k++)
        given[expected->parameters[k]] = args.values[k];
    for (Py_ssize_t k = 0; args.keywords && k < PyTuple_Size(args.keywords); k++) {
        PyObject *keyword = PyTuple_GetItem(args.keywords, k);
        parameter p = find_keyword(expected, keyword);
        if (p == P_END || given[p])
            return PyErr_Format(PyExc_TypeError, "%s() got %s %R", args.function,
                                p == P_END ? "an unexpected keyword argument"
                                           : "multiple values for argument",
                                keyword);
        given[p] = args.values[args.positional + k];
    }
    for (int k = 0; k < expected->required; k++)
        if (!given[expected->parameters[k]])
            return PyErr_Format(PyExc_TypeError, "%s() is missing the argument '%s'", args.function,
                                spellings[expected->parameters[k]]);
    return true;
}

PyObject *as_keywords(PyObject *const given[PARAMETERS])
{
    PyObject *keywords = PyDict_New();
    for (int p = P_END + 1; keywords && p < PARAMETERS; p++)
        if (given[p] && PyDict_SetItem(keywords, interned[p], given[p]) != 0)
            Py_CLEAR(keywords);
    return keywords;
}

bool read_int32(PyObject *object, const char *name, int32_t *number)
{
    if (!object)
        return true;
    long value = PyLong_AsLong(object);
    if (value < INT32_MIN || value > INT32_MAX)
        PyErr_Format(PyExc_OverflowError, "%s is %ld, which does not fit in 32 bits", name, value);
    *number = (int32_t)value;
    return !PyErr_Occurred();
}

bool find_name(PyObject *object, const char *const *names, int32_t first, int32_t last,
               int32_t *number)
{
    for (int32_t k = first; k <= last && PyUnicode_Check(object); k++) {
        if (PyUnicode_CompareWithASCIIString(object, names[k]) == 0) {
            *number = k;
            return true;
        }
    }
    return false;
}

static bool read_index_mode(PyObject *object, int32_t *mode)
{
    static const char *const names[] = {[NDM_INDEX_CHECK] = "check",
                                        [NDM_INDEX_SKIP] = "skip",
                                        [NDM_INDEX_CLAMP] = "clamp",
                                        [NDM_INDEX_WRAP] = "wrap",
                                        [NDM_INDEX_STRICT] = "strict"};
    return !object || find_name(object, names, NDM_INDEX_CHECK, NDM_INDEX_STRICT, mode) ||
           PyErr_Format(PyExc_ValueError,
                        "index_mode is %R, not 'check', 'strict', 'skip', 'clamp' or 'wrap'",
                        object);
}

bool read_reduction(PyObject *object, int32_t *reduction)
{
    static const char *const names[] = {[NDM_SUM] = "sum",
                                        [NDM_PROD] = "prod",
                                        [NDM_MIN] = "min",
                                        [NDM_MAX] = "max",
                                        [NDM_MEAN] = "mean"};
    return !object || find_name(object, names, NDM_SUM, NDM_MEAN, reduction) ||
           PyErr_Format(PyExc_ValueError,
                        "reduction is %R, not 'sum', 'prod', 'min', 'max' or 'mean'", object);
}

bool read_dtype(PyObject *object, int32_t *dtype)
{
    if (!object || object == Py_None)
        return true;
    PyObject *name = PyObject_CallMethod(names_module, "dtype_name", "(O)", object);
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    *dtype = text ? ndm_dtype_from_name(text) : 0;
    return returned(name) && text;
}

static bool read_flag(PyObject *object, uint32_t flag, uint32_t *flags)
{
    int truth = object ? PyObject_IsTrue(object) : 0;
    *flags |= truth > 0 ? flag : 0;
    return truth >= 0;
}

static bool read_start(PyObject *const given[PARAMETERS], int32_t *start)
{
    int includes_self = given[P_INCLUDE_SELF] ? PyObject_IsTrue(given[P_INCLUDE_SELF]) : 1;
    int clears = includes_self >= 0 && given[P_CLEAR] ? PyObject_IsTrue(given[P_CLEAR]) : 0;
    *start = clears ? NDM_CLEAR : includes_self ? NDM_INCLUDE_SELF : NDM_EXCLUDE_SELF;
    return includes_self >= 0 && clears >= 0;
}

bool read_options(PyObject *const given[PARAMETERS], ndm_options *options)
{
    return read_flag(given[P_SATURATE], NDM_SATURATE, &options->flags) &&
           read_flag(given[P_ASYNCHRONOUS], NDM_ASYNC, &options->flags) &&
           read_flag(given[P_ANY_ORDER], NDM_ANY_ORDER, &options->flags) &&
           read_start(given, &options->start) &&
           read_index_mode(given[P_INDEX_MODE], &options->index_mode) &&
           read_int32(given[P_INDEX_BASE], "index_base", &options->index_base);
}

bool read_integers(PyObject *object, const char *name, integers *out)
{
    PyObject *tuple = PySequence_Check(object) ? PySequence_Tuple(object) : PyTuple_Pack(1, object);
    if (!tuple)
        return false;
    if (PyTuple_Size(tuple) > NDM_MAX_RANK)
        PyErr_Format(PyExc_ValueError, "%s has %zd axes, more than %d", name, PyTuple_Size(tuple),
                     NDM_MAX_RANK);
    for (out->count = 0; !PyErr_Occurred() && out->count < PyTuple_Size(tuple); out->count++)
        out->values[out->count] = PyLong_AsLongLong(PyTuple_GetItem(tuple, out->count));
    Py_DECREF(tuple);
    return !PyErr_Occurred();
}

PyObject *tuple_of(int32_t count, const int64_t *values)
{
    PyObject *tuple = PyTuple_New(count);
    for (int32_t k = 0; tuple && k < count; k++) {
        PyObject *value = PyLong_FromLongLong(values[k]);
        if (!value || PyTuple_SetItem(tuple, k, value) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

/* A new reference to a stream's handle: PyTorch's, CuPy's, or by the __cuda_stream__ protocol. */
static PyObject *stream_handle(PyObject *object)
{
    if (PyLong_Check(object) && !PyBool_Check(object))
        return Py_NewRef(object);
    if (PyObject_HasAttrString(object, "cuda_stream"))
        return PyObject_GetAttrString(object, "cuda_stream");
    if (PyObject_HasAttrString(object, "ptr"))
        return PyObject_GetAttrString(object, "ptr");
    if (!PyObject_HasAttrString(object, "__cuda_stream__"))
        return PyErr_Format(PyExc_TypeError, "stream is %R, not a CUDA stream or its handle",
                            object);
    PyObject *pair = PyObject_CallMethod(object, "__cuda_stream__", NULL);
    PyObject *handle = pair ? PySequence_GetItem(pair, 1) : NULL;
    Py_XDECREF(pair);
    return handle;
}

bool read_stream(PyObject *object, void **stream)
{
    if (!object || object == Py_None)
        return true;
    PyObject *handle = stream_handle(object);
    if (!handle)
        return false;
    /* 0, 1 and 2 are the default streams. Any other is an address, and the first page has none. */
    long long number = PyLong_AsLongLong(handle);
    if (!PyErr_Occurred() && (number < 0 || (number > 2 && number < 4096)))
        PyErr_Format(PyExc_ValueError, "stream is %R, which is no CUDA stream's handle", handle);
    if (!PyErr_Occurred())
        *stream = number == 1 ? NULL : PyLong_AsVoidPtr(handle); /* both are the legacy stream */
    Py_DECREF(handle);
    return !PyErr_Occurred();
}
