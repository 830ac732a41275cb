// Many small copies in one launch:
//
//     dst_k[...] = cast(src_k[...]) for each k          e.g. the 26 halos of a (16, 16, 16) block
//
// A block works on one of them, so its branches are uniform.
#include "kernels/cuda/common/dynamic.cuh"
#include "kernels/cuda/copy/box.cuh"

namespace
{

constexpr int UNROLL = NDMI_BATCH_BLOCK / THREADS;

NDMI_DEVICE_INLINE const ndmi_batch_box &find_box(const ndmi_batch_params &params)
{
    int first = 0;
    for (int step = 32; step > 0; step /= 2)
        if (first + step < params.count && params.box[first + step].first_block <= blockIdx.x)
            first += step;
    return params.box[first];
}

template <int W>
NDMI_DEVICE_INLINE void move(const ndmi_batch_box &box, const Items<UNROLL, 2, int> &items)
{
    Bits<W> bits[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        bits[u] = load_aligned<W>(box.src + items.offset[u][NDMI_SRC]);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_aligned<W>(box.dst + items.offset[u][NDMI_DST], bits[u]);
}

NDMI_DEVICE_INLINE void convert(const ndmi_batch_box &box, const Items<UNROLL, 2, int> &items,
                                bool saturate)
{
    Bits128 bits[UNROLL];
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        bits[u] = load_any(box.from, box.src + items.offset[u][NDMI_SRC]);
#pragma unroll
    for (int u = 0; u < UNROLL; u++)
        if (items.exists(u))
            store_any(box.to, box.dst + items.offset[u][NDMI_DST],
                      convert_any({box.from, box.to, saturate}, bits[u]));
}

template <bool CASTS>
__global__ void __launch_bounds__(THREADS)
    batch_kernel(const __grid_constant__ ndmi_batch_params params)
{
    static_assert(NDMI_BATCH_BOXES <= 64, "find_box takes six steps");
    const ndmi_batch_box &box = find_box(params);
    Items<UNROLL, 2, int> items(
        box.calc,
        static_cast<int>((blockIdx.x - box.first_block) * NDMI_BATCH_BLOCK + threadIdx.x));
    if (!CASTS || box.from == box.to)
        return for_width(box.to, [&](auto width) { move<decltype(width)::value>(box, items); });
    if constexpr (CASTS)
        convert(box, items, params.saturate);
}

} // namespace

cudaError_t ndmi_launch_batch(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_batch_params>(launch);
    return start(params.casts ? batch_kernel<true> : batch_kernel<false>, params, launch, stream);
}
