#include "src/runtime/dispatch.h"

#include "src/core/arith.h"
#include "src/core/error.h"

#include <stdio.h>

/* Made before the call, since a backend may rewrite the plan. */
typedef struct description {
    char text[1024];
} description;

/* Slowest axis first, as users write shapes. A role of NDMI_ROLES gives the extents. */
static ndmi_shape_text by_axis(const ndmi_layout *layout, int role)
{
    int64_t numbers[NDM_MAX_RANK];
    for (int k = 0; k < layout->rank; k++)
        numbers[layout->rank - 1 - k] =
            role == NDMI_ROLES ? layout->axis[k].extent : layout->axis[k].stride[role];
    return ndmi_format_shape(layout->rank, numbers);
}

static void describe(description *out, ndmi_cast cast, const char *what, const ndmi_layout *layout)
{
    snprintf(out->text, sizeof out->text, "%s to %s, %s %s, byte strides dst %s src %s",
             ndm_dtype_name(cast.from), ndm_dtype_name(cast.to), what,
             by_axis(layout, NDMI_ROLES).text, by_axis(layout, NDMI_DST).text,
             by_axis(layout, NDMI_SRC).text);
}

static ndm_status logged(const ndmi_queue *queue, ndm_status status, const description *work)
{
    if (queue->logs && status == NDM_OK)
        fprintf(stderr, "ndmove: %s: %s\n", queue->backend->kernel_names[queue->last_kernel],
                work->text);
    return status;
}

ndm_status ndmi_dispatch_transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes)
{
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "%" PRId64 " contiguous bytes", bytes);
    return logged(queue, queue->backend->transfer(queue, dst, src, bytes), &work);
}

ndm_status ndmi_dispatch_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    description work;
    if (queue->logs)
        describe(&work, plan->cast, "shape", &plan->layout);
    return logged(queue, queue->backend->copy(queue, plan), &work);
}

ndm_status ndmi_dispatch_copies(ndmi_queue *queue, ndmi_copy_plan *plans, int count)
{
    if (count < 2 || !queue->backend->copy_many) {
        for (int k = 0; k < count; k++)
            NDMI_TRY(ndmi_dispatch_copy(queue, &plans[k]));
        return NDM_OK;
    }
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "%d boxes", count);
    return logged(queue, queue->backend->copy_many(queue, plans, count), &work);
}

static ndm_status dispatch_unpacked(ndmi_queue *queue, ndmi_index_plan *plan)
{
    description work;
    if (queue->logs) {
        char what[48] = "shape";
        if (plan->fusion)
            snprintf(what, sizeof what, "%" PRId64 " entries with rows of", plan->fusion->entries);
        describe(&work, plan->cast, what, &plan->loop);
    }
    return logged(queue, queue->backend->index(queue, plan), &work);
}

/* One allocation holds a packed strip and what the backend needs for it, so that no strip can fail
 * after another has written. Leaves `done` false, with nothing queued, if there is no memory. */
static ndm_status dispatch_strips(ndmi_queue *queue, const ndmi_packing *packing, bool *done)
{
    int64_t count = ndmi_layout_count(&packing->strips);
    int64_t packed = ndmi_round_up(packing->bytes, NDMI_SCRATCH_ALIGNMENT), bytes = packed;
    ndmi_copy_plan copy;
    ndmi_index_plan move;
    for (int64_t number = 0; number < count; number++) {
        int64_t needed = 0;
        ndmi_plan_strip(&copy, &move, packing, number, packing->whole->dst); /* any address */
        NDMI_TRY(queue->backend->index_scratch(queue, &move, &needed));
        bytes = ndmi_max(bytes, packed + ndmi_min(needed, INT64_MAX - packed));
    }
    char *memory = ndmi_try_scratch(queue, bytes);
    if (!(*done = memory != NULL))
        return NDM_OK;
    ndm_status status = NDM_OK;
    for (int64_t number = 0; number < count && status == NDM_OK; number++) {
        ndmi_plan_strip(&copy, &move, packing, number, memory);
        move.scratch = memory + packed;
        status = ndmi_dispatch_copy(queue, &copy);
        if (status == NDM_OK)
            status = dispatch_unpacked(queue, &move);
    }
    ndmi_return_scratch(queue, memory, bytes);
    return status;
}

/* Out of line, so that its plans are off the stack under a fused move, which needs the room. */
static __attribute__((noinline)) ndm_status try_packing(ndmi_queue *queue,
                                                        const ndmi_index_plan *plan, bool *done)
{
    ndmi_packing packing;
    /* A captured gather takes no scratch: a graph that allocates cannot be cloned or embedded. */
    if (ndmi_plan_packing(&packing, plan, &queue->packing) &&
        (ndmi_scatters(plan) || !queue->backend->is_capturing(queue)))
        return dispatch_strips(queue, &packing, done);
    return NDM_OK;
}

ndm_status ndmi_dispatch_index(ndmi_queue *queue, ndmi_index_plan *plan)
{
    bool done = false;
    NDMI_TRY(try_packing(queue, plan, &done));
    return done ? NDM_OK : dispatch_unpacked(queue, plan);
}

ndm_status ndmi_dispatch_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan)
{
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "mask %s", by_axis(&plan->layout, NDMI_ROLES).text);
    return logged(queue, queue->backend->nonzero(queue, plan), &work);
}

ndm_status ndmi_dispatch_dot(ndmi_queue *queue, const ndmi_dot_plan *plan)
{
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "%s, %" PRId64 " products of length %" PRId64,
                 ndm_dtype_name(plan->cast.from), plan->entries * plan->heads, plan->length);
    return logged(queue, queue->backend->dot(queue, plan), &work);
}

ndm_status ndmi_dispatch_scale(ndmi_queue *queue, ndmi_scale_plan *plan)
{
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "from %s, %s blocks of %s",
                 ndm_dtype_name(plan->scaling.operand[NDMI_SRC].dtype),
                 by_axis(&plan->grid, NDMI_ROLES).text, by_axis(&plan->block, NDMI_ROLES).text);
    return logged(queue, queue->backend->scale(queue, plan), &work);
}

ndm_status ndmi_dispatch_inspection(ndmi_queue *queue, ndmi_inspection_plan *plan)
{
    description work;
    if (queue->logs)
        snprintf(work.text, sizeof work.text, "shape %s, byte strides %s",
                 by_axis(&plan->layout, NDMI_ROLES).text, by_axis(&plan->layout, NDMI_DST).text);
    return logged(queue, queue->backend->inspect(queue, plan), &work);
}
