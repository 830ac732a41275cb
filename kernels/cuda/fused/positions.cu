// The outputs of ndm_group, from its sorted entries, and of ndm_nonzero:
//
//     offsets[s] = how many keys are below s          e.g. 8388608 edges among 1048576 nodes
//     positions = [e for e if mask[e]]                e.g. a mask of 134217728 bools
//
// The mask is read once, into a bit for each element. A scan of the blocks' counts then tells each
// block where its positions go.
#include "kernels/cuda/fused/entries.cuh"

#include <cub/block/block_scan.cuh>

namespace
{

NDMI_DEVICE_INLINE void store_at(const ndmi_vector &vector, int64_t k, int64_t position)
{
    store_position(vector.data + k * vector.step, vector.dtype, position);
}

template <class Word>
__global__ void __launch_bounds__(THREADS)
    group_kernel(const __grid_constant__ ndmi_fused_params params)
{
    const ndmi_fusion &fusion = params.fusion;
    const auto *keys = static_cast<const Word *>(params.segments.list.keys);
    const auto *entries = static_cast<const Word *>(params.segments.list.values);
    int64_t item = first_item<1>(), below = 0;
    if (params.counters && params.counters[NDMI_ANY_BAD])
        return;
    if (item < fusion.entries)
        store_at(fusion.order, item,
                 fusion.base + (keys[item] < fusion.rows ? entries[item] : fusion.entries));
    if (item > fusion.rows)
        return;
    for (int64_t end = fusion.entries; below < end;) {
        int64_t middle = (below + end) / 2;
        if (keys[middle] < item)
            below = middle + 1;
        else
            end = middle;
    }
    store_at(fusion.offsets, item, fusion.base + below);
}

// A warp takes WARP words of flags in a row, and each of its threads ends up with one of them.
NDMI_DEVICE_INLINE int64_t first_of_warp() { return (first_item<1>() & -WARP) * WARP; }

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    flags_kernel(const __grid_constant__ ndmi_nonzero_params params)
{
    constexpr int BATCH = W <= 2 ? 16 : 8;
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ typename Scan::TempStorage storage;
    int lane = threadIdx.x % WARP, before, total;
    uint32_t mine = 0;
    int64_t first = first_of_warp() + lane, count = params.calc.count;
    bool is_plain = params.calc.rank == 1 && first_of_warp() + WARP * WARP <= count;
#pragma unroll 1
    for (int word = 0; word < WARP; word += BATCH) {
        Bits<W> bits[BATCH] = {};
        if (is_plain) {
            int64_t step = params.calc.axis[0].stride[NDMI_SRC];
#pragma unroll
            for (int b = 0; b < BATCH; b++)
                bits[b] = load_element<W>(params.mask + (first + (word + b) * WARP) * step);
        } else {
#pragma unroll
            for (int b = 0; b < BATCH; b++)
                if (int64_t item = first + (word + b) * WARP; item < count)
                    bits[b] =
                        load_element<W>(params.mask + offset_of<2>(params.calc, item, NDMI_SRC));
        }
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            Bits128 wide = to_any<W>(bits[b]);
            uint32_t flags =
                __ballot_sync(~0U, ((wide.real | wide.imaginary) & params.true_bits) != 0);
            mine = lane == word + b ? flags : mine;
        }
    }
    params.flags[first_item<1>()] = mine;
    Scan(storage).ExclusiveSum(__popc(mine), before, total);
    if (threadIdx.x == 0)
        params.before[blockIdx.x] = total;
}

__global__ void __launch_bounds__(NDMI_MAX_THREADS)
    scan_kernel(const __grid_constant__ ndmi_nonzero_params params)
{
    constexpr int EACH = 4;
    using Scan = cub::BlockScan<int64_t, NDMI_MAX_THREADS, cub::BLOCK_SCAN_WARP_SCANS>;
    __shared__ Scan::TempStorage storage;
    int64_t carried = 0;
    for (int64_t done = 0; done < params.blocks; done += EACH * NDMI_MAX_THREADS) {
        int64_t first = done + EACH * threadIdx.x, counts[EACH], total;
#pragma unroll
        for (int k = 0; k < EACH; k++)
            counts[k] = first + k < params.blocks ? params.before[first + k] : 0;
        Scan(storage).ExclusiveSum(counts, counts, total);
#pragma unroll
        for (int k = 0; k < EACH; k++)
            if (first + k < params.blocks)
                params.before[first + k] = carried + counts[k];
        carried += total;
        __syncthreads();
    }
    if (threadIdx.x == 0) {
        params.before[params.blocks] = carried;
        store_at(params.count, 0, carried);
    }
}

__global__ void __launch_bounds__(THREADS)
    positions_kernel(const __grid_constant__ ndmi_nonzero_params params)
{
    using Scan = cub::BlockScan<int, THREADS>;
    __shared__ Scan::TempStorage storage;
    int lane = threadIdx.x % WARP, before;
    if (blockIdx.x < params.blocks) {
        uint32_t mine = params.flags[first_item<1>()];
        int64_t first = params.before[blockIdx.x], position = params.base + first_of_warp() + lane;
        Scan(storage).ExclusiveSum(__popc(mine), before);
#pragma unroll 4
        for (int word = 0; word < WARP; word++) {
            uint32_t flags = __shfl_sync(~0U, mine, word);
            int64_t place =
                first + (__shfl_sync(~0U, before, word) + __popc(flags & ((1U << lane) - 1)));
            if (flags >> lane & 1 && place < params.room)
                store_at(params.positions, place, position + word * WARP);
        }
    }
    for (int64_t place = params.before[params.blocks] + first_item<1>(); place < params.room;
         place += int64_t{gridDim.x} * THREADS)
        store_at(params.positions, place, params.base + params.calc.count);
}

} // namespace

cudaError_t ndmi_launch_group(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_fused_params>(launch);
    return start(params.segments.list.key_bytes == 4 ? group_kernel<uint32_t>
                                                     : group_kernel<int64_t>,
                 params, launch, stream);
}

cudaError_t ndmi_launch_nonzero(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_nonzero_params>(launch);
    if (launch->kernel != NDMI_CUDA_NONZERO_FLAGS)
        return start(launch->kernel == NDMI_CUDA_NONZERO ? positions_kernel : scan_kernel, params,
                     launch, stream);
    return with_width(params.width, [&](auto width) {
        return start(flags_kernel<decltype(width)::value>, params, launch, stream);
    });
}
