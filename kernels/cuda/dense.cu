// Contiguous, aligned copies and casts.
#include "kernels/cuda/dispatch.cuh"

namespace
{

// A cast keeps more loads in flight to hide its arithmetic, of which bytes need the most.
template <class W> constexpr int UNROLL = !W::casts ? 1 : W::dst == 1 ? 4 : 2;

// From one byte to another there is no time for arithmetic, so the block makes a table of it.
template <class W> constexpr bool BY_TABLE = W::casts &&W::src == 1 && W::dst == 1;

template <class W, int N>
NDMI_DEVICE_INLINE Vector<W::dst, N> convert_vector(ndmi_cast cast, const Vector<W::src, N> &in)
{
    if constexpr (BY_TABLE<W>) {
        Bits<1> out[N];
#pragma unroll
        for (int k = 0; k < N; k++)
            out[k] = load_aligned<1>(shared_memory + in[k]);
        return Vector<1, N>::pack(out);
    } else {
        return W::convert(cast, in);
    }
}

template <class W> __global__ void __launch_bounds__(THREADS) dense_kernel(const ndmi_dense_job job)
{
    constexpr int N = NDMI_VECTOR(W::src, W::dst), U = UNROLL<W>;
    using In = Vector<W::src, N>;
    int64_t start = first_item<U>() * N, left = job.count - start;
    const char *src = job.src + start * W::src;
    char *dst = job.dst + start * W::dst;
    if (!apply_shift(job.shift, dst, src))
        return;

    bool whole = left >= ((U - 1) * THREADS + 1) * N;
    In in[U] = {};
#pragma unroll
    for (int u = 0; u < U; u++)
        if (whole)
            in[u] = In::load(src + u * THREADS * N * W::src);
    if constexpr (BY_TABLE<W>) {
        static_assert(THREADS == 256, "one thread for each byte");
        store_aligned<1>(shared_memory + threadIdx.x, W::convert(job.cast, Bits<1>{threadIdx.x}));
        __syncthreads();
    }
    if (whole) {
#pragma unroll
        for (int u = 0; u < U; u++)
            convert_vector<W>(job.cast, in[u]).store(dst + u * THREADS * N * W::dst);
        return;
    }
#pragma unroll 1
    for (int at = 0; at < left; at += THREADS * N) { // only in the last block
        int length = static_cast<int>(min(left - at, int64_t{N}));
        convert_vector<W>(job.cast, In::load_part(src + at * W::src, 0, length))
            .store_part(dst + at * W::dst, 0, length);
    }
}

} // namespace

cudaError_t ndmi_launch_dense(const ndmi_dense_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        using W = decltype(widths);
        int64_t vectors = (job->count - 1) / NDMI_VECTOR(W::src, W::dst) + 1;
        return launch(dense_kernel<W>, job, vectors, UNROLL<W>, stream, BY_TABLE<W> ? THREADS : 0);
    });
}
