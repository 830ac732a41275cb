/* How the parts of the late backend call each other. */
#ifndef LATE_DEVICE_H
#define LATE_DEVICE_H

#include "src/runtime/backend.h"
#include "tests/late/late.h"

typedef struct late_fence {
    void *stream;
    int64_t steps; /* that the stream had been given */
} late_fence;

typedef struct late_queue {
    ndmi_queue base;
    ndmi_queue *cpu; /* does the work */
    late_fence fences[NDMI_FENCES];
    bool has_fault[2]; /* both by whether the call was deferred */
    ndmi_index_fault fault[2];
} late_queue;

/* One step of a stream. It points to nothing of the caller's but the operands' memory. */
typedef struct late_step {
    struct late_step *next;
    late_queue *queue;
    enum {
        STEP_COPY,
        STEP_INDEX,
        STEP_NONZERO,
        STEP_DOT,
        STEP_SCALE,
        STEP_INSPECT,
        STEP_FREE
    } kind;
    union {
        ndmi_copy_plan copy; /* also a transfer, as a copy of bytes */
        ndmi_index_plan index;
        ndmi_nonzero_plan nonzero;
        ndmi_dot_plan dot;
        ndmi_scale_plan scale;
        ndmi_inspection_plan inspection;
        void *freed;
    };
    ndmi_fusion fusion; /* in place of index.fusion */
    bool has_window;
    ndmi_window window;
    _Alignas(NDMI_MAX_WIDTH) char value[NDMI_MAX_WIDTH];
} late_step;

/* Keeps the first broken rule for the audit, and gives NDM_ERR_DEVICE. */
ndm_status late_broken(const char *rule);

/* stream.c */
bool late_is_capturing(void *stream);
void late_enqueue(void *stream, const late_step *step);
late_fence late_mark(void *stream);
void late_run_until(late_fence fence);
void late_run_everything(void);
void late_forget_graph(void);

/* work.c: `late_check` holds a step to the rules when it is queued. */
ndm_status late_check(const late_step *step);
void late_carry_out(late_step *step);

/* memory.c. Device memory that is released stays usable by earlier steps, until it is destroyed. */
ndmi_place late_locate(const void *address, int64_t bytes, bool even_if_released);
ndm_status late_pin(void *memory, int64_t bytes);
ndm_status late_unpin(void *memory);
void late_destroy(void *memory);
void late_destroy_graph_memory(void);
void late_expose_memory(bool exposed);
bool late_forget_memory(void); /* false if any had leaked */

#endif
