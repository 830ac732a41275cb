// Comparisons and digests of a transposed array whose elements are narrow:
//
//     count += a[i, j] != b[j, i]                                e.g. u8 (32749, 32003)
//     sum += XXH64(leaf k of the bytes of a[j, i], k)
//
// Loads of single elements would be too many. So a tile's runs are staged as they lie in memory,
// in aligned chunks, and the rows are collected from shared memory. A run is a column. But
// if the rows are INTERLEAVED, as an image's channels are, a run is many columns.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/common/ptx.cuh"
#include "kernels/cuda/inspect/findings.cuh"

#include <cuda_pipeline.h>

namespace
{

constexpr int CHUNK = 16;

struct Tile {
    int64_t offset[NDMI_ROLES]; // of its corner
    int64_t column;
    int rows, columns;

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
        columns =
            static_cast<int>(min(params.columns - column, int64_t{params.tile_columns.value}));
    }

    NDMI_DEVICE_INLINE int64_t position(const Params &params, int row) const
    {
        return offset[NDMI_POSITION] + row * params.down.stride[NDMI_POSITION];
    }

    // The columns that a digest needs.
    NDMI_DEVICE_INLINE int reach(const Params &params) const
    {
        return static_cast<int>(min(params.along.extent - column,
                                    int64_t{params.tile_columns.value + params.overhang}));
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

    NDMI_DEVICE_INLINE int pitch() const
    {
        return longest + CHUNK + static_cast<int>(step & (CHUNK - 1));
    }
    NDMI_DEVICE_INLINE int start(int run) const
    {
        return misalignment<CHUNK>(first) + run * pitch();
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

// The runs of `a` are its rows.
template <int W, bool INTERLEAVED>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 5) compare_kernel(const __grid_constant__ Params params)
{
    constexpr int N = CHUNK / W, ROWS = NDMI_COMPARED_ROWS, BYTES = NDMI_COMPARED_BYTES;
    constexpr int ROUNDS = ROWS * BYTES / CHUNK / THREADS + 1;
    using Piece = Vector<W, N>;
    alignas(CHUNK) __shared__ char rows[NDMI_ROOM_FOR_RUNS(ROWS, BYTES)],
        columns[NDMI_ROOM_FOR_RUNS(BYTES / W, ROWS * W)];
    const Tile tile(params);
    const Runs a = {params.a + tile.offset[NDMI_DST], params.down.stride[NDMI_DST],
                    tile.columns * W, INTERLEAVED ? extent_of(params.tile_columns) * W : BYTES};
    Runs b = {params.b + tile.offset[NDMI_SRC], params.along.stride[NDMI_SRC], tile.rows * W,
              ROWS * W};
    int step = INTERLEAVED ? static_cast<int>(b.step) : b.pitch();
    if (INTERLEAVED)
        b.bytes = bytes_of_columns(tile.columns, step, b.bytes);
#pragma unroll
    for (int round = 0; round < ROUNDS; round++) {
        if (Chunk chunk = a.chunk(round, params.row_chunks); chunk.run < tile.rows)
            chunk.stage(rows, params, NDMI_DST);
        if (Chunk chunk = b.chunk(round, params.column_chunks);
            chunk.run < (INTERLEAVED ? 1 : tile.columns))
            chunk.stage(columns, params, NDMI_SRC);
    }
    __pipeline_commit();
    await_stages(0);

    ndmi_findings found = {};
    int team = divide(THREADS, params.tile_rows),
        member = divide(static_cast<int>(threadIdx.x), params.tile_rows),
        row = threadIdx.x - member * extent_of(params.tile_rows), shift = a.start(row) % CHUNK;
#pragma unroll 1
    for (int column = member * N; column < tile.columns && row < tile.rows && member < team;
         column += team * N) {
        const char *own = rows + a.start(row) - shift + column * W;
        Piece x = shift_down(Piece::load(own), Piece::load(own + CHUNK), shift);
        Piece y = collect<W, N>(columns + b.start(0) + row * W + column * step, step);
#pragma unroll
        for (int k = 0; k < Piece::words; k++) { // what lies past the row's end is made equal
            int bits = max(((tile.columns - column) * W - 4 * k) * 8, 0);
            y.word[k] = x.word[k] ^ ((x.word[k] ^ y.word[k]) & __funnelshift_lc(~0U, 0, bits));
        }
        Bits128 left = {x.pair(0), x.pair(1)}, right = {y.pair(0), y.pair(1)};
        if (differ(left, right))
            note_elements<CHUNK, W>(found, params,
                                    tile.position(params, row) + column * params.position_step,
                                    left, right);
    }
    if (__syncthreads_or(found.sum > 0))
        publish<THREADS>(params.findings, found);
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
          reach(tile.reach(params))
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
        return shared_memory + step % STAGES * params.stage_bytes;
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
// a column of words, and then each hashes a leaf. Neighbouring threads have neighbouring rows and
// words, which keeps them in different banks.
template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_DIGEST_THREADS, 6)
    digest_interleaved_kernel(const __grid_constant__ Params params)
{
    constexpr int N = 4 / W, LEAF = NDMI_LEAF_BYTES / W, WORDS = NDMI_LEAF_BYTES / 4;
    const Tile tile(params);
    const char *first = params.a + tile.offset[NDMI_DST];
    int rows = extent_of(params.tile_rows), step = rows * W, skew = misalignment<CHUNK>(first);
    int bytes = bytes_of_columns(tile.reach(params), step, tile.rows * W);
    for (int at = threadIdx.x * CHUNK - skew; at < bytes; at += NDMI_DIGEST_THREADS * CHUNK)
        Chunk{first + at, skew + at, min(bytes - at, CHUNK), 0, at}.stage(
            shared_memory, params, NDMI_DST, at < 0 || at + CHUNK > bytes);
    __pipeline_commit();
    await_stages(0);

    unsigned team = params.tile_columns.value / LEAF,
             member = divide(static_cast<int>(threadIdx.x), params.tile_rows);
    int row = threadIdx.x - member * rows;
    int64_t position = tile.position(params, row);
    int before = static_cast<int>(-position & (LEAF - 1));
    bool works = member < team && row < tile.rows;
    uint32_t own[WORDS];
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++)
            own[k] = collect<W, N>(shared_memory + skew + row * W +
                                       (before + (member + k * team) * N) * step,
                                   step)
                         .word[0];
    }
    __syncthreads();
    auto *words = reinterpret_cast<uint32_t *>(shared_memory);
    int pitch = NDMI_DIGEST_THREADS + rows;
    if (works) {
#pragma unroll
        for (int k = 0; k < WORDS; k++) {
            unsigned word = member + k * team;
            words[word * pitch + word / WORDS * (rows - WORDS * pitch) + row] = own[k];
        }
    }
    __syncthreads();

    uint64_t hash = 0, lane[4];
    if (int start = before + member * LEAF; works && start < tile.columns) {
        ndmi_xxh_start(lane, static_cast<uint64_t>(position + start) / LEAF);
#pragma unroll
        for (int k = 0; k < WORDS / 2; k++) {
            const uint32_t *low = words + 2 * k * pitch + threadIdx.x;
            lane[k % 4] = ndmi_xxh_round(lane[k % 4], *low | uint64_t{low[pitch]} << 32);
        }
        hash = hash_of_leaf(lane);
    }
    add_hashes(params, hash);
}

template <int W> auto kernel_for(const Params &params)
{
    if (params.is_interleaved)
        return params.b ? compare_kernel<W, true> : digest_interleaved_kernel<W>;
    return params.b ? compare_kernel<W, false> : digest_kernel<W>;
}

} // namespace

cudaError_t ndmi_launch_inspect_runs(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1   ? kernel_for<1>(params)
                 : params.unit == 2 ? kernel_for<2>(params)
                                    : compare_kernel<4, true>,
                 params, launch, stream);
}
