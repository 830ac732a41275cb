/* The arithmetic of sums, on bits. */
#ifndef NDMI_CPU_SUM_H
#define NDMI_CPU_SUM_H

#include "kernels/cpu/convert.h"

/* In an accumulator's dtype, or one part of it. Bits above its width mean nothing. */
NDMI_INLINE uint64_t add_bits(int32_t dtype, uint64_t a, uint64_t b)
{
    switch (dtype) {
    case NDM_BOOL: return (a | b) != 0;
    case NDM_F32: return bits_of_f32(f32_of((uint32_t)a) + f32_of((uint32_t)b));
    case NDM_F64: return bits_of_f64(f64_of(a) + f64_of(b));
    default: return a + b;
    }
}

/* Expands LOOP with a constant dtype that adds as this one does. */
#define FOR_ADDEND(dtype, LOOP)           \
    switch (dtype) {                      \
    case NDM_BOOL: LOOP(NDM_BOOL); break; \
    case NDM_I8:                          \
    case NDM_U8: LOOP(NDM_U8); break;     \
    case NDM_I16:                         \
    case NDM_U16: LOOP(NDM_U16); break;   \
    case NDM_I32:                         \
    case NDM_U32: LOOP(NDM_U32); break;   \
    case NDM_F32: LOOP(NDM_F32); break;   \
    case NDM_F64: LOOP(NDM_F64); break;   \
    default: LOOP(NDM_U64);               \
    }

/* A NaN stays one whatever is added, so settling each sum gives what settling the last would. */
NDMI_INLINE void add_and_settle(int32_t dtype, char *restrict sums, const char *restrict terms,
                                int64_t count)
{
    int width = ndmi_width(dtype);
    for (int64_t k = 0; k < count; k++) {
        uint64_t sum = add_bits(dtype, load_bits(sums + k * width, width),
                                load_bits(terms + k * width, width));
        bool nan = dtype == NDM_F32 ? __builtin_isnan(f32_of((uint32_t)sum))
                                    : dtype == NDM_F64 && __builtin_isnan(f64_of(sum));
        /* One scalar is faster with a branch, and a vector needs there to be none. */
        if (__builtin_constant_p(count)) {
            store_bits(sums + k * width, width, sum);
            if (__builtin_expect(nan, false)) {
                __asm__("" ::: "memory");
                store_bits(sums + k * width, width, dtype == NDM_F32 ? F32_NAN : F64_NAN);
            }
        } else if (dtype == NDM_F32) {
            store_bits(sums + k * width, width, nan ? F32_NAN : (uint32_t)sum);
        } else {
            store_bits(sums + k * width, width, nan ? F64_NAN : sum);
        }
    }
}

#endif
