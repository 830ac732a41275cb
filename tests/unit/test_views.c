#include "tests/unit/suite.h"
#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/box.h"

#include <stdio.h>
#include <string.h>

static int32_t numbers[120];

static void expect_view(const ndm_view *view, int64_t first, int32_t rank, const int64_t *shape,
                        const int64_t *strides)
{
    ck_assert_int_eq((int32_t *)view->data - numbers, first);
    ck_assert_int_eq(view->rank, rank);
    for (int axis = 0; axis < rank; axis++) {
        ck_assert_int_eq(view->shape[axis], shape[axis]);
        if (shape[axis] > 1)
            ck_assert_int_eq(view->strides[axis], strides[axis]);
    }
}

START_TEST(wrap_in_either_order)
{
    ndm_view view;
    OK(ndm_view_wrap(&view, numbers, NDM_I32, SHAPE(2, 3, 4), NDM_ROW_MAJOR));
    expect_view(&view, 0, SHAPE(2, 3, 4), (int64_t[]){12, 4, 1});
    OK(ndm_view_wrap_cuda(&view, numbers, NDM_I32, SHAPE(2, 3, 4), NDM_COLUMN_MAJOR, 3));
    expect_view(&view, 0, SHAPE(2, 3, 4), (int64_t[]){1, 2, 6});
    ck_assert(view.memory == NDM_CUDA && view.device == 3);
    ck_assert_int_eq(ndm_view_count(&view), 24);

    FAILS(ndm_view_wrap(&view, NULL, NDM_I32, SHAPE(2), NDM_ROW_MAJOR), NDM_ERR_ARGUMENT,
          "NULL data");
    FAILS(ndm_view_wrap(&view, numbers, NDM_I32, SHAPE(2), 7), NDM_ERR_ARGUMENT, "order is 7");
    FAILS(ndm_view_wrap(&view, numbers, NDM_I32, 2, NULL, 0), NDM_ERR_ARGUMENT, "shape is NULL");
    FAILS(ndm_view_wrap(&view, numbers, 0, SHAPE(2), 0), NDM_ERR_DTYPE, "dtype 0");
    FAILS(ndm_view_wrap(&view, numbers, NDM_I32, SHAPE(2, -3), 0), NDM_ERR_SHAPE,
          "extent -3 on axis 1");
    FAILS(ndm_view_wrap(&view, numbers, NDM_I32, SHAPE(INT64_C(1) << 61), 0), NDM_ERR_SHAPE,
          "63 bits");
    expect_view(&view, 0, SHAPE(2, 3, 4), (int64_t[]){1, 2, 6});

    OK(ndm_view_wrap(&view, NULL, NDM_I32, SHAPE(INT64_MAX, 0, INT64_MAX), NDM_ROW_MAJOR));
    ck_assert_int_eq(ndm_view_count(&view), 0);
    ck_assert_int_eq(ndm_view_count(NULL), -1);
}
END_TEST

START_TEST(slices_follow_python)
{
    static const struct {
        int64_t start, stop, step, first, extent;
    } cases[] = {
        {2, 7, 1, 2, 5},
        {1, NDM_OPEN_END, 3, 1, 3},
        {NDM_OPEN_END, NDM_OPEN_END, -1, 9, 10},
        {-3, 100, 1, 7, 3},
        {8, 2, -4, 8, 2},
        {100, -100, -3, 9, 4},
        {7, 2, 1, 0, 0},
        {3, NDM_OPEN_END, INT64_MAX, 3, 1},
        {3, NDM_OPEN_END, INT64_MIN, 3, 1},
        {-100, 5, -1, 0, 0},
    };
    ndm_view *line = host_array(numbers, NDM_I32, SHAPE(10)), out;
    for (int k = 0; k < LENGTH(cases); k++)
        expect_view(sliced(line, -1, cases[k].start, cases[k].stop, cases[k].step), cases[k].first,
                    1, &cases[k].extent, &cases[k].step);
    FAILS(ndm_view_slice(&out, line, 0, 0, 5, 0), NDM_ERR_ARGUMENT, "step is 0");
    FAILS(ndm_view_slice(&out, line, 1, 0, 5, 1), NDM_ERR_ARGUMENT, "axis 1");
}
END_TEST

START_TEST(select_permute_and_broadcast)
{
    ndm_view view = *host_array(numbers, NDM_I32, SHAPE(2, 3, 4));
    view.flags = NDM_READ_ONLY;
    OK(ndm_view_permute(&view, &view, (int32_t[]){2, 0, -2}));
    expect_view(&view, 0, SHAPE(4, 2, 3), (int64_t[]){1, 12, 4});
    FAILS(ndm_view_permute(&view, &view, (int32_t[]){0, 2, -1}), NDM_ERR_ARGUMENT, "axis 2 twice");
    FAILS(ndm_view_select(&view, &view, 1, 2), NDM_ERR_INDEX, "position 2");
    OK(ndm_view_select(&view, &view, 1, -1));
    expect_view(&view, 12, SHAPE(4, 3), (int64_t[]){1, 4});
    FAILS(ndm_view_broadcast(&view, &view, SHAPE(4, 6)), NDM_ERR_SHAPE,
          "(4, 3) does not broadcast");
    OK(ndm_view_broadcast(&view, sliced(&view, 0, 1, 2, 1), SHAPE(5, 7, 3)));
    expect_view(&view, 13, SHAPE(5, 7, 3), (int64_t[]){0, 0, 4});
    ck_assert_uint_eq(view.flags, NDM_READ_ONLY);
}
END_TEST

START_TEST(reshape_infers_and_refuses)
{
    ndm_view *whole = host_array(numbers, NDM_I32, SHAPE(4, 5, 6)), out;
    OK(ndm_view_reshape(&out, sliced(whole, 2, 0, 4, 1), SHAPE(-1, 2, 2)));
    expect_view(&out, 0, SHAPE(20, 2, 2), (int64_t[]){6, 2, 1});
    FAILS(ndm_view_reshape(&out, sliced(whole, 2, 0, 4, 1), SHAPE(80)), NDM_ERR_UNSUPPORTED,
          "needs a copy");
    FAILS(ndm_view_reshape(&out, whole, SHAPE(7, -1)), NDM_ERR_SHAPE, "120 elements");
    FAILS(ndm_view_reshape(&out, whole, SHAPE(-1, -1)), NDM_ERR_SHAPE, "negative extent");
}
END_TEST

/* If any strides can do it, the offsets of single steps are those strides. */
static bool can_reshape(const ndm_view *from, ndm_view *to, int64_t *offsets)
{
    box old = box_of(from), new = box_of(to);
    int64_t count = box_count(&old);
    for (int64_t k = 0; k < count; k++, box_step(&old))
        offsets[k] = offset_at(from, old.at, old.rank);
    for (int64_t axis = to->rank - 1, step = 1; axis >= 0; step *= to->shape[axis--])
        to->strides[axis] = to->shape[axis] > 1 ? offsets[step] : 0;
    for (int64_t k = 0; k < count; k++, box_step(&new))
        if (offset_at(to, new.at, new.rank) != offsets[k])
            return false;
    return true;
}

START_TEST(reshape_succeeds_exactly_when_strides_exist)
{
    static const int64_t shapes[][4] = {{2, 3, 4, 2},  {6, 8, 1, 1}, {1, 48, 1, 1},
                                        {2, 12, 1, 2}, {3, 2, 2, 4}, {2, 3, 2, 4}};
    static char memory[4096];
    int64_t offsets[48] = {0}, refused = 0;
    rng r = rng_stream(7, 0);
    for (int round = 0; round < 3000; round++) {
        ndm_view from = {.data = memory + 2048, .dtype = NDM_U8, .rank = 4}, want = from, got;
        int64_t span = 0, origin = 0;
        memcpy(from.shape, shapes[rng_below(&r, 6)], sizeof *shapes);
        memcpy(want.shape, shapes[rng_below(&r, 6)], sizeof *shapes);
        draw_strides(&r, &from, rng_below(&r, ALL_FEATURES + 1), &span, &origin);
        bool possible = can_reshape(&from, &want, offsets);
        FAILS(ndm_view_reshape(&got, &from, 4, want.shape), possible ? NDM_OK : NDM_ERR_UNSUPPORTED,
              "");
        refused += !possible;
        for (int axis = 0; possible && axis < 4; axis++)
            ck_assert(want.shape[axis] == 1 || got.strides[axis] == want.strides[axis]);
    }
    ck_assert(refused > 300 && refused < 2700);
}
END_TEST

START_TEST(reinterpret_recounts_the_last_axis)
{
    ndm_view *whole = host_array(numbers, NDM_I32, SHAPE(4, 6)), out;
    OK(ndm_view_reinterpret(&out, sliced(whole, 1, 2, 6, 1), NDM_C64));
    expect_view(&out, 2, SHAPE(4, 2), (int64_t[]){3, 1});
    OK(ndm_view_reinterpret(&out, &out, NDM_U8));
    expect_view(&out, 2, SHAPE(4, 16), (int64_t[]){24, 1});
    OK(ndm_view_reinterpret(&out, sliced(whole, 1, 0, 6, 2), NDM_F32));
    ck_assert_int_eq(out.dtype, NDM_F32);
    FAILS(ndm_view_reinterpret(&out, &out, NDM_I16), NDM_ERR_SHAPE, "contiguous last axis");
    FAILS(ndm_view_reinterpret(&out, sliced(whole, 1, 0, 4, 1), NDM_C128), NDM_ERR_SHAPE,
          "whole c128");
    FAILS(ndm_view_reinterpret(&out, whole, 20), NDM_ERR_DTYPE, "20");
}
END_TEST

START_TEST(names_and_sizes)
{
    for (int32_t dtype = NDM_BOOL; dtype <= NDM_F4E2M1X2; dtype++) {
        ck_assert_uint_eq(ndm_dtype_size(dtype), (size_t)bytes_of(dtype));
        ck_assert_int_eq(ndm_dtype_from_name(ndm_dtype_name(dtype)), dtype);
    }
    ck_assert_str_eq(ndm_dtype_name(NDM_F8E4M3), "f8e4m3");
    ck_assert(ndm_dtype_size(0) == 0 && ndm_dtype_size(20) == 0 &&
              ndm_dtype_from_name("unknown") == 0);
    ck_assert_str_eq(ndm_status_text(NDM_ERR_MEMORY), "out of memory");
    ck_assert_str_eq(ndm_status_text(-1), "unknown status");
    char version[32];
    snprintf(version, sizeof version, "%d.%d.%d", NDM_VERSION_MAJOR, NDM_VERSION_MINOR,
             NDM_VERSION_PATCH);
    ck_assert_str_eq(ndm_version(), version);
}
END_TEST

void view_tests(void)
{
    run_once(wrap_in_either_order);
    run_once(slices_follow_python);
    run_once(select_permute_and_broadcast);
    run_once(reshape_infers_and_refuses);
    run_once(reshape_succeeds_exactly_when_strides_exist);
    run_once(reinterpret_recounts_the_last_axis);
    run_once(names_and_sizes);
}
