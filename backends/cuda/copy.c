/* Chooses the kernel for a copy. */
#include "backends/cuda/queue.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

#include <string.h>

enum {
    /* Below this many elements the launch is the cost, so planning a tile would only add to it. */
    SMALL_COPY = 1 << 14,
    /* Rows shorter than this, in bytes, are better gathered into longer runs by a tile. */
    LONG_ROW = 1024,
    LONG_ALIGNED_ROW = 256,
    /* Rows shorter than this, in bytes, hold few whole vectors. */
    LONG_FILL_ROW = 32
};

/* The bits that the start of a role's rows may have. */
static uint64_t row_bits(const ndmi_copy_plan *plan, int role)
{
    return ndmi_base_bits(plan, role, role == NDMI_DST ? plan->dst : plan->src) |
           ndmi_layout_stride_bits(&plan->layout, role, 1);
}

/* Only a complex number can lack this. */
static bool elements_are_aligned(const ndmi_copy_plan *plan)
{
    return (uintptr_t)plan->dst % (uintptr_t)ndmi_width(plan->cast.to) == 0 &&
           (plan->host_value || (uintptr_t)plan->src % (uintptr_t)ndmi_width(plan->cast.from) == 0);
}

static ndm_status copy_elements(ndmi_queue *queue, const ndmi_copy_plan *plan,
                                const ndmi_shift *shift)
{
    ndmi_elements_job job;
    job.shift = shift;
    job.dst = plan->dst;
    job.src = plan->src;
    job.cast = plan->cast;
    NDMI_TRY(ndmi_cuda_copy_nest(&job.nest, &plan->layout));
    return ndmi_cuda_launched(queue, NDMI_CUDA_ELEMENTS, ndmi_launch_elements(&job, queue->stream));
}

static ndm_status copy_dense(ndmi_queue *queue, const ndmi_copy_plan *plan, const ndmi_shift *shift)
{
    ndmi_dense_job job = {plan->dst, plan->src, shift, plan->layout.axis[0].extent, plan->cast};
    return ndmi_cuda_launched(queue, NDMI_CUDA_DENSE, ndmi_launch_dense(&job, queue->stream));
}

static ndm_status copy_rows(ndmi_queue *queue, ndmi_copy_plan *plan, const ndmi_shift *shift,
                            int vector_length)
{
    ndmi_rows_job job;
    job.shift = shift;
    job.dst = plan->dst;
    job.src = plan->src;
    ndmi_plan_source_span(plan, &job.src_begin, &job.src_end);
    job.row_length = plan->layout.axis[0].extent;
    job.cast = plan->cast;
    ndmi_cuda_count_row_vectors(&plan->layout, plan->dst,
                                (int64_t)ndmi_base_bits(plan, NDMI_DST, NULL),
                                ndmi_width(plan->cast.to), vector_length);
    NDMI_TRY(ndmi_cuda_copy_nest(&job.nest, &plan->layout));
    return ndmi_cuda_launched(queue, NDMI_CUDA_ROWS, ndmi_launch_rows(&job, queue->stream));
}

/* A value on the device that needs a cast is cast once, into the destination's first element. The
 * fill reads it there, and writes it again with the same bits. */
static ndm_status cast_value_in_place(ndmi_queue *queue, const ndmi_copy_plan *plan)
{
    ndmi_copy_plan first = {plan->dst, plan->src, plan->cast, .layout = {1, {{.extent = 1}}}};
    return copy_elements(queue, &first, NULL);
}

static ndm_status fill(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    int width = ndmi_width(plan->cast.to);
    const ndmi_axis *row = &plan->layout.axis[0];
    bool rows = row->stride[NDMI_DST] == width && row->extent * width >= LONG_FILL_ROW &&
                elements_are_aligned(plan);
    ndmi_fill_job job;
    job.dst = plan->dst;
    job.dtype = plan->cast.to;
    job.device_value = plan->host_value ? NULL : plan->src;
    job.value[0] = job.value[1] = 0;
    job.row_length = rows ? row->extent : 0;
    if (rows)
        ndmi_cuda_count_row_vectors(&plan->layout, plan->dst, 0, width, 16 / width);
    NDMI_TRY(ndmi_cuda_copy_nest(&job.nest, &plan->layout));
    if (plan->host_value) {
        memcpy(job.value, plan->src, (size_t)width);
    } else if (plan->cast.from != plan->cast.to) {
        NDMI_TRY(cast_value_in_place(queue, plan));
        job.device_value = plan->dst;
    }
    return ndmi_cuda_launched(queue, rows ? NDMI_CUDA_FILL_ROWS : NDMI_CUDA_FILL_ELEMENTS,
                              ndmi_launch_fill(&job, queue->stream));
}

/* Whether rows can go straight through registers. Short ones waste the sectors at their ends,
 * unless they are made of whole sectors. */
static bool rows_are_efficient(const ndmi_copy_plan *plan)
{
    const ndmi_layout *layout = &plan->layout;
    int64_t src_bytes = layout->axis[0].extent * ndmi_width(plan->cast.from);
    int64_t dst_bytes = layout->axis[0].extent * ndmi_width(plan->cast.to);
    uint64_t bits = row_bits(plan, NDMI_SRC) | (uint64_t)src_bytes | row_bits(plan, NDMI_DST) |
                    (uint64_t)dst_bytes;
    return layout->rank == 1 ||
           ndmi_min(src_bytes, dst_bytes) >= (bits % 64 ? LONG_ROW : LONG_ALIGNED_ROW);
}

static ndm_status copy_through_shared_memory(ndmi_queue *queue, const ndmi_copy_plan *plan,
                                             const ndmi_shift *shift)
{
    ndmi_sheet_job sheets;
    ndmi_tile_job tiles;
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)queue;
    int64_t cost = ndmi_recall_tiles(cuda->tile_memo, &tiles, plan, cuda->multiprocessors);
    tiles.shift = sheets.shift = shift;
    if (ndmi_tiles_are_slow(cost) && ndmi_plan_sheets(&sheets, plan))
        return ndmi_cuda_launched(queue, NDMI_CUDA_SHEETS,
                                  ndmi_launch_sheets(&sheets, queue->stream));
    if (cost == 0)
        return copy_elements(queue, plan, shift);
    return ndmi_cuda_launched(queue, tiles.src_step ? NDMI_CUDA_STEPPED_TILES : NDMI_CUDA_TILES,
                              ndmi_launch_tiles(&tiles, queue->stream));
}

static ndm_status choose_kernel(ndmi_queue *queue, ndmi_copy_plan *plan, const ndmi_shift *shift)
{
    const ndmi_layout *layout = &plan->layout;
    ndmi_choose_unit(&plan->layout, &plan->cast,
                     ndmi_base_bits(plan, NDMI_DST, plan->dst) |
                         ndmi_base_bits(plan, NDMI_SRC, plan->src));
    if (!elements_are_aligned(plan))
        return copy_elements(queue, plan, shift);

    int src_width = ndmi_width(plan->cast.from), dst_width = ndmi_width(plan->cast.to);
    if (layout->axis[0].stride[NDMI_DST] == dst_width &&
        layout->axis[0].stride[NDMI_SRC] == src_width) {
        int length = NDMI_VECTOR(src_width, dst_width);
        if (layout->rank == 1 && row_bits(plan, NDMI_DST) % NDMI_SECTOR == 0 &&
            row_bits(plan, NDMI_SRC) % (uint64_t)(length * src_width) == 0)
            return copy_dense(queue, plan, shift);
        if (rows_are_efficient(plan))
            return copy_rows(queue, plan, shift, length);
    }
    return ndmi_layout_count(layout) < SMALL_COPY ? copy_elements(queue, plan, shift)
                                                  : copy_through_shared_memory(queue, plan, shift);
}

/* One thread turns the starts into a shift, and the copy is planned for any that they can give. */
static ndm_status copy_window(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    const ndmi_window *window = plan->window;
    ndmi_index_rule rule = {.extent = 1, .mode = window->start->rule.mode};
    ndmi_window_job job = {plan->shift, ndmi_cuda_fault_log(queue, window->deferred, &rule),
                           *window};
    NDMI_TRY(ndmi_cuda_launched(queue, NDMI_CUDA_WINDOW, ndmi_launch_window(&job, queue->stream)));
    return choose_kernel(queue, plan, plan->shift);
}

/* Pinned memory may be misaligned, and then moves in narrower units. */
static bool is_large_fill(const ndmi_copy_plan *plan)
{
    return ndmi_plan_is_fill(plan) && ndmi_layout_count(&plan->layout) >= SMALL_COPY &&
           (uintptr_t)plan->dst % (uintptr_t)ndmi_width(ndmi_part(plan->cast.to)) == 0 &&
           (uintptr_t)plan->src % (uintptr_t)ndmi_width(ndmi_part(plan->cast.from)) == 0;
}

ndm_status ndmi_cuda_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    if (plan->window)
        return copy_window(queue, plan);
    return plan->host_value || is_large_fill(plan) ? fill(queue, plan)
                                                   : choose_kernel(queue, plan, NULL);
}
