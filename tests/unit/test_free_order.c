/* Many updates into a small table, in an order that is free. The CPU's threads then each sum into a
 * table of their own, and a GPU may do the like. */
#include "tests/unit/suite.h"

enum { UPDATES = 1 << 18, TARGETS = 61, THREADS = 3 };

/* Target 0 is never named. */
static int32_t *spread_index(void)
{
    int32_t *index = scratch(UPDATES * sizeof *index);
    for (int32_t k = 0; k < UPDATES; k++)
        index[k] = 1 + k % 1009 % (TARGETS - 1);
    return index;
}

/* Whole numbers from -3 to 3, in any dtype. */
static void *small_numbers(int32_t dtype, int64_t count)
{
    char *values = scratch(count * bytes_of(dtype));
    for (int64_t k = 0; k < count; k++)
        oracle_cast(dtype, values + k * bytes_of(dtype), NDM_C128,
                    (double[]){(double)(k % 7 - 3), (double)(k % 3)}, false);
    return values;
}

static void expect_the_oracles_sum(int32_t to, int32_t from, int64_t row, uint32_t flags)
{
    op_call want = {.kind = OP_INDEX_ADD, .options.flags = flags}, call = want;
    want.view[DST] = *host_array(small_numbers(to, TARGETS * row), to, SHAPE(TARGETS, row));
    want.view[SRC] = *host_array(small_numbers(from, UPDATES * row), from, SHAPE(UPDATES, row));
    want.view[INDEX] = *host_array(spread_index(), NDM_I32, SHAPE(UPDATES));
    for (int k = 0; k < OPERANDS; k++)
        call.view[k] = *own_array(want.view[k].data, want.view[k].dtype, want.view[k].rank,
                                  want.view[k].shape);
    OK(oracle_run(&want).status);
    OK(op_invoke(ctx, &call));
    HOLDS(&call.view[DST], want.view[DST].data);
    free_test_memory();
}

START_TEST(free_order_sums_of_integers_need_no_flag)
{
    OK(ndm_set_threads(ctx, THREADS));
    for (int32_t dtype = NDM_I8; dtype <= NDM_U64; dtype++) {
        expect_the_oracles_sum(dtype, dtype, 1, 0);
        expect_the_oracles_sum(dtype, NDM_I16, 3, 0);
    }
}
END_TEST

START_TEST(free_order_sums_of_whole_floats_are_exact)
{
    OK(ndm_set_threads(ctx, THREADS));
    for (int32_t dtype = NDM_F32; dtype <= NDM_C128; dtype++) {
        expect_the_oracles_sum(dtype, dtype, 1, NDM_ANY_ORDER);
        expect_the_oracles_sum(dtype, NDM_F16, 3, NDM_ANY_ORDER);
    }
}
END_TEST

/* Adds one value UPDATES times, over all of the table but its first element. */
static ndm_view *spread_over(const void *table, float update, uint32_t flags)
{
    ndm_view *dst = own_array(table, NDM_F32, SHAPE(TARGETS));
    OK(ndm_scatter_add(ctx, dst, own_array(&update, NDM_F32, SHAPE(1)), 0,
                       own_array(spread_index(), NDM_I32, SHAPE(UPDATES)),
                       &(ndm_options){.flags = flags}));
    return dst;
}

START_TEST(free_order_keeps_the_sign_of_zero_and_an_unnamed_nan)
{
    uint32_t negative[TARGETS] = {0xFF800001}, positive[TARGETS] = {0xFF800001};
    for (int k = 1; k < TARGETS; k++)
        negative[k] = 0x80000000;
    OK(ndm_set_threads(ctx, THREADS));
    HOLDS(spread_over(negative, -0.0F, NDM_ANY_ORDER), negative);
    HOLDS(spread_over(negative, 0, NDM_ANY_ORDER), positive);
}
END_TEST

/* In order, 2^24 swallows each 1. It grows only if the ones were first summed apart from it, which
 * shows that the sizes in this file do reach the threads' own tables. */
START_TEST(free_order_alone_gives_threads_their_own_tables)
{
    float before[TARGETS], ones[TARGETS] = {0};
    for (int k = 0; k < TARGETS; k++)
        before[k] = 0x1p24F;
    const int32_t *index = spread_index();
    for (int k = 0; k < UPDATES; k++)
        ones[index[k]]++;
    OK(ndm_set_threads(ctx, THREADS));
    HOLDS(spread_over(before, 1, 0), before);
    const float *after = spread_over(before, 1, NDM_ANY_ORDER)->data;
    for (int k = 0; k < TARGETS; k++) /* each table's merge may round by 1 */
        ck_assert_float_eq_tol(after[k] - before[k], ones[k], THREADS + 0.5F);
}
END_TEST

void free_order_tests(void)
{
    run_on_each_backend(free_order_sums_of_integers_need_no_flag);
    run_on_each_backend(free_order_sums_of_whole_floats_are_exact);
    run_on_each_backend(free_order_keeps_the_sign_of_zero_and_an_unnamed_nan);
    run_on_cpu(free_order_alone_gives_threads_their_own_tables);
}
