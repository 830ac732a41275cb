/* gpu.h in a build without CUDA. */
#include "tools/bench/gpu.h"

static const char missing[] = "this ndmove was built without CUDA";

const char *gpu_select(int device) { return (void)device, missing; }
const char *gpu_copy(void *dst, const void *src, size_t bytes)
{
    return (void)dst, (void)src, (void)bytes, missing;
}
const char *gpu_fill(void *dst, size_t bytes) { return (void)dst, (void)bytes, missing; }
const char *gpu_launch_nothing(void) { return missing; }
const char *gpu_alloc_pinned(void **memory, size_t bytes)
{
    return (void)memory, (void)bytes, missing;
}
void gpu_free_pinned(void *memory) { (void)memory; }
const char *gpu_start_recording(gpu_recording *recording) { return (void)recording, missing; }
const char *gpu_end_recording(gpu_recording *recording) { return (void)recording, missing; }
const char *gpu_replay(const gpu_recording *recording) { return (void)recording, missing; }
void gpu_drop_recording(const gpu_recording *recording) { (void)recording; }
