// Comparisons and digests:
//
//     count += a[i] != b[i]                                      e.g. (16384, 16384) in any layouts
//     sum += XXH64(leaf k of a's bytes in row-major order, k)
#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/inspect/params.h"

#include <cub/block/block_reduce.cuh>

namespace
{

using Params = ndmi_inspect_params;

// The part of the matrix that lies in the block's tile.
template <class Calculator> struct Tile {
    using Int = Whole<Calculator>;
    const Calculator &calc;
    Int first, pitch; // the number of its first unit, and from row to row
    int rows, columns;

    NDMI_DEVICE_INLINE explicit Tile(const Params &params)
        : calc(reinterpret_cast<const Calculator &>(params.calc)),
          pitch(static_cast<Int>(params.columns))
    {
        int across = divide(static_cast<int>(blockIdx.x), params.tiles_down);
        int64_t row =
            int64_t{blockIdx.x - across * params.tiles_down.value} * params.tile_rows.value;
        int64_t column = int64_t{across} * params.tile_columns.value;
        first = static_cast<Int>(row * params.columns + column);
        rows = static_cast<int>(min(params.rows - row, int64_t{params.tile_rows.value}));
        columns =
            static_cast<int>(min(params.columns - column, int64_t{params.tile_columns.value}));
    }
};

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

// ---- Comparing ----

NDMI_DEVICE_INLINE Bits128 widened(uint64_t bits) { return {bits, 0}; }
NDMI_DEVICE_INLINE Bits128 widened(Bits128 bits) { return bits; }
NDMI_DEVICE_INLINE bool differ(Bits128 a, Bits128 b)
{
    return a.real != b.real || a.imaginary != b.imaginary;
}

template <int W>
NDMI_DEVICE_INLINE void note_unit(ndmi_findings &found, const Params &params, int64_t position,
                                  Bits128 a, Bits128 b)
{
    const ndmi_number_format &format = params.format;
    if (W == 16 && format.width == 16)
        return ndmi_note_difference(&found, &format, position, a.real, b.real, a.imaginary,
                                    b.imaginary);
    uint64_t mask = ~uint64_t{0} >> (64 - 8 * format.width);
#pragma unroll 1
    for (int at = 0; at < W; at += format.width, position += params.position_step) {
        uint64_t x = (at < 8 ? a.real : a.imaginary) >> at % 8 * 8 & mask;
        uint64_t y = (at < 8 ? b.real : b.imaginary) >> at % 8 * 8 & mask;
        if (x != y)
            ndmi_note_difference(&found, &format, position, x, y, 0, 0);
    }
}

template <int W, class Calculator>
__global__ void __launch_bounds__(THREADS) compare_kernel(const __grid_constant__ Params params)
{
    constexpr int U = NDMI_COMPARE_UNROLL(W);
    using Int = Whole<Calculator>;
    __shared__ Stored<W> turned[U * THREADS * 3 / 2];
    const Tile<Calculator> tile(params);
    int place[U]; // in `turned`; negative outside the tile
    Int offset[U][NDMI_ROLES];
    auto locate = [&](bool across) {
        Int number[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            ndmi_divisor faster = across ? params.tile_rows : params.tile_columns;
            int slot = threadIdx.x + u * THREADS, slow = divide(slot, faster),
                fast = slot - slow * faster.value;
            int row = across ? fast : slow, column = across ? slow : fast;
            bool exists = row < tile.rows && column < tile.columns;
            place[u] = exists ? row * static_cast<int>(params.tile_columns.value | 1) + column : -1;
            number[u] = tile.first + (exists ? row * tile.pitch + column : 0);
            map(offset[u], offset[u], [](Int) { return 0; });
        }
        add_offsets(tile.calc, 0, number, offset);
    };
    Bits<W> a[U], b[U];
    auto load = [&](Bits<W>(&unit)[U], const char *array, int role) {
        map(offset, unit, [=](const auto &own) { return load_element<W>(array + own[role]); });
    };
    if (params.rows == 1) {
        locate(false);
        load(a, params.a, NDMI_DST);
        load(b, params.b, NDMI_SRC);
    } else {
        int from[U];
        locate(true);
        load(b, params.b, NDMI_SRC);
        map(place, from, [](int at) { return at; });
        locate(false);
        load(a, params.a, NDMI_DST);
#pragma unroll
        for (int u = 0; u < U; u++)
            if (from[u] >= 0)
                turned[from[u]] = static_cast<Stored<W>>(b[u]);
        __syncthreads();
        map(place, b, [&](int at) { return turned[max(at, 0)]; });
    }
    ndmi_findings found = {};
#pragma unroll
    for (int u = 0; u < U; u++)
        if (place[u] >= 0 && differ(widened(a[u]), widened(b[u])))
            note_unit<W>(found, params, params.first + offset[u][NDMI_POSITION], widened(a[u]),
                         widened(b[u]));
    if (__syncthreads_or(found.sum > 0))
        publish<THREADS>(params.findings, found);
}

// ---- Digests ----

// A tile has the leaves that start in it, so a row's last may reach beyond. Thread (row, k) hashes
// the row's leaf k, and loads every so-many-th unit of the row.
template <int W, class Calculator>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_kernel(const __grid_constant__ Params params)
{
    using Int = Whole<Calculator>;
    constexpr int LEAF = NDMI_LEAF_BYTES / W, U = W > 4 || sizeof(Int) > 4 ? 8 : 16;
    __shared__ uint64_t
        leaves[NDMI_DIGEST_THREADS][NDMI_LEAF_BYTES / 8 + 1]; // one more, for the banks
    const Tile<Calculator> tile(params);
    int rows = params.tile_rows.value, team = params.tile_columns.value / LEAF;
    int member = divide(static_cast<int>(threadIdx.x), params.tile_rows),
        row = threadIdx.x - member * rows;
    bool has_row = row < tile.rows && member < team;
    auto round_up = [](Int number) { return (number + LEAF - 1) & -LEAF; };
    Int start = tile.first + (has_row ? row * tile.pitch : 0), begin = round_up(start);
    int length =
        has_row ? static_cast<int>(min(round_up(start + tile.columns), tile.calc.count) - begin)
                : 0;

    // Lanes stay in one column, so they start before their first leaf.
#pragma unroll 1
    for (int next = static_cast<int>(start - begin) + member; next < length && length > 0;
         next += U * team) {
        Int number[U], offset[U][1] = {};
        Bits<W> unit[U];
        auto is_wanted = [&](int u) {
            return static_cast<unsigned>(next + u * team) < static_cast<unsigned>(length);
        };
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] = begin + (is_wanted(u) ? next + u * team : 0);
        add_offsets(tile.calc, 0, number, offset);
        map(offset, unit, [&](const auto &own) { return load_aligned<W>(params.a + own[0]); });
#pragma unroll
        for (int u = 0; u < U; u++) {
            unsigned at = next + u * team;
            if (!is_wanted(u))
                continue;
            char *to = reinterpret_cast<char *>(leaves[at / LEAF * rows + row]) + at % LEAF * W;
            if constexpr (W == 16) {
                store_aligned<8>(to, unit[u].real);
                store_aligned<8>(to + 8, unit[u].imaginary);
            } else {
                store_aligned<W>(to, unit[u]);
            }
        }
    }
    __syncthreads();
    ndmi_findings found = {};
    if (member * LEAF < length)
        found.sum =
            ndmi_xxh64(reinterpret_cast<const char *>(leaves[threadIdx.x]),
                       min(length - member * LEAF, LEAF) * W, params.first + begin / LEAF + member);
    publish<NDMI_DIGEST_THREADS>(params.findings, found);
}

template <int W, class Calculator> auto kernel_for(const Params &params)
{
    return params.b ? compare_kernel<W, Calculator> : digest_kernel<W, Calculator>;
}

} // namespace

cudaError_t ndmi_launch_inspect(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return with_width(params.unit, [&](auto width) {
        constexpr int W = decltype(width)::value;
        return start(params.fits32 ? kernel_for<W, ndmi_calculator32>(params)
                                   : kernel_for<W, ndmi_index_calculator>(params),
                     params, launch, stream);
    });
}
