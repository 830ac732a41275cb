// Reads along the table's fastest axis. Scattered loads cost shared memory a few cycles for a warp,
// and the cache one for each thread.
#include "kernels/cuda/async_copy.cuh"
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 8, CHUNK = 16, SLAB_AT = 16; // after the barrier
constexpr int LARGE_SLAB =
    72 << 10; // bytes; few such blocks fit at once, so each gets more threads

// The slab keeps its address modulo a chunk. Returns where its first byte goes.
template <int BLOCK> NDMI_DEVICE_INLINE const char *stage_slab(const char *slab, int bytes)
{
    int lead = misalignment<CHUNK>(slab);
    char *staged = shared_memory + SLAB_AT + lead;
    for (int at = static_cast<int>(threadIdx.x) * CHUNK - lead; at < bytes; at += BLOCK * CHUNK) {
        if (at >= 0 && at + CHUNK <= bytes)
            stage_chunk(staged + at, slab + at, CHUNK);
        else
            copy_bytes(staged, slab, max(at, 0), min(at + CHUNK, bytes));
    }
    return staged;
}

template <int W, int BLOCK>
__global__ void NDMI_LAUNCH_BOUNDS(BLOCK, 5 * THREADS / BLOCK)
    slab_kernel(const __grid_constant__ ndmi_slab_job job)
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
    await_earlier_work();
    const char *slab =
        stage_slab<BLOCK>(hop.src + offset[0][NDMI_SRC] + job.lowest, job.bytes) - job.lowest;
    for (int base = 0; base < count; base += UNROLL * BLOCK) {
        int pick = base + static_cast<int>(threadIdx.x);
        uint64_t value[UNROLL];
        load_indices(hop.index, value, [&](int u) {
            return offset[0][NDMI_INDEX] + min(pick + u * BLOCK, count - 1) * step[NDMI_INDEX];
        });
        if (base == 0)
            await_staged(shared_memory);
#pragma unroll
        for (int u = 0; u < UNROLL; u++, pick += BLOCK) {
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
        constexpr int W = decltype(width)::value;
        bool large = job->bytes > LARGE_SLAB;
        return launch_early(large ? slab_kernel<W, 2 * THREADS> : slab_kernel<W, THREADS>, job,
                            job->slabs.count, large ? 2 * THREADS : THREADS,
                            SLAB_AT + CHUNK + job->bytes, stream);
    });
}
