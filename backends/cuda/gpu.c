/* The opened GPUs, and their memory pools. */
#include "backends/cuda/driver.h"
#include "backends/cuda/queue.h"
#include "kernels/cuda/common/launchers.h"
#include "src/core/arith.h"
#include "src/core/error.h"

#include <stdlib.h>

/* Mapping memory takes far longer than most calls, so a pool keeps some for the next. */
enum { MAX_KEPT_BYTES = 1 << 30, CARD_OVER_KEPT = 16 };

static ndmi_gpu *_Atomic opened;

ndmi_gpu *ndmi_gpu_first(void) { return atomic_load(&opened); }

ndmi_gpu *ndmi_gpu_find(int32_t ordinal)
{
    ndmi_gpu *gpu = ndmi_gpu_first();
    while (gpu && gpu->ordinal != ordinal)
        gpu = gpu->next;
    return gpu;
}

ndm_status ndmi_gpu_enter(const ndmi_gpu *gpu, ndmi_visit_state *saved)
{
    NDMI_TRY(ndmi_driver_swap(gpu->driver_context, &saved->context));
    saved->capture_mode = ndmi_driver_relax_capture();
    return NDM_OK;
}

void ndmi_gpu_leave(const ndmi_gpu *gpu, const ndmi_visit_state *saved)
{
    void *ours = NULL;
    ndmi_driver_restore_capture(saved->capture_mode);
    if (saved->context != gpu->driver_context)
        ndmi_driver_swap(saved->context, &ours);
}

/* cudaDeviceSynchronize would end every capture in progress in failure, on any thread, and CUDA
 * cannot be asked whether there is one. cudaFree makes the same wait, and does not. */
cudaError_t ndmi_gpu_wait(ndmi_gpu *gpu)
{
    void *token = atomic_exchange(&gpu->token, NULL), *none = NULL;
    cudaError_t error =
        token || cudaMalloc(&token, 1) == cudaSuccess ? cudaFree(token) : cudaDeviceSynchronize();
    if (cudaMalloc(&token, 1) == cudaSuccess &&
        !atomic_compare_exchange_strong(&gpu->token, &none, token))
        cudaFree(token);
    cudaGetLastError();
    return error;
}

static uint64_t bytes_in_use(const ndmi_gpu *gpu)
{
    uint64_t bytes = 0;
    cudaMemPoolGetAttribute(gpu->pool, cudaMemPoolAttrUsedMemCurrent, &bytes);
    return bytes;
}

/* At a wait, CUDA shrinks a pool to its threshold, in which live arrays count too. */
static cudaError_t update_release_threshold(ndmi_gpu *gpu)
{
    uint64_t threshold = bytes_in_use(gpu) + gpu->kept_bytes;
    if (atomic_exchange(&gpu->release_threshold, threshold) == threshold)
        return cudaSuccess;
    return cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &threshold);
}

cudaError_t ndmi_gpu_alloc(ndmi_gpu *gpu, size_t bytes, cudaStream_t stream, void **memory)
{
    return gpu->pool ? cudaMallocFromPoolAsync(memory, bytes, gpu->pool, stream)
                     : cudaMalloc(memory, bytes);
}

cudaError_t ndmi_gpu_free(ndmi_gpu *gpu, void *memory, cudaStream_t stream)
{
    if (!gpu->pool)
        return cudaFree(memory);
    cudaError_t error = cudaFreeAsync(memory, stream);
    return error ? error : update_release_threshold(gpu);
}

cudaError_t ndmi_gpu_trim(ndmi_gpu *gpu, uint64_t kept_bytes)
{
    return gpu->pool ? cudaMemPoolTrimTo(gpu->pool, bytes_in_use(gpu) + kept_bytes) : cudaSuccess;
}

/* The pool may not make one stream wait for another in order to reuse memory. */
static cudaError_t create_pool(ndmi_gpu *gpu)
{
    struct cudaMemPoolProps properties = {
        .allocType = cudaMemAllocationTypePinned,
        .location = {.type = cudaMemLocationTypeDevice, .id = gpu->ordinal}};
    size_t free_bytes = 0, total_bytes = 0;
    int supported = 0;
    cudaError_t error =
        cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, gpu->ordinal);
    if (error || !supported)
        return error;
    if ((error = cudaMemGetInfo(&free_bytes, &total_bytes)) ||
        (error = cudaMemPoolCreate(&gpu->pool, &properties)))
        return error;
    gpu->kept_bytes = (uint64_t)ndmi_min((int64_t)total_bytes / CARD_OVER_KEPT, MAX_KEPT_BYTES);
    error =
        cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolReuseAllowInternalDependencies, &(int){0});
    return error ? error : update_release_threshold(gpu);
}

static ndm_status equip(ndmi_gpu *gpu)
{
    NDMI_TRY(ndmi_cuda_status(ndmi_visit_modules(ndmi_driver_load_module),
                              "loading kernels (see --with-cuda-arch)"));
    NDMI_TRY(ndmi_cuda_status(create_pool(gpu), "creating a memory pool"));
    cudaError_t error = cudaStreamCreateWithFlags(&gpu->after_marks, cudaStreamNonBlocking);
    if (!error)
        error = cudaEventCreateWithFlags(&gpu->reached, cudaEventDisableTiming);
    if (!error)
        error = cudaEventCreateWithFlags(&gpu->retired, cudaEventDisableTiming);
    void *token = NULL;
    if (!error)
        error = cudaMalloc(&token, 1);
    gpu->token = token;
    return ndmi_cuda_status(error, "opening the GPU");
}

static void unequip(const ndmi_gpu *gpu)
{
    if (gpu->retired)
        cudaEventDestroy(gpu->retired);
    if (gpu->reached)
        cudaEventDestroy(gpu->reached);
    if (gpu->after_marks)
        cudaStreamDestroy(gpu->after_marks);
    if (gpu->pool)
        cudaMemPoolDestroy(gpu->pool);
}

static ndm_status add_gpu(int32_t ordinal)
{
    ndmi_gpu gpu = {ndmi_gpu_first(), ordinal, .lock = PTHREAD_MUTEX_INITIALIZER};
    ndmi_visit_state saved;
    NDMI_TRY(ndmi_driver_context(ordinal, &gpu.driver_context));
    NDMI_TRY(ndmi_gpu_enter(&gpu, &saved));
    ndmi_gpu *added = malloc(sizeof *added);
    ndm_status status =
        added ? equip(&gpu) : NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    if (status == NDM_OK) {
        *added = gpu;
        atomic_store(&opened, added);
    } else {
        unequip(&gpu);
        free(added);
    }
    ndmi_gpu_leave(&gpu, &saved);
    return status;
}

ndm_status ndmi_gpu_open(ndmi_gpu **gpu, int32_t ordinal)
{
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&opening);
    ndm_status status = ndmi_gpu_find(ordinal) ? NDM_OK : add_gpu(ordinal);
    pthread_mutex_unlock(&opening);
    *gpu = ndmi_gpu_find(ordinal);
    return status;
}
