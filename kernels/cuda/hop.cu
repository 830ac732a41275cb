// Indexed moves, an element or a 16-byte unit at a time, and the check of an index alone.
#include "kernels/cuda/index.cuh"

namespace
{

struct SmallJob {
    using Nest = SmallNest<ndmi_index_nest, 4>;
    static constexpr int MOST_ITEMS = 1 << 17;
    ndmi_hop hop;
    Nest nest;
};

template <class W, class Job>
constexpr int UNROLL = std::is_same_v<Job, SmallJob> ? 1
                       : W::src == 16                ? 2
                                                     : 4;

template <class W, class Job>
__global__ void __launch_bounds__(THREADS, !W::casts && W::src == 16 ? 8 : 5)
    hop_kernel(const __grid_constant__ Job job)
{
    constexpr int U = UNROLL<W, Job>;
    const ndmi_hop &hop = job.hop;
    Items<U, 3> items(job.nest);
    Bits<W::src> in[U] = {}; // zero bits stay zero bits through every cast
    Bits<W::dst> out[U];
    Coordinates<U> coordinate(hop.index, job.nest, items.offset);
#pragma unroll
    for (int u = 0; u < U; u++) {
        hop_to(hop, coordinate[u], items.offset[u]);
        if (coordinate[u] >= 0)
            in[u] = load_element<W::src>(hop.src + items.offset[u][NDMI_SRC]);
    }
    W::convert(hop.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (hop.writes_table ? coordinate[u] >= 0 : items.exists(u))
            store_element<W::dst>(hop.dst + items.offset[u][NDMI_DST], out[u]);
    coordinate.report(hop.index, job.nest);
}

constexpr int CHECK_UNROLL = 4;

__global__ void __launch_bounds__(THREADS, 4)
    check_kernel(const __grid_constant__ ndmi_check_job job)
{
    Items<CHECK_UNROLL, 3> items(job.nest);
    Coordinates<CHECK_UNROLL>(job.index, job.nest, items.offset).report(job.index, job.nest);
}

template <class W, class Job> cudaError_t launch_job(const Job *job, cudaStream_t stream)
{
    return launch(hop_kernel<W, Job>, job, job->nest.count, UNROLL<W, Job>, stream);
}

} // namespace

cudaError_t ndmi_launch_hops(const ndmi_hop_job *job, cudaStream_t stream)
{
    return with_widths(job->hop.cast, [&](auto widths) {
        using W = decltype(widths);
        if constexpr (!W::casts || (W::src <= 4 && W::dst <= 4)) {
            if (SmallJob::Nest::holds(job->nest) && job->nest.count <= SmallJob::MOST_ITEMS) {
                SmallJob small = {job->hop, SmallJob::Nest::of(job->nest)};
                return launch_job<W>(&small, stream);
            }
        }
        return launch_job<W>(job, stream);
    });
}

cudaError_t ndmi_launch_check(const ndmi_check_job *job, cudaStream_t stream)
{
    return launch(check_kernel, job, job->nest.count, CHECK_UNROLL, stream);
}
