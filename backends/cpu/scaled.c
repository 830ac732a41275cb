/* Runs scaled casts. */
#include "backends/cpu/cpu.h"
#include "kernels/cpu/scaled/tiles.h"
#include "src/core/arith.h"

static int64_t touched_bytes(const ndmi_scale_plan *plan)
{
    return ndmi_product(ndmi_layout_count(&plan->block) * ndmi_layout_count(&plan->grid),
                        (int64_t)sizeof(float) << plan->scaling.has_pairs);
}

/* One thread takes a group of blocks, so a few large ones would leave the others idle. */
bool ndmi_cpu_holds_blocks(const ndmi_queue *queue, const ndmi_scale_plan *plan)
{
    int64_t threads = ndmi_cpu_most_threads_for(queue, touched_bytes(plan));
    if (threads == 1)
        return true;
    ndmi_scaled_tiles tiles;
    tiles.scaling = &plan->scaling;
    ndmi_cpu_plan_scaled_tiles(&tiles, plan);
    return tiles.parts == 1 || tiles.groups >= 2 * threads;
}

ndm_status ndmi_cpu_scale_blocks(ndmi_queue *queue, ndmi_scale_plan *plan)
{
    ndmi_scaled_tiles tiles;
    tiles.scaling = &plan->scaling;
    tiles.simd = ((const ndmi_cpu_queue *)queue)->simd;
    ndmi_cpu_plan_scaled_tiles(&tiles, plan);
    ndmi_note_kernel(queue, NDMI_CPU_SCALED);
    ndmi_cpu_run(queue, tiles.simd->scale_tiles, &tiles,
                 tiles.groups * (plan->scaling.action == NDMI_QUANTIZE ? 1 : tiles.parts),
                 ndmi_cpu_threads_for(queue, touched_bytes(plan)));
    return NDM_OK;
}
