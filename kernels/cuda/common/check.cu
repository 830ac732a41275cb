// Checks an index without moving anything, ahead of a kernel that writes as it reads the index:
//
//     any_bad |= index[e] is out of range          e.g. index (4096, 2048)
#include "kernels/cuda/common/index.cuh"

namespace
{

constexpr int UNROLL = NDMI_CHECK_UNROLL;

__global__ void NDMI_LAUNCH_BOUNDS(THREADS, 4)
    check_kernel(const __grid_constant__ ndmi_check_params params)
{
    Items<UNROLL, 3> items(params.calc);
    Coordinates<UNROLL>(params.index, params.calc, items.offset).report(params.index, params.calc);
}

__global__ void seal_kernel(const ndmi_fault_log log)
{
    if (atomicCAS(&log.race->call, log.call, SEALED_CALL) == log.call)
        log.report->state = NDMI_FAULT_SEALED;
}

} // namespace

cudaError_t ndmi_launch_check(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(check_kernel, params_of<ndmi_check_params>(launch), launch, stream);
}

cudaError_t ndmi_launch_seal(const ndmi_launch *launch, cudaStream_t stream)
{
    return start(seal_kernel, params_of<ndmi_fault_log>(launch), launch, stream);
}
