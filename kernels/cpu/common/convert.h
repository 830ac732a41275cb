/* One scalar's cast, on bits. With constant dtypes each function folds to a few instructions.
 * Assumes the default floating-point mode, which backends/cpu/parallel.c sets. */
#ifndef NDMI_CPU_CONVERT_H
#define NDMI_CPU_CONVERT_H

#include "src/core/arith.h"
#include "src/core/dtype.h"
#include "src/core/exact.h"

#include <string.h>

#define F32_SIGN UINT32_C(0x80000000)
#define F32_INFINITY UINT32_C(0x7F800000)
#define F32_NAN UINT32_C(0x7FC00000)
#define F64_SIGN UINT64_C(0x8000000000000000)
#define F64_INFINITY UINT64_C(0x7FF0000000000000)
#define F64_NAN UINT64_C(0x7FF8000000000000)

typedef union {
    float value;
    uint32_t bits;
} f32_pun;
typedef union {
    double value;
    uint64_t bits;
} f64_pun;

NDMI_INLINE float f32_of(uint32_t bits) { return (f32_pun){.bits = bits}.value; }
NDMI_INLINE uint32_t bits_of_f32(float value) { return (f32_pun){.value = value}.bits; }
NDMI_INLINE double f64_of(uint64_t bits) { return (f64_pun){.bits = bits}.value; }
NDMI_INLINE uint64_t bits_of_f64(double value) { return (f64_pun){.value = value}.bits; }

/* Host data may have any alignment, hence memcpy. */
NDMI_INLINE uint64_t load_bits(const char *address, int width)
{
    uint8_t u8 = 0;
    uint16_t u16 = 0;
    uint32_t u32 = 0;
    uint64_t u64 = 0;
    switch (width) {
    case 1: memcpy(&u8, address, 1); return u8;
    case 2: memcpy(&u16, address, 2); return u16;
    case 4: memcpy(&u32, address, 4); return u32;
    default: memcpy(&u64, address, 8); return u64;
    }
}

NDMI_INLINE void store_bits(char *address, int width, uint64_t bits)
{
    switch (width) {
    case 1: memcpy(address, &(uint8_t){(uint8_t)bits}, 1); break;
    case 2: memcpy(address, &(uint16_t){(uint16_t)bits}, 2); break;
    case 4: memcpy(address, &(uint32_t){(uint32_t)bits}, 4); break;
    default: memcpy(address, &bits, 8);
    }
}

/* A bool's or an integer's value, sign-extended if its dtype is signed. */
NDMI_INLINE uint64_t integer_value(int32_t dtype, uint64_t bits)
{
    switch (dtype) {
    case NDM_BOOL: return bits != 0;
    case NDM_I8: return (uint64_t)(int64_t)(int8_t)bits;
    case NDM_I16: return (uint64_t)(int64_t)(int16_t)bits;
    case NDM_I32: return (uint64_t)(int64_t)(int32_t)bits;
    default: return bits;
    }
}

NDMI_INLINE uint64_t load_integer(const char *address, int32_t dtype)
{
    return integer_value(dtype, load_bits(address, ndmi_width(dtype)));
}

NDMI_INLINE uint64_t largest_integer(int32_t dtype)
{
    return UINT64_MAX >> (64 - 8 * ndmi_width(dtype) + ndmi_is_signed(dtype));
}

NDMI_INLINE int64_t least_integer(int32_t dtype)
{
    return ndmi_is_signed(dtype) ? -(int64_t)largest_integer(dtype) - 1 : 0;
}

/* A float narrower than f32. Codes are without the sign; the one after `largest` is what an
 * overflow gives. */
typedef struct narrow_format {
    int mantissa_bits, bias;
    uint32_t largest, nan;
} narrow_format;

NDMI_INLINE narrow_format format_of(int32_t dtype)
{
    switch (dtype) {
    case NDM_F8E4M3: return (narrow_format){3, 7, 0x7E, 0x7F};
    case NDM_F8E5M2: return (narrow_format){2, 15, 0x7B, 0x7E};
    case NDM_F16: return (narrow_format){10, 15, 0x7BFF, 0x7E00};
    default: return (narrow_format){7, 127, 0x7F7F, 0x7FC0};
    }
}

NDMI_INLINE float power_of_two(int exponent) { return f32_of((uint32_t)(exponent + 127) << 23); }

NDMI_INLINE uint32_t widen_to_f32(int32_t from, uint32_t bits)
{
    if (from == NDM_BF16)
        return bits << 16;
    narrow_format format = format_of(from);
    uint32_t aligned = bits << (32 - 8 * ndmi_width(from));
    uint32_t code = (aligned & ~F32_SIGN) >> (32 - 8 * ndmi_width(from));
    uint32_t normal = (code << (23 - format.mantissa_bits)) + ((uint32_t)(127 - format.bias) << 23);
    uint32_t subnormal =
        bits_of_f32((float)(int32_t)code * power_of_two(1 - format.bias - format.mantissa_bits));
    uint32_t special = code == format.largest + 1 && from != NDM_F8E4M3 ? F32_INFINITY : F32_NAN;
    uint32_t finite = code >> format.mantissa_bits ? normal : subnormal;
    return (aligned & F32_SIGN) | (code > format.largest ? special : finite);
}

NDMI_INLINE uint32_t narrow_from_f32(int32_t to, uint32_t bits, bool saturate)
{
    narrow_format format = format_of(to);
    int dropped = 23 - format.mantissa_bits;
    uint32_t magnitude = bits & ~F32_SIGN, rebias = (uint32_t)(127 - format.bias) << 23;
    uint32_t code =
        (magnitude - rebias + (1U << (dropped - 1)) - 1 + ((magnitude >> dropped) & 1)) >> dropped;
    if (to != NDM_BF16) {
        /* Adding a number whose last bit is worth one subnormal step lets the FPU do the rounding.
         */
        float anchor = power_of_two(1 - format.bias + dropped);
        uint32_t subnormal = bits_of_f32(f32_of(magnitude) + anchor) - bits_of_f32(anchor);
        code = magnitude < rebias + (1U << 23) ? subnormal : code;
    }
    uint32_t limit = format.largest + !saturate;
    code = code > limit ? limit : code;
    code = magnitude > F32_INFINITY ? format.nan : code;
    return code | (bits & F32_SIGN) >> (32 - 8 * ndmi_width(to));
}

/* Rounding to odd (truncate, and set the last bit if that lost anything) keeps enough for a second
 * rounding, to a narrower format, to give what a single one would. */
NDMI_INLINE uint32_t f64_to_f32(uint64_t bits, bool to_odd)
{
    double magnitude = f64_of(bits & ~F64_SIGN);
    float nearest = (float)magnitude;
    uint32_t result = bits_of_f32(nearest);
    if (to_odd)
        result = (result - ((double)nearest > magnitude)) | ((double)nearest != magnitude);
    return (result & ~F32_SIGN) | ((uint32_t)(bits >> 32) & F32_SIGN);
}

NDMI_INLINE uint32_t integer_to_f32(int32_t from, uint64_t value, bool to_odd)
{
    if (ndmi_width(from) <= 2)
        return bits_of_f32((float)(int32_t)value);
    if (!to_odd)
        return bits_of_f32(from == NDM_U64 ? (float)value : (float)(int64_t)value);
    if (from == NDM_I32)
        return f64_to_f32(bits_of_f64((double)(int32_t)value), true);
    bool negative = ndmi_is_signed(from) && (int64_t)value < 0;
    uint64_t magnitude = negative ? 0 - value : value;
    uint64_t lost = (UINT64_C(1) << ndmi_bit_length(magnitude >> 24)) - 1;
    magnitude = (magnitude | ((magnitude & lost) + lost)) & ~lost;
    return bits_of_f32((float)magnitude) | (negative ? F32_SIGN : 0);
}

NDMI_INLINE uint32_t to_f32(int32_t from, uint64_t bits, bool to_odd)
{
    if (!ndmi_is_float(from))
        return integer_to_f32(from, integer_value(from, bits), to_odd);
    if (from == NDM_F64)
        return f64_to_f32(bits, to_odd);
    return from == NDM_F32 ? (uint32_t)bits : widen_to_f32(from, (uint32_t)bits);
}

NDMI_INLINE uint64_t to_f64(int32_t from, uint64_t bits)
{
    if (from == NDM_F64)
        return bits;
    if (from == NDM_U64)
        return bits_of_f64((double)bits);
    if (!ndmi_is_float(from))
        return bits_of_f64((double)(int64_t)integer_value(from, bits));
    uint32_t single = to_f32(from, bits, false);
    return bits_of_f64((double)f32_of(single & ~F32_SIGN)) | (uint64_t)(single & F32_SIGN) << 32;
}

/* Drops a NaN's payload, and brings an infinity down if saturating. */
NDMI_INLINE uint32_t settle_f32(uint32_t bits, bool saturate)
{
    uint32_t magnitude = bits & ~F32_SIGN, limit = F32_INFINITY - saturate;
    uint32_t limited = magnitude > limit ? limit : magnitude;
    return (bits & F32_SIGN) | (magnitude > F32_INFINITY ? F32_NAN : limited);
}

NDMI_INLINE uint64_t settle_f64(uint64_t bits, bool saturate)
{
    uint64_t magnitude = bits & ~F64_SIGN, limit = F64_INFINITY - saturate;
    uint64_t limited = magnitude > limit ? limit : magnitude;
    return (bits & F64_SIGN) | (magnitude > F64_INFINITY ? F64_NAN : limited);
}

/* Some processors give every NaN the same bits when they convert it. */
NDMI_INLINE uint64_t widen_settled(uint32_t bits)
{
#if defined(__x86_64__) || defined(__aarch64__)
    return bits_of_f64((double)f32_of(bits));
#else
    return settle_f64(to_f64(NDM_F32, bits), false);
#endif
}

NDMI_INLINE uint64_t float_to_integer(int32_t to, double value)
{
    /* The largest 64-bit values round up as doubles, to just where the range ends. */
    if (value >= (double)largest_integer(to))
        return largest_integer(to);
    if (value > (double)least_integer(to))
        return to == NDM_U64 ? (uint64_t)value : (uint64_t)(int64_t)value;
    return value != value ? 0 : (uint64_t)least_integer(to);
}

/* For integers of up to 16 bits, whose ends an f32 holds exactly. It has no branch, so it can be
 * made a vector. */
NDMI_INLINE uint64_t f32_to_small_integer(int32_t to, uint32_t bits)
{
    uint32_t magnitude = bits & ~F32_SIGN, most = bits_of_f32(1 << 16);
    uint32_t limited = magnitude > F32_INFINITY ? 0 : magnitude > most ? most : magnitude;
    int32_t value = (int32_t)f32_of((bits & F32_SIGN) | limited);
    value = value < (int32_t)least_integer(to) ? (int32_t)least_integer(to) : value;
    return (uint32_t)(value > (int32_t)largest_integer(to) ? (int32_t)largest_integer(to) : value);
}

NDMI_INLINE uint64_t clamp_integer(int32_t from, int32_t to, uint64_t value)
{
    if (ndmi_is_signed(from) && (int64_t)value < 0)
        return (uint64_t)ndmi_max((int64_t)value, least_integer(to));
    return value > largest_integer(to) ? largest_integer(to) : value;
}

/* Neither dtype is complex. Bits above the result's width mean nothing. */
NDMI_INLINE uint64_t convert_scalar(int32_t from, int32_t to, uint64_t bits, bool saturate)
{
    if (from == to)
        return bits;
    if (to == NDM_BOOL && ndmi_width(from) <= 4) /* in lanes no wider than they must be */
        return ((uint32_t)bits &
                (UINT32_MAX >> (32 - 8 * ndmi_width(from) + ndmi_is_float(from)))) != 0;
    if (to == NDM_BOOL)
        return bits << (64 - 8 * ndmi_width(from) + ndmi_is_float(from)) != 0;
    if (to == NDM_F64 && ndmi_is_float(from) && !saturate)
        return widen_settled(settle_f32(to_f32(from, bits, false), false));
    if (to == NDM_F64)
        return ndmi_is_float(from) ? settle_f64(to_f64(from, bits), saturate) : to_f64(from, bits);
    if (to == NDM_F32)
        return ndmi_is_float(from) ? settle_f32(to_f32(from, bits, false), saturate)
                                   : to_f32(from, bits, false);
    if (ndmi_is_float(to))
        return narrow_from_f32(to, to_f32(from, bits, true), saturate);
    if (ndmi_is_float(from) && from != NDM_F64 && ndmi_width(to) <= 2)
        return f32_to_small_integer(to, to_f32(from, bits, false));
    if (ndmi_is_float(from))
        return float_to_integer(to, f64_of(to_f64(from, bits)));
    uint64_t value = integer_value(from, bits);
    return saturate ? clamp_integer(from, to, value) : value;
}

#endif
