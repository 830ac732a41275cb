// Digests of a transposed array whose elements are narrow:
//
//     sum += XXH64(leaf k of the bytes of a[j, i], k)            e.g. u8 (32749, 32003)
#include "kernels/cuda/inspect/leaves.cuh"

namespace
{

// A tile's way through a ring of stages in shared memory. Each stage has a stripe's worth of
// columns. If the rows are joined, those past the lines' end are the first ones of the next rows.
// The stripe that has the end then takes two stages.
template <int W, bool JOINS_ROWS> struct Ring {
    static constexpr int N = NDMI_XXH_STRIPE / W, STAGES = NDMI_DIGEST_STAGES;
    static constexpr int ROUNDS = 3; // a stage has two chunks for each thread, and one for each run
    const Params &params;
    Runs own, next; // of the rows, and of the rows after them
    int in_line, reach;
    int last_own; // the stage after which the next rows come
    int left;     // the columns to be staged from these runs
    unsigned staged = 0, taken = 0;
    bool near_edge;
    Chunk chunks[ROUNDS];

    NDMI_DEVICE_INLINE Ring(const Params &params, const Tile &tile)
        : params(params), own{params.a + tile.offset[NDMI_DST], params.along.stride[NDMI_DST],
                              tile.rows * W, threads() * W},
          next{own.first + W - tile.column * own.step, own.step, own.bytes - tile.has_last_row * W,
               own.longest},
          in_line(reach_of(tile, params)),
          reach(JOINS_ROWS ? tile.columns + params.overhang : in_line),
          last_own(reach > in_line ? in_line / N : INT32_MAX / 2)
    {
        aim(own, in_line, 0);
#pragma unroll 1
        while (staged < STAGES - 1)
            stage_next<JOINS_ROWS>();
    }

    // At so many columns, which come after `skipped` others in their first stage.
    NDMI_DEVICE_INLINE void aim(Runs runs, int columns, int skipped)
    {
        near_edge = runs.is_near_edge(columns, params);
        left = skipped + columns;
        runs.first -= skipped * runs.step;
#pragma unroll
        for (int round = 0; round < ROUNDS; round++)
            chunks[round] = runs.chunk(round, params.column_chunks);
    }

    NDMI_DEVICE_INLINE char *room_of(unsigned stage) const
    {
        return shared_memory + stage % STAGES * NDMI_ROOM_FOR_RUNS(N, own.longest);
    }

    NDMI_DEVICE_INLINE void stage_chunks(int skipped, bool may_leave_array)
    {
#pragma unroll
        for (const Chunk &chunk : chunks)
            if (chunk.run >= skipped && chunk.run < min(left, N))
                chunk.stage(room_of(staged), params, NDMI_DST, may_leave_array);
    }

    // For all threads. From stage to stage, the runs keep their alignment.
    template <bool MAY_END> NDMI_DEVICE_INLINE void stage_next()
    {
        int skipped = 0;
        if (MAY_END && staged == last_own + 1)
            aim(next, reach - in_line, skipped = in_line % N);
        if (near_edge || skipped)
            stage_chunks(skipped, true);
        else
            stage_chunks(INT32_MIN, false);
#pragma unroll
        for (Chunk &chunk : chunks)
            chunk.global += N * own.step;
        left -= N;
        staged++;
        __pipeline_commit();
    }

    // For all threads.
    template <bool MAY_END> NDMI_DEVICE_INLINE Vector<W, N> take_stage(int row)
    {
        await_stages(STAGES - 2);
        stage_next<MAY_END>();
        int start = MAY_END && taken > last_own
                        ? misalignment<CHUNK>(next.first - in_line % N * own.step)
                        : own.start(0);
        return collect<W, N>(room_of(taken++) + start + row * W, own.pitch());
    }

    // For all threads: a row's next stripe's worth of columns. Only the last few takes have to look
    // out for the lines' end, which would slow the others.
    template <bool MAY_END> NDMI_DEVICE_INLINE Vector<W, N> take(int row)
    {
        const auto columns = take_stage<MAY_END>(row);
        return MAY_END && taken == last_own + 1
                   ? equal_from(in_line % N * W, take_stage<MAY_END>(row), columns)
                   : columns;
    }
};

// Each thread hashes the leaves that start in its row. All take the same columns at each step, and
// each shifts those to where its own stripes start.
template <int W, bool JOINS_ROWS>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, NDMI_RING_BLOCKS)
    digest_kernel(const __grid_constant__ Params params)
{
    constexpr int N = NDMI_XXH_STRIPE / W, LEAF = NDMI_LEAF_BYTES / W, STRIPES = LEAF / N;
    const Tile tile(params);
    Ring<W, JOINS_ROWS> ring(params, tile);

    int row = threadIdx.x, columns = row < tile.rows ? tile.columns : 0;
    if (JOINS_ROWS && tile.has_last_row && row == tile.rows - 1) // it has no next one
        columns = static_cast<int>(min(params.columns - LEAF - tile.column, int64_t{columns}));
    int64_t position = tile.position(params, row);
    int before = static_cast<int>(-position & (LEAF - 1));
    int stripes = (columns - before + LEAF - 1) / LEAF * STRIPES;
    uint64_t seed = static_cast<uint64_t>(position + before) / LEAF, lane[4] = {}, full[4] = {};
    uint64_t sum = 0;
    bool has_full = false;
    Vector<W, N> earlier = {};
    auto hash_stripe = [&](int step, const Vector<W, N> &later) {
        const auto stripe = shift_down(earlier, later, before % N * W);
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
    };
    int step = 0, steps = ring.reach / N + 1;
#pragma unroll 1
    for (; step < min(steps, ring.last_own + 2 - NDMI_DIGEST_STAGES); step++)
        hash_stripe(step, ring.template take<false>(row));
#pragma unroll 1
    for (; JOINS_ROWS && step < steps; step++)
        hash_stripe(step, ring.template take<true>(row));
    finish_digest(params, sum);
}

template <int W> auto kernel_for(const Params &params)
{
    return params.joins_rows ? digest_kernel<W, true> : digest_kernel<W, false>;
}

} // namespace

cudaError_t ndmi_launch_digest_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1 ? kernel_for<1>(params) : kernel_for<2>(params), params, launch,
                 stream);
}
