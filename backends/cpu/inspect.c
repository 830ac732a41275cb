/* Runs comparisons and digests. */
#include "kernels/cpu/inspect/inspect.h"
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"

ndm_status ndmi_cpu_inspect(ndmi_queue *queue, ndmi_inspection_plan *plan)
{
    ndmi_cpu_inspection params = {plan, ((const ndmi_cpu_queue *)queue)->simd};
    int64_t count = ndmi_layout_count(&plan->layout);
    ndmi_note_kernel(queue, plan->b ? NDMI_CPU_COMPARE : NDMI_CPU_DIGEST);
    if (plan->b)
        ndmi_cpu_run(queue, ndmi_cpu_compare, &params, count,
                     ndmi_cpu_threads_for(queue, count * plan->format.width));
    else
        ndmi_cpu_run(queue, ndmi_cpu_digest, &params, ndmi_ceil_div(count, NDMI_LEAF_BYTES),
                     ndmi_cpu_threads_for(queue, count));
    return NDM_OK;
}
