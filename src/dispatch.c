#include "src/dispatch.h"

#include "src/error.h"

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

ndm_status ndmi_dispatch_read(ndmi_queue *queue, ndmi_read_plan *plan)
{
    description work;
    if (queue->logs)
        describe(&work, plan->io.cast, "shape", &plan->layout);
    return logged(queue, queue->backend->read(queue, plan), &work);
}

ndm_status ndmi_dispatch_write(ndmi_queue *queue, ndmi_write_plan *plan)
{
    description work;
    if (queue->logs)
        describe(&work, plan->io.cast, "shape", &plan->loop);
    return logged(queue, queue->backend->write(queue, plan), &work);
}
