// Any copy, an element at a time.
#include "kernels/cuda/nest.cuh"

namespace
{

// A small copy costs its launch, and one thread's latency.
struct SmallJob {
    using Nest = SmallNest<ndmi_copy_nest, 4>;
    static constexpr int MOST_ELEMENTS = 1 << 16;
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    ndmi_cast cast;
    Nest nest;
};

template <class Job> constexpr int UNROLL = std::is_same_v<Job, SmallJob> ? 1 : 4;

template <class W, class Job>
__global__ void __launch_bounds__(THREADS) elements_kernel(const __grid_constant__ Job job)
{
    constexpr int U = UNROLL<Job>;
    char *dst = job.dst;
    const char *src = job.src;
    if (!apply_shift(job.shift, dst, src))
        return;
    Items<U, 2> items(job.nest);
    Bits<W::src> in[U];
    Bits<W::dst> out[U];
#pragma unroll
    for (int u = 0; u < U; u++)
        in[u] = load_element<W::src>(src + items.offset[u][NDMI_SRC]);
    W::convert(job.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (items.exists(u))
            store_element<W::dst>(dst + items.offset[u][NDMI_DST], out[u]);
}

template <class Job> cudaError_t launch_job(const Job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        return launch(elements_kernel<decltype(widths), Job>, job, job->nest.count, UNROLL<Job>,
                      stream);
    });
}

} // namespace

cudaError_t ndmi_launch_elements(const ndmi_elements_job *job, cudaStream_t stream)
{
    if (!SmallJob::Nest::holds(job->nest) || job->nest.count > SmallJob::MOST_ELEMENTS)
        return launch_job(job, stream);
    SmallJob small = {job->dst, job->src, job->shift, job->cast, SmallJob::Nest::of(job->nest)};
    return launch_job(&small, stream);
}
