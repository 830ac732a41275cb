/* The vtable on CUDA: devices, streams and memory. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "src/error.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ndm_status ndmi_cuda_status(cudaError_t error, const char *doing)
{
    if (error == cudaSuccess)
        return NDM_OK;
    cudaGetLastError(); /* or a later call would report it again */
    ndm_status status = NDM_ERR_DEVICE;
    if (error == cudaErrorMemoryAllocation)
        status = NDM_ERR_MEMORY;
    else if (error == cudaErrorNotSupported || (error >= cudaErrorStreamCaptureUnsupported &&
                                                error <= cudaErrorStreamCaptureWrongThread))
        status = NDM_ERR_UNSUPPORTED;
    return NDMI_FAIL(status, "CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

ndm_status ndmi_cuda_launched(ndmi_queue *queue, int kernel, cudaError_t error)
{
    NDMI_TRY(ndmi_cuda_status(error, "starting work on the stream"));
    ndmi_note_kernel(queue, kernel);
    return NDM_OK;
}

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

static ndm_status enter(ndmi_queue *queue, void **saved)
{
    return ndmi_driver_swap(((ndmi_cuda_queue *)queue)->driver_context, saved);
}

static void leave(ndmi_queue *queue, void *saved)
{
    void *ours = NULL;
    if (saved != ((ndmi_cuda_queue *)queue)->driver_context)
        ndmi_driver_swap(saved, &ours);
}

/* The pool keeps what it has been given until the context closes, so scratch is reused. */
static cudaError_t create_pool(ndmi_cuda_queue *cuda)
{
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = cuda->base.device}};
    uint64_t keep = UINT64_MAX;
    cudaError_t error = cudaMemPoolCreate(&cuda->pool, &properties);
    return error ? error
                 : cudaMemPoolSetAttribute(cuda->pool, cudaMemPoolAttrReleaseThreshold, &keep);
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

static ndm_status equip(ndmi_cuda_queue *cuda)
{
    size_t free_bytes = 0, total_bytes = 0;
    NDMI_TRY(ndmi_cuda_status(ndmi_probe_kernels(), "loading kernels (see --with-cuda-arch)"));
    NDMI_TRY(
        ndmi_cuda_status(cudaDeviceGetAttribute(&cuda->multiprocessors,
                                                cudaDevAttrMultiProcessorCount, cuda->base.device),
                         "describing the GPU"));
    NDMI_TRY(ndmi_cuda_status(cudaMemGetInfo(&free_bytes, &total_bytes), "describing the GPU"));
    cuda->memory_bytes = (int64_t)total_bytes;
    NDMI_TRY(ndmi_cuda_status(create_pool(cuda), "creating a memory pool"));
    return ndmi_cuda_status(create_fault_records(cuda), "allocating for a context");
}

static ndm_status unequip(ndmi_cuda_queue *cuda)
{
    if (!cuda->base.backend->is_capturing(&cuda->base))
        cudaStreamSynchronize(cuda->base.stream);
    cudaFree(cuda->races);
    cudaFreeHost(cuda->reports);
    if (cuda->pool)
        cudaMemPoolDestroy(cuda->pool);
    cudaGetLastError();
    return NDM_OK;
}

/* Runs set-up or tear-down on the queue's device, without harming a capture elsewhere. */
static ndm_status outside_streams(ndmi_cuda_queue *cuda, ndm_status (*action)(ndmi_cuda_queue *))
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
    void *saved = NULL;
    NDMI_TRY(enter(&cuda->base, &saved));
    cudaThreadExchangeStreamCaptureMode(&mode);
    ndm_status status = action(cuda);
    cudaThreadExchangeStreamCaptureMode(&mode);
    leave(&cuda->base, saved);
    return status;
}

static void close_queue(ndmi_queue *queue)
{
    outside_streams((ndmi_cuda_queue *)queue, unequip);
    free(queue);
}

static ndm_status open_queue(ndmi_queue **queue, int32_t device)
{
    int32_t count = 0;
    void *context = NULL;
    NDMI_TRY(count_devices(&count));
    if (device == NDMI_CURRENT_DEVICE)
        device = ndmi_driver_current_device();
    NDMI_TRY(ndmi_driver_context(device, &context));
    ndmi_cuda_queue *cuda = malloc(sizeof *cuda);
    if (!cuda)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    *cuda = (ndmi_cuda_queue){.base = {.backend = &ndmi_cuda_backend, .device = device},
                              .driver_context = context};
    ndm_status status = outside_streams(cuda, equip);
    if (status != NDM_OK) {
        close_queue(&cuda->base);
        return status == NDM_ERR_MEMORY ? status : NDM_ERR_DEVICE;
    }
    *queue = &cuda->base;
    return NDM_OK;
}

static ndm_status locate(ndmi_queue *queue, const void *address, ndmi_place *place, int32_t *device)
{
    struct cudaPointerAttributes attributes;
    (void)queue;
    NDMI_TRY(ndmi_cuda_status(cudaPointerGetAttributes(&attributes, address), "locating memory"));
    *device = attributes.device;
    if (attributes.type == cudaMemoryTypeDevice)
        *place = NDMI_DEVICE;
    else if (attributes.type == cudaMemoryTypeManaged)
        *place = NDMI_MANAGED;
    else if (attributes.type == cudaMemoryTypeHost && attributes.devicePointer == address)
        *place = NDMI_PINNED;
    else
        *place = NDMI_PAGEABLE;
    return NDM_OK;
}

static bool is_capturing(ndmi_queue *queue)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(queue->stream, &capture);
    if (error)
        cudaGetLastError();
    /* The legacy stream cannot be used while a stream that it waits for is captured. */
    return error ? error == cudaErrorStreamCaptureImplicit : capture != cudaStreamCaptureStatusNone;
}

static ndm_status wait_for_stream(ndmi_queue *queue)
{
    return ndmi_cuda_status(cudaStreamSynchronize(queue->stream), "waiting for the stream");
}

static ndm_status alloc(ndmi_queue *queue, int64_t bytes, void **memory)
{
    const ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    ndm_status status = NDM_ERR_MEMORY;
    if (bytes <= cuda->memory_bytes)
        status = ndmi_cuda_status(
            cudaMallocFromPoolAsync(memory, (size_t)bytes, cuda->pool, queue->stream),
            "allocating");
    if (status == NDM_ERR_MEMORY)
        return NDMI_FAIL(status, "out of memory on GPU %d for %" PRId64 " bytes", queue->device,
                         bytes);
    return status;
}

static void release(ndmi_queue *queue, void *memory)
{
    if (cudaFreeAsync(memory, queue->stream) != cudaSuccess)
        cudaGetLastError();
}

static ndm_status transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes)
{
    return ndmi_cuda_launched(
        queue, NDMI_CUDA_TRANSFER,
        cudaMemcpyAsync(dst, src, (size_t)bytes, cudaMemcpyDefault, queue->stream));
}

static bool take_fault(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    ndmi_fault_report *report = &cuda->reports[deferred];
    if (!report->present)
        return false;
    *fault = report->fault;
    report->present = 0;
    /* Should these fail, so has the device, and the next call says so. */
    cudaMemsetAsync(&cuda->races[deferred], 0, sizeof *cuda->races, queue->stream);
    cudaStreamSynchronize(queue->stream);
    return true;
}

static const char *const kernel_names[NDMI_CUDA_KERNELS + 1] = {
    [NDMI_CUDA_TRANSFER] = "cuda.transfer",
    [NDMI_CUDA_DENSE] = "cuda.dense",
    [NDMI_CUDA_ROWS] = "cuda.rows",
    [NDMI_CUDA_TILES] = "cuda.tiles",
    [NDMI_CUDA_STEPPED_TILES] = "cuda.stepped_tiles",
    [NDMI_CUDA_ELEMENTS] = "cuda.elements",
    [NDMI_CUDA_FILL_ROWS] = "cuda.fill_rows",
    [NDMI_CUDA_FILL_ELEMENTS] = "cuda.fill_elements",
    [NDMI_CUDA_CHECK] = "cuda.check",
    [NDMI_CUDA_READ] = "cuda.read",
    [NDMI_CUDA_ASSIGN] = "cuda.assign",
    [NDMI_CUDA_ADD] = "cuda.add",
};

const ndmi_backend ndmi_cuda_backend = {
    .name = "cuda",
    .memory = NDM_CUDA,
    .kernel_names = kernel_names,
    .count_devices = count_devices,
    .describe = describe,
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .locate = locate,
    .is_capturing = is_capturing,
    .wait = wait_for_stream,
    .alloc = alloc,
    .release = release,
    .transfer = transfer,
    .copy = ndmi_cuda_copy,
    .read = ndmi_cuda_index_read,
    .write = ndmi_cuda_index_write,
    .take_fault = take_fault,
};
