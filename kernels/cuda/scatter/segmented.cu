// Reduces each segment of a sorted list into its destination row:
//
//     dst[key[e], :] (op)= src[value[e], :]          e.g. 4194304 rows of 64 into (262144, 64)
//
// Each element of a row has one owner, which takes its updates in order. Only the device knows how
// many segments there are, so blocks stride over the work.
#include "kernels/cuda/scatter/long_segments.cuh"
#include "kernels/cuda/scatter/short_segments.cuh"

namespace
{

template <class R, ndmi_piece PIECE>
__global__ void NDMI_LAUNCH_BOUNDS(THREADS, R::width == 16 ? 2 : 4)
    reduce_kernel(const __grid_constant__ ndmi_segmented_params params)
{
    if (blockIdx.x < params.long_blocks)
        reduce_long_segments<R, PIECE>(params);
    else
        reduce_short_segments<R, PIECE>(params);
}

} // namespace

cudaError_t ndmi_launch_segmented(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_segmented_params>(launch);
    if (params.op.kind == NDMI_REDUCER_ANY)
        return start(reduce_kernel<AnyReducer, NDMI_PIECE_ELEMENTS>, params, launch, stream);
    return with_reducer(params.op, [&](auto reducer) {
        using R = decltype(reducer);
        auto kernel = reduce_kernel<R, NDMI_PIECE_ELEMENTS>;
        if constexpr (std::is_same_v<R, Reducer<R::width>>) {
            if (params.piece == NDMI_PIECE_VECTOR)
                kernel = reduce_kernel<R, NDMI_PIECE_VECTOR>;
        }
        return start(kernel, params, launch, stream);
    });
}
