/* The extension's start. */
#include "binding.h"

PyObject *arrays_module, *frameworks_module, *held_module, *names_module;
PyTypeObject *flat_type, *bits_type;
PyObject *as_torch_kernel;

/* The GIL guards the contexts and the caches. Free-threaded Python turns it on for this import,
 * unless the user has forbidden that. */
static bool has_gil(void)
{
#ifdef Py_GIL_DISABLED
    PyObject *ask = PySys_GetObject("_is_gil_enabled");
    PyObject *answer = ask ? PyObject_CallNoArgs(ask) : NULL;
    Py_XDECREF(answer);
    if (answer == Py_False)
        PyErr_SetString(PyExc_ImportError,
                        "ndmove needs the GIL: run Python without PYTHON_GIL=0 or -X gil=0");
#endif
    return !PyErr_Occurred();
}

static bool init_parts(void)
{
    return (arrays_module = PyImport_ImportModule("ndmove._arrays")) &&
           (frameworks_module = PyImport_ImportModule("ndmove._frameworks")) &&
           (held_module = PyImport_ImportModule("ndmove._held")) &&
           (names_module = PyImport_ImportModule("ndmove._names")) &&
           (flat_type = (PyTypeObject *)PyObject_GetAttrString(arrays_module, "Flat")) &&
           (bits_type = (PyTypeObject *)PyObject_GetAttrString(arrays_module, "Bits")) &&
           (as_torch_kernel = PyObject_CallNoArgs((PyObject *)&PyBaseObject_Type)) &&
           init_arguments() && init_operands() && init_held() && init_contexts();
}

PyMODINIT_FUNC PyInit__ndmove(void);
PyMODINIT_FUNC PyInit__ndmove(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ndmove._ndmove", NULL, -1,
                                     module_functions};
    PyObject *type = has_gil() && init_parts() ? create_tensor_type() : NULL;
    PyObject *module = type ? PyModule_Create(&definition) : NULL;
    if (module && (PyModule_AddObjectRef(module, "Tensor", type) != 0 ||
                   PyModule_AddObjectRef(module, "_AS_TORCH_KERNEL", as_torch_kernel) != 0 ||
                   PyModule_AddStringConstant(module, "__version__", ndm_version()) != 0))
        Py_CLEAR(module);
    return module;
}
