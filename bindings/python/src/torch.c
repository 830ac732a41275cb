/* What DLPack's exchange API leaves out of a PyTorch tensor. This only tells plain tensors from the
 * rest, quickly; _torch.py converts or refuses those. */
#include "binding.h"

static PyObject *is_grad_enabled, *increment_version, *get_num_threads, *forward_ad, *storage_type;
static PyObject *requires_grad_name, *dual_level_name;

/* Methods of PyTorch's base classes. Looking one up takes as long as running it. */
enum { IS_NEG, IS_CONJ, STORAGE, DATA_PTR, NBYTES, METHODS };
static PyCFunction methods[METHODS];
static bool has_methods;

bool init_torch(void)
{
    static PyObject *hooks; /* keeps them all alive */
    PyObject *bound = NULL;
    if (hooks)
        return true;
    if (!(requires_grad_name = PyUnicode_InternFromString("requires_grad")) ||
        !(dual_level_name = PyUnicode_InternFromString("_current_level")) ||
        !(hooks = PyObject_CallMethod(frameworks_module, "torch_hooks", NULL)) ||
        !PyArg_ParseTuple(hooks, "OOOOOO", &is_grad_enabled, &increment_version, &get_num_threads,
                          &forward_ad, &storage_type, &bound))
        return false;
    has_methods = true;
    for (int k = 0; k < METHODS && has_methods; k++) {
        PyObject *method = PyList_GetItem(bound, k);
        has_methods = PyCFunction_Check(method) && PyCFunction_GetFlags(method) == METH_NOARGS;
        methods[k] = has_methods ? PyCFunction_GetFunction(method) : NULL;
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

bool is_plain_torch(PyObject *tensor, const ndm_view *view, recent_answers *recent)
{
    bool is_complex = view->dtype == NDM_C64 || view->dtype == NDM_C128, is_empty = false;
    for (int axis = 0; axis < view->rank; axis++)
        is_empty |= view->shape[axis] == 0;
    bool plain = has_methods && is_false(ask(tensor, IS_NEG)) &&
                 (!is_complex || is_false(ask(tensor, IS_CONJ))) &&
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
    return !get_num_threads || returned(PyObject_CallNoArgs(get_num_threads));
}
