// Assignments with no weight, in which each entry that takes part has a destination row to itself:
//
//     dst[page[e], slot[e], :] = cast(src[index[e], :])          e.g. 32 tokens of (8, 128)
#include "kernels/cuda/fused/entries.cuh"

namespace
{

constexpr int UNROLL = NDMI_FUSED_UNROLL;

// A piece of W aligned bytes; with a W of 0, an element that is cast, or is not aligned.
template <int W> struct Piece {
    Bits<W ? W : 16> bits = {}; // zero bits stay zero bits through every cast

    NDMI_DEVICE_INLINE void load(ndmi_cast cast, const char *address)
    {
        if constexpr (W == 0)
            bits = cast_any(cast, load_anywhere(cast.from, address));
        else
            bits = load_aligned<W>(address);
    }

    NDMI_DEVICE_INLINE void store(ndmi_cast cast, char *address) const
    {
        if constexpr (W == 0)
            store_anywhere(cast.to, address, bits);
        else
            store_aligned<W>(address, bits);
    }
};

// For all threads of a small move's block, each with its entry's key.
NDMI_DEVICE_INLINE const int64_t *keep_last_writers(int count, int64_t key)
{
    __shared__ int64_t keys[NDMI_FEW_ENTRIES];
    keys[threadIdx.x] = key;
    __syncthreads();
    bool is_last = true;
    for (int later = threadIdx.x + 1; later < count; later++)
        is_last &= keys[later] != key;
    __syncthreads();
    keys[threadIdx.x] = is_last ? key : NDMI_SKIPPED;
    __syncthreads();
    return keys;
}

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    entries_kernel(const __grid_constant__ ndmi_fused_params params)
{
    const ndmi_fusion &fusion = params.fusion;
    int64_t counted = ndmi_counted_entries(&fusion), own_key[1];
    // If an index is bad, the search for last writers has left no key.
    if (!params.keys && judge(params, counted, own_key).stops(fusion))
        return;
    const int64_t *keys = params.keys;
    if (params.is_small && fusion.grouping == NDMI_BY_KEYS)
        keys = keep_last_writers(static_cast<int>(fusion.entries), own_key[0]);

    Entries<UNROLL> entries(fusion);
    int64_t written = fusion.start == NDM_CLEAR ? fusion.entries : counted;
    int64_t key[UNROLL], piece[UNROLL], src[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int64_t item = first_item<UNROLL>() + u * THREADS;
        int64_t entry =
            params.row_spans == 1 ? item : divide(item, params.row_spans, params.row_spans_magic);
        piece[u] = item - entry * params.row_spans;
        key[u] = entry >= written ? NDMI_SKIPPED : keys ? keys[entry] : entry;
        entries.set(u, entry, key[u] >= 0 && entry < counted);
    }
    entries.find_sources(src);
    Piece<W> in[UNROLL];
    char *dst[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        const char *from = params.src + src[u];
        dst[u] = params.dst + map_number(fusion, fusion.dst_row, max(key[u], int64_t{0}));
        if (params.row_spans > params.spans) {
            int64_t line = divide(piece[u], params.spans, params.spans_magic);
            piece[u] -= line * params.spans;
            from += map_number(fusion, fusion.line[NDMI_SRC], line);
            dst[u] += map_number(fusion, fusion.line[NDMI_DST], line);
        }
        dst[u] += piece[u] * params.line.stride[NDMI_DST];
        if (src[u] != NO_SOURCE)
            in[u].load(params.op.cast, from + piece[u] * params.line.stride[NDMI_SRC]);
    }
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (key[u] >= 0)
            in[u].store(params.op.cast, dst[u]);
}

} // namespace

cudaError_t ndmi_launch_move_entries(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_fused_params>(launch);
    if (params.piece_bytes == 0)
        return start(entries_kernel<0>, params, launch, stream);
    return with_width(params.piece_bytes, [&](auto width) {
        return start(entries_kernel<decltype(width)::value>, params, launch, stream);
    });
}
