/* The ledger on CUDA. Each queue has an event, recorded behind its latest marked work. Each device
 * has a private stream, which is made to wait for all those events when someone asks: whatever
 * follows on it follows all marked work. Events outlive their streams, so a user's stream is never
 * touched after the call that used it. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "src/error.h"

#include <pthread.h>
#include <stdlib.h>

/* Lasts as long as the process, like the device's primary context. */
struct ndmi_cuda_device {
    struct ndmi_cuda_device *next;
    int32_t ordinal;
    void *driver_context;
    cudaStream_t after_marks;
    cudaEvent_t reached;
    ndmi_cuda_queue *queues;
};
typedef struct ndmi_cuda_device device;

/* Guards both kinds of list. Never held while waiting. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static device *devices;

static cudaError_t add_device(const ndmi_cuda_queue *cuda)
{
    device *added = malloc(sizeof *added);
    if (!added)
        return cudaErrorMemoryAllocation;
    *added = (device){devices, cuda->base.device, cuda->driver_context};
    cudaError_t error = cudaStreamCreateWithFlags(&added->after_marks, cudaStreamNonBlocking);
    if (!error && (error = cudaEventCreateWithFlags(&added->reached, cudaEventDisableTiming)))
        cudaStreamDestroy(added->after_marks);
    if (error)
        free(added);
    else
        devices = added;
    return error;
}

cudaError_t ndmi_cuda_join_ledger(ndmi_cuda_queue *cuda)
{
    cudaError_t error = cudaEventCreateWithFlags(&cuda->mark, cudaEventDisableTiming);
    if (error)
        return error;
    pthread_mutex_lock(&lock);
    device *own = devices;
    while (own && own->ordinal != cuda->base.device)
        own = own->next;
    if (!own && !(error = add_device(cuda)))
        own = devices;
    if (own) {
        cuda->ledger = own;
        cuda->next = own->queues;
        own->queues = cuda;
    }
    pthread_mutex_unlock(&lock);
    return error;
}

void ndmi_cuda_leave_ledger(ndmi_cuda_queue *cuda)
{
    if (cuda->ledger) {
        cudaStreamWaitEvent(cuda->ledger->after_marks, cuda->mark, 0);
        pthread_mutex_lock(&lock);
        ndmi_cuda_queue **link = &cuda->ledger->queues;
        while (*link != cuda)
            link = &(*link)->next;
        *link = cuda->next;
        pthread_mutex_unlock(&lock);
    }
    if (cuda->mark)
        cudaEventDestroy(cuda->mark);
}

/* Captured work does not run now. A mark on another stream says nothing about the last one, so
 * that is handed to the private stream first. */
static void mark(ndmi_queue *queue)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    unsigned long long stream_id = 0;
    if (queue->backend->is_capturing(queue))
        return;
    cudaStreamGetId(queue->stream, &stream_id);
    if (stream_id != cuda->marked_stream_id)
        cudaStreamWaitEvent(cuda->ledger->after_marks, cuda->mark, 0);
    cuda->marked_stream_id = stream_id;
    cudaEventRecord(cuda->mark, queue->stream);
}

static cudaError_t gather_marks(const device *own)
{
    cudaError_t error = cudaSuccess;
    pthread_mutex_lock(&lock);
    for (const ndmi_cuda_queue *cuda = own->queues; cuda && !error; cuda = cuda->next)
        error = cudaStreamWaitEvent(own->after_marks, cuda->mark, 0);
    pthread_mutex_unlock(&lock);
    return error;
}

/* Runs `action` behind the marks of a device, or of each. One that was never opened has none. */
static ndm_status after_marks(int32_t ordinal, cudaError_t (*action)(const device *, void *),
                              void *argument)
{
    pthread_mutex_lock(&lock);
    const device *own = devices; /* new ones go in front, so the rest of the list is fixed */
    pthread_mutex_unlock(&lock);
    for (; own; own = own->next) {
        ndmi_cuda_visit visit;
        if (ordinal != own->ordinal && ordinal != NDMI_EVERY_DEVICE)
            continue;
        NDMI_TRY(ndmi_cuda_begin_visit(&visit, own->driver_context));
        cudaError_t error = gather_marks(own);
        ndm_status status =
            ndmi_cuda_status(error ? error : action(own, argument), "following queued work");
        ndmi_cuda_end_visit(&visit);
        NDMI_TRY(status);
    }
    return NDM_OK;
}

static cudaError_t ask(const device *own, void *idle)
{
    cudaError_t error = cudaStreamQuery(own->after_marks);
    *(bool *)idle &= error != cudaErrorNotReady;
    return error == cudaErrorNotReady ? cudaSuccess : error;
}

static cudaError_t wait(const device *own, void *patience)
{
    return *(ndmi_patience *)patience == NDMI_WAIT_FOR_DEVICE
               ? cudaDeviceSynchronize()
               : cudaStreamSynchronize(own->after_marks);
}

static ndm_status settle(int32_t ordinal, ndmi_patience patience, bool *idle)
{
    return patience == NDMI_ONLY_ASK ? after_marks(ordinal, ask, idle)
                                     : after_marks(ordinal, wait, &patience);
}

/* A graph cannot wait for work outside it: its launch must come after that. */
static cudaError_t hold_back(const device *own, void *stream)
{
    if (ndmi_cuda_is_capturing(stream))
        return cudaSuccess;
    cudaError_t error = cudaEventRecord(own->reached, own->after_marks);
    return error ? error : cudaStreamWaitEvent(stream, own->reached, 0);
}

static ndm_status order_stream(int32_t ordinal, void *stream)
{
    return after_marks(ordinal, hold_back, stream);
}

static cudaError_t free_memory(const device *own, void *memory)
{
    return cudaFreeAsync(memory, own->after_marks);
}

static void retire(int32_t ordinal, void *memory) { after_marks(ordinal, free_memory, memory); }

const ndmi_ledger ndmi_cuda_ledger = {mark, settle, order_stream, retire};
