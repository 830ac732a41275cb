// The steps on either side of a reduction's sort. The first lists the entries, and the second finds
// the segments of equal keys in the sorted list:
//
//     key[e] = the number of row index[e]          e.g. index (16777216,)
//     segments = the (start, length) of each run of equal keys
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

namespace
{

constexpr int UNROLL = NDMI_KEYS_UNROLL;

NDMI_DEVICE_INLINE void store_number(void *array, int bytes, int64_t at, uint64_t number)
{
    if (bytes == 4)
        static_cast<uint32_t *>(array)[at] = static_cast<uint32_t>(number);
    else
        static_cast<uint64_t *>(array)[at] = number;
}

__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 5)
    keys_kernel(const __grid_constant__ ndmi_keys_params params)
{
    const ndmi_keys &keys = params.keys;
    Items<UNROLL, 3> items(keys.entries);
    Coordinates<UNROLL> coordinate(keys.index, keys.entries, items.offset);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (!items.exists(u))
            break;
        int64_t entry = first_item<UNROLL>() + u * THREADS;
        store_number(params.list.keys, params.list.key_bytes, entry,
                     coordinate[u] < 0
                         ? keys.count
                         : keys.first + items.offset[u][NDMI_DST] + coordinate[u] * keys.step);
        store_number(params.list.values, params.list.value_bytes, entry,
                     params.first_value + items.offset[u][NDMI_SRC]);
    }
    coordinate.report(keys.index, keys.entries);
}

constexpr int STEPS = NDMI_SEGMENTS_UNROLL, WARPS = THREADS / WARP;

// The starts of segments in a block's part of the list, in order.
struct Heads {
    uint32_t start[STEPS * THREADS];
    uint32_t in_warp[WARPS];
    uint32_t first_segment; // the block's place among the short segments
};

// Returns how many there are. Each warp takes STEPS rows of adjacent entries.
template <class Key>
NDMI_DEVICE_INLINE uint32_t find_heads(const Key *keys, int64_t count, Heads &heads)
{
    uint32_t lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, mask[STEPS], found = 0;
    int64_t first = (int64_t{blockIdx.x} * WARPS + warp) * (STEPS * WARP) + lane;
    Key own[STEPS], previous[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        int64_t entry = first + step * WARP;
        own[step] = keys[min(entry, count - 1)];
        previous[step] = keys[min(max(entry, int64_t{1}), count) - 1];
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        mask[step] = __ballot_sync(~0U, own[step] != previous[step] || first + step == 0);
        found += __popc(mask[step]);
    }
    if (lane == 0)
        heads.in_warp[warp] = found;
    __syncthreads();
    uint32_t place = 0, total = 0;
    for (uint32_t other = 0; other < WARPS; other++) {
        place += other < warp ? heads.in_warp[other] : 0;
        total += heads.in_warp[other];
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        if (mask[step] >> lane & 1)
            heads.start[place + __popc(mask[step] & ((1U << lane) - 1))] =
                static_cast<uint32_t>(first + step * WARP);
        place += __popc(mask[step]);
    }
    return total;
}

// By growing steps and then shrinking ones, so that the cost grows with the length's logarithm.
template <class Key>
NDMI_DEVICE_INLINE uint32_t segment_length(const Key *keys, int64_t count, int64_t start)
{
    int64_t last = start, step = 32;
    auto reaches = [&](int64_t entry) { return entry < count && keys[entry] == keys[start]; };
    for (; reaches(last + step); step *= 2)
        last += step;
    while (step /= 2)
        last += reaches(last + step) ? step : 0;
    return static_cast<uint32_t>(last - start + 1);
}

template <class Key>
__global__ void __launch_bounds__(THREADS)
    segments_kernel(const __grid_constant__ ndmi_segments params)
{
    if (found_bad(params.any_bad))
        return;
    const auto *keys = static_cast<const Key *>(params.list.keys);
    __shared__ Heads heads;
    uint32_t count = find_heads(keys, params.list.count, heads);
    if (threadIdx.x == 0 && count)
        heads.first_segment = atomicAdd(params.short_count, count);
    __syncthreads();
    for (uint32_t k = threadIdx.x; k < count; k += THREADS) {
        uint32_t start = heads.start[k];
        ndmi_segment segment = {start, k + 1 < count
                                           ? heads.start[k + 1] - start
                                           : segment_length(keys, params.list.count, start)};
        bool skipped = keys[start] == params.skipped_key,
             is_long = segment.length >= params.min_long;
        if (is_long && !skipped)
            params.long_segments[atomicAdd(params.long_count, 1U)] = segment;
        params.short_segments[heads.first_segment + k] = {start,
                                                          is_long || skipped ? 0 : segment.length};
    }
}

} // namespace

cudaError_t ndmi_launch_keys(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_keys_params>(launch);
    return start(keys_kernel, params, launch, stream);
}

cudaError_t ndmi_launch_segments(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_segments>(launch);
    return start(params.list.key_bytes == 4 ? segments_kernel<uint32_t> : segments_kernel<uint64_t>,
                 params, launch, stream);
}
