/* Applies one row of updates to contiguous scalars.
 *
 *     sum[i] (op)= src[i]                 as in a row of 1024 f32 */
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/simd/level.h"

NDMI_INLINE void reduce_each(int32_t reduction, int32_t dtype, char *restrict sums,
                             const char *restrict terms, int64_t count)
{
    int32_t accumulator = ndmi_accumulator(dtype);
    int width = ndmi_width(accumulator);
    for (int64_t k = 0; k < count; k++) {
        uint64_t term = load_bits(terms + k * ndmi_width(dtype), ndmi_width(dtype));
        if (dtype != accumulator)
            term = widen_to_f32(dtype, (uint32_t)term);
        store_bits(sums + k * width, width,
                   reduce_bits(reduction, accumulator, load_bits(sums + k * width, width), term));
    }
}

void LEVEL(reduce)(int32_t reduction, int32_t dtype, char *restrict sums,
                   const char *restrict terms, int64_t count)
{
#define REDUCE(reduction, dtype) reduce_each(reduction, dtype, sums, terms, count)
    if (reduction != NDM_SUM) {
        FOR_OTHER_REDUCTION(reduction, dtype, REDUCE)
    } else if (dtype == NDM_BF16) {
        REDUCE(NDM_SUM, NDM_BF16);
    } else {
        FOR_ARITHMETIC(NDM_SUM, dtype, REDUCE)
    }
}

NDMI_INLINE void add_each(int32_t dtype, char *restrict sums, const char *restrict terms,
                          const char *weight, int64_t count)
{
    int32_t accumulator = ndmi_accumulator(dtype);
    int width = ndmi_width(accumulator);
    uint64_t factor = load_bits(weight, width);
    for (int64_t k = 0; k < count; k++) {
        uint64_t term = load_bits(terms + k * ndmi_width(dtype), ndmi_width(dtype));
        if (dtype != accumulator)
            term = widen_to_f32(dtype, (uint32_t)term);
        term = reduce_bits(NDM_PROD, accumulator, term, factor);
        store_bits(sums + k * width, width,
                   reduce_bits(NDM_SUM, accumulator, load_bits(sums + k * width, width), term));
    }
}

void LEVEL(add_weighted)(int32_t dtype, char *restrict sums, const char *restrict terms,
                         const char *weight, int64_t count)
{
    if (dtype == NDM_BF16)
        add_each(NDM_BF16, sums, terms, weight, count);
    else if (dtype == NDM_F32)
        add_each(NDM_F32, sums, terms, weight, count);
    else
        add_each(NDM_F64, sums, terms, weight, count);
}

void LEVEL(settle)(int32_t dst_dtype, char *sums, int64_t count, bool saturate)
{
    if (ndmi_part(dst_dtype) == NDM_F64) {
        for (int64_t k = 0; k < count; k++) {
            uint64_t bits = load_bits(sums + 8 * k, 8);
            bool nan = (bits & ~F64_SIGN) > F64_INFINITY;
            store_bits(sums + 8 * k, 8, nan ? F64_NAN : settle_f64(bits, saturate));
        }
        return;
    }
    /* f8e4m3 has no infinity: whatever rounds past 448 becomes NaN. */
    uint32_t last_number = dst_dtype == NDM_F8E4M3 && !saturate ? bits_of_f32(464) : F32_INFINITY;
    for (int64_t k = 0; k < count; k++) {
        uint32_t bits = (uint32_t)load_bits(sums + 4 * k, 4);
        bool nan = (bits & ~F32_SIGN) > last_number;
        store_bits(sums + 4 * k, 4, nan ? F32_NAN : settle_f32(bits, saturate));
    }
}
