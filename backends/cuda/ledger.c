/* The ledger on CUDA. Each queue has an event, recorded behind its latest marked work. Each device
 * has a private stream, which is made to wait for all those events when someone asks: whatever
 * follows on it follows all marked work. Events outlive their streams, so a user's stream is never
 * touched after the call that used it. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "src/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Lasts as long as the process, like the device's primary context. */
struct ndmi_cuda_device {
    struct ndmi_cuda_device *next;
    int32_t ordinal;
    void *driver_context;
    cudaStream_t after_marks;
    cudaEvent_t reached;
    ndmi_cuda_queue *queues;
    atomic_ullong marks_made, marks_ended; /* while equal, there is nothing to follow */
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
    atomic_fetch_add(&cuda->ledger->marks_made, 1);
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

/* What to do behind a device's marks. */
typedef struct errand {
    cudaError_t (*run)(const device *, void *argument);
    void *argument;
    bool even_if_idle;
    bool ends_marks; /* if it succeeds, the marked work is over */
} errand;

static ndm_status run_errand(device *own, const errand *task, bool *idle)
{
    ndmi_cuda_visit visit;
    unsigned long long marks = atomic_load(&own->marks_made);
    if (!task->even_if_idle && marks == atomic_load(&own->marks_ended))
        return NDM_OK;
    NDMI_TRY(ndmi_cuda_begin_visit(&visit, own->driver_context));
    cudaError_t error = gather_marks(own);
    if (!error)
        error = task->run(own, task->argument);
    if (!error && task->ends_marks)
        atomic_store(&own->marks_ended, marks);
    *idle &= error != cudaErrorNotReady;
    ndm_status status =
        ndmi_cuda_status(error == cudaErrorNotReady ? cudaSuccess : error, "following queued work");
    ndmi_cuda_end_visit(&visit);
    return status;
}

/* On one device, or on each. One that was never opened has no marks. */
static ndm_status after_marks(int32_t ordinal, errand task, bool *idle)
{
    pthread_mutex_lock(&lock);
    device *own = devices; /* new ones go in front, so the rest of the list is fixed */
    pthread_mutex_unlock(&lock);
    for (; own; own = own->next)
        if (ordinal == own->ordinal || ordinal == NDMI_EVERY_DEVICE)
            NDMI_TRY(run_errand(own, &task, idle));
    return NDM_OK;
}

static cudaError_t await(const device *own, void *patience)
{
    switch (*(ndmi_patience *)patience) {
    case NDMI_ONLY_ASK: return cudaStreamQuery(own->after_marks);
    case NDMI_WAIT_FOR_MARKS: return cudaStreamSynchronize(own->after_marks);
    default: return cudaDeviceSynchronize();
    }
}

static ndm_status settle(int32_t ordinal, ndmi_patience patience, bool *idle)
{
    return after_marks(ordinal, (errand){await, &patience, patience == NDMI_WAIT_FOR_DEVICE, true},
                       idle);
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
    return after_marks(ordinal, (errand){hold_back, stream}, &(bool){true});
}

static cudaError_t free_memory(const device *own, void *memory)
{
    return cudaFreeAsync(memory, own->after_marks);
}

static void retire(int32_t ordinal, void *memory)
{
    after_marks(ordinal, (errand){free_memory, memory, .even_if_idle = true}, &(bool){true});
}

const ndmi_ledger ndmi_cuda_ledger = {mark, settle, order_stream, retire};
