/* The CUDA runtime, used directly, for floors, pinned memory and graphs. Functions give NULL, or
 * what went wrong. Other work goes to the legacy default stream, as a new context's does. */
#ifndef BENCH_GPU_H
#define BENCH_GPU_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *gpu_select(int device);
const char *gpu_copy(void *dst, const void *src, size_t bytes);
const char *gpu_fill(void *dst, size_t bytes);
const char *gpu_launch_nothing(void);
const char *gpu_alloc_pinned(void **memory, size_t bytes);
void gpu_free_pinned(void *memory);

/* A graph, and the stream that it is captured from and replayed on. It starts as zeros. */
typedef struct gpu_recording {
    void *stream, *graph;
} gpu_recording;
const char *gpu_start_recording(gpu_recording *recording);
const char *gpu_end_recording(gpu_recording *recording);
const char *gpu_replay(const gpu_recording *recording);
void gpu_drop_recording(const gpu_recording *recording);

#ifdef __cplusplus
}
#endif

#endif
