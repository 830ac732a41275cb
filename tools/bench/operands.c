/* From a case's description to the shapes of its operands, and the bytes that it must move. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/box.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

int bench_parse_numbers(const char *text, int64_t *numbers)
{
    int count = 0;
    for (char *end = NULL; *text; text = end + strspn(end, ", "))
        numbers[count++] = strtoll(text, &end, 10);
    return count;
}

void bench_print_numbers(char *text, size_t size, const int64_t *numbers, int count)
{
    *text = '\0';
    for (int k = 0; k < count; k++) {
        size_t used = strlen(text);
        snprintf(text + used, size - used, "%s%" PRId64, k ? ", " : "", numbers[k]);
    }
}

static ndm_status apply_slices(ndm_view *view, const char *text)
{
    ndm_status status = NDM_OK;
    for (int32_t axis = 0; *text && status == NDM_OK; axis++, text += strspn(text, ", ")) {
        int64_t field[3] = {NDM_OPEN_END, NDM_OPEN_END, 1};
        for (int k = 0; k < 3; k++, text += *text == ':') {
            char *end = NULL;
            int64_t number = strtoll(text, &end, 10);
            if (end != text)
                field[k] = number;
            text = end + strspn(end, " ");
        }
        status = ndm_view_slice(view, view, axis, field[0], field[1], field[2]);
    }
    return status;
}

static ndm_status apply_axes(ndm_view *view, const char *text)
{
    int64_t numbers[NDM_MAX_RANK];
    int32_t axes[NDM_MAX_RANK];
    int count = bench_parse_numbers(text, numbers);
    for (int k = 0; k < count; k++)
        axes[k] = (int32_t)numbers[k];
    return count ? ndm_view_permute(view, view, axes) : NDM_OK;
}

static ndm_status lay_out(ndm_view *view, void *base, int32_t dtype, const bench_layout *layout,
                          int64_t *whole_bytes)
{
    int64_t shape[NDM_MAX_RANK];
    int rank = bench_parse_numbers(layout->shape, shape);
    ndm_status status = ndm_view_wrap(view, base, dtype, rank, shape, NDM_ROW_MAJOR);
    if (status != NDM_OK)
        return status;
    *whole_bytes = view_bytes(view);
    status = apply_slices(view, layout->slices);
    return status == NDM_OK ? apply_axes(view, layout->axes) : status;
}

/* The layout of the operand that is not `viewed`, once the others have theirs. */
static bench_layout layout_of_values(const bench_case *c, const op_call *call)
{
    bench_layout layout = c->values;
    if (*layout.shape || c->op == OP_FILL)
        return layout;
    const ndm_view *viewed = &call->view[c->view_of];
    box loop = op_has_index(c->op)
                   ? box_of_updates(op_per_element(c->op), viewed, c->axis, &call->view[INDEX])
                   : box_of(viewed);
    bench_print_numbers(layout.shape, sizeof layout.shape, loop.shape, loop.rank);
    return layout;
}

ndm_status bench_shape_call(const bench_case *c, void *base, op_call *call, int64_t *bytes)
{
    const int32_t dtypes[OPERANDS] = {c->to, c->from, c->i32_index ? NDM_I32 : NDM_I64};
    int viewed = c->view_of, other = viewed == SRC ? DST : SRC;
    bench_layout index = {0};
    snprintf(index.shape, sizeof index.shape, "%s", c->index_shape);
    *call = (op_call){c->op,
                      c->axis,
                      c->move.reduction,
                      {.flags = c->saturate ? NDM_SATURATE : 0, .index_mode = c->index_mode}};
    ndm_status status =
        lay_out(&call->view[viewed], base, dtypes[viewed], &c->viewed, &bytes[viewed]);
    if (status == NDM_OK)
        status = lay_out(&call->view[INDEX], base, dtypes[INDEX], &index, &bytes[INDEX]);
    if (status != NDM_OK)
        return status;
    if (c->expanded) {
        call->view[INDEX].shape[1] = call->view[viewed].shape[1];
        call->view[INDEX].strides[call->view[INDEX].rank++] = 0;
    }
    bench_layout values = layout_of_values(c, call);
    return lay_out(&call->view[other], base, dtypes[other], &values, &bytes[other]);
}

bench_draw bench_draw_of_line(const bench_case *c, const op_call *call)
{
    const ndm_view *index = &call->view[INDEX];
    int64_t extent = call->view[c->view_of].shape[c->axis];
    int64_t off_by = c->index_mode == NDM_INDEX_CHECK ? -extent : extent;
    int axis = op_per_element(c->op) ? c->axis : 0;
    return (bench_draw){c->pattern,
                        index->dtype,
                        index->shape[axis],
                        extent,
                        c->half_off ? off_by : 0,
                        index->shape[axis],
                        index->strides[axis]};
}

/* The targets named count, and each brings in at least a sector of memory. */
static double touched_part_of_table(const bench_case *c, const op_call *call)
{
    enum { SECTOR = 32 };
    const ndm_view *table = &call->view[c->view_of];
    bench_draw line = bench_draw_of_line(c, call);
    int64_t target_bytes = (op_per_element(c->op) && !c->expanded ? 1 : table->strides[c->axis]) *
                           bytes_of(table->dtype);
    double touched = bench_distinct_targets(&line) * fmax(1, SECTOR / (double)target_bytes);
    return fmin(1, touched / (double)line.extent);
}

int64_t bench_floor_bytes(const bench_case *c, const op_call *call)
{
    const ndm_view *view = call->view;
    if (c->host != NO_HOST) /* what crosses the link: of a table, only the rows named */
        return view_bytes(&view[bench_writes_table(c->op) ? SRC : DST]);
    if (c->op == OP_FILL)
        return view_bytes(&view[DST]);
    if (c->op == OP_COPY)
        return view_bytes(&view[DST]) + view_bytes(&view[SRC]);
    /* A sum reads its targets and writes them. */
    double table = (double)view_bytes(&view[c->view_of]) * touched_part_of_table(c, call);
    return view_bytes(&view[INDEX]) / (c->expanded ? view[INDEX].shape[1] : 1) +
           view_bytes(&view[c->view_of == SRC ? DST : SRC]) +
           llround(table) * (op_reduction(call) ? 2 : 1);
}
