/* The routes of comparisons and digests. */
#include "backends/cuda/select/inspect.h"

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

/* The tiles start at the params' `first_column`, and then every `column_step`. */
static void add_tiles(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout,
                      int64_t rows, int64_t columns)
{
    int64_t down = ndmi_ceil_div(params->rows, rows);
    set_calculator(params, layout);
    set_tiles(params, rows, columns, down);
    ndmi_add_launch(route, params->b ? NDMI_CUDA_COMPARE : NDMI_CUDA_DIGEST, params,
                    down * ndmi_ceil_div(params->columns, params->column_step))
        ->threads = params->b ? NDMI_THREADS : NDMI_DIGEST_THREADS;
}

/* The kernels of runs take only leaves that lie within a line, or within a matrix of joined rows.
 * This takes the others. */
static void add_ends(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout)
{
    int64_t leaf = NDMI_LEAF_BYTES / params->unit;
    params->column_step = params->along.extent * (params->joins_rows ? params->down.extent : 1);
    find_matrix(params, layout, params->column_step);
    if (params->rows == 1) {
        params->rows = params->columns / params->column_step;
        params->columns = params->column_step;
    }
    params->first_column = params->column_step - leaf;
    add_tiles(route, params, layout, NDMI_DIGEST_THREADS, leaf);
}

static bool has_unaligned_lines(const ndmi_inspection_plan *plan, int64_t unit)
{
    return starts_with_run(plan) && unit <= MAX_UNALIGNED_UNIT &&
           plan->layout.axis[0].extent * plan->format.width >= min_unaligned_line(plan->b, unit);
}

static void add_lines(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout)
{
    ndmi_axis *line = &layout->axis[0];
    params->unit = params->format.width;
    params->line_bytes = line->extent * params->unit;
    set_spans(params, layout);
    if (params->b) {
        int64_t positions = 16 / params->unit * params->position_step;
        *line = (ndmi_axis){ndmi_ceil_div(params->line_bytes, 16), {16, 16, 16, positions}};
        ndmi_add_item_launch(route, NDMI_CUDA_COMPARE_LINES, params, ndmi_layout_count(layout),
                             NDMI_COMPARED_PIECES);
    } else {
        line->stride[NDMI_INDEX] = 1;
        int64_t leaves = ndmi_ceil_div(ndmi_layout_count(layout), NDMI_LEAF_BYTES);
        ndmi_add_launch(route, NDMI_CUDA_DIGEST_LINES, params,
                        ndmi_ceil_div(leaves, NDMI_DIGEST_THREADS))
            ->threads = NDMI_DIGEST_THREADS;
    }
    set_calculator(params, layout);
}

static void add_units(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout)
{
    bool compares = params->b != NULL;
    /* A digest's tile counts leaves. */
    int64_t grain = compares ? 1 : NDMI_LEAF_BYTES / params->unit;
    int64_t grains =
        compares ? NDMI_THREADS * NDMI_COMPARE_UNROLL(params->unit) : NDMI_DIGEST_THREADS;
    int64_t neighbours = find_matrix(params, layout, compares ? grains / NDMI_THREADS : grain);
    int64_t wide =
        ndmi_min(ndmi_ceil_div(params->columns, grain), grains / ndmi_min(neighbours, NDMI_WARP));
    if (compares)
        wide = ndmi_min(INT64_C(1) << ndmi_bit_length((uint64_t)wide - 1), NDMI_THREADS);
    if (params->rows == 1)
        wide = grains;
    params->first_column = 0;
    params->column_step = wide * grain;
    add_tiles(route, params, layout, grains / wide, wide * grain);
}

ndm_status ndmi_select_inspection(ndmi_route *route, ndmi_inspection_plan *plan,
                                  const ndmi_device *device)
{
    ndmi_start_route(route);
    if (plan->layout.rank > NDMI_CUDA_MAX_AXES)
        return NDM_ERR_UNSUPPORTED;
    ndmi_inspect_params *params = route->inspect;
    ndmi_layout layout;
    ndmi_layout_copy(&layout, &plan->layout);
    params->a = plan->a;
    params->b = plan->b;
    params->findings = plan->findings;
    params->format = plan->format;
    params->position_step = layout.axis[0].stride[NDMI_POSITION];
    params->unit = widen_units(&layout, plan);
    if (has_unaligned_lines(plan, params->unit)) {
        add_lines(route, params, &plan->layout);
        return ndmi_check_grids(route);
    }
    int down = ndmi_find_runs(params, &layout, device);
    bool has_short_lines =
        down && plan->b && !params->is_interleaved && params->along.extent <= MAX_SLAB_LINE;
    /* Slabs are slower only than a digest of runs that has no ends to pay for. */
    if ((plan->b || !down || params->overhang) &&
        ndmi_add_slabs(route, params, &layout, has_short_lines, device))
        return ndmi_check_grids(route);
    if (down && params->overhang) {
        params[1] = params[0];
        add_ends(route, params++, &layout);
    }
    if (down)
        ndmi_add_runs(route, params, &layout, down, device);
    else
        add_units(route, params, &layout);
    return ndmi_check_grids(route);
}
