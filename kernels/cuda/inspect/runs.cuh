// Tiles of a transposed array whose elements are narrow.
//
// Loads of single elements would be too many. So a tile's runs are staged as they lie in memory,
// in aligned chunks, and the rows are collected from shared memory. A run is a column. But
// if the rows are INTERLEAVED, as an image's channels are, a run is many columns.
#pragma once

#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/inspect/findings.cuh"

#include <cuda_pipeline.h>

namespace
{

struct Tile {
    int64_t offset[NDMI_ROLES]; // of its corner
    int64_t column;
    int rows, columns;
    bool has_last_row; // of its matrix

    NDMI_DEVICE_INLINE explicit Tile(const Params &params)
    {
        int stack = divide(static_cast<int>(blockIdx.x), params.tiles_down),
            matrix = divide(stack, params.tiles_across);
        int64_t row =
            int64_t{blockIdx.x - stack * params.tiles_down.value} * params.tile_rows.value;
        column = int64_t{stack - matrix * params.tiles_across.value} * params.tile_columns.value;
        const Items<1, NDMI_ROLES> corner(params.calc, matrix);
#pragma unroll
        for (int role = 0; role < NDMI_ROLES; role++)
            offset[role] = corner.offset[0][role] + row * params.down.stride[role] +
                           column * params.along.stride[role];
        rows = static_cast<int>(min(params.down.extent - row, int64_t{params.tile_rows.value}));
        has_last_row = row + rows == params.down.extent;
        columns =
            static_cast<int>(min(params.columns - column, int64_t{params.tile_columns.value}));
    }

    NDMI_DEVICE_INLINE int64_t position(const Params &params, int row) const
    {
        return offset[NDMI_POSITION] + row * params.down.stride[NDMI_POSITION];
    }
};

struct Chunk {
    const char *global;
    int place, bytes; // in shared memory
    int run, at;      // a chunk past its run's end has no run

    // At least its `bytes`, and nothing outside the array.
    NDMI_DEVICE_INLINE void stage(char *shared, const Params &params, int role,
                                  bool may_leave_array = true) const
    {
        if (may_leave_array && (global < params.begin[role] || global + CHUNK > params.end[role]))
            copy_bytes(shared + place, global, max(-at, 0), bytes);
        else
            stage_chunk(shared + place, global, CHUNK);
    }
};

// Runs that are `step` apart in global memory. Their pitch in shared memory has the same remainder,
// so each keeps its alignment, and their elements are still evenly spaced.
struct Runs {
    const char *first;
    int64_t step;
    int bytes, longest; // of each here, and in any tile

    NDMI_DEVICE_INLINE int pitch() const { return NDMI_RUN_PITCH(longest, step); }
    NDMI_DEVICE_INLINE int start(int run) const
    {
        return misalignment<CHUNK>(first) + run * pitch();
    }

    // For the first `count` runs of `a`.
    NDMI_DEVICE_INLINE bool is_near_edge(int count, const Params &params) const
    {
        const char *last = first + (count - 1) * step;
        return (step < 0 ? last : first) - CHUNK < params.begin[NDMI_DST] ||
               (step < 0 ? first : last) + bytes + CHUNK > params.end[NDMI_DST];
    }

    // The thread's chunk in a round. A run's first may start before it.
    NDMI_DEVICE_INLINE Chunk chunk(int round, ndmi_divisor chunks) const
    {
        int item = threadIdx.x + round * threads(), run = divide(item, chunks);
        int at = (item - run * static_cast<int>(chunks.value)) * CHUNK - (start(run) & (CHUNK - 1));
        return {first + run * step + at, start(run) + at, min(bytes - at, CHUNK),
                at < bytes ? run : INT32_MAX, at};
    }
};

template <int W, int N> NDMI_DEVICE_INLINE Vector<W, N> collect(const char *first, int step)
{
    Bits<W> element[N];
#pragma unroll
    for (int k = 0; k < N; k++)
        element[k] = load_aligned<W>(first + k * step);
    return Vector<W, N>::pack(element);
}

// Of so many interleaved columns, from the first element to the last.
NDMI_DEVICE_INLINE int bytes_of_columns(int columns, int step, int row_bytes)
{
    return (columns - 1) * step + row_bytes;
}

NDMI_DEVICE_INLINE void await_stages(int later_ones)
{
    __pipeline_wait_prior(later_ones);
    __syncthreads();
}

} // namespace
