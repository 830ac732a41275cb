// Sums integers along a short axis:
//
//     dst[b, index[b, e]] += src[b, e]          e.g. 16777216 ones into (256,)
//
// A block adds up its entries in shared memory, and then adds those sums to the table.
#include "kernels/cuda/scatter/atomics.cuh"
#include "kernels/cuda/scatter/slices.cuh"

namespace
{

constexpr int UNROLL = 4;

template <int W>
NDMI_DEVICE_INLINE void add_entries(const SliceGroup &group, Bits<W> *sums, int first, int end)
{
#pragma unroll 1
    for (int entry = first + static_cast<int>(threadIdx.x); entry < end;
         entry += UNROLL * threads()) {
        auto entries = group.load_entries<UNROLL>(
            entry, threads(), end, [](const char *at) { return load_aligned<W>(at); });
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (entries.slice[u] < 0)
                continue;
            int coordinate =
                static_cast<int>(resolve(group.groups.operands.index.rule, entries.value[u]));
            if (coordinate >= 0)
                add_in_shared(&sums[group.bin_of(entries.slice[u], coordinate)], entries.update[u]);
        }
    }
}

// Leaves an element alone if its sum is 0.
template <int W> NDMI_DEVICE_INLINE void add_to_table(const SliceGroup &group, const Bits<W> *sums)
{
#pragma unroll 1
    for (int first = threadIdx.x; first < group.bin_count; first += UNROLL * threads()) {
        Bits<W> sum[UNROLL];
        char *element[UNROLL];
#pragma unroll
        for (int u = 0, bin = first; u < UNROLL; u++, bin += threads()) {
            sum[u] = bin < group.bin_count ? sums[bin] : 0;
            element[u] = sum[u] ? group.element(bin) : nullptr;
            if (W < 4 && element[u])
                sum[u] += load_aligned<W>(element[u]);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (element[u] && W < 4)
                store_aligned<W>(element[u], sum[u]);
            else if (element[u])
                add_in_global(element[u], sum[u]);
        }
    }
}

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_MAX_THREADS, 1)
    histogram_kernel(const __grid_constant__ ndmi_histogram_params params)
{
    auto *sums = shared_array<Bits<W>>(0);
    uint32_t group_count = static_cast<uint32_t>(params.groups.calc.count);
    SliceGroup group(params.groups, blockIdx.x % group_count);
    for (int bin = threadIdx.x; bin < group.bin_count; bin += threads())
        sums[bin] = 0;
    await_earlier_work();
    if (found_bad(params.groups.operands.index.any_bad))
        return;
    __syncthreads();
    int first = static_cast<int>(blockIdx.x / group_count) * params.share;
    add_entries<W>(group, sums, first, min(first + params.share, group.entry_count));
    __syncthreads();
    add_to_table<W>(group, sums);
}

} // namespace

cudaError_t ndmi_launch_histogram(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_histogram_params>(launch);
    return with_width(ndmi_width(params.groups.operands.cast.to), [&](auto width) {
        constexpr int W = decltype(width)::value < 8 ? decltype(width)::value : 8;
        return start(histogram_kernel<W>, params, launch, stream);
    });
}
