/* What the files of the CUDA backend share. */
#ifndef NDMI_CUDA_QUEUE_H
#define NDMI_CUDA_QUEUE_H

#include "kernels/cuda/launch.h"
#include "src/backend.h"

enum {
    NDMI_CUDA_TRANSFER,
    NDMI_CUDA_DENSE,
    NDMI_CUDA_ROWS,
    NDMI_CUDA_TILES,
    NDMI_CUDA_STEPPED_TILES,
    NDMI_CUDA_ELEMENTS,
    NDMI_CUDA_FILL_ROWS,
    NDMI_CUDA_FILL_ELEMENTS,
    NDMI_CUDA_CHECK,
    NDMI_CUDA_READ,
    NDMI_CUDA_ASSIGN,
    NDMI_CUDA_ADD,
    NDMI_CUDA_KERNELS
};

typedef struct ndmi_cuda_queue {
    ndmi_queue base;
    void *driver_context;
    cudaMemPool_t pool;
    int64_t memory_bytes;
    int multiprocessors;
    unsigned long long index_calls;
    ndmi_fault_race *races;     /* two, by whether the call is deferred */
    ndmi_fault_report *reports; /* likewise */
} ndmi_cuda_queue;

/* Turns a runtime error into a status and a message. `doing` completes "CUDA failed while". */
ndm_status ndmi_cuda_status(cudaError_t error, const char *doing);

/* The same for a kernel's launch, which it also counts. */
ndm_status ndmi_cuda_launched(ndmi_queue *queue, int kernel, cudaError_t error);

uint64_t ndmi_cuda_magic(int64_t extent);
ndm_status ndmi_cuda_copy_nest(ndmi_copy_nest *nest, const ndmi_layout *layout);
ndm_status ndmi_cuda_index_nest(ndmi_index_nest *nest, const ndmi_layout *layout);

ndm_status ndmi_cuda_copy(ndmi_queue *queue, ndmi_copy_plan *plan);
ndm_status ndmi_cuda_index_read(ndmi_queue *queue, ndmi_read_plan *plan);
ndm_status ndmi_cuda_index_write(ndmi_queue *queue, ndmi_write_plan *plan);

#endif
