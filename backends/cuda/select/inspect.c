/* The routes of comparisons and digests. */
#include "backends/cuda/select/select.h"

static bool starts_with_run(const ndmi_inspection_plan *plan)
{
    const int64_t *stride = plan->layout.axis[0].stride;
    return stride[NDMI_DST] == plan->format.width &&
           (!plan->b || stride[NDMI_SRC] == plan->format.width);
}

/* Restates the layout in the widest units that are whole and aligned, and returns their bytes. */
static int32_t widen_units(ndmi_layout *layout, const ndmi_inspection_plan *plan)
{
    ndmi_axis *line = &layout->axis[0];
    uint64_t bits =
        (uintptr_t)plan->a | (uintptr_t)plan->b | (uint64_t)(line->extent * plan->format.width) |
        ndmi_layout_stride_bits(layout, NDMI_DST, 1) | ndmi_layout_stride_bits(layout, NDMI_SRC, 1);
    int64_t each = starts_with_run(plan)
                       ? ndmi_max(ndmi_alignment(bits, NDMI_MAX_WIDTH) / plan->format.width, 1)
                       : 1;
    line->extent /= each;
    for (int role = 0; role < NDMI_ROLES; role++)
        line->stride[role] *= each;
    ndmi_layout_merge(layout);
    return (int32_t)(each * plan->format.width);
}

/* Gives the matrix, and returns how many of its rows in turn are neighbours. */
static int64_t find_matrix(ndmi_inspect_params *params, const ndmi_layout *layout,
                           int64_t min_columns)
{
    int role = params->b ? NDMI_SRC : NDMI_DST;
    int64_t count = ndmi_layout_count(layout), least = ndmi_abs(layout->axis[0].stride[role]);
    int64_t neighbours = 1;
    params->columns = count;
    params->row_axis = 0;
    for (int64_t k = 0, before = 1; k < layout->rank; before *= layout->axis[k++].extent) {
        int64_t stride = ndmi_abs(layout->axis[k].stride[role]);
        if (stride != 0 && stride < least && before >= min_columns) {
            least = stride;
            params->columns = before;
            params->row_axis = (int32_t)k;
            neighbours = layout->axis[k].extent;
        }
    }
    params->rows = count / params->columns;
    return neighbours;
}

static void set_tiles(ndmi_inspect_params *params, int64_t rows, int64_t columns, int64_t down)
{
    params->tile_rows = ndmi_divisor_of(rows);
    params->tile_columns = ndmi_divisor_of(columns);
    params->tiles_down = ndmi_divisor_of(ndmi_min(down, INT32_MAX));
}

/* The tiles start at the params' `first_column`, and then every `column_step`. */
static void add_tiles(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout,
                      int64_t rows, int64_t columns)
{
    int64_t down = ndmi_ceil_div(params->rows, rows);
    params->fits32 = ndmi_make_calculator32(&params->calc32, layout);
    if (!params->fits32)
        ndmi_make_index_calculator(&params->calc, layout);
    set_tiles(params, rows, columns, down);
    ndmi_add_launch(route, params->b ? NDMI_CUDA_COMPARE : NDMI_CUDA_DIGEST, params,
                    down * ndmi_ceil_div(params->columns, params->column_step))
        ->threads = params->b ? NDMI_THREADS : NDMI_DIGEST_THREADS;
}

/* ---- Runs ---- */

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

/* For narrow units in a transposed array that fill tiles of runs, gives the axis that leads down
 * them, and otherwise 0. It may swap a comparison's arrays, so that `b` is the interleaved one. */
static int find_runs(ndmi_inspect_params *params, ndmi_layout *layout)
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

typedef struct block_shape {
    int threads, shared_bytes;
} block_shape;

static block_shape shape_digest(ndmi_inspect_params *params, int64_t count,
                                const ndmi_device *device)
{
    int64_t unit = params->unit, leaf = NDMI_LEAF_BYTES / unit;
    params->overhang = (int32_t)(leaf - ndmi_alignment((uint64_t)params->along.extent, leaf));
    if (params->is_interleaved) {
        int rows = (int)(params->along.stride[NDMI_DST] / unit); /* gaps have threads too */
        set_tiles(params, rows, NDMI_DIGEST_THREADS / rows * leaf, 1);
        /* Each row overhangs by less than a leaf, and the run starts within a chunk. */
        return (block_shape){NDMI_DIGEST_THREADS,
                             (NDMI_DIGEST_THREADS + rows) * NDMI_LEAF_BYTES + 16};
    }
    int64_t leaves =
        ndmi_min(count / (leaf * NDMI_THREADS * blocks_to_fill(device)) + 1, MAX_ROW_LEAVES);
    int64_t rows = rows_in_tile(&params->down, NDMI_THREADS);
    set_tiles(params, rows, leaves * leaf, ndmi_ceil_div(params->down.extent, rows));
    params->column_chunks = chunks_in_run(rows * unit);
    params->stage_bytes = (int32_t)NDMI_ROOM_FOR_RUNS(NDMI_XXH_STRIPE / unit, rows * unit);
    return (block_shape){(int)rows, NDMI_DIGEST_STAGES * params->stage_bytes};
}

/* The kernel of runs takes only leaves that lie within a line. If there are others, this launch
 * before it takes the last leaf that starts in each line. */
static void add_ends(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit;
    find_matrix(params, layout, leaf);
    params->column_step = layout->axis[0].extent;
    params->first_column = params->column_step - leaf;
    add_tiles(route, params, layout, NDMI_DIGEST_THREADS, leaf);
}

static void add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                     const ndmi_device *device)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit, count = 1;
    bool has_ends = !params->b && layout->axis[0].extent % leaf;
    if (has_ends) {
        params[1] = params[0];
        add_ends(route, params++, layout);
    }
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

    block_shape block = {NDMI_THREADS, 0};
    if (params->b)
        shape_comparison(params);
    else
        block = shape_digest(params, count, device);
    int64_t across = ndmi_ceil_div(params->columns, params->tile_columns.value);
    params->tiles_across = ndmi_divisor_of(ndmi_min(across, INT32_MAX));
    ndmi_launch *launch =
        ndmi_add_launch(route, params->b ? NDMI_CUDA_COMPARE_RUNS : NDMI_CUDA_DIGEST_RUNS, params,
                        params->tiles_down.value * across * ndmi_layout_count(layout));
    launch->threads = block.threads;
    launch->shared_bytes = block.shared_bytes;
    if (has_ends)
        start_early(launch, device);
}

static void add_inspection(ndmi_route *route, const ndmi_inspection_plan *plan, int64_t first,
                           const ndmi_device *device)
{
    ndmi_inspect_params *params = &route->inspect[route->count];
    ndmi_layout layout;
    ndmi_layout_copy(&layout, &plan->layout);
    params->a = plan->a;
    params->b = plan->b;
    params->findings = plan->findings;
    params->format = plan->format;
    params->first = first;
    params->position_step = layout.axis[0].stride[NDMI_POSITION];
    params->unit = widen_units(&layout, plan);
    int down = find_runs(params, &layout);
    if (down) {
        add_runs(route, params, &layout, down, device);
        return;
    }

    /* A digest's tile counts leaves. */
    int64_t grain = plan->b ? 1 : NDMI_LEAF_BYTES / params->unit;
    int64_t grains =
        plan->b ? NDMI_THREADS * NDMI_COMPARE_UNROLL(params->unit) : NDMI_DIGEST_THREADS;
    int64_t neighbours = find_matrix(params, &layout, plan->b ? grains / NDMI_THREADS : grain);
    int64_t wide =
        ndmi_min(ndmi_ceil_div(params->columns, grain), grains / ndmi_min(neighbours, NDMI_WARP));
    if (plan->b)
        wide = ndmi_min(INT64_C(1) << ndmi_bit_length((uint64_t)wide - 1), NDMI_THREADS);
    if (params->rows == 1)
        wide = grains;
    params->first_column = 0;
    params->column_step = wide * grain;
    add_tiles(route, params, &layout, grains / wide, wide * grain);
}

ndm_status ndmi_select_inspection(ndmi_route *route, ndmi_inspection_plan *plan,
                                  const ndmi_device *device)
{
    ndmi_axis *line = &plan->layout.axis[0];
    ndmi_start_route(route);
    if (plan->layout.rank > NDMI_CUDA_MAX_AXES)
        return NDM_ERR_UNSUPPORTED;
    /* The odd end of a long dense array gets a launch of its own, so that the rest has wide units.
     */
    int64_t first = 0, end = line->extent % NDMI_LEAF_BYTES;
    if (plan->layout.rank == 1 && starts_with_run(plan) && end &&
        line->extent >= MIN_SPLIT_INSPECTION) {
        line->extent -= end;
        add_inspection(route, plan, 0, device);
        first = plan->b ? line->extent : line->extent / NDMI_LEAF_BYTES;
        plan->a += line->extent * plan->format.width;
        plan->b = plan->b ? plan->b + line->extent * plan->format.width : NULL;
        line->extent = end;
    }
    add_inspection(route, plan, first, device);
    return ndmi_check_grids(route);
}
