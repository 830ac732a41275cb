/* What the files of the CUDA backend share. */
#ifndef NDMI_CUDA_QUEUE_H
#define NDMI_CUDA_QUEUE_H

#include "backends/cuda/gpu.h"
#include "kernels/cuda/index_jobs.h"
#include "src/backend.h"

/* Of a call's kernels, the main one comes first here: `ndmove bench` names that. */
enum {
    NDMI_CUDA_READ,
    NDMI_CUDA_READ_ROWS,
    NDMI_CUDA_READ_SLABS,
    NDMI_CUDA_READ_PANELS,
    NDMI_CUDA_WRITE_FEW,
    NDMI_CUDA_WRITE_LANES,
    NDMI_CUDA_ASSIGN,
    NDMI_CUDA_ASSIGN_ROWS,
    NDMI_CUDA_ASSIGN_PANELS,
    NDMI_CUDA_FOLD_VECTORS,
    NDMI_CUDA_FOLD_SHIFTED,
    NDMI_CUDA_FOLD_ELEMENTS,
    NDMI_CUDA_FOLD_VALUES,
    NDMI_CUDA_FOLD_ANY,
    NDMI_CUDA_ATOMICS,
    NDMI_CUDA_TALLY,
    NDMI_CUDA_TALLY_LANES,
    NDMI_CUDA_TRANSFER,
    NDMI_CUDA_DENSE,
    NDMI_CUDA_ROWS,
    NDMI_CUDA_SHEETS,
    NDMI_CUDA_TILES,
    NDMI_CUDA_STEPPED_TILES,
    NDMI_CUDA_ELEMENTS,
    NDMI_CUDA_FILL_ROWS,
    NDMI_CUDA_FILL_ELEMENTS,
    NDMI_CUDA_BATCH,
    NDMI_CUDA_WINDOW,
    NDMI_CUDA_CHECK,
    NDMI_CUDA_CLAIM,
    NDMI_CUDA_SORT,
    NDMI_CUDA_KERNELS
};
_Static_assert((int)NDMI_CUDA_KERNELS <= (int)NDMI_MAX_KERNELS, "raise NDMI_MAX_KERNELS");

typedef struct ndmi_cuda_queue {
    ndmi_queue base;
    ndmi_gpu *gpu;
    cudaEvent_t fences[NDMI_FENCES];
    int64_t memory_bytes;
    int multiprocessors;
    int cache_bytes;  /* L2 */
    int shared_limit; /* bytes that a block can ask for */
    struct ndmi_tile_memo *tile_memo;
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

uint64_t ndmi_cuda_magic(int64_t extent);
ndm_status ndmi_cuda_copy_nest(ndmi_copy_nest *nest, const ndmi_layout *layout);
ndm_status ndmi_cuda_index_nest(ndmi_index_nest *nest, const ndmi_layout *layout);

/* False if the layout does not fit. */
bool ndmi_cuda_compact_nest(ndmi_compact_nest *nest, const ndmi_layout *layout);

/* Turns axis 0 from a row's elements into the vectors of the sectors that the row can touch. Rows
 * also start at multiples of `other_steps`. */
void ndmi_cuda_count_row_vectors(ndmi_layout *layout, const char *dst, int64_t other_steps,
                                 int64_t width, int64_t vector_length);

/* Where a new call's bad index goes. */
ndmi_fault_log ndmi_cuda_fault_log(ndmi_queue *queue, bool deferred, const ndmi_index_rule *rule);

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
ndm_status ndmi_cuda_index_read(ndmi_queue *queue, ndmi_read_plan *plan);
ndm_status ndmi_cuda_index_write(ndmi_queue *queue, ndmi_write_plan *plan);

#endif
