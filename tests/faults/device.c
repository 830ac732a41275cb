#include "config.h"

#include "tests/faults/device.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>
#endif

bool is_on_gpu(const ndm_context *ctx) { return strcmp(ndm_context_backend(ctx), "cuda") == 0; }

#ifdef HAVE_CUDA
void *device_new_stream(const ndm_context *ctx)
{
    cudaStream_t stream = NULL;
    if (cudaSetDevice(ndm_context_device(ctx)) ||
        cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking))
        return NULL;
    return stream;
}

int64_t device_bytes_in_use(const ndm_context *ctx)
{
    size_t unused = 0, total = 0;
    if (cudaSetDevice(ndm_context_device(ctx)) || cudaDeviceSynchronize() ||
        cudaMemGetInfo(&unused, &total))
        return -1;
    return (int64_t)(total - unused);
}

void device_delete_stream(void *stream) { cudaStreamDestroy(stream); }
#else
void *device_new_stream(const ndm_context *ctx)
{
    (void)ctx;
    return NULL;
}

int64_t device_bytes_in_use(const ndm_context *ctx)
{
    (void)ctx;
    return -1;
}

void device_delete_stream(void *stream) { (void)stream; }
#endif

void *device_alloc(const ndm_context *ctx, size_t bytes, void *stream)
{
    void *memory = NULL;
    (void)stream;
    if (!is_on_gpu(ctx))
        return posix_memalign(&memory, 256, bytes) ? NULL : memory;
#ifdef HAVE_CUDA
    if (cudaMallocAsync(&memory, bytes, stream))
        return NULL;
#endif
    return memory;
}

void device_free(const ndm_context *ctx, void *memory, void *stream)
{
    (void)stream;
    if (!is_on_gpu(ctx))
        free(memory);
#ifdef HAVE_CUDA
    else
        cudaFreeAsync(memory, stream);
#endif
}
