// Indexed moves, an element or a 16-byte unit at a time, and the check of an index alone.
#include "kernels/cuda/index.cuh"

namespace
{

// Elements of 1 or 2 bytes need many in a thread, to share its instructions.
template <class W, class Job>
constexpr bool IS_NARROW = !W::casts && W::src <= 2 && std::is_same_v<Job, ndmi_compact_hop_job>;
template <class W, class Job> constexpr int UNROLL = W::src == 16 ? 2 : IS_NARROW<W, Job> ? 8 : 4;

// Blocks for a multiprocessor: as many as leave the kernel the registers that it needs.
template <class W, class Job>
constexpr int RESIDENT = IS_NARROW<W, Job>                               ? 4
                         : !W::casts && W::src == 16                     ? 8
                         : W::casts || std::is_same_v<Job, ndmi_hop_job> ? 5
                                                                         : 6;

template <class W, class Job>
__global__ void __launch_bounds__(THREADS, RESIDENT<W, Job>)
    hop_kernel(const __grid_constant__ Job job)
{
    constexpr int U = UNROLL<W, Job>;
    using Int = Whole<decltype(job.nest)>;
    const ndmi_hop &hop = job.hop;
    Items<U, 3, Int> items(job.nest);
    Bits<W::src> in[U] = {}; // zero bits stay zero bits through every cast
    Bits<W::dst> out[U];
    await_earlier_work();
    Coordinates<U, Int> coordinate(hop.index, job.nest, items.offset);
    auto offset = [&](int u, int role) {
        return items.offset[u][role] +
               int64_t{coordinate[u]} * static_cast<Int>(table_step(hop, role));
    };
#pragma unroll
    for (int u = 0; u < U; u++)
        if (coordinate[u] >= 0)
            in[u] = load_element<W::src>(hop.src + offset(u, NDMI_SRC));
    W::convert(hop.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (hop.writes_table ? coordinate[u] >= 0 : items.exists(u))
            store_element<W::dst>(hop.dst + offset(u, NDMI_DST), out[u]);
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
    return launch_early(hop_kernel<W, Job>, job, blocks_for(job->nest.count, UNROLL<W, Job>),
                        THREADS, 0, stream);
}

} // namespace

cudaError_t ndmi_launch_hops(const ndmi_hop_job *job, cudaStream_t stream)
{
    return with_widths(job->hop.cast,
                       [&](auto widths) { return launch_job<decltype(widths)>(job, stream); });
}

cudaError_t ndmi_launch_compact_hops(const ndmi_compact_hop_job *job, cudaStream_t stream)
{
    return with_widths(job->hop.cast, [&](auto widths) {
        using W = decltype(widths);
        if constexpr (!W::casts || (W::src <= 4 && W::dst <= 4))
            return launch_job<W>(job, stream);
        else
            return cudaErrorNotSupported;
    });
}

cudaError_t ndmi_launch_check(const ndmi_check_job *job, cudaStream_t stream)
{
    return launch(check_kernel, job, job->nest.count, CHECK_UNROLL, stream);
}
