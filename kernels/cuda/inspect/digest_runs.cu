// Digests of a transposed array whose elements are narrow:
//
//     sum += XXH64(leaf k of the bytes of a[j, i], k)            e.g. u8 (32749, 32003)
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
NDMI_DEVICE_INLINE void add_hashes(const Params &params, uint64_t sum)
{
    await_earlier_work(); // so that this launch does not end before the one that it overlaps
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        sum += __shfl_xor_sync(ALL_LANES, sum, distance);
    if (threadIdx.x % WARP == 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(&params.findings->sum), sum);
}

NDMI_DEVICE_INLINE uint64_t hash_of_leaf(const uint64_t (&lane)[4])
{
    return ndmi_xxh_mix(ndmi_xxh_join(lane) + NDMI_LEAF_BYTES);
}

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
        const char *first = runs.first, *last = first + (reach - 1) * runs.step;
        near_edge = (runs.step < 0 ? last : first) - CHUNK < params.begin[NDMI_DST] ||
                    (runs.step < 0 ? first : last) + runs.bytes + CHUNK > params.end[NDMI_DST];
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
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 3) digest_kernel(const __grid_constant__ Params params)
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
    add_hashes(params, sum);
}

// The tile is one run, and is staged whole. The threads rearrange it in place, so that each leaf is
// a column of words, and then each hashes a leaf. They collect every row from the same column,
// wherever its leaves start, which keeps neighbouring threads in different banks.
template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_interleaved_kernel(const __grid_constant__ Params params)
{
    constexpr int N = 4 / W, LEAF = NDMI_LEAF_BYTES / W, WORDS = NDMI_LEAF_BYTES / 4;
    const Tile tile(params);
    int rows = extent_of(params.tile_rows), step = rows * W;
    const char *staged = stage_run<NDMI_DIGEST_THREADS>(
        shared_memory, params.a + tile.offset[NDMI_DST],
        bytes_of_columns(reach_of(tile, params), step, tile.rows * W));
    __pipeline_commit();
    await_stages(0);

    int team = (tile.columns + LEAF - 1) / LEAF + (params.overhang > 0),
        member = divide(static_cast<int>(threadIdx.x), params.tile_rows),
        row = threadIdx.x - member * rows;
    int64_t position = tile.position(params, row);
    int before = static_cast<int>(-position & (LEAF - 1));
    bool works = member < team && row < tile.rows;
    uint32_t own[WORDS];
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++)
            own[k] = collect<W, N>(staged + row * W + (member + k * team) * N * step, step).word[0];
    }
    __syncthreads();
    // Each row has a spare column of words first, for what lies before its first leaf.
    auto *words = reinterpret_cast<uint32_t *>(shared_memory);
    int pitch = NDMI_DIGEST_THREADS + rows;
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            unsigned word = WORDS - before / N + member + k * team;
            words[word * pitch + word / WORDS * (rows - WORDS * pitch) + row] = own[k];
        }
    }
    __syncthreads();

    uint64_t hash = 0, lane[4];
    if (int start = before + member * LEAF; works && start < tile.columns) {
        const uint32_t *column = words + rows + threadIdx.x;
        // A leaf that starts within a word ends in the first of the row's next column.
        auto word = [&](int k) {
            return __funnelshift_r(column[k * pitch],
                                   column[k + 1 < WORDS ? (k + 1) * pitch : rows], 8 * W * before);
        };
        ndmi_xxh_start(lane, static_cast<uint64_t>(position + start) / LEAF);
#pragma unroll
        for (int k = 0; k < WORDS / 2; k++)
            lane[k % 4] =
                ndmi_xxh_round(lane[k % 4], word(2 * k) | uint64_t{word(2 * k + 1)} << 32);
        hash = hash_of_leaf(lane);
    }
    add_hashes(params, hash);
}

template <int W> auto kernel_for(const Params &params)
{
    return params.is_interleaved ? digest_interleaved_kernel<W> : digest_kernel<W>;
}

} // namespace

cudaError_t ndmi_launch_digest_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1 ? kernel_for<1>(params) : kernel_for<2>(params), params, launch,
                 stream);
}
