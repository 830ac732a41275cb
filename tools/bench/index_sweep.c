/* The indexing sweep. A case's number fixes its operation, rank and axis, so that every seed has
 * them all; the seed draws the rest. */
#include "tools/bench/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { CASES = 100, MAX_RANK = 4, WIDEST_ROW = 8191 };
enum { FEWEST_BYTES = 100000000, MAX_BYTES = 300000000, LARGEST_ARRAY = 1 << 30 };

/* Shares out about `count` elements over some axes, and returns how many they got. */
static int64_t draw_extents(rng *r, int64_t *shape, int rank, int64_t count)
{
    int64_t product = 1;
    for (int k = 0; k < rank; k++) {
        int64_t left = count / product;
        shape[k] = k == rank - 1 || left < 4 ? left : bench_draw_magnitude(r, 2, (double)left / 2);
        product *= shape[k];
    }
    return product;
}

static void append_slice(bench_layout *layout, int64_t start, int64_t stop, int64_t step)
{
    size_t used = strlen(layout->slices), room = sizeof layout->slices - used;
    if (step > 1)
        snprintf(layout->slices + used, room, "::%" PRId64, step);
    else
        snprintf(layout->slices + used, room, "%" PRId64 ":%" PRId64, start, stop);
}

/* Makes one axis a window of a longer one, or every second or third element of it. */
static void draw_slice(rng *r, bench_layout *layout, int64_t *shape, int rank, bool stepped)
{
    int axis = rng_one_in(r, 2) ? rank - 1 : rng_below(r, rank);
    int64_t start = rng_between(r, 1, 5), step = stepped ? rng_between(r, 2, 3) : 1;
    snprintf(layout->slices, sizeof layout->slices, "%.*s", 3 * axis, ":, :, :, ");
    append_slice(layout, start, start + shape[axis], step);
    shape[axis] = stepped ? shape[axis] * step : start + shape[axis] + rng_between(r, 0, 5);
}

/* A view of this shape. Half of them are dense. */
static bench_layout draw_layout(rng *r, const int64_t *viewed, int rank)
{
    enum { SLICED, STEPPED, PERMUTED, KINDS };
    bench_layout layout = {0};
    int64_t shape[MAX_RANK];
    memcpy(shape, viewed, sizeof shape);
    int kind = rng_below(r, 2 * KINDS);
    if (kind == SLICED || kind == STEPPED)
        draw_slice(r, &layout, shape, rank, kind == STEPPED);
    else if (kind == PERMUTED && rank > 1)
        return bench_draw_permuted(r, shape, rank);
    bench_print_numbers(layout.shape, sizeof layout.shape, shape, rank);
    return layout;
}

/* Mostly from a thirtieth of the indices to eight times as many, and at times only a few bins. */
static int64_t draw_table_extent(rng *r, bench_pattern pattern, int64_t indices)
{
    double count = (double)indices;
    if (pattern == UNIQUE)
        return bench_draw_magnitude(r, count, 8 * count);
    return rng_one_in(r, 6) ? bench_draw_magnitude(r, 2, 1000)
                            : bench_draw_magnitude(r, fmax(count / 32, 2), 8 * count);
}

/* A row is what follows the indexed axis. */
static void draw_operands(rng *r, bench_case *c, int rank)
{
    int64_t shape[MAX_RANK] = {0}, *along = &shape[c->axis];
    int64_t left =
        bench_draw_magnitude(r, MAX_BYTES / 16.0, MAX_BYTES) / (int64_t)ndm_dtype_size(c->to);
    left /= op_per_element(c->op) ? 4 : 1; /* the index is then the largest operand */
    int64_t width = rng_one_in(r, 10) ? WIDEST_ROW : bench_draw_magnitude(r, 1, WIDEST_ROW);
    left /= draw_extents(r, along + 1, rank - 1 - c->axis, width);
    left /= draw_extents(r, shape, c->axis, bench_draw_magnitude(r, 2, (double)left / 16));
    *along = left;
    c->values = draw_layout(r, shape, rank);
    bool per_element = op_per_element(c->op);
    bench_print_numbers(c->index_shape, sizeof c->index_shape, per_element ? shape : along,
                        per_element ? rank : 1);
    *along = draw_table_extent(r, c->pattern, left);
    c->viewed = draw_layout(r, shape, rank);
}

/* A rule of thumb for deterministic PyTorch, which walks a target's updates one at a time, and is
 * slowest with rows wider than a warp. */
static double seconds_on_hottest_target(const bench_case *c, const op_call *call)
{
    const ndm_view *table = &call->view[c->view_of];
    bench_draw line = bench_draw_of_line(c, call);
    int64_t width = 1;
    for (int k = c->axis + 1; k < table->rank && !op_per_element(c->op); k++)
        width *= table->shape[k];
    double each = width == 1 ? 30e-9 : width <= 32 ? 150e-9 : 1e-6;
    return bench_writes_table(c->op) ? bench_hottest_updates(&line) * each : 0;
}

static bool is_fit(const bench_case *c)
{
    static int64_t never_read;
    op_call call;
    int64_t bytes[OPERANDS] = {0};
    if (bench_shape_call(c, &never_read, &call, bytes) != NDM_OK)
        return false;
    int64_t moved = bench_floor_bytes(c, &call);
    return moved >= FEWEST_BYTES && moved <= MAX_BYTES && bytes[DST] <= LARGEST_ARRAY &&
           bytes[SRC] <= LARGEST_ARRAY && seconds_on_hottest_target(c, &call) < 0.2;
}

static void draw_contents(rng *r, bench_case *c)
{
    static const int32_t dtypes[] = {NDM_F16, NDM_F16, NDM_BF16, NDM_BF16, NDM_F32, NDM_F32,
                                     NDM_F32, NDM_F64, NDM_F64,  NDM_U8,   NDM_I32, NDM_I64};
    static const bench_pattern patterns[] = {UNIFORM, UNIFORM, UNIQUE, ZIPF, ZIPF, HOT};
    c->from = c->to = dtypes[rng_below(r, sizeof dtypes / sizeof *dtypes)];
    c->pattern = patterns[rng_below(r, sizeof patterns / sizeof *patterns)];
    if (c->pattern == UNIQUE && op_per_element(c->op))
        c->pattern = UNIFORM;
}

static bench_case sweep_case(uint64_t seed, int number)
{
    static const op_kind ops[] = {OP_INDEX_SELECT, OP_GATHER,    OP_INDEX_COPY,
                                  OP_SCATTER,      OP_INDEX_ADD, OP_SCATTER_ADD};
    enum { OPS = sizeof ops / sizeof *ops, TRIES = 200 };
    rng r = rng_stream(~seed, (uint64_t)number);
    int rank = 1 + number / OPS % MAX_RANK;
    bench_case c = {.group = "index_sweep", .op = ops[number % OPS]};
    c.view_of = op_reads_table(c.op) ? SRC : DST;
    c.axis = number / (OPS * MAX_RANK) % rank;
    /* Many shapes are tried for one dtype and pattern, or the caps would thin out the skewed. */
    for (int tries = 0; tries == 0 || !is_fit(&c); tries++) {
        if (tries % TRIES == 0)
            draw_contents(&r, &c);
        draw_operands(&r, &c, rank);
    }
    snprintf(c.name, sizeof c.name, "index_%03d_%s", number, op_name(c.op));
    return c;
}

int bench_list_index_sweep(bench_case *cases, uint64_t seed)
{
    for (int number = 0; number < CASES; number++)
        cases[number] = sweep_case(seed, number);
    return CASES;
}
