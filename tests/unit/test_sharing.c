/* Threads that share a context, and calls that share a table. */
#include "tests/unit/stream_work.h"

#include <pthread.h>

enum { THREADS = 4, ROUNDS = 60, SIDE = 300 };

typedef struct sharer {
    pthread_t thread;
    ndm_context *ctx;
    ndm_view dst, src, index;
    int failures;
} sharer;

static int run_sharers(sharer *sharers, int count, void *(*work)(void *))
{
    int failures = 0;
    for (int k = 0; k < count; k++)
        ck_assert_int_eq(pthread_create(&sharers[k].thread, NULL, work, &sharers[k]), 0);
    for (int k = 0; k < count; k++) {
        pthread_join(sharers[k].thread, NULL);
        failures += sharers[k].failures;
    }
    return failures;
}

/* Each transpose takes scratch, and an even number of them changes nothing. */
static void *transpose_in_place(void *argument)
{
    sharer *s = argument;
    ndm_view_permute(&s->src, &s->dst, (int32_t[]){1, 0});
    for (int round = 0; round < ROUNDS; round++)
        s->failures += ndm_copy(s->ctx, &s->dst, &s->src, NULL) != NDM_OK;
    return NULL;
}

START_TEST(threads_take_turns_on_one_context)
{
    sharer sharers[THREADS];
    int32_t(*values)[SIDE * SIDE] = scratch(THREADS * sizeof *values);
    for (int k = 0; k < THREADS; k++) {
        for (int32_t at = 0; at < SIDE * SIDE; at++)
            values[k][at] = at * THREADS + k;
        sharers[k] = (sharer){.ctx = ctx, .dst = *own_array(values[k], NDM_I32, SHAPE(SIDE, SIDE))};
    }
    ck_assert_int_eq(run_sharers(sharers, THREADS, transpose_in_place), 0);
    for (int k = 0; k < THREADS; k++)
        HOLDS(&sharers[k].dst, values[k]);
}
END_TEST

static void *add_ones(void *argument)
{
    sharer *s = argument;
    for (int round = 0; round < ROUNDS; round++)
        s->failures += ndm_index_add(s->ctx, &s->dst, &s->src, 0, &s->index,
                                     &(ndm_options){.flags = NDM_ASYNC}) != NDM_OK;
    s->failures += ndm_sync(s->ctx) != NDM_OK;
    return NULL;
}

/* One context adds to the even elements while another adds to the odd ones. */
static void expect_both_sums(const ndm_view *table)
{
    int64_t count = table->shape[0], width = bytes_of(table->dtype);
    int32_t *counting = scratch(count * (int64_t)sizeof *counting);
    char *want = scratch(count * width);
    sharer sharers[2];
    for (int32_t k = 0; k < count; k++) {
        counting[k] = k;
        oracle_cast(table->dtype, want + k * width, NDM_I32, &(int32_t){ROUNDS}, false);
    }
    OK(ndm_fill(ctx, table, host_array(counting, NDM_I32, 0, NULL), NULL));
    const ndm_view *index = own_array(counting, NDM_I32, SHAPE(count));
    ndm_view *one = own_array(NULL, table->dtype, 0, NULL);
    OK(ndm_fill(ctx, one, host_array(counting + 1, NDM_I32, 0, NULL), NULL));
    for (int k = 0; k < 2; k++) {
        sharers[k] = (sharer){.dst = *table, .src = *one, .index = *sliced(index, 0, k, count, 2)};
        OK(ndm_open(&sharers[k].ctx, ndm_context_backend(ctx)));
#ifdef HAVE_CUDA
        OK(ndm_set_stream(sharers[k].ctx, streams[k]));
#endif
    }
    int failures = run_sharers(sharers, 2, add_ones);
    for (int k = 0; k < 2; k++)
        ndm_close(sharers[k].ctx);
    ck_assert_int_eq(failures, 0);
    HOLDS(table, want);
}

START_TEST(sums_into_different_elements_of_one_table_all_arrive)
{
    enum { COUNT = 1 << 18 };
#ifdef HAVE_CUDA
    if (ctx_is_gpu())
        use_own_stream();
#endif
    expect_both_sums(own_array(NULL, NDM_U8, SHAPE(COUNT)));
    expect_both_sums(own_array(NULL, NDM_I16, SHAPE(COUNT)));
    expect_both_sums(own_array(NULL, NDM_BF16, SHAPE(COUNT)));
    ndm_view misaligned = *pinned_array(NULL, NDM_F32, SHAPE(COUNT / 8 + 1));
    misaligned.data = (char *)misaligned.data + 1;
    misaligned.shape[0]--;
    expect_both_sums(&misaligned);
}
END_TEST

void sharing_tests(void)
{
    run_on_each_backend(threads_take_turns_on_one_context);
    run_on_each_backend(sums_into_different_elements_of_one_table_all_arrive);
}
