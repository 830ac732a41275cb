/* The mixed sweep: calls of the sizes that programs make, of every operation, along any axis. */
#include "tools/bench/shapes.h"

enum { CASES = 1000, MAX_RANK = 4 };

static bench_layout draw_source(rng *r, const int64_t *shape, int rank, bool transposed)
{
    bench_layout dense = {0};
    bench_print_numbers(dense.shape, sizeof dense.shape, shape, rank);
    return transposed ? bench_draw_permuted(r, shape, rank) : dense;
}

/* `shape` is that of the elements moved. */
static void draw_indexing(rng *r, bench_case *c, int64_t *shape, int rank)
{
    static const op_kind ops[] = {OP_INDEX_SELECT, OP_GATHER,        OP_INDEX_COPY,
                                  OP_SCATTER,      OP_INDEX_ADD,     OP_SCATTER_ADD,
                                  OP_INDEX_REDUCE, OP_SCATTER_REDUCE};
    static const bench_pattern patterns[] = {UNIFORM, SORTED, ZIPF, HALF_ZERO};
    c->op = ops[rng_below(r, sizeof ops / sizeof *ops)];
    c->pattern = patterns[rng_below(r, sizeof patterns / sizeof *patterns)];
    c->axis = rng_below(r, rank);
    c->move.reduction = c->op == OP_INDEX_REDUCE || c->op == OP_SCATTER_REDUCE ? NDM_MAX : 0;
    bool reads = op_reads_table(c->op), transposed = rng_below(r, 100) < 15;
    int64_t *along = &shape[c->axis];
    c->view_of = reads ? SRC : DST;
    bench_print_numbers(c->index_shape, sizeof c->index_shape,
                        op_per_element(c->op) ? shape : along, op_per_element(c->op) ? rank : 1);
    c->values = draw_source(r, shape, rank, transposed && !reads);
    int64_t extent = bench_draw_magnitude(r, (double)*along / 64, (double)*along * 4);
    *along = extent > 1 ? extent : 1;
    c->viewed = draw_source(r, shape, rank, transposed && reads);
}

static bench_case mixed_case(uint64_t seed, int number)
{
    static const int32_t dtypes[] = {NDM_F32, NDM_F64, NDM_F16, NDM_BF16, NDM_I32, NDM_I64};
    rng r = rng_stream(seed, BENCH_MAX_CASES + (uint64_t)number);
    bench_case c = {.group = "mixed", .op = OP_COPY, .view_of = SRC};
    int64_t shape[MAX_RANK] = {0};
    int rank = (int)rng_between(&r, 2, MAX_RANK);
    c.from = c.to = dtypes[rng_below(&r, sizeof dtypes / sizeof *dtypes)];
    bench_draw_shape(&r, shape, rank, (double)bench_draw_magnitude(&r, 1 << 20, 1 << 25));
    if (number % 4 == 0)
        c.viewed = bench_draw_permuted(&r, shape, rank);
    else
        draw_indexing(&r, &c, shape, rank);
    snprintf(c.name, sizeof c.name, "mixed_%03d_%s", number, op_name(c.op));
    return c;
}

int bench_list_mixed_sweep(bench_case *cases, uint64_t seed)
{
    for (int number = 0; number < CASES; number++)
        cases[number] = mixed_case(seed, number);
    return CASES;
}
