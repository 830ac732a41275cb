/* The arithmetic of sums. */
#include "kernels/cpu/convert.h"
#include "kernels/cpu/simd/level.h"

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

NDMI_INLINE void add_each(int32_t dtype, char *restrict sums, const char *restrict terms,
                          int64_t count)
{
    int width = ndmi_width(dtype);
    for (int64_t k = 0; k < count; k++)
        store_bits(sums + k * width, width,
                   add_bits(dtype, load_bits(sums + k * width, width),
                            load_bits(terms + k * width, width)));
}

void LEVEL(add)(int32_t dtype, char *restrict sums, const char *restrict terms, int64_t count){
#define ADD(dtype) add_each(dtype, sums, terms, count)
    FOR_ADDEND(dtype, ADD)}

NDMI_INLINE bool is_nan(int32_t dtype, uint64_t bits)
{
    return dtype == NDM_F32 ? __builtin_isnan(f32_of((uint32_t)bits))
                            : dtype == NDM_F64 && __builtin_isnan(f64_of(bits));
}

/* A NaN stays one whatever is added, so settling each sum gives what settling the last would. */
NDMI_INLINE void add_cell(int32_t dtype, char *restrict sums, const char *restrict terms,
                          int scalars)
{
    int width = ndmi_width(dtype);
    for (int64_t k = 0; k < scalars; k++) {
        uint64_t sum = add_bits(dtype, load_bits(sums + k * width, width),
                                load_bits(terms + k * width, width));
        if (__builtin_expect(is_nan(dtype, sum), false))
            sum = dtype == NDM_F32 ? F32_NAN : F64_NAN;
        store_bits(sums + k * width, width, sum);
    }
}

NDMI_INLINE void add_cells(ndmi_updates u, int32_t dtype, int scalars)
{
    if (scalars == 1) {
        _Pragma("GCC unroll 4") for (int64_t k = 0; k < u.count; k++)
            add_cell(dtype, u.table + u.offsets[k], u.values + u.value_offsets[k], 1);
        return;
    }
    for (int64_t k = 0; k < u.count; k++)
        add_cell(dtype, u.table + u.offsets[k], u.values + u.value_offsets[k], scalars);
}

void LEVEL(add_at)(const ndmi_updates *updates, int32_t dtype, int scalars)
{
#define ADD_AT(dtype) add_cells(*updates, dtype, scalars)
    FOR_ADDEND(dtype, ADD_AT)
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
