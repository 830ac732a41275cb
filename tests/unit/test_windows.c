/* ndm_copy_window by known values. Faults in a single view are in test_errors.c. */
#include "tests/unit/suite.h"

static const int16_t counting[4][5] = {
    {1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}, {11, 12, 13, 14, 15}, {16, 17, 18, 19, 20}};
static const float zeros[3][4];

static ndm_view *start_at(int64_t row, int64_t column)
{
    return own_array((int64_t[]){row, column}, NDM_I64, SHAPE(2));
}

/* A box of 2 x 2 has 2 x 3 places in dst, and 3 x 4 in src. */
static op_call window_between(const ndm_view *dst_start, const ndm_view *src_start)
{
    op_call call = {
        .kind = OP_COPY_WINDOW, .extent = {2, 2}, .at_origin = {!dst_start, !src_start}};
    call.view[DST] = *own_array(zeros, NDM_F32, SHAPE(3, 4));
    call.view[SRC] = *own_array(counting, NDM_I16, SHAPE(4, 5));
    if (dst_start)
        call.view[DST_START] = *dst_start;
    if (src_start)
        call.view[SRC_START] = *src_start;
    return call;
}

START_TEST(a_window_moves_its_box_wherever_the_starts_lie)
{
    const ndm_view *src_starts[] = {start_at(2, 1), host_array((uint8_t[]){2, 1}, NDM_U8, SHAPE(2)),
                                    pinned_array((int16_t[]){2, 1}, NDM_I16, SHAPE(2)),
                                    sliced(start_at(1, 2), 0, NDM_OPEN_END, NDM_OPEN_END, -1)};
    for (int k = 0; k < LENGTH(src_starts); k++) {
        op_call call = window_between(start_at(1, 2), src_starts[k]);
        OK(op_invoke(ctx, &call));
        HOLDS(&call.view[DST], ((float[]){0, 0, 0, 0, 0, 0, 12, 13, 0, 0, 17, 18}));
    }
}
END_TEST

START_TEST(a_null_start_is_the_origin_in_either_base)
{
    op_call slice = window_between(NULL, start_at(3, 4)), both = window_between(NULL, NULL);
    op_call update = window_between(start_at(2, 1), NULL);
    slice.options.index_base = both.options.index_base = update.options.index_base = 1;
    OK(op_invoke(ctx, &slice));
    OK(op_invoke(ctx, &both));
    OK(op_invoke(ctx, &update));
    HOLDS(&slice.view[DST], ((float[12]){14, 15, 0, 0, 19, 20}));
    HOLDS(&both.view[DST], ((float[12]){1, 2, 0, 0, 6, 7}));
    HOLDS(&update.view[DST], ((float[12]){0, 0, 0, 0, 1, 2, 0, 0, 6, 7}));
}
END_TEST

START_TEST(a_start_outside_follows_the_index_mode)
{
    static const struct {
        int32_t mode;
        float dst[12];
    } outcomes[] = {{NDM_INDEX_SKIP, {0}},
                    {NDM_INDEX_CLAMP, {4, 5, 0, 0, 9, 10}},
                    {NDM_INDEX_WRAP, {12, 13, 0, 0, 17, 18}}};
    for (int k = 0; k < LENGTH(outcomes); k++) {
        op_call call = window_between(NULL, start_at(-1, 5));
        call.options.index_mode = outcomes[k].mode;
        OK(op_invoke(ctx, &call));
        HOLDS(&call.view[DST], outcomes[k].dst);
    }
}
END_TEST

START_TEST(a_window_within_one_array_is_read_first)
{
    ndm_view *array = own_array((int32_t[]){1, 2, 3, 4, 5, 6}, NDM_I32, SHAPE(6));
    /* The starts are the array's first two elements, and the copy overwrites the second. */
    OK(ndm_copy_window(ctx, array, sliced(array, 0, 0, 1, 1), array, sliced(array, 0, 1, 2, 1),
                       (int64_t[]){4}, NULL));
    HOLDS(array, ((int32_t[]){1, 3, 4, 5, 6, 6}));
}
END_TEST

START_TEST(a_window_of_rank_0_needs_no_extent)
{
    ndm_view *dst = own_array(zeros, NDM_F32, 0, NULL),
             *src = own_array(counting, NDM_I16, 0, NULL);
    OK(ndm_copy_window(ctx, dst, NULL, src, own_array(NULL, NDM_I32, SHAPE(0)), NULL, NULL));
    HOLDS(dst, (float[]){1});
}
END_TEST

static void expect_refusal(const op_call *call, ndm_status status, const char *words)
{
    ndm_view whole = call->view[DST];
    FAILS(op_invoke(ctx, call), status, words);
    whole.strides[0] = 4;
    HOLDS(&whole, zeros);
}

#define SPOIL(change, status, words)                                  \
    do {                                                              \
        op_call bad = window_between(start_at(1, 2), start_at(2, 3)); \
        (change);                                                     \
        expect_refusal(&bad, status, words);                          \
    } while (0)

START_TEST(a_bad_start_writes_nothing_and_is_named)
{
    SPOIL(bad.view[SRC_START] = *start_at(2, 4), NDM_ERR_INDEX,
          "src_start has value 4 at position 1,");
    SPOIL(bad.view[DST_START] = *start_at(2, 3), NDM_ERR_INDEX,
          "dst_start has value 2 at position 0,");
    SPOIL(bad.view[SRC_START] = *start_at(-1, 0), NDM_ERR_INDEX, "value -1 at position 0,");
    SPOIL((bad.view[DST_START] = *start_at(0, 7), bad.view[SRC_START] = *start_at(9, 0)),
          NDM_ERR_INDEX, "dst_start has value 7 at position 1,");
    SPOIL((bad.view[DST_START] = *start_at(1, 0), bad.options.index_base = 1), NDM_ERR_INDEX,
          "value 0 at position 1,");
}
END_TEST

START_TEST(an_empty_box_has_its_starts_left_unread)
{
    op_call call = window_between(start_at(99, 0), start_at(0, -99));
    call.extent[1] = 0;
    OK(op_invoke(ctx, &call));
    HOLDS(&call.view[DST], zeros);
    call.extent[0] = 4;
    expect_refusal(&call, NDM_ERR_SHAPE, "extent is 4");
}
END_TEST

START_TEST(malformed_windows)
{
    SPOIL(bad.extent[0] = 4, NDM_ERR_SHAPE, "extent is 4 on axis 0, where dst has 3");
    SPOIL(bad.view[SRC].shape[1] = 1, NDM_ERR_SHAPE, "extent is 2 on axis 1, where src has 1");
    SPOIL(bad.extent[1] = -1, NDM_ERR_SHAPE, "extent is -1");
    SPOIL(bad.view[SRC].rank = 1, NDM_ERR_SHAPE, "src has rank 1");
    for (int k = DST_START; k <= SRC_START; k++) {
        operand_name name = op_operand_name(&(op_call){.kind = OP_COPY_WINDOW}, k);
        SPOIL(bad.view[k].dtype = NDM_F64, NDM_ERR_DTYPE, name.text);
        SPOIL(bad.view[k].dtype = NDM_BOOL, NDM_ERR_DTYPE, name.text);
        SPOIL(bad.view[k].shape[0] = 1, NDM_ERR_SHAPE, name.text);
        SPOIL(bad.view[k].shape[0] = 0, NDM_ERR_SHAPE, name.text);
        SPOIL(bad.view[k].rank = 0, NDM_ERR_SHAPE, name.text);
        SPOIL((bad.view[k].rank = 2, bad.view[k].shape[1] = 1), NDM_ERR_SHAPE, name.text);
    }
    const ndm_view *array = own_array(zeros, NDM_F32, SHAPE(3, 4));
    const int64_t extent[] = {1, 1};
    FAILS(ndm_copy_window(ctx, array, NULL, array, NULL, NULL, NULL), NDM_ERR_ARGUMENT,
          "extent is NULL");
    FAILS(ndm_copy_window(ctx, NULL, NULL, array, NULL, extent, NULL), NDM_ERR_ARGUMENT,
          "dst is NULL");
    FAILS(ndm_copy_window(ctx, array, NULL, NULL, NULL, extent, NULL), NDM_ERR_ARGUMENT,
          "src is NULL");
}
END_TEST

START_TEST(a_window_with_several_faults_gives_the_first_status)
{
    op_call bad = window_between(start_at(5, 5), start_at(0, 0));
    expect_refusal(&bad, NDM_ERR_INDEX, "");
    bad.view[DST].strides[0] = 0;
    expect_refusal(&bad, NDM_ERR_OVERLAP, "");
    bad.extent[1] = 9;
    expect_refusal(&bad, NDM_ERR_SHAPE, "");
    bad.view[SRC_START].dtype = NDM_F32;
    expect_refusal(&bad, NDM_ERR_DTYPE, "");
    FAILS(ndm_copy_window(ctx, &bad.view[DST], NULL, &bad.view[SRC], &bad.view[SRC_START], NULL,
                          NULL),
          NDM_ERR_ARGUMENT, "extent is NULL");
}
END_TEST

/* The host reads a pageable start at once, but must still queue its fault behind earlier ones. */
START_TEST(the_earliest_bad_start_waits_for_sync)
{
    const ndm_view *bad_starts[] = {start_at(0, 8), host_array((int8_t[]){0, 9}, NDM_I8, SHAPE(2))};
    for (int first = 0; first < 2; first++) {
        op_call calls[] = {window_between(NULL, bad_starts[first]),
                           window_between(NULL, bad_starts[!first]),
                           window_between(NULL, start_at(0, 1))};
        calls[0].options.flags = calls[1].options.flags = NDM_ASYNC;
        for (int k = 0; k < LENGTH(calls); k++)
            OK(op_invoke(ctx, &calls[k]));
        FAILS(ndm_sync(ctx), NDM_ERR_INDEX,
              first ? "ndm_copy_window: src_start has value 9"
                    : "ndm_copy_window: src_start has value 8");
        OK(ndm_sync(ctx));
        HOLDS(&calls[0].view[DST], zeros);
        HOLDS(&calls[1].view[DST], zeros);
        HOLDS(&calls[2].view[DST], ((float[12]){2, 3, 0, 0, 7, 8}));
    }
}
END_TEST

void window_tests(void)
{
    run_on_each_backend(a_window_moves_its_box_wherever_the_starts_lie);
    run_on_each_backend(a_null_start_is_the_origin_in_either_base);
    run_on_each_backend(a_start_outside_follows_the_index_mode);
    run_on_each_backend(a_window_within_one_array_is_read_first);
    run_on_each_backend(a_window_of_rank_0_needs_no_extent);
    run_on_each_backend(a_bad_start_writes_nothing_and_is_named);
    run_on_each_backend(an_empty_box_has_its_starts_left_unread);
    run_on_each_backend(malformed_windows);
    run_on_each_backend(a_window_with_several_faults_gives_the_first_status);
    run_on_each_backend(the_earliest_bad_start_waits_for_sync);
}
