/* The consumer's side of the DLPack protocol. */
#include "binding.h"

#include <string.h>

/* The `stream` argument for an object's __dlpack__: None on the host, where there are no streams.
 */
static PyObject *stream_argument(PyObject *object, void *stream)
{
    int type = 0, ordinal = 0;
    PyObject *device = PyObject_CallMethod(object, "__dlpack_device__", NULL);
    bool parsed = device && PyArg_Parse(device, "(ii):__dlpack_device__", &type, &ordinal);
    Py_XDECREF(device);
    if (!parsed)
        return NULL;
    if (type != DL_CUDA && type != DL_MANAGED)
        return Py_NewRef(Py_None);
    return stream ? PyLong_FromVoidPtr(stream)
                  : PyLong_FromLong(1); /* 1 is the legacy default stream */
}

static PyObject *ask_for_capsule(PyObject *object, void *stream)
{
    PyObject *method = PyObject_GetAttrString(object, "__dlpack__");
    PyObject *handle = method ? stream_argument(object, stream) : NULL;
    PyObject *keywords =
        handle ? Py_BuildValue("{sOs(ii)}", "stream", handle, "max_version", 1, 1) : NULL;
    PyObject *nothing = keywords ? PyTuple_New(0) : NULL;
    PyObject *capsule = nothing ? PyObject_Call(method, nothing, keywords) : NULL;
    if (nothing && !capsule &&
        PyErr_ExceptionMatches(PyExc_TypeError)) { /* a producer from before 1.0 */
        PyErr_Clear();
        if (PyDict_DelItemString(keywords, "max_version") == 0)
            capsule = PyObject_Call(method, nothing, keywords);
    }
    Py_XDECREF(nothing);
    Py_XDECREF(keywords);
    Py_XDECREF(handle);
    Py_XDECREF(method);
    return capsule;
}

/* A capsule that keeps its name frees its own tensor, so borrowing needs no more than to hold it.
 */
static bool open_capsule(operand *out, const char *name, bool to_keep)
{
    bool versioned = PyCapsule_IsValid(out->capsule, versioned_capsule);
    if (!versioned && !PyCapsule_IsValid(out->capsule, plain_capsule)) {
        PyErr_Format(PyExc_TypeError, "%s.__dlpack__() gave %R, not an unused DLPack capsule", name,
                     out->capsule);
        return false;
    }
    void *managed =
        PyCapsule_GetPointer(out->capsule, versioned ? versioned_capsule : plain_capsule);
    if (!succeeded(versioned ? ndm_view_from_dlpack_versioned(&out->view, managed)
                             : ndm_view_from_dlpack(&out->view, managed)))
        return false;
    if (!to_keep)
        return true;
    return succeeded(versioned ? ndm_tensor_from_dlpack_versioned(&out->tensor, managed)
                               : ndm_tensor_from_dlpack(&out->tensor, managed)) &&
           PyCapsule_SetName(out->capsule,
                             versioned ? "used_dltensor_versioned" : "used_dltensor") == 0;
}

bool take_operand(operand *out, PyObject *object, const char *name, void *stream, bool to_keep)
{
    out->tensor = ndm_tensor_retain(unwrap_tensor(object));
    if (out->tensor) {
        out->view = *ndm_tensor_view(out->tensor);
        return succeeded(ndm_tensor_order_stream(out->tensor, stream));
    }
    if (!PyObject_HasAttrString(object, "__dlpack__")) {
        PyErr_Format(PyExc_TypeError, "%s is of %R, which has no __dlpack__", name,
                     (PyObject *)Py_TYPE(object));
        return false;
    }
    out->capsule = ask_for_capsule(object, stream);
    return out->capsule && open_capsule(out, name, to_keep);
}

static void read_integer(operand *out, PyObject *number)
{
    int overflow = 0;
    PyObject *integer = PyNumber_Index(number);
    if (!integer)
        return;
    unsigned long long bits = (unsigned long long)PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (overflow)
        bits = PyLong_AsUnsignedLongLong(integer);
    if (overflow && PyErr_Occurred())
        PyErr_SetString(PyExc_OverflowError, "value does not fit in 64 bits");
    Py_DECREF(integer);
    memcpy(out->scalar, &bits, sizeof bits);
    out->view.dtype = overflow ? NDM_U64 : NDM_I64;
}

bool take_number(operand *out, PyObject *number)
{
    out->view = (ndm_view){.data = out->scalar, .dtype = NDM_F64};
    if (PyIndex_Check(number)) {
        read_integer(out, number);
    } else if (!PyFloat_Check(number) &&
               (PyComplex_Check(number) || PyObject_HasAttrString(number, "__complex__"))) {
        PyObject *complex = PyObject_CallFunctionObjArgs((PyObject *)&PyComplex_Type, number, NULL);
        if (!complex)
            return false;
        out->scalar[0] = PyComplex_RealAsDouble(complex);
        out->scalar[1] = PyComplex_ImagAsDouble(complex);
        out->view.dtype = NDM_C128;
        Py_DECREF(complex);
    } else {
        out->scalar[0] = PyFloat_AsDouble(number);
    }
    return !PyErr_Occurred();
}

void drop_operand(operand *taken)
{
    PyObject *type = NULL, *value = NULL, *traceback = NULL;
    PyErr_Fetch(&type, &value, &traceback);
    Py_CLEAR(taken->capsule);
    PyErr_Restore(type, value, traceback);
    release_tensor(taken->tensor);
    taken->tensor = NULL;
}
