// Contiguous, aligned copies and casts.
#include "kernels/cuda/dispatch.cuh"

namespace
{

// Widening casts load little for each store, so they keep more loads in flight.
template <class W> constexpr int UNROLL = W::dst > W::src ? 4 : 2;

template <class W> __global__ void __launch_bounds__(THREADS) dense_kernel(const ndmi_dense_job job)
{
    constexpr int N = NDMI_VECTOR(W::src, W::dst), U = UNROLL<W>;
    using In = Vector<W::src, N>;
    int64_t start = first_item<U>() * N, left = job.count - start;
    const char *src = job.src + start * W::src;
    char *dst = job.dst + start * W::dst;

    if (left >= ((U - 1) * THREADS + 1) * N) {
        In in[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            in[u] = In::load(src + u * THREADS * N * W::src);
#pragma unroll
        for (int u = 0; u < U; u++)
            W::convert(job.cast, in[u]).store(dst + u * THREADS * N * W::dst);
        return;
    }
#pragma unroll 1
    for (int at = 0; at < left; at += THREADS * N) { // only in the last block
        int length = static_cast<int>(min(left - at, int64_t{N}));
        W::convert(job.cast, In::load_part(src + at * W::src, 0, length))
            .store_part(dst + at * W::dst, 0, length);
    }
}

} // namespace

cudaError_t ndmi_launch_dense(const ndmi_dense_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        using W = decltype(widths);
        int64_t vectors = (job->count - 1) / NDMI_VECTOR(W::src, W::dst) + 1;
        return launch(dense_kernel<W>, job, vectors, UNROLL<W>, stream);
    });
}
