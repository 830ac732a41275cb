/* Shapes of any rank, for any operation. */
#include "tools/verify/generator/kinds.h"
#include "tools/verify/oracle/oracle.h"

#include <string.h>

static void draw_any_shape(rng *r, ndm_view *view, case_size size, int least_rank, int64_t scale)
{
    int rank = (int)rng_between(r, size == SMALL ? least_rank : 1, 5);
    int64_t count = size == SMALL ? rng_between(r, 1, 600) : rng_between(r, 17000, 50000);
    count *= size == SMALL ? scale * scale : scale;
    if (size == LARGE && rng_one_in(r, 16)) {
        draw_shape(r, view, rank + 1, (count / scale << 9) / bytes_of(view->dtype));
    } else if (size == MATRIX) {
        view->rank = 0;
        if (rng_one_in(r, 3))
            view->shape[view->rank++] = rng_between(r, 2, 3);
        view->shape[view->rank++] = rng_between(r, 128, 300);
        view->shape[view->rank++] = rng_between(r, 256, 300 * scale);
    } else if (size == LONG_ROWS) {
        int64_t row = rng_between(r, 1024, 4000);
        draw_shape(r, view, rank % 3, count / row);
        view->shape[view->rank++] = row;
    } else if (rng_one_in(r, size == SMALL ? 12 : 40)) {
        draw_tall_shape(r, view, size == SMALL ? 7 : 15);
    } else {
        draw_shape(r, view, rank, count);
    }
    if (size == SMALL && view->rank > 0 && rng_one_in(r, 16))
        view->shape[rng_below(r, view->rank)] = 0;
}

static void set_shape(ndm_view *view, const int64_t *shape, int rank)
{
    view->rank = rank;
    memcpy(view->shape, shape, (size_t)rank * sizeof *shape);
}

static void draw_copy_shapes(rng *r, op_call *call, const case_kind *kind, int scale)
{
    ndm_view *dst = &call->view[DST], *src = &call->view[SRC];
    draw_any_shape(r, dst, kind->size, 0, scale);
    set_shape(src, dst->shape, dst->rank);
    if (kind->op == OP_FILL)
        set_shape(src, (const int64_t[]){1, 1}, rng_below(r, 3));
    else if (kind->op == OP_COPY && kind->src_features == ANY_FEATURES && rng_one_in(r, 5))
        draw_broadcast_shape(r, src);
}

/* Draws the loop's shape, and then which of its axes the index stands for. */
static void draw_index_shapes(rng *r, op_call *call, const case_kind *kind, int scale)
{
    bool reads = op_reads_table(kind->op), per_element = op_per_element(kind->op);
    ndm_view *table = &call->view[reads ? SRC : DST], *values = &call->view[reads ? DST : SRC];
    draw_any_shape(r, values, kind->size, per_element, scale);
    int rank = values->rank;
    int covered = per_element ? 1 : (int)rng_between(r, rank == NDM_MAX_RANK, rank < 3 ? rank : 3);
    if (covered == 0 && rank > 0 && kind->size != SMALL)
        covered = 1;
    int axis = rng_below(r, rank - covered + 1), slack = 2;
    int64_t entries = 1;
    for (int k = 0; k < covered; k++)
        entries *= values->shape[axis + k];

    table->rank = rank - covered + 1;
    for (int k = 0; k < table->rank; k++) {
        if (k != axis)
            table->shape[k] = values->shape[k < axis ? k : k + covered - 1];
        if (k != axis && per_element && rng_one_in(r, 4) && slack-- > 0)
            table->shape[k]++;
    }
    table->shape[axis] = rng_between(r, 1, rng_one_in(r, 3) ? 4 : 2 * entries + 2);
    if (kind->size == SMALL && rng_one_in(r, 25))
        table->shape[axis] = 0;
    set_shape(&call->view[INDEX], values->shape + (per_element ? 0 : axis),
              per_element ? rank : covered);
    if (!reads && rng_one_in(r, 5))
        draw_broadcast_shape(r, values);
    call->axis = rng_one_in(r, 2) ? axis : axis - table->rank;
}

void draw_general_shapes(rng *r, op_call *call, const case_kind *kind, int scale)
{
    if (op_has_index(kind->op))
        draw_index_shapes(r, call, kind, scale);
    else
        draw_copy_shapes(r, call, kind, scale);
}
