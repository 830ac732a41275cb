// What the kernels for sums of integers share.
#pragma once

#include "kernels/cuda/index.cuh"

#include <algorithm>

// Subtracts each W-byte element of a word on its own. Not __vsub2, which ptxas 13.0 gets wrong when
// an operand is constant.
template <int W> NDMI_DEVICE_INLINE uint32_t subtract_elements(uint32_t a, uint32_t b)
{
    constexpr uint32_t TOPS = W == 1 ? 0x80808080 : 0x80008000;
    return ((a | TOPS) - (b & ~TOPS)) ^ ((a ^ ~b) & TOPS);
}

// Shared memory has no fast atomic of 8 bytes, so a wide sum is added in halves.
template <class Sum> NDMI_DEVICE_INLINE void add_in_shared(Sum *sum, Sum term)
{
    auto *half = reinterpret_cast<uint32_t *>(sum);
    uint32_t low = static_cast<uint32_t>(term), old = atomicAdd(half, low);
    if constexpr (sizeof term == 8) {
        if (uint32_t high = static_cast<uint32_t>(term >> 32) + (old + low < old))
            atomicAdd(half + 1, high);
    }
}

// In a kernel with a fence, such as a fault report has, atomicAdd fetches the old value even if
// nothing uses it, which is a third slower.
NDMI_DEVICE_INLINE void add_in_global(char *element, uint32_t term)
{
    asm volatile("red.global.add.u32 [%0], %1;" ::"l"(__cvta_generic_to_global(element)),
                 "r"(term));
}

NDMI_DEVICE_INLINE void add_in_global(char *element, uint64_t term)
{
    asm volatile("red.global.add.u64 [%0], %1;" ::"l"(__cvta_generic_to_global(element)),
                 "l"(term));
}

// For all threads of a block, as their first step. False if the block has nothing to do.
NDMI_DEVICE_INLINE bool start_tally(const ndmi_verdicts &verdicts)
{
    await_earlier_work();
    if (!verdicts.undoes)
        return true;
    uint32_t bad = 0;
    int64_t whole = verdicts.blocks / 16;
#pragma unroll 4
    for (int64_t k = threadIdx.x; k < whole; k += blockDim.x) {
        uint4 some = reinterpret_cast<const uint4 *>(verdicts.bad)[k];
        bad |= some.x | some.y | some.z | some.w;
    }
    if (16 * whole + threadIdx.x < verdicts.blocks)
        bad |= verdicts.bad[16 * whole + threadIdx.x];
    return __syncthreads_or(bad != 0);
}

// A barrier too.
NDMI_DEVICE_INLINE void give_verdict(const ndmi_verdicts &verdicts, bool bad)
{
    bad = __syncthreads_or(bad);
    if (threadIdx.x == 0 && verdicts.bad && !verdicts.undoes)
        verdicts.bad[blockIdx.x] = bad;
}

// It seldom has anything to do, so it gets few blocks, which stride over the work.
template <class Job>
cudaError_t launch_undoing(void (*kernel)(Job), Job *job, ndmi_verdicts &verdicts, unsigned threads,
                           size_t shared_bytes, cudaStream_t stream)
{
    if (!verdicts.bad)
        return cudaSuccess;
    verdicts.undoes = true;
    return launch_overlapping(kernel, job,
                              std::min<int64_t>(verdicts.blocks, verdicts.multiprocessors), threads,
                              shared_bytes, stream);
}
