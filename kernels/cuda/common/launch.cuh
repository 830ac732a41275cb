// From a launch to a running kernel, and what every kernel knows of its block.
#pragma once

#include "kernels/cuda/common/convert.cuh"
#include "kernels/cuda/common/module.cuh"

constexpr int THREADS = NDMI_THREADS, WARP = NDMI_WARP;
constexpr unsigned ALL_LANES = ~0U;

// The most threads that a multiprocessor holds.
#if __CUDA_ARCH__ == 750
constexpr int RESIDENT_THREADS = 1024;
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000 || __CUDA_ARCH__ == 1030
constexpr int RESIDENT_THREADS = 2048;
#else
constexpr int RESIDENT_THREADS = 1536;
#endif

// __launch_bounds__, for as many of the blocks wanted as this architecture holds.
#define NDMI_LAUNCH_BOUNDS(threads, ...)                                     \
    __launch_bounds__(threads, (__VA_ARGS__) * (threads) <= RESIDENT_THREADS \
                                   ? (__VA_ARGS__)                           \
                                   : RESIDENT_THREADS / (threads))

extern __shared__ __align__(16) char shared_memory[];

// Calls function(std::integral_constant<int, width>).
template <class Function> cudaError_t with_width(int width, Function function)
{
    switch (width) {
    case 1: return function(std::integral_constant<int, 1>{});
    case 2: return function(std::integral_constant<int, 2>{});
    case 4: return function(std::integral_constant<int, 4>{});
    case 8: return function(std::integral_constant<int, 8>{});
    default: return function(std::integral_constant<int, 16>{});
    }
}

template <class T> NDMI_DEVICE_INLINE T *shared_array(size_t at)
{
    return reinterpret_cast<T *>(shared_memory + at);
}

// Calls function(Widths<...>) for a cast.
template <class Function> cudaError_t with_widths(ndmi_cast cast, Function function)
{
    return with_width(ndmi_width(cast.from), [&](auto src) {
        return with_width(ndmi_width(cast.to), [&](auto dst) {
            constexpr int SW = decltype(src)::value, DW = decltype(dst)::value;
            if constexpr (SW == DW) {
                if (cast.from == cast.to)
                    return function(Widths<SW, DW, false>{});
            }
            return function(Widths < SW, DW, SW < 16 || DW<16>{}); // only c128 is 16 wide
        });
    });
}

// To the device's limit, and not to this launch's need: other threads may launch the kernel too.
template <class Kernel> cudaError_t allow_all_shared_memory(Kernel kernel)
{
    int device = 0, limit = 0;
    cudaError_t error = cudaGetDevice(&device);
    if (!error)
        error = cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    return error ? error
                 : cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, limit);
}

template <class Params> const Params &params_of(const ndmi_launch *launch)
{
    return *static_cast<const Params *>(launch->params);
}

template <class Params>
cudaError_t start(void (*kernel)(Params), const Params &params, const ndmi_launch *launch,
                  cudaStream_t stream)
{
    static_assert(sizeof(Params) <= 4096, "older drivers take no more parameters");
    if (launch->shared_bytes > NDMI_SHARED_LIMIT) {
        if (cudaError_t error = allow_all_shared_memory(kernel))
            return error;
    }
    void *arguments[] = {const_cast<Params *>(&params)};
    dim3 grid(static_cast<unsigned>(launch->blocks)), block(launch->threads);
    size_t shared_bytes = launch->shared_bytes;
    if (!launch->may_start_early)
        return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {grid, block, shared_bytes, stream, &attribute, 1};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void *>(kernel), arguments);
}

// For kernels whose blocks do not always have THREADS.
NDMI_DEVICE_INLINE int threads() { return static_cast<int>(blockDim.x); }

// A thread takes UNROLL items, THREADS apart from this one.
template <int UNROLL> NDMI_DEVICE_INLINE int64_t first_item()
{
    return int64_t{blockIdx.x} * (THREADS * UNROLL) + threadIdx.x;
}
