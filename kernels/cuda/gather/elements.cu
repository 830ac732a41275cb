// Gathers in any layout, an element or a unit of up to 16 bytes at a time; or scatters likewise:
//
//     dst[e, :] = cast(src[index[e], :])          e.g. 16384 rows of (50000, 4096)
//     dst[index[e], :] = cast(src[e, :])
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/gather/params.h"

namespace
{

// Blocks for a multiprocessor: as many as leave the kernel the registers that it needs.
template <class W, int U> constexpr int RESIDENT = W::casts || U == 4 ? 5 : U == 2 ? 8 : 4;

template <class W, class Params, int U>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, RESIDENT<W, U>)
    gather_kernel(const __grid_constant__ Params params)
{
    using Int = Whole<decltype(params.calc)>;
    const ndmi_index_operands &operands = params.operands;
    Items<U, 3, Int> items(params.calc);
    Bits<W::src> in[U] = {}; // zero bits stay zero bits through every cast
    Bits<W::dst> out[U];
    await_earlier_work();
    Coordinates<U, Int> coordinate(operands.index, params.calc, items.offset);
    auto offset = [&](int u, int role) {
        return items.offset[u][role] +
               int64_t{coordinate[u]} * static_cast<Int>(table_step(operands, role));
    };
#pragma unroll
    for (int u = 0; u < U; u++)
        if (coordinate[u] >= 0)
            in[u] = load_element<W::src>(operands.src + offset(u, NDMI_SRC));
    W::convert(operands.cast, in, out);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (operands.scatters ? coordinate[u] >= 0 : items.exists(u))
            store_element<W::dst>(operands.dst + offset(u, NDMI_DST), out[u]);
    coordinate.report(operands.index, params.calc);
}

} // namespace

cudaError_t ndmi_launch_gather(const ndmi_launch *launch, cudaStream_t stream)
{
    using Params = ndmi_gather_params;
    const auto &params = params_of<Params>(launch);
    return with_widths(params.operands.cast, [&](auto widths) {
        using W = decltype(widths);
        return start(gather_kernel<W, Params, NDMI_GATHER_UNROLL(W::src)>, params, launch, stream);
    });
}

cudaError_t ndmi_launch_gather32(const ndmi_launch *launch, cudaStream_t stream)
{
    using Params = ndmi_gather32_params;
    const auto &params = params_of<Params>(launch);
    return with_widths(params.operands.cast, [&](auto widths) {
        using W = decltype(widths);
        constexpr int LONG = W::src < 16 ? NDMI_LONG_UNROLL : NDMI_SHORT_UNROLL;
        if constexpr (!W::casts)
            return start(launch->unroll == LONG ? gather_kernel<W, Params, LONG>
                                                : gather_kernel<W, Params, NDMI_SHORT_UNROLL>,
                         params, launch, stream);
        else if constexpr (W::src <= 4 && W::dst <= 4)
            return start(gather_kernel<W, Params, NDMI_GATHER_UNROLL(W::src)>, params, launch,
                         stream);
        else
            return cudaErrorNotSupported;
    });
}
