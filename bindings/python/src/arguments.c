/* Python values to C, and statuses to exceptions. */
#include "binding.h"

#include <string.h>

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

static int32_t dtype_named(const char *name)
{
    static const char *const long_names[] = {
        [NDM_BOOL] = "bool_",         [NDM_I8] = "int8",
        [NDM_U8] = "uint8",           [NDM_I16] = "int16",
        [NDM_U16] = "uint16",         [NDM_I32] = "int32",
        [NDM_U32] = "uint32",         [NDM_I64] = "int64",
        [NDM_U64] = "uint64",         [NDM_F8E4M3] = "float8_e4m3fn",
        [NDM_F8E5M2] = "float8_e5m2", [NDM_F16] = "float16",
        [NDM_BF16] = "bfloat16",      [NDM_F32] = "float32",
        [NDM_F64] = "float64",        [NDM_C64] = "complex64",
        [NDM_C128] = "complex128"};
    const char *last_dot = strrchr(name, '.'); /* as in "torch.float32" */
    name = last_dot ? last_dot + 1 : name;
    for (int32_t dtype = NDM_BOOL; dtype <= NDM_C128; dtype++)
        if (strcmp(name, long_names[dtype]) == 0)
            return dtype;
    return ndm_dtype_from_name(name);
}

/* Other libraries' dtypes are known by name: a class's own, or what str() gives. */
int parse_dtype(PyObject *object, void *dtype)
{
    if (object == Py_None)
        return 1;
    PyObject *name =
        PyType_Check(object) ? PyObject_GetAttrString(object, "__name__") : PyObject_Str(object);
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    int32_t found = text ? dtype_named(text) : 0;
    if (text && !found)
        PyErr_Format(PyExc_TypeError,
                     "ndmove has no dtype %R: give a name such as 'f32' or 'float32'", object);
    Py_XDECREF(name);
    *(int32_t *)dtype = found;
    return found != 0;
}

/* Gives the number from `first` to `last` whose name the object is. */
static bool find_name(PyObject *object, const char *const *names, int32_t first, int32_t last,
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

int parse_index_mode(PyObject *object, void *mode)
{
    static const char *const names[] = {[NDM_INDEX_CHECK] = "check",
                                        [NDM_INDEX_SKIP] = "skip",
                                        [NDM_INDEX_CLAMP] = "clamp",
                                        [NDM_INDEX_WRAP] = "wrap"};
    if (find_name(object, names, NDM_INDEX_CHECK, NDM_INDEX_WRAP, mode))
        return 1;
    PyErr_Format(PyExc_ValueError, "index_mode is %R, not 'check', 'skip', 'clamp' or 'wrap'",
                 object);
    return 0;
}

int parse_reduction(PyObject *object, void *reduction)
{
    static const char *const names[] = {
        [NDM_SUM] = "sum", [NDM_PROD] = "prod", [NDM_MIN] = "min", [NDM_MAX] = "max"};
    if (find_name(object, names, NDM_SUM, NDM_MAX, reduction))
        return 1;
    PyErr_Format(PyExc_ValueError, "reduction is %R, not 'sum', 'prod', 'min' or 'max'", object);
    return 0;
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

int parse_shape(PyObject *object, void *shape) { return read_integers(object, "shape", shape); }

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

int parse_stream(PyObject *object, void *stream)
{
    if (object == Py_None)
        return 1;
    PyObject *handle = stream_handle(object);
    if (!handle)
        return 0;
    /* 0, 1 and 2 are the default streams. Any other is an address, and the first page has none. */
    long long number = PyLong_AsLongLong(handle);
    if (!PyErr_Occurred() && (number < 0 || (number > 2 && number < 4096)))
        PyErr_Format(PyExc_ValueError, "stream is %R, which is no CUDA stream's handle", handle);
    if (!PyErr_Occurred())
        *(void **)stream = PyLong_AsVoidPtr(handle);
    Py_DECREF(handle);
    return !PyErr_Occurred();
}
