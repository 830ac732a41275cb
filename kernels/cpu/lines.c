/* Copies line by line, in the destination's order. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/copy.h"
#include "kernels/cpu/walk.h"

static void convey_lines(const ndmi_copy_job *job, ndmi_walk *walk)
{
    const ndmi_copy_plan *plan = job->plan;
    ndmi_conveyor conveyor;
    ndmi_conveyor_start_lines(&conveyor, &job->mover, &plan->layout, job->scale);
    for (; walk->length; ndmi_walk_next(walk))
        ndmi_conveyor_add(&conveyor, plan->dst + walk->offset[NDMI_DST],
                          plan->src + walk->offset[NDMI_SRC], walk->length);
    ndmi_conveyor_finish(&conveyor);
}

void ndmi_cpu_copy_lines(void *job, ndmi_share share)
{
    const ndmi_copy_job *copy = job;
    const ndmi_copy_plan *plan = copy->plan;
    ndmi_walk walk;
    ndmi_walk_start(&walk, &plan->layout, share.begin, share.end);
    if (copy->scale != NDMI_SMALL) {
        convey_lines(copy, &walk);
        return;
    }
    for (; walk.length; ndmi_walk_next(&walk))
        ndmi_move(&copy->mover, plan->dst + walk.offset[NDMI_DST], walk.step[NDMI_DST],
                  plan->src + walk.offset[NDMI_SRC], walk.step[NDMI_SRC], walk.length);
}
