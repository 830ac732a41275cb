/* From an object to a view: by DLPack's exchange API or NumPy's export, or else by _arrays.py. */
#include "binding.h"

#include <string.h>

static PyObject *known_types; /* a dict from types to bytes that hold their type_facts */
static PyObject *dlpack_name, *version_keywords, *no_arguments;

bool init_operands(void)
{
    return (known_types = PyDict_New()) && (no_arguments = PyTuple_New(0)) &&
           (dlpack_name = PyUnicode_InternFromString("__dlpack__")) &&
           (version_keywords = Py_BuildValue("{N(ii)}", PyUnicode_InternFromString("max_version"),
                                             DL_MAJOR, DL_MINOR));
}

static bool learn_type(PyObject *type, type_facts *facts)
{
    PyObject *capsule = NULL,
             *answer = PyObject_CallMethod(frameworks_module, "classify", "(O)", type);
    if (!answer || !PyArg_ParseTuple(answer, "ppO", &facts->is_torch, &facts->is_numpy, &capsule)) {
        Py_XDECREF(answer);
        return false;
    }
    facts->api = PyCapsule_IsValid(capsule, EXCHANGE_CAPSULE)
                     ? PyCapsule_GetPointer(capsule, EXCHANGE_CAPSULE)
                     : NULL;
    while (facts->api && facts->api->major != DL_MAJOR)
        facts->api = facts->api->older;
    Py_DECREF(answer);
    PyObject *bytes = !facts->is_torch || init_torch()
                          ? PyBytes_FromStringAndSize((char *)facts, sizeof *facts)
                          : NULL;
    bool stored = bytes && PyDict_SetItem(known_types, type, bytes) == 0;
    Py_XDECREF(bytes);
    return stored;
}

static bool look_up_type(PyObject *type, type_facts *facts)
{
    enum { MAX_KNOWN_TYPES = 256 }; /* a program may make types without end */
    PyObject *bytes = PyDict_GetItem(known_types, type);
    if (bytes) {
        memcpy(facts, PyBytes_AsString(bytes), sizeof *facts);
        return true;
    }
    if (PyDict_Size(known_types) >= MAX_KNOWN_TYPES)
        PyDict_Clear(known_types);
    return learn_type(type, facts);
}

static bool find_type(PyObject *object, recent_answers *recent)
{
    if (Py_TYPE(object) == recent->type)
        return true;
    recent->type = Py_TYPE(object);
    recent->with_stream = NULL;
    return look_up_type((PyObject *)recent->type, &recent->facts);
}

static PyObject *full_name(const operand *taken)
{
    return taken->number < 0 ? PyUnicode_FromString(taken->name)
                             : PyUnicode_FromFormat("%s[%zd]", taken->name, taken->number);
}

static bool refuse(PyObject *exception, const operand *taken, const char *why)
{
    PyObject *name = full_name(taken);
    if (name)
        PyErr_Format(exception, "%U%s", name, why);
    Py_XDECREF(name);
    return false;
}

static int device_of(const dl_tensor *tensor)
{
    return tensor->device_type == DL_CUDA      ? tensor->device_id
           : tensor->device_type == DL_MANAGED ? ANY_GPU
                                               : HOST;
}

bool read_capsule(PyObject *capsule, dl_versioned *export)
{
    if (PyCapsule_IsValid(capsule, VERSIONED_CAPSULE)) {
        const dl_versioned *managed = PyCapsule_GetPointer(capsule, VERSIONED_CAPSULE);
        /* Another major version may have another layout, and the library refuses it. */
        *export =
            managed->major == DL_MAJOR ? *managed : (dl_versioned){managed->major, managed->minor};
        return true;
    }
    if (!PyCapsule_IsValid(capsule, PLAIN_CAPSULE))
        return false;
    const dl_managed *managed = PyCapsule_GetPointer(capsule, PLAIN_CAPSULE);
    *export = (dl_versioned){DL_MAJOR, .tensor = managed->tensor};
    return true;
}

/* Lanes that are smaller than a byte make one word together, unless they are padded. */
static void describe_as_words(dl_versioned *export)
{
    dl_tensor *tensor = &export->tensor;
    if (tensor->type_bits < 8 && (export->flags & DL_IS_PADDED)) {
        tensor->type_bits = 8;
    } else if (tensor->type_bits % 8 && tensor->type_bits * tensor->type_lanes <= UINT8_MAX) {
        tensor->type_bits = (uint8_t)(tensor->type_bits * tensor->type_lanes);
        tensor->type_lanes = 1;
    }
    tensor->type_code = tensor->type_bits == 128 ? DL_COMPLEX : DL_UINT;
}

/* A capsule that keeps its name frees its own tensor, so borrowing needs no more than to hold it.
 */
static bool open_capsule(operand *out)
{
    dl_versioned export;
    out->kind = EXPORTED;
    if (!read_capsule(out->capsule, &export))
        return refuse(PyExc_TypeError, out, ".__dlpack__() gave no unused DLPack capsule");
    ndm_status status = ndm_view_from_dlpack_versioned(out->view, (void *)&export);
    if (status == NDM_ERR_DTYPE && out->read_as) {
        describe_as_words(&export);
        status = ndm_view_from_dlpack_versioned(out->view, (void *)&export);
    }
    if (!succeeded(status))
        return false;
    if (out->role == DESTINATION && (export.flags & DL_IS_COPIED))
        return refuse(PyExc_ValueError, out,
                      " was exported as a copy, so writing it would change nothing");
    return true;
}

static bool ask_for_stream(operand *out, const dl_tensor *tensor, recent_answers *recent)
{
    out->device = device_of(tensor);
    out->has_stream = out->device != HOST;
    if (!out->has_stream)
        return true;
    if (recent->with_stream && recent->with_stream->device == out->device)
        out->stream = recent->with_stream->stream;
    else if (recent->facts.api->current_stream(tensor->device_type, tensor->device_id,
                                               &out->stream) != 0)
        return false;
    if ((uintptr_t)out->stream == 1) /* the legacy stream's other handle */
        out->stream = NULL;
    recent->with_stream = out;
    return true;
}

static bool take_by_exchange(operand *out, recent_answers *recent)
{
    dl_versioned *managed = NULL;
    return recent->facts.api->export_managed(out->given, &managed) == 0 &&
           (out->capsule = wrap_export(managed, true)) && open_capsule(out) &&
           ask_for_stream(out, &managed->tensor, recent);
}

/* These two never raise. They leave what they cannot take to _arrays.py, which says why. */
static bool try_plain_torch(operand *out, recent_answers *recent)
{
    const dl_exchange_api *api = recent->facts.api;
    dl_tensor tensor;
    bool taken = api && api->borrow && api->borrow(out->given, &tensor) == 0 &&
                 ndm_view_from_dlpack(out->view, &tensor) == NDM_OK &&
                 is_plain_torch(out->given, out->view, recent) &&
                 ask_for_stream(out, &tensor, recent);
    if (taken)
        out->kind = TORCH;
    else
        PyErr_Clear();
    return taken;
}

static bool try_plain_numpy(operand *out)
{
    PyObject *method = PyObject_GetAttr(out->given, dlpack_name);
    out->capsule = method ? PyObject_Call(method, no_arguments, version_keywords) : NULL;
    Py_XDECREF(method);
    if (out->capsule && open_capsule(out)) {
        out->view->memory = NDM_HOST; /* also if it is a view of managed memory */
        return true;
    }
    PyErr_Clear();
    Py_CLEAR(out->capsule);
    out->kind = PENDING;
    return false;
}

static bool locate_in_python(operand *out)
{
    PyObject *stream = NULL;
    PyObject *answer =
        PyObject_CallMethod(arrays_module, "locate", "ON", out->given, full_name(out));
    bool located = answer && PyArg_ParseTuple(answer, "iO", &out->device, &stream) &&
                   read_stream(stream, &out->stream);
    out->has_stream = located && stream != Py_None;
    Py_XDECREF(answer);
    return located;
}

/* An int must fit in 64 bits, signed or not. */
static bool take_number(operand *out, PyObject *number)
{
    int32_t dtype = NDM_F64;
    if (PyBool_Check(number)) {
        *(uint8_t *)out->scalar = number == Py_True;
        dtype = NDM_BOOL;
    } else if (PyLong_Check(number)) {
        int overflow = 0;
        uint64_t bits = (uint64_t)PyLong_AsLongLongAndOverflow(number, &overflow);
        bits = overflow ? PyLong_AsUnsignedLongLong(number) : bits;
        memcpy(out->scalar, &bits, sizeof bits);
        dtype = overflow ? NDM_U64 : NDM_I64;
    } else if (PyComplex_Check(number)) {
        out->scalar[0] = PyComplex_RealAsDouble(number);
        out->scalar[1] = PyComplex_ImagAsDouble(number);
        dtype = NDM_C128;
    } else {
        out->scalar[0] = PyFloat_AsDouble(number);
    }
    out->kind = NUMBER;
    memset(out->view, 0, offsetof(ndm_view, shape));
    out->view->data = out->scalar;
    out->view->dtype = dtype;
    return !PyErr_Occurred();
}

static bool unwrap_bits(operand *out)
{
    PyObject *dtype = PyObject_GetAttrString(out->given, "dtype");
    const char *name = dtype ? PyUnicode_AsUTF8AndSize(dtype, NULL) : NULL;
    out->read_as = name ? ndm_dtype_from_name(name) : 0;
    Py_XDECREF(dtype);
    return name && (out->given = out->unwrapped = PyObject_GetAttrString(out->given, "array"));
}

bool relabel_operand(operand *out)
{
    char why[96];
    if (ndm_dtype_size(out->view->dtype) == ndm_dtype_size(out->read_as)) {
        out->view->dtype = out->read_as;
        return true;
    }
    PyOS_snprintf(why, sizeof why, " has dtype %s, whose size is not that of %s",
                  ndm_dtype_name(out->view->dtype), ndm_dtype_name(out->read_as));
    return refuse(PyExc_TypeError, out, why);
}

bool locate_operand(operand *out, recent_answers *recent)
{
    if (Py_TYPE(out->given) == bits_type && !unwrap_bits(out))
        return false;
    const type_facts *facts = &recent->facts;
    const ndm_tensor *own = unwrap_tensor(out->given);
    out->device = HOST;
    out->array = Py_NewRef(out->given);
    if (own) {
        *out->view = *ndm_tensor_view(own);
        out->kind = OWN;
        out->device = out->view->memory == NDM_HOST ? HOST : out->view->device;
        return true;
    }
    if (PyLong_CheckExact(out->given)) /* it stays PENDING, for its range to be checked */
        return true;
    if (out->role == SOURCE && PyFloat_CheckExact(out->given))
        return take_number(out, out->given);
    if (!find_type(out->given, recent))
        return false;
    out->is_torch = facts->is_torch;
    if (facts->api && !facts->is_torch)
        return take_by_exchange(out, recent);
    return (facts->is_torch ? try_plain_torch(out, recent)
                            : facts->is_numpy && try_plain_numpy(out)) ||
           locate_in_python(out);
}

/* Spares the usual int a call of _numbers.py, which has the exact limits. */
static bool surely_fits(PyObject *integer, int32_t dtype)
{
    int overflow = 0;
    long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow)
        return false;
    switch (dtype) {
    case NDM_I8: return value == (int8_t)value;
    case NDM_U8: return value == (uint8_t)value;
    case NDM_I16:
    case NDM_F8E5M2:
    case NDM_F16: return value == (int16_t)value;
    case NDM_U16: return value == (uint16_t)value;
    case NDM_I32: return value == (int32_t)value;
    case NDM_U32: return value == (uint32_t)value;
    case NDM_U64: return value >= 0;
    case NDM_F8E4M3: return value >= -448 && value <= 448;
    default: return true;
    }
}

/* The answer is a number, or an array with its capsule and the dtype to read that as, if any. */
static bool take_conversion(operand *out, PyObject *answer)
{
    PyObject *array = NULL, *capsule = NULL;
    const char *dtype = NULL;
    if (!PyTuple_Check(answer))
        return take_number(out, answer);
    if (!PyArg_ParseTuple(answer, "OOz", &array, &capsule, &dtype))
        return false;
    Py_DECREF(out->array);
    out->array = Py_NewRef(array);
    out->capsule = Py_NewRef(capsule);
    if (!open_capsule(out))
        return false;
    if (dtype)
        out->view->dtype = ndm_dtype_from_name(dtype);
    if (out->device == HOST)
        out->view->memory = NDM_HOST;
    return true;
}

bool convert_operand(operand *out, int32_t dtype, bool saturate, void *stream)
{
    if (out->role == SOURCE && PyLong_CheckExact(out->given) && surely_fits(out->given, dtype))
        return take_number(out, out->given);
    PyObject *answer = PyObject_CallMethod(
        arrays_module, "convert", "ONizON", out->given, full_name(out), (int)out->role,
        dtype ? ndm_dtype_name(dtype) : NULL, saturate ? Py_True : Py_False,
        out->device == HOST ? Py_NewRef(Py_None) : PyLong_FromVoidPtr(stream));
    bool taken = answer && take_conversion(out, answer);
    Py_XDECREF(answer);
    return taken;
}

void find_span(const ndm_view *view, uintptr_t *low, uintptr_t *high)
{
    int64_t width = (int64_t)ndm_dtype_size(view->dtype);
    *low = (uintptr_t)view->data;
    *high = *low + (uintptr_t)width;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t reach = (view->shape[axis] - 1) * view->strides[axis] * width;
        *(reach < 0 ? low : high) += (uintptr_t)reach;
    }
}

void drop_operand(operand *taken)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    if (taken->capsule) { /* a deleter may run Python code */
        PyErr_Fetch(&type, &value, &traceback);
        Py_CLEAR(taken->capsule);
        PyErr_Restore(type, value, traceback);
    }
    Py_CLEAR(taken->array);
    Py_CLEAR(taken->unwrapped);
}
