/* Indexing under other options, with small changes, and in small calls. */
#include "tools/bench/bench.h"

static bench_case derive(const bench_case *original, const char *group, const char *suffix)
{
    bench_case c = *original;
    c.group = group;
    snprintf(c.name, sizeof c.name, "%.20s_%.10s", original->name, suffix);
    return c;
}

int bench_list_any_order(bench_case *cases, const bench_case *originals, int count)
{
    for (int k = 0; k < count; k++) {
        cases[k] = derive(&originals[k], "any_order", "any_order");
        cases[k].any_order = true;
        cases[k].index_mode = NDM_INDEX_SKIP;
    }
    return count;
}

static bench_case variant(const bench_case *original, const char *suffix)
{
    bench_case c = derive(original, "variants", suffix);
    c.original = original->name;
    c.allowance = 1.33;
    return c;
}

static bench_case with_dtype(const bench_case *original, int32_t dtype)
{
    char suffix[16];
    snprintf(suffix, sizeof suffix, "as_%s", ndm_dtype_name(dtype));
    bench_case c = variant(original, suffix);
    c.from = c.to = dtype;
    return c;
}

/* Returns the rank. */
static int lengthen_last_axis(char *text, size_t size)
{
    int64_t shape[NDM_MAX_RANK] = {0};
    int rank = bench_parse_numbers(text, shape);
    shape[rank - 1] += 3;
    bench_print_numbers(text, size, shape, rank);
    return rank;
}

static bench_case with_odd_width(const bench_case *original)
{
    bench_case c = variant(original, "odd");
    if (lengthen_last_axis(c.viewed.shape, sizeof c.viewed.shape) > 1 && op_per_element(c.op))
        lengthen_last_axis(c.index_shape, sizeof c.index_shape);
    return c;
}

/* Those with the original's index come first, so that it is drawn once for them all. */
static int list_variants_of(bench_case *cases, const bench_case *original)
{
    static const int32_t floats[] = {NDM_F16, NDM_BF16, NDM_F32, NDM_F64};
    int count = 0;
    for (size_t k = 0; k < sizeof floats / sizeof *floats; k++)
        if (floats[k] != original->to)
            cases[count++] = with_dtype(original, floats[k]);
    cases[count++] = with_odd_width(original);
    cases[count] = variant(original, "i32");
    cases[count++].i32_index = true;
    if (original->pattern == ZIPF) {
        cases[count] = variant(original, "hot");
        cases[count].pattern = HOT;
        cases[count++].allowance = 2;
    }
    return count;
}

int bench_list_variants(bench_case *cases, const bench_case *originals, int count)
{
    int listed = 0;
    for (int k = 0; k < count; k++)
        listed += list_variants_of(cases + listed, &originals[k]);
    return listed;
}

/* clang-format off */
#define CALL(NAME, OP, FROM, TO, TABLE, SHAPE, ...) \
    {NAME, "", OP, NDM_##FROM, NDM_##TO, TABLE, {SHAPE}, __VA_ARGS__, .launch_bound = true}
/* clang-format on */

/* As in decoding: up to 256 indices, and up to 256 KB of values. */
static const bench_case small[] = {
    CALL("small_embed", OP_INDEX_SELECT, BF16, BF16, SRC, "32000, 4096", 0, "32", UNIFORM),
    CALL("small_select", OP_INDEX_SELECT, F32, F32, SRC, "65536, 256", 0, "256", UNIFORM),
    CALL("small_gather", OP_GATHER, F32, F32, SRC, "32, 32000", 1, "32, 8", UNIFORM),
    CALL("small_kv_write", OP_INDEX_COPY, BF16, BF16, DST, "65536, 512", 0, "256", UNIQUE),
    CALL("small_kv_write_f8", OP_INDEX_COPY, F32, F8E4M3, DST, "65536, 1024", 0, "64", UNIQUE),
    CALL("small_scatter", OP_SCATTER, F32, F32, DST, "32, 32000", 1, "32, 8", UNIFORM),
    CALL("small_combine", OP_INDEX_ADD, BF16, BF16, DST, "4, 4096", 0, "32", UNIFORM),
    CALL("small_index_add", OP_INDEX_ADD, F32, F32, DST, "4096, 256", 0, "256", ZIPF),
    CALL("small_scatter_add", OP_SCATTER_ADD, F32, F32, DST, "32, 32000", 1, "32, 8", ZIPF),
    CALL("small_histogram", OP_SCATTER_ADD, F32, F32, DST, "64", 0, "256", UNIFORM),
};

int bench_list_small_indexing(bench_case *cases)
{
    int count = 0;
    for (size_t k = 0; k < sizeof small / sizeof *small; k++)
        for (int32_t mode = NDM_INDEX_CHECK; mode <= NDM_INDEX_WRAP; mode++) {
            cases[count] = derive(&small[k], "small", bench_mode_name(mode));
            cases[count].index_mode = mode;
            cases[count++].allowance = 1.5;
        }
    return count;
}

int bench_list_sparse(bench_case *cases)
{
    static const bench_case sparse[] = {
        CALL("sparse_copy_f32", OP_INDEX_COPY, F32, F32, DST, "5000000, 512", 0, "100", UNIFORM),
        CALL("sparse_add_f32", OP_INDEX_ADD, F32, F32, DST, "5000000, 512", 0, "100", UNIFORM),
    };
    int count = sizeof sparse / sizeof *sparse;
    for (int k = 0; k < count; k++) {
        cases[k] = sparse[k];
        cases[k].group = "sparse";
        cases[k].huge_table = true;
    }
    return count;
}
