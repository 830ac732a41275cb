// Copies one contiguous, aligned run:
//
//     dst[i] = cast(src[i])          e.g. (67108864,) from f32 to bf16
#include "kernels/cuda/copy/box.cuh"

namespace
{

// From one byte to another there is no time for arithmetic, so the block makes a table of it.
template <class W> constexpr bool BY_TABLE = W::casts &&W::src == 1 && W::dst == 1;
__shared__ char cast_table[256];

template <class W, int N>
NDMI_DEVICE_INLINE Vector<W::dst, N> convert_vector(ndmi_cast cast, const Vector<W::src, N> &in)
{
    if constexpr (BY_TABLE<W>) {
        Bits<1> out[N];
#pragma unroll
        for (int k = 0; k < N; k++)
            out[k] = load_aligned<1>(cast_table + in[k]);
        return Vector<1, N>::pack(out);
    } else {
        return W::convert(cast, in);
    }
}

template <class W>
__global__ void __launch_bounds__(THREADS) dense_kernel(const ndmi_dense_params params)
{
    constexpr int N = NDMI_VECTOR(W::src, W::dst), U = NDMI_DENSE_UNROLL(W::casts, W::dst);
    using In = Vector<W::src, N>;
    int64_t start = first_item<U>() * N, left = params.count - start;
    const char *src = params.src + start * W::src;
    char *dst = params.dst + start * W::dst;
    await_earlier_work();
    if (!apply_shift(params.shift, dst, src))
        return;

    bool whole = left >= ((U - 1) * THREADS + 1) * N;
    In in[U] = {};
#pragma unroll
    for (int u = 0; u < U; u++)
        if (whole)
            in[u] = In::load(src + u * THREADS * N * W::src);
    if constexpr (BY_TABLE<W>) {
        static_assert(THREADS == 256, "one thread for each byte");
        store_aligned<1>(cast_table + threadIdx.x, W::convert(params.cast, Bits<1>{threadIdx.x}));
        __syncthreads();
    }
    if (whole) {
#pragma unroll
        for (int u = 0; u < U; u++)
            convert_vector<W>(params.cast, in[u]).store(dst + u * THREADS * N * W::dst);
        return;
    }
#pragma unroll 1
    for (int at = 0; at < left; at += THREADS * N) { // only in the last block
        int length = static_cast<int>(min(left - at, int64_t{N}));
        convert_vector<W>(params.cast, In::load_part(src + at * W::src, 0, length))
            .store_part(dst + at * W::dst, 0, length);
    }
}

} // namespace

cudaError_t ndmi_launch_dense(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_dense_params>(launch);
    return with_widths(params.cast, [&](auto widths) {
        return start(dense_kernel<decltype(widths)>, params, launch, stream);
    });
}
