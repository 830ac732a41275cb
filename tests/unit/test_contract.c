/* Values that other libraries get wrong. The expectations are literals, so they hold the oracle
 * too. */
#include "tests/unit/suite.h"

#include <math.h>
#include <string.h>

/* Enough to pass through the vector paths, and odd, to leave a tail. */
enum { REPEATS = 4099 };

static void *repeated(const void *pattern, int64_t bytes)
{
    char *all = scratch(bytes * REPEATS);
    for (int64_t k = 0; k < REPEATS; k++)
        memcpy(all + k * bytes, pattern, (size_t)bytes);
    return all;
}

static void expect_cast(int32_t from, const void *values, int32_t to, const void *want,
                        int64_t count, uint32_t flags)
{
    for (int64_t k = 0; k < count; k++) {
        char oracle[16] = {0};
        oracle_cast(to, oracle, from, (const char *)values + k * bytes_of(from), flags != 0);
        ck_assert(memcmp(oracle, (const char *)want + k * bytes_of(to), (size_t)bytes_of(to)) == 0);
    }
    ndm_view *src =
        own_array(repeated(values, count * bytes_of(from)), from, SHAPE(count * REPEATS));
    ndm_view *dst = own_array(NULL, to, SHAPE(count * REPEATS));
    OK(ndm_copy(ctx, dst, src, &(ndm_options){.flags = flags}));
    HOLDS(dst, repeated(want, count * bytes_of(to)));
}

START_TEST(floats_to_integers_clamp)
{
    const float values[] = {NAN, INFINITY, -3};
    expect_cast(NDM_F32, values, NDM_I32, (int32_t[]){0, INT32_MAX, -3}, 3, 0);
    expect_cast(NDM_F32, values, NDM_U32, (uint32_t[]){0, UINT32_MAX, 0}, 3, 0);
    expect_cast(NDM_F32, values, NDM_I64, (int64_t[]){0, INT64_MAX, -3}, 3, 0);
}
END_TEST

START_TEST(wide_values_round_once)
{
    expect_cast(NDM_F64, &(double){1 + 0x1p-8 + 0x1p-40}, NDM_BF16, &(uint16_t){0x3F81}, 1, 0);
    expect_cast(NDM_I64, &(int64_t){16973823}, NDM_BF16, &(uint16_t){0x4B81}, 1, 0);
    expect_cast(NDM_BF16, &(uint16_t){0x4B81}, NDM_I64, &(int64_t){16908288}, 1, 0);
    expect_cast(NDM_F64, &(double){1 + 0x1p-11 + 0x1p-30}, NDM_F16, &(uint16_t){0x3C01}, 1, 0);
}
END_TEST

START_TEST(fp8_overflows_to_nan_unless_saturating)
{
    const float values[] = {464, 465, 3e10F};
    expect_cast(NDM_F32, values, NDM_F8E4M3, (uint8_t[]){0x7E, 0x7F, 0x7F}, 3, 0);
    expect_cast(NDM_F32, values, NDM_F8E4M3, (uint8_t[]){0x7E, 0x7E, 0x7E}, 3, NDM_SATURATE);
}
END_TEST

START_TEST(nan_keeps_its_sign_and_in_a_move_its_payload)
{
    expect_cast(NDM_F16, &(uint16_t){0xFE01}, NDM_F32, &(uint32_t){0xFFC00000}, 1, 0);
    expect_cast(NDM_F16, &(uint16_t){0xFE01}, NDM_F16, &(uint16_t){0xFE01}, 1, 0);
    expect_cast(NDM_F32, &(uint32_t){0xFF800001}, NDM_C64, (uint32_t[]){0xFF800001, 0}, 1,
                NDM_SATURATE);
    expect_cast(NDM_F16, &(uint16_t){0xFC00}, NDM_F32, &(uint32_t){0xFF7FFFFF}, 1, NDM_SATURATE);
}
END_TEST

START_TEST(fill_keeps_negative_zero)
{
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(REPEATS));
    OK(ndm_fill(ctx, dst, host_array(&(float){-0.0F}, NDM_F32, 0, NULL), NULL));
    HOLDS(dst, repeated(&(uint32_t){0x80000000}, 4));
}
END_TEST

START_TEST(bool_is_any_byte_but_zero)
{
    expect_cast(NDM_BOOL, (uint8_t[]){0, 1, 2, 254}, NDM_I32, (int32_t[]){0, 1, 1, 1}, 4, 0);
    expect_cast(NDM_C64, (float[]){0, 0, 3, 0, 0, 7}, NDM_BOOL, (uint8_t[]){0, 1, 1}, 3, 0);
}
END_TEST

/* Adds the updates into one zero, in each of many lanes, by both operations. */
static void expect_sum(int32_t dtype, const void *updates, int64_t count, const void *want,
                       uint32_t flags)
{
    ndm_view *src = own_array(updates, dtype, SHAPE(count)),
             *index = own_array(scratch(count), NDM_U8, SHAPE(count));
    ndm_view each_lane;
    OK(ndm_view_broadcast(&each_lane, index, SHAPE(REPEATS, count)));
    for (int scatter = 0; scatter < 2; scatter++) {
        ndm_view *dst =
            own_array(scratch((int64_t)REPEATS * bytes_of(dtype)), dtype, SHAPE(REPEATS, 1));
        ndm_options options = {.flags = flags};
        OK(scatter ? ndm_scatter_add(ctx, dst, src, 1, &each_lane, &options)
                   : ndm_index_add(ctx, dst, src, 1, index, &options));
        HOLDS(dst, repeated(want, bytes_of(dtype)));
    }
}

START_TEST(sums_keep_order_and_subnormals_and_round_once)
{
    expect_sum(NDM_F32, (float[]){0x1p24F, 1, -0x1p24F}, 3, &(float){0}, 0);
    expect_sum(NDM_F32, (uint32_t[]){1, 1}, 2, &(uint32_t){2}, 0);
    expect_sum(NDM_BF16, repeated(&(uint16_t){0x3F80}, 2), 1000, &(uint16_t){0x447A}, 0);
}
END_TEST

START_TEST(sums_store_one_nan_and_saturate_last)
{
    expect_sum(NDM_F32, (uint32_t[]){0xFFC00001}, 1, &(uint32_t){0x7FC00000}, 0);
    expect_sum(NDM_F8E4M3, (uint8_t[]){0xFE, 0xFE}, 2, &(uint8_t){0x7F}, 0);
    expect_sum(NDM_F8E4M3, (uint8_t[]){0xFE, 0xFE}, 2, &(uint8_t){0xFE}, NDM_SATURATE);
    expect_sum(NDM_F32, (float[]){INFINITY, -0x1p127F}, 2, &(uint32_t){0x7F7FFFFF}, NDM_SATURATE);
    expect_sum(NDM_I8, (int8_t[]){127, 2}, 2, &(int8_t){-127}, NDM_SATURATE);
}
END_TEST

static float *counting(int64_t count)
{
    float *values = scratch(count * 4);
    for (int64_t k = 0; k < count; k++)
        values[k] = (float)k;
    return values;
}

START_TEST(a_bad_index_affects_one_call)
{
    ndm_view *table = own_array(counting((int64_t)10 * REPEATS), NDM_F32, SHAPE(10, REPEATS));
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(3, REPEATS));
    FAILS(ndm_index_select(ctx, dst, table, 0, own_array((int64_t[]){0, 1, 20}, NDM_I64, SHAPE(3)),
                           NULL),
          NDM_ERR_INDEX, "value 20 at position 2");
    OK(ndm_index_select(ctx, dst, table, 0, own_array((int64_t[]){0, 1, 2}, NDM_I64, SHAPE(3)),
                        NULL));
    HOLDS(dst, counting((int64_t)3 * REPEATS));
}
END_TEST

START_TEST(a_source_inside_its_destination_is_read_first)
{
    enum { ROW = 140, COUNT = 512 * 10 * ROW };
    float *want = counting(COUNT);
    ndm_view *buffer = own_array(want, NDM_F32, SHAPE(512, 10, ROW));
    OK(ndm_copy(ctx, sliced(buffer, 1, 0, 9, 1), sliced(buffer, 1, 1, 10, 1), NULL));
    for (int k = 0; k < COUNT; k++)
        want[k] += k / ROW % 10 < 9 ? ROW : 0;
    HOLDS(buffer, want);
}
END_TEST

static ndm_view restrided(const ndm_view *view, int32_t rank, const int64_t *shape,
                          const int64_t *strides)
{
    ndm_view out = *view;
    out.rank = rank;
    memcpy(out.shape, shape, (size_t)rank * sizeof *shape);
    memcpy(out.strides, strides, (size_t)rank * sizeof *strides);
    return out;
}

START_TEST(a_zero_stride_matters_only_on_a_real_axis)
{
    ndm_view *buffer = own_array(NULL, NDM_F32, SHAPE(192)),
             *src = own_array(counting(192), NDM_F32, SHAPE(3, 8, 8));
    ndm_view channels_last = restrided(buffer, SHAPE(1, 3, 8, 8), (int64_t[]){0, 1, 24, 3});
    ndm_view one_place = restrided(buffer, SHAPE(10), (int64_t[]){0});
    OK(ndm_copy(ctx, &channels_last, src, NULL));
    FAILS(ndm_copy(ctx, &one_place, own_array(counting(10), NDM_F32, SHAPE(10)), NULL),
          NDM_ERR_OVERLAP, "dst");
    float want[192];
    for (int k = 0; k < 192; k++)
        want[k % 64 * 3 + k / 64] = (float)k;
    HOLDS(buffer, want);
}
END_TEST

START_TEST(no_grid_limit_shows)
{
    enum { COUNT = 524288 * 4 };
    float *want = counting(COUNT);
    ndm_view src = restrided(own_array(want, NDM_F32, SHAPE(COUNT)), SHAPE(524288, 2, 2),
                             (int64_t[]){4, 1, 2});
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(524288, 2, 2));
    OK(ndm_copy(ctx, dst, &src, NULL));
    for (int k = 0; k < COUNT; k++)
        want[k] += (float)((k % 4 == 1) - (k % 4 == 2));
    HOLDS(dst, want);
}
END_TEST

START_TEST(gather_takes_any_strides)
{
    ndm_view src = restrided(own_array(counting((int64_t)4 * REPEATS), NDM_F32, SHAPE(4, REPEATS)),
                             SHAPE(REPEATS, 4), (int64_t[]){1, REPEATS});
    ndm_view index = restrided(own_array((int16_t[]){3, 0}, NDM_I16, SHAPE(2)), SHAPE(REPEATS, 2),
                               (int64_t[]){0, 1});
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(REPEATS, 2));
    OK(ndm_gather(ctx, dst, &src, 1, &index, NULL));
    float(*want)[2] = scratch(REPEATS * sizeof *want);
    for (int row = 0; row < REPEATS; row++) {
        want[row][0] = (float)(3 * REPEATS + row);
        want[row][1] = (float)row;
    }
    HOLDS(dst, want);
}
END_TEST

START_TEST(an_upload_leaves_the_gaps)
{
    for (int64_t rows = 4; rows <= REPEATS; rows += REPEATS - 4) {
        float *want = repeated((float[]){-1, -1, -1, -1, -1, -1, -1, -1}, 32);
        ndm_view *buffer = own_array(want, NDM_F32, SHAPE(rows, 8));
        OK(ndm_copy(ctx, sliced(buffer, 1, 0, 3, 1),
                    host_array(counting(rows * 3), NDM_F32, SHAPE(rows, 3)), NULL));
        for (int k = 0; k < rows * 3; k++)
            want[k / 3 * 8 + k % 3] = (float)k;
        HOLDS(buffer, want);
    }
}
END_TEST

void contract_tests(void)
{
    run_on_each_backend(floats_to_integers_clamp);
    run_on_each_backend(wide_values_round_once);
    run_on_each_backend(fp8_overflows_to_nan_unless_saturating);
    run_on_each_backend(nan_keeps_its_sign_and_in_a_move_its_payload);
    run_on_each_backend(fill_keeps_negative_zero);
    run_on_each_backend(bool_is_any_byte_but_zero);
    run_on_each_backend(sums_keep_order_and_subnormals_and_round_once);
    run_on_each_backend(sums_store_one_nan_and_saturate_last);
    run_on_each_backend(a_bad_index_affects_one_call);
    run_on_each_backend(a_source_inside_its_destination_is_read_first);
    run_on_each_backend(a_zero_stride_matters_only_on_a_real_axis);
    run_on_each_backend(no_grid_limit_shows);
    run_on_each_backend(gather_takes_any_strides);
    run_on_each_backend(an_upload_leaves_the_gaps);
}
