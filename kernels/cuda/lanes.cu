// Writes along a short axis. A block keeps some lanes of the table in shared memory, as cells, and
// takes their picks a chunk at a time. Within a chunk, picks bid for their cells in rounds, and the
// earliest wins, so each cell gets its updates in order. Those of a crowded cell are gathered by
// one thread instead.
#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/lanes.cuh"

namespace
{

constexpr int BLOCK = 512, UNROLL = 2, CHUNK = BLOCK * UNROLL;
constexpr int ROUNDS = 5; // evenly spread picks seldom need more
constexpr int NO_CELL = 0xFFFF;

// The cells' sums follow, and then a byte for each that says whether a pick has named it.
template <class F> struct alignas(16) Room {
    static constexpr int SLOTS =
        F::width < 8 ? 8192 : 4096; // cells share them, which only delays a pick
    uint32_t bids[SLOTS];
    typename F::Update waiting_update[CHUNK];
    uint16_t waiting_cell[CHUNK], leaders[CHUNK];
    uint32_t leader_count;
};

// A thread's picks of one chunk.
template <class F> struct Picks {
    int cell[UNROLL];
    typename F::Update update[UNROLL];

    NDMI_DEVICE_INLINE bool waiting() const { return cell[0] != NO_CELL || cell[1] != NO_CELL; }
};

template <class F> struct Cells {
    Room<F> &room;
    typename F::Sum *sums;
    uint8_t *named;
    uint32_t round = 0;

    static NDMI_DEVICE_INLINE int place(int u) { return u * BLOCK + threadIdx.x; }

    NDMI_DEVICE_INLINE void bid(const Picks<F> &picks)
    {
        round++; // outbids all earlier rounds, so slots need no clearing
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (picks.cell[u] != NO_CELL)
                atomicMax(&room.bids[picks.cell[u] & (Room<F>::SLOTS - 1)],
                          round * CHUNK + (CHUNK - 1 - place(u)));
        __syncthreads();
    }

    NDMI_DEVICE_INLINE int winner(int cell) const
    {
        return CHUNK - 1 - room.bids[cell & (Room<F>::SLOTS - 1)] % CHUNK;
    }

    template <class Combine> NDMI_DEVICE_INLINE void serve_winners(Picks<F> &picks, Combine combine)
    {
        bid(picks);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int cell = picks.cell[u];
            if (cell == NO_CELL || winner(cell) != place(u))
                continue;
            sums[cell] = combine(sums[cell], picks.update[u]);
            named[cell] = 1;
            picks.cell[u] = NO_CELL;
        }
    }

    // Publishes the picks that still wait, and lists the winners, who will serve their cells'
    // others.
    NDMI_DEVICE_INLINE void choose_leaders(Picks<F> &picks)
    {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            room.waiting_cell[place(u)] = static_cast<uint16_t>(picks.cell[u]);
            room.waiting_update[place(u)] = picks.update[u];
        }
        if (threadIdx.x == 0)
            room.leader_count = 0;
        bid(picks);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int cell = picks.cell[u];
            if (cell == NO_CELL || room.waiting_cell[winner(cell)] != cell)
                continue;
            if (winner(cell) == place(u))
                room.leaders[atomicAdd(&room.leader_count, 1U)] = static_cast<uint16_t>(cell);
            picks.cell[u] = NO_CELL;
        }
        __syncthreads();
    }

    template <class Combine> NDMI_DEVICE_INLINE void serve_crowds(Combine combine)
    {
        for (uint32_t k = threadIdx.x; k < room.leader_count; k += BLOCK) {
            int cell = room.leaders[k];
            typename F::Sum sum = sums[cell];
#pragma unroll 8
            for (int pick = 0; pick < CHUNK; pick++) {
                typename F::Sum next = combine(sum, room.waiting_update[pick]);
                sum = room.waiting_cell[pick] == cell ? next : sum;
            }
            sums[cell] = sum;
            named[cell] = 1;
        }
    }

    template <class Combine> NDMI_DEVICE_INLINE void serve(Picks<F> &picks, Combine combine)
    {
#pragma unroll 1
        for (int turn = 0; turn < ROUNDS; turn++) {
            serve_winners(picks, combine);
            if (!__syncthreads_or(picks.waiting()))
                return;
        }
        do {
            choose_leaders(picks);
            serve_crowds(combine);
        } while (__syncthreads_or(picks.waiting()));
    }
};

template <class F, class Loading>
NDMI_DEVICE_INLINE Picks<F> aim(const LaneGroup &group, const Loading &chunk)
{
    Picks<F> picks;
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        int lane = chunk.lane[u],
            coordinate = static_cast<int>(resolve(group.groups.hop.index.rule, chunk.value[u]));
        picks.cell[u] = lane < 0 || coordinate < 0 ? NO_CELL : group.cell_of(lane, coordinate);
        picks.update[u] = chunk.update[u];
    }
    return picks;
}

template <class F>
NDMI_DEVICE_INLINE void load_cells(const LaneGroup &group, const ndmi_fold &fold, Cells<F> &cells)
{
    constexpr int BATCH = 4;
    for (int first = threadIdx.x; first < group.cell_count; first += BATCH * BLOCK) {
        typename F::Sum sum[BATCH] = {};
        auto places = [&](auto function) {
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (char *address = group.element(first + k * BLOCK))
                    function(k, address);
        };
        if (fold.reduction)
            F::load_sums(fold, places, sum);
#pragma unroll
        for (int k = 0, cell = first; k < BATCH; k++, cell += BLOCK) {
            if (cell < group.cell_count) {
                cells.sums[cell] = sum[k];
                cells.named[cell] = 0;
            }
        }
    }
}

template <class F>
__global__ void NDMI_LAUNCH_BOUNDS(BLOCK, 2)
    lanes_kernel(const __grid_constant__ ndmi_lanes_job job)
{
    if (found_bad(job.groups.hop.index.any_bad))
        return;
    LaneGroup group(job.groups, blockIdx.x);
    auto *sums = shared_array<typename F::Sum>(sizeof(Room<F>));
    Cells<F> cells = {*shared_array<Room<F>>(0), sums,
                      reinterpret_cast<uint8_t *>(sums + group.cell_count)};
    auto load_chunk = [&](int first) {
        return group.load_picks<UNROLL>(
            first + static_cast<int>(threadIdx.x), BLOCK, group.pick_count,
            [&](const char *address) { return F::load_update(job.fold, address); });
    };
    auto next = load_chunk(0);
    for (int slot = threadIdx.x; slot < Room<F>::SLOTS; slot += BLOCK)
        cells.room.bids[slot] = 0;
    load_cells(group, job.fold, cells);
    __syncthreads();
    for (int first = 0; first < group.pick_count; first += CHUNK) {
        Picks<F> picks = aim<F>(group, next);
        if (first + CHUNK < group.pick_count)
            next = load_chunk(first + CHUNK);
        F::template with_operation<true>(job.fold,
                                         [&](auto combine) { cells.serve(picks, combine); });
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < group.cell_count; cell += BLOCK)
        if (cells.named[cell])
            store_sum<F>(job.fold, group.element(cell), sums[cell]);
}

} // namespace

size_t ndmi_lanes_shared_bytes(ndmi_fold_kind kind, int64_t cells)
{
    return kind == NDMI_FOLD_DOUBLES ? sizeof(Room<FoldOf<8>>) + cells * (8 + 1)
                                     : sizeof(Room<FoldOf<4>>) + cells * (4 + 1);
}

cudaError_t ndmi_launch_lanes(const ndmi_lanes_job *job, cudaStream_t stream)
{
    size_t bytes = ndmi_lanes_shared_bytes(job->fold.kind,
                                           job->groups.hop.index.rule.extent * job->groups.group);
    return with_fold(job->fold.kind, [&](auto kind) {
        return launch_blocks(lanes_kernel<decltype(kind)>, job, job->groups.nest.count, BLOCK,
                             bytes, stream);
    });
}
