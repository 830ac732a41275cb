/* The vtable on CUDA: devices, streams and memory. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "backends/cuda/tile_plan.h"
#include "src/error.h"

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
    int device = cuda->base.device;
    cudaError_t error = cudaMemGetInfo(&free_bytes, &total_bytes);
    cuda->memory_bytes = (int64_t)total_bytes;
    if (!error)
        error =
            cudaDeviceGetAttribute(&cuda->multiprocessors, cudaDevAttrMultiProcessorCount, device);
    if (!error)
        error = cudaDeviceGetAttribute(&cuda->cache_bytes, cudaDevAttrL2CacheSize, device);
    if (!error)
        error = cudaDeviceGetAttribute(&cuda->shared_limit, cudaDevAttrMaxSharedMemoryPerBlockOptin,
                                       device);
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

static const char *const kernel_names[NDMI_CUDA_KERNELS + 1] = {
    [NDMI_CUDA_READ] = "cuda.read",
    [NDMI_CUDA_READ_ROWS] = "cuda.read_rows",
    [NDMI_CUDA_READ_SLABS] = "cuda.read_slabs",
    [NDMI_CUDA_READ_PANELS] = "cuda.read_panels",
    [NDMI_CUDA_WRITE_FEW] = "cuda.write_few",
    [NDMI_CUDA_WRITE_LANES] = "cuda.write_lanes",
    [NDMI_CUDA_ASSIGN] = "cuda.assign",
    [NDMI_CUDA_ASSIGN_ROWS] = "cuda.assign_rows",
    [NDMI_CUDA_ASSIGN_PANELS] = "cuda.assign_panels",
    [NDMI_CUDA_FOLD_VECTORS] = "cuda.fold_vectors",
    [NDMI_CUDA_FOLD_SHIFTED] = "cuda.fold_shifted",
    [NDMI_CUDA_FOLD_ELEMENTS] = "cuda.fold_elements",
    [NDMI_CUDA_FOLD_VALUES] = "cuda.fold_values",
    [NDMI_CUDA_FOLD_ANY] = "cuda.fold_any",
    [NDMI_CUDA_ATOMICS] = "cuda.atomics",
    [NDMI_CUDA_TALLY] = "cuda.tally",
    [NDMI_CUDA_TALLY_LANES] = "cuda.tally_lanes",
    [NDMI_CUDA_TRANSFER] = "cuda.transfer",
    [NDMI_CUDA_DENSE] = "cuda.dense",
    [NDMI_CUDA_ROWS] = "cuda.rows",
    [NDMI_CUDA_SHEETS] = "cuda.sheets",
    [NDMI_CUDA_TILES] = "cuda.tiles",
    [NDMI_CUDA_STEPPED_TILES] = "cuda.stepped_tiles",
    [NDMI_CUDA_ELEMENTS] = "cuda.elements",
    [NDMI_CUDA_FILL_ROWS] = "cuda.fill_rows",
    [NDMI_CUDA_FILL_ELEMENTS] = "cuda.fill_elements",
    [NDMI_CUDA_BATCH] = "cuda.batch",
    [NDMI_CUDA_WINDOW] = "cuda.window",
    [NDMI_CUDA_CHECK] = "cuda.check",
    [NDMI_CUDA_CLAIM] = "cuda.claim",
    [NDMI_CUDA_SORT] = "cuda.sort",
};

const ndmi_backend ndmi_cuda_backend = {
    .name = "cuda",
    .memory = NDM_CUDA,
    .kernel_names = kernel_names,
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
    .read = ndmi_cuda_index_read,
    .write = ndmi_cuda_index_write,
    .take_fault = take_fault,
};
