// Reads along the table's fastest axis. Scattered loads cost shared memory a few cycles for a warp,
// and the cache one for each thread.
#include "kernels/cuda/async_copy.cuh"
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 8, CHUNK = 16, SLAB_AT = 16; // after the barrier

// The slab keeps its address modulo a chunk. Returns where its first byte goes.
NDMI_DEVICE_INLINE const char *stage_slab(const char *slab, int bytes)
{
    int lead = misalignment<CHUNK>(slab);
    char *staged = shared_memory + SLAB_AT + lead;
    for (int at = static_cast<int>(threadIdx.x) * CHUNK - lead; at < bytes; at += THREADS * CHUNK) {
        if (at >= 0 && at + CHUNK <= bytes)
            stage_chunk(staged + at, slab + at, CHUNK);
        else
            copy_bytes(staged, slab, max(at, 0), min(at + CHUNK, bytes));
    }
    return staged;
}

template <int W>
__global__ void __launch_bounds__(THREADS, 5) slab_kernel(const __grid_constant__ ndmi_slab_job job)
{
    const ndmi_hop &hop = job.hop;
    const int64_t *step = job.picks.stride;
    int64_t number[1] = {blockIdx.x}, offset[1][NDMI_ROLES] = {};
    add_offsets(job.slabs, 0, number, offset);
    int64_t first =
        int64_t{blockIdx.x % static_cast<uint32_t>(job.slabs.axis[0].extent)} * job.share;
    int count = static_cast<int>(min(job.picks.extent - first, int64_t{job.share}));

    init_barrier(shared_memory);
    __syncthreads();
    const char *slab =
        stage_slab(hop.src + offset[0][NDMI_SRC] + job.lowest, job.bytes) - job.lowest;
    for (int base = 0; base < count; base += UNROLL * THREADS) {
        int pick = base + static_cast<int>(threadIdx.x);
        uint64_t value[UNROLL];
        load_indices(hop.index, value, [&](int u) {
            return offset[0][NDMI_INDEX] + min(pick + u * THREADS, count - 1) * step[NDMI_INDEX];
        });
        if (base == 0)
            await_staged(shared_memory);
#pragma unroll
        for (int u = 0; u < UNROLL; u++, pick += THREADS) {
            if (pick >= count)
                break;
            int coordinate = static_cast<int>(resolve(hop.index.rule, value[u]));
            Bits<W> bits = {};
            if (coordinate >= 0)
                bits = load_aligned<W>(slab + coordinate * static_cast<int>(hop.table_stride));
            else if (coordinate == NDMI_BAD)
                report_bad_index(hop.index, offset[0][NDMI_POSITION] + pick * step[NDMI_POSITION],
                                 value[u]);
            store_aligned<W>(hop.dst + offset[0][NDMI_DST] + pick * step[NDMI_DST], bits);
        }
    }
}

} // namespace

cudaError_t ndmi_launch_slabs(const ndmi_slab_job *job, cudaStream_t stream)
{
    return with_width(ndmi_width(job->hop.cast.to), [&](auto width) {
        return launch_blocks(slab_kernel<decltype(width)::value>, job, job->slabs.count, THREADS,
                             SLAB_AT + CHUNK + job->bytes, stream);
    });
}
