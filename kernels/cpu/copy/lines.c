/* Copies and fills whose operands share their fastest axis, line by line.
 *
 *     dst[r, :] = cast(src[r, :])         as in (8192, 1001) out of (8192, 1024) */
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/copy/copy.h"

void ndmi_cpu_copy_lines(void *params, ndmi_share share)
{
    const ndmi_copy_params *copy = params;
    const ndmi_copy_plan *plan = copy->plan;
    ndmi_pipeline pipeline;
    ndmi_pipeline_start(&pipeline, &copy->mover, &plan->layout, copy->scale);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &plan->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk))
        ndmi_pipeline_add(&pipeline, plan->dst + walk.offset[NDMI_DST],
                          plan->src + walk.offset[NDMI_SRC], walk.length);
    ndmi_pipeline_finish(&pipeline);
}
