/* Packs small copies into shared launches. A large one is worth a launch, and its own best kernel.
 */
#include "backends/cuda/queue.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

enum { LARGE_BOX = 1 << 18 /* items */ };

/* False if the copy does not fit in a box. */
static bool add_box(ndmi_batch_job *job, ndmi_copy_plan *plan)
{
    ndmi_batch_box *box = &job->box[job->count];
    ndmi_compact_nest nest;
    ndmi_choose_unit(&plan->layout, &plan->cast, (uintptr_t)plan->dst | (uintptr_t)plan->src);
    if (plan->layout.rank > NDMI_BATCH_AXES || !ndmi_cuda_compact_nest(&nest, &plan->layout) ||
        nest.count > LARGE_BOX)
        return false;
    *box = (ndmi_batch_box){plan->dst,
                            plan->src,
                            job->blocks,
                            (uint8_t)plan->cast.from,
                            (uint8_t)plan->cast.to,
                            {nest.count, nest.rank}};
    for (int k = 0; k < nest.rank; k++) {
        box->nest.axis[k].extent = nest.axis[k].extent;
        box->nest.axis[k].stride[NDMI_DST] = nest.axis[k].stride[NDMI_DST];
        box->nest.axis[k].stride[NDMI_SRC] = nest.axis[k].stride[NDMI_SRC];
    }
    job->count++;
    job->blocks += (uint32_t)ndmi_ceil_div(nest.count, NDMI_BATCH_BLOCK);
    job->casts |= box->from != box->to;
    return true;
}

static ndm_status flush(ndmi_queue *queue, ndmi_batch_job *job)
{
    if (job->count > 0)
        NDMI_TRY(ndmi_cuda_launched(queue, NDMI_CUDA_BATCH, ndmi_launch_batch(job, queue->stream)));
    job->count = 0;
    job->blocks = 0;
    job->casts = false;
    return NDM_OK;
}

ndm_status ndmi_cuda_copy_many(ndmi_queue *queue, ndmi_copy_plan *plans, int count)
{
    ndmi_batch_job job = {.saturate = plans->cast.saturate};
    for (int k = 0; k < count; k++) {
        if (!add_box(&job, &plans[k]))
            NDMI_TRY(ndmi_cuda_copy(queue, &plans[k]));
        if (job.count == NDMI_BATCH_BOXES)
            NDMI_TRY(flush(queue, &job));
    }
    return flush(queue, &job);
}
