// Sums of floats whose order is free.
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 2;

template <class Number>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 6)
    atomics_kernel(const __grid_constant__ ndmi_hop_job job)
{
    const ndmi_hop &hop = job.hop;
    if (found_bad(hop.index.any_bad))
        return;
    Items<UNROLL, 3> items(job.nest);
    Number term[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        term[u] = *reinterpret_cast<const Number *>(hop.src + items.offset[u][NDMI_SRC]);
    Coordinates<UNROLL> coordinate(hop.index, job.nest, items.offset);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (coordinate[u] >= 0)
            atomicAdd(reinterpret_cast<Number *>(hop.dst + items.offset[u][NDMI_DST] +
                                                 coordinate[u] * hop.table_stride),
                      term[u]);
}

} // namespace

cudaError_t ndmi_launch_atomics(const ndmi_hop_job *job, cudaStream_t stream)
{
    auto kernel = job->hop.cast.to == NDM_F32 ? atomics_kernel<float> : atomics_kernel<double>;
    return launch(kernel, job, job->nest.count, UNROLL, stream);
}
