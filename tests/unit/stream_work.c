#include "tests/unit/stream_work.h"

#ifdef HAVE_CUDA

cudaStream_t streams[2];
cudaEvent_t slow_work_ended;

void use_own_stream(void)
{
    if (!slow_work_ended) {
        for (int k = 0; k < LENGTH(streams); k++)
            CUDA(cudaStreamCreateWithFlags(&streams[k], cudaStreamNonBlocking));
        CUDA(cudaEventCreateWithFlags(&slow_work_ended, cudaEventDisableTiming));
    }
    OK(ndm_set_stream(ctx, streams[0]));
}

ndm_view *new_ballast(void) { return own_array(NULL, NDM_U8, SHAPE((int64_t)2 << 30)); }

/* 0.1 s at 4 TB/s, in few enough launches to leave room in the driver's queue. */
void start_slow_work(const ndm_view *ballast, cudaStream_t stream)
{
    for (int pass = 0; pass < 200; pass++)
        CUDA(cudaMemsetAsync(ballast->data, pass, (size_t)ballast->shape[0], stream));
    CUDA(cudaEventRecord(slow_work_ended, stream));
}

bool slow_work_goes_on(void) { return cudaEventQuery(slow_work_ended) == cudaErrorNotReady; }

void copy_and_wait(void *dst, const void *src, size_t bytes)
{
    CUDA(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault, streams[0]));
    CUDA(cudaStreamSynchronize(streams[0]));
}

#endif
