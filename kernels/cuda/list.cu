// Lists a reduction's picks for the sort, and finds the runs in the sorted list.
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 4;

NDMI_DEVICE_INLINE void store_number(void *array, int bytes, int64_t at, uint64_t number)
{
    if (bytes == 4)
        static_cast<uint32_t *>(array)[at] = static_cast<uint32_t>(number);
    else
        static_cast<uint64_t *>(array)[at] = number;
}

template <int W>
NDMI_DEVICE_INLINE void load_values(const char *src, const Items<UNROLL, 3> &items,
                                    uint64_t (&value)[UNROLL])
{
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        value[u] = load_aligned<W>(src + items.offset[u][NDMI_SRC]);
}

__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 5)
    list_kernel(const __grid_constant__ ndmi_list_job job)
{
    const ndmi_targets &targets = job.targets;
    Items<UNROLL, 3> items(targets.picks);
    uint64_t value[UNROLL];
    if (!job.src)
        map(items.offset, value,
            [&](const int64_t *offset) { return job.first_value + offset[NDMI_SRC]; });
    else if (job.src_width == 1)
        load_values<1>(job.src, items, value);
    else if (job.src_width == 2)
        load_values<2>(job.src, items, value);
    else if (job.src_width == 4)
        load_values<4>(job.src, items, value);
    else
        load_values<8>(job.src, items, value);
    Coordinates<UNROLL> coordinate(targets.index, targets.picks, items.offset);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (!items.exists(u))
            break;
        int64_t pick = first_item<UNROLL>() + u * THREADS;
        store_number(job.list.targets, job.list.target_bytes, pick,
                     coordinate[u] < 0
                         ? targets.count
                         : target_of(targets, items.offset[u][NDMI_DST], coordinate[u]));
        if (job.list.values)
            store_number(job.list.values, job.list.value_bytes, pick, value[u]);
    }
    coordinate.report(targets.index, targets.picks);
}

constexpr int STEPS = 8, WARPS = THREADS / WARP;

// The starts of runs in a block's part of the list, in order.
struct Heads {
    uint32_t start[STEPS * THREADS];
    uint32_t in_warp[WARPS];
    uint32_t first_run; // the block's place among the short runs
};

// Returns how many there are. Each warp takes STEPS rows of adjacent picks.
template <class Target>
NDMI_DEVICE_INLINE uint32_t find_heads(const Target *targets, int64_t count, Heads &heads)
{
    uint32_t lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, mask[STEPS], found = 0;
    int64_t first = (int64_t{blockIdx.x} * WARPS + warp) * (STEPS * WARP) + lane;
    Target own[STEPS], previous[STEPS];
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        int64_t pick = first + step * WARP;
        own[step] = targets[min(pick, count - 1)];
        previous[step] = targets[min(max(pick, int64_t{1}), count) - 1];
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        mask[step] = __ballot_sync(~0U, own[step] != previous[step] || first + step == 0);
        found += __popc(mask[step]);
    }
    if (lane == 0)
        heads.in_warp[warp] = found;
    __syncthreads();
    uint32_t place = 0, total = 0;
    for (uint32_t other = 0; other < WARPS; other++) {
        place += other < warp ? heads.in_warp[other] : 0;
        total += heads.in_warp[other];
    }
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
        if (mask[step] >> lane & 1)
            heads.start[place + __popc(mask[step] & ((1U << lane) - 1))] =
                static_cast<uint32_t>(first + step * WARP);
        place += __popc(mask[step]);
    }
    return total;
}

// By growing steps and then shrinking ones, so that the cost grows with the length's logarithm.
template <class Target>
NDMI_DEVICE_INLINE uint32_t run_length(const Target *targets, int64_t count, int64_t start)
{
    int64_t last = start, step = 32;
    auto reaches = [&](int64_t pick) { return pick < count && targets[pick] == targets[start]; };
    for (; reaches(last + step); step *= 2)
        last += step;
    while (step /= 2)
        last += reaches(last + step) ? step : 0;
    return static_cast<uint32_t>(last - start + 1);
}

template <class Target>
__global__ void __launch_bounds__(THREADS) runs_kernel(const __grid_constant__ ndmi_runs job)
{
    if (found_bad(job.any_bad))
        return;
    const auto *targets = static_cast<const Target *>(job.list.targets);
    Heads &heads = *shared_array<Heads>(0);
    uint32_t count = find_heads(targets, job.list.count, heads);
    if (threadIdx.x == 0 && count)
        heads.first_run = atomicAdd(job.short_count, count);
    __syncthreads();
    for (uint32_t k = threadIdx.x; k < count; k += THREADS) {
        uint32_t start = heads.start[k];
        ndmi_run run = {start, k + 1 < count ? heads.start[k + 1] - start
                                             : run_length(targets, job.list.count, start)};
        bool dropped = targets[start] == job.dropped_target, is_long = run.length >= job.least_long;
        if (is_long && !dropped)
            job.long_runs[atomicAdd(job.long_count, 1U)] = run;
        job.short_runs[heads.first_run + k] = {start, is_long || dropped ? 0 : run.length};
    }
}

} // namespace

cudaError_t ndmi_launch_list(const ndmi_list_job *job, cudaStream_t stream)
{
    return launch(list_kernel, job, job->list.count, UNROLL, stream);
}

cudaError_t ndmi_launch_runs(const ndmi_runs *job, cudaStream_t stream)
{
    return launch(job->list.target_bytes == 4 ? runs_kernel<uint32_t> : runs_kernel<uint64_t>, job,
                  job->list.count, STEPS, stream, sizeof(Heads));
}
