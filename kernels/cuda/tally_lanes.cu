// Sums of integers along a short axis. A block adds up its picks in shared memory, and then adds
// those sums to the table.
#include "kernels/cuda/lanes.cuh"
#include "kernels/cuda/tally.cuh"

namespace
{

constexpr int UNROLL = 4, LARGEST_BLOCK = 1024;

NDMI_DEVICE_INLINE int first_pick() { return static_cast<int>(threadIdx.x); }

// Goes over a thread's picks again, which keeps calls out of the loop that adds them.
NDMI_DEVICE_INLINE void report_picks(const LaneGroup &group, int first, int end)
{
    const ndmi_lane_groups &groups = group.groups;
    for (int pick = first + first_pick(); pick < end; pick += threads()) {
        auto one = group.load_picks<1>(pick, 0, end, [](const char *) { return 0; });
        int2 at = group.split(pick, groups.fast_picks);
        if (one.lane[0] >= 0 && resolve(groups.hop.index.rule, one.value[0]) == NDMI_BAD)
            report_bad_index(groups.hop.index,
                             group.offset[0][NDMI_POSITION] +
                                 at.x * groups.lanes.stride[NDMI_POSITION] +
                                 at.y * groups.picks.stride[NDMI_POSITION],
                             one.value[0]);
    }
}

// Returns whether an index is bad.
template <int W>
NDMI_DEVICE_INLINE bool add_picks(const LaneGroup &group, Bits<W> *sums, int first, int end)
{
    bool bad = false;
#pragma unroll 1
    for (int pick = first + first_pick(); pick < end; pick += UNROLL * threads()) {
        auto picks = group.load_picks<UNROLL>(pick, threads(), end,
                                              [](const char *at) { return load_aligned<W>(at); });
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (picks.lane[u] < 0)
                continue;
            int coordinate = static_cast<int>(resolve(group.groups.hop.index.rule, picks.value[u]));
            bad |= coordinate == NDMI_BAD;
            if (coordinate >= 0)
                add_in_shared(&sums[group.cell_of(picks.lane[u], coordinate)], picks.update[u]);
        }
    }
    return bad;
}

template <int W>
NDMI_DEVICE_INLINE void add_to_table(const LaneGroup &group, const Bits<W> *sums, bool negates)
{
#pragma unroll 1
    for (int first = first_pick(); first < group.cell_count; first += UNROLL * threads()) {
        Bits<W> sum[UNROLL];
        char *element[UNROLL];
#pragma unroll
        for (int u = 0, cell = first; u < UNROLL; u++, cell += threads()) {
            sum[u] = cell < group.cell_count ? sums[cell] : 0;
            element[u] = sum[u] ? group.element(cell) : nullptr;
            sum[u] = negates ? 0 - sum[u] : sum[u];
            if (W < 4 && element[u])
                sum[u] += load_aligned<W>(element[u]);
        }
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            if (element[u] && W < 4)
                store_aligned<W>(element[u], sum[u]);
            else if (element[u])
                add_in_global(element[u], sum[u]);
        }
    }
}

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(LARGEST_BLOCK, 1)
    lane_tally_kernel(const __grid_constant__ ndmi_lane_tally_job job)
{
    const ndmi_lane_groups &groups = job.groups;
    auto *sums = shared_array<Bits<W>>(0);
    uint32_t group_count = static_cast<uint32_t>(groups.nest.count);
    if (!start_tally(job.verdicts))
        return;
    for (uint32_t item = blockIdx.x; item < job.verdicts.blocks; item += gridDim.x) {
        LaneGroup group(groups, item % group_count);
        int first = static_cast<int>(item / group_count) * job.share;
        int end = min(first + job.share, group.pick_count);
        for (int cell = first_pick(); cell < group.cell_count; cell += threads())
            sums[cell] = 0;
        __syncthreads();
        bool bad = add_picks<W>(group, sums, first, end);
        give_verdict(job.verdicts, bad);
        add_to_table<W>(group, sums, job.verdicts.undoes);
        if (bad && !job.verdicts.undoes)
            report_picks(group, first, end);
    }
}

} // namespace

cudaError_t ndmi_launch_lane_tally(ndmi_lane_tally_job *job, cudaStream_t stream)
{
    constexpr size_t BYTES_FOR_A_THREAD = 192; // of shared memory, which then limits no card
    const ndmi_hop &hop = job->groups.hop;
    return with_width(ndmi_width(hop.cast.to), [&](auto width) {
        constexpr int W = std::min(decltype(width)::value, 8);
        size_t bytes = sizeof(Bits<W>) * hop.index.rule.extent * job->groups.group;
        unsigned threads = THREADS;
        while (threads < LARGEST_BLOCK && bytes > threads * BYTES_FOR_A_THREAD)
            threads *= 2;
        cudaError_t error = launch_overlapping(lane_tally_kernel<W>, job, job->verdicts.blocks,
                                               threads, bytes, stream);
        return error ? error
                     : launch_undoing(lane_tally_kernel<W>, job, job->verdicts, threads, bytes,
                                      stream);
    });
}
