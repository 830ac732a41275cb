/* Finds the matrix in a permutation of narrow elements, and cuts it into tiles. */
#include "backends/cuda/select/copy_tile.h"

/* Some of a layout's axes, fastest first. */
typedef struct axis_group {
    int rank;
    int axis[NDMI_MATRIX_AXES];
    int64_t count;
} axis_group;

/* Adds the axis that continues a role's contiguous run, if there is one outside `taken`. */
static bool extend(axis_group *group, const ndmi_layout *layout, int role, int64_t width,
                   const axis_group *taken)
{
    int axis = 0;
    while (axis < layout->rank && layout->axis[axis].stride[role] != group->count * width)
        axis++;
    if (axis == layout->rank || group->rank == NDMI_MATRIX_AXES ||
        layout->axis[axis].extent > (INT32_MAX / 2) / group->count)
        return false;
    for (int k = 0; k < taken->rank; k++)
        if (taken->axis[k] == axis)
            return false;
    group->axis[group->rank++] = axis;
    group->count *= layout->axis[axis].extent;
    return true;
}

/* Gives each axis that both could take to the one that suffers more from being short. */
static void find_matrix(axis_group *rows, axis_group *columns, const ndmi_layout *layout,
                        int64_t width)
{
    *rows = *columns = (axis_group){.count = 1};
    if (!extend(rows, layout, NDMI_DST, width, columns) ||
        !extend(columns, layout, NDMI_SRC, width, rows))
        return;
    for (bool grew = true; grew;) {
        bool rows_first = rows->count < COLUMN_END_WEIGHT * columns->count &&
                          columns->count >= MIN_TRANSPOSED_COLUMNS;
        grew = (rows_first && extend(rows, layout, NDMI_DST, width, columns)) ||
               extend(columns, layout, NDMI_SRC, width, rows) ||
               extend(rows, layout, NDMI_DST, width, columns);
    }
}

/* Lists a group's lines, and takes its axes out of those that are left for the grid. */
static void list_lines(ndmi_matrix_lines *lines, const axis_group *group, ndmi_layout *left,
                       int role)
{
    lines->count = (int32_t)group->count;
    lines->rank = group->rank;
    for (int k = 0; k < group->rank; k++) {
        ndmi_axis *axis = &left->axis[group->axis[k]];
        lines->axis[k].extent = ndmi_divisor_of(axis->extent);
        lines->axis[k].stride = axis->stride[role];
        axis->extent = 1;
    }
}

/* The least multiple of `unit` that cuts `whole` into as few parts as `most` would. */
static int64_t even_part(int64_t whole, int64_t most, int64_t unit)
{
    return ndmi_round_up(ndmi_ceil_div(whole, ndmi_ceil_div(whole, most)), unit);
}

static void choose_tile(ndmi_transpose_params *params, const ndmi_copy_plan *plan, int row_axes)
{
    int64_t width = params->width, column_bytes = params->rows.count * width;
    uint64_t starts = ndmi_base_bits(plan, NDMI_DST, plan->dst) |
                      ndmi_layout_stride_bits(&plan->layout, NDMI_DST, row_axes);
    int64_t shared = starts % NDMI_SECTOR ? NDMI_SECTOR : 0;
    int64_t area = (int64_t)TRANSPOSE_ROW_BYTES * TRANSPOSE_COLUMN_BYTES;
    int64_t row_bytes = even_part(params->columns.count * width, TRANSPOSE_ROW_BYTES, 4);
    int64_t longest_column = area / row_bytes / NDMI_SECTOR * NDMI_SECTOR;
    int64_t step = even_part(
        column_bytes, column_bytes <= longest_column ? longest_column : longest_column - shared,
        NDMI_SECTOR);
    int64_t staged = step < column_bytes ? step + shared : step, slots = row_bytes / width;
    params->misaligned = (starts | (uint64_t)column_bytes) % NDMI_SECTOR != 0;
    params->words = ndmi_divisor_of(row_bytes / 4);
    params->vectors = ndmi_divisor_of(step / 16);
    params->bands = (int32_t)(staged / width / NDMI_TRANSPOSE_BAND);
    params->pitch = (uint32_t)staged + 16; /* an odd number of vectors, for the banks */
    params->column_table_at = (uint32_t)(8 * staged / width);
    params->data_at = (uint32_t)ndmi_round_up(params->column_table_at + 8 * slots, 16);
    params->shared_bytes = params->data_at + (uint32_t)slots * params->pitch;
}

/* Adds the grid axis that goes through some lines, `step` at a time. `role` is contiguous in them.
 */
static bool step_through(ndmi_transpose_params *params, ndmi_matrix_lines *lines, int role,
                         int64_t step)
{
    ndmi_axis axis = {lines->count};
    axis.stride[role] = params->width;
    lines->grid_axis = step < lines->count ? params->grid.rank : -1;
    return ndmi_grid_add(&params->grid, &axis, step, (lines->count - 1) / step * step);
}

/* Neighbouring tiles share sectors and DRAM pages, so they should run at the same time. Crossing
 * the matrix's shorter side first keeps the neighbours on both sides close. */
static bool lay_out_grid(ndmi_transpose_params *params, const ndmi_layout *left)
{
    int64_t row_step = 16 * params->vectors.value / (uint32_t)params->width;
    int64_t column_step = 4 * params->words.value / (uint32_t)params->width;
    bool rows_first = params->rows.count < params->columns.count;
    params->grid.rank = 0;
    params->grid.count = 1;
    bool fits = (!rows_first || step_through(params, &params->rows, NDMI_DST, row_step)) &&
                step_through(params, &params->columns, NDMI_SRC, column_step) &&
                (rows_first || step_through(params, &params->rows, NDMI_DST, row_step));
    for (int k = 0; k < left->rank; k++)
        fits = fits && ndmi_grid_add(&params->grid, &left->axis[k], 1, left->axis[k].extent - 1);
    return fits;
}

bool ndmi_plan_register_transpose(ndmi_transpose_params *params, const ndmi_copy_plan *plan)
{
    int64_t width = params->width = ndmi_width(plan->cast.to);
    if (plan->cast.from != plan->cast.to || width > 2)
        return false;
    axis_group rows, columns;
    find_matrix(&rows, &columns, &plan->layout, width);
    if (columns.count < MIN_TRANSPOSED_COLUMNS || rows.count < MIN_TRANSPOSED_ROWS)
        return false;

    ndmi_layout left;
    ndmi_layout_copy(&left, &plan->layout);
    list_lines(&params->rows, &rows, &left, NDMI_SRC);
    list_lines(&params->columns, &columns, &left, NDMI_DST);
    choose_tile(params, plan, rows.rank);
    params->dst = plan->dst;
    params->src = plan->src;
    ndmi_plan_source_span(plan, &params->src_begin, &params->src_end);
    return lay_out_grid(params, &left) && params->shared_bytes <= NDMI_SHARED_LIMIT;
}
