#include "tools/bench/gpu.h"

namespace
{

__global__ void do_nothing() {}

const char *complaint(cudaError_t error)
{
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

} // namespace

const char *gpu_select(int device) { return complaint(cudaSetDevice(device)); }

const char *gpu_copy(void *dst, const void *src, size_t bytes)
{
    return complaint(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault));
}

const char *gpu_fill(void *dst, size_t bytes)
{
    return complaint(cudaMemsetAsync(dst, 0x5A, bytes));
}

const char *gpu_launch_nothing(void)
{
    return complaint(cudaLaunchKernel(do_nothing, dim3(1), dim3(1), nullptr, 0, nullptr));
}

const char *gpu_alloc_pinned(void **memory, size_t bytes)
{
    return complaint(cudaMallocHost(memory, bytes));
}

void gpu_free_pinned(void *memory) { cudaFreeHost(memory); }
