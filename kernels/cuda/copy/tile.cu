// Permutations and other strided copies, through shared memory:
//
//     dst[n, h, w, c] = cast(src[n, c, h, w])          e.g. (256, 64, 56, 56)
//
// tile.h describes the scheme.
#include "kernels/cuda/copy/box.cuh"
#include "kernels/cuda/copy/tile.h"

namespace
{

constexpr int COLUMN_TABLE_AT = 16; // after the barrier

// Where a row or column lies in global memory and in the tile's data, in one word.
struct Place {
    int64_t packed;
    NDMI_DEVICE_INLINE int64_t global() const { return packed >> 16; }
    NDMI_DEVICE_INLINE int shared() const { return static_cast<int>(packed & 0xFFFF); }
};

// The last axis has no end, so a column past the period has a place too.
NDMI_DEVICE_INLINE Place place_of(const ndmi_tile_axes &axes, int number)
{
    int64_t global = 0;
    int shared = axes.shared_origin;
#pragma unroll 1
    for (int k = 0; k < axes.rank; k++) {
        const auto &axis = axes.axis[k];
        int rest = k + 1 < axes.rank ? divide(number, axis.extent) : 0;
        int coordinate = number - rest * static_cast<int>(axis.extent.value);
        global += coordinate * axis.stride;
        shared +=
            coordinate * axis.shared_stride + (coordinate >> axis.skew_shift) * NDMI_TILE_CHUNK;
        number = rest;
    }
    return {global * 0x10000 + (shared & 0xFFFF)};
}

NDMI_DEVICE_INLINE const Place *list_rows(const ndmi_tile_axes &rows, uint32_t table_at)
{
    auto *table = reinterpret_cast<Place *>(shared_memory + table_at);
#pragma unroll 1
    for (int row = threadIdx.x; row < rows.count; row += blockDim.x)
        table[row] = place_of(rows, row);
    return table;
}

// For each column of a period, the offsets of the V columns that start there. Starts that are V
// apart are adjacent, since a warp reads those together.
template <int V> struct ColumnTable {
    using Entry = Vector<2, V>;
    const ndmi_tile_params &params;

    NDMI_DEVICE_INLINE char *entry(uint32_t start) const
    {
        return shared_memory + COLUMN_TABLE_AT +
               (start % V * ((params.period.value + V - 1) / V) + start / V) * Entry::bytes;
    }

    NDMI_DEVICE_INLINE void build() const
    {
        int period = static_cast<int>(params.period.value);
#pragma unroll 1
        for (int column = threadIdx.x; column < period + V - 1; column += blockDim.x) {
            int offset = place_of(params.columns, column).shared();
#pragma unroll
            for (int k = 0; k < V; k++)
                if (column - k >= 0 && column - k < period)
                    store_aligned<2>(entry(column - k) + 2 * k, offset);
        }
    }

    // Reads N of a row's elements, from `column` on.
    template <int SW, int N>
    NDMI_DEVICE_INLINE void gather(const char *row, int column, Bits<SW> (&element)[N]) const
    {
        int periods = divide(column, params.period);
        auto offsets = Vector<2, N>::load(entry(column - periods * params.period.value));
        row += periods * params.period_stride;
#pragma unroll
        for (int k = 0; k < N; k++)
            element[k] = load_aligned<SW>(row + offsets[k]);
    }
};

NDMI_DEVICE_INLINE void stage_covering_chunks(const ndmi_tile_params &params, const Place *rows,
                                              char *data, const char *src)
{
    for_each_in_rows(params.src_rows.count, params.loads_per_run, [&](int number, int k) {
        Place row = rows[number];
        const char *run = src + row.global();
        int start = k * NDMI_TILE_CHUNK - misalignment<NDMI_TILE_CHUNK>(run);
        int bytes = min(params.src_run_bytes - start, int{NDMI_TILE_CHUNK});
        if (run + start < params.src_begin || run + start + NDMI_TILE_CHUNK > params.src_end)
            copy_bytes(data + row.shared() + start, run + start, max(-start, 0), bytes);
        else if (bytes > 0)
            stage_chunk(data + row.shared() + start, run + start, bytes);
    });
}

// Needs no table of rows. Each warp takes a few, since its threads start their copies in turn.
NDMI_DEVICE_INLINE void stage_runs_in_bulk(const ndmi_tile_params &params, char *data,
                                           const char *src)
{
#pragma unroll 1
    for (int number = threadIdx.x % WARP * (THREADS / WARP) + threadIdx.x / WARP;
         number < params.src_rows.count; number += THREADS) {
        Place row = place_of(params.src_rows, number);
        const char *run = src + row.global();
        int first = -misalignment<NDMI_TILE_CHUNK>(run);
        int last =
            first + ((params.src_run_bytes - first + NDMI_TILE_CHUNK - 1) & -NDMI_TILE_CHUNK);
        if (run + first < params.src_begin)
            copy_bytes(data + row.shared(), run, 0, first += NDMI_TILE_CHUNK);
        if (run + last > params.src_end)
            copy_bytes(data + row.shared(), run, last -= NDMI_TILE_CHUNK, params.src_run_bytes);
        stage_bulk(data + row.shared() + first, run + first, last - first, shared_memory);
    }
}

template <int SW>
NDMI_DEVICE_INLINE void stage_elements(const ndmi_tile_params &params, const Place *rows,
                                       char *data, const char *src)
{
    for_each_in_rows(params.src_rows.count, params.loads_per_run, [&](int number, int k) {
        Place row = rows[number];
        stage_element<SW>(data + row.shared() + k * SW, src + row.global() + k * params.src_step);
    });
}

// Whether a tile's runs start, and end, with a part of a sector that no neighbour stores.
struct Ends {
    bool head = true, tail = true;
};

template <class W, int V>
NDMI_DEVICE_INLINE void store_vectors(const ndmi_tile_params &params, const Place *rows,
                                      const char *data, char *dst, Ends ends)
{
    constexpr int SECTOR = NDMI_SECTOR / W::dst;
    int first = ends.head ? 0 : SECTOR - 1, rounding = ends.tail ? 0 : SECTOR - 1;
    for_each_in_rows(
        params.dst_rows.count * params.passes, params.vectors_per_pass, [&](int turn, int k) {
            int pass = divide(turn, params.dst_row_count);
            Place row = rows[turn - pass * params.dst_rows.count];
            char *run = dst + row.global();
            int lead =
                misalignment<NDMI_SECTOR>(run) / W::dst; // elements of the sector before the run
            int from_sector = (pass * static_cast<int>(params.vectors_per_pass.value) + k) * V;
            if ((from_sector & ~first) < lead ||
                ((from_sector + V - 1) | rounding) >= lead + params.columns.count)
                return;
            Bits<W::src> in[V];
            Bits<W::dst> out[V];
            ColumnTable<V>{params}.template gather<W::src>(data + row.shared(), from_sector - lead,
                                                           in);
            W::convert(params.cast, in, out);
            Vector<W::dst, V>::pack(out).store(run + (from_sector - lead) * W::dst);
        });
}

template <class W, int V>
NDMI_DEVICE_INLINE void store_singles(const ndmi_tile_params &params, const Place *rows,
                                      const char *data, char *dst, Ends ends)
{
    int length = params.columns.count;
    for_each_in_rows(params.dst_rows.count, params.singles_per_run, [&](int number, int k) {
        Place row = rows[number];
        char *run = dst + row.global();
        int head = params.vectors_per_pass.value ? (V - misalignment<V * W::dst>(run) / W::dst) % V
                                                 : length;
        int column = k < head ? k : k + (length - head) / V * V;
        if (column >= length || !(k < head ? ends.head : ends.tail))
            return;
        Bits<W::src> in[1];
        ColumnTable<V>{params}.template gather<W::src>(data + row.shared(), column, in);
        store_aligned<W::dst>(run + column * params.dst_step, W::convert(params.cast, in[0]));
    });
}

template <class W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    tile_kernel(const __grid_constant__ ndmi_tile_params params)
{
    constexpr int V = NDMI_TILE_VECTOR(W::dst);
    char *dst = params.dst;
    const char *src = params.src;
    Ends ends;
    find_box(params.grid, dst, src, [&](int axis, int64_t start) {
        if (axis == 0 && params.shares_sectors)
            ends = {start == 0, start == params.grid.axis[0].last_start};
    });

    bool in_bulk = HAS_BULK_COPIES && params.in_bulk;
    const Place *src_rows = in_bulk ? nullptr : list_rows(params.src_rows, params.src_table_at);
    init_barrier(shared_memory);
    __syncthreads();
    await_earlier_work();
    if (!apply_shift(params.shift, dst, src))
        return;

    char *data =
        shared_memory + params.data_at + (params.src_step ? 0 : misalignment<NDMI_TILE_CHUNK>(src));
    if (params.src_step)
        stage_elements<W::src>(params, src_rows, data, src);
    else if (in_bulk)
        stage_runs_in_bulk(params, data, src);
    else
        stage_covering_chunks(params, src_rows, data, src);
    // These tables cost nothing here, while the data is on its way.
    const Place *dst_rows = list_rows(params.dst_rows, params.dst_table_at);
    ColumnTable<V>{params}.build();
    await_staged(shared_memory);
    store_vectors<W, V>(params, dst_rows, data, dst, ends);
    if (ends.head || ends.tail)
        store_singles<W, V>(params, dst_rows, data, dst, ends);
}

} // namespace

cudaError_t ndmi_launch_tiles(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_tile_params>(launch);
    return with_widths(params.cast, [&](auto widths) {
        return start(tile_kernel<decltype(widths)>, params, launch, stream);
    });
}
