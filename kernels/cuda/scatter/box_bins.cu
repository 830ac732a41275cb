// Ordered reductions along a short axis:
//
//     dst[a, index[a, e, b], b] op= src[a, e, b]          e.g. (8192, 4096) into (8192, 4096)
//
// A block keeps a box of batch slices in bins, and takes their items a chunk at a time. It needs
// the check's verdict only before it stores them.
#include "kernels/cuda/scatter/bins.cuh"
#include "kernels/cuda/scatter/box.cuh"

namespace
{

template <class R>
__global__ void NDMI_LAUNCH_BOUNDS(SPLIT_THREADS, 2)
    box_bins_kernel(const __grid_constant__ ndmi_boxes params)
{
    static_assert(sizeof(BinsRoom<R>) <= BinsRoom<R>::END);
    Box box(params, blockIdx.x);
    Bins<R> bins = {params.op, box.shape.bins.count};
    auto elements = [&](const auto &bin, auto &address) { box.find_elements(bin, address); };
    bins.load(elements);
    int count = box.shape.items.count, length = chunk_length(count);
#pragma unroll 1
    for (int first = 0; first < count; first += length) {
        Chunk chunk = {first, min(first + length, count)};
        bins.serve(chunk.unrolled([&](auto unroll) {
            constexpr int U = decltype(unroll)::value;
            typename R::Update update[U];
            int bin[U];
#pragma unroll
            for (int u = 0; u < U; u++)
                bin[u] = chunk.nearest(u);
            box.find_bins(bin, [&](auto places) { R::load_updates(params.op, places, update); });
#pragma unroll
            for (int u = 0; u < U; u++)
                bin[u] = chunk.has(u) ? bin[u] : -1;
            return bins.enqueue(chunk.steps, bin, update);
        }));
    }
    __syncthreads();
    if (!await_verdict(params.verdicts, params.operands.index.log))
        bins.store(elements);
}

} // namespace

cudaError_t ndmi_launch_box_bins(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_boxes>(launch);
    return with_cast_reducer(params.op, [&](auto reducer) {
        return start(box_bins_kernel<decltype(reducer)>, params, launch, stream);
    });
}
