/* Calls on the CPU beside what a user could do instead: a plain loop, or an easier form of the same
 * call. */
#include "tools/bench/bench.h"

#include <string.h>

/* clang-format off */
#define CALL(NAME, OP, DTYPE, TABLE, SHAPE, AXES, ...) \
    NAME, "cpu_forms", OP, NDM_##DTYPE, NDM_##DTYPE, TABLE, {SHAPE, "", AXES}, __VA_ARGS__
#define LIKE(ORIGINAL, ALLOWANCE) .original = (ORIGINAL), .allowance = (ALLOWANCE)
#define CACHED(NAME, OP, TABLE) CALL(NAME, OP, F32, TABLE, "4096", "", 0, "131072", UNIFORM)
#define HALF_OFF(NAME, OP, TABLE) \
    {CACHED(NAME, OP, TABLE)}, \
    {CACHED(NAME "_i32", OP, TABLE), .i32_index = true, LIKE(NAME, 2)}, \
    {CACHED(NAME "_negative", OP, TABLE), .half_off = true, LIKE(NAME, 2)}, \
    {CACHED(NAME "_skip", OP, TABLE), .half_off = true, .index_mode = NDM_INDEX_SKIP, LIKE(NAME, 2)}, \
    {CACHED(NAME "_clamp", OP, TABLE), .half_off = true, .index_mode = NDM_INDEX_CLAMP, LIKE(NAME, 2)}, \
    {CACHED(NAME "_wrap", OP, TABLE), .half_off = true, .index_mode = NDM_INDEX_WRAP, LIKE(NAME, 2)}
#define ALONG_ROWS(NAME, OP, DTYPE) CALL(NAME, OP, DTYPE, DST, "2048, 4096", "", 1, "2048, 4096", UNIFORM)
#define COLUMN_MAJOR(NAME, OP, TABLE) \
    {CALL(NAME, OP, F32, TABLE, "16384, 1024", "", 0, "16384", UNIFORM)}, \
    {CALL(NAME "_column_major", OP, F32, TABLE, "1024, 16384", "1, 0", 0, "16384", UNIFORM), LIKE(NAME, 4)}
#define IMAGE(NAME, SLICES) NAME, "images", OP_COPY, NDM_U8, NDM_U8, SRC, {"281, 500, 3", SLICES}

static const bench_case forms[] = {
    HALF_OFF("cached_sum", OP_SCATTER_ADD, DST),
    HALF_OFF("cached_gather", OP_GATHER, SRC),
    {ALONG_ROWS("sum_last_f32", OP_SCATTER_ADD, F32)},
    {ALONG_ROWS("sum_last_f32_saturated", OP_SCATTER_ADD, F32), .saturate = true, LIKE("sum_last_f32", 2)},
    {ALONG_ROWS("sum_last_bf16", OP_SCATTER_ADD, BF16)},
    {ALONG_ROWS("max_last_bf16", OP_SCATTER_REDUCE, BF16), .move.reduction = NDM_MAX},
    {CALL("add_short_rows", OP_INDEX_ADD, F32, DST, "32768, 64", "", 0, "262144", UNIFORM)},
    COLUMN_MAJOR("select_rows", OP_INDEX_SELECT, SRC),
    COLUMN_MAJOR("add_rows", OP_INDEX_ADD, DST),
    {CALL("busy_memcpy", OP_COPY, U8, SRC, "281, 500, 3", "", .form = SERIAL_LOOP), .busy = true},
    {CALL("busy_copy", OP_COPY, U8, SRC, "281, 500, 3", "", .busy = true), LIKE("busy_memcpy", 2)},
    {CALL("small_halo_pack", OP_COPY, F64, SRC, "20, 20, 20", "", .form = HALO_BATCH)},

    {IMAGE("mirror_u8", ":, ::-1")},
    {IMAGE("reverse_channels_u8", ":, :, ::-1")},
};
/* clang-format on */

enum { MAX_VALUES = 8 }; /* for each node */

/* Of 100^3 hexahedra. */
static bench_case assembly(int values, const char *suffix)
{
    bench_case c = {"",
                    "assembly",
                    OP_INDEX_ADD,
                    NDM_F64,
                    NDM_F64,
                    DST,
                    .index_shape = "8000000",
                    .pattern = MESH,
                    .i32_index = true};
    snprintf(c.name, sizeof c.name, "assembly_%d%s", values, suffix);
    snprintf(c.viewed.shape, sizeof c.viewed.shape, "1030301, %d", values);
    return c;
}

static int list_assemblies(bench_case *cases, int values)
{
    static char loop_names[MAX_VALUES + 1][sizeof cases->name];
    static const struct {
        const char *suffix;
        double allowance;
    } ways[] = {{"_loop"}, {"_checked", 1.5}, {"_skip", 1.2}, {"_all_cores"}, {"_grouped"}};
    enum { LOOP, CHECKED, SKIPPING, ALL_CORES, BY_GROUPS, WAYS };
    for (int way = 0; way < WAYS; way++) {
        cases[way] = assembly(values, ways[way].suffix);
        cases[way].allowance = ways[way].allowance;
        cases[way].original = ways[way].allowance > 0 ? loop_names[values] : NULL;
    }
    memcpy(loop_names[values], cases[LOOP].name, sizeof cases->name);
    cases[LOOP].form = SERIAL_LOOP;
    cases[CHECKED].one_thread = cases[SKIPPING].one_thread = true;
    cases[SKIPPING].index_mode = NDM_INDEX_SKIP;
    bench_case *grouped = &cases[BY_GROUPS];
    grouped->op = OP_MOVE;
    grouped->move = (bench_move){{1, 0}, GROUPED, NDM_SUM};
    snprintf(grouped->values.shape, sizeof grouped->values.shape, "8000000, %d", values);
    return WAYS;
}

int bench_list_cpu_cases(bench_case *cases)
{
    int count = sizeof forms / sizeof *forms;
    memcpy(cases, forms, sizeof forms);
    for (int values = 1; values <= MAX_VALUES; values++)
        count += list_assemblies(cases + count, values);
    return count;
}
