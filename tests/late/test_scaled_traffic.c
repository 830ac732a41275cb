/* What a scaled cast sends over the link, when it waits, and what a capture keeps of it. */
#include "tests/late/suite.h"
#include "tools/verify/run.h"

#include <string.h>

enum { ROWS = 64, COLUMNS = 1024, BLOCK = 32, VALUES = ROWS * COLUMNS, BLOCKS = VALUES / BLOCK };
enum { NARROW_BYTES = VALUES + 4 * BLOCKS, WIDE_BYTES = 4 * VALUES };

typedef enum place { ON_DEVICE, PINNED, PAGEABLE } place;

static ndm_view *array_in(place where, const void *data, int32_t dtype, int64_t columns)
{
    int64_t bytes = ROWS * columns * bytes_of(dtype);
    void *copy = data ? memcpy(scratch(bytes), data, (size_t)bytes) : scratch(bytes);
    return (where == ON_DEVICE ? own_array
            : where == PINNED  ? pinned_array
                               : host_array)(copy, dtype, SHAPE(ROWS, columns));
}

/* Gives what crossed, and the waits of the call itself. The scales lie beside the codes. Every
 * value is the largest of its block, so that both ways are exact. */
static late_counts run_between(op_kind kind, place wide_place, place narrow_place, uint32_t flags)
{
    static float values[VALUES], scales[BLOCKS];
    static uint8_t codes[VALUES];
    for (int k = 0; k < VALUES; k++) {
        int block = k / BLOCK;
        scales[block] = (float)(1 + block);
        codes[k] = k % 3 ? 0x7E : 0xFE;
        values[k] = scales[block] * (k % 3 ? 448.0F : -448.0F);
    }
    bool quantizes = kind == OP_QUANTIZE;
    ndm_view *wide = array_in(wide_place, quantizes ? values : NULL, NDM_F32, COLUMNS);
    ndm_view *narrow = array_in(narrow_place, quantizes ? NULL : codes, NDM_F8E4M3, COLUMNS);
    op_call call = {kind, .options.flags = flags, .scaling.block = {1, BLOCK}};
    call.view[DST] = quantizes ? *narrow : *wide;
    call.view[SCALED_SRC] = quantizes ? *wide : *narrow;
    call.view[SCALES] =
        *array_in(narrow_place, quantizes ? NULL : scales, NDM_F32, COLUMNS / BLOCK);

    late_seen = (late_counts){0};
    OK(op_invoke(ctx, &call));
    int64_t waits = late_seen.waits + late_seen.fence_waits;
    OK(ndm_sync(ctx));
    late_counts seen = late_seen;
    HOLDS(wide, values);
    HOLDS(narrow, codes);
    HOLDS(&call.view[SCALES], scales);
    seen.waits = waits;
    return seen;
}

static void expect_crossing(late_counts seen, bool goes_up, int64_t bytes)
{
    ck_assert_int_eq(seen.bytes_up, goes_up ? bytes : 0);
    ck_assert_int_eq(seen.bytes_down, goes_up ? 0 : bytes);
}

START_TEST(only_codes_and_scales_cross)
{
    for (op_kind kind = OP_QUANTIZE; kind <= OP_DEQUANTIZE; kind++) {
        for (place host = PINNED; host <= PAGEABLE; host++) {
            expect_crossing(run_between(kind, host, ON_DEVICE, 0), kind == OP_QUANTIZE,
                            NARROW_BYTES);
            expect_crossing(run_between(kind, ON_DEVICE, host, 0), kind == OP_DEQUANTIZE,
                            NARROW_BYTES);
        }
        expect_crossing(run_between(kind, PAGEABLE, ON_DEVICE, NDM_ASYNC), kind == OP_QUANTIZE,
                        NARROW_BYTES);
    }
}
END_TEST

/* The host cannot work in a stream's order, so here pinned values cross as they are. */
START_TEST(an_async_scaled_cast_without_pageable_operands_never_waits)
{
    for (op_kind kind = OP_QUANTIZE; kind <= OP_DEQUANTIZE; kind++) {
        late_counts seen = run_between(kind, ON_DEVICE, ON_DEVICE, NDM_ASYNC);
        ck_assert_int_eq(seen.waits, 0);
        expect_crossing(seen, true, 0);
        seen = run_between(kind, ON_DEVICE, PINNED, NDM_ASYNC);
        ck_assert_int_eq(seen.waits, 0);
        expect_crossing(seen, kind == OP_DEQUANTIZE, NARROW_BYTES);
        seen = run_between(kind, PINNED, ON_DEVICE, NDM_ASYNC);
        ck_assert_int_eq(seen.waits, 0);
        expect_crossing(seen, kind == OP_QUANTIZE, WIDE_BYTES);
    }
}
END_TEST

START_TEST(the_host_waits_for_the_stream_before_it_quantizes)
{
    ndm_view *values = pinned_array((float[]){0, 0}, NDM_F32, SHAPE(2));
    ndm_view *codes = own_array(NULL, NDM_I8, SHAPE(2)),
             *scale = own_array(NULL, NDM_F32, SHAPE(1));
    OK(ndm_copy(ctx, values, own_array((float[]){254, -6}, NDM_F32, SHAPE(2)), ASYNC));
    OK(ndm_quantize(ctx, codes, scale, values, &(ndm_scaling){{2}}, NULL));
    HOLDS(codes, ((int8_t[]){127, -3}));
    HOLDS(scale, &(float){2});
}
END_TEST

START_TEST(only_the_tensor_scale_of_host_values_crosses)
{
    ndm_view *values = array_in(PAGEABLE, NULL, NDM_F32, COLUMNS);
    ndm_view *scale = own_array(NULL, NDM_F32, 0, NULL);
    ((float *)values->data)[VALUES - 1] = -3 * 2688;
    late_seen = (late_counts){0};
    OK(ndm_tensor_scale(ctx, scale, values, NULL));
    expect_crossing(late_seen, true, sizeof(float));
    HOLDS(scale, &(float){3});
}
END_TEST

START_TEST(only_blocks_that_the_device_cannot_hold_take_passes)
{
    ndm_view *values = array_in(PINNED, NULL, NDM_F32, COLUMNS);
    ndm_view *codes = array_in(ON_DEVICE, NULL, NDM_I8, COLUMNS);
    for (int64_t passes = 1; passes <= 2; passes++) {
        ndm_scaling scaling = {{1, passes * LATE_LARGEST_BLOCK}};
        ndm_view *scales = array_in(ON_DEVICE, NULL, NDM_F32, COLUMNS / scaling.block[1]);
        late_seen = (late_counts){0};
        OK(ndm_quantize(ctx, codes, scales, values, &scaling, ASYNC));
        OK(ndm_sync(ctx));
        ck_assert_int_eq((int64_t)kernel_uses(ctx, "late.maxima"), passes - 1);
        expect_crossing(late_seen, true, WIDE_BYTES);
    }
}
END_TEST

/* Once under capture, and once on a stream that is late. */
START_TEST(single_pageable_inputs_are_read_during_the_call)
{
    for (int captures = 0; captures < 2; captures++) {
        float scale = 4, g = 0.5F, value = -254;
        int16_t zero = 100;
        ndm_view *one_scale = host_array(&scale, NDM_F32, 0, NULL),
                 *one_value = host_array(&value, NDM_F32, SHAPE(1)),
                 *values = own_array((float[]){2, -8, 20}, NDM_F32, SHAPE(3)),
                 *codes = own_array(NULL, NDM_U8, SHAPE(3)),
                 *back = own_array(NULL, NDM_F64, SHAPE(3)),
                 *one_code = own_array(NULL, NDM_I8, SHAPE(1)),
                 *found = own_array(NULL, NDM_F32, SHAPE(1)),
                 *product = own_array(NULL, NDM_F32, SHAPE(1));
        ndm_scaling given = {{NDM_WHOLE_AXIS},
                             host_array(&zero, NDM_I16, 0, NULL),
                             host_array(&g, NDM_F32, 0, NULL),
                             NDM_SCALE_GIVEN};
        late_seen = (late_counts){0};
        if (captures)
            late_begin_capture(NULL);
        OK(ndm_quantize(ctx, codes, one_scale, values, &given, ASYNC));
        OK(ndm_dequantize(ctx, back, codes, one_scale, &given, ASYNC));
        OK(ndm_quantize(ctx, one_code, found, one_value, &(ndm_scaling){{1}}, ASYNC));
        OK(ndm_dequantize(ctx, product, one_value, one_scale, &given, ASYNC));
        ck_assert_int_eq(late_seen.waits + late_seen.fence_waits, 0);
        scale = g = value = zero = 0;
        if (captures) {
            late_end_capture();
            late_replay(NULL);
        }
        HOLDS(codes, ((uint8_t[]){101, 96, 110}));
        HOLDS(back, ((double[]){2, -8, 20}));
        HOLDS(one_code, &(int8_t){-127});
        HOLDS(found, &(float){2});
        HOLDS(product, &(float){-708});
    }
}
END_TEST

/* The array is one block, too large for one pass, and its maximum falls from replay to replay. */
START_TEST(each_replay_finds_its_scales_afresh)
{
    ndm_view *values = array_in(PINNED, NULL, NDM_F32, COLUMNS),
             *codes = array_in(ON_DEVICE, NULL, NDM_I8, COLUMNS),
             *scale = own_array(NULL, NDM_F32, 0, NULL);
    ndm_scaling whole = {{NDM_WHOLE_AXIS, NDM_WHOLE_AXIS}};
    static int8_t want[VALUES] = {[VALUES - 1] = 127};
    late_begin_capture(NULL);
    OK(ndm_quantize(ctx, codes, scale, values, &whole, ASYNC));
    FAILS(
        ndm_quantize(ctx, codes, scale, array_in(PAGEABLE, NULL, NDM_F32, COLUMNS), &whole, ASYNC),
        NDM_ERR_UNSUPPORTED, "captured");
    late_end_capture();
    for (int factor = 3; factor > 0; factor--) {
        ((float *)values->data)[VALUES - 1] = (float)(127 * factor);
        late_replay(NULL);
        HOLDS(scale, &(float){(float)factor});
        HOLDS(codes, want);
    }
}
END_TEST

void scaled_traffic_tests(void)
{
    run_on_late(only_codes_and_scales_cross);
    run_on_late(an_async_scaled_cast_without_pageable_operands_never_waits);
    run_on_late(the_host_waits_for_the_stream_before_it_quantizes);
    run_on_late(only_the_tensor_scale_of_host_values_crosses);
    run_on_late(only_blocks_that_the_device_cannot_hold_take_passes);
    run_on_late(single_pageable_inputs_are_read_during_the_call);
    run_on_late(each_replay_finds_its_scales_afresh);
}
