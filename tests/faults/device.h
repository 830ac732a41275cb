/* What these tests need of CUDA, with stand-ins for a CPU context. */
#ifndef FAULTS_DEVICE_H
#define FAULTS_DEVICE_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

bool is_on_gpu(const ndm_context *ctx);

/* These are for a GPU context alone. The first two give NULL and -1 on failure. */
void *device_new_stream(const ndm_context *ctx);
int64_t device_bytes_in_use(const ndm_context *ctx);
void device_delete_stream(void *stream);

/* The context's own kind of memory, as an ndm_allocator must give it. */
void *device_alloc(const ndm_context *ctx, size_t bytes, void *stream);
void device_free(const ndm_context *ctx, void *memory, void *stream);

#endif
