/* Reductions on a GPU from a source that it packs first, since it is transposed against the table.
 */
#include "tests/unit/index_trial.h"
#include "tools/verify/oracle/box.h"

#include <stdlib.h>
#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

/* The source is (layers, entries, lines, length), and the index is its first two axes. */
typedef struct transposed_sum {
    int32_t from, to, reduction;
    index_pattern pattern;
    int table_features;
    int64_t extent, shape[4];
    uint32_t strips;
    bool by_lines;    /* the source's fastest axis is that of the lines, and not of the entries */
    bool lines_apart; /* the dense table's slowest axis is that of the lines */
    int64_t unused;   /* entries at the end of each layer that lie in memory, but not in the view */
} transposed_sum;

static uint64_t count_reductions(void)
{
    return uses_of("cuda.reduce_vectors") + uses_of("cuda.reduce_elements") +
           uses_of("cuda.reduce_any");
}

/* Makes one axis of the dense source the fastest, and reverses it. */
static void transpose_source(test_case *c, int fastest)
{
    ndm_view *view = &c->call.view[SRC];
    int64_t stride = view->shape[fastest];
    for (int k = 0; k < view->rank; k++) {
        view->strides[k] = k == fastest ? -1 : stride;
        stride *= k == fastest ? 1 : view->shape[k];
    }
    c->offset[SRC] += (view->shape[fastest] - 1) * bytes_of(view->dtype);
}

/* Random bytes would turn every long sum into NaN. Sums of these terms, under 2, still round. */
static void tame_floats(case_buffer *buffer, int64_t width)
{
    for (int64_t top = width - 1; top < buffer->size && width > 1; top += width)
        buffer->bytes[top] = (buffer->bytes[top] & 0x80) | 0x3F;
}

/* Returns the index, which is dense and in range. */
static int32_t *set_up(test_case *c, const transposed_sum *sum)
{
    rng r = rng_stream(3, (uint64_t)sum->shape[1]);
    const int64_t *shape = sum->shape;
    *c = (test_case){.call = {.kind = OP_INDEX_REDUCE, .reduction = sum->reduction}};
    ndm_view *view = c->call.view;
    view[DST] = (ndm_view){.dtype = sum->to, .rank = 3, .shape = {sum->extent, shape[2], shape[3]}};
    view[INDEX] = (ndm_view){.dtype = NDM_I32, .rank = 2, .shape = {shape[0], shape[1]}};
    view[SRC] = (ndm_view){.dtype = sum->from,
                           .rank = 4,
                           .shape = {shape[0], shape[1] + sum->unused, shape[2], shape[3]}};
    lay_out(&r, c, (int[]){sum->table_features, DENSE, DENSE});
    if (sum->lines_apart) {
        view[DST].strides[0] = shape[3];
        view[DST].strides[1] = sum->extent * shape[3];
    }
    transpose_source(c, sum->by_lines ? 2 : 1);
    view[SRC].shape[1] = shape[1];
    tame_floats(&c->buffer[SRC], bytes_of(sum->from));
    op_call call = case_own_call(c);
    draw_indices(&r, &call.view[INDEX], sum->extent, sum->pattern, &call.options);
    int32_t *index = call.view[INDEX].data;
    for (int64_t k = 0; k < shape[0] * shape[1]; k++)
        index[k] %= (int32_t)sum->extent; /* some are drawn out of range */
    return index;
}

static void expect_strips(test_case *c, uint64_t strips, int number)
{
    uint64_t earlier = count_reductions();
    expect_the_oracles_result(c, number);
    OK(c->verdict.status);
    ck_assert_msg(count_reductions() - earlier == strips, "case %d took %d strips", number,
                  (int)(count_reductions() - earlier));
}

static const transposed_sum sums[] = {
    {NDM_F32, NDM_F32, NDM_SUM, UNIFORM, DENSE, 3000, {1, 6001, 9, 21}, 1},
    {NDM_BF16, NDM_BF16, NDM_SUM, SKEWED, DENSE, 900, {1, 2000, 3, 200}, 1},
    {NDM_F16, NDM_F32, NDM_SUM, ONE_HOT, PADDED | OFFSET, 500, {1, 30000, 5, 8}, 1},
    {NDM_F32, NDM_BF16, NDM_SUM, FALLING, STEPPED | REVERSED, 900, {1, 700, 40, 41}, 1},
    {NDM_I8, NDM_I8, NDM_MAX, UNIFORM, OFFSET, 20000, {1, 9000, 1, 131}, 1},
    {NDM_F32, NDM_F64, NDM_SUM, SKEWED, DENSE, 700, {1, 5000, 2, 111}, 1},
    {NDM_F32, NDM_F32, NDM_SUM, SKEWED, DENSE, 800, {7, 900, 4, 50}, 1, .unused = 333},
    {NDM_F16, NDM_F16, NDM_SUM, SKEWED, DENSE, 200, {1, 300, 70, 67}, 1, .by_lines = true},
    {NDM_I64,
     NDM_I64,
     NDM_SUM,
     UNIFORM,
     DENSE,
     400,
     {1, 301, 130, 29},
     1,
     .by_lines = true,
     .lines_apart = true},
    {NDM_F64, NDM_F64, NDM_SUM, SKEWED, DENSE, 100, {1, 1000, 1, 8501}, 2}};

/* Each runs with good indices, with a bad one, and with that one skipped. */
START_TEST(packed_reductions_match_the_oracle_within_their_scratch)
{
    reopen_without(ALL_BUT_SORTS);
    for (int number = 0; number < LENGTH(sums); number++) {
        test_case c;
        const transposed_sum *sum = &sums[number];
        int32_t *index = set_up(&c, sum);
        int64_t entries = count_of(&c.call.view[INDEX]);
        const lender *book = lend_scratch(48 * entries + (65 << 20));
        expect_strips(&c, sum->strips, number);
        /* Only rows that are interleaved in memory are packed. */
        ck_assert_msg((book->most > c.buffer[SRC].size / 2) == !sum->by_lines,
                      "case %d took %d bytes", number, (int)book->most);
        ck_assert_int_le(book->most, book->allowed);
        index[entries - 1] = (int32_t)sum->extent;
        expect_the_oracles_result(&c, number);
        ck_assert_int_eq(c.verdict.status, NDM_ERR_INDEX);
        c.call.options.index_mode = NDM_INDEX_SKIP;
        expect_strips(&c, sum->strips, number);
        free_test_memory();
    }
}
END_TEST

/* The source is (lines, entries, length) in memory, with several entries in each sector. */
START_TEST(a_source_whose_entries_split_its_rows_is_packed)
{
    reopen_without(ALL_BUT_SORTS);
    static const transposed_sum sum = {NDM_I32, NDM_I32, NDM_SUM,          UNIFORM,
                                       DENSE,   30000,   {1, 20001, 31, 2}};
    test_case c;
    set_up(&c, &sum);
    ndm_view *source = &c.call.view[SRC];
    c.offset[SRC] -= (sum.shape[1] - 1) * bytes_of(sum.from);
    source->strides[3] = 1;
    source->strides[1] = sum.shape[3];
    source->strides[2] = sum.shape[1] * sum.shape[3];
    const lender *book = lend_scratch(INT64_MAX);
    expect_strips(&c, 1, 0);
    ck_assert_int_gt(book->most, c.buffer[SRC].size / 2);
}
END_TEST

START_TEST(long_segments_are_reduced_in_each_strip)
{
    reopen_without(ALL_BUT_SORTS);
    static const transposed_sum sum = {NDM_F64, NDM_F64, NDM_SUM,           SKEWED,
                                       PADDED,  300,     {1, 10000, 29, 31}};
    test_case c;
    int32_t *index = set_up(&c, &sum);
    for (int32_t k = 0; k < sum.shape[1]; k++)
        index[k] = k < 4096 + 4095 ? k % 2 : 2 + abs(index[k]) % 298;
    expect_strips(&c, 2, 0);
}
END_TEST

START_TEST(packed_sources_may_be_pinned)
{
    reopen_without(ALL_BUT_SORTS);
    test_case c;
    set_up(&c, &sums[0]);
    c.buffer[SRC].on_host = c.buffer[SRC].pinned = true;
    expect_strips(&c, 1, 0);
}
END_TEST

START_TEST(a_sum_goes_without_packing_if_memory_is_short)
{
    reopen_without(ALL_BUT_SORTS);
    test_case c;
    set_up(&c, &sums[0]);
    const lender *book = lend_scratch(1 << 20);
    FAILS(ndm_sync(NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    expect_strips(&c, 1, 0);
    ck_assert_int_gt(book->most, book->allowed);
    ck_assert_ptr_nonnull(strstr(ndm_last_error(), "ctx is NULL"));
}
END_TEST

/* Each replay has new updates and a new index, and the second has a bad one. */
START_TEST(a_replayed_sum_packs_its_source_again)
{
    reopen_without(ALL_BUT_SORTS);
    enum { ROWS = 3000, ENTRIES = 6001, ROW = 189 };
    float(*want)[ROW] = scratch(sizeof(float[ROWS][ROW]));
    float(*terms)[ENTRIES] = scratch(sizeof(float[ROW][ENTRIES]));
    int32_t *places = scratch(sizeof(int32_t[ENTRIES]));
    ndm_view *table = own_array(want, NDM_F32, SHAPE(ROWS, ROW));
    ndm_view *index = own_array(places, NDM_I32, SHAPE(ENTRIES));
    ndm_view *stored = own_array(terms, NDM_F32, SHAPE(ROW, ENTRIES)), updates;
    OK(ndm_view_permute(&updates, stored, (int32_t[]){1, 0}));

    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(ndm_set_stream(ctx, stream));
    const lender *book = lend_scratch(INT64_MAX);
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    ndm_status status =
        ndm_index_add(ctx, table, &updates, 0, index, &(ndm_options){.flags = NDM_ASYNC});
    CUDA(cudaStreamEndCapture(stream, &graph));
    OK(status);
    CUDA(cudaGraphInstantiate(&replay, graph, 0));
    ck_assert_int_gt(book->most, sizeof(float[ROW][ENTRIES]) / 2);

    rng r = rng_stream(4, 0);
    for (int round = 0; round < 3; round++) {
        bool bad = round == 1;
        for (int entry = 0; entry < ENTRIES; entry++) {
            places[entry] = (int32_t)rng_below(&r, ROWS);
            for (int k = 0; k < ROW; k++) {
                terms[k][entry] = (float)rng_below(&r, 1000) / 7;
                want[places[entry]][k] += bad ? 0 : terms[k][entry];
            }
        }
        places[ENTRIES - 1] += bad ? ROWS : 0;
        OK(ndm_copy(ctx, index, host_array(places, NDM_I32, SHAPE(ENTRIES)), NULL));
        OK(ndm_copy(ctx, stored, host_array(terms, NDM_F32, SHAPE(ROW, ENTRIES)), NULL));
        CUDA(cudaGraphLaunch(replay, stream));
        FAILS(ndm_sync(ctx), bad ? NDM_ERR_INDEX : NDM_OK, bad ? "position 6000," : "");
        HOLDS(table, want);
    }
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

#endif

void packed_sum_tests(void)
{
    WITH_CUDA(packed_reductions_match_the_oracle_within_their_scratch);
    WITH_CUDA(long_segments_are_reduced_in_each_strip);
    WITH_CUDA(a_source_whose_entries_split_its_rows_is_packed);
    WITH_CUDA(packed_sources_may_be_pinned);
    WITH_CUDA(a_sum_goes_without_packing_if_memory_is_short);
    WITH_CUDA(a_replayed_sum_packs_its_source_again);
}
