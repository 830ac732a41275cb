/* Hands a refused call to _foreign.py, in case its arrays have a dtype that the library lacks. */
#include "binding.h"

static PyObject *retry(const call *c, const char *function)
{
    PyObject *module = PyImport_ImportModule("ndmove._foreign");
    PyObject *keywords = module ? as_keywords(c->given) : NULL;
    PyObject *was_made =
        keywords ? PyObject_CallMethod(module, "retry", "sO", function, keywords) : NULL;
    Py_XDECREF(keywords);
    Py_XDECREF(module);
    return was_made;
}

PyObject *end_call_or_retry(call *c, bool fine, const char *function)
{
    PyObject *result = end_call(c, fine), *type = NULL, *value = NULL, *traceback = NULL;
    if (result || c->is_torch_kernel || !PyErr_ExceptionMatches(PyExc_TypeError))
        return result;
    PyErr_Fetch(&type, &value, &traceback);
    PyObject *was_made = retry(c, function);
    Py_XDECREF(was_made);
    if (was_made == Py_False) {
        PyErr_Restore(type, value, traceback);
        return NULL;
    }
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
    return was_made ? Py_NewRef(Py_None) : NULL;
}

/* A capsule's code, bits and lanes, and whether it is padded; or None if the library knows them. */
PyObject *py_foreign_dlpack_dtype(PyObject *module, PyObject *capsule)
{
    dl_versioned export;
    ndm_view view;
    (void)module;
    if (!read_capsule(capsule, &export) ||
        ndm_view_from_dlpack_versioned(&view, (void *)&export) != NDM_ERR_DTYPE)
        return Py_NewRef(Py_None);
    return Py_BuildValue("iiii", export.tensor.type_code, export.tensor.type_bits,
                         export.tensor.type_lanes, (export.flags & DL_IS_PADDED) != 0);
}
