// Adds sums of 1- and 2-byte integers, which atomic_add.cu has left in scratch, to their table:
//
//     dst[k] += sums[k]          e.g. u8 (1048576,)
#include "kernels/cuda/scatter/atomics.cuh"

namespace
{

constexpr int THREAD_BYTES = 16;

// For each element of a word.
template <int W> NDMI_DEVICE_INLINE uint32_t add_sums(uint32_t old, uint32_t sums)
{
    constexpr uint32_t ZERO = 0x01010101U * NDMI_NARROW_ZERO;
    return subtract_elements<W>(old, subtract_elements<W>(ZERO, sums));
}

template <int W> NDMI_DEVICE_INLINE bool has_zero_element(uint32_t word)
{
    constexpr uint32_t ONES = W == 1 ? 0x01010101 : 0x00010001;
    return ((word - ONES) & ~word & ONES << (8 * W - 1)) != 0;
}

// Stores only the elements that change: other work may be writing those that no index names.
template <int W> NDMI_DEVICE_INLINE void merge_vector(const ndmi_merge_params &params, int64_t at)
{
    using Words = Vector<4, THREAD_BYTES / 4>;
    Words sums = Words::load(params.sums + at), old = Words::load(params.table + at);
    uint32_t changes[Words::words];
    bool all_change = true;
#pragma unroll
    for (int k = 0; k < Words::words; k++) {
        sums.word[k] = add_sums<W>(old.word[k], sums.word[k]);
        changes[k] = sums.word[k] ^ old.word[k];
        all_change &= !has_zero_element<W>(changes[k]);
    }
    if (all_change)
        return sums.store(params.table + at);
#pragma unroll
    for (int byte = 0; byte < THREAD_BYTES; byte += W)
        if (static_cast<Stored<W>>(changes[byte / 4] >> byte % 4 * 8))
            store_aligned<W>(params.table + at + byte, sums.word[byte / 4] >> byte % 4 * 8);
}

// An element whose sum is 0 is left alone, and so are the gaps between the table's elements.
template <int W, int U>
NDMI_DEVICE_INLINE void merge_elements(const ndmi_merge_params &params, int64_t first)
{
    Stored<W> sum[U] = {};
    Bits<W> old[U];
    char *element = params.table + first * params.unit;
#pragma unroll
    for (int u = 0; u < U; u++)
        if (int64_t number = first + u * THREADS; number < params.count)
            sum[u] =
                static_cast<Stored<W>>(add_sums<W>(0, load_aligned<W>(params.sums + number * W)));
#pragma unroll
    for (int u = 0; u < U; u++)
        old[u] = sum[u] ? load_aligned<W>(element + u * THREADS * params.unit) : 0;
#pragma unroll
    for (int u = 0; u < U; u++)
        if (sum[u])
            store_aligned<W>(element + u * THREADS * params.unit, old[u] + sum[u]);
}

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    merge_kernel(const __grid_constant__ ndmi_merge_params params)
{
    constexpr int N = THREAD_BYTES / W, UNROLL = 8;
    await_earlier_work();
    if (found_bad(params.any_bad))
        return;
    if (params.in_vectors && (int64_t{blockIdx.x} + 1) * (THREADS * N) <= params.count)
        return merge_vector<W>(params, first_item<1>() * THREAD_BYTES);
#pragma unroll 1
    for (int done = 0; done < N; done += UNROLL)
        merge_elements<W, UNROLL>(params, first_item<N>() + done * THREADS);
}

} // namespace

cudaError_t ndmi_launch_merge(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_merge_params>(launch);
    return start(params.width == 1 ? merge_kernel<1> : merge_kernel<2>, params, launch, stream);
}
