// Comparisons and digests:
//
//     count += a[i] != b[i]                                      e.g. (16384, 16384) in any layouts
//     sum += XXH64(leaf k of a's bytes in row-major order, k)
#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/inspect/findings.cuh"

#include <cuda_pipeline.h>

namespace
{

// The part of the matrix that lies in the block's tile.
template <class Calculator> struct Tile {
    using Int = Whole<Calculator>;
    const Calculator &calc;
    Int first, pitch; // the number of its first unit, and from row to row
    Int first_row;
    int rows, columns;

    NDMI_DEVICE_INLINE explicit Tile(const Params &params)
        : calc(calculator_of<Calculator>(params)), pitch(static_cast<Int>(params.columns))
    {
        int across = divide(static_cast<int>(blockIdx.x), params.tiles_down);
        int64_t row =
            int64_t{blockIdx.x - across * params.tiles_down.value} * params.tile_rows.value;
        int64_t column = params.first_column + across * params.column_step;
        first_row = static_cast<Int>(row);
        first = static_cast<Int>(row * params.columns + column);
        rows = static_cast<int>(min(params.rows - row, int64_t{params.tile_rows.value}));
        columns =
            static_cast<int>(min(params.columns - column, int64_t{params.tile_columns.value}));
    }
};

// ---- Comparing ----

// How lanes go through a tile. One with several rows has sides that are powers of two up to
// THREADS.
enum Lanes { ONE_ROW, ALONG, ACROSS };

template <int W, class Calculator>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, W < 8 && sizeof(Whole<Calculator>) == 4 ? 4 : 2)
    compare_kernel(const __grid_constant__ Params params)
{
    constexpr int U = NDMI_COMPARE_UNROLL(W);
    using Int = Whole<Calculator>;
    __shared__ Stored<W> turned[(U + 1) * THREADS];
    const Tile<Calculator> tile(params);
    int place[U]; // in `turned`
    bool exists[U];
    Int offset[U][NDMI_ROLES];
    // Most tiles lie within two axes, and need the calculator only for their corner.
    const auto &along = tile.calc.axis[0], &down = tile.calc.axis[params.row_axis];
    bool is_flat =
        !wraps(along, tile.first, tile.columns - 1) && !wraps(down, tile.first_row, tile.rows - 1);
    const Items<1, NDMI_ROLES, Int> corner(tile.calc, tile.first);
    auto locate = [&](Lanes lanes) {
        int row[U], column[U];
        int shift = (lanes == ACROSS ? params.tile_rows : params.tile_columns).shift;
        int fast = threadIdx.x & ((1 << shift) - 1);
#pragma unroll
        for (int u = 0; u < U; u++) {
            int slow = (threadIdx.x >> shift) + u * (THREADS >> shift);
            int own_row = lanes == ONE_ROW ? 0 : lanes == ACROSS ? fast : slow;
            int own_column = lanes == ONE_ROW  ? threadIdx.x + u * THREADS
                             : lanes == ACROSS ? slow
                                               : fast;
            row[u] = lanes == ONE_ROW ? 0 : min(own_row, tile.rows - 1);
            column[u] = min(own_column, tile.columns - 1);
            exists[u] = own_row < tile.rows && own_column < tile.columns;
            place[u] = own_row * static_cast<int>(params.tile_columns.value + 1) + own_column;
        }
        if (is_flat) {
#pragma unroll
            for (int u = 0; u < U; u++)
#pragma unroll
                for (int role = 0; role < NDMI_ROLES; role++)
                    offset[u][role] = corner.offset[0][role] + row[u] * down.stride[role] +
                                      column[u] * along.stride[role];
            return;
        }
        Int number[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            number[u] = tile.first + row[u] * tile.pitch + column[u];
            map(offset[u], offset[u], [](Int) { return 0; });
        }
        add_offsets(tile.calc, 0, number, offset);
    };
    Bits<W> a[U], b[U];
    auto load = [&](Bits<W>(&unit)[U], const char *array, int role) {
        map(offset, unit, [=](const auto &own) { return load_element<W>(array + own[role]); });
    };
    if (params.rows == 1) {
        locate(ONE_ROW);
        load(a, params.a, NDMI_DST);
        load(b, params.b, NDMI_SRC);
    } else {
        int from[U];
        locate(ACROSS);
        load(b, params.b, NDMI_SRC);
        map(place, from, [](int at) { return at; });
        locate(ALONG);
        load(a, params.a, NDMI_DST);
#pragma unroll
        for (int u = 0; u < U; u++)
            turned[from[u]] = static_cast<Stored<W>>(b[u]);
        __syncthreads();
        map(place, b, [&](int at) { return turned[at]; });
    }
    ndmi_findings found = {};
#pragma unroll
    for (int u = 0; u < U; u++)
        if (differ(widened(a[u]), widened(b[u])) && exists[u])
            note_unit<W>(found, params, offset[u][NDMI_POSITION], widened(a[u]), widened(b[u]));
    publish(params.findings, found);
}

// ---- Digests ----

// A tile has the leaves that start in it, so a row's last may reach beyond. Thread (row, k) hashes
// the row's leaf k, and loads every so-many-th unit of the row.
template <int W, class Calculator>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_kernel(const __grid_constant__ Params params)
{
    using Int = Whole<Calculator>;
    constexpr int LEAF = NDMI_LEAF_BYTES / W, U = W > 4 || sizeof(Int) > 4 ? 8 : W == 4 ? 16 : 22;
    alignas(16) __shared__ char leaves[NDMI_DIGEST_THREADS]
                                      [NDMI_LEAF_BYTES + (W > 8 ? W : 8)]; // apart, for the banks
    const Tile<Calculator> tile(params);
    admit_later_work();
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
        auto is_wanted = [&](int u) {
            return static_cast<unsigned>(next + u * team) < static_cast<unsigned>(length);
        };
        Int offset[U][1] = {};
        if (!wraps(tile.calc.axis[0], begin + next, (U - 1) * team)) {
            Int first = offset_of<1>(tile.calc, begin + next, NDMI_DST);
#pragma unroll
            for (int u = 0; u < U; u++)
                offset[u][0] = first + u * (team * tile.calc.axis[0].stride[NDMI_DST]);
        } else {
            Int number[U];
#pragma unroll
            for (int u = 0; u < U; u++)
                number[u] = begin + (is_wanted(u) ? next + u * team : 0);
            add_offsets(tile.calc, 0, number, offset);
        }
        Bits<W> unit[U]; // those that are too narrow to be copied without a wait
        if constexpr (W < 4)
            map(offset, unit, [&](const auto &own) { return load_aligned<W>(params.a + own[0]); });
#pragma unroll
        for (int u = 0; u < U; u++) {
            unsigned at = next + u * team;
            char *to =
                &leaves[row][0] + at / LEAF * (rows * sizeof leaves[0] - NDMI_LEAF_BYTES) + at * W;
            if (is_wanted(u) && W < 4)
                store_aligned<W>(to, unit[u]);
            else if (is_wanted(u))
                __pipeline_memcpy_async(to, params.a + offset[u][0], W < 4 ? 4 : W);
        }
    }
    __pipeline_commit();
    __pipeline_wait_prior(0);
    __syncthreads();
    uint64_t hash = 0;
    if (member * LEAF < length)
        hash = ndmi_xxh64(leaves[threadIdx.x], min(length - member * LEAF, LEAF) * W,
                          begin / LEAF + member);
    add_hashes(params.findings, hash);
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
