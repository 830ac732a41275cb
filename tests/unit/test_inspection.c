/* ndm_compare and ndm_digest. `ndmove verify` has their random cases. */
#include "tests/unit/suite.h"
#include "tools/verify/oracle/random.h"

static uint64_t digest_of(const ndm_view *view)
{
    uint64_t digest = 0;
    OK(ndm_digest(ctx, &digest, view, NULL));
    return digest;
}

/* Users store digests, so these must never change. They are from the xxhash package, by the recipe
 * in docs/checking.md. */
START_TEST(digests_have_their_documented_values)
{
    const int32_t six[] = {0, 1, 2, 3, 4, 5};
    uint8_t *bytes = scratch(1007);
    float *floats = scratch(1000000 * sizeof *floats);
    for (int k = 0; k < 1000000; k++) {
        floats[k] = (float)k;
        bytes[k % 1007] = (uint8_t)(k % 1007);
    }
    ck_assert_uint_eq(digest_of(own_array(NULL, NDM_F32, SHAPE(0))), 0x88D4B9C8694100E2);
    ck_assert_uint_eq(digest_of(own_array(&(double){1}, NDM_F64, 0, NULL)), 0x7916C44BD54DF117);
    ck_assert_uint_eq(digest_of(own_array(six, NDM_I32, SHAPE(2, 3))), 0xE19E33F665D593CF);
    ck_assert_uint_eq(digest_of(own_array(six, NDM_I32, SHAPE(3, 2))), 0x074AEA68997B1161);
    ck_assert_uint_eq(digest_of(own_array(bytes, NDM_U8, SHAPE(1007))), 0xE15357F90329104C);
    for (int32_t threads = 1; threads <= 7; threads += 3) {
        OK(ndm_set_threads(ctx, threads));
        ck_assert_uint_eq(digest_of(own_array(floats, NDM_F32, SHAPE(1000, 1000))),
                          0x82FA65DE59BB51AC);
    }
}
END_TEST

START_TEST(a_comparison_names_the_first_difference_and_the_greatest)
{
    const float a[] = {1, 2, 3, 4, 5, 0}, b[] = {1, 0x1.000002p1F, 3, 0x1.000006p2F, 5, -0.0F};
    ndm_difference found;
    OK(ndm_compare(ctx, &found, own_array(a, NDM_F32, SHAPE(2, 3)),
                   host_array(b, NDM_F32, SHAPE(2, 3)),
                   &(ndm_options){NDM_ASYNC, .index_base = 1}));
    ck_assert(found.count == 3 && found.max_ulps == 3 && found.first[0] == 1 &&
              found.first[1] == 2);
    ck_assert(found.a_bits[0] == 0x40000000 && found.b_bits[0] == 0x40000001);
    ck_assert_str_eq(found.text, "3 of 6 elements differ, by at most 3 ulp; the first is at (1, "
                                 "2): 2 (0x40000000) and 2.00000024 (0x40000001)");
    OK(ndm_compare(ctx, &found, own_array(a, NDM_F32, SHAPE(6)), own_array(a, NDM_F32, SHAPE(6)),
                   NULL));
    ck_assert(found.count == 0 && found.max_ulps == 0 && found.a_bits[0] == 0);
    ck_assert_str_eq(found.text, "all 6 elements have the same bits");
}
END_TEST

START_TEST(distances_cross_zero_and_know_nans)
{
    static const struct {
        int32_t dtype;
        uint64_t a, b, apart;
    } pairs[] = {{NDM_F32, 0, 0x80000000, 0},
                 {NDM_F32, 1, 0x80000002, 3},
                 {NDM_F32, 0x7F7FFFFF, 0x7F800000, 1},
                 {NDM_F32, 0x7FC00000, 0xFFC00001, 0},
                 {NDM_F32, 0x7F800000, 0x7F800001, UINT64_MAX},
                 {NDM_F8E4M3, 0x7E, 0x7F, UINT64_MAX},
                 {NDM_I8, 0x80, 0x7F, 255},
                 {NDM_BOOL, 1, 254, 0},
                 {NDM_C64, 0x500000001, 0x100000002, 4},
                 {NDM_F4E2M1X2, 0x71, 0xF2, 14}};
    for (int k = 0; k < LENGTH(pairs); k++) {
        ndm_difference found;
        OK(ndm_compare(ctx, &found, own_array(&pairs[k].a, pairs[k].dtype, SHAPE(1)),
                       own_array(&pairs[k].b, pairs[k].dtype, SHAPE(1)), NULL));
        ck_assert_int_eq(found.count, 1);
        ck_assert_uint_eq(found.max_ulps, pairs[k].apart);
    }
}
END_TEST

/* Large enough for the CPU to pack it in several strips. */
START_TEST(a_large_transpose_has_the_digest_and_the_differences_of_its_copy)
{
    enum { ROWS = 2003, COLUMNS = 2501 };
    int32_t *numbers = scratch((int64_t)sizeof(int32_t[ROWS][COLUMNS]));
    for (int32_t k = 0; k < ROWS * COLUMNS; k++)
        numbers[k] = k;
    ndm_view turned, element, *copy = own_array(NULL, NDM_I32, SHAPE(COLUMNS, ROWS));
    OK(ndm_view_permute(&turned, own_array(numbers, NDM_I32, SHAPE(ROWS, COLUMNS)),
                        (int32_t[]){1, 0}));
    OK(ndm_copy(ctx, copy, &turned, NULL));
    ck_assert_uint_eq(digest_of(&turned), digest_of(copy));
    OK(ndm_view_select(&element, sliced(copy, 0, 2400, COLUMNS, 100), 1, 7));
    OK(ndm_fill(ctx, &element, host_array(&(int32_t){0}, NDM_I32, SHAPE(1)), NULL));
    for (int swaps = 0; swaps < 2; swaps++) {
        ndm_difference found;
        OK(ndm_compare(ctx, &found, swaps ? &turned : copy, swaps ? copy : &turned, NULL));
        ck_assert(found.count == 2 && found.first[0] == 2400 && found.first[1] == 7);
        ck_assert_uint_eq(found.max_ulps, 7 * COLUMNS + 2500);
    }
}
END_TEST

/* Whole leaves and tiles, or not even whole words. */
static int64_t draw_extent(rng *r, int most)
{
    return rng_one_in(r, 4) ? INT64_C(32) << rng_below(r, 6) : rng_between(r, 1, most);
}

/* The same random bytes on the host and in the context's memory. */
static void draw_twins(rng *r, ndm_view *host, ndm_view *own, int32_t dtype, int rank,
                       const int64_t *shape)
{
    int64_t bytes = bytes_of(dtype);
    for (int k = 0; k < rank; k++)
        bytes *= shape[k];
    uint8_t *data = scratch(bytes);
    for (int64_t k = 0; k < bytes; k++)
        data[k] = (uint8_t)rng_bits(r);
    *host = *host_array(data, dtype, rank, shape);
    *own = *own_array(data, dtype, rank, shape);
}

static void check_against_copy(rng *r, ndm_view host, ndm_view turned)
{
    int32_t dtype = host.dtype;
    int64_t bytes = ndm_view_count(&host) * bytes_of(dtype);
    ndm_view *copy = own_array(NULL, dtype, host.rank, turned.shape);
    OK(ndm_copy(ctx, copy, &turned, NULL));
    uint8_t *changed = scratch(bytes);
    ndm_view *other = host_array(changed, dtype, host.rank, turned.shape);
    OK(ndm_copy(ctx, other, &host, NULL));
    ck_assert_uint_eq(digest_of(&turned), digest_of(other));
    ck_assert_uint_eq(digest_of(copy), digest_of(other));

    for (int left = rng_one_in(r, 2) ? 3 : 3000; left > 0; left--)
        changed[rng_between(r, 0, bytes - 1)] ^= 4;
    OK(ndm_copy(ctx, copy, other, NULL));
    const ndm_difference expected = oracle_compare(other, &host, 0);
    ndm_difference found;
    OK(ndm_compare(ctx, &found, copy, &turned, NULL));
    ck_assert_mem_eq(&found, &expected, offsetof(ndm_difference, text));
    OK(ndm_compare(ctx, &found, &turned, copy, NULL));
    ck_assert(found.count == expected.count && found.max_ulps == expected.max_ulps);
    ck_assert_mem_eq(found.first, expected.first, sizeof found.first);
    free_test_memory();
}

static void check_permuted(rng *r, int32_t dtype, const int64_t shape[3], const int32_t order[3])
{
    ndm_view host, turned;
    draw_twins(r, &host, &turned, dtype, 3, shape);
    if (rng_one_in(r, 4) && shape[1] > 1 && shape[2] > 1) { /* off its alignment, and backwards */
        host = *sliced(sliced(&host, 2, 1, shape[2], 1), 1, shape[1] - 1, 0, -1);
        turned = *sliced(sliced(&turned, 2, 1, shape[2], 1), 1, shape[1] - 1, 0, -1);
    }
    OK(ndm_view_permute(&host, &host, order));
    OK(ndm_view_permute(&turned, &turned, order));
    check_against_copy(r, host, turned);
}

START_TEST(narrow_transposes_have_the_digests_and_the_differences_of_their_copies)
{
    static const int32_t orders[][3] = {{0, 2, 1}, {2, 1, 0}, {2, 0, 1}, {1, 2, 0}};
    rng r = rng_stream(41, 0);
    for (int number = 0; number < (ctx_is_gpu() ? 240 : 16); number++) {
        int64_t shape[] = {rng_between(&r, 1, 4), 0, 0};
        shape[1] = draw_extent(&r, 1500);
        shape[2] = draw_extent(&r, 300);
        if (number % 5 == 0) { /* a few channels */
            shape[1] = shape[1] * 4 + rng_below(&r, 2);
            shape[2] = rng_between(&r, 2, rng_one_in(&r, 2) ? 5 : 33);
        }
        check_permuted(&r, number % 2 ? NDM_U8 : NDM_BF16, shape, orders[number / 2 % 4]);
    }
    for (int64_t channels = 2; channels < (ctx_is_gpu() ? 32 : 4); channels++)
        for (int k = 0; k < 3; k++)
            check_permuted(&r, (int32_t[]){NDM_U8, NDM_BF16, NDM_F32}[k],
                           (int64_t[]){2, rng_between(&r, 4096, 20000), channels}, orders[0]);
    if (ctx_is_gpu()) { /* so large that a thread hashes several leaves */
        check_permuted(&r, NDM_BF16, (int64_t[]){1, 9001, 4099}, orders[0]);
        check_permuted(&r, NDM_BF16, (int64_t[]){100, 785, 300}, orders[0]);
    }
}
END_TEST

START_TEST(short_transposed_lines_have_the_digests_of_their_copies)
{
    static const int64_t lines[] = {2, 3, 5, 8, 49, 64, 100, 169, 196, 255, 256, 784, 1020};
    rng r = rng_stream(42, 0);
    for (int number = 0; number < LENGTH(lines) * (ctx_is_gpu() ? 12 : 1); number++) {
        int64_t line = lines[number % LENGTH(lines)],
                rows = rng_between(&r, 32, 32 + 100000 / line);
        check_permuted(&r, (int32_t[]){NDM_U8, NDM_BF16, NDM_F32}[number % 3],
                       (int64_t[]){rng_between(&r, 1, 3), line, number % 2 ? rows : rows / 32 * 32},
                       (int32_t[]){0, 2, 1});
    }
}
END_TEST

/* The first cases are so large that a block takes several slabs. */
START_TEST(small_matrices_have_the_digests_and_the_differences_of_their_copies)
{
    static const int32_t dtypes[] = {NDM_U8, NDM_BF16, NDM_F32, NDM_F64, NDM_C64};
    rng r = rng_stream(44, 0);
    for (int number = 0; number < (ctx_is_gpu() ? 200 : 10); number++) {
        int32_t dtype = dtypes[number % LENGTH(dtypes)], rank = 3 + number % 3, order[5] = {0};
        int64_t shape[5], bytes = bytes_of(dtype);
        for (int k = 1; k < rank; k++) {
            int other = (int)rng_between(&r, 1, k), most = rank == 3 ? 110 : rank == 4 ? 20 : 8;
            shape[k] =
                rng_one_in(&r, 4) ? INT64_C(2) << rng_below(&r, 4) : rng_between(&r, 2, most);
            bytes *= shape[k];
            order[k] = order[other];
            order[other] = k;
        }
        shape[0] = 1 + (ctx_is_gpu() && number < 8 ? 40000000 : rng_below(&r, 200000)) / bytes;
        ndm_view twin[2];
        draw_twins(&r, &twin[0], &twin[1], dtype, rank, shape);
        int changed = (int)rng_below(&r, 2 * rank), reverses = rng_one_in(&r, 2);
        for (ndm_view *view = twin; view < twin + 2; view++) {
            if (changed < rank && shape[changed] > 1)
                *view = reverses ? *sliced(view, changed, NDM_OPEN_END, NDM_OPEN_END, -1)
                                 : *sliced(view, changed, 1, shape[changed], 1);
            OK(ndm_view_permute(view, view, order));
        }
        check_against_copy(&r, twin[0], twin[1]);
    }
}
END_TEST

/* Many axes take a GPU's kernels with 64-bit offsets. */
START_TEST(unaligned_windows_have_the_digests_and_the_differences_of_their_copies)
{
    rng r = rng_stream(43, 0);
    for (int number = 0; number < (ctx_is_gpu() ? 120 : 12); number++) {
        int32_t rank = number % 4 ? number % 4 : 10, last = rank - 1;
        int64_t shape[] = {2, 2, 2, 2, 2, 2, 2, 2, 2, 2};
        shape[0] = rank == 10 ? 2 : rng_between(&r, 1, 40);
        shape[last] = rng_between(&r, 40, rank == 1 ? 100000 : rank == 10 ? 300 : 3000);
        ndm_view twin[2];
        draw_twins(&r, &twin[0], &twin[1], (int32_t[]){NDM_U8, NDM_F16, NDM_F32}[number % 3], rank,
                   shape);
        int64_t first = rng_below(&r, 4), end = shape[last] - rng_below(&r, 4);
        for (ndm_view *view = twin; view < twin + 2; view++) {
            *view = *sliced(view, last, first, end, 1);
            for (int axis = 1; axis < last; axis += 2) /* so that no two axes merge */
                *view = *sliced(view, axis, NDM_OPEN_END, NDM_OPEN_END, -1);
        }
        check_against_copy(&r, twin[0], twin[1]);
    }
}
END_TEST

START_TEST(bad_input_leaves_an_answer_as_it_was)
{
    ndm_view *floats = own_array(NULL, NDM_F32, SHAPE(2, 3));
    ndm_difference found = {.count = 7};
    uint64_t digest = 7;
    FAILS(ndm_compare(ctx, NULL, floats, floats, NULL), NDM_ERR_ARGUMENT, "out is NULL");
    FAILS(ndm_compare(ctx, &found, floats, NULL, NULL), NDM_ERR_ARGUMENT, "b is NULL");
    FAILS(ndm_compare(ctx, &found, floats, own_array(NULL, NDM_I32, SHAPE(2, 3)), NULL),
          NDM_ERR_DTYPE, "f32 and b has i32");
    FAILS(ndm_compare(ctx, &found, floats, own_array(NULL, NDM_F32, SHAPE(3, 2)), NULL),
          NDM_ERR_SHAPE, "(2, 3) and b has (3, 2)");
    FAILS(ndm_digest(ctx, NULL, floats, NULL), NDM_ERR_ARGUMENT, "out is NULL");
    FAILS(ndm_digest(ctx, &digest, NULL, NULL), NDM_ERR_ARGUMENT, "src is NULL");
    ck_assert(found.count == 7 && digest == 7);
}
END_TEST

START_TEST(const_memory_is_wrapped_read_only)
{
    static const int32_t constants[] = {1, 2};
    ndm_view view, *copy = own_array(NULL, NDM_I32, SHAPE(2));
    OK(ndm_view_wrap_const(&view, constants, NDM_I32, SHAPE(2), NDM_ROW_MAJOR));
    OK(ndm_copy(ctx, copy, &view, NULL));
    HOLDS(copy, constants);
    FAILS(ndm_copy(ctx, &view, copy, NULL), NDM_ERR_ARGUMENT, "read-only");
    OK(ndm_view_wrap_cuda_const(&view, constants, NDM_I32, SHAPE(2), NDM_ROW_MAJOR, 3));
    ck_assert(view.flags == NDM_READ_ONLY && view.memory == NDM_CUDA && view.device == 3);
}
END_TEST

void inspection_tests(void)
{
    run_on_each_backend(digests_have_their_documented_values);
    run_on_each_backend(a_comparison_names_the_first_difference_and_the_greatest);
    run_on_each_backend(distances_cross_zero_and_know_nans);
    run_on_each_backend(a_large_transpose_has_the_digest_and_the_differences_of_its_copy);
    run_on_each_backend(narrow_transposes_have_the_digests_and_the_differences_of_their_copies);
    run_on_each_backend(short_transposed_lines_have_the_digests_of_their_copies);
    run_on_each_backend(small_matrices_have_the_digests_and_the_differences_of_their_copies);
    run_on_each_backend(unaligned_windows_have_the_digests_and_the_differences_of_their_copies);
    run_on_each_backend(bad_input_leaves_an_answer_as_it_was);
    run_on_each_backend(const_memory_is_wrapped_read_only);
}
