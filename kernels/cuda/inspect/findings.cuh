// What the threads of a comparison or a digest find, and its way into the call's totals.
#pragma once

#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/inspect/params.h"

#include <cub/block/block_reduce.cuh>

using Params = ndmi_inspect_params;

constexpr int CHUNK = 16;

template <class Calculator> NDMI_DEVICE_INLINE const Calculator &calculator_of(const Params &params)
{
    return reinterpret_cast<const Calculator &>(params.calc);
}

// Whether so many steps from a place on an axis pass its end. The place counts earlier turns too.
NDMI_DEVICE_INLINE bool wraps(const std::remove_extent_t<decltype(ndmi_calculator32::axis)> &axis,
                              int place, int steps)
{
    return divide(place, axis.extent) != divide(place + steps, axis.extent);
}

NDMI_DEVICE_INLINE bool wraps(const ndmi_index_axis &axis, int64_t place, int steps)
{
    return divide(place, axis.extent, axis.magic) != divide(place + steps, axis.extent, axis.magic);
}

// For whole warps.
NDMI_DEVICE_INLINE void add_hashes(ndmi_findings *findings, uint64_t sum)
{
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % WARP == 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(&findings->sum), sum);
}

// For all threads of a comparison.
NDMI_DEVICE_INLINE void publish(ndmi_findings *shared, ndmi_findings own)
{
    if (!__syncthreads_or(own.sum > 0))
        return;
    using Reduce = cub::BlockReduce<ndmi_findings, THREADS>;
    __shared__ typename Reduce::TempStorage storage;
    ndmi_findings all = Reduce(storage).Reduce(own, [](ndmi_findings a, ndmi_findings b) {
        return ndmi_findings{a.sum + b.sum, ndmi_larger(a.not_first, b.not_first),
                             ndmi_larger(a.max_ulps, b.max_ulps)};
    });
    auto word = [](uint64_t &field) { return reinterpret_cast<unsigned long long *>(&field); };
    if (threadIdx.x == 0) {
        atomicAdd(word(shared->sum), all.sum);
        atomicMax(word(shared->not_first), all.not_first);
        atomicMax(word(shared->max_ulps), all.max_ulps);
    }
}

NDMI_DEVICE_INLINE Bits128 widened(uint64_t bits) { return {bits, 0}; }
NDMI_DEVICE_INLINE Bits128 widened(Bits128 bits) { return bits; }
template <int W> NDMI_DEVICE_INLINE Bits128 widened(const Vector<W, CHUNK / W> &chunk)
{
    return {chunk.pair(0), chunk.pair(1)};
}

NDMI_DEVICE_INLINE bool differ(Bits128 a, Bits128 b)
{
    return a.real != b.real || a.imaginary != b.imaginary;
}

// `y`, but with the bytes of `x` from that one on, for a chunk that passes the end of its run.
template <class Chunk> NDMI_DEVICE_INLINE Chunk equal_from(int byte, const Chunk &x, Chunk y)
{
#pragma unroll
    for (int k = 0; k < Chunk::words; k++) {
        uint32_t kept = __funnelshift_lc(~0U, 0, max((byte - 4 * k) * 8, 0));
        y.word[k] = x.word[k] ^ ((x.word[k] ^ y.word[k]) & kept);
    }
    return y;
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
