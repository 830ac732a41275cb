// A whole assignment of few entries in one launch, without scratch:
//
//     dst[index[e], :] = cast(src[e, :])          e.g. 1024 rows into (131072, 1024)
//
// Every block resolves all entries, so it knows of any bad one. A hash table in shared memory tells
// it which have lost their rows to later ones. Then it moves its part of the other rows.
#include "kernels/cuda/common/dynamic.cuh"
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

namespace
{

constexpr int UNROLL = NDMI_ASSIGN_SMALL_UNROLL;

struct Entries {
    const ndmi_assign_small_params &params;
    int count = static_cast<int>(params.entries.count), slot_count = 1 << params.slot_bits;
    int64_t *row = shared_array<int64_t>(0);                       // its offset in the destination
    uint32_t *slots = shared_array<uint32_t>(count * sizeof *row); // an entry + 1, or 0
    bool *idle = reinterpret_cast<bool *>(slots + slot_count);

    // Returns whether one of this thread's is bad.
    template <int U> NDMI_DEVICE_INLINE bool resolve_all()
    {
        const ndmi_index_operands &operands = params.operands;
        bool bad = false;
        for (int first = threadIdx.x; first < count; first += U * threads()) {
            int64_t number[U], offset[U][3] = {};
            uint64_t value[U];
#pragma unroll
            for (int u = 0; u < U; u++)
                number[u] = min(first + u * threads(), count - 1);
            add_offsets(params.entries, 0, number, offset);
            load_indices(operands.index, value, [&](int u) { return offset[u][NDMI_INDEX]; });
            int coordinate[U];
            bad |= resolve32(operands.index.rule, value, coordinate);
#pragma unroll
            for (int u = 0, entry = first; u < U && entry < count; u++, entry += threads()) {
                row[entry] = offset[u][NDMI_DST] + coordinate[u] * operands.table_stride;
                idle[entry] = coordinate[u] < 0;
            }
        }
        return bad;
    }

    // A slot stays with the row that has taken it, and keeps that row's latest entry.
    NDMI_DEVICE_INLINE void contend(uint32_t entry)
    {
        uint64_t mixed = static_cast<uint64_t>(row[entry]) * 0x9E3779B97F4A7C15;
        auto slot = static_cast<uint32_t>((mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15 >>
                                          (64 - params.slot_bits));
        for (;; slot = (slot + 1) & (slot_count - 1)) {
            uint32_t holder = atomicCAS(&slots[slot], 0, entry + 1);
            if (holder == 0)
                return;
            if (row[holder - 1] == row[entry]) {
                idle[min(atomicMax(&slots[slot], entry + 1) - 1, entry)] = true;
                return;
            }
        }
    }

    template <int U, class Load, class Store>
    NDMI_DEVICE_INLINE void move(Load load, Store store) const
    {
        int step = static_cast<int>(gridDim.x) * threads(), end = params.items.count;
        int64_t unit = ndmi_width(params.operands.cast.to);
        for (int first = blockIdx.x * threads() + threadIdx.x; first < end; first += U * step) {
            decltype(load(nullptr)) in[U];
            char *dst[U];
            int item[U], offset[U][3] = {};
#pragma unroll
            for (int u = 0; u < U; u++)
                item[u] = min(first + u * step, end - 1);
            add_offsets(params.items, 0, item, offset);
#pragma unroll
            for (int u = 0; u < U; u++) {
                int entry = offset[u][NDMI_INDEX];
                bool moves = first + u * step < end && !idle[entry];
                dst[u] =
                    moves ? params.operands.dst + row[entry] + offset[u][NDMI_DST] * unit : nullptr;
                if (moves)
                    in[u] = load(params.operands.src + offset[u][NDMI_SRC]);
            }
#pragma unroll
            for (int u = 0; u < U; u++)
                if (dst[u])
                    store(dst[u], in[u]);
        }
    }
};

__global__ void __launch_bounds__(NDMI_MAX_THREADS)
    assign_kernel(const __grid_constant__ ndmi_assign_small_params params)
{
    Entries entries = {params};
    for (int slot = threadIdx.x; slot < entries.slot_count; slot += threads())
        entries.slots[slot] = 0;
    await_earlier_work();
    if (__syncthreads_or(entries.count <= threads() ? entries.resolve_all<1>()
                                                    : entries.resolve_all<UNROLL>())) {
        if (blockIdx.x == 0)
            report_items(params.operands.index, params.entries, 0, entries.count);
        return;
    }
    for (int entry = threadIdx.x; entry < entries.count; entry += threads())
        if (!entries.idle[entry]) // no other entry can know of it yet
            entries.contend(entry);
    __syncthreads();
    ndmi_cast cast = params.operands.cast;
    if (cast.from != cast.to)
        return entries.move<1>(
            [=](const char *at) { return load_any(cast.from, at); },
            [=](char *at, Bits128 bits) { store_any(cast.to, at, convert_any(cast, bits)); });
    for_width(cast.to, [&](auto width) {
        constexpr int W = decltype(width)::value;
        auto load = [](const char *at) { return load_aligned<W>(at); };
        auto store = [](char *at, Bits<W> bits) { store_aligned<W>(at, bits); };
        if (params.items.count <= gridDim.x * blockDim.x)
            entries.move<1>(load, store);
        else
            entries.move<UNROLL>(load, store);
    });
}

} // namespace

cudaError_t ndmi_launch_assign_small(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(assign_kernel, params_of<ndmi_assign_small_params>(launch), launch, stream);
}
