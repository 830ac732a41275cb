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

/* The threads of a block that digests a matrix of short lines, or 0. A word for each must make
 * whole lines, and the tiles are as even as that allows. */
static int64_t team_for_short_lines(const ndmi_inspect_params *params, int64_t line, int64_t rows)
{
    int64_t period = line / ndmi_alignment((uint64_t)line, 4 / params->unit);
    int64_t bytes = line * rows * params->unit, spare = bytes % NDMI_LEAF_BYTES != 0;
    if (period > NDMI_THREADS || rows < MIN_RUN_ROWS || bytes < MIN_DIGESTED_MATRIX_BYTES)
        return 0;
    int64_t most = ndmi_max(NDMI_DIGEST_THREADS / period, 1) * period;
    int64_t leaves = bytes / NDMI_LEAF_BYTES, tiles = ndmi_ceil_div(leaves, most - spare);
    return ndmi_round_up(ndmi_ceil_div(leaves, tiles) + spare, period);
}

/* Once a tile is rearranged, each row has a spare leaf, and each leaf a word's gap. */
static int64_t room_for_leaves(int64_t team, int64_t rows)
{
    return ((team + 1) * (NDMI_LEAF_BYTES + 4) + 4) * rows;
}

static int64_t bytes_in_run(int64_t team, int64_t line) { return team * NDMI_LEAF_BYTES / line; }

/* A run may have a row more. */
static int64_t room_for_short_lines(const ndmi_inspect_params *params, int64_t team, int64_t line,
                                    int64_t step)
{
    int64_t pitch = NDMI_RUN_PITCH(bytes_in_run(team, line) + 16, step);
    return ndmi_max(line * pitch + NDMI_RUN_SKEW(line, params->unit) + 32,
                    room_for_leaves(team, 1));
}

static void set_axes(ndmi_inspect_params *params, ndmi_axis along, ndmi_axis down)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit;
    params->along = along;
    params->down = down;
    params->overhang =
        params->b ? 0 : (int32_t)(leaf - ndmi_alignment((uint64_t)along.extent, leaf));
}

/* If it suits, restates a digest's first two axes as one line. */
static bool find_short_lines(ndmi_inspect_params *params, const ndmi_axis axis[2],
                             const ndmi_device *device)
{
    int64_t line = axis[0].extent, step = axis[0].stride[NDMI_DST];
    int64_t bytes = line * params->unit;
    if (bytes >= MIN_DIGESTED_LINE_BYTES && bytes % NDMI_LEAF_BYTES == 0) /* others do as well */
        return false;
    int64_t team = team_for_short_lines(params, line, axis[1].extent);
    if (!team || room_for_short_lines(params, team, line, step) > device->shared_bytes)
        return false;
    params->line = ndmi_divisor_of(line);
    params->line_step = step;
    params->team = (int32_t)team;
    set_axes(params, (ndmi_axis){line * axis[1].extent, {[NDMI_POSITION] = 1}}, (ndmi_axis){1});
    return true;
}

/* A digest's tiles find their leaves by the numbers of their units. */
static void number_units(ndmi_layout *layout)
{
    for (int64_t k = 0, count = 1; k < layout->rank; count *= layout->axis[k++].extent)
        layout->axis[k].stride[NDMI_POSITION] = count;
}

int ndmi_find_runs(ndmi_inspect_params *params, ndmi_layout *layout, const ndmi_device *device)
{
    int role = params->b ? NDMI_SRC : NDMI_DST, k = layout->rank - 1;
    int64_t unit = params->unit;
    while (k > 0 && layout->axis[k].stride[role] != unit)
        k--;
    const ndmi_axis *along = &layout->axis[0], *down = &layout->axis[k];
    if (unit > 4 || k == 0 ||
        (params->b && (unit != params->format.width || along->stride[NDMI_DST] != unit)))
        return 0;
    if (!params->b)
        number_units(layout);
    params->line.value = 0;
    params->joins_rows = false;
    if (!params->b && k == 1 && find_short_lines(params, layout->axis, device))
        return k;
    bool swaps = params->b && along->extent < MIN_RUN_ROWS;
    int64_t rows = (swaps ? along : down)->extent, columns = (swaps ? down : along)->extent;
    int64_t step = swaps ? down->stride[NDMI_DST] : along->stride[role];
    params->is_interleaved = rows < MIN_RUN_ROWS;
    int64_t least = params->b ? MIN_COMPARED_MATRIX * unit : MIN_DIGESTED_MATRIX_BYTES;
    if (params->is_interleaved
            ? step < rows * unit || step > MIN_RUN_ROWS * unit || columns * step < least
            : columns < MIN_RUN_ROWS)
        return 0;
    if (unit == 4 && !(params->b && params->is_interleaved)) /* loads of elements do as well */
        return 0;
    if (!params->b && columns * unit < MIN_DIGESTED_LINE_BYTES)
        return 0;
    if (swaps || (params->b && !params->is_interleaved && rows <= MAX_SLAB_LINE && rows < columns))
        swap_arrays(params, layout, k);
    set_axes(params, *along, *down);
    params->joins_rows = params->overhang && k == 1 && !params->is_interleaved &&
                         columns * unit <= MAX_JOINED_LINE_BYTES;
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

/* Tiles take long, so the last wave of them should be nearly full. Each costs a leaf more. */
static int64_t leaves_in_row(const ndmi_inspect_params *params, int64_t rows,
                             const ndmi_device *device)
{
    int64_t stacks = params->calc.count * ndmi_ceil_div(params->down.extent, rows);
    int64_t wave = device->multiprocessors * ((int64_t)NDMI_RING_BLOCKS * NDMI_THREADS / rows);
    int64_t best = 0, least = INT64_MAX;
    int64_t in_line = ndmi_ceil_div(params->columns * params->unit, NDMI_LEAF_BYTES);
    for (int64_t leaves = 1; leaves <= MAX_ROW_LEAVES; leaves++) {
        int64_t cost = ndmi_ceil_div(stacks * ndmi_ceil_div(in_line, leaves), wave) * (leaves + 1);
        if (cost < least) {
            least = cost;
            best = leaves;
        }
    }
    return best;
}

static void shape_digest(ndmi_launch *launch, ndmi_inspect_params *params,
                         const ndmi_device *device)
{
    int64_t unit = params->unit, leaf = NDMI_LEAF_BYTES / unit;
    if (params->line.value) {
        int64_t line = params->line.value, team = params->team;
        set_tiles(params, 1, (team - (params->overhang > 0)) * leaf, 1);
        launch->threads = (int)ndmi_round_up(team, NDMI_WARP);
        params->run_lanes =
            ndmi_divisor_of(ndmi_min(bytes_in_run(team, line) / 16, launch->threads));
        launch->shared_bytes = (int)room_for_short_lines(params, team, line, params->line_step);
        return;
    }
    if (params->is_interleaved) {
        int rows = (int)(params->along.stride[NDMI_DST] / unit); /* gaps have threads too */
        /* An overhang takes a thread from each row. */
        set_tiles(params, rows, (NDMI_DIGEST_THREADS / rows - (params->overhang > 0)) * leaf, 1);
        launch->threads = NDMI_DIGEST_THREADS;
        launch->shared_bytes = (int)room_for_leaves(NDMI_DIGEST_THREADS / rows, rows);
        return;
    }
    int64_t rows = rows_in_tile(&params->down, NDMI_THREADS);
    int64_t leaves = leaves_in_row(params, rows, device);
    set_tiles(params, rows, leaves * leaf, ndmi_ceil_div(params->down.extent, rows));
    params->column_chunks = chunks_in_run(rows * unit);
    launch->threads = (int)rows;
    launch->shared_bytes =
        NDMI_DIGEST_STAGES * (int)NDMI_ROOM_FOR_RUNS(NDMI_XXH_STRIPE / unit, rows * unit);
}

void ndmi_add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                   const ndmi_device *device)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit;
    set_spans(params, layout);
    params->columns = params->along.extent - (params->overhang && !params->joins_rows ? leaf : 0);
    ndmi_layout_remove(layout, down);
    ndmi_layout_remove(layout, 0);
    ndmi_layout_merge(layout);
    ndmi_make_index_calculator(&params->calc, layout);

    int kernel = params->b                                      ? NDMI_CUDA_COMPARE_RUNS
                 : params->line.value || params->is_interleaved ? NDMI_CUDA_DIGEST_IN_PLACE
                                                                : NDMI_CUDA_DIGEST_RUNS;
    ndmi_launch *launch = ndmi_add_launch(route, kernel, params, 0);
    if (params->b)
        shape_comparison(params);
    else
        shape_digest(launch, params, device);
    int64_t across = ndmi_ceil_div(params->columns, params->tile_columns.value);
    params->tiles_across = ndmi_divisor_of(ndmi_min(across, INT32_MAX));
    launch->blocks = params->tiles_down.value * across * ndmi_layout_count(layout);
    if (params->overhang)
        start_early(launch, device);
}
