/* Memory on the GPU and pinned memory, and transfers between them. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "src/core/error.h"

ndm_status ndmi_cuda_locate(ndmi_queue *queue, const void *address, int64_t bytes,
                            ndmi_place *place, int32_t *device)
{
    (void)queue;
    NDMI_TRY(ndmi_driver_locate(address, place, device));
    if (*place == NDMI_PINNED && bytes > 1 && !ndmi_driver_range_covers(address, bytes))
        *place = NDMI_PAGEABLE;
    return NDM_OK;
}

/* A free on another stream gives its memory back only once that stream has reached it, so wait and
 * retry. */
static cudaError_t allocate(ndmi_gpu *gpu, size_t bytes, cudaStream_t stream, void **memory)
{
    cudaError_t error = ndmi_gpu_alloc(gpu, bytes, stream, memory);
    if (error != cudaErrorMemoryAllocation || ndmi_cuda_is_capturing(stream))
        return error;
    cudaGetLastError();
    error = ndmi_gpu_wait(gpu);
    return error ? error : ndmi_gpu_alloc(gpu, bytes, stream, memory);
}

ndm_status ndmi_cuda_alloc(ndmi_queue *queue, int64_t bytes, void **memory)
{
    const ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    ndm_status status = NDM_ERR_MEMORY;
    if (!cuda->gpu->pool && ndmi_cuda_is_capturing(queue->stream))
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "GPU %d has no memory pools, so a captured call can take scratch only "
                         "through ndm_set_allocator",
                         queue->device);
    if (bytes <= cuda->device.memory_bytes)
        status = ndmi_cuda_status(allocate(cuda->gpu, (size_t)bytes, queue->stream, memory),
                                  "allocating");
    if (status == NDM_ERR_MEMORY)
        return NDMI_FAIL(status, "out of memory on GPU %d for %" PRId64 " bytes", queue->device,
                         bytes);
    return status;
}

void ndmi_cuda_release(ndmi_queue *queue, void *memory)
{
    if (ndmi_gpu_free(((ndmi_cuda_queue *)queue)->gpu, memory, queue->stream) != cudaSuccess)
        cudaGetLastError();
}

ndm_status ndmi_cuda_trim(ndmi_queue *queue)
{
    ndmi_gpu *gpu = ((ndmi_cuda_queue *)queue)->gpu;
    cudaError_t error = cudaEventSynchronize(gpu->retired);
    return ndmi_cuda_status(error ? error : ndmi_gpu_trim(gpu, 0), "giving memory back");
}

static ndm_status pinning_status(cudaError_t error, const char *doing, const void *memory)
{
    ndm_status status = ndmi_cuda_status(error, doing);
    if (error == cudaErrorInvalidValue || error == cudaErrorHostMemoryAlreadyRegistered ||
        error == cudaErrorHostMemoryNotRegistered)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "CUDA refused memory at %p while %s: %s", memory, doing,
                         cudaGetErrorString(error));
    return error == cudaErrorOperatingSystem ? NDM_ERR_MEMORY : status;
}

ndm_status ndmi_cuda_pin(ndmi_queue *queue, void *memory, int64_t bytes)
{
    (void)queue;
    cudaError_t error =
        cudaHostRegister(memory, (size_t)bytes, cudaHostRegisterPortable | cudaHostRegisterMapped);
    return pinning_status(error, "pinning", memory);
}

ndm_status ndmi_cuda_unpin(ndmi_queue *queue, void *memory)
{
    (void)queue;
    cudaError_t error = cudaHostUnregister(memory);
    return pinning_status(error, "unpinning", memory);
}

ndm_status ndmi_cuda_transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes)
{
    return ndmi_cuda_launched(
        queue, NDMI_CUDA_TRANSFER,
        cudaMemcpyAsync(dst, src, (size_t)bytes, cudaMemcpyDefault, queue->stream));
}

ndm_status ndmi_cuda_set_fence(ndmi_queue *queue, int fence)
{
    return ndmi_cuda_status(
        cudaEventRecord(((ndmi_cuda_queue *)queue)->fences[fence], queue->stream),
        "marking the stream");
}

ndm_status ndmi_cuda_await_fence(ndmi_queue *queue, int fence)
{
    cudaError_t error = cudaEventSynchronize(((ndmi_cuda_queue *)queue)->fences[fence]);
    return ndmi_cuda_status(error, "waiting for a transfer");
}
