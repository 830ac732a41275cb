/* Hands the operands of asynchronous calls to _held.py, and gives it events to follow them by. */
#include "binding.h"

static const char event_capsule[] = "ndmove.event";

static PyObject *queues; /* _held.queues, a dict that is empty while nothing is held */

bool init_held(void) { return (queues = PyObject_GetAttrString(held_module, "queues")) != NULL; }

bool release_finished(void)
{
    return PyDict_Size(queues) == 0 ||
           returned(PyObject_CallMethod(held_module, "release_finished", NULL));
}

/* The library follows the work on its own tensors, and PyTorch reuses memory in stream order. */
bool needs_holding(const operand *taken, void *stream)
{
    if (taken->kind == TORCH && taken->device != HOST && taken->stream == stream)
        return false;
    return taken->kind != NUMBER && taken->kind != OWN && ndm_view_count(taken->view) > 0;
}

static bool append_operand(PyObject *list, const operand *taken)
{
    uintptr_t low = 0, high = 0;
    find_span(taken->view, &low, &high);
    PyObject *entry = Py_BuildValue(
        "OO(KKO)", taken->array, taken->capsule ? taken->capsule : Py_None, (unsigned long long)low,
        (unsigned long long)high, taken->role == DESTINATION ? Py_True : Py_False);
    bool appended = entry && PyList_Append(list, entry) == 0;
    Py_XDECREF(entry);
    return appended;
}

static PyObject *list_operands(const operand *operands, Py_ssize_t count,
                               bool (*is_listed)(const operand *, void *), void *stream)
{
    PyObject *list = PyList_New(0);
    for (const operand *each = operands; list && each < operands + count; each++)
        if (is_listed(each, stream) && !append_operand(list, each))
            Py_CLEAR(list);
    return list;
}

static void free_event(PyObject *capsule)
{
    ndm_event_free(PyCapsule_GetPointer(capsule, event_capsule));
}

bool hold_operands(const operand *operands, Py_ssize_t count, void *stream, ndm_event *done)
{
    PyObject *event = PyCapsule_New(done, event_capsule, free_event);
    PyObject *list = event ? list_operands(operands, count, needs_holding, stream) : NULL;
    bool held = list && returned(PyObject_CallMethod(held_module, "hold", "NOO",
                                                     PyLong_FromVoidPtr(stream), event, list));
    if (!held) /* the operands are about to be dropped */
        WITHOUT_GIL(ndm_event_wait(done));
    if (!event)
        ndm_event_free(done);
    Py_XDECREF(list);
    Py_XDECREF(event);
    return held;
}

static bool is_host_array(const operand *taken, void *stream)
{
    return taken->device == HOST && needs_holding(taken, stream);
}

bool await_host_operands(const operand *operands, Py_ssize_t count, bool in_stream_order,
                         void *stream)
{
    if (PyDict_Size(queues) == 0)
        return true;
    PyObject *list = list_operands(operands, count, is_host_array, stream);
    bool fine = list && (PyList_Size(list) == 0 ||
                         returned(PyObject_CallMethod(held_module, "await_conflicts", "ON", list,
                                                      in_stream_order ? PyLong_FromVoidPtr(stream)
                                                                      : Py_NewRef(Py_None))));
    Py_XDECREF(list);
    return fine;
}

PyObject *py_event_is_done(PyObject *module, PyObject *event)
{
    const ndm_event *done = PyCapsule_GetPointer(event, event_capsule);
    (void)module;
    return done ? PyBool_FromLong(ndm_event_is_done(done)) : NULL;
}

PyObject *py_event_wait(PyObject *module, PyObject *event)
{
    const ndm_event *done = PyCapsule_GetPointer(event, event_capsule);
    ndm_status status = NDM_OK;
    (void)module;
    if (!done)
        return NULL;
    WITHOUT_GIL(status = ndm_event_wait(done));
    return succeeded(status) ? Py_NewRef(Py_None) : NULL;
}
