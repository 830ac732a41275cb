// Fills, in 16-byte vectors where the destination has contiguous rows:
//
//     dst[i, j, ...] = value          e.g. (8192, 1001) within (8192, 1024)
#include "kernels/cuda/copy/rows.cuh"

namespace
{

constexpr int UNROLL = NDMI_FILL_UNROLL;

template <int W> NDMI_DEVICE_INLINE Bits<W> value_of(const ndmi_fill_params &params)
{
    if (params.device_value)
        return load_element<W>(params.device_value);
    if constexpr (W == 16)
        return {params.value[0], params.value[1]};
    else
        return static_cast<Bits<W>>(params.value[0]);
}

template <int W>
__global__ void __launch_bounds__(THREADS)
    fill_rows_kernel(const __grid_constant__ ndmi_fill_params params)
{
    constexpr int N = 16 / W;
    Bits<W> value = value_of<W>(params), copies[N];
#pragma unroll
    for (int k = 0; k < N; k++)
        copies[k] = value;
    RowVectors<UNROLL, W, N> vectors(params.calc, params.row_length);
    vectors.align(params.dst, params.row_length);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        vectors.store(u, params.dst, Vector<W, N>::pack(copies));
}

template <int W>
__global__ void __launch_bounds__(THREADS)
    fill_elements_kernel(const __grid_constant__ ndmi_fill_params params)
{
    Bits<W> value = value_of<W>(params);
    Items<UNROLL, 1> items(params.calc);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_element<W>(params.dst + items.offset[u][NDMI_DST], value);
}

} // namespace

cudaError_t ndmi_launch_fill(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_fill_params>(launch);
    return with_width(ndmi_width(params.dtype), [&](auto width) {
        constexpr int W = decltype(width)::value;
        return start(params.row_length ? fill_rows_kernel<W> : fill_elements_kernel<W>, params,
                     launch, stream);
    });
}
