// Digests of a transposed array whose elements are narrow:
//
//     sum += XXH64(leaf k of the bytes of a[j, i], k)            e.g. u8 (32749, 32003)
#include "kernels/cuda/inspect/leaves.cuh"

namespace
{

// A tile's way through a ring of stages in shared memory. Each step brings a stripe's worth of
// columns.
template <int W> struct Ring {
    static constexpr int N = NDMI_XXH_STRIPE / W, STAGES = NDMI_DIGEST_STAGES;
    static constexpr int ROUNDS = 3; // a step has two chunks for each thread, and one for each run
    const Params &params;
    Runs runs;
    int reach;
    bool near_edge;
    Chunk chunks[ROUNDS];

    NDMI_DEVICE_INLINE Ring(const Params &params, const Tile &tile)
        : params(params), runs{params.a + tile.offset[NDMI_DST], params.along.stride[NDMI_DST],
                               tile.rows * W, threads() * W},
          reach(reach_of(tile, params))
    {
        near_edge = runs.is_near_edge(reach, params);
#pragma unroll
        for (int round = 0; round < ROUNDS; round++)
            chunks[round] = runs.chunk(round, params.column_chunks);
    }

    NDMI_DEVICE_INLINE char *stage_of(unsigned step) const
    {
        return shared_memory + step % STAGES * NDMI_ROOM_FOR_RUNS(N, runs.longest);
    }

    // For all threads, and for each step in turn. A step keeps the runs' alignment.
    NDMI_DEVICE_INLINE void stage(int step)
    {
        auto stage_all = [&](bool may_leave_array) {
#pragma unroll
            for (const Chunk &chunk : chunks)
                if (chunk.run < min(reach - step * N, N))
                    chunk.stage(stage_of(step), params, NDMI_DST, may_leave_array);
        };
        if (near_edge)
            stage_all(true);
        else
            stage_all(false);
#pragma unroll
        for (Chunk &chunk : chunks)
            chunk.global += N * runs.step;
        __pipeline_commit();
    }

    NDMI_DEVICE_INLINE Vector<W, N> take(int step, int row) const
    {
        return collect<W, N>(stage_of(step) + runs.start(0) + row * W, runs.pitch());
    }
};

// Each thread hashes the leaves that start in its row. All take the same columns at each step, and
// each shifts those to where its own stripes start.
template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, NDMI_RING_BLOCKS)
    digest_kernel(const __grid_constant__ Params params)
{
    constexpr int N = NDMI_XXH_STRIPE / W, LEAF = NDMI_LEAF_BYTES / W, STRIPES = LEAF / N,
                  STAGES = NDMI_DIGEST_STAGES;
    const Tile tile(params);
    Ring<W> ring(params, tile);
#pragma unroll 1
    for (int step = 0; step < STAGES - 1; step++)
        ring.stage(step);

    int row = threadIdx.x, columns = row < tile.rows ? tile.columns : 0;
    int64_t position = tile.position(params, row);
    int before = static_cast<int>(-position & (LEAF - 1));
    int stripes = (columns - before + LEAF - 1) / LEAF * STRIPES;
    uint64_t seed = static_cast<uint64_t>(position + before) / LEAF, lane[4] = {}, full[4] = {};
    uint64_t sum = 0;
    bool has_full = false;
    Vector<W, N> earlier = {};
#pragma unroll 1
    for (int step = 0; step * N <= ring.reach; step++) {
        await_stages(STAGES - 2);
        ring.stage(step + STAGES - 1);
        const auto later = ring.take(step, row),
                   stripe = shift_down(earlier, later, before % N * W);
        earlier = later;
#pragma unroll
        for (int k = 0; k < 4; k++)
            lane[k] = ndmi_xxh_round(lane[k], stripe.pair(k));
        int done = step - before / N; // of its own stripes
        if ((done & (STRIPES - 1)) == 0) {
            map(lane, full, [](uint64_t own) { return own; });
            has_full = done > 0 && done <= stripes;
            ndmi_xxh_start(lane, seed++);
        }
        // Rows fill their leaves at different steps, but finish them together.
        if (has_full && (step % STRIPES == 0 || (step + 1) * N > ring.reach)) {
            sum += hash_of_leaf(full);
            has_full = false;
        }
    }
    finish_digest(params, sum);
}

} // namespace

cudaError_t ndmi_launch_digest_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1 ? digest_kernel<1> : digest_kernel<2>, params, launch, stream);
}
