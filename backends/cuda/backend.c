/* The vtable on CUDA: devices, streams and memory. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "kernels/cuda/common/launchers.h"
#include "src/core/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static ndm_status count_devices(int32_t *count)
{
    NDMI_TRY(ndmi_driver_load());
    if (ndmi_cuda_status(cudaGetDeviceCount(count), "looking for GPUs") != NDM_OK)
        return NDM_ERR_DEVICE;
    return NDM_OK;
}

static ndm_status describe(int32_t device, char *text, size_t size)
{
    struct cudaDeviceProp gpu;
    NDMI_TRY(ndmi_cuda_status(cudaGetDeviceProperties(&gpu, device), "describing the GPU"));
    snprintf(text, size, "%s, compute %d.%d, %d multiprocessors, %.0f GiB", gpu.name, gpu.major,
             gpu.minor, gpu.multiProcessorCount, (double)gpu.totalGlobalMem / (1 << 30));
    return NDM_OK;
}

static ndm_status pci_address(int32_t device, char *text, size_t size)
{
    return ndmi_cuda_status(cudaDeviceGetPCIBusId(text, (int)size, device), "locating the GPU");
}

static ndm_status enter(ndmi_queue *queue, ndmi_visit_state *saved)
{
    return ndmi_gpu_enter(((ndmi_cuda_queue *)queue)->gpu, saved);
}

static void leave(ndmi_queue *queue, const ndmi_visit_state *saved)
{
    ndmi_gpu_leave(((ndmi_cuda_queue *)queue)->gpu, saved);
}

/* On a stream of its own, since the default one would wait for the user's. */
static cudaError_t create_fault_records(ndmi_cuda_queue *cuda)
{
    cudaStream_t stream = NULL;
    cudaError_t error =
        cudaHostAlloc((void **)&cuda->reports, 2 * sizeof *cuda->reports, cudaHostAllocMapped);
    if (!error)
        error = cudaMalloc((void **)&cuda->races, 2 * sizeof *cuda->races);
    if (!error)
        error = cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
    if (error)
        return error;
    memset(cuda->reports, 0, 2 * sizeof *cuda->reports);
    error = cudaMemsetAsync(cuda->races, 0, 2 * sizeof *cuda->races, stream);
    if (!error)
        error = cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
    return error;
}

static cudaError_t learn_limits(ndmi_cuda_queue *cuda)
{
    size_t free_bytes = 0, total_bytes = 0;
    int device = cuda->base.device, multiprocessors = 0, shared_bytes = 0, cache_bytes = 0;
    cudaError_t error = cudaMemGetInfo(&free_bytes, &total_bytes);
    if (!error)
        error = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
    if (!error)
        error =
            cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    if (!error)
        error = cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, device);
    cuda->device = (ndmi_device){multiprocessors, shared_bytes, cache_bytes, (int64_t)total_bytes,
                                 ndmi_kernels_can_start_early()};
    cuda->base.packing = ndmi_packing_limits_of(&cuda->device);
    return error;
}

static ndm_status equip(ndmi_cuda_queue *cuda)
{
    NDMI_TRY(ndmi_cuda_status(learn_limits(cuda), "describing the GPU"));
    if (!(cuda->tile_memo = ndmi_new_tile_memo()))
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    for (int k = 0; k < NDMI_FENCES; k++)
        NDMI_TRY(
            ndmi_cuda_status(cudaEventCreateWithFlags(&cuda->fences[k], cudaEventDisableTiming),
                             "creating an event"));
    NDMI_TRY(ndmi_cuda_status(ndmi_cuda_start_tracking(cuda), "creating an event"));
    return ndmi_cuda_status(create_fault_records(cuda), "allocating for a context");
}

static void unequip(ndmi_cuda_queue *cuda)
{
    if (!ndmi_cuda_is_capturing(cuda->base.stream))
        cudaStreamSynchronize(cuda->base.stream);
    bool was_last = ndmi_cuda_stop_tracking(cuda);
    for (int k = 0; k < NDMI_FENCES && cuda->fences[k]; k++)
        cudaEventDestroy(cuda->fences[k]);
    free(cuda->tile_memo);
    cudaFree(cuda->races);
    cudaFreeHost(cuda->reports);
    if (was_last)
        ndmi_gpu_trim(cuda->gpu, 0);
    cudaGetLastError();
}

static void close_queue(ndmi_queue *queue)
{
    ndmi_visit_state saved;
    /* If the driver is gone, the queue stays, since its GPU still lists it. */
    if (enter(queue, &saved) != NDM_OK)
        return;
    unequip((ndmi_cuda_queue *)queue);
    leave(queue, &saved);
    free(queue);
}

static ndm_status open_on(ndmi_queue **queue, int32_t device)
{
    ndmi_gpu *gpu = NULL;
    ndmi_visit_state saved;
    NDMI_TRY(ndmi_gpu_open(&gpu, device));
    NDMI_TRY(ndmi_gpu_enter(gpu, &saved));
    ndmi_cuda_queue *cuda = malloc(sizeof *cuda);
    if (cuda)
        *cuda = (ndmi_cuda_queue){.base = {.backend = &ndmi_cuda_backend, .device = device},
                                  .gpu = gpu};
    ndm_status status =
        cuda ? equip(cuda) : NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    if (cuda && status != NDM_OK)
        unequip(cuda);
    ndmi_gpu_leave(gpu, &saved);
    if (status == NDM_OK)
        *queue = &cuda->base;
    else
        free(cuda);
    return status;
}

static ndm_status open_queue(ndmi_queue **queue, int32_t device)
{
    int32_t count = 0;
    NDMI_TRY(count_devices(&count));
    ndm_status status =
        open_on(queue, device == NDMI_CURRENT_DEVICE ? ndmi_driver_current_device() : device);
    return status == NDM_OK || status == NDM_ERR_MEMORY ? status : NDM_ERR_DEVICE;
}

static bool is_capturing(ndmi_queue *queue) { return ndmi_cuda_is_capturing(queue->stream); }

static ndm_status wait_for_stream(ndmi_queue *queue)
{
    return ndmi_cuda_status(cudaStreamSynchronize(queue->stream), "waiting for the stream");
}

static ndm_status poll(ndmi_queue *queue, bool *idle)
{
    cudaError_t error = cudaStreamQuery(queue->stream);
    *idle = error == cudaSuccess;
    return error == cudaErrorNotReady ? NDM_OK : ndmi_cuda_status(error, "querying the stream");
}

static bool take_fault(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    ndmi_fault_report *report = &cuda->reports[deferred];
    if (report->state == NDMI_NO_FAULT)
        return false;
    /* The call at fault may still be running on another stream, and lowering its position. */
    if (report->state == NDMI_FAULT_OPEN && deferred &&
        (cuda->deferring_streams > 1 || cuda->deferring_stream != queue->stream))
        ndmi_gpu_wait(cuda->gpu);
    *fault = report->fault;
    report->state = NDMI_NO_FAULT;
    /* Should these fail, so has the device, and the next call says so. */
    cudaMemsetAsync(&cuda->races[deferred], 0, sizeof *cuda->races, queue->stream);
    cudaStreamSynchronize(queue->stream);
    return true;
}

static bool has_deferred_fault(const ndmi_queue *queue)
{
    const volatile ndmi_fault_report *report = &((const ndmi_cuda_queue *)queue)->reports[true];
    return report->state != NDMI_NO_FAULT;
}

#define NAME(constant, name, launcher, optional) "cuda." #name,
static const char *const kernel_names[] = {NDMI_CUDA_KERNEL_LIST(NAME) "cuda.transfer", NULL};

/* The list joins these into one expression. NOLINTBEGIN(bugprone-macro-parentheses) */
#define OPTIONAL_BIT(constant, name, launcher, optional) \
    (uint64_t)(optional) << NDMI_CUDA_##constant |
/* NOLINTEND(bugprone-macro-parentheses) */

const ndmi_backend ndmi_cuda_backend = {
    .name = "cuda",
    .memory = NDM_CUDA,
    .kernel_names = kernel_names,
    .optional_kernels = NDMI_CUDA_KERNEL_LIST(OPTIONAL_BIT) 0,
    .tracker = &ndmi_cuda_tracker,
    .count_devices = count_devices,
    .current_device = ndmi_driver_current_device,
    .describe = describe,
    .pci_address = pci_address,
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .locate = ndmi_cuda_locate,
    .is_capturing = is_capturing,
    .wait = wait_for_stream,
    .poll = poll,
    .alloc = ndmi_cuda_alloc,
    .release = ndmi_cuda_release,
    .trim = ndmi_cuda_trim,
    .pin = ndmi_cuda_pin,
    .unpin = ndmi_cuda_unpin,
    .transfer = ndmi_cuda_transfer,
    .set_fence = ndmi_cuda_set_fence,
    .await_fence = ndmi_cuda_await_fence,
    .copy = ndmi_cuda_copy,
    .copy_many = ndmi_cuda_copy_many,
    .index = ndmi_cuda_index,
    .nonzero = ndmi_cuda_nonzero,
    .dot = ndmi_cuda_dot,
    .scale = ndmi_cuda_scale,
    .inspect = ndmi_cuda_inspect,
    .holds_blocks = ndmi_cuda_holds_blocks,
    .index_scratch = ndmi_cuda_index_scratch,
    .take_fault = take_fault,
    .has_deferred_fault = has_deferred_fault,
};
