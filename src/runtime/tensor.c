/* The life of an owning tensor. */
#include "src/runtime/tensor.h"

#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/runtime/backend.h"

#include <pthread.h>
#include <stdlib.h>

/* Each deferred tensor counts as at least the second, which also bounds their number. */
enum { MAX_DEFERRED_BYTES = 256 << 20, MIN_CHARGE = 64 << 10 };

static atomic_long tensor_count;

static pthread_mutex_t deferred_lock = PTHREAD_MUTEX_INITIALIZER;
static ndm_tensor *deferred;
static _Atomic int64_t deferred_bytes;

bool ndmi_tensors_exist(void) { return atomic_load(&tensor_count) > 0; }

ndm_status ndmi_tensor_new(ndm_tensor **out, const ndm_view *view)
{
    *out = malloc(sizeof **out);
    if (!*out)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a tensor");
    **out = (ndm_tensor){.view = *view, .references = 1};
    atomic_fetch_add(&tensor_count, 1);
    return NDM_OK;
}

const ndm_view *ndm_tensor_view(const ndm_tensor *tensor) { return tensor ? &tensor->view : NULL; }

ndm_tensor *ndm_tensor_retain(ndm_tensor *tensor)
{
    if (tensor)
        atomic_fetch_add(&tensor->references, 1);
    return tensor;
}

/* The GPU whose work may use the tensor. Any may use pinned or managed memory. */
static int32_t device_of(const ndm_tensor *tensor)
{
    bool is_shared = tensor->view.memory == NDM_HOST || tensor->is_managed;
    return is_shared ? NDMI_EVERY_DEVICE : tensor->view.device;
}

static int64_t bytes_of(const ndm_tensor *tensor)
{
    return ndm_view_count(&tensor->view) * ndmi_width(tensor->view.dtype);
}

/* Our own host memory is pageable, so calls are done with it when they return. */
static ndm_status settle(const ndm_tensor *tensor, ndmi_wait_mode mode, bool *idle)
{
    const ndmi_tracker *tracker = ndmi_device_tracker();
    *idle = true;
    if (!tracker || (tensor->view.memory == NDM_HOST && !tensor->give_back))
        return NDM_OK;
    return tracker->settle(device_of(tensor), mode, idle);
}

static void destroy(ndm_tensor *tensor)
{
    if (tensor->give_back)
        tensor->give_back(tensor->owner);
    else if (tensor->view.memory == NDM_HOST)
        ndmi_host_backend()->release(NULL, tensor->view.data);
    else if (tensor->view.data)
        ndmi_device_tracker()->retire(tensor->view.device, tensor->view.data, bytes_of(tensor));
    free(tensor);
}

/* An export's consumer may have queued work on streams that we know nothing of. */
static bool must_defer(const ndm_tensor *tensor)
{
    const ndmi_tracker *tracker = ndmi_device_tracker();
    if (!tracker || tensor->view.memory == NDM_HOST || !tracker->was_opened(device_of(tensor)))
        return false;
    return tensor->exported ||
           (!tensor->give_back && !tracker->retires_at_once(tensor->view.device));
}

/* Capped, since a broadcast view can claim any size. */
static int64_t charge_for(const ndm_tensor *tensor)
{
    return ndmi_min(ndmi_max(bytes_of(tensor), MIN_CHARGE), MAX_DEFERRED_BYTES);
}

void ndm_tensor_release(ndm_tensor *tensor)
{
    if (!tensor || atomic_fetch_sub(&tensor->references, 1) != 1)
        return;
    if (must_defer(tensor)) {
        pthread_mutex_lock(&deferred_lock);
        tensor->next_deferred = deferred;
        deferred = tensor;
        deferred_bytes += charge_for(tensor);
        pthread_mutex_unlock(&deferred_lock);
    } else {
        if (tensor->give_back)
            settle(tensor, NDMI_WAIT_FOR_MARKS, &(bool){true});
        destroy(tensor);
    }
    atomic_fetch_sub(&tensor_count, 1);
}

bool ndmi_deferred_tensors_exist(void) { return atomic_load(&deferred_bytes) > 0; }

static ndm_tensor *take_deferred(int32_t device)
{
    ndm_tensor *taken = NULL;
    pthread_mutex_lock(&deferred_lock);
    for (ndm_tensor **link = &deferred, *tensor = NULL; (tensor = *link);) {
        if (device != NDMI_EVERY_DEVICE && device_of(tensor) != NDMI_EVERY_DEVICE &&
            device_of(tensor) != device) {
            link = &tensor->next_deferred;
            continue;
        }
        *link = tensor->next_deferred;
        tensor->next_deferred = taken;
        taken = tensor;
        deferred_bytes -= charge_for(tensor);
    }
    pthread_mutex_unlock(&deferred_lock);
    return taken;
}

void ndmi_free_deferred_tensors(int32_t device)
{
    int32_t waited_for = NDMI_CURRENT_DEVICE; /* which is no tensor's */
    for (ndm_tensor *tensor = take_deferred(device), *next = NULL; tensor; tensor = next) {
        next = tensor->next_deferred;
        if (device_of(tensor) != waited_for)
            settle(tensor, NDMI_WAIT_FOR_DEVICE, &(bool){true});
        waited_for = device_of(tensor);
        destroy(tensor);
    }
}

void ndmi_bound_deferred_tensors(void)
{
    if (atomic_load(&deferred_bytes) >= MAX_DEFERRED_BYTES)
        ndmi_free_deferred_tensors(NDMI_EVERY_DEVICE);
}

ndm_status ndm_tensor_wait(const ndm_tensor *tensor)
{
    bool idle = false;
    if (!tensor)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: tensor is NULL", __func__);
    return ndmi_blame(__func__, settle(tensor, NDMI_WAIT_FOR_MARKS, &idle));
}

int32_t ndm_tensor_is_idle(const ndm_tensor *tensor)
{
    bool idle = true;
    /* A device that has failed runs nothing more. */
    return !tensor || settle(tensor, NDMI_ONLY_ASK, &idle) != NDM_OK || idle;
}

ndm_status ndm_tensor_order_stream(const ndm_tensor *tensor, void *stream)
{
    const ndmi_tracker *tracker = ndmi_device_tracker();
    if (!tensor || !tracker || device_of(tensor) == NDMI_EVERY_DEVICE)
        return ndmi_blame(__func__, ndm_tensor_wait(tensor));
    return ndmi_blame(__func__, tracker->order_stream(tensor->view.device, stream));
}
