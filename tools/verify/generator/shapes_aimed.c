/* Shapes that each reach one way of indexing, with as few elements as that takes. */
#include "tools/verify/generator/kinds.h"
#include "tools/verify/oracle/oracle.h"

/* The table is (lines, extent, row), and what moves is (lines, entries, row). */
typedef struct extents {
    int64_t lines, extent, entries, row;
} extents;

static int64_t at_most(int64_t value, int64_t most) { return value < most ? value : most; }

/* Each doubling is as likely as the next, and so is `most` itself. */
static int64_t draw_scale(rng *r, int64_t least, int64_t most)
{
    int doublings = 64 - __builtin_clzll((uint64_t)((most - 1) / least) | 1);
    int64_t low = least << rng_below(r, doublings + 1);
    return low >= most ? most : rng_between(r, low, at_most(2 * low, most));
}

/* Half of all rows are a whole number of vectors. */
static int64_t often_round(rng *r, int64_t row)
{
    return row > 8 && rng_one_in(r, 2) ? (row + 15) / 16 * 16 : row;
}

static extents few_indices(rng *r, bool full)
{
    extents e = {.lines = rng_one_in(r, 6) ? 3 : 1};
    e.entries = draw_scale(r, 1, 256);
    e.extent = rng_between(r, 1, rng_one_in(r, 4) ? 4 : 2 * e.entries + 2);
    e.row = draw_scale(r, full ? 16 : 1, full ? 4000 : 16);
    e.row = often_round(r, at_most(e.row, 80000 / (e.lines * e.entries)));
    return e;
}

static extents wide_rows(rng *r, bool full, int width)
{
    extents e = {.lines = 1};
    e.entries = full ? rng_between(r, 257, 300) : rng_between(r, 1, 6);
    e.extent = rng_between(r, 2, rng_one_in(r, 3) ? e.entries / 8 + 2 : e.entries + 40);
    int64_t most_bytes = width >= 4 && rng_one_in(r, 4) ? 5000 : 1200;
    e.row = often_round(r, rng_between(r, 1024, most_bytes) / width);
    return e;
}

static extents last_axis(rng *r, bool full)
{
    extents e = {.row = 1};
    e.lines = full ? rng_between(r, 150, 160) : rng_between(r, 1, 4);
    e.extent = rng_one_in(r, 16) ? draw_scale(r, 512, 8192) : rng_between(r, 256, 400);
    e.extent = often_round(r, e.extent);
    e.entries = e.extent;
    if (rng_one_in(r, 2))
        e.entries += rng_between(r, 1, rng_one_in(r, 4) ? 600 : 60);
    return e;
}

static extents hot_target(rng *r, bool full)
{
    extents e = {.lines = 1, .row = 1};
    if (full && rng_one_in(r, 2))
        e.row = often_round(r, rng_between(r, 100, 300));
    else if (rng_one_in(r, 2))
        e.row = rng_between(r, 2, 8);
    int64_t most_entries = !full ? 800 : e.row < 100 ? 8000 : rng_one_in(r, 8) ? 3000 : 600;
    e.entries = rng_between(r, most_entries / 2, most_entries);
    e.extent = draw_scale(r, 1, e.entries / 2);
    return e;
}

static extents flat(rng *r, bool full)
{
    extents e = {.lines = 1, .row = 1};
    e.entries = full ? rng_between(r, 20000, 70000) : draw_scale(r, 200, 3000);
    if (rng_one_in(r, 3))
        e.extent = draw_scale(r, 1, 256);
    else
        e.extent = draw_scale(r, full ? 4096 : 256, full ? 70000 : 4096);
    return e;
}

static extents sparse(rng *r, bool full)
{
    extents e = {.lines = 1};
    e.entries = full ? draw_scale(r, 300, 4000) : rng_between(r, 257, 500);
    e.extent = e.entries * rng_between(r, 9, 20);
    e.row = full ? draw_scale(r, 1, 40) : 1;
    e.row = at_most(e.row, 160000 / e.extent);
    return e;
}

static extents draw_extents(rng *r, const op_call *call, case_size size, bool full)
{
    int width = (int)at_most(bytes_of(call->view[DST].dtype), bytes_of(call->view[SRC].dtype));
    switch (size) {
    case FEW_INDICES: return few_indices(r, full);
    case WIDE_ROWS: return wide_rows(r, full, width);
    case LAST_AXIS: return last_axis(r, full);
    case HOT_TARGET: return hot_target(r, full);
    case FLAT: return flat(r, full);
    default: return sparse(r, full);
    }
}

/* (lines, middle, row), without an outer extent of 1. */
static void set_shape(ndm_view *view, int64_t lines, int64_t middle, int64_t row)
{
    view->rank = 0;
    if (lines > 1)
        view->shape[view->rank++] = lines;
    view->shape[view->rank++] = middle;
    if (row > 1)
        view->shape[view->rank++] = row;
}

void draw_aimed_shapes(rng *r, op_call *call, case_size size, bool full)
{
    bool reads = op_reads_table(call->kind), per_element = op_per_element(call->kind);
    extents e = draw_extents(r, call, size, full);
    set_shape(&call->view[reads ? SRC : DST], e.lines, e.extent, e.row);
    set_shape(&call->view[reads ? DST : SRC], e.lines, e.entries, e.row);
    set_shape(&call->view[INDEX], per_element ? e.lines : 1, e.entries, per_element ? e.row : 1);
    call->axis = e.lines > 1;
    if (!reads && rng_one_in(r, 16))
        draw_broadcast_shape(r, &call->view[SRC]);
}
