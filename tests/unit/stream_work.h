/* The streams that the stream tests run on, and slow work to hold them up. */
#ifndef TESTS_STREAM_WORK_H
#define TESTS_STREAM_WORK_H

#include "tests/unit/suite.h"

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

/* These last as long as the process: after a failure, the context still waits for its stream. */
extern cudaStream_t streams[2];
extern cudaEvent_t slow_work_ended;

/* Creates those if need be, and puts `ctx` on streams[0]. */
void use_own_stream(void);

/* Slow work overwrites a ballast many times. */
ndm_view *new_ballast(void);
void start_slow_work(const ndm_view *ballast, cudaStream_t stream);
bool slow_work_goes_on(void);

/* On streams[0]. */
void copy_and_wait(void *dst, const void *src, size_t bytes);

#endif

#endif
