// From a job to a running kernel.
#pragma once

#include "kernels/cuda/convert.cuh"
#include "kernels/cuda/module.cuh"

constexpr int THREADS = 256, WARP = 32;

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

// Returns false if the copy is called off.
template <class Dst, class Src>
NDMI_DEVICE_INLINE bool apply_shift(const ndmi_shift *shift, Dst &dst, Src &src)
{
    if (!shift)
        return true;
    dst += shift->bytes[NDMI_DST];
    src += shift->bytes[NDMI_SRC];
    return shift->outcome == 0;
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

template <class Job>
cudaError_t launch_blocks(void (*kernel)(Job), const Job *job, int64_t blocks, unsigned threads,
                          size_t shared_bytes, cudaStream_t stream, bool early = false)
{
    static_assert(sizeof(Job) <= 4096, "a job must fit in the kernel's parameters");
    if (blocks > INT32_MAX) // over 2^39 items
        return cudaErrorNotSupported;
    if (shared_bytes > NDMI_SHARED_LIMIT) {
        if (cudaError_t error = allow_all_shared_memory(kernel))
            return error;
    }
    void *arguments[] = {const_cast<Job *>(job)};
    dim3 grid(static_cast<unsigned>(blocks));
    if (!early)
        return cudaLaunchKernel(kernel, grid, dim3(threads), arguments, shared_bytes, stream);
    cudaLaunchAttribute attribute = {};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {grid, dim3(threads), shared_bytes, stream, &attribute, 1};
    return cudaLaunchKernelExC(&config, reinterpret_cast<const void *>(kernel), arguments);
}

// A kernel that is launched early calls this before it touches global memory.
NDMI_DEVICE_INLINE void await_earlier_work()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;\n griddepcontrol.wait;" ::: "memory");
#endif
}

// Only code that was compiled for compute 9.0 waits, and older drivers cannot capture the
// attribute.
template <class Kernel> bool may_start_early(Kernel kernel, cudaStream_t stream)
{
    cudaFuncAttributes attributes;
    cudaStreamCaptureStatus capture;
    return cudaStreamIsCapturing(stream, &capture) == cudaSuccess &&
           capture == cudaStreamCaptureStatusNone &&
           cudaFuncGetAttributes(&attributes, kernel) == cudaSuccess && attributes.ptxVersion >= 90;
}

// Lets a kernel's first blocks prepare while the stream's previous kernel drains.
template <class Job>
cudaError_t launch_overlapping(void (*kernel)(Job), const Job *job, int64_t blocks,
                               unsigned threads, size_t shared_bytes, cudaStream_t stream)
{
    return launch_blocks(kernel, job, blocks, threads, shared_bytes, stream,
                         may_start_early(kernel, stream));
}

// The same, if the kernel is large.
template <class Job>
cudaError_t launch_early(void (*kernel)(Job), const Job *job, int64_t blocks, unsigned threads,
                         size_t shared_bytes, cudaStream_t stream)
{
    constexpr int64_t MANY_BLOCKS = 512; // with fewer, asking costs more than it gains
    return launch_blocks(kernel, job, blocks, threads, shared_bytes, stream,
                         blocks >= MANY_BLOCKS && may_start_early(kernel, stream));
}

inline int64_t blocks_for(int64_t items, int unroll)
{
    return (items - 1) / (THREADS * unroll) + 1;
}

// Launches enough threads for each to take `unroll` items, THREADS apart from first_item().
template <class Job>
cudaError_t launch(void (*kernel)(Job), const Job *job, int64_t items, int unroll,
                   cudaStream_t stream, size_t shared_bytes = 0)
{
    return launch_blocks(kernel, job, blocks_for(items, unroll), THREADS, shared_bytes, stream);
}

// For kernels whose blocks do not always have THREADS.
NDMI_DEVICE_INLINE int threads() { return static_cast<int>(blockDim.x); }

template <int UNROLL> NDMI_DEVICE_INLINE int64_t first_item()
{
    return int64_t{blockIdx.x} * (THREADS * UNROLL) + threadIdx.x;
}
