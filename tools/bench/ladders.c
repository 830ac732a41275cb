/* The ladders: each kind of call at 2^10, 2^12 and so on elements moved. */
#include "tools/bench/bench.h"

typedef struct kind {
    const char *name;
    op_kind op;
    int32_t from, to;
    int32_t row;   /* elements that an index moves; 0 for a square, and 1 for a vector */
    int32_t rows;  /* of the table, or 0 if they follow the size */
    int32_t crowd; /* indices for each row of such a table */
    bench_pattern pattern;
} kind;

static const kind on_gpu[] = {
    {"transpose_bf16", OP_COPY, NDM_BF16, NDM_BF16, 0},
    {"cast_f32_bf16", OP_COPY, NDM_F32, NDM_BF16, 1},
    {"embed_bf16", OP_INDEX_SELECT, NDM_BF16, NDM_BF16, 1024, 32000},
    {"embed_grad_bf16", OP_INDEX_ADD, NDM_BF16, NDM_BF16, 1024, 32000},
    {"kv_write_bf16", OP_INDEX_COPY, NDM_BF16, NDM_BF16, 1024, 131072, 0, UNIQUE},
    {"graph_sum_f32", OP_INDEX_ADD, NDM_F32, NDM_F32, 64, 0, 8},
    {"graph_sorted_f32", OP_INDEX_ADD, NDM_F32, NDM_F32, 64, 0, 8, SORTED},
    {"forces_f64", OP_INDEX_ADD, NDM_F64, NDM_F64, 3, 0, 32},
    {"flat_sum_f32", OP_SCATTER_ADD, NDM_F32, NDM_F32, 1, 0, 32},
    {"gather_last_f32", OP_GATHER, NDM_F32, NDM_F32, 0},
};

static const kind on_cpu[] = {
    {"cpu_transpose_f32", OP_COPY, NDM_F32, NDM_F32, 0},
    {"cpu_cast_f32_bf16", OP_COPY, NDM_F32, NDM_BF16, 1},
    {"cpu_select_f32", OP_INDEX_SELECT, NDM_F32, NDM_F32, 64, 0, 8},
    {"cpu_add_rows_f32", OP_INDEX_ADD, NDM_F32, NDM_F32, 64, 0, 8},
    {"cpu_add_expanded_f32", OP_SCATTER_ADD, NDM_F32, NDM_F32, 64, 0, 8},
    {"cpu_flat_sum_f32", OP_SCATTER_ADD, NDM_F32, NDM_F32, 1, 0, 32},
    {"cpu_flat_sum_bf16", OP_SCATTER_ADD, NDM_BF16, NDM_BF16, 1, 0, 32},
};

static void shape_square(bench_case *c, int64_t side)
{
    bench_print_numbers(c->viewed.shape, sizeof c->viewed.shape, (int64_t[]){side, side}, 2);
    if (c->op == OP_COPY) {
        bench_print_numbers(c->viewed.axes, sizeof c->viewed.axes, (int64_t[]){1, 0}, 2);
        return;
    }
    bench_print_numbers(c->index_shape, sizeof c->index_shape, (int64_t[]){side, side}, 2);
    c->axis = 1;
}

/* A row counts as the next power of two, so that the number of indices is one too. */
static void shape_rows(bench_case *c, const kind *k, int64_t elements)
{
    int64_t indices = elements;
    for (int64_t counted = 1; counted < k->row; counted *= 2)
        indices /= 2;
    int64_t table[] = {k->rows ? k->rows : k->crowd ? indices / k->crowd : elements, k->row};
    bench_print_numbers(c->viewed.shape, sizeof c->viewed.shape, table, k->row > 1 ? 2 : 1);
    if (c->op != OP_COPY)
        bench_print_numbers(c->index_shape, sizeof c->index_shape, &indices, 1);
    c->expanded = op_per_element(c->op) && k->row > 1;
}

static int list_ladder(bench_case *cases, const char *group, const kind *kinds, size_t count,
                       int top_power)
{
    bench_case *c = cases;
    for (const kind *k = kinds; k < kinds + count; k++) {
        for (int power = 10; power <= top_power; power += 2, c++) {
            *c = (bench_case){"", group, k->op, k->from, k->to, .pattern = k->pattern};
            snprintf(c->name, sizeof c->name, "%s@%d", k->name, power);
            c->view_of = bench_writes_table(c->op) ? DST : SRC;
            if (k->row == 0)
                shape_square(c, INT64_C(1) << power / 2);
            else
                shape_rows(c, k, INT64_C(1) << power);
        }
    }
    return (int)(c - cases);
}

/* The same sum as a move, whose index ndm_group has turned into offsets and an order. */
static bench_case grouped(const bench_case *sum)
{
    bench_case c = *sum;
    int64_t shape[2] = {0};
    int rank = bench_parse_numbers(c.viewed.shape, shape);
    bench_parse_numbers(c.index_shape, shape);
    bench_print_numbers(c.values.shape, sizeof c.values.shape, shape, rank);
    snprintf(c.name, sizeof c.name, "grouped_%.23s", sum->name);
    c.group = "grouped_ladder";
    c.op = OP_MOVE;
    c.move = (bench_move){{1, 0}, GROUPED, NDM_SUM};
    return c;
}

int bench_list_ladders(bench_case *cases)
{
    int count = list_ladder(cases, "ladder", on_gpu, sizeof on_gpu / sizeof *on_gpu, 26);
    for (int k = 0; k < count; k++)
        cases[k].replayed = true;
    for (int k = 0, rungs = count; k < rungs; k++)
        if (op_adds(cases[k].op))
            cases[count++] = grouped(&cases[k]);
    return count +
           list_ladder(cases + count, "cpu_ladder", on_cpu, sizeof on_cpu / sizeof *on_cpu, 24);
}
