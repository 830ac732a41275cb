// Scatters along a short axis, where the order cannot show or only the last entry counts:
//
//     dst[a, index[a, e, b], b] (op)= src[a, e, b]          e.g. 16777216 ones into (256,)
//
// A block gathers a total for each bin of a box in shared memory, and then applies those to the
// table. It needs the check's verdict only for that.
#include "kernels/cuda/scatter/box.cuh"
#include "kernels/cuda/scatter/totals.cuh"

namespace
{

constexpr int UNROLL = NDMI_HISTOGRAM_UNROLL;

// From the end, so that most items of an assignment see that they have lost, and need no atomic.
template <class R, bool ASSIGNS>
NDMI_DEVICE_INLINE void gather_items(const Box &box, const Totals<R> &totals, typename R::Sum *bins,
                                     int first, int end)
{
#pragma unroll 1
    for (; end > first; end -= UNROLL * threads()) {
        auto item = [&](int u) {
            return end - (u + 1) * threads() + static_cast<int>(threadIdx.x);
        };
        typename R::Update update[UNROLL];
        typename R::Sum total[UNROLL];
        int bin[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            bin[u] = max(item(u), first);
        box.find_bins(bin, [&](auto places) {
            if (!ASSIGNS)
                R::load_updates(box.boxes.op, places, update);
        });
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            bin[u] = item(u) < first ? -1 : bin[u];
            total[u] = item(u) + 1;
        }
        if (!ASSIGNS)
            totals.encode(update, total);
        totals.gather_in_shared(bins, bin, total);
    }
}

NDMI_DEVICE_INLINE void assign(const Box &box, char *const (&element)[UNROLL],
                               const uint32_t (&total)[UNROLL])
{
    ndmi_cast cast = box.boxes.op.cast;
    int item[UNROLL], offset[UNROLL][2] = {};
    map(total, item, [](uint32_t last) { return max(last, 1U) - 1; });
    add_offsets(box.shape.items, 0, item, offset);
    if (cast.from != cast.to) {
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (element[u])
                store_any(cast.to, element[u],
                          convert_any(cast, load_any(cast.from, box.src + offset[u][NDMI_SRC])));
        return;
    }
    for_width(cast.to, [&](auto width) {
        constexpr int W = decltype(width)::value;
        Bits<W> in[UNROLL];
        map(offset, in, [&](const int *of) { return load_element<W>(box.src + of[NDMI_SRC]); });
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            if (element[u])
                store_element<W>(element[u], in[u]);
    });
}

template <class R, bool ASSIGNS>
__global__ void NDMI_LAUNCH_BOUNDS(NDMI_MAX_THREADS, 1)
    histogram_kernel(const __grid_constant__ ndmi_histogram_params params)
{
    using Total = typename R::Sum;
    const ndmi_boxes &boxes = params.boxes;
    Totals<R> totals = {boxes.op, params.totals};
    auto *bins = shared_array<Total>(0);
    auto box_count = static_cast<uint32_t>(boxes.grid.count);
    Box box(boxes, blockIdx.x % box_count);
    for (int bin = threadIdx.x; bin < box.shape.bins.count; bin += threads())
        bins[bin] = totals.identity();
    __syncthreads();
    int first = static_cast<int>(blockIdx.x / box_count) * params.share;
    gather_items<R, ASSIGNS>(box, totals, bins, first,
                             min(first + params.share, box.shape.items.count));
    if (await_verdict(boxes.verdicts, boxes.operands.index.log))
        return;
    __syncthreads();
#pragma unroll 1
    for (first = threadIdx.x; first < box.shape.bins.count; first += UNROLL * threads()) {
        int bin[UNROLL];
        Total total[UNROLL];
        char *element[UNROLL];
#pragma unroll
        for (int u = 0; u < UNROLL; u++) {
            bin[u] = first + u * threads();
            total[u] = bin[u] < box.shape.bins.count ? bins[bin[u]] : totals.identity();
        }
        map(bin, bin, [&](int k) { return min(k, box.shape.bins.count - 1); });
        box.find_elements(bin, element);
#pragma unroll
        for (int u = 0; u < UNROLL; u++)
            element[u] = total[u] == totals.identity() ? nullptr : element[u];
        if constexpr (ASSIGNS) {
            assign(box, element, total);
        } else if (gridDim.x == box_count) {
            totals.apply(element, total);
        } else {
#pragma unroll
            for (int u = 0; u < UNROLL; u++)
                if (element[u])
                    totals.apply_atomically(element[u], total[u]);
        }
    }
}

} // namespace

cudaError_t ndmi_launch_histogram(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_histogram_params>(launch);
    if (!params.boxes.op.reduction)
        return start(histogram_kernel<CastReducer<4>, true>, params, launch, stream);
    return with_cast_reducer(params.boxes.op, [&](auto reducer) {
        return start(histogram_kernel<decltype(reducer), false>, params, launch, stream);
    });
}
