// Lists a write's updates, and sorts them by target.
#include "kernels/cuda/index.cuh"
#include "src/arith.h"

#include <cub/device/device_radix_sort.cuh>

namespace
{

constexpr int UNROLL = 4;

__global__ void __launch_bounds__(THREADS) list_kernel(const __grid_constant__ ndmi_list_job job)
{
    Items<UNROLL, 3> items(job.updates);
    int64_t coordinate[UNROLL];
    resolve_items(job.index, job.updates, items, coordinate);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        if (!items.exists(u))
            return;
        int64_t update = first_item<UNROLL>() + u * THREADS;
        int64_t lane = divide(update, job.lane_length, job.lane_magic);
        job.list.targets[update] = coordinate[u] < 0 ? job.list.target_count
                                                     : lane * job.index.rule.extent + coordinate[u];
        job.list.src_offsets[update] = items.offset[u][NDMI_SRC];
        if (coordinate[u] == NDMI_BAD)
            *job.list.any_bad = 1;
    }
}

} // namespace

cudaError_t ndmi_launch_list(const ndmi_list_job *job, cudaStream_t stream)
{
    return launch(list_kernel, job, job->list.count, UNROLL, stream);
}

cudaError_t ndmi_sort_updates(ndmi_update_list *list, const ndmi_update_list *spare, void *scratch,
                              size_t *scratch_bytes, cudaStream_t stream)
{
    cub::DoubleBuffer<uint64_t> targets(list->targets, spare->targets);
    cub::DoubleBuffer<int64_t> offsets(list->src_offsets, spare->src_offsets);
    cudaError_t error =
        cub::DeviceRadixSort::SortPairs(scratch, *scratch_bytes, targets, offsets, list->count, 0,
                                        ndmi_bit_length(list->target_count), stream);
    list->targets = targets.Current();
    list->src_offsets = offsets.Current();
    return error;
}
