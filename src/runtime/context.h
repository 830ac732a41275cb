#ifndef NDMI_CONTEXT_H
#define NDMI_CONTEXT_H

#include "src/runtime/backend.h"

#include <pthread.h>

/* Pinned buffers for pageable memory to cross through: a ring of small ones, and one of large. */
enum { NDMI_RINGS = 2 };

struct ndm_context {
    pthread_mutex_t turn; /* held for a whole call; recursive, since calls are made of calls */
    ndmi_queue *own;      /* what was opened */
    ndmi_queue *host;     /* works on host operands; the same as `own` in a CPU context */
    bool has_deferred;
    ndmi_index_fault deferred;         /* the earliest bad index that ndm_sync has yet to report */
    struct ndmi_late_free *late_frees; /* freed under capture: the graph may use them until close */
    struct ndmi_pinned *pinned;        /* all that it has allocated */
    char *rings[NDMI_RINGS];           /* NULL until needed */
    struct hwloc_topology *topology;   /* NULL until needed */
};

/* Runs `callback` in the context's turn and on its device, and names `function` in any failure. A
 * callback that fails for memory must have had no effect: it may be run again. */
ndm_status ndmi_visit(const char *function, ndm_context *ctx,
                      ndm_status (*callback)(ndm_context *, void *), void *argument);

/* Frees the dropped tensors of the context's device, unless its stream is being captured. Their
 * deleters may do anything, so the caller must not hold the context's turn. */
void ndmi_free_dropped_tensors(ndm_context *ctx);

/* Fails if the context's stream is being captured. `what` names the thing that cannot be. */
ndm_status ndmi_refuse_capture(ndm_context *ctx, const char *what);

/* Refused under capture. */
ndm_status ndmi_wait_for_stream(ndm_context *ctx);

/* Keeps a fault for ndm_sync, unless the context has an earlier one. */
void ndmi_keep_deferred(ndm_context *ctx, const ndmi_index_fault *fault);

/* After a wait: does that with the deferred fault of the context's own queue. */
void ndmi_collect_deferred(ndm_context *ctx);

/* Sets the message for a bad index, and returns NDM_ERR_INDEX. */
ndm_status ndmi_report_fault(const ndmi_index_fault *fault);

/* Pinned memory near the context's device, which must have been entered. */
ndm_status ndmi_alloc_pinned(ndm_context *ctx, int64_t bytes, void **memory);

/* Does nothing for memory that is not from ndmi_alloc_pinned. */
void ndmi_free_pinned(ndm_context *ctx, void *memory);

void ndmi_free_all_pinned(ndm_context *ctx);

/* Frees what the context still holds. */
void ndmi_close_memory(ndm_context *ctx);

#endif
