/* The GPU's routes for scatters that need no sort, at sizes that fill their blocks many times. */
#include "tests/unit/index_trial.h"
#include "tools/verify/oracle/box.h"

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

/* Terms whose sums and products stay finite, so that their order shows. */
static void draw_all_terms(rng *r, test_case *c)
{
    term_recipe recipe = {op_reduction(&c->call), c->call.view[DST].dtype};
    for (int k = DST; k <= SRC; k++) {
        int32_t dtype = c->call.view[k].dtype;
        draw_terms(r, c->buffer[k].bytes, c->buffer[k].size / bytes_of(dtype), dtype, recipe);
    }
}

/* Half of the cases have a cast, and half of them are sums. */
static void run_drawn_scatters(const char *routes_off, const char *kernel, op_kind by_rows,
                               op_kind by_elements)
{
    reopen_without(routes_off);
    for (int number = 0; number < 250; number++) {
        rng r = rng_stream(19, (uint64_t)number);
        test_case c = {.call.kind = number % 2 ? by_rows : by_elements};
        int32_t to = (int32_t)rng_between(&r, rng_one_in(&r, 2) ? NDM_BOOL : NDM_F16, NDM_F64);
        int32_t from = rng_one_in(&r, 2) ? to : (int32_t)rng_between(&r, NDM_BOOL, NDM_F64);
        if (by_rows == OP_INDEX_REDUCE)
            c.call.reduction = rng_one_in(&r, 2) ? NDM_SUM : NDM_PROD + rng_below(&r, 3);
        draw_indexing(&r, &c, to, from);
        c.call.options.flags |= rng_one_in(&r, 4) ? NDM_SATURATE : 0;
        if (c.call.reduction)
            draw_all_terms(&r, &c);
        expect_the_oracles_result(&c, number);
        free_test_memory();
    }
    ck_assert_uint_gt(uses_of(kernel), 10);
}

static void run_drawn_reductions(const char *routes_off, const char *kernel)
{
    run_drawn_scatters(routes_off, kernel, OP_INDEX_REDUCE, OP_SCATTER_REDUCE);
}

START_TEST(routes_by_histogram_match_the_oracle)
{
    run_drawn_reductions("", "cuda.histogram");
    run_drawn_scatters("cuda.assign_small", "cuda.histogram", OP_INDEX_COPY, OP_SCATTER);
}
END_TEST

START_TEST(routes_by_small_assignment_match_the_oracle)
{
    run_drawn_scatters("", "cuda.assign_small", OP_INDEX_COPY, OP_SCATTER);
}
END_TEST

START_TEST(routes_by_atomics_match_the_oracle)
{
    run_drawn_reductions("cuda.reduce_small,cuda.histogram", "cuda.atomics");
}
END_TEST

START_TEST(routes_by_filter_match_the_oracle)
{
    run_drawn_reductions("cuda.reduce_small,cuda.histogram,cuda.atomics,cuda.box_bins",
                         "cuda.filter_bins");
}
END_TEST

START_TEST(routes_by_boxes_match_the_oracle)
{
    run_drawn_reductions("cuda.reduce_small,cuda.histogram,cuda.atomics,cuda.filter_bins",
                         "cuda.box_bins");
}
END_TEST

START_TEST(routes_by_partition_match_the_oracle)
{
    run_drawn_reductions("cuda.histogram,cuda.atomics,cuda.filter_bins,cuda.box_bins",
                         "cuda.bucket_bins");
}
END_TEST

START_TEST(routes_by_sort_match_the_oracle)
{
    run_drawn_reductions(ALL_BUT_SORTS, "cuda.reduce_elements");
}
END_TEST

/* Where the order cannot show, all threads of a block reduce a long segment. */
START_TEST(long_segments_in_a_free_order_match_the_oracle)
{
    static const int64_t widths[] = {1, 3, 16, 37};
    reopen_without(ALL_BUT_SORTS);
    for (int number = 0; number < 4 * NDM_F64; number++) {
        rng r = rng_stream(21, (uint64_t)number);
        int32_t to = NDM_BOOL + number / 4;
        test_case c = {.call = {.kind = OP_INDEX_REDUCE, .options.index_mode = NDM_INDEX_SKIP}};
        c.call.reduction = to >= NDM_F8E4M3 ? NDM_MIN + number % 2 : NDM_SUM + number % 4;
        c.call.view[INDEX] =
            (ndm_view){.dtype = NDM_I32, .rank = 2, .shape = {33001, widths[rng_below(&r, 4)]}};
        shape_operands(&c.call, to, 500);
        c.call.view[SRC].dtype = rng_one_in(&r, 4) ? NDM_F16 : to;
        lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
        draw_all_terms(&r, &c);
        op_call call = case_own_call(&c);
        draw_indices(&r, &call.view[INDEX], 500, number % 3 ? SKEWED : ONE_HOT, &call.options);
        expect_the_oracles_result(&c, number);
        free_test_memory();
    }
    ck_assert_uint_eq(uses_of("cuda.reduce_vectors") + uses_of("cuda.reduce_elements"),
                      4 * (uint64_t)NDM_F64);
}
END_TEST

/* A block looks at 1,024 tiles of 4,096 entries at a time. */
START_TEST(a_partition_of_many_tiles_keeps_the_order)
{
    for (int pattern = 0; pattern < PATTERNS; pattern++) {
        rng r = rng_stream(20, (uint64_t)pattern);
        test_case c = {.call = {.kind = OP_INDEX_ADD, .options.index_mode = NDM_INDEX_SKIP}};
        int64_t extent = 100003 >> pattern;
        c.call.view[INDEX] =
            (ndm_view){.dtype = NDM_I32, .rank = 2, .shape = {4300000, pattern ? 1 : 3}};
        shape_operands(&c.call, pattern % 2 ? NDM_F32 : NDM_F64, extent);
        lay_out(&r, &c, (int[]){DENSE, DENSE, DENSE});
        draw_all_terms(&r, &c);
        op_call call = case_own_call(&c);
        draw_indices(&r, &call.view[INDEX], extent, (index_pattern)pattern, &call.options);
        expect_the_oracles_result(&c, pattern);
        free_test_memory();
    }
    ck_assert_uint_eq(uses_of("cuda.bucket_bins"), PATTERNS);
}
END_TEST

typedef struct replayed {
    const char *kernel;
    int32_t dtype;
    int64_t slices, extent, entries;
} replayed;

/* Adds 1 to each of the first 50 elements of each slice, many times. Replays go bad, good, bad,
 * good, and each has another bad position. */
static void replay_sums(const replayed *sum, cudaStream_t stream)
{
    enum { ROWS = 50 };
    int64_t updates = sum->slices * sum->entries, elements = sum->slices * sum->extent;
    int32_t *places = scratch(updates * 4), *counts = scratch(elements * 4);
    ndm_view *want = host_array(scratch(elements * 8), sum->dtype, SHAPE(sum->slices, sum->extent));
    ndm_view *table = own_array(want->data, sum->dtype, 2, want->shape);
    ndm_view *one = own_array(&(uint8_t){1}, NDM_U8, SHAPE(1));
    ndm_view *index = own_array(places, NDM_I32, SHAPE(sum->slices, sum->entries));
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    uint64_t earlier_uses = uses_of(sum->kernel);
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    OK(ndm_scatter_add(ctx, table, one, 1, index, &(ndm_options){.flags = NDM_ASYNC}));
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&replay, graph, 0));
    ck_assert_msg(uses_of(sum->kernel) == earlier_uses + 1, "missed %s", sum->kernel);
    for (int round = 0; round < 4; round++) {
        bool bad = round % 2 == 0;
        for (int64_t k = 0; k < updates; k++) {
            places[k] = (int32_t)(k % ROWS);
            counts[k / sum->entries * sum->extent + k % ROWS] += !bad;
        }
        places[round ? 7 : 997] += bad ? (int32_t)sum->extent : 0;
        OK(ndm_copy(ctx, index, host_array(places, NDM_I32, 2, index->shape), NULL));
        CUDA(cudaGraphLaunch(replay, stream));
        if (round ==
            2) { /* an earlier replay's report stands, though this one's position is less */
            places[7] = 7, places[3] = -1 - (int32_t)sum->extent;
            OK(ndm_copy(ctx, index, host_array(places, NDM_I32, 2, index->shape), NULL));
            CUDA(cudaGraphLaunch(replay, stream));
        }
        FAILS(ndm_sync(ctx), bad ? NDM_ERR_INDEX : NDM_OK,
              !bad    ? ""
              : round ? "position 7,"
                      : "position 997,");
        OK(ndm_copy(ctx, want, host_array(counts, NDM_I32, 2, want->shape), NULL));
        HOLDS(table, want->data);
    }
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
}

START_TEST(a_replayed_sum_is_whole_or_absent)
{
    static const replayed sums[] = {
        {"cuda.histogram", NDM_I32, 1, 100, 20000},   {"cuda.atomics", NDM_I64, 1, 200000, 20000},
        {"cuda.atomics", NDM_U8, 1, 100000, 20000},   {"cuda.filter_bins", NDM_F32, 1, 100, 1000},
        {"cuda.bucket_bins", NDM_F64, 1, 100, 70000}, {"cuda.box_bins", NDM_F16, 100, 60, 1000}};
    cudaStream_t stream = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(ndm_set_stream(ctx, stream));
    for (int k = 0; k < LENGTH(sums); k++)
        replay_sums(&sums[k], stream);
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

START_TEST(a_token_goes_into_a_cache_of_gigabytes_in_one_launch)
{
    enum { HEADS = 3, WIDTH = 8 };
    ndm_view cache, slot;
    float token[HEADS * WIDTH];
    for (int k = 0; k < HEADS * WIDTH; k++)
        token[k] = (float)k + 1;
    OK(ndm_alloc(ctx, &cache, NDM_F32, SHAPE(HEADS, 40000000, WIDTH)));
    OK(ndm_index_copy(ctx, &cache, own_array(token, NDM_F32, SHAPE(HEADS, 1, WIDTH)), 1,
                      own_array((int32_t[]){5}, NDM_I32, SHAPE(1)), NULL));
    ck_assert_uint_eq(uses_of("cuda.assign_small"), 1);
    ndm_view *got = own_array(NULL, NDM_F32, SHAPE(HEADS, WIDTH));
    OK(ndm_view_select(&slot, &cache, 1, 5));
    OK(ndm_copy(ctx, got, &slot, NULL));
    HOLDS(got, token);
    ndm_free(ctx, &cache);
}
END_TEST

#endif

void scatter_route_tests(void)
{
    WITH_CUDA(a_token_goes_into_a_cache_of_gigabytes_in_one_launch);
    WITH_CUDA(routes_by_histogram_match_the_oracle);
    WITH_CUDA(routes_by_small_assignment_match_the_oracle);
    WITH_CUDA(routes_by_atomics_match_the_oracle);
    WITH_CUDA(routes_by_filter_match_the_oracle);
    WITH_CUDA(routes_by_boxes_match_the_oracle);
    WITH_CUDA(routes_by_partition_match_the_oracle);
    WITH_CUDA(routes_by_sort_match_the_oracle);
    WITH_CUDA(long_segments_in_a_free_order_match_the_oracle);
    WITH_CUDA(a_partition_of_many_tiles_keeps_the_order);
    WITH_CUDA(a_replayed_sum_is_whole_or_absent);
}
