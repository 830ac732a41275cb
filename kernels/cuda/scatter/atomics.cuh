// What the kernels for sums in any order share.
#pragma once

#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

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

template <class Number> NDMI_DEVICE_INLINE void add_in_global(char *element, Number term)
{
    using Taken = std::conditional_t<std::is_same_v<Number, uint64_t>, unsigned long long, Number>;
    __builtin_assume(__isGlobal(element));
    atomicAdd(reinterpret_cast<Taken *>(element), Taken{term});
}
