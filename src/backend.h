/* The line between the planner and the backends. */
#ifndef NDMI_BACKEND_H
#define NDMI_BACKEND_H

#include "src/plan.h"

enum { NDMI_MAX_KERNELS = 32, NDMI_CURRENT_DEVICE = -1 };

typedef struct ndmi_backend ndmi_backend;

/* One context's line of work on one device. A backend's own state starts with this. */
typedef struct ndmi_queue {
    const ndmi_backend *backend;
    int32_t device;
    void *stream;
    uint64_t kernel_uses[NDMI_MAX_KERNELS];
} ndmi_queue;

/* Slots that fail set the error message. From `locate` on, they are called between `enter` and
 * `leave`, and what they do happens in the order of queue->stream. */
struct ndmi_backend {
    const char *name;
    int32_t memory;                  /* the label of what `alloc` gives */
    const char *const *kernel_names; /* ends with NULL */

    ndm_status (*count_devices)(int32_t *count);
    ndm_status (*describe)(int32_t device, char *text, size_t size);
    ndm_status (*open)(ndmi_queue **queue, int32_t device);
    void (*close)(ndmi_queue *queue);

    /* Makes the device current on this thread, and puts back what was. */
    ndm_status (*enter)(ndmi_queue *queue, void **saved);
    void (*leave)(ndmi_queue *queue, void *saved);

    /* Where a byte lies, and for NDMI_DEVICE on which device. */
    ndm_status (*locate)(ndmi_queue *queue, const void *address, ndmi_place *place,
                         int32_t *device);
    bool (*is_capturing)(ndmi_queue *queue);
    ndm_status (*wait)(ndmi_queue *queue);
    ndm_status (*alloc)(ndmi_queue *queue, int64_t bytes, void **memory);
    void (*release)(ndmi_queue *queue, void *memory);

    /* Moves a run of bytes between the host and the device, either way. */
    ndm_status (*transfer)(ndmi_queue *queue, void *dst, const void *src, int64_t bytes);

    /* These may rewrite the plan. On any failure but NDM_ERR_DEVICE they have written nothing. A
     * bad index is no failure here: it is kept for `take_fault`. */
    ndm_status (*copy)(ndmi_queue *queue, ndmi_copy_plan *plan);
    ndm_status (*read)(ndmi_queue *queue, ndmi_read_plan *plan);
    ndm_status (*write)(ndmi_queue *queue, ndmi_write_plan *plan);

    /* After `wait`: gives and forgets the earliest bad index among the deferred calls, or among
     * the others. */
    bool (*take_fault)(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault);
};

extern const ndmi_backend ndmi_cpu_backend;
extern const ndmi_backend ndmi_cuda_backend;

/* Backends call this for each kernel that they start. */
static inline void ndmi_note_kernel(ndmi_queue *queue, int kernel) { queue->kernel_uses[kernel]++; }

/* Opens the queue that a backend string names; see ndm_open. */
ndm_status ndmi_open_queue(ndmi_queue **queue, const char *spec);

#endif
