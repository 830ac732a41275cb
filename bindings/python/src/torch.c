/* What DLPack's exchange API leaves out of a PyTorch tensor. This only tells plain tensors from the
 * rest, quickly; _torch.py converts or refuses those. */
#include "binding.h"

static PyObject *is_grad_enabled, *increment_version, *forward_ad, *storage_type;
static PyObject *requires_grad_name, *dual_level_name, *impl_name, *dtype_name, *byte_dtypes[2];

/* Methods of PyTorch's base classes. Looking one up takes as long as running it. */
enum { STORAGE, DATA_PTR, NBYTES, METHODS };
static PyCFunction methods[METHODS];

/* is_neg() and is_conj() release the GIL, which is slow among busy threads and aborts a daemon
 * thread at exit. So their bits are read from the dispatch keys in the tensor's TensorImpl. */
static Py_ssize_t keys_word;
static unsigned long long sign_keys;

static bool can_tell_plain;

bool init_torch(void)
{
    static PyObject *hooks; /* keeps them all alive */
    PyObject *bound = NULL;
    if (hooks)
        return true;
    if (!(requires_grad_name = PyUnicode_InternFromString("requires_grad")) ||
        !(dual_level_name = PyUnicode_InternFromString("_current_level")) ||
        !(impl_name = PyUnicode_InternFromString("_cdata")) ||
        !(dtype_name = PyUnicode_InternFromString("dtype")) ||
        !(hooks = PyObject_CallMethod(frameworks_module, "torch_hooks", NULL)) ||
        !PyArg_ParseTuple(hooks, "OOOO(OO)nKO", &is_grad_enabled, &increment_version, &forward_ad,
                          &storage_type, &byte_dtypes[0], &byte_dtypes[1], &keys_word, &sign_keys,
                          &bound))
        return false;
    can_tell_plain = keys_word >= 0;
    for (int k = 0; k < METHODS && can_tell_plain; k++) {
        PyObject *method = PyList_GetItem(bound, k);
        can_tell_plain = PyCFunction_Check(method) && PyCFunction_GetFlags(method) == METH_NOARGS;
        methods[k] = can_tell_plain ? PyCFunction_GetFunction(method) : NULL;
    }
    return true;
}

/* Drops the answer. No answer is not False. */
static bool is_false(PyObject *answer)
{
    Py_XDECREF(answer);
    return answer == Py_False;
}

/* Drops the answer. No answer gives -1. */
static long long as_integer(PyObject *answer)
{
    long long number = answer ? PyLong_AsLongLong(answer) : -1;
    Py_XDECREF(answer);
    return number;
}

static PyObject *ask(PyObject *object, int method) { return methods[method](object, NULL); }

static bool is_outside_autograd(PyObject *tensor, recent_answers *recent)
{
    if (recent->is_below_autograd)
        return true;
    if (!recent->has_no_tangents)
        recent->has_no_tangents =
            as_integer(PyObject_GetAttr(forward_ad, dual_level_name)) < 0 && !PyErr_Occurred();
    return recent->has_no_tangents &&
           (is_false(PyObject_GetAttr(tensor, requires_grad_name)) ||
            (!PyErr_Occurred() && is_false(PyObject_CallNoArgs(is_grad_enabled))));
}

/* A storage may have been freed or shrunk under its views, or never have had memory. */
static bool lies_in_storage(PyObject *tensor, const ndm_view *view)
{
    uintptr_t low = 0, high = 0;
    PyObject *storage = ask(tensor, STORAGE);
    bool is_storage = storage && (PyObject *)Py_TYPE(storage) == storage_type;
    long long start = is_storage ? as_integer(ask(storage, DATA_PTR)) : -1;
    long long bytes = start > 0 ? as_integer(ask(storage, NBYTES)) : -1;
    Py_XDECREF(storage);
    find_span(view, &low, &high);
    return bytes > 0 && low >= (uintptr_t)start && high <= (uintptr_t)(start + bytes);
}

bool has_no_sign_bits(PyObject *tensor)
{
    PyObject *address = can_tell_plain ? PyObject_GetAttr(tensor, impl_name) : NULL;
    const uint64_t *impl = address ? PyLong_AsVoidPtr(address) : NULL;
    Py_XDECREF(address);
    return impl && !(impl[keys_word] & sign_keys);
}

/* PyTorch exports its integers of 1 to 7 bits as whole bytes. */
static bool has_own_dtype(PyObject *tensor, const ndm_view *view)
{
    if (view->dtype != NDM_I8 && view->dtype != NDM_U8)
        return true;
    PyObject *dtype = PyObject_GetAttr(tensor, dtype_name);
    Py_XDECREF(dtype);
    return dtype == byte_dtypes[view->dtype == NDM_U8];
}

bool is_plain_torch(PyObject *tensor, const ndm_view *view, recent_answers *recent)
{
    bool is_empty = false;
    for (int axis = 0; axis < view->rank; axis++)
        is_empty |= view->shape[axis] == 0;
    bool plain = has_no_sign_bits(tensor) && has_own_dtype(tensor, view) &&
                 is_outside_autograd(tensor, recent) && (is_empty || lies_in_storage(tensor, view));
    if (!plain)
        PyErr_Clear();
    return plain;
}

bool note_torch_writes(PyObject *tensors)
{
    return returned(PyObject_CallFunctionObjArgs(increment_version, tensors, NULL));
}

/* OpenMP's setting belongs to a thread, and PyTorch hands its own to a new thread only when asked.
 */
bool adopt_torch_threads(void)
{
    static PyObject *get_num_threads;
    PyObject *torch =
        get_num_threads ? NULL : PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
    if (torch && !(get_num_threads = PyObject_GetAttrString(torch, "get_num_threads")))
        PyErr_Clear(); /* it is still being imported */
    return !get_num_threads || returned(PyObject_CallNoArgs(get_num_threads));
}
