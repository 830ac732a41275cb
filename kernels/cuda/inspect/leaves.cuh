// The leaves of a tile of runs.
#pragma once

#include "kernels/cuda/inspect/runs.cuh"

namespace
{

// The columns that the leaves which start in a tile may need.
NDMI_DEVICE_INLINE int reach_of(const Tile &tile, const Params &params)
{
    return static_cast<int>(min(params.along.extent - tile.column,
                                int64_t{params.tile_columns.value + params.overhang}));
}

// For all threads, at a digest's end.
NDMI_DEVICE_INLINE void finish_digest(const Params &params, uint64_t sum)
{
    if (blockIdx.x == gridDim.x - 1) // so that this launch does not end before the one it overlaps
        await_earlier_work();
    add_hashes(params.findings, sum);
}

NDMI_DEVICE_INLINE uint64_t hash_of_leaf(const uint64_t (&lane)[4])
{
    return ndmi_xxh_mix(ndmi_xxh_join(lane) + NDMI_LEAF_BYTES);
}

} // namespace
