/* The line between the planner and the backends. */
#ifndef NDMI_BACKEND_H
#define NDMI_BACKEND_H

#include "src/core/dot.h"
#include "src/core/inspection.h"
#include "src/plan/fused.h"
#include "src/plan/packing.h"
#include "src/plan/scaled.h"

enum { NDMI_CURRENT_DEVICE = -1, NDMI_EVERY_DEVICE = -2 };
enum { NDMI_MAX_KERNELS = 64, NDMI_FENCES = 4, NDMI_SPARES = 3, NDMI_SCRATCH_ALIGNMENT = 256 };

typedef struct ndmi_backend ndmi_backend;
struct hwloc_topology;

/* Scratch that a queue on the host keeps for its next call, since fresh pages are slow. */
typedef struct ndmi_spare {
    void *memory;
    int64_t bytes;
    bool in_use;
} ndmi_spare;

/* One context's line of work on one device. A backend's own state starts with this. */
typedef struct ndmi_queue {
    const ndmi_backend *backend;
    int32_t device;
    void *stream;
    int32_t threads;         /* for work on the host; 0 for the default */
    ndm_allocator allocator; /* the user's, for scratch; or all NULL */
    ndmi_spare spares[NDMI_SPARES];
    ndmi_packing_limits packing; /* set by the backend */
    uint64_t kernels_off;        /* bit k: NDM_ROUTES_OFF names kernel k */
    bool logs;
    int last_kernel;
    uint64_t kernel_uses[NDMI_MAX_KERNELS];
} ndmi_queue;

/* What a thread had before it entered a device. */
typedef struct ndmi_visit_state {
    void *context;
    int capture_mode;
} ndmi_visit_state;

typedef enum ndmi_wait_mode {
    NDMI_ONLY_ASK,
    NDMI_WAIT_FOR_MARKS,
    NDMI_WAIT_FOR_DEVICE
} ndmi_wait_mode;

struct ndm_event {
    const struct ndmi_tracker *tracker;
    int32_t device;
    bool captured;
    void *handle;
};

/* Tracks work that may still be running, for tensors and events. Those outlive contexts and
 * streams, so any thread may call the slots that take no queue. */
typedef struct ndmi_tracker {
    /* Adds all that the queue's stream holds so far to the device's marked work. */
    void (*mark)(ndmi_queue *queue);
    /* Clears `*idle` if marked work is unfinished on return. No wait harms a capture. */
    ndm_status (*settle)(int32_t device, ndmi_wait_mode mode, bool *idle);
    /* These two take effect after the marked work, without waiting for it. */
    ndm_status (*order_stream)(int32_t device, void *stream);
    void (*retire)(int32_t device, void *memory, int64_t bytes);

    /* False if no context was ever opened there, so that there is nothing to wait for. */
    bool (*was_opened)(int32_t device);
    /* False if `retire` has to wait for the whole device. */
    bool (*retires_at_once)(int32_t device);
    /* Before a tensor is allocated: if much has been retired, lets the stream reuse it. */
    void (*reuse_retired)(ndmi_queue *queue);
    /* After a wait: gives back the retired memory that is too much to keep. */
    void (*shed_retired)(ndmi_queue *queue);

    ndm_status (*record_event)(ndmi_queue *queue, ndm_event *event);
    ndm_status (*order_event)(ndmi_queue *queue, const ndm_event *event);
    ndm_status (*settle_event)(const ndm_event *event, bool waits, bool *done);
    void (*free_event)(ndm_event *event);
} ndmi_tracker;

/* Slots that fail set the error message. From `locate` on, they are called between `enter` and
 * `leave`, and what they do happens in the order of queue->stream. */
struct ndmi_backend {
    const char *name;
    int32_t memory;                  /* the label of what `alloc` gives */
    const char *const *kernel_names; /* ends with NULL */
    uint64_t optional_kernels;       /* bit k: other routes can do the work of kernel k */
    const ndmi_tracker *tracker;     /* NULL if work never outlasts its call */

    ndm_status (*count_devices)(int32_t *count);
    int32_t (*current_device)(void); /* after count_devices; without this slot, 0 */
    ndm_status (*describe)(int32_t device, char *text, size_t size);
    /* As in "0000:3b:00.0". Without this slot, a backend has no ":near". */
    ndm_status (*pci_address)(int32_t device, char *text, size_t size);
    /* These two are the host's. The first gives the most threads that a queue will use. The second
     * gives the CPUs that the threads may run on, for the caller to free; or NULL. */
    int (*max_threads)(const ndmi_queue *queue);
    struct hwloc_bitmap_s *(*usable_cpus)(struct hwloc_topology *topology);
    ndm_status (*open)(ndmi_queue **queue, int32_t device);
    void (*close)(ndmi_queue *queue);

    /* Makes the device current on this thread, and puts back what was. */
    ndm_status (*enter)(ndmi_queue *queue, ndmi_visit_state *saved);
    void (*leave)(ndmi_queue *queue, const ndmi_visit_state *saved);

    /* Where the byte at `address` lies, and for NDMI_DEVICE on which device. It counts as pinned
     * only if one registration covers `bytes` from there. */
    ndm_status (*locate)(ndmi_queue *queue, const void *address, int64_t bytes, ndmi_place *place,
                         int32_t *device);
    bool (*is_capturing)(ndmi_queue *queue);
    ndm_status (*wait)(ndmi_queue *queue);
    ndm_status (*poll)(ndmi_queue *queue, bool *idle);
    ndm_status (*alloc)(ndmi_queue *queue, int64_t bytes, void **memory);
    void (*release)(ndmi_queue *queue, void *memory);

    ndm_status (*trim)(ndmi_queue *queue); /* gives back what it keeps between calls */

    /* These five are NULL if the backend's memory is the host's. `transfer` moves a run of bytes
     * between pinned memory and the device, either way. A fence stands where it was last set, and
     * one that never was needs no waiting. Pinning takes effect at once. */
    ndm_status (*pin)(ndmi_queue *queue, void *memory, int64_t bytes);
    ndm_status (*unpin)(ndmi_queue *queue, void *memory);
    ndm_status (*transfer)(ndmi_queue *queue, void *dst, const void *src, int64_t bytes);
    ndm_status (*set_fence)(ndmi_queue *queue, int fence);
    ndm_status (*await_fence)(ndmi_queue *queue, int fence);

    /* These may rewrite the plan. On any failure but NDM_ERR_DEVICE they have written nothing. A
     * bad index is no failure here: it is kept for `take_fault`. */
    ndm_status (*copy)(ndmi_queue *queue, ndmi_copy_plan *plan);
    ndm_status (*copy_many)(ndmi_queue *queue, ndmi_copy_plan *plans, int count); /* optional */
    ndm_status (*index)(ndmi_queue *queue, ndmi_index_plan *plan);
    ndm_status (*nonzero)(ndmi_queue *queue, const ndmi_nonzero_plan *plan);
    ndm_status (*dot)(ndmi_queue *queue, const ndmi_dot_plan *plan);
    ndm_status (*scale)(ndmi_queue *queue, ndmi_scale_plan *plan); /* takes no scratch */
    ndm_status (*inspect)(ndmi_queue *queue, ndmi_inspection_plan *plan);

    /* Whether `scale` should get this plan of NDMI_QUANTIZE. If not, it gets the work in passes. It
     * takes blocks of one value in any case. */
    bool (*holds_blocks)(const ndmi_queue *queue, const ndmi_scale_plan *plan);

    /* For a plain plan: the bytes of plan->scratch with which `index` cannot fail for want of
     * memory. */
    ndm_status (*index_scratch)(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes);

    /* After `wait`: gives and forgets the earliest bad index among the deferred calls, or among
     * the others. */
    bool (*take_fault)(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault);
    /* Whether a deferred call has met one so far. Needs neither `wait` nor `enter`. */
    bool (*has_deferred_fault)(const ndmi_queue *queue);
};

/* Only the registry and the backends themselves use these names. */
extern const ndmi_backend ndmi_cpu_backend, ndmi_cuda_backend;

/* From the user's allocator, or else the backend's. */
ndm_status ndmi_take_scratch(ndmi_queue *queue, int64_t bytes, void **memory);
void ndmi_return_scratch(ndmi_queue *queue, void *memory, int64_t bytes);

/* For scratch that only saves time. NULL, with no error message, if there is none. */
void *ndmi_try_scratch(ndmi_queue *queue, int64_t bytes);

/* Backends call this for each kernel that they start. */
static inline void ndmi_note_kernel(ndmi_queue *queue, int kernel)
{
    queue->last_kernel = kernel;
    queue->kernel_uses[kernel]++;
}

/* The tracker for memory that is not the host's, or NULL in a build with no such backend. */
const ndmi_tracker *ndmi_device_tracker(void);

/* The backend that works on host memory. */
const ndmi_backend *ndmi_host_backend(void);

/* Applies NDM_ROUTES_OFF to a queue that has been opened. */
ndm_status ndmi_turn_routes_off(ndmi_queue *queue);

/* Opens the queue that a backend string names; see ndm_open. */
ndm_status ndmi_open_queue(ndmi_queue **queue, const char *spec);

#endif
