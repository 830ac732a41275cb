/* Contexts, which each thread has its own of, and the operands of calls that are still running. */
#include "binding.h"

static const char capsule_name[] = "ndmove.context";

static void close_context(PyObject *capsule)
{
    ndm_close(PyCapsule_GetPointer(capsule, capsule_name));
}

/* A borrowed dict from backend strings to contexts. It goes when the thread does. */
static PyObject *thread_contexts(void)
{
    PyObject *state = PyThreadState_GetDict();
    if (!state)
        return PyErr_NoMemory();
    PyObject *contexts = PyDict_GetItemString(state, capsule_name);
    if (contexts)
        return contexts;
    contexts = PyDict_New();
    bool stored = contexts && PyDict_SetItemString(state, capsule_name, contexts) == 0;
    Py_XDECREF(contexts);
    return stored ? contexts : NULL;
}

/* Files a new context under its full name, so that "auto" and "cuda:0" come to share one. */
static PyObject *open_context(PyObject *contexts, const char *backend)
{
    ndm_context *ctx = NULL;
    ndm_status status = NDM_OK;
    char name[32];
    WITHOUT_GIL(status = ndm_open(&ctx, backend));
    if (!succeeded(status))
        return NULL;
    PyOS_snprintf(name, sizeof name, "%s:%d", ndm_context_backend(ctx), ndm_context_device(ctx));
    PyObject *known = PyDict_GetItemString(contexts, name);
    PyObject *capsule = known ? Py_NewRef(known) : PyCapsule_New(ctx, capsule_name, close_context);
    if (known || !capsule)
        ndm_close(ctx);
    bool stored = capsule && PyDict_SetItemString(contexts, name, capsule) == 0 &&
                  PyDict_SetItemString(contexts, backend ? backend : "(default)", capsule) == 0;
    Py_XDECREF(capsule);
    return stored ? capsule : NULL;
}

ndm_context *context_named(const char *backend)
{
    PyObject *contexts = thread_contexts();
    if (!contexts)
        return NULL;
    PyObject *capsule = PyDict_GetItemString(contexts, backend ? backend : "(default)");
    if (!capsule)
        capsule = open_context(contexts, backend);
    return capsule ? PyCapsule_GetPointer(capsule, capsule_name) : NULL;
}

ndm_context *context_for(const operand *operands, Py_ssize_t count)
{
    char name[32] = "cpu:0";
    for (Py_ssize_t k = count - 1; k >= 0; k--)
        if (operands[k].view.memory == NDM_CUDA)
            PyOS_snprintf(name, sizeof name, "cuda:%d", operands[k].view.device);
    return context_named(name);
}

/* Shared by all threads, under the GIL. A GPU that is never idle gives no chance to let go of
 * these, so past either limit a call waits. */
enum { MOST_KEPT = 1024, MOST_KEPT_MIB = 4096 };
static ndm_tensor *kept[MOST_KEPT];
static int kept_count;
static double kept_mib;

/* Releasing lets other threads in, so the tensor leaves the list first. */
static void release_newest(void)
{
    ndm_tensor *tensor = kept[--kept_count];
    if (kept_count == 0)
        kept_mib = 0;
    release_tensor(tensor);
}

/* A tensor stays listed during the wait, where another thread's sync() will find it. */
static void release_kept(void)
{
    while (kept_count > 0) {
        ndm_tensor *tensor = ndm_tensor_retain(kept[kept_count - 1]);
        WITHOUT_GIL(ndm_tensor_wait(tensor));
        if (kept_count > 0 && kept[kept_count - 1] == tensor)
            release_newest();
        release_tensor(tensor);
    }
}

void keep_until_done(operand *taken)
{
    bool held_already = false;
    if (!taken->tensor)
        return;
    while (kept_count == MOST_KEPT || kept_mib > MOST_KEPT_MIB)
        release_kept();
    for (int k = kept_count - 1; k >= 0 && !held_already; k--)
        held_already = ndm_tensor_view(kept[k])->data == taken->view.data;
    if (!held_already)
        kept_mib += (double)ndm_view_count(&taken->view) *
                    (double)ndm_dtype_size(taken->view.dtype) / (1 << 20);
    kept[kept_count++] = taken->tensor;
    taken->tensor = NULL;
}

void release_finished(void)
{
    while (kept_count > 0 && ndm_tensor_is_idle(kept[kept_count - 1]))
        release_newest();
}

PyObject *sync_all(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    release_kept();
    PyObject *contexts = thread_contexts(), *capsules = contexts ? PyDict_Values(contexts) : NULL;
    if (!capsules)
        return NULL;
    bool fine = true;
    for (Py_ssize_t k = 0; k < PyList_Size(capsules); k++) {
        ndm_context *ctx = PyCapsule_GetPointer(PyList_GetItem(capsules, k), capsule_name);
        ndm_status status = NDM_OK;
        WITHOUT_GIL(status = ndm_sync(ctx));
        fine = fine && succeeded(status);
    }
    Py_DECREF(capsules);
    return fine ? Py_NewRef(Py_None) : NULL;
}
