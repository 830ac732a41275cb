/* What DLPack's exchange API leaves out of a PyTorch tensor. This only tells plain tensors from the
 * rest, quickly; _torch.py converts or refuses those. */
#include "binding.h"

static PyObject *is_grad_enabled, *increment_version, *get_num_threads, *forward_ad;

enum { IS_NEG, IS_CONJ, REQUIRES_GRAD, STORAGE, DATA_PTR, NBYTES, DUAL_LEVEL, NAMES };
static PyObject *names[NAMES];

bool init_torch(void)
{
    static const char *const spellings[NAMES] = {"is_neg",          "is_conj",  "requires_grad",
                                                 "untyped_storage", "data_ptr", "nbytes",
                                                 "_current_level"};
    static PyObject *hooks; /* keeps the four alive */
    if (hooks)
        return true;
    for (int k = 0; k < NAMES; k++)
        if (!(names[k] = PyUnicode_InternFromString(spellings[k])))
            return false;
    hooks = PyObject_CallMethod(frameworks_module, "torch_hooks", NULL);
    return hooks && PyArg_ParseTuple(hooks, "OOOO", &is_grad_enabled, &increment_version,
                                     &get_num_threads, &forward_ad);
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

static PyObject *ask(PyObject *object, int name)
{
    return PyObject_CallMethodObjArgs(object, names[name], NULL);
}

static bool is_outside_autograd(PyObject *tensor)
{
    if (as_integer(PyObject_GetAttr(forward_ad, names[DUAL_LEVEL])) >= 0 || PyErr_Occurred())
        return false;
    return is_false(PyObject_GetAttr(tensor, names[REQUIRES_GRAD])) ||
           (!PyErr_Occurred() && is_false(PyObject_CallNoArgs(is_grad_enabled)));
}

/* A storage may have been freed or shrunk under its views, or never have had memory. */
static bool lies_in_storage(PyObject *tensor, const ndm_view *view)
{
    uintptr_t low = 0, high = 0;
    PyObject *storage = ask(tensor, STORAGE);
    long long start = storage ? as_integer(ask(storage, DATA_PTR)) : -1;
    long long bytes = start > 0 ? as_integer(ask(storage, NBYTES)) : -1;
    Py_XDECREF(storage);
    find_span(view, &low, &high);
    return bytes > 0 && low >= (uintptr_t)start && high <= (uintptr_t)(start + bytes);
}

bool is_plain_torch(PyObject *tensor, const ndm_view *view)
{
    bool is_complex = view->dtype == NDM_C64 || view->dtype == NDM_C128, is_empty = false;
    for (int axis = 0; axis < view->rank; axis++)
        is_empty |= view->shape[axis] == 0;
    bool plain = is_false(ask(tensor, IS_NEG)) && (!is_complex || is_false(ask(tensor, IS_CONJ))) &&
                 is_outside_autograd(tensor) && (is_empty || lies_in_storage(tensor, view));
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
