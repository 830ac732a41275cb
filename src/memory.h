/* The memory that a context hands out, and that it keeps. */
#ifndef NDMI_MEMORY_H
#define NDMI_MEMORY_H

#include "src/context.h"

/* Pinned memory near the context's device, which must have been entered. */
ndm_status ndmi_alloc_pinned(ndm_context *ctx, int64_t bytes, void **memory);

/* Does nothing for memory that is not from ndmi_alloc_pinned. */
void ndmi_free_pinned(ndm_context *ctx, void *memory);

void ndmi_free_all_pinned(ndm_context *ctx);

/* Frees what the context still holds. */
void ndmi_close_memory(ndm_context *ctx);

#endif
