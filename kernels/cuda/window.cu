// Reads a window's starts, for the copy that follows on the stream.
#include "kernels/cuda/fault.cuh"

namespace
{

__global__ void window_kernel(const __grid_constant__ ndmi_window_job job)
{
    ndmi_index_fault fault;
    *job.shift = ndmi_resolve_window(&job.window, &fault);
    if (job.shift->outcome == NDMI_BAD && claim_whole_report(job.log))
        seal_report(job.log, fault);
}

__global__ void seal_kernel(const ndmi_fault_log log)
{
    if (atomicCAS(&log.race->call, log.call, SEALED_CALL) == log.call)
        log.report->state = NDMI_FAULT_SEALED;
}

} // namespace

cudaError_t ndmi_launch_window(const ndmi_window_job *job, cudaStream_t stream)
{
    return launch_blocks(window_kernel, job, 1, 1, 0, stream);
}

cudaError_t ndmi_launch_seal(const ndmi_fault_log *log, cudaStream_t stream)
{
    return launch_blocks(seal_kernel, log, 1, 1, 0, stream);
}
