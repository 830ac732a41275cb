/* What all contexts on one GPU share. It lasts as long as the process, like the GPU's primary
 * context, because tensors and events outlive the contexts that made them. */
#ifndef NDMI_CUDA_GPU_H
#define NDMI_CUDA_GPU_H

#include "src/runtime/backend.h"

#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdatomic.h>

typedef struct ndmi_gpu {
    struct ndmi_gpu *next;
    int32_t ordinal;
    void *driver_context;
    void *_Atomic token; /* a byte for ndmi_gpu_wait to free, taken while there is room for one */

    cudaMemPool_t pool;                 /* NULL on a card that has none */
    uint64_t kept_bytes;                /* the most unused memory that the pool keeps past a wait */
    _Atomic uint64_t release_threshold; /* as last told to the pool */

    pthread_mutex_t lock; /* guards `queues`, and is never held while waiting */
    struct ndmi_cuda_queue *queues;
    cudaStream_t after_marks;     /* what is queued here follows all marked work */
    cudaEvent_t reached, retired; /* on that stream: for a consumer, and behind the last free */
    atomic_ullong marks_made, marks_ended;         /* while equal, there is nothing to follow */
    _Atomic int64_t bytes_to_reuse, bytes_to_shed; /* retired since the last reuse, and shed */
} ndmi_gpu;

/* Gives the record of a GPU, and makes it if need be. */
ndm_status ndmi_gpu_open(ndmi_gpu **gpu, int32_t ordinal);

/* The head of the list of opened GPUs. New ones go in front, so the rest never changes. */
ndmi_gpu *ndmi_gpu_first(void);

/* NULL if it was never opened. */
ndmi_gpu *ndmi_gpu_find(int32_t ordinal);

/* Makes the GPU current, in a mode in which waiting and allocating harm no capture on any thread.
 */
ndm_status ndmi_gpu_enter(const ndmi_gpu *gpu, ndmi_visit_state *saved);
void ndmi_gpu_leave(const ndmi_gpu *gpu, const ndmi_visit_state *saved);

/* The rest need the GPU to have been entered. */

/* Waits for all of its streams. */
cudaError_t ndmi_gpu_wait(ndmi_gpu *gpu);

/* In the order of `stream`. Without a pool, freeing waits for the whole GPU. */
cudaError_t ndmi_gpu_alloc(ndmi_gpu *gpu, size_t bytes, cudaStream_t stream, void **memory);
cudaError_t ndmi_gpu_free(ndmi_gpu *gpu, void *memory, cudaStream_t stream);

/* Gives the pool's unused memory back to the driver, but for about `kept_bytes`. */
cudaError_t ndmi_gpu_trim(ndmi_gpu *gpu, uint64_t kept_bytes);

#endif
