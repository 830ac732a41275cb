/* The arithmetic of scaled casts on values in the cache. Choices are made on bits, so that the
 * loops become vectors. */
#ifndef NDMI_CPU_SCALED_VALUES_H
#define NDMI_CPU_SCALED_VALUES_H

#include "kernels/cpu/common/convert.h"
#include "src/core/scaling.h"

#define WHOLE_NUMBERS 0x1p23F /* from here to its double, the floats are the integers */

NDMI_INLINE uint32_t choose(bool first, uint32_t a, uint32_t b)
{
    return b ^ ((a ^ b) & (0 - (uint32_t)first));
}

NDMI_INLINE int32_t magnitude_of(float value) { return (int32_t)(bits_of_f32(value) & ~F32_SIGN); }

NDMI_INLINE int32_t raise_maximum(int32_t maximum, const float *values, int count)
{
    for (int k = 0; k < count; k++)
        maximum = magnitude_of(values[k]) > maximum ? magnitude_of(values[k]) : maximum;
    return maximum;
}

NDMI_INLINE void apply_factor(float *values, int count, float factor, bool multiplies)
{
    for (int k = 0; k < count; k++) {
        float x = values[k], quotient = multiplies ? x * factor : x / factor;
        uint32_t bits =
            choose(magnitude_of(quotient) > NDMI_F32_EXPONENT, F32_NAN, bits_of_f32(quotient));
        values[k] = f32_of(choose(magnitude_of(x) == 0, bits_of_f32(x), bits));
    }
}

NDMI_INLINE void round_and_add(float *values, int count, float zero)
{
    for (int k = 0; k < count; k++) {
        uint32_t bits = bits_of_f32(values[k]);
        float whole = (f32_of(bits & ~F32_SIGN) + WHOLE_NUMBERS) - WHOLE_NUMBERS;
        bits = choose(magnitude_of(values[k]) < magnitude_of(WHOLE_NUMBERS),
                      bits_of_f32(whole) | (bits & F32_SIGN), bits);
        values[k] = f32_of(bits) + zero;
    }
}

/* Counts the midpoints between codes that a magnitude passes. A tie goes to the even code. */
NDMI_INLINE uint32_t encode_e2m1(float value)
{
    int32_t m = magnitude_of(value);
    int code = (m > magnitude_of(0.25F)) + (m >= magnitude_of(0.75F)) + (m > magnitude_of(1.25F)) +
               (m >= magnitude_of(1.75F)) + (m > magnitude_of(2.5F)) + (m >= magnitude_of(3.5F)) +
               (m > magnitude_of(5));
    return choose(m > NDMI_F32_EXPONENT, 0, (uint32_t)code | (bits_of_f32(value) >> 28 & 8));
}

NDMI_INLINE float decode_e2m1(uint32_t nibble)
{
    uint32_t code = nibble & 7, half = bits_of_f32(0.5F);
    return f32_of(choose(code > 1, half + (code << 22), choose(code == 1, half, 0)) | (nibble & 8)
                                                                                          << 28);
}

/* For the dtypes that have no casts. `count` is that of the bytes. */
static void encode(int32_t dtype, uint8_t *restrict bytes, const float *restrict values, int count)
{
    for (int k = 0; dtype == NDM_F8E8M0 && k < count; k++)
        bytes[k] = (uint8_t)ndmi_encode_e8m0(values[k]);
    for (int64_t k = 0; dtype == NDM_F4E2M1X2 && k < count; k++)
        bytes[k] = (uint8_t)(encode_e2m1(values[2 * k]) | encode_e2m1(values[2 * k + 1]) << 4);
    for (int k = 0; dtype == NDMI_LOOSE_E2M1 && k < count; k++)
        bytes[k] = (uint8_t)((encode_e2m1(values[k]) & 8) << 4 | (encode_e2m1(values[k]) & 7) << 2);
}

static void decode(int32_t dtype, float *restrict values, const uint8_t *restrict bytes, int count)
{
    for (int k = 0; dtype == NDM_F8E8M0 && k < count; k++)
        values[k] = ndmi_decode_e8m0(bytes[k]);
    for (int64_t k = 0; dtype == NDM_F4E2M1X2 && k < count; k++) {
        values[2 * k] = decode_e2m1(bytes[k]);
        values[2 * k + 1] = decode_e2m1((uint32_t)bytes[k] >> 4);
    }
}

#endif
