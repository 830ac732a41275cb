/* Runs comparisons and digests. */
#include "kernels/cpu/inspect/inspect.h"
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"

enum {
    MIN_PACKED = 64 << 10, /* bytes; the cache holds fewer in any order */
    STRIP_BYTES = 8 << 20
};

static void inspect(ndmi_queue *queue, const ndmi_inspection_plan *plan, int64_t first)
{
    ndmi_cpu_inspection params = {plan, ((const ndmi_cpu_queue *)queue)->simd, first};
    int64_t count = ndmi_layout_count(&plan->layout);
    ndmi_note_kernel(queue, plan->b ? NDMI_CPU_COMPARE : NDMI_CPU_DIGEST);
    ndmi_cpu_run(queue, plan->b ? ndmi_cpu_compare : ndmi_cpu_digest, &params,
                 plan->b ? count : ndmi_ceil_div(count, NDMI_LEAF_BYTES),
                 ndmi_cpu_threads_for(queue, count * plan->format.width));
}

/* Whether a walk would take a little of one cache line after another, and come back for the rest.
 */
static bool is_transposed(const ndmi_layout *layout, int role)
{
    int64_t farthest = 0;
    for (const ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
        int64_t stride = ndmi_abs(axis->stride[role]);
        if (stride != 0 && stride < NDMI_CACHE_LINE && farthest >= NDMI_CACHE_LINE)
            return true;
        farthest = ndmi_max(farthest, stride);
    }
    return false;
}

/* Copies one operand to `packed` in the order of the layout, and makes the plan read it there. */
static void pack(ndmi_queue *queue, ndmi_inspection_plan *plan, int role, char *packed)
{
    const char **operand = role == NDMI_SRC ? &plan->b : &plan->a;
    int32_t dtype = ndmi_unit_dtype(plan->format.width);
    ndmi_copy_plan copy;
    ndmi_start_copy(&copy, packed, *operand, (ndmi_cast){dtype, dtype});
    int64_t stride = plan->format.width;
    for (ndmi_axis *axis = plan->layout.axis; axis < plan->layout.axis + plan->layout.rank;
         stride *= axis++->extent) {
        ndmi_layout_push(&copy.layout, (ndmi_axis){axis->extent, {stride, axis->stride[role]}});
        axis->stride[role] = stride;
    }
    ndmi_settle_copy(&copy);
    ndmi_cpu_copy(queue, &copy);
    ndmi_layout_merge(&plan->layout);
    *operand = packed;
}

/* A transposed operand is packed first, in strips of its slowest axis that are whole leaves. */
ndm_status ndmi_cpu_inspect(ndmi_queue *queue, ndmi_inspection_plan *plan)
{
    int role = plan->b ? NDMI_SRC : NDMI_DST, last = plan->layout.rank - 1;
    const ndmi_axis slowest = plan->layout.axis[last];
    int64_t bytes = ndmi_layout_count(&plan->layout) * plan->format.width,
            slice = bytes / slowest.extent;
    int64_t slices =
        ndmi_min(ndmi_round_up(STRIP_BYTES / slice + 1, NDMI_LEAF_BYTES), slowest.extent);
    char *packed = bytes >= MIN_PACKED && is_transposed(&plan->layout, role)
                       ? ndmi_try_scratch(queue, slices * slice)
                       : NULL;
    if (!packed) {
        inspect(queue, plan, 0);
        return NDM_OK;
    }
    for (int64_t done = 0; done < slowest.extent; done += slices) {
        ndmi_inspection_plan strip = *plan;
        strip.layout.axis[last].extent = ndmi_min(slices, slowest.extent - done);
        strip.a += done * slowest.stride[NDMI_DST];
        strip.b = plan->b ? plan->b + done * slowest.stride[NDMI_SRC] : NULL;
        pack(queue, &strip, role, packed);
        inspect(queue, &strip,
                plan->b ? done * slowest.stride[NDMI_POSITION] : done * slice / NDMI_LEAF_BYTES);
    }
    ndmi_return_scratch(queue, packed, slices * slice);
    return NDM_OK;
}
