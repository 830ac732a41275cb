/* The arithmetic of reductions, on bits. */
#ifndef NDMI_CPU_REDUCE_H
#define NDMI_CPU_REDUCE_H

#include "kernels/cpu/common/convert.h"

/* Integers rise with their keys. */
NDMI_INLINE int64_t order_key(int32_t dtype, uint64_t bits)
{
    int64_t key = (int64_t)(bits << (64 - 8 * ndmi_width(dtype)));
    return ndmi_is_signed(dtype) ? key : key ^ INT64_MIN;
}

/* The processor's min and max give their second operand for a NaN and for zeros of either sign.
 * Taken both ways round, they rank -0 below +0, and they need no branch. */
NDMI_INLINE uint32_t extreme_f32(bool least, float a, float b)
{
    uint32_t one = bits_of_f32((least ? a < b : a > b) ? a : b);
    uint32_t other = bits_of_f32((least ? b < a : b > a) ? b : a);
    return (least ? one | other : one & other) | (-(uint32_t)__builtin_isunordered(a, b) & F32_NAN);
}

NDMI_INLINE uint64_t extreme_f64(bool least, double a, double b)
{
    uint64_t one = bits_of_f64((least ? a < b : a > b) ? a : b);
    uint64_t other = bits_of_f64((least ? b < a : b > a) ? b : a);
    return (least ? one | other : one & other) | (-(uint64_t)__builtin_isunordered(a, b) & F64_NAN);
}

NDMI_INLINE bool is_nan(int32_t dtype, uint64_t bits)
{
    return dtype == NDM_F32 ? __builtin_isnan(f32_of((uint32_t)bits))
                            : dtype == NDM_F64 && __builtin_isnan(f64_of(bits));
}

/* In an accumulator's dtype, or one part of it. Bits above its width mean nothing. */
NDMI_INLINE uint64_t reduce_bits(int32_t reduction, int32_t dtype, uint64_t a, uint64_t b)
{
    bool sum = reduction == NDM_SUM;
    if (dtype == NDM_BOOL)
        return sum || reduction == NDM_MAX ? (a | b) != 0 : a != 0 && b != 0;
    if (reduction == NDM_MIN || reduction == NDM_MAX) {
        bool least = reduction == NDM_MIN;
        if (dtype == NDM_F32)
            return extreme_f32(least, f32_of((uint32_t)a), f32_of((uint32_t)b));
        if (dtype == NDM_F64)
            return extreme_f64(least, f64_of(a), f64_of(b));
        return (order_key(dtype, b) < order_key(dtype, a)) == least ? b : a;
    }
    if (dtype == NDM_F32)
        return bits_of_f32(sum ? f32_of((uint32_t)a) + f32_of((uint32_t)b)
                               : f32_of((uint32_t)a) * f32_of((uint32_t)b));
    if (dtype == NDM_F64)
        return bits_of_f64(sum ? f64_of(a) + f64_of(b) : f64_of(a) * f64_of(b));
    return sum ? a + b : a * b;
}

/* These expand LOOP(reduction, dtype) with a constant dtype that reduces as the given one does. */
#define FOR_ARITHMETIC(reduction, dtype, LOOP)       \
    switch (dtype) {                                 \
    case NDM_BOOL: LOOP(reduction, NDM_BOOL); break; \
    case NDM_I8:                                     \
    case NDM_U8: LOOP(reduction, NDM_U8); break;     \
    case NDM_I16:                                    \
    case NDM_U16: LOOP(reduction, NDM_U16); break;   \
    case NDM_I32:                                    \
    case NDM_U32: LOOP(reduction, NDM_U32); break;   \
    case NDM_F32: LOOP(reduction, NDM_F32); break;   \
    case NDM_F64: LOOP(reduction, NDM_F64); break;   \
    default: LOOP(reduction, NDM_U64);               \
    }

#define FOR_COMPARISON(reduction, dtype, LOOP)      \
    switch (dtype) {                                \
    case NDM_I8: LOOP(reduction, NDM_I8); break;    \
    case NDM_I16: LOOP(reduction, NDM_I16); break;  \
    case NDM_I32: LOOP(reduction, NDM_I32); break;  \
    case NDM_I64: LOOP(reduction, NDM_I64); break;  \
    default: FOR_ARITHMETIC(reduction, dtype, LOOP) \
    }

/* The same with a constant reduction too, other than a sum. */
#define FOR_OTHER_REDUCTION(reduction, dtype, LOOP) \
    if ((reduction) == NDM_PROD) {                  \
        FOR_ARITHMETIC(NDM_PROD, dtype, LOOP)       \
    } else if ((reduction) == NDM_MIN) {            \
        FOR_COMPARISON(NDM_MIN, dtype, LOOP)        \
    } else {                                        \
        FOR_COMPARISON(NDM_MAX, dtype, LOOP)        \
    }

/* A NaN stays one whatever is combined with it, so settling each result gives what settling the
 * last would. */
NDMI_INLINE void reduce_and_settle(int32_t reduction, int32_t dtype, char *restrict sums,
                                   const char *restrict terms, int64_t count)
{
    int width = ndmi_width(dtype);
    for (int64_t k = 0; k < count; k++) {
        uint64_t sum = reduce_bits(reduction, dtype, load_bits(sums + k * width, width),
                                   load_bits(terms + k * width, width));
        bool nan = is_nan(dtype, sum);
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
