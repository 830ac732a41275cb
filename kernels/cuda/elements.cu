// Any copy, an element at a time.
#include "kernels/cuda/nest.cuh"

namespace
{

// A small copy costs its launch, which grows with the bytes of the job, and one thread's latency.
struct SmallJob {
    static constexpr int AXES = 4, MOST_ELEMENTS = 1 << 16;
    char *dst;
    const char *src;
    ndmi_cast cast;
    struct {
        int64_t count;
        int32_t rank;
        std::remove_extent_t<decltype(ndmi_copy_nest::axis)> axis[AXES];
    } nest;
};

template <class Job> constexpr int UNROLL = std::is_same_v<Job, SmallJob> ? 1 : 4;

template <class W, class Job>
__global__ void __launch_bounds__(THREADS) elements_kernel(const __grid_constant__ Job job)
{
    constexpr int U = UNROLL<Job>;
    Items<U, 2> items(job.nest);
    Bits<W::src> in[U];
    Bits<W::dst> out[U];
#pragma unroll
    for (int u = 0; u < U; u++)
        in[u] = load_element<W::src>(job.src + items.offset[u][NDMI_SRC]);
    W::convert(job.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (items.exists(u))
            store_element<W::dst>(job.dst + items.offset[u][NDMI_DST], out[u]);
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
    if (job->nest.rank > SmallJob::AXES || job->nest.count > SmallJob::MOST_ELEMENTS)
        return launch_job(job, stream);
    SmallJob small = {job->dst, job->src, job->cast, {job->nest.count, job->nest.rank, {}}};
    for (int k = 0; k < job->nest.rank; k++)
        small.nest.axis[k] = job->nest.axis[k];
    return launch_job(&small, stream);
}

cudaError_t ndmi_probe_kernels(void)
{
    cudaFuncAttributes attributes;
    return cudaFuncGetAttributes(&attributes, elements_kernel<Widths<4, 4, false>, SmallJob>);
}
