/* The CUDA runtime's errors and modes. */
#include "backends/cuda/queue.h"
#include "src/core/error.h"

ndm_status ndmi_cuda_status(cudaError_t error, const char *doing)
{
    if (error == cudaSuccess)
        return NDM_OK;
    cudaGetLastError(); /* or a later call would report it again */
    ndm_status status = NDM_ERR_DEVICE;
    if (error == cudaErrorMemoryAllocation)
        status = NDM_ERR_MEMORY;
    else if (error == cudaErrorNotSupported || (error >= cudaErrorStreamCaptureUnsupported &&
                                                error <= cudaErrorStreamCaptureWrongThread))
        status = NDM_ERR_UNSUPPORTED;
    return NDMI_FAIL(status, "CUDA failed while %s: %s", doing, cudaGetErrorString(error));
}

ndm_status ndmi_cuda_launched(ndmi_queue *queue, int kernel, cudaError_t error)
{
    NDMI_TRY(ndmi_cuda_status(error, "starting work on the stream"));
    ndmi_note_kernel(queue, kernel);
    return NDM_OK;
}

bool ndmi_cuda_is_capturing(cudaStream_t stream)
{
    enum cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    cudaError_t error = cudaStreamIsCapturing(stream, &capture);
    if (error)
        cudaGetLastError();
    /* The legacy stream cannot be used while a stream that it waits for is captured. */
    return error ? error == cudaErrorStreamCaptureImplicit : capture != cudaStreamCaptureStatusNone;
}
