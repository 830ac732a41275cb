// What the threads of a comparison or a digest find, and its way into the call's totals.
#pragma once

#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/inspect/params.h"

#include <cub/block/block_reduce.cuh>

using Params = ndmi_inspect_params;

// For all threads.
template <int BLOCK> NDMI_DEVICE_INLINE void publish(ndmi_findings *shared, ndmi_findings own)
{
    using Reduce = cub::BlockReduce<ndmi_findings, BLOCK>;
    __shared__ typename Reduce::TempStorage storage;
    ndmi_findings all = Reduce(storage).Reduce(own, [](ndmi_findings a, ndmi_findings b) {
        return ndmi_findings{a.sum + b.sum, ndmi_larger(a.not_first, b.not_first),
                             ndmi_larger(a.max_ulps, b.max_ulps)};
    });
    auto word = [](uint64_t &field) { return reinterpret_cast<unsigned long long *>(&field); };
    if (threadIdx.x == 0)
        atomicAdd(word(shared->sum), all.sum);
    if (threadIdx.x == 0 && all.not_first) {
        atomicMax(word(shared->not_first), all.not_first);
        atomicMax(word(shared->max_ulps), all.max_ulps);
    }
}

NDMI_DEVICE_INLINE Bits128 widened(uint64_t bits) { return {bits, 0}; }
NDMI_DEVICE_INLINE Bits128 widened(Bits128 bits) { return bits; }
NDMI_DEVICE_INLINE bool differ(Bits128 a, Bits128 b)
{
    return a.real != b.real || a.imaginary != b.imaginary;
}

// For a unit of W bytes that has elements of E, or with 0 of any fewer than 4.
template <int W, int E>
NDMI_DEVICE_INLINE void note_elements(ndmi_findings &found, const Params &params, int64_t position,
                                      Bits128 a, Bits128 b)
{
    ndmi_number_format format = params.format;
    int width = E ? E : format.width;
    uint64_t mask = ~uint64_t{0} >> (64 - 8 * width);
    if (E < 8) { // changes nothing, but lets the compiler drop the high words
        format.mask &= UINT32_MAX;
        format.sign &= UINT32_MAX;
        format.largest &= UINT32_MAX;
        format.parts = E == 4 || E == 2 ? 1 : format.parts;
    }
#pragma unroll(E ? W / E : 1)
    for (int at = 0; at < W; at += width, position += params.position_step) {
        uint64_t x = (at < 8 ? a.real : a.imaginary) >> at % 8 * 8 & mask;
        uint64_t y = (at < 8 ? b.real : b.imaginary) >> at % 8 * 8 & mask;
        if (x != y)
            ndmi_note_difference(&found, &format, position, x, y, 0, 0);
    }
}

template <int W>
NDMI_DEVICE_INLINE void note_unit(ndmi_findings &found, const Params &params, int64_t position,
                                  Bits128 a, Bits128 b)
{
    int width = params.format.width;
    if (W >= 4 && width == 4)
        note_elements<W, W >= 4 ? 4 : 0>(found, params, position, a, b);
    else if (W >= 8 && width == 8)
        note_elements<W, W >= 8 ? 8 : 0>(found, params, position, a, b);
    else if (W == 16 && width == 16)
        ndmi_note_difference(&found, &params.format, position, a.real, b.real, a.imaginary,
                             b.imaginary);
    else
        note_elements<W, 0>(found, params, position, a, b);
}
