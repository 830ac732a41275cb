// Digests of narrow transposes with few rows or short lines, whose tiles are rearranged in place:
//
//     sum += XXH64(leaf k of the bytes of a[n, j, i], k)         e.g. u8 (1280, 262144, 3)
#include "kernels/cuda/inspect/leaves.cuh"

namespace
{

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
    finish_digest(params, hash);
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

template <int W> NDMI_DEVICE_INLINE char *skewed_room(unsigned run)
{
    return shared_memory + NDMI_RUN_SKEW(run, W);
}

// For all threads. Each keeps to its part of a run, and passes from run to run.
template <int W>
NDMI_DEVICE_INLINE void stage_columns(const Params &params, const Runs &runs, bool may_leave_array)
{
    int lanes = extent_of(params.run_lanes), at_once = divide(threads(), params.run_lanes);
    int own = divide(static_cast<int>(threadIdx.x), params.run_lanes),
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
                    skewed_room<W>(run), params, NDMI_DST, may_leave_array);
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
    constexpr int N = 4 / W;
    const Tile tile(params);
    int line = extent_of(params.line), lead = static_cast<int>(tile.column % line);
    int team = params.team, step = divide(team * N, params.line) * W;
    const Runs runs = {params.a + tile.offset[NDMI_DST] + tile.column / line * W, params.line_step,
                       divide(lead + reach_of(tile, params) + line - 1, params.line) * W,
                       WORDS * step + CHUNK};
    if (runs.is_near_edge(line, params))
        stage_columns<W>(params, runs, true);
    else
        stage_columns<W>(params, runs, false);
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
        first[j] = skewed_room<W>(run) + runs.start(run) + row * W;
    }
    hash_staged<W>(params, tile, 1, 0, team, threadIdx.x, first_turn, [&](int k) {
        Bits<W> element[N];
        map(first, element, [&](const char *own) { return load_aligned<W>(own + k * step); });
        return Vector<W, N>::pack(element).word[0];
    });
}

template <int W> auto kernel_for(const Params &params)
{
    return params.line.value ? digest_short_lines_kernel<W> : digest_interleaved_kernel<W>;
}

} // namespace

cudaError_t ndmi_launch_digest_in_place(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return start(params.unit == 1   ? kernel_for<1>(params)
                 : params.unit == 2 ? kernel_for<2>(params)
                                    : digest_short_lines_kernel<4>,
                 params, launch, stream);
}
