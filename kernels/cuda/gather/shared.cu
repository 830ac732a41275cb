// Gathers along the table's fastest axis, from shared memory:
//
//     dst[b, e] = src[b, index[b, e]]          e.g. (8192, 4096) out of (8192, 4096)
//
// A warp's scattered loads cost shared memory a few cycles, and the cache one for each thread.
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/gather/params.h"

namespace
{

constexpr int UNROLL = 8, SLICE_AT = NDMI_GATHER_SHARED_ROOM - 16; // after the barrier

template <int W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 5)
    shared_gather_kernel(const __grid_constant__ ndmi_gather_shared_params params)
{
    const ndmi_index_operands &operands = params.operands;
    const int64_t *step = params.entries.stride;
    int64_t number[1] = {blockIdx.x}, offset[1][NDMI_ROLES] = {};
    add_offsets(params.slices, 0, number, offset);
    int64_t first =
        int64_t{blockIdx.x % static_cast<uint32_t>(params.slices.axis[0].extent)} * params.share;
    int count = static_cast<int>(min(params.entries.extent - first, int64_t{params.share}));

    init_barrier(shared_memory);
    __syncthreads();
    await_earlier_work();
    const char *slice =
        stage_run<THREADS>(shared_memory + SLICE_AT,
                           operands.src + offset[0][NDMI_SRC] + params.lowest, params.bytes) -
        params.lowest;
    for (int base = 0; base < count; base += UNROLL * THREADS) {
        int entry = base + static_cast<int>(threadIdx.x);
        uint64_t value[UNROLL];
        load_indices(operands.index, value, [&](int u) {
            return offset[0][NDMI_INDEX] + min(entry + u * THREADS, count - 1) * step[NDMI_INDEX];
        });
        if (base == 0)
            await_staged(shared_memory);
#pragma unroll
        for (int u = 0; u < UNROLL; u++, entry += THREADS) {
            if (entry >= count)
                break;
            int coordinate = static_cast<int>(resolve(operands.index.rule, value[u]));
            Bits<W> bits = {};
            if (coordinate >= 0)
                bits =
                    load_aligned<W>(slice + coordinate * static_cast<int>(operands.table_stride));
            else if (coordinate == NDMI_BAD)
                report_bad_index(operands.index,
                                 offset[0][NDMI_POSITION] + entry * step[NDMI_POSITION], value[u]);
            store_aligned<W>(operands.dst + offset[0][NDMI_DST] + entry * step[NDMI_DST], bits);
        }
    }
}

} // namespace

cudaError_t ndmi_launch_gather_shared(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_gather_shared_params>(launch);
    return with_width(ndmi_width(params.operands.cast.to), [&](auto width) {
        return start(shared_gather_kernel<decltype(width)::value>, params, launch, stream);
    });
}
