// Copies any layout, an element or a unit of up to 16 bytes at a time:
//
//     dst[i, j, ...] = cast(src[i, j, ...])          e.g. (30, 40) from its transpose
#include "kernels/cuda/copy/box.cuh"

namespace
{

// A small copy costs its launch, and one thread's latency.
struct SmallParams {
    using Calculator = SmallCalculator<ndmi_copy_calculator, NDMI_SMALL_COPY_AXES>;
    char *dst;
    const char *src;
    const ndmi_shift *shift;
    ndmi_cast cast;
    Calculator calc;
};

template <class Params>
constexpr int UNROLL = std::is_same_v<Params, SmallParams> ? 1 : NDMI_ELEMENTS_UNROLL;

template <class W, class Params>
__global__ void __launch_bounds__(THREADS) elements_kernel(const __grid_constant__ Params params)
{
    constexpr int U = UNROLL<Params>;
    char *dst = params.dst;
    const char *src = params.src;
    await_earlier_work();
    if (!apply_shift(params.shift, dst, src))
        return;
    Items<U, 2> items(params.calc);
    Bits<W::src> in[U];
    Bits<W::dst> out[U];
#pragma unroll
    for (int u = 0; u < U; u++)
        in[u] = load_element<W::src>(src + items.offset[u][NDMI_SRC]);
    W::convert(params.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (items.exists(u))
            store_element<W::dst>(dst + items.offset[u][NDMI_DST], out[u]);
}

template <class Params>
cudaError_t start_for_cast(const Params &params, const ndmi_launch *launch, cudaStream_t stream)
{
    return with_widths(params.cast, [&](auto widths) {
        return start(elements_kernel<decltype(widths), Params>, params, launch, stream);
    });
}

} // namespace

cudaError_t ndmi_launch_elements(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_elements_params>(launch);
    if (launch->kernel == NDMI_CUDA_ELEMENTS)
        return start_for_cast(params, launch, stream);
    SmallParams small = {params.dst, params.src, params.shift, params.cast,
                         SmallParams::Calculator::of(params.calc)};
    return start_for_cast(small, launch, stream);
}
