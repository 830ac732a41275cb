#include "src/plan/packing.h"

#include "src/core/arith.h"

enum {
    MIN_STRIP_ELEMENTS = 4, /* narrower strips would still waste most of each line */
    MIN_COLUMN = 64, /* entries; the lines of fewer are still in the cache for the next column */
    MAX_ROWS_PER_ENTRY = 2 /* with more, the copy would move mostly rows that no entry names */
};

static int64_t shorter_step(const ndmi_axis *axis)
{
    return ndmi_min(ndmi_abs(axis->stride[NDMI_DST]), ndmi_abs(axis->stride[NDMI_SRC]));
}

static ndmi_axis take_nearest_axis(ndmi_layout *row)
{
    int nearest = 0;
    for (int k = 1; k < row->rank; k++)
        if (shorter_step(&row->axis[k]) < shorter_step(&row->axis[nearest]))
            nearest = k;
    ndmi_axis axis = row->axis[nearest];
    ndmi_layout_remove(row, nearest);
    return axis;
}

/* The size of an axis's even parts, up to `most`, and in whole lines if one fits. */
static int64_t part_of(const ndmi_axis *axis, int64_t most, int64_t line_bytes)
{
    if (axis->extent <= most)
        return axis->extent;
    int64_t unit = line_bytes / ndmi_alignment((uint64_t)shorter_step(axis), line_bytes);
    while (unit > most)
        unit /= 2;
    int64_t parts = ndmi_ceil_div(axis->extent, most / unit * unit);
    return ndmi_round_up(ndmi_ceil_div(axis->extent, parts), unit);
}

/* Takes `strips` as the whole row. A strip gets the axes with the shortest steps on either side, so
 * that both sides fill their lines. */
static void cut_strips(ndmi_packing *packing, int64_t max_elements, int64_t line_bytes)
{
    ndmi_layout *strip = &packing->strip, *strips = &packing->strips;
    strip->rank = 0;
    ndmi_axis axis = take_nearest_axis(strips);
    for (; strips->rank > 0 && axis.extent <= max_elements; axis = take_nearest_axis(strips)) {
        ndmi_layout_push(strip, axis);
        max_elements /= axis.extent;
    }
    int64_t part = part_of(&axis, max_elements, line_bytes);
    ndmi_layout_count_parts(strips, axis, part);
    packing->last_part = (axis.extent - 1) % part + 1;
    axis.extent = part;
    strip->axis[strip->rank++] = axis;
}

/* The bytes from one row of the destination to the nearest other. */
static int64_t dst_row_step(const ndmi_index_plan *plan, const ndmi_layout *entries)
{
    int64_t step =
        plan->index[NDMI_DST].stride ? ndmi_abs(plan->index[NDMI_DST].stride) : INT64_MAX;
    for (int k = 0; k < entries->rank; k++)
        if (entries->axis[k].stride[NDMI_DST] != 0)
            step = ndmi_min(step, ndmi_abs(entries->axis[k].stride[NDMI_DST]));
    return step;
}

/* Whether elements of a row that share a line in the destination have one each in the source. */
static bool is_transposed(const ndmi_layout *row, int64_t dst_step, int64_t line_bytes)
{
    int64_t together = 1;
    bool splits = false;
    for (int k = 0; k < row->rank && ndmi_abs(row->axis[k].stride[NDMI_DST]) < dst_step; k++) {
        together *= row->axis[k].extent;
        splits |= ndmi_abs(row->axis[k].stride[NDMI_DST]) < line_bytes &&
                  ndmi_abs(row->axis[k].stride[NDMI_SRC]) >= line_bytes;
    }
    return splits && together >= MIN_STRIP_ELEMENTS;
}

/* Whether a gather along the fastest axis of both sides should transpose twice. The copy costs the
 * table's bytes, and the wider its elements are, the less of a line each one wasted. */
static bool repays_two_transposes(const ndmi_packing *packing, int64_t min_src_step,
                                  const ndmi_packing_limits *limits)
{
    const ndmi_index_plan *plan = packing->whole;
    int64_t width = ndmi_width(plan->cast.from), span = packing->rows.count * packing->rows.unit;
    return !ndmi_scatters(plan) && plan->cast.from == plan->cast.to && limits->long_axis_bytes &&
           span >= limits->long_axis_bytes && min_src_step >= limits->line_bytes &&
           ndmi_layout_count(&packing->entries) / ndmi_max(width, 2) >= span / 4;
}

/* Whether a scatter goes down the source's columns, and uses one element of each line on the way.
 */
static bool wastes_lines_by_columns(const ndmi_packing *packing, int64_t min_src_step,
                                    const ndmi_packing_limits *limits)
{
    const ndmi_index_plan *plan = packing->whole;
    return limits->scatters_by_columns && ndmi_scatters(plan) &&
           !ndmi_is_row_axis(&plan->loop.axis[0]) && plan->loop.axis[0].extent >= MIN_COLUMN &&
           packing->rows.count > 1 && packing->rows.unit >= limits->line_bytes &&
           min_src_step > 0 && min_src_step < limits->line_bytes;
}

bool ndmi_plan_packing(ndmi_packing *packing, const ndmi_index_plan *plan,
                       const ndmi_packing_limits *limits)
{
    /* A far table must not cross whole. */
    bool may_gain = ndmi_scatters(plan) || (plan->dst && !plan->far_table);
    if (!may_gain || plan->fusion || limits->line_bytes == 0 ||
        ndmi_index_of(plan)->rule.extent == 0 ||
        ndmi_layout_count(&plan->loop) < limits->min_elements)
        return false;
    ndmi_layout *row = &packing->strips;
    packing->whole = plan;
    ndmi_split_rows(&packing->entries, row, &plan->loop);
    ndmi_numbering rows = packing->rows = ndmi_number_rows(&packing->entries, plan, NDMI_SRC);
    int64_t entries = ndmi_layout_count(&packing->entries), min_src_step = INT64_MAX;
    for (int k = 0; k < row->rank; k++)
        min_src_step = ndmi_min(min_src_step, ndmi_abs(row->axis[k].stride[NDMI_SRC]));
    bool is_interleaved = rows.count > 1 && rows.unit < limits->line_bytes && min_src_step > 0;
    bool rereads = !ndmi_scatters(plan) || plan->reduction; /* an assignment reads the last alone */
    bool by_rows = is_interleaved && rereads &&
                   (is_transposed(row, dst_row_step(plan, &packing->entries), limits->line_bytes) ||
                    repays_two_transposes(packing, min_src_step, limits));
    packing->by_columns = wastes_lines_by_columns(packing, min_src_step, limits);
    if (!(by_rows || packing->by_columns) || rows.count / MAX_ROWS_PER_ENTRY > entries)
        return false;

    int64_t column_bytes = rows.count * ndmi_width(plan->cast.from);
    int64_t room = ndmi_min(ndmi_product(entries, NDMI_STRIP_BYTES_PER_ENTRY), INT64_MAX / 2) +
                   limits->strip_bytes;
    if (room / column_bytes < MIN_STRIP_ELEMENTS)
        return false;
    cut_strips(packing, room / column_bytes, limits->line_bytes);
    packing->bytes = ndmi_layout_count(&packing->strip) * column_bytes;
    return ndmi_layout_count(&packing->strip) >= MIN_STRIP_ELEMENTS;
}

void ndmi_plan_strip(ndmi_copy_plan *copy, ndmi_index_plan *move, const ndmi_packing *packing,
                     int64_t number, char *memory)
{
    const ndmi_index_plan *whole = packing->whole;
    ndmi_layout *loop = &move->loop;
    int64_t offset[NDMI_ROLES], pitch = ndmi_width(whole->cast.from);
    ndmi_layout_offsets(&packing->strips, number, offset);
    ndmi_copy_index_plan(move, whole);
    ndmi_layout_copy(loop, &packing->strip);
    if ((number + 1) % packing->strips.axis[0].extent == 0)
        loop->axis[loop->rank - 1].extent = packing->last_part;
    ndmi_layout_sort(loop, NDMI_DST);
    ndmi_layout_merge(loop);

    ndmi_start_copy(copy, memory, whole->src + packing->rows.origin + offset[NDMI_SRC],
                    (ndmi_cast){whole->cast.from, whole->cast.from});
    int64_t width = pitch;
    if (packing->by_columns)
        pitch *= packing->rows.count;
    for (ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++) {
        ndmi_layout_push(&copy->layout, (ndmi_axis){axis->extent, {pitch, axis->stride[NDMI_SRC]}});
        axis->stride[NDMI_SRC] = pitch;
        pitch *= axis->extent;
    }
    if (packing->by_columns)
        pitch = width; /* from here on, the step from row to row */
    ndmi_layout_push(&copy->layout, (ndmi_axis){packing->rows.count, {pitch, packing->rows.unit}});
    ndmi_settle_copy(copy);

    for (int k = 0; k < packing->entries.rank; k++) {
        ndmi_axis axis = packing->entries.axis[k];
        axis.stride[NDMI_SRC] *= pitch;
        ndmi_layout_push(loop, axis);
    }
    move->dst += offset[NDMI_DST];
    move->src = memory + packing->rows.first * pitch;
    move->index[NDMI_SRC].stride = packing->rows.step * pitch;
    ndmi_settle_index_loop(move);
}
