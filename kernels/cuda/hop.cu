// Indexed moves, an element or a 16-byte unit at a time, and the check of an index alone.
#include "kernels/cuda/index.cuh"

namespace
{

// Blocks for a multiprocessor: as many as leave the kernel the registers that it needs.
template <class W, class Job, int U>
constexpr int RESIDENT = W::casts || (std::is_same_v<Job, ndmi_hop_job> && U > 2) ? 5
                         : U <= 2                                                 ? 8
                                                                                  : 4;

template <class W, class Job, int U>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, RESIDENT<W, Job, U>)
    hop_kernel(const __grid_constant__ Job job)
{
    using Int = Whole<decltype(job.nest)>;
    const ndmi_hop &hop = job.hop;
    Items<U, 3, Int> items(job.nest);
    Bits<W::src> in[U] = {}; // zero bits stay zero bits through every cast
    Bits<W::dst> out[U];
    if (hop.prefetches)
#pragma unroll
        for (int u = 0; u < U; u++)
            prefetch(hop.dst + items.offset[u][NDMI_DST]);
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
    with_store<W::dst>(hop.stores_once, [&](auto store) {
#pragma unroll
        for (int u = 0; u < U; u++)
            if (hop.writes_table ? coordinate[u] >= 0 : items.exists(u))
                store(hop.dst + offset(u, NDMI_DST), out[u]);
    });
    coordinate.report(hop.index, job.nest);
}

constexpr int CHECK_UNROLL = 4;

__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    check_kernel(const __grid_constant__ ndmi_check_job job)
{
    Items<CHECK_UNROLL, 3> items(job.nest);
    Coordinates<CHECK_UNROLL>(job.index, job.nest, items.offset).report(job.index, job.nest);
}

template <class W, int U = W::src == 16 ? 2 : 4, class Job>
cudaError_t launch_job(const Job *job, cudaStream_t stream)
{
    return launch_early(hop_kernel<W, Job, U>, job, blocks_for(job->nest.count, U), THREADS, 0,
                        stream);
}

template <class W> cudaError_t launch_plain(const ndmi_compact_hop_job *job, cudaStream_t stream)
{
    if constexpr (W::src < 16) {
        if (job->unrolls)
            return launch_job<W, 8>(job, stream);
    }
    return launch_job<W, 2>(job, stream);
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
        if constexpr (!W::casts)
            return launch_plain<W>(job, stream);
        else if constexpr (W::src <= 4 && W::dst <= 4)
            return launch_job<W>(job, stream);
        else
            return cudaErrorNotSupported;
    });
}

cudaError_t ndmi_launch_check(const ndmi_check_job *job, cudaStream_t stream)
{
    return launch(check_kernel, job, job->nest.count, CHECK_UNROLL, stream);
}
