/* The process's contexts. A call borrows one that is free, so there are as many as calls have run
 * at once. None belongs to a thread: a thread's exit has nothing to close, and loses no bad index.
 */
#include "binding.h"

#include <pthread.h>
#include <string.h>

/* The list only grows, and changes under the GIL. */
struct loan {
    struct loan *next;
    ndm_context *ctx;
    int device;
    bool is_lent;
    int32_t threads;        /* for its next call */
    pthread_mutex_t in_use; /* held without the GIL, for sync() and exit to wait on */
};

static loan *contexts;
static int32_t thread_setting;
static PyObject *named_devices; /* a dict, for the names whose meaning never changes */

/* The parent's GPUs are of no use, and its other threads may have been in mid-call. */
static void forget_contexts(void) { contexts = NULL; }

/* A daemon thread may still be in a call, and the libraries are about to be torn down. */
static void stop_contexts(void)
{
    for (loan *each = contexts; each; each = each->next)
        pthread_mutex_lock(&each->in_use);
}

bool init_contexts(void)
{
    if (pthread_atfork(NULL, NULL, forget_contexts) != 0 || Py_AtExit(stop_contexts) != 0)
        return PyErr_Format(PyExc_RuntimeError,
                            "ndmove cannot register its fork and exit handlers");
    return (named_devices = PyDict_New()) != NULL;
}

static loan *open_context(const char *backend)
{
    ndm_context *ctx = NULL;
    ndm_status status = NDM_OK;
    WITHOUT_GIL(status = ndm_open(&ctx, backend));
    if (!succeeded(status))
        return NULL;
    loan *added = malloc(sizeof *added), **link = &contexts;
    if (!added) {
        ndm_close(ctx);
        return (loan *)PyErr_NoMemory();
    }
    bool on_host = strcmp(ndm_context_backend(ctx), "cpu") == 0;
    *added = (loan){NULL, ctx, on_host ? HOST : ndm_context_device(ctx),
                    .in_use = PTHREAD_MUTEX_INITIALIZER};
    while (*link)
        link = &(*link)->next;
    return *link = added;
}

loan *borrow_context(int device)
{
    char backend[32] = "cpu";
    loan *lent = contexts;
    while (lent && (lent->device != device || lent->is_lent))
        lent = lent->next;
    if (!lent && device != HOST)
        PyOS_snprintf(backend, sizeof backend, "cuda:%d", device);
    if (!lent && !(lent = open_context(backend)))
        return NULL;
    lent->is_lent = true;
    lent->threads = thread_setting;
    return lent;
}

ndm_context *enter_context(loan *lent)
{
    pthread_mutex_lock(&lent->in_use);
    ndm_set_threads(lent->ctx, lent->threads);
    return lent->ctx;
}

/* The context keeps neither the stream, which its owner may destroy, nor the call's allocator. */
void leave_context(loan *lent)
{
    ndm_set_stream(lent->ctx, NULL);
    ndm_set_allocator(lent->ctx, NULL);
    pthread_mutex_unlock(&lent->in_use);
}

void return_context(loan *lent) { lent->is_lent = false; }

bool current_gpu(int *device) { return succeeded(ndm_current_device("cuda", device)); }

/* The current GPU if it can be opened, else the host. */
static int best_device(void)
{
    int device = HOST;
    loan *lent = ndm_current_device("cuda", &device) == NDM_OK ? borrow_context(device) : NULL;
    PyErr_Clear();
    if (!lent)
        return HOST;
    return_context(lent);
    return device;
}

static bool find_named_device(const char *name, int *device)
{
    PyObject *known = PyDict_GetItemString(named_devices, name);
    if (known) {
        *device = (int)PyLong_AsLong(known);
        return true;
    }
    loan *opened = open_context(name);
    PyObject *number = opened ? PyLong_FromLong(*device = opened->device) : NULL;
    bool stored = number && PyDict_SetItemString(named_devices, name, number) == 0;
    Py_XDECREF(number);
    return stored;
}

static bool find_device(const char *name, int near, int *device)
{
    bool is_auto = strcmp(name, "auto") == 0;
    if (!is_auto && strcmp(name, "cuda") != 0)
        return find_named_device(name, device);
    if (near == HOST && !is_auto)
        return current_gpu(device);
    *device = near == HOST ? best_device() : near;
    return true;
}

bool choose_device(PyObject *object, int near, int *device)
{
    if (!object || object == Py_None) {
        const char *setting = near == HOST ? getenv("NDM_BACKEND") : NULL;
        return find_device(setting && *setting ? setting : "auto", near, device);
    }
    PyObject *name = PyObject_CallMethod(names_module, "device_name", "(O)", object);
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;
    bool found = text && find_device(text, near, device);
    Py_XDECREF(name);
    return found;
}

static bool is_first_on_its_device(const loan *context)
{
    const loan *first = contexts;
    while (first->device != context->device)
        first = first->next;
    return first == context;
}

static ndm_status use_alone(loan *context, ndm_status (*function)(ndm_context *))
{
    pthread_mutex_lock(&context->in_use);
    ndm_status status = function(context->ctx);
    pthread_mutex_unlock(&context->in_use);
    return status;
}

/* Waits for each GPU, since calls and replays of graphs may be on any of its streams. Then runs
 * `function` on every context, and raises the first failure. */
static PyObject *settle_contexts(ndm_status (*function)(ndm_context *))
{
    ndm_status status = NDM_OK;
    for (loan *each = contexts; each && status == NDM_OK; each = each->next)
        if (is_first_on_its_device(each))
            WITHOUT_GIL(status = ndm_wait_device(each->ctx));
    bool fine = succeeded(status) && release_finished();
    for (loan *each = contexts; each; each = each->next) {
        WITHOUT_GIL(status = use_alone(each, function));
        fine = fine && succeeded(status);
    }
    return fine ? Py_NewRef(Py_None) : NULL;
}

PyObject *py_sync(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return settle_contexts(ndm_sync);
}

/* A context that another thread is using is left for a later look. */
bool has_bad_index(void)
{
    bool found = false;
    for (loan *each = contexts; each && !found; each = each->next) {
        if (pthread_mutex_trylock(&each->in_use) == 0) {
            found = ndm_has_bad_index(each->ctx);
            pthread_mutex_unlock(&each->in_use);
        }
    }
    return found;
}

PyObject *py_has_bad_index(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return PyBool_FromLong(has_bad_index());
}

PyObject *py_trim(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    return settle_contexts(ndm_trim);
}

PyObject *py_set_threads(PyObject *module, PyObject *threads)
{
    int32_t count = 0;
    (void)module;
    if (threads != Py_None && !read_int32(threads, "threads", &count))
        return NULL;
    if ((threads != Py_None && count < 1) || count > NDM_MAX_THREADS)
        return PyErr_Format(PyExc_ValueError,
                            "threads is %d: give 1 to %d, or None for the default", count,
                            NDM_MAX_THREADS);
    thread_setting = count;
    return Py_NewRef(Py_None);
}

PyObject *py_get_threads(PyObject *module, PyObject *unused)
{
    int32_t count = 0;
    (void)module, (void)unused;
    loan *lent = adopt_torch_threads() ? borrow_context(HOST) : NULL;
    if (!lent)
        return NULL;
    WITHOUT_GIL(count = ndm_context_threads(enter_context(lent)); leave_context(lent));
    return_context(lent);
    return PyLong_FromLong(count);
}
