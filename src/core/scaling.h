/* The arithmetic of scaled casts that is the same for each value, for host and device code alike.
 * Floats are kept as bits wherever the host looks at them, since its floating-point mode is the
 * user's. */
#ifndef NDMI_SCALING_H
#define NDMI_SCALING_H

#include "src/core/dtype.h"
#include "src/core/layout.h"

#include <string.h>

/* The roles of a scaled cast's strides, after NDMI_DST and NDMI_SRC. */
enum { NDMI_SCALE = NDMI_INDEX, NDMI_ZERO = NDMI_POSITION };

/* Codes of e2m1, one in each byte. As f8e4m3, such a byte is the code's value over 64. */
enum { NDMI_LOOSE_E2M1 = NDM_F4E2M1X2 + 1 };

typedef enum ndmi_scale_action {
    NDMI_DEQUANTIZE,
    NDMI_QUANTIZE_GIVEN,
    NDMI_QUANTIZE,    /* computes the scales; with no dst, only those */
    NDMI_RAISE_MAXIMA /* each "scale", an f32, rises to its block's largest magnitude, as bits */
} ndmi_scale_action;

typedef struct ndmi_scaled_operand {
    char *data; /* NULL for an input that is one element, which `bits` then holds */
    uint64_t bits;
    int32_t dtype;
} ndmi_scaled_operand;

typedef struct ndmi_scaling {
    ndmi_scale_action action;
    ndmi_scaled_operand operand[NDMI_ROLES], tensor_scale;
    /* With f4e2m1x2, layouts count pairs of values. On the other side, the second value of a pair
     * lies `pair_stride` bytes after the first. */
    bool has_pairs;
    int64_t pair_stride;
    bool saturate;   /* when dequantizing */
    bool reciprocal; /* NDM_APPLY_RECIPROCAL */
    bool nan_clears; /* a NaN scale gives codes of zero bits */

    int32_t rule;
    float largest, inverse; /* M and 1 / M */
    int32_t least;          /* these three are the bits of an f32 */
    int32_t lowest_scale, highest_scale;
} ndmi_scaling;

/* Whether an operand has two elements for each pair that the layouts count. */
NDMI_INLINE bool ndmi_splits_pairs(const ndmi_scaling *s, int role)
{
    return s->has_pairs && role <= NDMI_SRC && s->operand[role].dtype != NDM_F4E2M1X2;
}

enum {
    NDMI_F32_ONE = 0x3F800000,
    NDMI_F32_EXPONENT = 0x7F800000,
    NDMI_F32_QUIET_NAN = 0x7FC00000,
    NDMI_LOWEST_E8M0 = 0x00400000 /* 2^-127 */
};

NDMI_INLINE float ndmi_as_f32(int32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

NDMI_INLINE int32_t ndmi_as_i32(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

NDMI_INLINE float ndmi_decode_e8m0(uint32_t byte)
{
    return ndmi_as_f32(byte == 0     ? NDMI_LOWEST_E8M0
                       : byte == 255 ? NDMI_F32_QUIET_NAN
                                     : (int32_t)byte << 23);
}

/* For a power of two within the format's range, or the quiet NaN. */
NDMI_INLINE uint32_t ndmi_encode_e8m0(float scale) { return (uint32_t)ndmi_as_i32(scale) >> 23; }

/* A block's scale before the cast to its dtype, from the bits of its largest magnitude. */
NDMI_INLINE float ndmi_scale_of(const ndmi_scaling *s, int32_t maximum, float tensor_scale)
{
    int32_t a = maximum > s->least ? maximum : s->least, bits = 0;
    bool is_nan = a >= NDMI_F32_EXPONENT;
    if (s->rule == NDM_SCALE_FLOOR) {
        bits = (a & NDMI_F32_EXPONENT) -
               ((ndmi_as_i32(s->largest) & NDMI_F32_EXPONENT) - NDMI_F32_ONE);
    } else if (s->rule == NDM_SCALE_CEIL) {
        uint32_t exact = (uint32_t)ndmi_as_i32(ndmi_as_f32(a) * s->inverse);
        bits = exact > NDMI_LOWEST_E8M0 ? (int32_t)((exact + 0x7FFFFF) & NDMI_F32_EXPONENT) : 0;
    } else if (a > 0) {
        float scale =
            s->rule == NDM_SCALE_DIVIDE ? ndmi_as_f32(a) / s->largest : ndmi_as_f32(a) * s->inverse;
        if (tensor_scale != 1)
            scale /= tensor_scale;
        is_nan |= scale != scale;
        bits = ndmi_as_i32(scale);
    }
    bits = bits > s->lowest_scale ? bits : s->lowest_scale;
    bits = bits < s->highest_scale ? bits : s->highest_scale;
    return ndmi_as_f32(is_nan ? NDMI_F32_QUIET_NAN : bits);
}

#endif
