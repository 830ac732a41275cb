/* What the files of the CUDA backend share. */
#ifndef NDMI_CUDA_QUEUE_H
#define NDMI_CUDA_QUEUE_H

#include "backends/cuda/gpu.h"
#include "backends/cuda/select/route.h"
#include "src/runtime/backend.h"

_Static_assert((int)NDMI_CUDA_KERNELS <= (int)NDMI_MAX_KERNELS, "raise NDMI_MAX_KERNELS");

typedef struct ndmi_cuda_queue {
    ndmi_queue base;
    ndmi_gpu *gpu;
    cudaEvent_t fences[NDMI_FENCES];
    ndmi_device device;
    ndmi_tile_memo *tile_memo;
    unsigned long long index_calls;
    ndmi_fault_race *races;     /* two, by whether the call is deferred */
    ndmi_fault_report *reports; /* likewise */
    int deferring_streams; /* how many have had calls that can defer a fault: 0, 1, or 2 for more */
    void *deferring_stream;

    struct ndmi_cuda_queue *next; /* of the GPU's */
    cudaEvent_t mark;
    unsigned long long marked_stream_id;
} ndmi_cuda_queue;

extern const ndmi_tracker ndmi_cuda_tracker;
cudaError_t ndmi_cuda_start_tracking(ndmi_cuda_queue *cuda);

/* Returns whether that was the GPU's last queue. */
bool ndmi_cuda_stop_tracking(ndmi_cuda_queue *cuda);

bool ndmi_cuda_is_capturing(cudaStream_t stream);

/* Turns a runtime error into a status and a message. `doing` completes "CUDA failed while". */
ndm_status ndmi_cuda_status(cudaError_t error, const char *doing);

/* The same for a kernel's launch, which it also counts. */
ndm_status ndmi_cuda_launched(ndmi_queue *queue, int kernel, cudaError_t error);

/* Slots of the vtable. */
ndm_status ndmi_cuda_locate(ndmi_queue *queue, const void *address, int64_t bytes,
                            ndmi_place *place, int32_t *device);
ndm_status ndmi_cuda_alloc(ndmi_queue *queue, int64_t bytes, void **memory);
void ndmi_cuda_release(ndmi_queue *queue, void *memory);
ndm_status ndmi_cuda_trim(ndmi_queue *queue);
ndm_status ndmi_cuda_pin(ndmi_queue *queue, void *memory, int64_t bytes);
ndm_status ndmi_cuda_unpin(ndmi_queue *queue, void *memory);
ndm_status ndmi_cuda_transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes);
ndm_status ndmi_cuda_set_fence(ndmi_queue *queue, int fence);
ndm_status ndmi_cuda_await_fence(ndmi_queue *queue, int fence);
ndm_status ndmi_cuda_copy(ndmi_queue *queue, ndmi_copy_plan *plan);
ndm_status ndmi_cuda_copy_many(ndmi_queue *queue, ndmi_copy_plan *plans, int count);
ndm_status ndmi_cuda_index(ndmi_queue *queue, ndmi_index_plan *plan);
ndm_status ndmi_cuda_index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes);
ndm_status ndmi_cuda_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan);
ndm_status ndmi_cuda_dot(ndmi_queue *queue, const ndmi_dot_plan *plan);
ndm_status ndmi_cuda_scale(ndmi_queue *queue, ndmi_scale_plan *plan);
ndm_status ndmi_cuda_inspect(ndmi_queue *queue, ndmi_inspection_plan *plan);
bool ndmi_cuda_holds_blocks(const ndmi_queue *queue, const ndmi_scale_plan *plan);

#endif
