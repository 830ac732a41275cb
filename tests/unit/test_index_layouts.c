/* Indexing at sizes where a GPU chooses its kernel by the layout. Most generated cases are too
 * small for that. */
#include "tests/unit/index_trial.h"
#include "tools/verify/oracle/box.h"

#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

/* Returns how many cases had a bad index. */
static int run_drawn_cases(op_kind kind, const int32_t *dtypes, int dtype_count, int cases)
{
    int refused = 0;
    for (int number = 0; number < cases; number++) {
        rng r = rng_stream(kind, (uint64_t)number);
        test_case c = {.call.kind = kind};
        int32_t dtype = dtypes[number % dtype_count];
        op_call call = draw_indexing(&r, &c, dtype, dtype);
        const lender *book = lend_scratch(INT64_MAX);
        expect_the_oracles_result(&c, number);
        ck_assert_int_le(book->most, 48 * count_of(&call.view[INDEX]) + (1 << 20));
        refused += c.verdict.status == NDM_ERR_INDEX;
        free_test_memory();
    }
    return refused;
}

static const int32_t each_width[] = {NDM_U8, NDM_I16, NDM_I32, NDM_U64, NDM_C128, NDM_C64};

START_TEST(selects_match_the_oracle_in_any_layout)
{
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_SELECT, each_width, LENGTH(each_width), 240), 5);
    ck_assert_uint_gt(uses_of("cuda.gather_tiled"), 30);
}
END_TEST

START_TEST(gathers_match_the_oracle_in_any_layout)
{
    ck_assert_int_gt(run_drawn_cases(OP_GATHER, each_width, LENGTH(each_width), 120), 2);
    ck_assert_uint_gt(uses_of("cuda.gather_tiled"), 10);
}
END_TEST

START_TEST(assignments_match_the_oracle_in_any_layout)
{
    reopen_without("cuda.assign_small,cuda.histogram");
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_COPY, each_width, LENGTH(each_width), 240), 5);
    ck_assert_uint_gt(uses_of("cuda.scatter_tiled"), 5);
}
END_TEST

START_TEST(float_sums_match_the_oracle_in_any_layout)
{
    reopen_without(ALL_BUT_SORTS);
    static const int32_t floats[] = {NDM_F16, NDM_F32, NDM_BF16, NDM_F64, NDM_F8E4M3};
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_ADD, floats, LENGTH(floats), 300), 5);
    ck_assert_uint_gt(uses_of("cuda.reduce_elements"), 20);
}
END_TEST

/* Random bytes make every sum carry and wrap. */
START_TEST(integer_sums_match_the_oracle_in_any_layout)
{
    static const int32_t integers[] = {NDM_I8, NDM_U16, NDM_I32, NDM_U64, NDM_U8, NDM_I16, NDM_I64};
    ck_assert_int_gt(run_drawn_cases(OP_SCATTER_ADD, integers, LENGTH(integers), 210), 10);
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_ADD, integers, LENGTH(integers), 70), 2);
    ck_assert_uint_gt(uses_of("cuda.histogram"), 20);
    ck_assert_uint_gt(uses_of("cuda.atomics"), 20);
}
END_TEST

typedef struct shaped_case {
    const char *kernel;
    op_kind kind;
    int32_t dtype, axis;
    bool transposed_table, transposed_index;
    int64_t extent, moved[2];
} shaped_case;

/* Other cards rightly choose other kernels at these sizes. */
static bool caches_suit_the_cases(void)
{
    int device = own_array(NULL, NDM_U8, SHAPE(1))->device, cache = 0, shared = 0;
    CUDA(cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, device));
    CUDA(cudaDeviceGetAttribute(&shared, cudaDevAttrMaxSharedMemoryPerBlockOptin, device));
    return cache <= 50 << 20 && shared >= 200 << 10;
}

static void make_column_major(ndm_view *view)
{
    for (int k = 0; k < view->rank; k++)
        view->strides[k] = k == 0 ? 1 : view->strides[k - 1] * view->shape[k - 1];
}

/* Runs it with good indices, and again with a bad one after them all. */
static void run_good_then_bad(rng *r, test_case *c, const char *kernel, int number)
{
    op_call call = case_own_call(c);
    int64_t *index = call.view[INDEX].data, count = count_of(&call.view[INDEX]);
    int64_t extent = table_of(&call)->shape[call.axis];
    for (int64_t k = 0; k < count; k++)
        index[k] = rng_between(r, -extent, extent - 1);
    uint64_t earlier_uses = uses_of(kernel);
    expect_the_oracles_result(c, number);
    OK(c->verdict.status);
    index[count - 1] = extent;
    expect_the_oracles_result(c, number);
    ck_assert_int_eq(c->verdict.status, NDM_ERR_INDEX);
    if (caches_suit_the_cases())
        ck_assert_msg(uses_of(kernel) == earlier_uses + 2, "case %d missed %s", number, kernel);
}

static void run_shaped_case(const shaped_case *shaped, int number)
{
    rng r = rng_stream(0, (uint64_t)number);
    test_case c = {.call = {.kind = shaped->kind, .axis = shaped->axis}};
    c.call.view[INDEX] =
        (ndm_view){.dtype = NDM_I64, .rank = 2, .shape = {shaped->moved[0], shaped->moved[1]}};
    shape_operands(&c.call, shaped->dtype, shaped->extent);
    lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
    if (shaped->transposed_table)
        make_column_major(table_of(&c.call));
    if (shaped->transposed_index)
        make_column_major(&c.call.view[INDEX]);
    run_good_then_bad(&r, &c, shaped->kernel, number);
}

START_TEST(tables_beyond_a_cache_match_the_oracle)
{
    static const shaped_case cases[] = {
        {"cuda.gather32", OP_GATHER, NDM_U16, 0, false, false, 40, {301, 1001}},
        {"cuda.gather32", OP_GATHER, NDM_U32, 0, false, false, 2000, {601, 3501}},
        {"cuda.gather32", OP_GATHER, NDM_U64, 0, false, false, 1200000, {3400001, 1}},
        {"cuda.gather_tiled", OP_INDEX_SELECT, NDM_U64, 0, false, false, 1100, {1201, 3001}},
        {"cuda.gather32", OP_INDEX_SELECT, NDM_U32, 0, true, false, 8000, {2501, 901}},
        {"cuda.gather_tiled", OP_INDEX_SELECT, NDM_U8, 1, true, false, 1400000, {20, 5001}},
        {"cuda.gather_tiled", OP_GATHER, NDM_U8, 0, false, true, 9000, {101, 3001}},
        {"cuda.gather_shared", OP_INDEX_SELECT, NDM_U16, 1, false, false, 35000, {3, 100001}},
        {"cuda.gather_shared", OP_GATHER, NDM_F16, 1, false, false, 4100, {7, 20001}},
        {"cuda.gather_shared", OP_GATHER, NDM_U32, 1, false, false, 2049, {9, 4099}},
        {"cuda.atomics", OP_SCATTER_ADD, NDM_U8, 0, false, false, 17 << 20, {3 << 20, 1}},
        {"cuda.atomics", OP_SCATTER_ADD, NDM_I64, 0, false, false, 9 << 20, {3 << 20, 1}}};
    for (int number = 0; number < LENGTH(cases); number++) {
        run_shaped_case(&cases[number], number);
        free_test_memory();
    }
}
END_TEST

START_TEST(sums_into_a_transposed_table_match_the_oracle)
{
    reopen_without(ALL_BUT_SORTS);
    static const shaped_case cases[] = {
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_BF16, 0, true, false, 3001, {2500, 301}},
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_F32, 0, true, false, 1001, {9000, 67}},
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_I64, 0, true, false, 77, {300, 1001}},
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_U8, 0, true, false, 13, {301, 4099}},
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_I16, 0, true, false, 20000, {30001, 1201}},
        {"cuda.reduce_elements", OP_INDEX_ADD, NDM_F8E5M2, 0, true, false, 999, {700, 201}}};
    for (int number = 0; number < LENGTH(cases); number++) {
        run_shaped_case(&cases[number], number);
        free_test_memory();
    }
}
END_TEST

/* The source's rows are in several lines, and a skewed index mixes long segments with short ones.
 */
START_TEST(skewed_sums_into_a_transposed_table_match_the_oracle)
{
    reopen_without(ALL_BUT_SORTS);
    for (int number = 0; number < 4; number++) {
        rng r = rng_stream(5, (uint64_t)number);
        test_case c = {.call = {.kind = OP_INDEX_ADD, .options.index_mode = NDM_INDEX_SKIP}};
        c.call.view[INDEX] = (ndm_view){.dtype = NDM_I64, .rank = 3, .shape = {4000, 5, 37}};
        int64_t extent = number < 2 ? 3001 : 301;
        shape_operands(&c.call, NDM_I32, extent);
        lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
        make_column_major(&c.call.view[DST]);
        op_call call = case_own_call(&c);
        draw_indices(&r, &call.view[INDEX], extent, number % 2 ? SKEWED : ONE_HOT, &call.options);
        expect_the_oracles_result(&c, number);
        OK(c.verdict.status);
        free_test_memory();
    }
    ck_assert_uint_eq(uses_of("cuda.reduce_elements"), 4);
}
END_TEST

START_TEST(a_line_that_does_not_fill_its_pieces_matches_the_oracle)
{
    reopen_without(ALL_BUT_SORTS);
    rng r = rng_stream(2, 0);
    test_case c = {.call = {.kind = OP_INDEX_ADD}};
    c.call.view[INDEX] = (ndm_view){.dtype = NDM_I64, .rank = 2, .shape = {5000, 17}};
    shape_operands(&c.call, NDM_F32, 1000);
    c.call.view[SRC].dtype = NDM_F16;
    lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
    run_good_then_bad(&r, &c, "cuda.reduce_elements", 0);
}
END_TEST

START_TEST(rows_that_start_with_a_pair_match_the_oracle)
{
    reopen_without(ALL_BUT_SORTS);
    for (int number = 0; number < 4; number++) {
        rng r = rng_stream(4, (uint64_t)number);
        test_case c = {.call = {.kind = OP_INDEX_ADD}};
        c.call.view[INDEX] = (ndm_view){.dtype = NDM_I64, .rank = 3, .shape = {5000, 67, 2}};
        shape_operands(&c.call, number % 2 ? NDM_I16 : NDM_F32, number < 2 ? 3000 : 40);
        c.call.view[SRC].shape[2] = 3;
        lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
        c.call.view[SRC].shape[2] = 2;
        run_good_then_bad(&r, &c, "cuda.reduce_elements", number);
        free_test_memory();
    }
}
END_TEST

/* Planners divide by the table's extent and by its stride, which means nothing at these extents. */
START_TEST(tables_of_no_or_one_row_match_the_oracle)
{
    for (int number = 0; number < 64; number++) {
        rng r = rng_stream(1, (uint64_t)number);
        test_case c = {
            .call = {.kind = (op_kind)(OP_INDEX_SELECT + number % 6), .axis = rng_below(&r, 2)}};
        c.call.view[INDEX] = (ndm_view){.dtype = NDM_I32, .rank = 2, .shape = {1, 1}};
        c.call.view[INDEX].shape[c.call.axis] = rng_one_in(&r, 2) ? 300 : 9000;
        c.call.view[INDEX].shape[!c.call.axis] = rng_one_in(&r, 2) ? 1 : 5;
        c.call.options.index_mode = rng_one_in(&r, 2) ? NDM_INDEX_CHECK : NDM_INDEX_SKIP;
        int64_t extent = number / 6 % 2;
        shape_operands(&c.call, rng_one_in(&r, 2) ? NDM_I16 : NDM_I64, extent);
        lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
        memset(c.buffer[INDEX].bytes, 0, (size_t)c.buffer[INDEX].size);
        expect_the_oracles_result(&c, number);
        free_test_memory();
    }
}
END_TEST

START_TEST(a_sum_of_wide_integer_rows_needs_no_memory_for_them)
{
    reopen_without("cuda.histogram,cuda.box_bins");
    lend_scratch(1024);
    run_shaped_case(
        &(shaped_case){"cuda.atomics", OP_INDEX_ADD, NDM_I32, 0, false, false, 4, {300, 9001}}, 0);
}
END_TEST

#endif

void index_layout_tests(void)
{
    WITH_CUDA(tables_of_no_or_one_row_match_the_oracle);
    WITH_CUDA(a_sum_of_wide_integer_rows_needs_no_memory_for_them);
    WITH_CUDA(selects_match_the_oracle_in_any_layout);
    WITH_CUDA(gathers_match_the_oracle_in_any_layout);
    WITH_CUDA(assignments_match_the_oracle_in_any_layout);
    WITH_CUDA(float_sums_match_the_oracle_in_any_layout);
    WITH_CUDA(sums_into_a_transposed_table_match_the_oracle);
    WITH_CUDA(skewed_sums_into_a_transposed_table_match_the_oracle);
    WITH_CUDA(a_line_that_does_not_fill_its_pieces_matches_the_oracle);
    WITH_CUDA(rows_that_start_with_a_pair_match_the_oracle);
    WITH_CUDA(integer_sums_match_the_oracle_in_any_layout);
    WITH_CUDA(tables_beyond_a_cache_match_the_oracle);
}
