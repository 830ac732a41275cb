// index_select and gather.
#include "kernels/cuda/index.cuh"

namespace
{

constexpr int UNROLL = 4;

template <class W>
__global__ void __launch_bounds__(THREADS) read_kernel(const __grid_constant__ ndmi_read_job job)
{
    Items<UNROLL, 3> items(job.nest);
    int64_t coordinate[UNROLL];
    Bits<W::src> in[UNROLL] = {}; // zero bits stay zero bits through every cast
    Bits<W::dst> out[UNROLL];
    resolve_items(job.index, job.nest, items, coordinate);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (coordinate[u] >= 0)
            in[u] = load_element<W::src>(job.src + items.offset[u][NDMI_SRC] +
                                         coordinate[u] * job.table_stride);
    W::convert(job.cast, in, out);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_element<W::dst>(job.dst + items.offset[u][NDMI_DST], out[u]);
}

__global__ void __launch_bounds__(THREADS) check_kernel(const __grid_constant__ ndmi_read_job job)
{
    int64_t coordinate[UNROLL];
    resolve_items(job.index, job.nest, Items<UNROLL, 3>(job.nest), coordinate);
}

} // namespace

cudaError_t ndmi_launch_read(const ndmi_read_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        return launch(read_kernel<decltype(widths)>, job, job->nest.count, UNROLL, stream);
    });
}

cudaError_t ndmi_launch_check(const ndmi_read_job *job, cudaStream_t stream)
{
    return launch(check_kernel, job, job->nest.count, UNROLL, stream);
}
