// Ordered reductions of short rows, without a full sort:
//
//     dst[index[e], :] op= src[e, :]          e.g. 33554432 f32 into (1048576,)
//
// A block keeps a bucket of rows in bins, and takes that bucket's entries in order. If there are
// few entries, it filters them out of the whole index itself, and the call is one launch. Otherwise
// a partition first splits each tile of the index by bucket, in place, which needs no scan across
// tiles. Blocks then go through the tiles at about the same pace, so the cache serves most of their
// scattered reads of the source.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/bins.cuh"

#include <cub/block/block_scan.cuh>

namespace
{

using Params = ndmi_bucket_params;
constexpr uint32_t BAD_TILE = ~0U; // in place of each of its runs

NDMI_DEVICE_INLINE uint32_t pack(int low, int high) { return low | high << 16; }
NDMI_DEVICE_INLINE int low_half(uint32_t word) { return static_cast<int>(word & 0xFFFF); }
NDMI_DEVICE_INLINE int high_half(uint32_t word) { return static_cast<int>(word >> 16); }

// Buckets take the rows in turn. Each turn starts at another bucket, so that no step between the
// rows named keeps to a few of them.
NDMI_DEVICE_INLINE int first_bucket(int turn, int buckets)
{
    return static_cast<int>(__umulhi(turn * 0x9E3779B9U, buckets));
}

// The buckets of U entries, WARP apart, and their keys within those. The bucket is negative for an
// entry that is skipped or lies from `end` on. Returns whether some entry of the index is bad.
template <int U>
NDMI_DEVICE_INLINE bool find_buckets(const Params &params, int first, int end, int (&bucket)[U],
                                     int (&key)[U])
{
    int offset[U][3] = {}, coordinate[U], buckets = extent_of(params.buckets);
    uint64_t value[U];
#pragma unroll
    for (int u = 0; u < U; u++)
        key[u] = min(first + u * WARP, params.entries.count - 1);
    add_offsets(params.entries, 0, key, offset);
    load_indices(params.index, value, [&](int u) { return offset[u][NDMI_INDEX]; });
    bool bad = resolve32(params.index.rule, value, coordinate);
#pragma unroll
    for (int u = 0; u < U; u++) {
        int whole = params.first_key + offset[u][NDMI_DST] + coordinate[u] * params.key_step;
        int turn = divide(whole >> params.grain, params.buckets);
        bucket[u] = (whole >> params.grain) - turn * buckets + first_bucket(turn, buckets);
        bucket[u] -= bucket[u] < buckets ? 0 : buckets;
        bucket[u] = coordinate[u] < 0 || first + u * WARP >= end ? -1 : bucket[u];
        key[u] = turn << params.grain | (whole & ((1 << params.grain) - 1));
    }
    return bad;
}

__global__ void NDMI_LAUNCH_BOUNDS(SPLIT_THREADS, 2)
    partition_kernel(const __grid_constant__ Params params)
{
    __shared__ Multisplit multisplit;
    __shared__ uint32_t listed[NDMI_SPLIT_CHUNK];
    admit_later_work();
    int first = blockIdx.x * params.tile, buckets = extent_of(params.buckets);
    Chunk tile = {first, min(first + params.tile, params.entries.count)};
    bool bad = false;
    Queue run = tile.unrolled([&](auto unroll) {
        constexpr int U = decltype(unroll)::value;
        int bucket[U], key[U], place[U];
        bad = find_buckets(params, tile.item(0), min(tile.end, tile.item(tile.steps)), bucket, key);
        Queue own = multisplit.split<1>(tile.steps, bucket, place, [](Queue) {});
#pragma unroll
        for (int u = 0; u < U; u++)
            if (bucket[u] >= 0)
                listed[place[u]] = pack(key[u], tile.item(u) - first);
        return own;
    });
    bad = __syncthreads_or(bad);
    if (threadIdx.x < buckets)
        params.runs[blockIdx.x * buckets + threadIdx.x] =
            bad ? BAD_TILE : pack(run.first, run.length);
    for (int k = threadIdx.x; k < tile.end - first; k += SPLIT_THREADS)
        params.listed[first + k] = listed[k];
    if (bad)
        report_items(params.index, params.entries, first, tile.end);
}

// A bucket's runs in some tiles, as one list.
struct Window {
    static constexpr int EACH = 2, TILES = EACH * SPLIT_THREADS;
    using Scan = cub::BlockScan<int, SPLIT_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    Scan::TempStorage storage;
    int before[TILES];
    uint16_t start[TILES];

    // For all threads, with the runs of tiles EACH * threadIdx.x and on. Returns the list's length.
    NDMI_DEVICE_INLINE int join(const uint32_t (&run)[EACH])
    {
        int lengths[EACH], total;
        map(run, lengths, high_half);
        Scan(storage).ExclusiveSum(lengths, lengths, total);
#pragma unroll
        for (int k = 0; k < EACH; k++) {
            before[EACH * threadIdx.x + k] = lengths[k];
            start[EACH * threadIdx.x + k] = static_cast<uint16_t>(low_half(run[k]));
        }
        __syncthreads();
        return total;
    }

    // For all threads of a warp, with the same number in the list. Gives its tile.
    NDMI_DEVICE_INLINE int tile_of(int number) const
    {
        static_assert(TILES == WARP * WARP);
        int lane = threadIdx.x % WARP;
        int tile = (__popc(__ballot_sync(ALL_LANES, before[lane * WARP] <= number)) - 1) * WARP;
        return tile + __popc(__ballot_sync(ALL_LANES, before[tile + lane] <= number)) - 1;
    }

    // For all threads of a warp, whose numbers rise. Turns those into tiles, and places in them.
    template <int U> NDMI_DEVICE_INLINE void locate(int (&number)[U], int (&tile)[U]) const
    {
        int lowest = tile_of(__shfl_sync(ALL_LANES, number[0], 0));
        int span =
            1 << (32 - __clz(tile_of(__shfl_sync(ALL_LANES, number[U - 1], WARP - 1)) - lowest));
        map(number, tile, [&](int) { return min(lowest, TILES - span); });
#pragma unroll 1
        for (int half = span / 2; half > 0; half /= 2) {
#pragma unroll
            for (int u = 0; u < U; u++)
                if (before[tile[u] + half] <= number[u])
                    tile[u] += half;
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] += start[tile[u]] - before[tile[u]];
    }
};

template <class R> struct Room {
    BinsRoom<R> bins;
    Window window;
    int column[NDMI_MAX_STRIP][2]; // offsets in a row, by NDMI_DST and NDMI_SRC
    int filtered[NDMI_FILTER_TILES];
};

template <class R> struct Bucket {
    const Params &params;
    Room<R> &room = *shared_array<Room<R>>(0);
    int strip = extent_of(params.strip), buckets = extent_of(params.buckets);
    int first_column = divide(static_cast<int>(blockIdx.x), params.buckets) * strip;
    int number = blockIdx.x - divide(static_cast<int>(blockIdx.x), params.buckets) * buckets;
    int columns = min(strip, params.row.count - first_column);
    Bins<R> bins = {params.op, (params.bucket_keys * strip)};

    NDMI_DEVICE_INLINE void list_columns()
    {
        if (threadIdx.x < strip) {
            Items<1, 2, int> element(params.row, first_column + static_cast<int>(threadIdx.x));
            room.column[threadIdx.x][NDMI_DST] = element.offset[0][NDMI_DST];
            room.column[threadIdx.x][NDMI_SRC] = element.offset[0][NDMI_SRC];
        }
        __syncthreads();
    }

    NDMI_DEVICE_INLINE char *element(int bin) const
    {
        int key = divide(bin, params.strip), column = bin - key * strip;
        int turn = key >> params.grain, in_turn = number - first_bucket(turn, buckets);
        key += (turn * (buckets - 1) + in_turn + (in_turn < 0 ? buckets : 0)) << params.grain;
        if (key >= params.keys || column >= columns)
            return nullptr;
        return params.dst + key * params.key_bytes + room.column[column][NDMI_DST];
    }

    // Each warp lists the bucket's entries in one tile. Returns whether an index is bad.
    template <int U> NDMI_DEVICE_INLINE bool filter(uint32_t *listed)
    {
        int lane = threadIdx.x % WARP, tile = threadIdx.x / WARP, first = tile * params.tile;
        int end = min(first + params.tile, params.entries.count), length = 0;
        bool bad = false;
#pragma unroll 1
        for (int done = first; done < end; done += U * WARP) {
            int bucket[U], key[U];
            bad |= find_buckets(params, done + lane, end, bucket, key);
#pragma unroll
            for (int u = 0; u < U; u++) {
                uint32_t ours = __ballot_sync(ALL_LANES, bucket[u] == number);
                if (bucket[u] == number)
                    listed[first + length + __popc(ours & ((1U << lane) - 1))] =
                        pack(key[u], done - first + u * WARP + lane);
                length += __popc(ours);
            }
        }
        if (lane == 0)
            room.filtered[tile] = length;
        return bad;
    }

    // An item is one column of one of the window's entries.
    template <int U>
    NDMI_DEVICE_INLINE Queue enqueue(Chunk chunk, const uint32_t *listed, int first_tile)
    {
        int entry[U], tile[U], bin[U] = {}, offset[U][2] = {};
#pragma unroll
        for (int u = 0; u < U; u++)
            entry[u] = chunk.nearest(min(u, chunk.steps - 1));
        if (strip > 1) {
#pragma unroll
            for (int u = 0; u < U; u++) {
                int item = entry[u];
                entry[u] = divide(item, params.strip);
                bin[u] = item - entry[u] * strip;
            }
        }
        room.window.locate(entry, tile);
        uint32_t word[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            tile[u] = (first_tile + tile[u]) * params.tile;
            word[u] = listed[tile[u] + entry[u]];
        }
#pragma unroll
        for (int u = 0; u < U; u++) {
            offset[u][NDMI_SRC] = room.column[bin[u]][NDMI_SRC];
            bin[u] = chunk.has(u) && bin[u] < columns ? low_half(word[u]) * strip + bin[u] : -1;
            entry[u] = tile[u] + high_half(word[u]);
        }
        add_offsets(params.entries, 0, entry, offset);
        typename R::Update update[U];
        auto places = [&](auto function) {
#pragma unroll
            for (int u = 0; u < U; u++)
                function(u, params.src + offset[u][NDMI_SRC]);
        };
        R::load_updates(params.op, places, update);
        return bins.enqueue(chunk.steps, bin, update);
    }
};

template <class R>
__global__ void NDMI_LAUNCH_BOUNDS(SPLIT_THREADS, 2)
    bucket_bins_kernel(const __grid_constant__ Params params)
{
    static_assert(sizeof(Room<R>) <= BinsRoom<R>::END);
    Bucket<R> bucket = {params};
    auto elements = [&](const auto &bin, auto &address) {
        map(bin, address, [&](int k) { return bucket.element(k); });
    };
    bucket.list_columns();
    uint32_t *listed = params.listed;
    bool filters = !listed, bad = false;
    await_earlier_work();
    if (filters) {
        listed = shared_array<uint32_t>((NDMI_BINS_BYTES(R::width, bucket.bins.count) + 3) & -4);
        bad = params.tile <= 2 * WARP ? bucket.template filter<2>(listed)
                                      : bucket.template filter<STEPS>(listed);
    }
    bucket.bins.load(elements);
    if (filters)
        __syncthreads();
#pragma unroll 1
    for (int first_tile = 0; first_tile < params.tiles; first_tile += Window::TILES) {
        uint32_t run[Window::EACH] = {};
#pragma unroll
        for (int k = 0; k < Window::EACH; k++) {
            int tile = first_tile + Window::EACH * static_cast<int>(threadIdx.x) + k;
            if (tile < params.tiles)
                run[k] = filters ? pack(0, bucket.room.filtered[tile])
                                 : params.runs[tile * bucket.buckets + bucket.number];
            bad |= run[k] == BAD_TILE;
        }
        if (__syncthreads_or(bad)) {
            if (blockIdx.x == 0 && filters)
                report_items(params.index, params.entries, 0, params.entries.count);
            if (blockIdx.x == 0 && threadIdx.x == 0)
                seal_open_report(params.index.log);
            return;
        }
        int count = bucket.room.window.join(run) * bucket.strip, length = chunk_length(count);
#pragma unroll 1
        for (int first = 0; first < count; first += length) {
            Chunk chunk = {first, min(first + length, count)};
            bucket.bins.serve(chunk.unrolled([&](auto unroll) {
                return bucket.template enqueue<decltype(unroll)::value>(chunk, listed, first_tile);
            }));
        }
    }
    __syncthreads();
    bucket.bins.store(elements);
}

} // namespace

cudaError_t ndmi_launch_partition(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(partition_kernel, params_of<Params>(launch), launch, stream);
}

cudaError_t ndmi_launch_bucket_bins(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<Params>(launch);
    return with_cast_reducer(params.op, [&](auto reducer) {
        return start(bucket_bins_kernel<decltype(reducer)>, params, launch, stream);
    });
}
