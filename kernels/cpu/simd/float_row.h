/* Sums of short rows of f32 or f64, of which the compiler would not make vectors. A row goes in
 * parts of `unit` bytes, of which the last may overlap the one before. */
#ifndef NDMI_CPU_FLOAT_ROW_H
#define NDMI_CPU_FLOAT_ROW_H

#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/simd/level.h"

#ifdef NDMI_LEVEL_AVX2
enum { VECTOR_BYTES = 32 };
#else
enum { VECTOR_BYTES = 16 };
#endif

/* Declares `numbers` and `bits`, as vectors of so many bytes that may lie anywhere. */
#define DECLARE_VECTORS(scalar, integer, bytes)                                        \
    typedef scalar numbers __attribute__((vector_size(bytes), aligned(1), may_alias)); \
    typedef integer bits __attribute__((vector_size(bytes), aligned(1), may_alias))

/* The bits of `sums`, with every NaN the given one. */
#define SETTLED(sums, integer, quiet_nan) \
    (((bits)(sums) & ((sums) == (sums))) | (~((sums) == (sums)) & (integer)(quiet_nan)))

/* Expands ROW(scalar, integer, bytes, quiet_nan) for a dtype and a unit of at least two scalars. */
#define FOR_FLOAT_VECTOR(dtype, unit, ROW)               \
    do {                                                 \
        if ((dtype) == NDM_F64 && (unit) > 16)           \
            ROW(double, int64_t, VECTOR_BYTES, F64_NAN); \
        else if ((dtype) == NDM_F64)                     \
            ROW(double, int64_t, 16, F64_NAN);           \
        else if ((unit) > 16)                            \
            ROW(float, int32_t, VECTOR_BYTES, F32_NAN);  \
        else if ((unit) == 16)                           \
            ROW(float, int32_t, 16, F32_NAN);            \
        else                                             \
            ROW(float, int32_t, 8, F32_NAN);             \
    } while (0)

#endif
