// Reads a window's starts, for the copy that follows on the stream:
//
//     shift = sum over axes of start[axis] * stride[axis]          e.g. start (3,)
#include "kernels/cuda/common/fault.cuh"
#include "kernels/cuda/copy/params.h"

namespace
{

__global__ void window_kernel(const __grid_constant__ ndmi_window_params params)
{
    ndmi_index_fault fault;
    *params.shift = ndmi_resolve_window(&params.window, &fault);
    if (params.shift->outcome == NDMI_BAD && claim_whole_report(params.log))
        seal_report(params.log, fault);
}

} // namespace

cudaError_t ndmi_launch_window(const ndmi_launch *launch, cudaStream_t stream)
{
    const auto &params = params_of<ndmi_window_params>(launch);
    return start(window_kernel, params, launch, stream);
}
