/* The routes of comparisons and digests. */
#include "backends/cuda/select/select.h"

/* Bytes of what the plan's layout counts. */
static int64_t width_of(const ndmi_inspection_plan *plan)
{
    return plan->b ? plan->format.width : 1;
}

static bool starts_with_run(const ndmi_inspection_plan *plan)
{
    const int64_t *stride = plan->layout.axis[0].stride;
    return stride[NDMI_DST] == width_of(plan) && (!plan->b || stride[NDMI_SRC] == width_of(plan));
}

/* Restates the layout in the widest units that are whole and aligned, and returns their bytes. */
static int32_t widen_units(ndmi_layout *layout, const ndmi_inspection_plan *plan)
{
    ndmi_axis *line = &layout->axis[0];
    uint64_t bits =
        (uintptr_t)plan->a | (uintptr_t)plan->b | (uint64_t)(line->extent * width_of(plan)) |
        ndmi_layout_stride_bits(layout, NDMI_DST, 1) | ndmi_layout_stride_bits(layout, NDMI_SRC, 1);
    int64_t each = starts_with_run(plan)
                       ? ndmi_max(ndmi_alignment(bits, NDMI_MAX_WIDTH) / width_of(plan), 1)
                       : 1;
    line->extent /= each;
    for (int role = 0; role < NDMI_ROLES; role++)
        line->stride[role] *= each;
    ndmi_layout_merge(layout);
    return (int32_t)(each * width_of(plan));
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

static void add_inspection(ndmi_route *route, const ndmi_inspection_plan *plan, int64_t first)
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
    params->fits32 = ndmi_make_calculator32(&params->calc32, &layout);
    if (!params->fits32)
        ndmi_make_index_calculator(&params->calc, &layout);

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
    int64_t tiles_down = ndmi_ceil_div(params->rows, grains / wide);
    params->tile_rows = ndmi_divisor_of(grains / wide);
    params->tile_columns = ndmi_divisor_of(wide * grain);
    params->tiles_down = ndmi_divisor_of(ndmi_min(tiles_down, INT32_MAX));
    ndmi_add_launch(route, plan->b ? NDMI_CUDA_COMPARE : NDMI_CUDA_DIGEST, params,
                    tiles_down * ndmi_ceil_div(params->columns, wide * grain))
        ->threads = plan->b ? NDMI_THREADS : NDMI_DIGEST_THREADS;
}

ndm_status ndmi_select_inspection(ndmi_route *route, ndmi_inspection_plan *plan)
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
        add_inspection(route, plan, 0);
        first = plan->b ? line->extent : line->extent / NDMI_LEAF_BYTES;
        plan->a += line->extent * width_of(plan);
        plan->b = plan->b ? plan->b + line->extent * width_of(plan) : NULL;
        line->extent = end;
    }
    add_inspection(route, plan, first);
    return ndmi_check_grids(route);
}
