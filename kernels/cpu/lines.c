/* Copies line by line. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/copy.h"
#include "kernels/cpu/walk.h"

void ndmi_cpu_copy_lines(void *job, ndmi_share share)
{
    const ndmi_copy_job *copy = job;
    const ndmi_copy_plan *plan = copy->plan;
    ndmi_conveyor conveyor;
    ndmi_conveyor_start(&conveyor, &copy->mover, &plan->layout, copy->scale);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &plan->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk))
        ndmi_conveyor_add(&conveyor, plan->dst + walk.offset[NDMI_DST],
                          plan->src + walk.offset[NDMI_SRC], walk.length);
    ndmi_conveyor_finish(&conveyor);
}
