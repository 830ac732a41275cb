/* Chooses the kernel for a copy or a fill, and packs small copies into batches. */
#include "backends/cuda/select/copy_tile.h"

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

static const ndmi_shift *shift_of(const ndmi_copy_plan *plan)
{
    return plan->window ? plan->shift : NULL;
}

/* Turns axis 0 from a row's elements into the vectors of the sectors that the row can touch. */
static void count_row_vectors(ndmi_copy_plan *plan, int64_t vector_length)
{
    int64_t width = ndmi_width(plan->cast.to);
    int64_t step = ndmi_alignment(ndmi_layout_stride_bits(&plan->layout, NDMI_DST, 1) |
                                      ndmi_base_bits(plan, NDMI_DST, NULL),
                                  NDMI_SECTOR);
    int64_t latest_start = NDMI_SECTOR - step + (int64_t)((uintptr_t)plan->dst % (uintptr_t)step);
    ndmi_axis *row = &plan->layout.axis[0];
    row->extent =
        ndmi_round_up(row->extent + latest_start / width, NDMI_SECTOR / width) / vector_length;
}

static bool has_few_elements(const ndmi_copy_plan *plan, const ndmi_device *device)
{
    return ndmi_layout_count(&plan->layout) <= MAX_SMALL_COPY &&
           plan->layout.rank <= NDMI_SMALL_COPY_AXES && is_on(device, NDMI_CUDA_FEW_ELEMENTS);
}

static void copy_elements(ndmi_route *route, ndmi_elements_params *params,
                          const ndmi_copy_plan *plan, const ndmi_device *device)
{
    bool few = has_few_elements(plan, device);
    params->dst = plan->dst;
    params->src = plan->src;
    params->shift = shift_of(plan);
    params->cast = plan->cast;
    ndmi_make_copy_calculator(&params->calc, &plan->layout);
    start_early(ndmi_add_item_launch(route, few ? NDMI_CUDA_FEW_ELEMENTS : NDMI_CUDA_ELEMENTS,
                                     params, params->calc.count, few ? 1 : NDMI_ELEMENTS_UNROLL),
                device);
}

/* Short rows waste the sectors at their ends, unless they are made of whole pairs of sectors. */
static bool rows_are_long(const ndmi_copy_plan *plan)
{
    const ndmi_layout *layout = &plan->layout;
    int64_t src_bytes = layout->axis[0].extent * ndmi_width(plan->cast.from);
    int64_t dst_bytes = layout->axis[0].extent * ndmi_width(plan->cast.to);
    uint64_t bits = row_bits(plan, NDMI_SRC) | (uint64_t)src_bytes | row_bits(plan, NDMI_DST) |
                    (uint64_t)dst_bytes;
    return layout->rank == 1 ||
           ndmi_min(src_bytes, dst_bytes) >= (bits % 64 ? MIN_COPIED_ROW : MIN_COPIED_ALIGNED_ROW);
}

/* Rows that are contiguous on both sides go straight through registers. */
static bool copy_rows(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device)
{
    const ndmi_axis *row = &plan->layout.axis[0];
    int src_width = ndmi_width(plan->cast.from), dst_width = ndmi_width(plan->cast.to);
    int length = NDMI_VECTOR(src_width, dst_width);
    bool casts = plan->cast.from != plan->cast.to;
    if (row->stride[NDMI_DST] != dst_width || row->stride[NDMI_SRC] != src_width)
        return false;
    if (plan->layout.rank == 1 && row_bits(plan, NDMI_DST) % NDMI_SECTOR == 0 &&
        row_bits(plan, NDMI_SRC) % (uint64_t)(length * src_width) == 0 &&
        is_on(device, NDMI_CUDA_DENSE)) {
        route->dense =
            (ndmi_dense_params){plan->dst, plan->src, shift_of(plan), row->extent, plan->cast};
        start_early(ndmi_add_item_launch(route, NDMI_CUDA_DENSE, &route->dense,
                                         ndmi_ceil_div(row->extent, length),
                                         NDMI_DENSE_UNROLL(casts, dst_width)),
                    device);
        return true;
    }
    if (!rows_are_long(plan) || !is_on(device, NDMI_CUDA_ROWS))
        return false;
    ndmi_rows_params *params = &route->rows;
    params->dst = plan->dst;
    params->src = plan->src;
    params->shift = shift_of(plan);
    ndmi_plan_source_span(plan, &params->src_begin, &params->src_end);
    params->row_length = row->extent;
    params->cast = plan->cast;
    count_row_vectors(plan, length);
    ndmi_make_copy_calculator(&params->calc, &plan->layout);
    ndmi_add_item_launch(route, NDMI_CUDA_ROWS, params, params->calc.count,
                         NDMI_ROWS_UNROLL(casts));
    return true;
}

static bool copy_through_shared_memory(ndmi_route *route, const ndmi_copy_plan *plan,
                                       const ndmi_device *device, ndmi_tile_memo *memo)
{
    if (ndmi_layout_count(&plan->layout) < MIN_PLANNED_COPY || has_few_elements(plan, device))
        return false;
    ndmi_transpose_params transpose;
    int64_t cost = ndmi_recall_tiles(memo, &route->tiles, plan, device);
    if (ndmi_tiles_are_slow(cost) && is_on(device, NDMI_CUDA_REGISTER_TRANSPOSE) &&
        ndmi_plan_register_transpose(&transpose, plan)) {
        transpose.shift = shift_of(plan);
        route->transpose = transpose;
        ndmi_launch *launch = ndmi_add_launch(route, NDMI_CUDA_REGISTER_TRANSPOSE,
                                              &route->transpose, transpose.grid.count);
        launch->threads /= transpose.width; /* a tile of wider elements has fewer words */
        launch->shared_bytes = (int32_t)transpose.shared_bytes;
        return true;
    }
    int kernel = cost && route->tiles.src_step ? NDMI_CUDA_STEPPED_TILES : NDMI_CUDA_TILES;
    if (cost == 0 || !is_on(device, kernel))
        return false;
    route->tiles.shift = shift_of(plan);
    ndmi_launch *launch = ndmi_add_launch(route, kernel, &route->tiles, route->tiles.grid.count);
    launch->shared_bytes = (int32_t)route->tiles.shared_bytes;
    start_early(launch, device);
    return true;
}

static void copy(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device,
                 ndmi_tile_memo *memo)
{
    if (!elements_are_aligned(plan) ||
        !(copy_rows(route, plan, device) || copy_through_shared_memory(route, plan, device, memo)))
        copy_elements(route, &route->elements, plan, device);
}

static void fill(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device)
{
    ndmi_fill_params *params = &route->fill;
    int width = ndmi_width(plan->cast.to);
    const ndmi_axis *row = &plan->layout.axis[0];
    bool rows = row->stride[NDMI_DST] == width && row->extent * width >= MIN_FILLED_ROW &&
                elements_are_aligned(plan) && is_on(device, NDMI_CUDA_FILL_ROWS);
    params->dst = plan->dst;
    params->dtype = plan->cast.to;
    params->device_value = plan->host_value ? NULL : plan->src;
    params->value[0] = params->value[1] = 0;
    params->row_length = rows ? row->extent : 0;
    if (rows)
        count_row_vectors(plan, 16 / width);
    ndmi_make_copy_calculator(&params->calc, &plan->layout);
    if (plan->host_value) {
        memcpy(params->value, plan->src, (size_t)width);
    } else if (plan->cast.from != plan->cast.to) {
        /* The value is cast once, into the destination's first element. The fill reads it there,
         * and writes it again with the same bits. */
        ndmi_copy_plan first = {plan->dst, plan->src, plan->cast, .layout = {1, {{.extent = 1}}}};
        copy_elements(route, &route->cast_value, &first, device);
        params->device_value = plan->dst;
    }
    ndmi_add_item_launch(route, rows ? NDMI_CUDA_FILL_ROWS : NDMI_CUDA_FILL_ELEMENTS, params,
                         params->calc.count, NDMI_FILL_UNROLL);
}

/* Pinned memory may be misaligned, and then moves in narrower units. */
static bool is_large_fill(const ndmi_copy_plan *plan)
{
    return !plan->window && ndmi_plan_is_fill(plan) &&
           ndmi_layout_count(&plan->layout) >= MIN_PLANNED_COPY &&
           (uintptr_t)plan->dst % (uintptr_t)ndmi_width(ndmi_part(plan->cast.to)) == 0 &&
           (uintptr_t)plan->src % (uintptr_t)ndmi_width(ndmi_part(plan->cast.from)) == 0;
}

ndm_status ndmi_select_copy(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device,
                            const ndmi_fault_log *log, ndmi_tile_memo *memo)
{
    ndmi_start_route(route);
    if (plan->layout.rank >= NDMI_CUDA_MAX_AXES) /* narrower units may add one */
        return NDM_ERR_UNSUPPORTED;
    /* One thread turns a window's starts into a shift, and the copy suits any that they can give.
     */
    if (plan->window) {
        route->window = (ndmi_window_params){plan->shift, *log, *plan->window};
        ndmi_add_launch(route, NDMI_CUDA_WINDOW, &route->window, 1)->threads = 1;
    }
    if (plan->host_value || is_large_fill(plan)) {
        fill(route, plan, device);
    } else {
        ndmi_choose_unit(&plan->layout, &plan->cast,
                         ndmi_base_bits(plan, NDMI_DST, plan->dst) |
                             ndmi_base_bits(plan, NDMI_SRC, plan->src));
        copy(route, plan, device, memo);
    }
    return ndmi_check_grids(route);
}

bool ndmi_add_to_batch(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device)
{
    ndmi_batch_params *params = &route->batch;
    ndmi_calculator32 calc;
    ndmi_choose_unit(&plan->layout, &plan->cast, (uintptr_t)plan->dst | (uintptr_t)plan->src);
    if (plan->layout.rank > NDMI_BATCH_AXES || !ndmi_make_calculator32(&calc, &plan->layout) ||
        calc.count > MAX_BATCHED_COPY || !is_on(device, NDMI_CUDA_BATCH))
        return false;
    if (route->count == 0) {
        ndmi_add_launch(route, NDMI_CUDA_BATCH, params, 0);
        params->count = 0;
        params->casts = params->saturate = false;
    }
    ndmi_batch_box *box = &params->box[params->count++];
    *box = (ndmi_batch_box){plan->dst,
                            plan->src,
                            (uint32_t)route->launch->blocks,
                            (uint8_t)plan->cast.from,
                            (uint8_t)plan->cast.to,
                            {calc.count, calc.rank}};
    for (int k = 0; k < calc.rank; k++) {
        box->calc.axis[k].extent = calc.axis[k].extent;
        memcpy(box->calc.axis[k].stride, calc.axis[k].stride, sizeof box->calc.axis[k].stride);
    }
    route->launch->blocks += ndmi_ceil_div(calc.count, NDMI_BATCH_BLOCK);
    params->casts |= box->from != box->to;
    params->saturate |= plan->cast.saturate; /* the call's, wherever there is a cast */
    return true;
}
