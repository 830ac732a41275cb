#include "tools/bench/gpu.h"

namespace
{

__global__ void do_nothing() {}

const char *complaint(cudaError_t error)
{
    return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

} // namespace

const char *gpu_select(int device) { return complaint(cudaSetDevice(device)); }

const char *gpu_copy(void *dst, const void *src, size_t bytes)
{
    return complaint(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault));
}

const char *gpu_fill(void *dst, size_t bytes)
{
    return complaint(cudaMemsetAsync(dst, 0x5A, bytes));
}

const char *gpu_launch_nothing(void)
{
    return complaint(cudaLaunchKernel(do_nothing, dim3(1), dim3(1), nullptr, 0, nullptr));
}

const char *gpu_alloc_pinned(void **memory, size_t bytes)
{
    return complaint(cudaMallocHost(memory, bytes));
}

void gpu_free_pinned(void *memory) { cudaFreeHost(memory); }

const char *gpu_start_recording(gpu_recording *recording)
{
    cudaStream_t stream = nullptr;
    cudaError_t error = cudaStreamCreate(&stream);
    recording->stream = stream;
    return complaint(error ? error : cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
}

const char *gpu_end_recording(gpu_recording *recording)
{
    cudaGraph_t graph = nullptr;
    cudaGraphExec_t ready = nullptr;
    cudaError_t error = cudaStreamEndCapture(static_cast<cudaStream_t>(recording->stream), &graph);
    if (error)
        return complaint(error);
    error = cudaGraphInstantiateWithFlags(&ready, graph, 0);
    recording->graph = ready;
    cudaGraphDestroy(graph);
    return complaint(error);
}

const char *gpu_replay(const gpu_recording *recording)
{
    return complaint(cudaGraphLaunch(static_cast<cudaGraphExec_t>(recording->graph),
                                     static_cast<cudaStream_t>(recording->stream)));
}

void gpu_drop_recording(const gpu_recording *recording)
{
    if (recording->graph)
        cudaGraphExecDestroy(static_cast<cudaGraphExec_t>(recording->graph));
    if (recording->stream)
        cudaStreamDestroy(static_cast<cudaStream_t>(recording->stream));
}
