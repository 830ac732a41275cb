// Gathers in two-dimensional tiles, or scatters likewise:
//
//     dst[e, c] = src[index[e], c]          e.g. a column-major (100000, 301) result
//
// A block first lists the offsets along its tile's two edges in shared memory. An element's offset
// is then one addition, whatever the rank. A straight tile loads and stores along the same edge. A
// transposing one passes through shared memory, so that loads and stores both follow memory.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/gather/params.h"

namespace
{

// In place of an offset: there is nothing to load, or nothing to store.
constexpr int NONE = INT32_MIN;

struct alignas(8) Offsets {
    int dst, src;
};

// Shared memory holds a tile's two edges, then their offsets in the index, then transposed
// elements.
template <bool PER_ELEMENT> struct Tile {
    const ndmi_gather_tile_params &params;
    bool bad = false; // an index that this thread has read

    NDMI_DEVICE_INLINE int size(int side) const { return extent_of(params.size[side]); }
    NDMI_DEVICE_INLINE int edge_length() const { return size(0) + size(1); }

    NDMI_DEVICE_INLINE Offsets *edge(int side) const
    {
        return shared_array<Offsets>(0) + (side ? size(0) : 0);
    }

    NDMI_DEVICE_INLINE int *index_offsets(int side) const
    {
        return shared_array<int>(edge_length() * sizeof(Offsets)) + (side ? size(0) : 0);
    }

    template <int W> NDMI_DEVICE_INLINE char *transposed(int x, int y) const
    {
        return shared_memory + params.data_at + y * params.pitch + x * W;
    }

    // The number in its side's calculator of a place along an edge.
    NDMI_DEVICE_INLINE int item(int side, int place) const
    {
        int number = static_cast<int>(blockIdx.x), slow = divide(number, params.tiles);
        int fast = number - slow * extent_of(params.tiles);
        return (side == params.down_first ? fast : slow) * size(side) + place;
    }

    // Calls function(side, place) for this thread's part of the two edges.
    template <class Function> NDMI_DEVICE_INLINE void for_each_place(Function function) const
    {
        for (int at = threadIdx.x; at < edge_length(); at += threads()) {
            if (at < size(0))
                function(0, at);
            else
                function(1, at - size(0));
        }
    }

    // An index that moves along one side only is read here, once for a whole line of the tile.
    NDMI_DEVICE_INLINE void list(int side, int place)
    {
        const ndmi_index_operands &operands = params.operands;
        Items<1, 3, int> one(params.side[side], item(side, place));
        Offsets offsets = {one.offset[0][NDMI_DST], one.offset[0][NDMI_SRC]};
        if (!one.exists(0)) {
            offsets = {NONE, NONE};
        } else if (!PER_ELEMENT && side == params.indexed_side) {
            Coordinates<1, int> coordinate(operands.index, params.side[side], one.offset,
                                           item(side, place));
            offsets.dst += coordinate[0] * static_cast<int>(table_step(operands, NDMI_DST));
            offsets.src += coordinate[0] * static_cast<int>(table_step(operands, NDMI_SRC));
            if (coordinate[0] < 0)
                offsets = {operands.scatters ? NONE : offsets.dst, NONE};
            bad |= coordinate.bad;
        }
        edge(side)[place] = offsets;
        if (PER_ELEMENT)
            index_offsets(side)[place] = one.offset[0][NDMI_INDEX];
    }

    NDMI_DEVICE_INLINE void list_edges()
    {
        await_earlier_work();
        for_each_place([&](int side, int place) { list(side, place); });
        // Reporting is a call, which would spill registers if it came later.
        if (!PER_ELEMENT && bad)
            for_each_place([&](int side, int place) {
                if (side == params.indexed_side)
                    check_item(params.operands.index, params.side[side], item(side, place));
            });
        __syncthreads();
    }

    // With neighbouring threads along `side`, calls function(place, first, step) for each line
    // across it of which this thread takes a part: every step-th element from the first.
    template <class Function> NDMI_DEVICE_INLINE void for_each_line(int side, Function function)
    {
        int thread = static_cast<int>(threadIdx.x), first = divide(thread, params.size[side]);
        int step = max(divide(threads(), params.size[side]), 1);
#pragma unroll 1
        for (int place = thread - first * size(side); place < size(side) && first < step;
             place += threads())
            if (edge(side)[place].dst != NONE)
                function(place, first, step);
    }

    // NONE past the edge's end.
    NDMI_DEVICE_INLINE Offsets offsets_at(int side, int place) const
    {
        return place < size(side) ? edge(side)[place] : Offsets{NONE, NONE};
    }
};

// Where a line across the tile starts, on one side of the move.
template <class Char> struct Line {
    Char *start;
    bool exists;

    NDMI_DEVICE_INLINE Line(Char *base, int offset) : start(base + offset), exists(offset != NONE)
    {
        keep_in_registers(start);
    }

    // Zero bits if there is nothing to load.
    template <int W> NDMI_DEVICE_INLINE Bits<W> load(int offset) const
    {
        return exists && offset != NONE ? load_global<W>(start + offset) : Bits<W>{};
    }

    template <int W> NDMI_DEVICE_INLINE void store(int offset, Bits<W> bits) const
    {
        __builtin_assume(__isGlobal(start));
        if (offset != NONE)
            store_aligned<W>(start + offset, bits);
    }
};

// A thread's next elements: at `place` along `side`, and `step` apart along the other from `first`.
struct Batch {
    int side, place, first, step;

    NDMI_DEVICE_INLINE int across(int u) const { return first + u * step; }
};

// Past the edge's end, and the calculator's, an index offset is the last one's.
template <int U>
NDMI_DEVICE_INLINE void load_batch_indices(const Tile<true> &tile, Batch batch,
                                           uint64_t (&value)[U])
{
    int other = 1 - batch.side;
    load_indices(tile.params.operands.index, value, [&](int u) {
        return tile.index_offsets(batch.side)[batch.place] +
               tile.index_offsets(other)[min(batch.across(u), tile.size(other) - 1)];
    });
}

// A straight tile's side 1 is whole batches long, so only a transposing one looks out for the end.
template <int W, int U, bool PER_ELEMENT>
NDMI_DEVICE_INLINE void load_batch(Tile<PER_ELEMENT> &tile, Line<const char> src, Batch batch,
                                   Bits<W> (&bits)[U])
{
    const ndmi_index_operands &operands = tile.params.operands;
    uint64_t value[U];
    if constexpr (PER_ELEMENT)
        load_batch_indices(tile, batch, value);
#pragma unroll
    for (int u = 0; u < U; u++) {
        int offset = batch.side == 0 ? tile.edge(1)[batch.across(u)].src
                                     : tile.offsets_at(0, batch.across(u)).src;
        if constexpr (PER_ELEMENT) {
            int coordinate = static_cast<int>(resolve(operands.index.rule, value[u]));
            tile.bad |= coordinate == NDMI_BAD;
            offset = coordinate < 0 || offset == NONE
                         ? NONE
                         : offset + coordinate * static_cast<int>(operands.table_stride);
        }
        bits[u] = src.template load<W>(offset);
    }
}

// Goes over a thread's elements again, which keeps calls out of the loop that loads them.
NDMI_DEVICE_INLINE void report_elements(Tile<true> &tile, int side)
{
    const ndmi_gather_tile_params &params = tile.params;
    auto position = [&](int side, int place) {
        return offset_of<NDMI_ROLES>(params.side[side], tile.item(side, place), NDMI_POSITION);
    };
    if (!tile.bad)
        return;
    tile.for_each_line(side, [&](int place, int first, int step) {
        for (int at = first; tile.offsets_at(1 - side, at).dst != NONE; at += step) {
            uint64_t value[1];
            load_batch_indices(tile, {side, place, at, step}, value);
            if (resolve(params.operands.index.rule, value[0]) == NDMI_BAD)
                report_bad_index(params.operands.index,
                                 position(side, place) + position(1 - side, at), value[0]);
        }
    });
}

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    straight_kernel(const __grid_constant__ ndmi_gather_tile_params params)
{
    constexpr int U = NDMI_TILE_BATCH(W, false);
    Tile<false> tile = {params};
    tile.list_edges();
    tile.for_each_line(0, [&](int x, int first, int step) {
        Line dst(params.operands.dst, tile.edge(0)[x].dst);
        Line src(params.operands.src, tile.edge(0)[x].src);
#pragma unroll 1
        for (int y = first; y < tile.size(1); y += U * step) {
            Bits<W> bits[U];
            load_batch<W>(tile, src, {0, x, y, step}, bits);
#pragma unroll
            for (int u = 0; u < U; u++)
                dst.template store<W>(tile.edge(1)[y + u * step].dst, bits[u]);
        }
    });
}

template <int W, bool PER_ELEMENT>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    transposing_kernel(const __grid_constant__ ndmi_gather_tile_params params)
{
    constexpr int U = NDMI_TILE_BATCH(W, PER_ELEMENT);
    Tile<PER_ELEMENT> tile = {params};
    tile.list_edges();
    tile.for_each_line(1, [&](int y, int first, int step) {
        Line src(params.operands.src, tile.edge(1)[y].src);
#pragma unroll 1
        for (int x = first; x < tile.size(0); x += U * step) {
            Bits<W> bits[U];
            load_batch<W>(tile, src, {1, y, x, step}, bits);
#pragma unroll
            for (int u = 0; u < U; u++)
                if (x + u * step < tile.size(0))
                    store_aligned<W>(tile.template transposed<W>(x + u * step, y), bits[u]);
        }
    });
    __syncthreads();
    tile.for_each_line(0, [&](int x, int first, int step) {
        Line dst(params.operands.dst, tile.edge(0)[x].dst);
#pragma unroll 4
        for (int y = first; y < tile.size(1); y += step)
            dst.template store<W>(tile.edge(1)[y].dst,
                                  load_aligned<W>(tile.template transposed<W>(x, y)));
    });
    if constexpr (PER_ELEMENT)
        report_elements(tile, 1);
}

} // namespace

cudaError_t ndmi_launch_gather_tiled(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_gather_tile_params>(launch);
    return with_width(ndmi_width(params.operands.cast.to), [&](auto width) {
        constexpr int W = decltype(width)::value;
        auto kernel = !params.pitch                            ? straight_kernel<W>
                      : params.indexed_side == NDMI_BOTH_SIDES ? transposing_kernel<W, true>
                                                               : transposing_kernel<W, false>;
        return start(kernel, params, launch, stream);
    });
}
