// Copies contiguous rows at any alignment:
//
//     dst[r, :] = cast(src[r, :])          e.g. (8192, 1001) out of (8192, 1024)
//
// Stores are aligned. A misaligned source is read as two aligned vectors, of which the cache holds
// one for the neighbouring thread, and is shifted into place.
#include "kernels/cuda/copy/rows.cuh"

namespace
{

// Needs only elements first .. last-1, and stays within the source.
template <int W, int N>
NDMI_DEVICE_INLINE void fetch(Shifted<W, N> &in, const ndmi_rows_params &params, const char *src,
                              int first, int last)
{
    const char *aligned = src - misalignment<W * N>(src);
    if (N == 1 || (aligned >= params.src_begin && aligned + 2 * W * N <= params.src_end))
        in.fetch(src);
    else
        in.fetch_part(src, first, last);
}

template <class W>
__global__ void __launch_bounds__(THREADS)
    rows_kernel(const __grid_constant__ ndmi_rows_params params)
{
    constexpr int U = NDMI_ROWS_UNROLL(W::casts), N = NDMI_VECTOR(W::src, W::dst);
    RowVectors<U, W::dst, N> vectors(params.calc, params.row_length);
#pragma unroll
    for (auto &offset : vectors.offset)
        if (!apply_shift(params.shift, offset[NDMI_DST], offset[NDMI_SRC]))
            return;
    Shifted<W::src, N> in[U];
    vectors.align(params.dst, params.row_length);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (vectors.last[u] > vectors.first[u])
            fetch(in[u], params,
                  params.src + vectors.offset[u][NDMI_SRC] + vectors.start[u] * W::src,
                  vectors.first[u], vectors.last[u]);
#pragma unroll
    for (int u = 0; u < U; u++)
        vectors.store(u, params.dst, W::convert(params.cast, in[u].get()));
}

} // namespace

cudaError_t ndmi_launch_rows(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_rows_params>(launch);
    return with_widths(params.cast, [&](auto widths) {
        return start(rows_kernel<decltype(widths)>, params, launch, stream);
    });
}
