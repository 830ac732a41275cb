/* Chooses the kernel for a copy. */
#include "backends/cpu/cpu.h"
#include "kernels/cpu/copy/bands.h"
#include "src/core/arith.h"

enum {
    LONG_LINE = 256, /* bytes that memory gives at nearly its full rate */
    MIN_TILED = 1024 /* cells that pay for planning tiles */
};

static void fill(ndmi_queue *queue, const ndmi_copy_params *params, ndmi_copy_plan *plan,
                 int threads)
{
    _Alignas(NDMI_MAX_WIDTH) char value[NDMI_MAX_WIDTH];
    ndmi_copy_plan first;
    first.dst = value;
    first.src = plan->src;
    first.layout.rank = 1;
    first.layout.axis[0] = (ndmi_axis){.extent = 1};
    ndmi_cpu_run(queue, ndmi_cpu_copy_lines, &(ndmi_copy_params){&first, params->mover, NDMI_SMALL},
                 1, 1);

    ndmi_note_kernel(queue, NDMI_CPU_FILL);
    plan->src = value;
    plan->cast.from = plan->cast.to;
    ndmi_copy_params spread = {plan, ndmi_make_mover(params->mover.simd, plan->cast),
                               params->scale};
    ndmi_cpu_run(queue, ndmi_cpu_copy_lines, &spread, ndmi_layout_count(&plan->layout), threads);
    plan->src = first.src;
}

/* Whether lines along the destination would be tiny, or would waste the source's cache lines. */
static bool wants_tiles(const ndmi_copy_params *params)
{
    const ndmi_layout *layout = &params->plan->layout;
    const ndmi_axis *line = &layout->axis[0];
    if (layout->rank == 1 || params->mover.src_width >= LONG_LINE ||
        ndmi_layout_count(layout) < MIN_TILED)
        return false;
    for (int k = 1; k < layout->rank; k++) {
        int64_t stride = ndmi_abs(layout->axis[k].stride[NDMI_SRC]);
        if (stride != 0 && stride < ndmi_abs(line->stride[NDMI_SRC]))
            return true;
    }
    return line->extent * params->mover.dst_width < NDMI_CACHE_LINE;
}

/* Streamed cells of whole cache lines cost the same in any order, which reads do not. */
static bool may_write_in_any_order(const ndmi_copy_params *params)
{
    uint64_t bits = (uintptr_t)params->plan->dst | (uint64_t)params->mover.dst_width |
                    ndmi_layout_stride_bits(&params->plan->layout, NDMI_DST, 0);
    return params->scale == NDMI_HUGE && params->mover.simd->stream &&
           params->mover.dst_width >= LONG_LINE && bits % NDMI_CACHE_LINE == 0;
}

/* Bands beat tiles on Intel's processors, and lose on AMD's. With no cache, any takes them, so that
 * any can test them. */
static bool favours_bands(const ndmi_cpu_queue *cpu)
{
#ifdef __x86_64__
    if (__builtin_cpu_is("intel"))
        return true;
#endif
    return cpu->cache_bytes == 0;
}

/* Returns false, with nothing done, if bands do not suit the copy or have no memory. */
static bool copy_bands(ndmi_queue *queue, const ndmi_copy_params *params, int threads)
{
    ndmi_band_params bands;
    int64_t bytes = threads * (int64_t)sizeof *bands.by_worker;
    if (!favours_bands((ndmi_cpu_queue *)queue) || !ndmi_cpu_plan_bands(&bands, params))
        return false;
    bands.by_worker = ndmi_try_scratch(queue, bytes);
    if (!bands.by_worker)
        return false;
    ndmi_note_kernel(queue, NDMI_CPU_BANDS);
    ndmi_cpu_run(queue, params->mover.simd->copy_bands, &bands,
                 bands.bands * bands.strips * ndmi_layout_count(&bands.matrices), threads);
    ndmi_return_scratch(queue, bands.by_worker, bytes);
    return true;
}

/* Returns false, with nothing done, if there is no memory for the buffers. */
static bool copy_tiles(ndmi_queue *queue, const ndmi_copy_params *params, int threads)
{
    int64_t head = ndmi_round_up(sizeof(ndmi_tile_params), NDMI_CACHE_LINE);
    int64_t bytes = head + threads * (int64_t)sizeof(ndmi_tile_buffers);
    ndmi_tile_params *tiles = ndmi_try_scratch(queue, bytes);
    if (!tiles)
        return false;
    ndmi_note_kernel(queue, NDMI_CPU_TILES);
    tiles->buffers = (void *)((char *)tiles + head);
    tiles->copy = *params;
    ndmi_cpu_plan_tiles(tiles);
    ndmi_cpu_run(queue, params->mover.simd->copy_tiles, tiles, ndmi_layout_count(&tiles->grid),
                 threads);
    ndmi_return_scratch(queue, tiles, bytes);
    return true;
}

ndm_status ndmi_cpu_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    ndmi_cpu_queue *cpu = (ndmi_cpu_queue *)queue;
    int64_t count = ndmi_layout_count(&plan->layout);
    int64_t written = ndmi_product(count, ndmi_width(plan->cast.to));
    int64_t touched = ndmi_max(written, ndmi_product(count, ndmi_width(plan->cast.from)));
    int threads = ndmi_cpu_threads_for(queue, touched);
    ndmi_copy_params params = {
        plan, ndmi_make_mover(cpu->simd, plan->cast),
        ndmi_cpu_scale(cpu, touched, ndmi_product(written, plan->siblings + 1))};
    if (ndmi_plan_is_fill(plan)) {
        fill(queue, &params, plan, threads);
        return NDM_OK;
    }
    ndmi_widen_cell(&params.mover, &plan->layout, NDMI_WIDEST_CELL);
    ndmi_swizzle_params swizzle;
    if (ndmi_cpu_plan_swizzle(&swizzle, &params)) {
        ndmi_note_kernel(queue, NDMI_CPU_LINES);
        ndmi_cpu_run(queue, ndmi_cpu_copy_swizzled, &swizzle, ndmi_layout_count(&swizzle.layout),
                     threads);
    } else if (ndmi_cpu_is_square(&params)) {
        ndmi_note_kernel(queue, NDMI_CPU_SQUARE);
        ndmi_cpu_run(queue, ndmi_cpu_copy_square, &params, 1, 1);
    } else if (!wants_tiles(&params) ||
               !(copy_bands(queue, &params, threads) || copy_tiles(queue, &params, threads))) {
        ndmi_note_kernel(queue, NDMI_CPU_LINES);
        if (may_write_in_any_order(&params))
            ndmi_layout_sort(&plan->layout, NDMI_SRC);
        ndmi_cpu_run(queue, ndmi_cpu_copy_lines, &params, ndmi_layout_count(&plan->layout),
                     threads);
    }
    return NDM_OK;
}
