/* Selects on a GPU along a long last axis, for which it packs the table first. */
#include "tests/unit/index_trial.h"
#include "tools/verify/oracle/box.h"

#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

typedef struct long_select {
    int64_t table[3], index[2];
    int32_t dtype, mode;
    index_pattern pattern;
    int features[OPERANDS];
    int strips;      /* 0 if the table is read where it is */
    bool rows_first; /* the dense result's fastest axes are the table's */
} long_select;

static const long_select selects[] = {
    {{5, 5, 200003}, {1, 340001}, NDM_U8, NDM_INDEX_CHECK, UNIFORM, {DENSE, DENSE, DENSE}, 1},
    {{3, 7, 130001},
     {500, 801},
     NDM_BF16,
     NDM_INDEX_SKIP,
     SKEWED,
     {OFFSET, REVERSED | PADDED, PERMUTED},
     1},
    {{2, 3, 130000}, {1, 1400001}, NDM_I8, NDM_INDEX_WRAP, ONE_HOT, {STEPPED, OFFSET, REVERSED}, 1},
    {{4, 2, 40000}, {3, 360000}, NDM_F32, NDM_INDEX_CLAMP, FALLING, {DENSE, STEPPED, DENSE}, 1},
    {{1, 9, 20000}, {1, 940000}, NDM_F64, NDM_INDEX_CHECK, DISTINCT, {PADDED, DENSE, DENSE}, 1},
    {{2, 2, 99000},
     {2100, 1001},
     NDM_F16,
     NDM_INDEX_SKIP,
     UNIFORM,
     {DENSE, OFFSET, DENSE},
     1,
     true},
    {{3, 201, 120001}, {1, 61001}, NDM_U8, NDM_INDEX_SKIP, UNIFORM, {DENSE, DENSE, DENSE}, 2},
    {{301, 2, 120001},
     {3, 20011},
     NDM_U8,
     NDM_INDEX_CLAMP,
     SKEWED,
     {REVERSED | OFFSET, REVERSED, DENSE},
     2},
    {{2, 190, 100001}, {7, 8000}, NDM_I16, NDM_INDEX_WRAP, UNIFORM, {DENSE, DENSE, DENSE}, 2, true},
    /* Too few entries, and too short a row. */
    {{9, 9, 300000}, {1, 110000}, NDM_U8, NDM_INDEX_CHECK, UNIFORM, {DENSE, DENSE, DENSE}, 0},
    {{1, 3, 300000}, {1, 1700000}, NDM_U8, NDM_INDEX_CHECK, UNIFORM, {DENSE, DENSE, DENSE}, 0}};

static void set_up(test_case *c, const long_select *select)
{
    rng r = rng_stream(5, (uint64_t)select->table[2]);
    const int64_t *table = select->table, *index = select->index;
    *c = (test_case){
        .call = {.kind = OP_INDEX_SELECT, .axis = 2, .options.index_mode = select->mode}};
    ndm_view *view = c->call.view;
    view[DST] = (ndm_view){
        .dtype = select->dtype, .rank = 4, .shape = {table[0], table[1], index[0], index[1]}};
    view[SRC] =
        (ndm_view){.dtype = select->dtype, .rank = 3, .shape = {table[0], table[1], table[2]}};
    view[INDEX] = (ndm_view){.dtype = NDM_I32, .rank = 2, .shape = {index[0], index[1]}};
    lay_out(&r, c, select->features);
    if (select->rows_first) {
        int64_t row = table[0] * table[1];
        memcpy(view[DST].strides, (int64_t[]){table[1], 1, row * index[1], row},
               sizeof(int64_t[4]));
    }
    op_call call = case_own_call(c);
    ndm_options draws = {.index_mode = NDM_INDEX_SKIP}; /* some out of range */
    draw_indices(&r, &call.view[INDEX], table[2], select->pattern, &draws);
    if (select->mode != NDM_INDEX_CHECK)
        return;
    uint32_t *values = call.view[INDEX].data;
    for (int64_t k = 0; k < index[0] * index[1]; k++)
        values[k] %= (uint32_t)table[2];
}

static uint64_t count_gathers(void)
{
    return uses_of("cuda.gather32") + uses_of("cuda.gather") + uses_of("cuda.gather_tiled");
}

START_TEST(packed_selects_match_the_oracle_within_their_scratch)
{
    for (int number = 0; number < LENGTH(selects); number++) {
        test_case c;
        const long_select *select = &selects[number];
        set_up(&c, select);
        const lender *book = lend_scratch(INT64_MAX);
        uint64_t earlier = count_gathers();
        expect_the_oracles_result(&c, number);
        OK(c.verdict.status);
        ck_assert_msg((book->most > 0) == (select->strips > 0), "case %d took %d bytes", number,
                      (int)book->most);
        ck_assert_int_eq((int)(count_gathers() - earlier), select->strips ? select->strips : 1);
        ck_assert_int_le(book->most, 48 * count_of(&c.call.view[INDEX]) + (64 << 20));
        free_test_memory();
    }
}
END_TEST

/* Each of two strips meets both. */
START_TEST(a_packed_select_reports_its_first_bad_index)
{
    test_case c;
    set_up(&c, &selects[6]);
    c.call.options.index_mode = NDM_INDEX_CHECK;
    int32_t *index = case_own_call(&c).view[INDEX].data;
    memset(index, 0, (size_t)count_of(&c.call.view[INDEX]) * sizeof *index);
    index[20000] = index[30000] = (int32_t)selects[6].table[2];
    for (int round = 0; round < 2; round++) {
        c.call.options.flags = round ? NDM_ASYNC : 0;
        uint64_t earlier = count_gathers();
        expect_the_oracles_result(&c, round);
        ck_assert_uint_eq(count_gathers() - earlier, 2);
        ck_assert_int_eq(c.verdict.status, NDM_ERR_INDEX);
        OK(ndm_sync(ctx));
    }
}
END_TEST

START_TEST(a_packed_select_may_store_into_pinned_memory)
{
    test_case c;
    set_up(&c, &selects[0]);
    c.buffer[DST].on_host = c.buffer[DST].pinned = true;
    const lender *book = lend_scratch(INT64_MAX);
    expect_the_oracles_result(&c, 0);
    OK(c.verdict.status);
    ck_assert_int_eq(book->most, (count_of(&c.call.view[SRC]) + 255) / 256 * 256);
}
END_TEST

/* The result spans over 2 GiB, which 32-bit offsets cannot address. */
START_TEST(a_broadcast_gather_into_a_huge_result_is_packed)
{
    enum { ROW = 25, EXTENT = 400000, PITCH = 90000000 };
    unsigned char(*table)[EXTENT] = scratch(sizeof(char[ROW][EXTENT]));
    unsigned char(*want)[EXTENT] = scratch(sizeof(char[ROW][EXTENT]));
    int32_t *places = scratch(sizeof(int32_t[EXTENT]));
    rng r = rng_stream(6, 0);
    draw_bytes(&r, (void *)table, sizeof(char[ROW][EXTENT]));
    for (int entry = 0; entry < EXTENT; entry++) {
        places[entry] = rng_below(&r, EXTENT);
        for (int k = 0; k < ROW; k++)
            want[k][entry] = table[k][places[entry]];
    }
    ndm_view *result = sliced(own_array(NULL, NDM_U8, SHAPE(ROW, PITCH)), 1, 0, EXTENT, 1), index;
    OK(ndm_view_broadcast(&index, own_array(places, NDM_I32, SHAPE(EXTENT)), SHAPE(ROW, EXTENT)));
    const lender *book = lend_scratch(INT64_MAX);
    OK(ndm_gather(ctx, result, own_array(table, NDM_U8, SHAPE(ROW, EXTENT)), 1, &index, NULL));
    ck_assert_int_ge(book->most, sizeof(char[ROW][EXTENT]));
    HOLDS(result, want);
}
END_TEST

START_TEST(a_select_goes_without_packing_if_memory_is_short)
{
    test_case c;
    set_up(&c, &selects[0]);
    const lender *book = lend_scratch(1 << 20);
    FAILS(ndm_sync(NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    expect_the_oracles_result(&c, 0);
    OK(c.verdict.status);
    ck_assert_int_gt(book->most, book->allowed);
    ck_assert_ptr_nonnull(strstr(ndm_last_error(), "ctx is NULL"));
}
END_TEST

/* A graph with allocation nodes cannot be cloned, or instantiated twice. */
START_TEST(a_captured_select_takes_no_scratch)
{
    enum { ROW = 25, EXTENT = 400000 };
    const ndm_options async = {.flags = NDM_ASYNC};
    ndm_view *table = own_array(scratch(sizeof(char[ROW][EXTENT])), NDM_U8, SHAPE(ROW, EXTENT));
    ndm_view *result = own_array(NULL, NDM_U8, SHAPE(ROW, EXTENT));
    ndm_view *index = own_array(scratch(sizeof(int32_t[EXTENT])), NDM_I32, SHAPE(EXTENT));
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(ndm_set_stream(ctx, stream));
    const lender *book = lend_scratch(INT64_MAX);
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ndm_status status = ndm_index_select(ctx, result, table, 1, index, &async);
    CUDA(cudaStreamEndCapture(stream, &graph));
    OK(status);
    ck_assert_int_eq(book->most, 0);
    OK(ndm_index_select(ctx, result, table, 1, index, NULL));
    ck_assert_int_gt(book->most, 0);
    CUDA(cudaGraphDestroy(graph));
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

#endif

void packed_select_tests(void)
{
    WITH_CUDA(packed_selects_match_the_oracle_within_their_scratch);
    WITH_CUDA(a_packed_select_reports_its_first_bad_index);
    WITH_CUDA(a_packed_select_may_store_into_pinned_memory);
    WITH_CUDA(a_broadcast_gather_into_a_huge_result_is_packed);
    WITH_CUDA(a_select_goes_without_packing_if_memory_is_short);
    WITH_CUDA(a_captured_select_takes_no_scratch);
}
