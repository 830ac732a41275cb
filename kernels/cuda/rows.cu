// Contiguous rows at any alignment. Stores are aligned; a misaligned source is read as two aligned
// vectors, of which the cache holds one for the neighbouring thread, and shifted into place.
#include "kernels/cuda/nest.cuh"

namespace
{

// With a cast, more would cost too many registers.
template <class W> constexpr int UNROLL = W::casts ? 2 : 4;

template <class W>
__global__ void __launch_bounds__(THREADS) rows_kernel(const __grid_constant__ ndmi_rows_job job)
{
    constexpr int N = NDMI_VECTOR(W::src, W::dst), U = UNROLL<W>;
    using In = Vector<W::src, N>;
    RowVectors<U, W::dst, N> vectors(job.nest, job.dst, job.row_length);
    In low[U] = {}, high[U] = {};
    int shift[U];
#pragma unroll
    for (int u = 0; u < U; u++) {
        const char *src = job.src + vectors.offset[u][NDMI_SRC] + vectors.start[u] * W::src;
        shift[u] = N > 1 ? misalignment<In::bytes>(src) : 0;
        const char *aligned = src - shift[u];
        if (vectors.last[u] <= vectors.first[u])
            continue;
        if (N == 1 || (aligned >= job.src_begin && aligned + 2 * In::bytes <= job.src_end)) {
            low[u] = In::load(aligned);
            if (N > 1 && shift[u])
                high[u] = In::load(aligned + In::bytes);
        } else {
            low[u] = In::load_part(src, vectors.first[u], vectors.last[u]);
            shift[u] = 0;
        }
    }
#pragma unroll
    for (int u = 0; u < U; u++)
        vectors.store(u, job.dst, W::convert(job.cast, shift_down(low[u], high[u], shift[u])));
}

} // namespace

cudaError_t ndmi_launch_rows(const ndmi_rows_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        using W = decltype(widths);
        return launch(rows_kernel<W>, job, job->nest.count, UNROLL<W>, stream);
    });
}
