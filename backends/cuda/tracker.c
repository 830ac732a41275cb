/* The tracker on CUDA. Each queue has an event, recorded behind its latest marked work. Each GPU
 * has a private stream, which is made to wait for all those events when someone asks: whatever
 * follows on it follows all marked work. Events outlive their streams, so a user's stream is never
 * touched after the call that used it. */
#include "backends/cuda/queue.h"
#include "src/core/error.h"

/* A host that runs ahead of the GPU allocates before its earlier frees have taken effect. */
enum { MAX_BYTES_AWAITING_REUSE = 256 << 20 };

cudaError_t ndmi_cuda_start_tracking(ndmi_cuda_queue *cuda)
{
    cudaError_t error = cudaEventCreateWithFlags(&cuda->mark, cudaEventDisableTiming);
    if (error)
        return error;
    pthread_mutex_lock(&cuda->gpu->lock);
    cuda->next = cuda->gpu->queues;
    cuda->gpu->queues = cuda;
    pthread_mutex_unlock(&cuda->gpu->lock);
    return cudaSuccess;
}

bool ndmi_cuda_stop_tracking(ndmi_cuda_queue *cuda)
{
    ndmi_gpu *gpu = cuda->gpu;
    if (!cuda->mark)
        return false;
    cudaStreamWaitEvent(gpu->after_marks, cuda->mark, 0);
    pthread_mutex_lock(&gpu->lock);
    ndmi_cuda_queue **link = &gpu->queues;
    while (*link != cuda)
        link = &(*link)->next;
    *link = cuda->next;
    bool was_last = !gpu->queues;
    pthread_mutex_unlock(&gpu->lock);
    cudaEventDestroy(cuda->mark);
    return was_last;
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
        cudaStreamWaitEvent(cuda->gpu->after_marks, cuda->mark, 0);
    cuda->marked_stream_id = stream_id;
    cudaEventRecord(cuda->mark, queue->stream);
    atomic_fetch_add(&cuda->gpu->marks_made, 1);
}

static cudaError_t gather_marks(ndmi_gpu *gpu)
{
    cudaError_t error = cudaSuccess;
    pthread_mutex_lock(&gpu->lock);
    for (const ndmi_cuda_queue *cuda = gpu->queues; cuda && !error; cuda = cuda->next)
        error = cudaStreamWaitEvent(gpu->after_marks, cuda->mark, 0);
    pthread_mutex_unlock(&gpu->lock);
    return error;
}

/* Unfinished work is no failure: it clears `*done`. */
static ndm_status query_status(cudaError_t error, bool *done)
{
    *done &= error != cudaErrorNotReady;
    return ndmi_cuda_status(error == cudaErrorNotReady ? cudaSuccess : error,
                            "following queued work");
}

/* What to do behind a GPU's marks. */
typedef struct task {
    cudaError_t (*run)(ndmi_gpu *, void *argument);
    void *argument;
    bool even_if_idle;
    bool ends_marks; /* if it succeeds, the marked work is over */
} task;

static ndm_status run_task(ndmi_gpu *gpu, const task *t, bool *idle)
{
    ndmi_visit_state saved;
    unsigned long long marks = atomic_load(&gpu->marks_made);
    if (!t->even_if_idle && marks == atomic_load(&gpu->marks_ended))
        return NDM_OK;
    NDMI_TRY(ndmi_gpu_enter(gpu, &saved));
    cudaError_t error = gather_marks(gpu);
    if (!error)
        error = t->run(gpu, t->argument);
    if (!error && t->ends_marks)
        atomic_store(&gpu->marks_ended, marks);
    ndm_status status = query_status(error, idle);
    ndmi_gpu_leave(gpu, &saved);
    return status;
}

/* On one GPU, or on each. One that was never opened has no marks. */
static ndm_status after_marks(int32_t ordinal, task t, bool *idle)
{
    for (ndmi_gpu *gpu = ndmi_gpu_first(); gpu; gpu = gpu->next)
        if (ordinal == gpu->ordinal || ordinal == NDMI_EVERY_DEVICE)
            NDMI_TRY(run_task(gpu, &t, idle));
    return NDM_OK;
}

static cudaError_t await(ndmi_gpu *gpu, void *mode)
{
    switch (*(ndmi_wait_mode *)mode) {
    case NDMI_ONLY_ASK: return cudaStreamQuery(gpu->after_marks);
    case NDMI_WAIT_FOR_MARKS: return cudaStreamSynchronize(gpu->after_marks);
    default: return ndmi_gpu_wait(gpu);
    }
}

static ndm_status settle(int32_t ordinal, ndmi_wait_mode mode, bool *idle)
{
    return after_marks(ordinal, (task){await, &mode, mode == NDMI_WAIT_FOR_DEVICE, true}, idle);
}

/* A graph cannot wait for work outside it: its launch must come after that. */
static cudaError_t hold_back(ndmi_gpu *gpu, void *stream)
{
    if (ndmi_cuda_is_capturing(stream))
        return cudaSuccess;
    cudaError_t error = cudaEventRecord(gpu->reached, gpu->after_marks);
    return error ? error : cudaStreamWaitEvent(stream, gpu->reached, 0);
}

static ndm_status order_stream(int32_t ordinal, void *stream)
{
    return after_marks(ordinal, (task){hold_back, stream}, &(bool){true});
}

static cudaError_t free_memory(ndmi_gpu *gpu, void *memory)
{
    cudaError_t error = ndmi_gpu_free(gpu, memory, gpu->after_marks);
    return error ? error : cudaEventRecord(gpu->retired, gpu->after_marks);
}

static void retire(int32_t ordinal, void *memory, int64_t bytes)
{
    ndmi_gpu *gpu = ndmi_gpu_find(ordinal);
    run_task(gpu, &(task){free_memory, memory, .even_if_idle = true}, &(bool){true});
    atomic_fetch_add(&gpu->bytes_to_reuse, bytes);
    atomic_fetch_add(&gpu->bytes_to_shed, bytes);
}

static bool was_opened(int32_t ordinal)
{
    return (ordinal == NDMI_EVERY_DEVICE ? ndmi_gpu_first() : ndmi_gpu_find(ordinal)) != NULL;
}

static bool retires_at_once(int32_t ordinal) { return ndmi_gpu_find(ordinal)->pool != NULL; }

/* The pool reuses what a stream has been made to wait for. It merges neighbouring frees, and dates
 * them by the later one, so one wait does not serve a second allocation. The host does not wait. */
static void reuse_retired(ndmi_queue *queue)
{
    ndmi_gpu *gpu = ((ndmi_cuda_queue *)queue)->gpu;
    if (atomic_load(&gpu->bytes_to_reuse) < MAX_BYTES_AWAITING_REUSE)
        return;
    if (cudaEventQuery(gpu->retired) == cudaSuccess)
        atomic_store(&gpu->bytes_to_reuse, 0);
    else
        cudaStreamWaitEvent(queue->stream, gpu->retired, 0);
}

static void shed_retired(ndmi_queue *queue)
{
    ndmi_gpu *gpu = ((ndmi_cuda_queue *)queue)->gpu;
    if ((uint64_t)atomic_load(&gpu->bytes_to_shed) <= gpu->kept_bytes)
        return;
    atomic_store(&gpu->bytes_to_shed, 0);
    cudaEventSynchronize(gpu->retired);
    ndmi_gpu_trim(gpu, gpu->kept_bytes);
}

/* The legacy stream counts as captured while a stream that it waits for is, and using it then would
 * spoil that capture. Its event gets no handle. */
static bool is_legacy(cudaStream_t stream) { return !stream || stream == cudaStreamLegacy; }

static ndm_status record_event(ndmi_queue *queue, ndm_event *event)
{
    cudaEvent_t handle = NULL;
    if (event->captured && is_legacy(queue->stream))
        return NDM_OK;
    NDMI_TRY(ndmi_cuda_status(cudaEventCreateWithFlags(&handle, cudaEventDisableTiming),
                              "creating an event"));
    event->handle = handle;
    return ndmi_cuda_status(cudaEventRecord(handle, queue->stream), "marking the stream");
}

static ndm_status order_event(ndmi_queue *queue, const ndm_event *event)
{
    if (!event->handle || (event->captured && is_legacy(queue->stream)))
        return NDM_OK;
    return ndmi_cuda_status(cudaStreamWaitEvent(queue->stream, event->handle, 0),
                            "ordering the stream");
}

static ndm_status settle_event(const ndm_event *event, bool waits, bool *done)
{
    const ndmi_gpu *gpu = ndmi_gpu_find(event->device);
    ndmi_visit_state saved;
    NDMI_TRY(ndmi_gpu_enter(gpu, &saved));
    ndm_status status = query_status(
        waits ? cudaEventSynchronize(event->handle) : cudaEventQuery(event->handle), done);
    ndmi_gpu_leave(gpu, &saved);
    return status;
}

static void free_event(ndm_event *event)
{
    const ndmi_gpu *gpu = ndmi_gpu_find(event->device);
    ndmi_visit_state saved;
    if (ndmi_gpu_enter(gpu, &saved) != NDM_OK)
        return;
    cudaEventDestroy(event->handle);
    ndmi_gpu_leave(gpu, &saved);
}

const ndmi_tracker ndmi_cuda_tracker = {
    .mark = mark,
    .settle = settle,
    .order_stream = order_stream,
    .retire = retire,
    .was_opened = was_opened,
    .retires_at_once = retires_at_once,
    .reuse_retired = reuse_retired,
    .shed_retired = shed_retired,
    .record_event = record_event,
    .order_event = order_event,
    .settle_event = settle_event,
    .free_event = free_event,
};
