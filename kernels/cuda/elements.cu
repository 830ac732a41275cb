// Any copy, an element at a time.
#include "kernels/cuda/nest.cuh"

namespace
{

constexpr int UNROLL = 4;

template <class W>
__global__ void __launch_bounds__(THREADS)
    elements_kernel(const __grid_constant__ ndmi_elements_job job)
{
    Items<UNROLL, 2> items(job.nest);
    Bits<W::src> in[UNROLL];
    Bits<W::dst> out[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        in[u] = load_element<W::src>(job.src + items.offset[u][NDMI_SRC]);
    W::convert(job.cast, in, out);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_element<W::dst>(job.dst + items.offset[u][NDMI_DST], out[u]);
}

} // namespace

cudaError_t ndmi_launch_elements(const ndmi_elements_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        return launch(elements_kernel<decltype(widths)>, job, job->nest.count, UNROLL, stream);
    });
}

cudaError_t ndmi_probe_kernels(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, elements_kernel<Widths<4, 4, false>>);
}
