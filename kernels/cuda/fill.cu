// Fills, in 16-byte vectors where the destination has contiguous rows.
#include "kernels/cuda/rows.cuh"

namespace
{

constexpr int UNROLL = 2;

template <int W> NDMI_DEVICE_INLINE Bits<W> value_of(const ndmi_fill_job &job)
{
    if (job.device_value)
        return load_element<W>(job.device_value);
    if constexpr (W == 16)
        return {job.value[0], job.value[1]};
    else
        return static_cast<Bits<W>>(job.value[0]);
}

template <int W>
__global__ void __launch_bounds__(THREADS)
    fill_rows_kernel(const __grid_constant__ ndmi_fill_job job)
{
    constexpr int N = 16 / W;
    Bits<W> value = value_of<W>(job), copies[N];
#pragma unroll
    for (int k = 0; k < N; k++)
        copies[k] = value;
    RowVectors<UNROLL, W, N> vectors(job.nest, job.row_length);
    vectors.align(job.dst, job.row_length);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        vectors.store(u, job.dst, Vector<W, N>::pack(copies));
}

template <int W>
__global__ void __launch_bounds__(THREADS)
    fill_elements_kernel(const __grid_constant__ ndmi_fill_job job)
{
    Bits<W> value = value_of<W>(job);
    Items<UNROLL, 1> items(job.nest);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_element<W>(job.dst + items.offset[u][NDMI_DST], value);
}

} // namespace

cudaError_t ndmi_launch_fill(const ndmi_fill_job *job, cudaStream_t stream)
{
    return with_width(ndmi_width(job->dtype), [&](auto width) {
        constexpr int W = decltype(width)::value;
        return launch(job->row_length ? fill_rows_kernel<W> : fill_elements_kernel<W>, job,
                      job->nest.count, UNROLL, stream);
    });
}
