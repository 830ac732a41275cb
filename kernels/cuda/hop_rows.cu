// Indexed moves of contiguous rows that are misaligned, or are cast.
#include "kernels/cuda/index.cuh"
#include "kernels/cuda/rows.cuh"

namespace
{

constexpr int UNROLL = 2;

template <class W>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    row_hop_kernel(const __grid_constant__ ndmi_hop_job job)
{
    const ndmi_hop &hop = job.hop;
    RowVectors<UNROLL, W::dst, NDMI_VECTOR(W::src, W::dst), 3> vectors(job.nest, hop.row_length);
    await_earlier_work();
    Coordinates<UNROLL> coordinate(hop.index, job.nest, vectors.offset);
#pragma unroll
    for (int u = 0; u < UNROLL; u++) {
        vectors.offset[u][NDMI_DST] += coordinate[u] * table_step(hop, NDMI_DST);
        vectors.offset[u][NDMI_SRC] += coordinate[u] * table_step(hop, NDMI_SRC);
        if (hop.writes_table && coordinate[u] < 0)
            vectors.drop(u, hop.row_length);
    }
    move_vectors<W>(vectors, hop, [&](int u) { return coordinate[u] >= 0; });
    coordinate.report(hop.index, job.nest);
}

} // namespace

cudaError_t ndmi_launch_row_hops(const ndmi_hop_job *job, cudaStream_t stream)
{
    return with_widths(job->hop.cast, [&](auto widths) {
        using W = decltype(widths);
        if constexpr (W::src <= 4 && W::dst <= 4)
            return launch_early(row_hop_kernel<W>, job, blocks_for(job->nest.count, UNROLL),
                                THREADS, 0, stream);
        else
            return cudaErrorNotSupported;
    });
}
