/* The routes that compare and digest narrow transposes from staged runs. */
#include "backends/cuda/select/inspect.h"

static void swap_arrays(ndmi_inspect_params *params, ndmi_layout *layout, int down)
{
    const char *a = params->a;
    params->a = params->b;
    params->b = a;
    for (ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++)
        *axis =
            (ndmi_axis){axis->extent,
                        {axis->stride[NDMI_SRC],
                         axis->stride[NDMI_DST], [NDMI_POSITION] = axis->stride[NDMI_POSITION]}};
    ndmi_axis along = layout->axis[down];
    layout->axis[down] = layout->axis[0];
    layout->axis[0] = along;
    params->position_step = along.stride[NDMI_POSITION];
}

int ndmi_find_runs(ndmi_inspect_params *params, ndmi_layout *layout)
{
    int role = params->b ? NDMI_SRC : NDMI_DST, k = layout->rank - 1;
    int64_t unit = params->unit;
    while (k > 0 && layout->axis[k].stride[role] != unit)
        k--;
    const ndmi_axis *along = &layout->axis[0], *down = &layout->axis[k];
    if (unit > 4 || k == 0 ||
        (params->b && (unit != params->format.width || along->stride[NDMI_DST] != unit)))
        return 0;
    bool swaps = params->b && along->extent < MIN_RUN_ROWS;
    int64_t rows = (swaps ? along : down)->extent, columns = (swaps ? down : along)->extent;
    int64_t step = swaps ? down->stride[NDMI_DST] : along->stride[role];
    params->is_interleaved = rows < MIN_RUN_ROWS;
    if (params->is_interleaved ? step < rows * unit || step > MIN_RUN_ROWS * unit ||
                                     columns * step < MIN_INTERLEAVED_BYTES
                               : columns < MIN_RUN_ROWS)
        return 0;
    if (unit == 4 && !(params->b && params->is_interleaved)) /* loads of elements do as well */
        return 0;
    if (!params->b && columns * unit < MIN_DIGESTED_LINE_BYTES)
        return 0;
    if (swaps)
        swap_arrays(params, layout, k);
    return k;
}

/* The rows of a tile, as even as whole warps allow. */
static int64_t rows_in_tile(const ndmi_axis *down, int64_t most)
{
    return ndmi_round_up(ndmi_ceil_div(down->extent, ndmi_ceil_div(down->extent, most)), NDMI_WARP);
}

static ndmi_divisor chunks_in_run(int64_t bytes)
{
    return ndmi_divisor_of(ndmi_ceil_div(bytes, 16) + 1);
}

static void shape_comparison(ndmi_inspect_params *params)
{
    int64_t unit = params->unit, step = params->along.stride[NDMI_SRC];
    int64_t rows = rows_in_tile(&params->down, NDMI_COMPARED_ROWS),
            columns = NDMI_COMPARED_BYTES / unit;
    int64_t run = rows * unit;
    if (params->is_interleaved) {
        rows = params->down.extent;
        columns = (int64_t)NDMI_COMPARED_ROWS * NDMI_COMPARED_BYTES / step / 16 * 16;
        run = columns * step;
    }
    set_tiles(params, rows, columns, ndmi_ceil_div(params->down.extent, rows));
    params->row_chunks = chunks_in_run(columns * unit);
    params->column_chunks = chunks_in_run(run);
}

static void shape_digest(ndmi_launch *launch, ndmi_inspect_params *params, int64_t count,
                         const ndmi_device *device)
{
    int64_t unit = params->unit, leaf = NDMI_LEAF_BYTES / unit;
    params->overhang = (int32_t)(leaf - ndmi_alignment((uint64_t)params->along.extent, leaf));
    if (params->is_interleaved) {
        int rows = (int)(params->along.stride[NDMI_DST] / unit); /* gaps have threads too */
        /* An overhang takes a thread from each row. */
        set_tiles(params, rows, (NDMI_DIGEST_THREADS / rows - (params->overhang > 0)) * leaf, 1);
        launch->threads = NDMI_DIGEST_THREADS;
        launch->shared_bytes = (NDMI_DIGEST_THREADS + rows) * NDMI_LEAF_BYTES;
        return;
    }
    int64_t leaves =
        ndmi_min(count / (leaf * NDMI_THREADS * blocks_to_fill(device)) + 1, MAX_ROW_LEAVES);
    int64_t rows = rows_in_tile(&params->down, NDMI_THREADS);
    set_tiles(params, rows, leaves * leaf, ndmi_ceil_div(params->down.extent, rows));
    params->column_chunks = chunks_in_run(rows * unit);
    launch->threads = (int)rows;
    launch->shared_bytes =
        NDMI_DIGEST_STAGES * (int)NDMI_ROOM_FOR_RUNS(NDMI_XXH_STRIPE / unit, rows * unit);
}

void ndmi_add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                   bool has_ends, const ndmi_device *device)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit, count = 1;
    for (int k = 0; k < layout->rank && !params->b; count *= layout->axis[k++].extent)
        layout->axis[k].stride[NDMI_POSITION] = count;
    for (int role = NDMI_DST; role <= (params->b ? NDMI_SRC : NDMI_DST); role++) {
        params->begin[role] = role == NDMI_DST ? params->a : params->b;
        params->end[role] = params->begin[role] + params->unit;
        ndmi_layout_widen_span(layout, role, &params->begin[role], &params->end[role]);
    }
    params->along = layout->axis[0];
    params->down = layout->axis[down];
    params->columns = params->along.extent - (has_ends ? leaf : 0);
    ndmi_layout_remove(layout, down);
    ndmi_layout_remove(layout, 0);
    ndmi_layout_merge(layout);
    ndmi_make_index_calculator(&params->calc, layout);

    ndmi_launch *launch = ndmi_add_launch(
        route, params->b ? NDMI_CUDA_COMPARE_RUNS : NDMI_CUDA_DIGEST_RUNS, params, 0);
    if (params->b)
        shape_comparison(params);
    else
        shape_digest(launch, params, count, device);
    int64_t across = ndmi_ceil_div(params->columns, params->tile_columns.value);
    params->tiles_across = ndmi_divisor_of(ndmi_min(across, INT32_MAX));
    launch->blocks = params->tiles_down.value * across * ndmi_layout_count(layout);
    if (has_ends)
        start_early(launch, device);
}
