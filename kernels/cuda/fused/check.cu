// The first step of a large fused move. It checks the offsets and the indices, and by keys lists
// those:
//
//     key[e] = page[e] * 16 + slot[e]          e.g. 131072 tokens into a (32768, 16) paged cache
//
// Through `order`, the indices would be read at random. So a screen first reads them all in turn,
// and the exact check runs only if one of them, in a row or not, is bad.
#include "kernels/cuda/fused/entries.cuh"

namespace
{

constexpr int UNROLL = NDMI_FUSED_UNROLL;

NDMI_DEVICE_INLINE void report_places(const ndmi_fused_params &params, uint32_t bad, int64_t first)
{
    if (bad)
        report_rank(params, rank_of_place(params.fusion, first + (__ffs(bad) - 1) * THREADS));
}

// Lists the rows of long segments too.
NDMI_DEVICE_INLINE void check_offsets(const ndmi_fused_params &params)
{
    const ndmi_fusion &fusion = params.fusion;
    for (int64_t k = first_item<1>(); k <= fusion.rows; k += int64_t{gridDim.x} * THREADS) {
        if (offset_is_bad(fusion, k))
            return report_rank(params, k);
        if (k > 0 && params.long_blocks &&
            offset_at(fusion, k) - offset_at(fusion, k - 1) >= params.segments.min_long) {
            uint32_t place = atomicAdd(params.counters + NDMI_LONG_COUNT, 1U);
            if (place < fusion.entries / params.segments.min_long) // bad offsets can make more
                params.long_rows[place] = k - 1;
        }
    }
}

template <bool SCREENS>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    check_kernel(const __grid_constant__ ndmi_fused_params params)
{
    const ndmi_fusion &fusion = params.fusion;
    if (fusion.grouping == NDMI_BY_OFFSETS && SCREENS == params.is_screened)
        check_offsets(params);
    if ((!fusion.term_count && !fusion.order.data) ||
        (!SCREENS && params.is_screened && !params.counters[NDMI_SUSPECTED]))
        return;
    CheckedPlaces places(fusion);
    int64_t counted = ndmi_counted_entries(&fusion);
    for (int64_t first = first_item<UNROLL>(); first < fusion.entries;
         first += int64_t{gridDim.x} * (THREADS * UNROLL)) {
        Entries<UNROLL> entries(fusion);
        int64_t unused[UNROLL] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            places.take(entries, u, first + u * THREADS, counted);
        if (SCREENS) {
            entries.live = 0;
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                entries.set(u, first + u * THREADS, first + u * THREADS < counted);
        }
        entries.add_terms(0, fusion.term_count, unused);
        if (SCREENS && entries.bad)
            params.counters[NDMI_SUSPECTED] = 1;
        else if (entries.bad)
            return report_places(params, entries.bad, first);
    }
}

template <class Word>
NDMI_DEVICE_INLINE void store_pair(const ndmi_entry_list &list, int64_t entry, int64_t key)
{
    static_cast<Word *>(list.keys)[entry] = static_cast<Word>(key);
    static_cast<Word *>(list.values)[entry] = static_cast<Word>(entry);
}

__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    keys_kernel(const __grid_constant__ ndmi_fused_params params)
{
    const ndmi_fusion &fusion = params.fusion;
    Entries<UNROLL> entries(fusion);
    int64_t first = first_item<UNROLL>(), counted = ndmi_counted_entries(&fusion), key[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        entries.set(u, first + u * THREADS, first + u * THREADS < counted);
    entries.find_keys(key);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int64_t entry = first + u * THREADS;
        if (entry >= fusion.entries)
            break;
        if (params.keys)
            params.keys[entry] = key[u];
        else if (params.segments.list.key_bytes == 4)
            store_pair<uint32_t>(params.segments.list, entry, key[u] < 0 ? fusion.rows : key[u]);
        else
            store_pair<uint64_t>(params.segments.list, entry, key[u] < 0 ? fusion.rows : key[u]);
    }
    report_places(params, entries.bad, first);
}

} // namespace

cudaError_t ndmi_launch_move_check(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(launch->kernel == NDMI_CUDA_MOVE_SCREEN ? check_kernel<true> : check_kernel<false>,
                 params_of<ndmi_fused_params>(launch), launch, stream);
}

cudaError_t ndmi_launch_move_keys(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(keys_kernel, params_of<ndmi_fused_params>(launch), launch, stream);
}
