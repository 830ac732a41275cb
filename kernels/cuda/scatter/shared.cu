// Scatters along a short axis, in order and without a sort:
//
//     dst[b, index[b, e]] (op)= src[b, e]          e.g. (8192, 4096) into (8192, 4096)
//
// A block keeps some batch slices of the table in shared memory, as bins, and takes their entries a
// chunk at a time. Within a chunk, entries bid for their bins in rounds and the earliest wins, so
// each bin gets its updates in order. If a bin is still crowded after some rounds, one thread
// serves it.
#include "kernels/cuda/scatter/reducer.cuh"
#include "kernels/cuda/scatter/slices.cuh"

namespace
{

constexpr int BLOCK = NDMI_SCATTER_SHARED_THREADS, UNROLL = 2, CHUNK = BLOCK * UNROLL;
constexpr int ROUNDS = 5; // evenly spread entries seldom need more
constexpr int NO_BIN = 0xFFFF;

// The bins' sums follow, and then a byte for each that says whether an entry has named it.
template <class R> struct alignas(16) Room {
    static constexpr int SLOTS =
        R::width < 8 ? 8192 : 4096; // bins share them, which only delays an entry
    uint32_t bids[SLOTS];
    typename R::Update waiting_update[CHUNK];
    uint16_t waiting_bin[CHUNK], leaders[CHUNK];
    uint32_t leader_count;
};

// A thread's entries of one chunk.
template <class R> struct Entries {
    int bin[UNROLL];
    typename R::Update update[UNROLL];

    NDMI_DEVICE_INLINE bool waiting() const { return bin[0] != NO_BIN || bin[1] != NO_BIN; }
};

template <class R> struct Bins {
    Room<R> &room;
    typename R::Sum *sums;
    uint8_t *named;
    uint32_t round = 0;

    static NDMI_DEVICE_INLINE int place(int u) { return u * BLOCK + threadIdx.x; }

    NDMI_DEVICE_INLINE void bid(const Entries<R> &entries)
    {
        round++; // outbids all earlier rounds, so slots need no clearing
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (entries.bin[u] != NO_BIN)
                atomicMax(&room.bids[entries.bin[u] & (Room<R>::SLOTS - 1)],
                          round * CHUNK + (CHUNK - 1 - place(u)));
        __syncthreads();
    }

    NDMI_DEVICE_INLINE int winner(int bin) const
    {
        return CHUNK - 1 - room.bids[bin & (Room<R>::SLOTS - 1)] % CHUNK;
    }

    template <class Combine>
    NDMI_DEVICE_INLINE void serve_winners(Entries<R> &entries, Combine combine)
    {
        bid(entries);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int bin = entries.bin[u];
            if (bin == NO_BIN || winner(bin) != place(u))
                continue;
            sums[bin] = combine(sums[bin], entries.update[u]);
            named[bin] = 1;
            entries.bin[u] = NO_BIN;
        }
    }

    // Publishes the entries that still wait, and lists the winners, who will serve their bins'
    // others.
    NDMI_DEVICE_INLINE void choose_leaders(Entries<R> &entries)
    {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            room.waiting_bin[place(u)] = static_cast<uint16_t>(entries.bin[u]);
            room.waiting_update[place(u)] = entries.update[u];
        }
        if (threadIdx.x == 0)
            room.leader_count = 0;
        bid(entries);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int bin = entries.bin[u];
            if (bin == NO_BIN || room.waiting_bin[winner(bin)] != bin)
                continue;
            if (winner(bin) == place(u))
                room.leaders[atomicAdd(&room.leader_count, 1U)] = static_cast<uint16_t>(bin);
            entries.bin[u] = NO_BIN;
        }
        __syncthreads();
    }

    template <class Combine> NDMI_DEVICE_INLINE void serve_crowds(Combine combine)
    {
        for (uint32_t k = threadIdx.x; k < room.leader_count; k += BLOCK) {
            int bin = room.leaders[k];
            typename R::Sum sum = sums[bin];
#pragma unroll 8
            for (int entry = 0; entry < CHUNK; entry++) {
                typename R::Sum next = combine(sum, room.waiting_update[entry]);
                sum = room.waiting_bin[entry] == bin ? next : sum;
            }
            sums[bin] = sum;
            named[bin] = 1;
        }
    }

    template <class Combine> NDMI_DEVICE_INLINE void serve(Entries<R> &entries, Combine combine)
    {
#pragma unroll 1
        for (int turn = 0; turn < ROUNDS; turn++) {
            serve_winners(entries, combine);
            if (!__syncthreads_or(entries.waiting()))
                return;
        }
        do {
            choose_leaders(entries);
            serve_crowds(combine);
        } while (__syncthreads_or(entries.waiting()));
    }
};

template <class R, class Loading>
NDMI_DEVICE_INLINE Entries<R> find_bins(const SliceGroup &group, const Loading &chunk)
{
    Entries<R> entries;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int slice = chunk.slice[u],
            coordinate =
                static_cast<int>(resolve(group.groups.operands.index.rule, chunk.value[u]));
        entries.bin[u] = slice < 0 || coordinate < 0 ? NO_BIN : group.bin_of(slice, coordinate);
        entries.update[u] = chunk.update[u];
    }
    return entries;
}

template <class R>
NDMI_DEVICE_INLINE void load_bins(const SliceGroup &group, const ndmi_reduction &op, Bins<R> &bins)
{
    constexpr int BATCH = 4;
    for (int first = threadIdx.x; first < group.bin_count; first += BATCH * BLOCK) {
        typename R::Sum sum[BATCH] = {};
        auto places = [&](auto function) {
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (char *address = group.element(first + k * BLOCK))
                    function(k, address);
        };
        if (op.reduction)
            R::load_sums(op, places, sum);
#pragma unroll
        for (int k = 0, bin = first; k < BATCH; k++, bin += BLOCK) {
            if (bin < group.bin_count) {
                bins.sums[bin] = sum[k];
                bins.named[bin] = 0;
            }
        }
    }
}

template <class R>
__global__ void NDMI_LAUNCH_BOUNDS(BLOCK, 2)
    shared_scatter_kernel(const __grid_constant__ ndmi_scatter_shared_params params)
{
    static_assert(sizeof(Room<R>) == NDMI_SCATTER_SHARED_BYTES(sizeof(typename R::Sum), 0));
    if (found_bad(params.groups.operands.index.any_bad))
        return;
    SliceGroup group(params.groups, blockIdx.x);
    auto *sums = shared_array<typename R::Sum>(sizeof(Room<R>));
    Bins<R> bins = {*shared_array<Room<R>>(0), sums,
                    reinterpret_cast<uint8_t *>(sums + group.bin_count)};
    auto load_chunk = [&](int first) {
        return group.load_entries<UNROLL>(
            first + static_cast<int>(threadIdx.x), BLOCK, group.entry_count,
            [&](const char *address) { return R::load_update(params.op, address); });
    };
    auto next = load_chunk(0);
    for (int slot = threadIdx.x; slot < Room<R>::SLOTS; slot += BLOCK)
        bins.room.bids[slot] = 0;
    load_bins(group, params.op, bins);
    __syncthreads();
    for (int first = 0; first < group.entry_count; first += CHUNK) {
        Entries<R> entries = find_bins<R>(group, next);
        if (first + CHUNK < group.entry_count)
            next = load_chunk(first + CHUNK);
        R::template with_operation<true>(params.op,
                                         [&](auto combine) { bins.serve(entries, combine); });
    }
    __syncthreads();
    for (int bin = threadIdx.x; bin < group.bin_count; bin += BLOCK)
        if (bins.named[bin])
            store_sum<R>(params.op, group.element(bin), sums[bin]);
}

} // namespace

cudaError_t ndmi_launch_scatter_shared(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_scatter_shared_params>(launch);
    return with_reducer(params.op.kind, [&](auto reducer) {
        return start(shared_scatter_kernel<decltype(reducer)>, params, launch, stream);
    });
}
