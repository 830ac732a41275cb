/* ndm_quantize, ndm_dequantize and ndm_tensor_scale as plain loops. */
#include "tools/verify/oracle/scaled.h"

#include <math.h>
#include <string.h>

enum { E8M0_BIAS = 127, E8M0_NAN = 255, E2M1_SIGN = 8, NVFP4_RANGE = 6 * 448 };

static const float e2m1_magnitudes[E2M1_SIGN] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6};

static double power_of_two(int exponent)
{
    double power = 0;
    memcpy(&power, &(uint64_t){(uint64_t)(exponent + 1023) << 52}, sizeof power);
    return power;
}

/* floor(log2 x). As a double, no positive f32 is subnormal. */
static int exponent_of(float x) { return (int)(read_bits(&(double){x}, 8) >> 52) - 1023; }

float oracle_load(int32_t dtype, const void *element)
{
    float value = 0;
    if (dtype == NDM_F8E8M0) {
        int byte = *(const uint8_t *)element;
        return byte == E8M0_NAN ? NAN : (float)power_of_two(byte - E8M0_BIAS);
    }
    oracle_cast(NDM_F32, &value, dtype, element, false);
    return value;
}

float oracle_code_value(int32_t dtype, unsigned bits)
{
    if (dtype != NDM_F4E2M1X2)
        return oracle_load(dtype, &(uint8_t){(uint8_t)bits});
    float magnitude = e2m1_magnitudes[bits % E2M1_SIGN];
    return bits & E2M1_SIGN ? -magnitude : magnitude;
}

float oracle_largest_code(int32_t dtype)
{
    return dtype == NDM_F8E4M3   ? 448.0F
           : dtype == NDM_F8E5M2 ? 57344.0F
           : dtype == NDM_I8     ? 127.0F
                                 : 6.0F;
}

float oracle_tensor_scale_of(const op_call *call)
{
    return call->has_tensor_scale ? oracle_load(NDM_F32, call->view[TENSOR_SCALE].data) : 1;
}

/* Every NaN becomes the positive quiet one, also that of an overflow into f8e4m3. */
static void store_result(int32_t dtype, void *element, float result, bool saturate)
{
    uint32_t bits = isnan(result) ? 0x7FC00000 : (uint32_t)read_bits(&result, sizeof result);
    oracle_cast(dtype, element, NDM_F32, &bits, saturate);
    if (dtype == NDM_F8E4M3 && *(uint8_t *)element == 0xFF)
        *(uint8_t *)element = 0x7F;
}

/* Holds a scale to its dtype's normal range. Only powers of two come here for f8e8m0. */
static void store_held(int32_t dtype, void *scale, float wanted)
{
    if (dtype == NDM_F8E8M0) {
        int byte = isnan(wanted) ? E8M0_NAN : wanted > 0 ? exponent_of(wanted) + E8M0_BIAS : 0;
        *(uint8_t *)scale = (uint8_t)byte;
        return;
    }
    double least = power_of_two(2 - (1 << (facts_of(dtype)->exponent_bits - 1)));
    if (isnan(wanted))
        store_result(dtype, scale, wanted, false);
    else
        oracle_cast(dtype, scale, NDM_F64, &(double){wanted < least ? least : wanted}, true);
}

static float held_power_of_two(int exponent)
{
    return (float)power_of_two(exponent < -127 ? -127 : exponent > 127 ? 127 : exponent);
}

/* Before it is cast and held: 0 stands for the least allowed. */
static float scale_by_rule(int32_t rule, float a, float largest_code, float g)
{
    if (!isfinite(a))
        return NAN;
    if (a == 0)
        return 0;
    if (rule == NDM_SCALE_DIVIDE)
        return a / largest_code / g;
    if (rule == NDM_SCALE_FLOOR)
        return held_power_of_two(exponent_of(a) - exponent_of(largest_code));
    float product = a * (1 / largest_code);
    if (rule == NDM_SCALE_MULTIPLY)
        return product / g;
    return held_power_of_two(exponent_of(product) + (product > power_of_two(exponent_of(product))));
}

/* A NaN stays. */
static float raise_peak(float peak, float x)
{
    return isnan(x) || fabsf(x) > peak ? fabsf(x) : peak;
}

void oracle_store_scale(const op_call *call, void *scale, float peak)
{
    store_held(call->view[SCALES].dtype, scale,
               scale_by_rule(call->scaling.rule, raise_peak(peak, call->scaling.least),
                             oracle_largest_code(call->view[DST].dtype),
                             oracle_tensor_scale_of(call)));
}

static float nearest_integer(float x)
{
    if (fabsf(x) >= 0x1p23F)
        return x;
    int32_t whole = (int32_t)fabsf(x);
    float rest = fabsf(x) - (float)whole;
    whole += rest > 0.5F || (rest == 0.5F && whole % 2 == 1);
    return (float)(x < 0 ? -whole : whole);
}

static uint8_t nearest_e2m1(float x)
{
    int code = 0;
    for (; code < E2M1_SIGN - 1; code++) {
        float middle = (e2m1_magnitudes[code] + e2m1_magnitudes[code + 1]) / 2;
        if (fabsf(x) < middle || (fabsf(x) == middle && code % 2 == 0))
            break;
    }
    return (uint8_t)(signbit(x) ? code + E2M1_SIGN : code);
}

static uint8_t code_of(int32_t dtype, float quotient, float zero)
{
    uint8_t code = 0;
    if (dtype == NDM_F8E4M3 || dtype == NDM_F8E5M2)
        store_result(dtype, &code, quotient, true);
    else if (isnan(quotient))
        code = 0;
    else if (dtype == NDM_F4E2M1X2)
        code = nearest_e2m1(quotient);
    else
        store_result(dtype, &code, nearest_integer(quotient) + zero, true);
    return code;
}

static float source_value(const block_walk *b)
{
    int32_t dtype = b->call->view[SCALED_SRC].dtype;
    value_site site = site_of_value(b, SCALED_SRC);
    return dtype == NDM_F4E2M1X2 ? oracle_code_value(dtype, *(uint8_t *)site.element >> site.shift)
                                 : oracle_load(dtype, site.element);
}

static float value_of_block(const block_walk *b, int operand)
{
    return op_omits(b->call, operand)
               ? 0
               : oracle_load(b->call->view[operand].dtype, element_of_block(b, operand));
}

static void quantize_block(block_walk *b, int64_t count)
{
    const op_call *call = b->call;
    int32_t dtype = call->view[DST].dtype;
    if (op_computes_scales(call)) {
        float peak = 0;
        for (int64_t k = 0; k < count; k++, box_step(&b->inside))
            peak = raise_peak(peak, source_value(b));
        oracle_store_scale(call, element_of_block(b, SCALES), peak);
    }
    float s = value_of_block(b, SCALES), zero = value_of_block(b, ZERO);
    float g = oracle_tensor_scale_of(call);
    for (int64_t k = 0; k < count; k++, box_step(&b->inside)) {
        float x = source_value(b), quotient = x;
        if (x != 0)
            quotient = call->scaling.apply == NDM_APPLY_DIVIDE ? x / (s * g) : x * (1 / g / s);
        int code = op_computes_scales(call) && isnan(s) ? 0 : code_of(dtype, quotient, zero);
        value_site site = site_of_value(b, DST);
        int kept = dtype == NDM_F4E2M1X2 ? *(uint8_t *)site.element & 0xF0 >> site.shift : 0;
        *(uint8_t *)site.element = (uint8_t)(kept | code << site.shift);
    }
}

static void dequantize_block(block_walk *b, int64_t count)
{
    const op_call *call = b->call;
    float factor = value_of_block(b, SCALES) * oracle_tensor_scale_of(call);
    float zero = value_of_block(b, ZERO);
    for (int64_t k = 0; k < count; k++, box_step(&b->inside))
        store_result(call->view[DST].dtype, site_of_value(b, DST).element,
                     (source_value(b) - zero) * factor, (call->options.flags & NDM_SATURATE) != 0);
}

static void find_tensor_scale(const ndm_view *dst, const ndm_view *src)
{
    float peak = 0;
    box b = box_of(src);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
        peak = raise_peak(peak, oracle_load(src->dtype, element_at(src, b.at, b.rank)));
    store_held(NDM_F32, dst->data, scale_by_rule(NDM_SCALE_DIVIDE, peak, NVFP4_RANGE, 1));
}

void oracle_scaled_cast(const op_call *call)
{
    if (call->kind == OP_TENSOR_SCALE) {
        find_tensor_scale(&call->view[DST], &call->view[SRC]);
        return;
    }
    block_walk b = blocks_of(call);
    for (int64_t left = box_count(&b.grid); left > 0; left--, box_step(&b.grid))
        (call->kind == OP_QUANTIZE ? quantize_block : dequantize_block)(&b, enter_block(&b));
}
