/* The CUDA runtime, used directly, for floors and pinned memory. Functions give NULL, or what went
 * wrong. All work goes to the legacy default stream, as a new context's does. */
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

#ifdef __cplusplus
}
#endif

#endif
