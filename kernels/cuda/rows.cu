// Copies of contiguous rows at any alignment.
#include "kernels/cuda/rows.cuh"

namespace
{

// With a cast, more would cost too many registers.
template <class W> constexpr int UNROLL = W::casts ? 2 : 4;

template <class W>
__global__ void __launch_bounds__(THREADS) rows_kernel(const __grid_constant__ ndmi_rows_job job)
{
    RowVectors<UNROLL<W>, W::dst, NDMI_VECTOR(W::src, W::dst)> vectors(job.nest, job.row_length);
#pragma unroll
    for (auto &offset : vectors.offset)
        if (!apply_shift(job.shift, offset[NDMI_DST], offset[NDMI_SRC]))
            return;
    move_vectors<W>(vectors, job, [](int) { return true; });
}

} // namespace

cudaError_t ndmi_launch_rows(const ndmi_rows_job *job, cudaStream_t stream)
{
    return with_widths(job->cast, [&](auto widths) {
        using W = decltype(widths);
        return launch(rows_kernel<W>, job, job->nest.count, UNROLL<W>, stream);
    });
}
