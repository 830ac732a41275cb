/* Chooses the kernel for a copy. */
#include "backends/cpu/cpu.h"
#include "kernels/cpu/line.h"
#include "src/arith.h"

static void fill(ndmi_queue *queue, ndmi_copy_plan *plan, int threads)
{
    _Alignas(NDMI_MAX_WIDTH) char value[NDMI_MAX_WIDTH];
    ndmi_copy_plan first;
    first.dst = value;
    first.src = plan->src;
    first.cast = plan->cast;
    first.layout.rank = 1;
    first.layout.axis[0] = (ndmi_axis){.extent = 1};
    ndmi_cpu_run(ndmi_cpu_copy_lines, &first, 1, 1);

    ndmi_note_kernel(queue, NDMI_CPU_FILL);
    plan->src = value;
    plan->cast.from = plan->cast.to;
    ndmi_cpu_run(ndmi_cpu_copy_lines, plan, ndmi_layout_count(&plan->layout), threads);
    plan->src = first.src;
}

/* The source's fastest axis, if walking the destination's would waste its cache lines; else 0. */
static int axis_to_block(const ndmi_layout *layout)
{
    enum { CACHE_LINE = 64, LEAST_EXTENT = 4 };
    int fastest = 0;
    if (ndmi_abs(layout->axis[0].stride[NDMI_SRC]) < CACHE_LINE)
        return 0;
    for (int k = 1; k < layout->rank; k++) {
        int64_t stride = ndmi_abs(layout->axis[k].stride[NDMI_SRC]);
        if (stride != 0 && stride < ndmi_abs(layout->axis[fastest].stride[NDMI_SRC]) &&
            layout->axis[k].extent >= LEAST_EXTENT)
            fastest = k;
    }
    return fastest;
}

ndm_status ndmi_cpu_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    int widest = (int)ndmi_max(ndmi_width(plan->cast.from), ndmi_width(plan->cast.to));
    int threads = ndmi_cpu_threads_for(ndmi_product(ndmi_layout_count(&plan->layout), widest));
    if (ndmi_plan_is_fill(plan)) {
        fill(queue, plan, threads);
        return NDM_OK;
    }
    ndmi_choose_unit(&plan->layout, &plan->cast, 0);
    int across = axis_to_block(&plan->layout);
    if (across) {
        ndmi_cpu_block_job job;
        ndmi_note_kernel(queue, NDMI_CPU_BLOCKS);
        ndmi_cpu_cut_blocks(&job, plan, across);
        ndmi_cpu_run(ndmi_cpu_copy_blocks, &job, ndmi_layout_count(&job.grid), threads);
    } else {
        ndmi_note_kernel(queue, NDMI_CPU_LINES);
        ndmi_cpu_run(ndmi_cpu_copy_lines, plan, ndmi_layout_count(&plan->layout), threads);
    }
    return NDM_OK;
}
