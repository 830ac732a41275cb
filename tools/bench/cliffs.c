/* Kinds of call that are easily far slower than their neighbours. Each follows the same call with a
 * uniform index and one dtype, and is held against that. */
#include "tools/bench/bench.h"

#include <string.h>

/* clang-format off */
#define WRITE(NAME, OP, FROM, TO, TABLE, ...) \
    NAME, "cliffs", OP, NDM_##FROM, NDM_##TO, DST, {TABLE}, __VA_ARGS__
#define LIKE(ORIGINAL) .original = (ORIGINAL), .allowance = 3
#define FLAT(NAME, OP, FROM, TO, TABLE, PATTERN) WRITE(NAME, OP, FROM, TO, TABLE, 0, "8388608", PATTERN)
#define ROWS(NAME, OP, FROM, TO, PATTERN) WRITE(NAME, OP, FROM, TO, "32768, 64", 0, "262144", PATTERN)
#define CROWDED(NAME, OP, DTYPE, ...) \
    {FLAT(NAME, OP, DTYPE, DTYPE, "1048576", UNIFORM), __VA_ARGS__}, \
    {FLAT(NAME "_into_one", OP, DTYPE, DTYPE, "1", UNIFORM), __VA_ARGS__, LIKE(NAME)}, \
    {FLAT(NAME "_into_1000", OP, DTYPE, DTYPE, "1000", UNIFORM), __VA_ARGS__, LIKE(NAME)}, \
    {FLAT(NAME "_half_zero", OP, DTYPE, DTYPE, "1048576", HALF_ZERO), __VA_ARGS__, LIKE(NAME)}
#define CAST(FROM, TO, NAME, ORIGINAL) \
    {ROWS("rows_" NAME, OP_INDEX_ADD, FROM, TO, UNIFORM), LIKE("rows_" ORIGINAL)}, \
    {FLAT("flat_" NAME, OP_SCATTER_ADD, FROM, TO, "1048576", UNIFORM), LIKE("flat_" ORIGINAL)}
#define UNCAST(DTYPE, NAME) \
    {ROWS("rows_" NAME, OP_INDEX_ADD, DTYPE, DTYPE, UNIFORM)}, \
    {FLAT("flat_" NAME, OP_SCATTER_ADD, DTYPE, DTYPE, "1048576", UNIFORM)}

static const bench_case cliffs[] = {
    CROWDED("max_f32", OP_SCATTER_REDUCE, F32, .move.reduction = NDM_MAX),
    CROWDED("max_bf16", OP_SCATTER_REDUCE, BF16, .move.reduction = NDM_MAX),
    CROWDED("max_i64", OP_SCATTER_REDUCE, I64, .move.reduction = NDM_MAX),
    CROWDED("or_bool", OP_SCATTER_ADD, BOOL, .move.reduction = 0),
    CROWDED("any_order_f32", OP_SCATTER_ADD, F32, .any_order = true),
    CROWDED("any_order_bf16", OP_SCATTER_ADD, BF16, .any_order = true),
    {ROWS("max_rows", OP_INDEX_REDUCE, F32, F32, UNIFORM), .move.reduction = NDM_MAX},
    {ROWS("max_rows_half_zero", OP_INDEX_REDUCE, F32, F32, HALF_ZERO), .move.reduction = NDM_MAX,
     LIKE("max_rows")},
    {ROWS("count_rows", OP_INDEX_ADD, I32, I32, UNIFORM)},
    {ROWS("count_rows_half_zero", OP_INDEX_ADD, I32, I32, HALF_ZERO), LIKE("count_rows")},
    {WRITE("sparse_max_bf16", OP_SCATTER_REDUCE, BF16, BF16, "33554432", 0, "1048576", UNIFORM),
     .move.reduction = NDM_MAX},
    {WRITE("sparse_max_bf16_half_zero", OP_SCATTER_REDUCE, BF16, BF16, "33554432", 0, "1048576", HALF_ZERO),
     .move.reduction = NDM_MAX, LIKE("sparse_max_bf16")},

    UNCAST(BF16, "bf16"), UNCAST(F32, "f32"), UNCAST(F64, "f64"), UNCAST(I64, "i64"),
    CAST(BF16, F8E4M3, "bf16_f8", "bf16"),
    CAST(F8E4M3, F8E4M3, "f8", "bf16"),
    CAST(BF16, F32, "bf16_f32", "f32"),
    CAST(I32, F32, "i32_f32", "f32"),
    CAST(F64, F32, "f64_f32", "f64"),
    CAST(F32, F64, "f32_f64", "f64"),
    CAST(I32, I64, "i32_i64", "i64"),
    {FLAT("count_bools", OP_SCATTER_ADD, BOOL, I64, "2", UNIFORM), LIKE("flat_i64")},
    {FLAT("flat_f32_sorted", OP_SCATTER_ADD, F32, F32, "1048576", SORTED), LIKE("flat_f32")},

    {WRITE("short_axis_f16", OP_SCATTER, F16, F16, "5181, 7", 1, "5181, 255", UNIFORM)},
    {WRITE("short_axis_sum_f32", OP_SCATTER_ADD, F32, F32, "262144, 7", 1, "262144, 20", UNIFORM)},

    {ROWS("expanded_sum", OP_SCATTER_ADD, F32, F32, UNIFORM), .expanded = true, LIKE("rows_f32")},
    {ROWS("expanded_max", OP_SCATTER_REDUCE, F32, F32, UNIFORM), .expanded = true,
     .move.reduction = NDM_MAX, LIKE("max_rows")},
    {ROWS("rows_assigned", OP_INDEX_COPY, F32, F32, UNIFORM)},
    {ROWS("expanded_assigned", OP_SCATTER, F32, F32, UNIFORM), .expanded = true,
     LIKE("rows_assigned")},
    {"rows_selected", "cliffs", OP_INDEX_SELECT, NDM_F32, NDM_F32, SRC, {"32768, 64"}, 0, "262144"},
    {"expanded_gather", "cliffs", OP_GATHER, NDM_F32, NDM_F32, SRC, {"32768, 64"}, 0, "262144",
     .expanded = true, LIKE("rows_selected")},
};
/* clang-format on */

int bench_list_cliffs(bench_case *cases)
{
    memcpy(cases, cliffs, sizeof cliffs);
    return sizeof cliffs / sizeof *cliffs;
}
