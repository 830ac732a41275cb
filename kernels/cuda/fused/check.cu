// The first step of a large fused move. It checks the offsets and the indices, and by keys lists
// those:
//
//     key[e] = page[e] * 16 + slot[e]          e.g. 131072 tokens into a (32768, 16) paged cache
//
// Through `order`, the indices would be read at random. So a screen first reads them all in turn,
// and the exact check runs only if one of them, in a row or not, is bad.
#include "kernels/cuda/fused/total.cuh"

namespace
{

constexpr int UNROLL = NDMI_FUSED_UNROLL;

NDMI_DEVICE_INLINE void report_places(const ndmi_fused_params &params, uint32_t bad, int64_t first)
{
    if (bad)
        report_rank(params, rank_of_place(params.fusion, first + (__ffs(bad) - 1) * THREADS));
}

NDMI_DEVICE_INLINE void pack(const ndmi_fused_params &params, const Entries<UNROLL> &entries,
                             const int64_t (&row)[UNROLL], uint64_t (&packed)[UNROLL])
{
    const ndmi_fusion &fusion = params.fusion;
    uint32_t weight[UNROLL] = {};
    if (fusion.weight)
        TypedArithmetic<4, 1>::find_weights(params, weight, [&](int u) {
            return map_number(fusion, fusion.weights, entries.entry[u]);
        });
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int64_t source = ndmi_map_is_zero(fusion.src_row) ? entries.entry[u] : row[u];
        packed[u] = uint64_t{weight[u]} << 32 |
                    (entries.is_live(u) ? static_cast<uint32_t>(source) : UINT32_MAX);
    }
}

NDMI_DEVICE_INLINE void load_values(const ndmi_fused_params &params, const Entries<UNROLL> &entries,
                                    const int64_t (&row)[UNROLL], uint64_t (&value)[UNROLL])
{
    int64_t src[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        src[u] =
            or_nothing(entries.is_live(u), params.src + entries.source_of(u, row[u])) - params.src;
    int32_t dtype = params.piece_bytes == 2 ? NDM_U16 : params.piece_bytes == 4 ? NDM_U32 : NDM_U64;
    load_integers(params.src, dtype, value, [&](int u) { return src[u]; });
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
        int64_t row[UNROLL] = {};
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            places.take(entries, u, first + u * THREADS, counted);
        if (SCREENS) {
            entries.live = 0;
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                entries.set(u, first + u * THREADS, first + u * THREADS < counted);
        }
        entries.add_terms(0, fusion.term_count, row);
        if (SCREENS && params.packs_entries) {
            uint64_t packed[UNROLL];
            pack(params, entries, row, packed);
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                if (first + u * THREADS < fusion.entries)
                    params.packed[first + u * THREADS] = packed[u];
        }
        if (SCREENS && entries.bad)
            params.counters[NDMI_SUSPECTED] = 1;
        else if (entries.bad)
            return report_places(params, entries.bad, first);
    }
}

NDMI_DEVICE_INLINE void store_word(void *array, int bytes, int64_t k, uint64_t word)
{
    if (bytes == 4)
        static_cast<uint32_t *>(array)[k] = static_cast<uint32_t>(word);
    else
        static_cast<uint64_t *>(array)[k] = word;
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
    int64_t row[UNROLL];
    uint64_t value[UNROLL];
    entries.find_keys(key, row);
    if (params.carries_values)
        load_values(params, entries, row, value);
    else if (params.packs_entries)
        pack(params, entries, row, value);
    else
        map(entries.entry, value, [](int64_t e) { return e; });
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const ndmi_entry_list &list = params.segments.list;
        int64_t entry = first + u * THREADS;
        if (entry < fusion.entries && params.keys) {
            params.keys[entry] = key[u];
        } else if (entry < fusion.entries) {
            store_word(list.keys, list.key_bytes, entry, key[u] < 0 ? fusion.rows : key[u]);
            store_word(list.values, list.value_bytes, entry, value[u]);
        }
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
