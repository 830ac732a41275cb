/* Scaled casts whose results were worked out from the rules, and not by the oracle. */
#include "tests/unit/suite.h"

#include <math.h>
#include <string.h>

enum { E4M3 = NDM_F8E4M3, E5M2 = NDM_F8E5M2, E8M0 = NDM_F8E8M0, FP4 = NDM_F4E2M1X2 };
enum { DIVIDE = NDM_SCALE_DIVIDE, MULTIPLY = NDM_SCALE_MULTIPLY };
enum { FLOOR = NDM_SCALE_FLOOR, CEIL = NDM_SCALE_CEIL };
enum { LONG = 1024 }; /* enough for the vector paths */

static void *repeated(const void *element, int32_t dtype, int64_t count)
{
    char *all = scratch(count * bytes_of(dtype));
    for (int64_t k = 0; k < count; k++)
        memcpy(all + k * bytes_of(dtype), element, (size_t)bytes_of(dtype));
    return all;
}

static ndm_view *filled(const void *element, int32_t dtype, int64_t count)
{
    return own_array(repeated(element, dtype, count), dtype, SHAPE(count));
}

static int64_t elements_for(int32_t dtype, int64_t values)
{
    return dtype == FP4 ? values / 2 : values;
}

/* Gives 0 as NULL. */
static const ndm_view *optional(float value, int32_t dtype)
{
    ndm_view *view = own_array(NULL, dtype, 0, NULL);
    OK(ndm_copy(ctx, view, host_array(&value, NDM_F32, 0, NULL), NULL));
    return value == 0 ? NULL : view;
}

START_TEST(each_rule_gives_its_scale)
{
    static const struct {
        int32_t rule, codes, dtype;
        float a;
        uint32_t bits;
        float least, g;
    } rows[] = {
        {DIVIDE, E4M3, NDM_F32, 3, 0x3BDB6DB7},
        {MULTIPLY, E4M3, NDM_F32, 3, 0x3BDB6DB8},
        {DIVIDE, E5M2, NDM_F32, -57344, 0x3F800000},
        {DIVIDE, NDM_I8, NDM_F16, 254, 0x4000},
        {DIVIDE, FP4, E4M3, 6 * 17, 0x58}, /* a tie of the scale's own dtype */
        {DIVIDE, E4M3, NDM_BF16, 3, 0x3BDB},
        {DIVIDE, E4M3, NDM_F32, 1, 0x40000000, .least = 896},
        {DIVIDE, E4M3, NDM_F32, 896, 0x3F000000, .g = 4},
        {DIVIDE, FP4, E4M3, 1e6F, 0x7E},
        {DIVIDE, FP4, E4M3, 1e-6F, 0x08},
        {DIVIDE, E4M3, NDM_F32, 0x1p-140F, 0x00800000},
        {DIVIDE, E4M3, NDM_F32, 1e30F, 0x7F7FFFFF, .g = 1e-30F},
        {DIVIDE, E4M3, NDM_F32, 1, 0x00800000, .g = -1},
        {DIVIDE, E4M3, NDM_F32, 1, 0x7FC00000, .g = -NAN},
        {DIVIDE, E4M3, NDM_F16, 0, 0x0400, .g = NAN},
        {MULTIPLY, E4M3, NDM_BF16, -INFINITY, 0x7FC0},
        {FLOOR, E4M3, E8M0, 511, 127},
        {FLOOR, E4M3, E8M0, 512, 128},
        {FLOOR, E5M2, E8M0, 1, 127 - 15},
        {FLOOR, NDM_I8, E8M0, 1, 127 - 6},
        {FLOOR, FP4, E8M0, 7.9F, 127},
        {FLOOR, FP4, E8M0, 0x1p-124F, 1},
        {FLOOR, FP4, E8M0, 0x1p-149F, 0},
        {FLOOR, FP4, E8M0, -0.0F, 0},
        {FLOOR, FP4, E8M0, NAN, 255},
        {FLOOR, FP4, NDM_F32, 0x1p-149F, 0x00800000},
        {FLOOR, FP4, E4M3, 1e6F, 0x7E},
        {CEIL, E4M3, E8M0, 448, 127},
        {CEIL, E4M3, E8M0, 0x1.c00002p8F, 128},
        {CEIL, E4M3, E8M0, 0x1.cp-119F, 0},
        {CEIL, E4M3, E8M0, 0x1.c8p-119F, 1}, /* the product is subnormal */
        {CEIL, E4M3, NDM_F32, 449, 0x40000000},
    };
    for (int k = 0; k < LENGTH(rows); k++) {
        ndm_scaling scaling = {
            {32}, NULL, optional(rows[k].g, NDM_F32), rows[k].rule, .least = rows[k].least};
        ndm_view *scales = own_array(NULL, rows[k].dtype, SHAPE(LONG / 32));
        OK(ndm_quantize(ctx,
                        own_array(NULL, rows[k].codes, SHAPE(elements_for(rows[k].codes, LONG))),
                        scales, filled(&rows[k].a, NDM_F32, LONG), &scaling, NULL));
        HOLDS(scales, repeated(&rows[k].bits, rows[k].dtype, LONG / 32));
    }
}
END_TEST

START_TEST(each_quotient_gives_its_code)
{
    static const struct {
        int32_t dtype;
        float x, s;
        uint8_t code;
        float zero, g;
        int32_t apply;
    } rows[] = {
        {E4M3, 34, 2, 0x58}, /* 17 goes to 16, and 19 to 20 */
        {E4M3, 38, 2, 0x5A},
        {E4M3, 1e9F, 1, 0x7E},
        {E4M3, -INFINITY, 1, 0xFE},
        {E4M3, -NAN, 1, 0x7F},
        {E4M3, -0x1p-10F, 1, 0x80},
        {E4M3, 0x1.8p-9F, 1, 0x02},
        {E4M3, -0.0F, 0, 0x80},
        {E4M3, 0, -1, 0x00},
        {E4M3, -0.0F, NAN, 0x80},
        {E4M3, 0x1p-149F, 0x1p-149F, 0x38},
        {E4M3, 0x1p-149F, 0x1p-149F, 0x7E, .apply = NDM_APPLY_RECIPROCAL},
        {E4M3, 24, 2, 0x44, .g = 4},
        {E4M3, 24, 2, 0x44, .g = 4, .apply = NDM_APPLY_RECIPROCAL},
        {E5M2, INFINITY, 1, 0x7B},
        {E5M2, INFINITY, INFINITY, 0x7E},
        {NDM_I8, 37.5F, 15, 2},
        {NDM_I8, 37.5F, 15, 3, .apply = NDM_APPLY_RECIPROCAL},
        {NDM_I8, -1000, 1, 0x80},
        {NDM_I8, 1, 0, 127},
        {NDM_I8, 0.5F, 1, 1, .zero = 1}, /* rounded before the zero is added */
        {NDM_I8, NAN, 1, 0, .zero = 7},
        {NDM_I8, 0, NAN, 7, .zero = 7},
        {NDM_U8, 3, 2, 130, .zero = 128},
        {NDM_U8, 1000, 2, 255, .zero = 128},
        {NDM_U8, -1000, 2, 0, .zero = 128},
        {NDM_U8, 1000, 1, 100, .zero = -900},
        {FP4, 0.25F, 1, 0x00},
        {FP4, -0.25F, 1, 0x88},
        {FP4, 0.75F, 1, 0x22},
        {FP4, 1.25F, 1, 0x22},
        {FP4, 1.75F, 1, 0x44},
        {FP4, 2.5F, 1, 0x44},
        {FP4, 3.5F, 1, 0x66},
        {FP4, 5, 1, 0x66},
        {FP4, -7, 1, 0xFF},
        {FP4, -NAN, 1, 0x00},
    };
    for (int k = 0; k < LENGTH(rows); k++) {
        int64_t elements = elements_for(rows[k].dtype, LONG);
        ndm_scaling scaling = {{32},
                               optional(rows[k].zero, NDM_I32),
                               optional(rows[k].g, NDM_F32),
                               NDM_SCALE_GIVEN,
                               rows[k].apply};
        ndm_view *codes = own_array(NULL, rows[k].dtype, SHAPE(elements));
        OK(ndm_quantize(ctx, codes, filled(&rows[k].s, NDM_F32, LONG / 32),
                        filled(&rows[k].x, NDM_F32, LONG), &scaling, NULL));
        HOLDS(codes, repeated(&rows[k].code, rows[k].dtype, elements));
    }
}
END_TEST

START_TEST(each_code_gives_its_value)
{
    static const struct {
        int32_t from;
        uint8_t code;
        float s;
        int32_t to;
        uint32_t bits;
        float zero, g;
        uint32_t flags;
    } rows[] = {
        {NDM_U8, 3, 2, NDM_F32, 0xC37A0000, .zero = 128},
        {NDM_U8, 3, 2, NDM_BF16, 0x40A0, .zero = 0.5F},
        {NDM_I8, 0xFD, 0.9F, NDM_I32, (uint32_t)-2},
        {FP4, 0xBB, 2, NDM_F16, 0xCA00, .g = 4},
        {FP4, 0x88, 2, NDM_F32, 0x80000000},
        {E8M0, 0, 1, NDM_F32, 0x00400000},
        {E8M0, 255, -1, NDM_BF16, 0x7FC0},
        {E4M3, 0xFF, 1, NDM_F16, 0x7E00},
        {E4M3, 0x00, -INFINITY, NDM_F32, 0x7FC00000},
        {E4M3, 0x01, 0x1p-140F, NDM_F32, 0x00000001},
        {E4M3, 0xFE, 2, E4M3, 0x7F},
        {E4M3, 0xFE, 2, E4M3, 0xFE, .flags = NDM_SATURATE},
        {E5M2, 0x7C, 1, NDM_F16, 0x7BFF, .flags = NDM_SATURATE},
        {E5M2, 0x7C, 1, NDM_F32, 0x7F800000, .flags = NDM_SATURATE},
        {E4M3, 0x70, 0x1p127F, NDM_F32, 0x43000000, .g = 0x1p-127F}, /* s * g comes first */
    };
    for (int k = 0; k < LENGTH(rows); k++) {
        ndm_scaling scaling = {{32}, optional(rows[k].zero, NDM_F32), optional(rows[k].g, NDM_F32)};
        ndm_view *values = own_array(NULL, rows[k].to, SHAPE(LONG));
        OK(ndm_dequantize(
            ctx, values, filled(&rows[k].code, rows[k].from, elements_for(rows[k].from, LONG)),
            filled(&rows[k].s, NDM_F32, LONG / 32), &scaling, &(ndm_options){rows[k].flags}));
        HOLDS(values, repeated(&rows[k].bits, rows[k].to, LONG));
    }
}
END_TEST

/* 6.6 / 6 is stored as 1.125, over which 5.6 is under the tie at 5. Over 1.1 it would be above. */
START_TEST(the_stored_scale_is_the_one_applied)
{
    ndm_view *codes = own_array(NULL, FP4, SHAPE(1)), *scale = own_array(NULL, E4M3, SHAPE(1));
    OK(ndm_quantize(ctx, codes, scale, own_array((float[]){6.6F, 5.6F}, NDM_F32, SHAPE(2)),
                    &(ndm_scaling){{2}}, NULL));
    HOLDS(scale, &(uint8_t){0x39});
    HOLDS(codes, &(uint8_t){0x67});
}
END_TEST

START_TEST(a_nan_or_an_infinity_clears_only_its_own_block)
{
    const float values[] = {-1, -NAN, -448, 1, INFINITY, -0.0F, -0.0F, 0};
    ndm_view *codes = own_array(NULL, E4M3, SHAPE(8)), *scales = own_array(NULL, NDM_F32, SHAPE(4));
    OK(ndm_quantize(ctx, codes, scales, own_array(values, NDM_F32, SHAPE(8)), &(ndm_scaling){{2}},
                    NULL));
    HOLDS(scales, ((uint32_t[]){0x7FC00000, 0x3F800000, 0x7FC00000, 0x00800000}));
    HOLDS(codes, ((uint8_t[]){0, 0, 0xFE, 0x38, 0, 0, 0x80, 0}));
}
END_TEST

/* Whole pieces of zeros, in a block that takes one pass and in one that takes two. */
START_TEST(a_nan_scale_clears_negative_zeros)
{
    for (int64_t count = 64; count <= 1 << 18; count <<= 12) {
        float *values = scratch(count * (int64_t)sizeof *values);
        for (int64_t k = 0; k < count; k++)
            values[k] = -0.0F;
        void *zeros = memset(scratch(count), 0, (size_t)count);
        ndm_view *codes = own_array(NULL, E4M3, SHAPE(count)),
                 *scale = own_array(NULL, NDM_F32, SHAPE(1));
        const ndm_scaling by_nan = {
            {count}, .least = 1, .tensor_scale = host_array(&(float){NAN}, NDM_F32, SHAPE(1))};
        OK(ndm_quantize(ctx, codes, scale, own_array(values, NDM_F32, SHAPE(count)), &by_nan,
                        NULL));
        HOLDS(codes, zeros);
        values[0] = INFINITY;
        OK(ndm_quantize(ctx, codes, scale, own_array(values, NDM_F32, SHAPE(count)),
                        &(ndm_scaling){{count}}, NULL));
        HOLDS(codes, zeros);
    }
}
END_TEST

START_TEST(scales_may_lack_any_of_their_extents_of_one)
{
    const int8_t codes[] = {1, 2, 3, 4};
    ndm_view *scales = own_array((float[]){10, 100}, NDM_F32, SHAPE(2, 1));
    ndm_view *values = own_array(NULL, NDM_F32, SHAPE(2, 1, 2));
    const ndm_scaling per_token = {{1, 1, NDM_WHOLE_AXIS},
                                   own_array((int8_t[]){1, 2}, NDM_I8, SHAPE(2, 1))};
    OK(ndm_dequantize(ctx, values, own_array(codes, NDM_I8, SHAPE(2, 1, 2)), scales, &per_token,
                      NULL));
    HOLDS(values, ((float[]){0, 10, 100, 200}));
}
END_TEST

START_TEST(last_blocks_may_be_short_on_every_axis)
{
    const int16_t values[] = {1, 2, 254, -127, 3, 4, 9, 381, -508};
    ndm_view *codes = own_array(NULL, NDM_I8, SHAPE(3, 3)),
             *back = own_array(NULL, NDM_I16, SHAPE(3, 3)),
             *scales = own_array(NULL, NDM_F32, SHAPE(2, 2));
    ndm_scaling scaling = {{2, 2}};
    OK(ndm_quantize(ctx, codes, scales, own_array(values, NDM_I16, SHAPE(3, 3)), &scaling, NULL));
    HOLDS(scales, ((float[]){1, 2, 3, 4}));
    HOLDS(codes, ((int8_t[]){1, 2, 127, -127, 3, 2, 3, 127, -127}));
    OK(ndm_dequantize(ctx, back, codes, scales, &scaling, NULL));
    HOLDS(back, values);
}
END_TEST

START_TEST(a_byte_of_fp4_may_span_two_blocks)
{
    const float values[] = {0.5F, -6, 3, 24, -4, 6};
    ndm_view *codes = own_array(NULL, FP4, SHAPE(3)), *scales = own_array(NULL, E8M0, SHAPE(2)),
             *back = own_array(NULL, NDM_F32, SHAPE(6));
    ndm_scaling scaling = {{3}, .rule = FLOOR};
    OK(ndm_quantize(ctx, codes, scales, own_array(values, NDM_F32, SHAPE(6)), &scaling, NULL));
    HOLDS(scales, ((uint8_t[]){127, 129}));
    HOLDS(codes, ((uint8_t[]){0xF1, 0x75, 0x3A}));
    OK(ndm_dequantize(ctx, back, codes, scales, &scaling, NULL));
    HOLDS(back, values);
}
END_TEST

START_TEST(a_block_that_spans_an_empty_axis_has_a_scale)
{
    ndm_view *scales = own_array(NULL, NDM_F32, SHAPE(2)),
             *values = own_array(NULL, NDM_BF16, SHAPE(2, 0)),
             *codes = own_array(NULL, E4M3, SHAPE(2, 0));
    OK(ndm_quantize(ctx, codes, scales, values, &(ndm_scaling){{1, NDM_WHOLE_AXIS}, .least = 896},
                    NULL));
    HOLDS(scales, ((float[]){2, 2}));
    OK(ndm_quantize(ctx, codes, scales, values, &(ndm_scaling){{1, 0}}, NULL));
    HOLDS(scales, ((float[]){0x1p-126F, 0x1p-126F}));
    OK(ndm_quantize(ctx, codes, own_array(NULL, NDM_F32, SHAPE(2, 0)), values,
                    &(ndm_scaling){{1, 32}}, NULL));
}
END_TEST

START_TEST(the_tensor_scale_is_the_largest_magnitude_over_2688)
{
    ndm_view *values = own_array((float[]){0, 7, -8064, -INFINITY}, NDM_F32, SHAPE(4)),
             *scale = own_array(NULL, NDM_F32, 0, NULL);
    const float scales[] = {0x1p-126F, 0x1p-126F, 1.0F / 384, 3, NAN};
    for (int count = 0; count < LENGTH(scales); count++) {
        OK(ndm_tensor_scale(ctx, scale, sliced(values, 0, 0, count, 1), NULL));
        HOLDS(scale, &scales[count]);
    }
}
END_TEST

START_TEST(dequantize_normalises_an_image)
{
    ndm_view planes,
        *pixels = own_array((uint8_t[]){10, 20, 30, 14, 16, 31}, NDM_U8, SHAPE(1, 2, 3));
    ndm_view *out = own_array(NULL, NDM_F32, SHAPE(3, 1, 2));
    ndm_scaling scaling = {{1, NDM_WHOLE_AXIS, NDM_WHOLE_AXIS},
                           own_array((float[]){12, 16.5F, 0}, NDM_F32, SHAPE(3))};
    OK(ndm_view_permute(&planes, pixels, (int32_t[]){2, 0, 1}));
    OK(ndm_dequantize(ctx, out, &planes, own_array((float[]){0.5F, 2, -1}, NDM_F32, SHAPE(3)),
                      &scaling, NULL));
    HOLDS(out, ((float[]){-1, 1, 7, -1, -30, -31}));
}
END_TEST

void scaled_tests(void)
{
    run_on_each_backend(each_rule_gives_its_scale);
    run_on_each_backend(each_quotient_gives_its_code);
    run_on_each_backend(each_code_gives_its_value);
    run_on_each_backend(the_stored_scale_is_the_one_applied);
    run_on_each_backend(a_nan_or_an_infinity_clears_only_its_own_block);
    run_on_each_backend(a_nan_scale_clears_negative_zeros);
    run_on_each_backend(scales_may_lack_any_of_their_extents_of_one);
    run_on_each_backend(last_blocks_may_be_short_on_every_axis);
    run_on_each_backend(a_byte_of_fp4_may_span_two_blocks);
    run_on_each_backend(a_block_that_spans_an_empty_axis_has_a_scale);
    run_on_each_backend(the_tensor_scale_is_the_largest_magnitude_over_2688);
    run_on_each_backend(dequantize_normalises_an_image);
}
