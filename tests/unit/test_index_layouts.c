/* Indexing at sizes where a GPU chooses its kernel by the layout. Most generated cases are too
 * small for that. */
#include "tests/conformance/box.h"
#include "tests/conformance/compose.h"
#include "tests/conformance/run.h"
#include "tests/unit/suite.h"

#include <string.h>

static ndm_view *table_of(op_call *call)
{
    return &call->view[op_reads_table(call->kind) ? SRC : DST];
}

/* Takes a call with the shape of what moves in view[INDEX]. */
static void shape_operands(op_call *call, int32_t dtype, int64_t extent)
{
    ndm_view *index = &call->view[INDEX];
    call->view[DST] = call->view[SRC] = *index;
    call->view[DST].dtype = call->view[SRC].dtype = dtype;
    table_of(call)->shape[call->axis] = extent;
    if (!op_per_element(call->kind)) {
        index->shape[0] = index->shape[call->axis];
        index->rank = 1;
    }
}

static op_call call_in_buffers(const test_case *c)
{
    return case_call(
        c, (void *[]){c->buffer[DST].bytes, c->buffer[SRC].bytes, c->buffer[INDEX].bytes});
}

/* Gives each operand a buffer of random bytes. */
static void lay_out(rng *r, test_case *c, const int *features)
{
    c->buffer[DST].size = GUARD_BYTES;
    for (int k = 0; k < OPERANDS; k++) {
        case_buffer *buffer = &c->buffer[k];
        lay_after(r, c, k, k, features[k]);
        buffer->size += k == DST ? GUARD_BYTES : 0;
        buffer->bytes = scratch(buffer->size);
        draw_bytes(r, buffer->bytes, buffer->size);
    }
    c->buffer[DST].expected = scratch(c->buffer[DST].size);
}

static void expect_the_oracles_result(test_case *c, int number)
{
    tally t = {0};
    memcpy(c->buffer[DST].expected, c->buffer[DST].bytes, (size_t)c->buffer[DST].size);
    op_call call = case_oracle_call(c);
    c->verdict = oracle_run(&call);
    bool passed = case_run(ctx, c, &t);
    if (!passed)
        case_print(stderr, c);
    ck_assert_msg(passed, "case %d: %s", number, t.failure);
}

/* Tables range from a few bins to four times the indices. */
static void draw_call(rng *r, op_call *call, op_kind kind, int32_t dtype)
{
    ndm_view *index = &call->view[INDEX];
    int rank = (int)rng_between(r, 1, 4);
    draw_shape(r, index, rank, rng_one_in(r, 3) ? 300000 : 50000);
    call->kind = kind;
    call->axis = rng_below(r, rank);
    call->options.index_mode = rng_one_in(r, 2) ? NDM_INDEX_CHECK : rng_below(r, 4);
    call->options.index_base = rng_one_in(r, 4);
    call->options.flags = rng_one_in(r, 2) ? NDM_ASYNC : 0;
    index->dtype = rng_one_in(r, 2) ? NDM_I64 : (int32_t)rng_between(r, NDM_I16, NDM_U64);
    int64_t most = 4 * index->shape[call->axis] >> rng_below(r, 10);
    shape_operands(call, dtype, rng_between(r, most / 2 + 1, most + 2));
}

/* Returns how many cases had a bad index. */
static int run_drawn_cases(op_kind kind, const int32_t *dtypes, int dtype_count, int cases)
{
    static const int layouts[] = {DENSE,    DENSE,    OFFSET | PADDED,     STEPPED,
                                  PERMUTED, PERMUTED, PERMUTED | REVERSED, ANY_FEATURES};
    int refused = 0;
    for (int number = 0; number < cases; number++) {
        rng r = rng_stream(kind, (uint64_t)number);
        test_case c = {0};
        int features[OPERANDS];
        for (int k = 0; k < OPERANDS; k++)
            features[k] = layouts[rng_below(&r, LENGTH(layouts))];
        draw_call(&r, &c.call, kind, dtypes[number % dtype_count]);
        lay_out(&r, &c, features);
        op_call call = call_in_buffers(&c);
        index_pattern pattern = (index_pattern)rng_below(&r, PATTERNS);
        draw_indices(&r, &call.view[INDEX], table_of(&call)->shape[call.axis], pattern,
                     &call.options);
        expect_the_oracles_result(&c, number);
        refused += c.verdict.status == NDM_ERR_INDEX;
        free_test_memory();
    }
    return refused;
}

static const int32_t each_width[] = {NDM_U8, NDM_I16, NDM_I32, NDM_U64, NDM_C128, NDM_C64};

START_TEST(selects_match_the_oracle_in_any_layout)
{
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_SELECT, each_width, LENGTH(each_width), 240), 5);
    ck_assert_uint_gt(kernel_uses(ctx, "cuda.read_panels"), 30);
}
END_TEST

START_TEST(gathers_match_the_oracle_in_any_layout)
{
    ck_assert_int_gt(run_drawn_cases(OP_GATHER, each_width, LENGTH(each_width), 120), 2);
    ck_assert_uint_gt(kernel_uses(ctx, "cuda.read_panels"), 10);
}
END_TEST

START_TEST(assignments_match_the_oracle_in_any_layout)
{
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_COPY, each_width, LENGTH(each_width), 240), 5);
    ck_assert_uint_gt(kernel_uses(ctx, "cuda.assign_panels"), 5);
}
END_TEST

/* Random bytes make every sum carry and wrap. A refused call must have taken all its sums back. */
START_TEST(integer_sums_match_the_oracle_in_any_layout)
{
    static const int32_t integers[] = {NDM_I8, NDM_U16, NDM_I32, NDM_U64, NDM_U8, NDM_I16, NDM_I64};
    ck_assert_int_gt(run_drawn_cases(OP_SCATTER_ADD, integers, LENGTH(integers), 210), 10);
    ck_assert_int_gt(run_drawn_cases(OP_INDEX_ADD, integers, LENGTH(integers), 70), 2);
    ck_assert_uint_gt(kernel_uses(ctx, "cuda.tally_lanes"), 20);
    ck_assert_uint_gt(kernel_uses(ctx, "cuda.tally"), kernel_uses(ctx, "cuda.tally_lanes") + 20);
}
END_TEST

typedef struct shaped_case {
    const char *kernel;
    op_kind kind;
    int32_t dtype, axis;
    bool transposed_table;
    int64_t extent, moved[2];
} shaped_case;

/* Runs it with good indices, and again with a bad one after them all. */
static void run_shaped_case(const shaped_case *shaped, int number)
{
    rng r = rng_stream(0, (uint64_t)number);
    test_case c = {.call = {.kind = shaped->kind, .axis = shaped->axis}};
    c.call.view[INDEX] =
        (ndm_view){.dtype = NDM_I64, .rank = 2, .shape = {shaped->moved[0], shaped->moved[1]}};
    shape_operands(&c.call, shaped->dtype, shaped->extent);
    lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
    ndm_view *table = table_of(&c.call);
    if (shaped->transposed_table) {
        table->strides[0] = 1;
        table->strides[1] = table->shape[0];
    }
    op_call call = call_in_buffers(&c);
    int64_t *index = call.view[INDEX].data, count = count_of(&call.view[INDEX]);
    for (int64_t k = 0; k < count; k++)
        index[k] = rng_between(&r, -shaped->extent, shaped->extent - 1);
    uint64_t earlier_uses = kernel_uses(ctx, shaped->kernel);
    expect_the_oracles_result(&c, number);
    OK(c.verdict.status);
    index[count - 1] = shaped->extent;
    expect_the_oracles_result(&c, number);
    ck_assert_int_eq(c.verdict.status, NDM_ERR_INDEX);
    ck_assert_msg(kernel_uses(ctx, shaped->kernel) == earlier_uses + 2, "case %d missed %s", number,
                  shaped->kernel);
}

/* The sizes suit a card with 50 MB of cache, and 227 KB of shared memory for a block. */
START_TEST(tables_beyond_a_cache_match_the_oracle)
{
    static const shaped_case cases[] = {
        {"cuda.read_panels", OP_GATHER, NDM_U16, 0, false, 40, {301, 1001}},
        {"cuda.read_panels", OP_GATHER, NDM_U32, 0, false, 2000, {601, 3501}},
        {"cuda.read", OP_GATHER, NDM_U64, 0, false, 1200000, {3400001, 1}},
        {"cuda.read_panels", OP_INDEX_SELECT, NDM_U64, 0, false, 1100, {1201, 3001}},
        {"cuda.read_panels", OP_INDEX_SELECT, NDM_U32, 0, true, 8000, {2501, 901}},
        {"cuda.read", OP_INDEX_SELECT, NDM_U16, 1, false, 45000, {3, 100001}},
        {"cuda.tally", OP_SCATTER_ADD, NDM_U8, 0, false, 70 << 20, {3 << 20, 1}},
        {"cuda.tally", OP_SCATTER_ADD, NDM_I64, 0, false, 9 << 20, {3 << 20, 1}}};
    for (int number = 0; number < LENGTH(cases); number++) {
        run_shaped_case(&cases[number], number);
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

void index_layout_tests(void)
{
    run_on_gpu(tables_of_no_or_one_row_match_the_oracle);
    run_on_gpu(selects_match_the_oracle_in_any_layout);
    run_on_gpu(gathers_match_the_oracle_in_any_layout);
    run_on_gpu(assignments_match_the_oracle_in_any_layout);
    run_on_gpu(integer_sums_match_the_oracle_in_any_layout);
    run_on_gpu(tables_beyond_a_cache_match_the_oracle);
}
