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
    if (blockIdx.x == gridDim.x - 1) // so that this launch does not end before the one it overlaps
        await_earlier_work();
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
    add_hashes(params, sum);
}

constexpr int WORDS = NDMI_LEAF_BYTES / 4, LATEST_TURN = 12;

// For all threads, once a tile's staging has started. Each row has a team, whose members take its
// words in turn: word_of(k) is a member's k-th, and it starts at k = `first_turn`. They rearrange
// the tile in place into leaves, and then each hashes one. They take every row from the same
// column, wherever its leaves start, which keeps neighbouring threads in different banks.
template <int W, class Words>
NDMI_DEVICE_INLINE void hash_staged(const Params &params, const Tile &tile, int rows, int row,
                                    int team, int member, int first_turn, Words word_of)
{
    constexpr int N = 4 / W, LEAF = NDMI_LEAF_BYTES / W;
    __pipeline_commit();
    await_stages(0);
    int64_t position = tile.position(params, row);
    int before = static_cast<int>(-position & (LEAF - 1));
    bool works = member < team && row < tile.rows;
    auto turn = [&](int k) {
        return k + LATEST_TURN < WORDS ? first_turn + k : (first_turn + k) % WORDS;
    };
    uint32_t own[WORDS];
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++)
            own[k] = word_of(turn(k));
    }
    __syncthreads();
    // The rows' words alternate, and a word's gap follows each leaf. A spare leaf comes first, for
    // what lies before the row's own.
    uint32_t *words = reinterpret_cast<uint32_t *>(shared_memory) + row;
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            unsigned word = WORDS - before / N + member + turn(k) * team;
            words[(word + word / WORDS) * rows] = own[k];
        }
    }
    __syncthreads();

    uint64_t hash = 0, lane[4];
    if (int start = before + member * LEAF; works && start < tile.columns) {
        const uint32_t *leaf = words + (member + 1) * (WORDS + 1) * rows;
        auto word = [&](int k) { // the leaf may start within one
            return __funnelshift_r(leaf[k * rows], leaf[(k + 1 + (k + 1) / WORDS) * rows],
                                   8 * W * before);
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

// The tile is one run.
template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_interleaved_kernel(const __grid_constant__ Params params)
{
    constexpr int N = 4 / W, LEAF = NDMI_LEAF_BYTES / W;
    const Tile tile(params);
    int rows = extent_of(params.tile_rows), step = rows * W;
    const char *staged = stage_run<NDMI_DIGEST_THREADS>(
        shared_memory, params.a + tile.offset[NDMI_DST],
        bytes_of_columns(reach_of(tile, params), step, tile.rows * W));
    int team = (tile.columns + LEAF - 1) / LEAF + (params.overhang > 0),
        member = divide(static_cast<int>(threadIdx.x), params.tile_rows),
        row = threadIdx.x - member * rows;
    hash_staged<W>(params, tile, rows, row, team, member, 0, [&](int k) {
        return collect<W, N>(staged + row * W + (member + k * team) * N * step, step).word[0];
    });
}

// Neighbouring threads read runs that are N apart, and this moves those to other banks.
template <int N> NDMI_DEVICE_INLINE char *skewed_room(unsigned run)
{
    return shared_memory + run / N * CHUNK;
}

// For all threads. Each keeps to its part of a run, and passes from run to run.
template <int N>
NDMI_DEVICE_INLINE void stage_columns(const Params &params, const Runs &runs, bool may_leave_array)
{
    int lanes = extent_of(params.column_chunks), at_once = divide(threads(), params.column_chunks);
    int own = divide(static_cast<int>(threadIdx.x), params.column_chunks),
        lane = threadIdx.x - own * lanes;
    int end = runs.bytes + (runs.step % CHUNK ? CHUNK - 1 : runs.start(0));
#pragma unroll 1
    for (int column = lane * CHUNK; column < end && own < at_once; column += lanes * CHUNK) {
        const char *global = runs.first + own * runs.step + column;
        int place = runs.start(own) + column;
#pragma unroll 2
        for (int run = own; run < extent_of(params.line); run += at_once) {
            int lead = place & (CHUNK - 1), at = column - lead;
            if (at < runs.bytes)
                Chunk{global - lead, place - lead, min(runs.bytes - at, CHUNK), run, at}.stage(
                    skewed_room<N>(run), params, NDMI_DST, may_leave_array);
            global += at_once * runs.step;
            place += at_once * runs.pitch();
        }
    }
}

// The tile is a range of a matrix, in row-major order, and has a run for each column. A word for
// each member of the team makes whole lines, so a member's words all come from the same columns.
template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 3)
    digest_short_lines_kernel(const __grid_constant__ Params params)
{
    constexpr int N = 4 / W, LEAF = NDMI_LEAF_BYTES / W;
    const Tile tile(params);
    int line = extent_of(params.line), lead = static_cast<int>(tile.column % line);
    int team = extent_of(params.tile_columns) / LEAF + (params.overhang > 0),
        step = divide(team * N, params.line) * W;
    const Runs runs = {params.a + tile.offset[NDMI_DST] + tile.column / line * W, params.line_step,
                       divide(lead + reach_of(tile, params) + line - 1, params.line) * W,
                       WORDS * step + CHUNK};
    if (runs.is_near_edge(line, params))
        stage_columns<N>(params, runs, true);
    else
        stage_columns<N>(params, runs, false);
    // Runs start at whole chunks, so a warp would meet in 8 banks. Its quarters take other turns.
    int first_turn = threadIdx.x / 8 % 4 *
                     (step == 1  ? LATEST_TURN / 3
                      : step < 4 ? 2
                                 : step < CHUNK);
    const char *first[N];
#pragma unroll
    for (int j = 0; j < N; j++) {
        int element = lead + threadIdx.x * N + j, row = divide(element, params.line),
            run = element - row * line;
        first[j] = skewed_room<N>(run) + runs.start(run) + row * W;
    }
    hash_staged<W>(params, tile, 1, 0, team, threadIdx.x, first_turn, [&](int k) {
        Bits<W> element[N];
        map(first, element, [&](const char *own) { return load_aligned<W>(own + k * step); });
        return Vector<W, N>::pack(element).word[0];
    });
}

template <int W> auto kernel_for(const Params &params)
{
    return params.line.value       ? digest_short_lines_kernel<W>
           : params.is_interleaved ? digest_interleaved_kernel<W>
                                   : digest_kernel<W>;
}

} // namespace

cudaError_t ndmi_launch_digest_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1   ? kernel_for<1>(params)
                 : params.unit == 2 ? kernel_for<2>(params)
                                    : digest_short_lines_kernel<4>,
                 params, launch, stream);
}
