// Writes along a short axis. A block keeps some lanes of the table in shared memory, as cells, and
// takes their picks a chunk at a time. Within a chunk, picks bid for their cells in rounds, and the
// earliest wins, so each cell gets its updates in order. Those of a crowded cell are gathered by
// one thread instead.
#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/grid.cuh"
#include "kernels/cuda/index.cuh"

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

    // A sum of integers cannot show its order, and up to 32 bits it has a fast atomic.
    static NDMI_DEVICE_INLINE bool adds_atomically(const ndmi_fold &fold)
    {
        return F::width < 8 && fold.reduction == NDM_SUM && !ndmi_is_float(fold.cast.to);
    }

    NDMI_DEVICE_INLINE void add(const Picks<F> &picks)
    {
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if constexpr (F::width < 8) {
                if (picks.cell[u] != NO_CELL)
                    atomicAdd(&sums[picks.cell[u]], picks.update[u]);
            }
        }
    }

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

// A block's lanes in global memory.
template <class F> struct Group {
    const ndmi_lanes_job &job;
    int64_t offset[1][3] = {};
    int lanes, pick_count, cell_count; // the last two as if the group were full

    NDMI_DEVICE_INLINE explicit Group(const ndmi_lanes_job &job) : job(job)
    {
        int64_t number[1] = {blockIdx.x};
        add_offsets(job.groups, 0, number, offset);
        int64_t first =
            int64_t{blockIdx.x % static_cast<uint32_t>(job.groups.axis[0].extent)} * job.group;
        lanes = static_cast<int>(min(job.lanes.extent - first, int64_t{job.group}));
        pick_count = static_cast<int>(job.picks.extent) * job.group;
        cell_count = static_cast<int>(job.hop.index.rule.extent) * job.group;
    }

    // Splits the number of a pick or a cell into its lane, and its place along the lane.
    NDMI_DEVICE_INLINE int2 split(int number, ndmi_divisor fast_extent) const
    {
        int slow = divide(number, fast_extent),
            fast = number - slow * static_cast<int>(fast_extent.value);
        return job.lanes_first ? int2{fast, slow} : int2{slow, fast};
    }

    NDMI_DEVICE_INLINE int64_t offset_in(int role, int2 at, int64_t step) const
    {
        return offset[0][role] +
               (at.x * static_cast<int>(job.lanes.stride[role]) + at.y * static_cast<int>(step));
    }

    // NULL past the group's last lane or cell.
    NDMI_DEVICE_INLINE char *element(int cell) const
    {
        int2 at = split(cell, job.fast_cells);
        if (cell >= cell_count || at.x >= lanes)
            return nullptr;
        return job.hop.dst + offset_in(NDMI_DST, at, job.hop.table_stride);
    }

    // A chunk on its way from memory. A pick that does not exist has lane -1.
    struct Loading {
        uint64_t value[UNROLL];
        typename F::Update update[UNROLL];
        int lane[UNROLL];
    };

    NDMI_DEVICE_INLINE Loading load(int first) const
    {
        Loading chunk;
        int2 at[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int pick = first + u * BLOCK + static_cast<int>(threadIdx.x);
            at[u] = split(pick, job.fast_picks);
            chunk.lane[u] = pick < pick_count && at[u].x < lanes ? at[u].x : -1;
            if (chunk.lane[u] < 0)
                at[u] = {0, 0};
            chunk.update[u] = F::load_update(
                job.fold, job.hop.src + offset_in(NDMI_SRC, at[u], job.picks.stride[NDMI_SRC]));
        }
        load_indices(job.hop.index, chunk.value, [&](int u) {
            return offset_in(NDMI_INDEX, at[u], job.picks.stride[NDMI_INDEX]);
        });
        return chunk;
    }

    NDMI_DEVICE_INLINE Picks<F> aim(const Loading &chunk) const
    {
        Picks<F> picks;
        int fast = static_cast<int>(job.fast_cells.value);
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            int lane = chunk.lane[u],
                coordinate = static_cast<int>(resolve(job.hop.index.rule, chunk.value[u]));
            picks.cell[u] = job.lanes_first ? coordinate * fast + lane : lane * fast + coordinate;
            if (lane < 0 || coordinate < 0)
                picks.cell[u] = NO_CELL;
            picks.update[u] = chunk.update[u];
        }
        return picks;
    }

    NDMI_DEVICE_INLINE void load_cells(Cells<F> &cells) const
    {
        constexpr int BATCH = 4;
        for (int first = threadIdx.x; first < cell_count; first += BATCH * BLOCK) {
            typename F::Sum sum[BATCH] = {};
#pragma unroll
            for (int k = 0; k < BATCH; k++)
                if (const char *address = element(first + k * BLOCK); address && job.fold.reduction)
                    sum[k] = F::load_sum(job.fold, address);
#pragma unroll
            for (int k = 0, cell = first; k < BATCH; k++, cell += BLOCK) {
                if (cell < cell_count) {
                    cells.sums[cell] = sum[k];
                    cells.named[cell] = 0;
                }
            }
        }
    }
};

template <class F>
__global__ void __launch_bounds__(BLOCK, 2) lanes_kernel(const __grid_constant__ ndmi_lanes_job job)
{
    if (found_bad(job.hop.index.any_bad))
        return;
    Group<F> group(job);
    auto *sums = shared_array<typename F::Sum>(sizeof(Room<F>));
    Cells<F> cells = {*shared_array<Room<F>>(0), sums,
                      reinterpret_cast<uint8_t *>(sums + group.cell_count)};
    auto next = group.load(0);
    for (int slot = threadIdx.x; slot < Room<F>::SLOTS; slot += BLOCK)
        cells.room.bids[slot] = 0;
    group.load_cells(cells);
    __syncthreads();
    for (int first = 0; first < group.pick_count; first += CHUNK) {
        Picks<F> picks = group.aim(next);
        if (first + CHUNK < group.pick_count)
            next = group.load(first + CHUNK);
        if (Cells<F>::adds_atomically(job.fold))
            cells.add(picks);
        else
            F::template with_operation<true>(job.fold,
                                             [&](auto combine) { cells.serve(picks, combine); });
    }
    __syncthreads();
    for (int cell = threadIdx.x; cell < group.cell_count; cell += BLOCK)
        if (cells.named[cell] || (Cells<F>::adds_atomically(job.fold) && group.element(cell)))
            F::store_sum(job.fold, group.element(cell), sums[cell]);
}

} // namespace

size_t ndmi_lanes_shared_bytes(ndmi_fold_kind kind, int64_t cells)
{
    return kind == NDMI_FOLD_DOUBLES ? sizeof(Room<FoldOf<8>>) + cells * (8 + 1)
                                     : sizeof(Room<FoldOf<4>>) + cells * (4 + 1);
}

cudaError_t ndmi_launch_lanes(const ndmi_lanes_job *job, cudaStream_t stream)
{
    size_t bytes = ndmi_lanes_shared_bytes(job->fold.kind, job->hop.index.rule.extent * job->group);
    return with_fold(job->fold.kind, [&](auto kind) {
        return launch_blocks(lanes_kernel<decltype(kind)>, job, job->groups.count, BLOCK, bytes,
                             stream);
    });
}
