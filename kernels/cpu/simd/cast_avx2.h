/* Casts from and to the narrow floats, where the compiler's vector code is slower than memory.
 * They give the bits of convert.h. */
#ifndef NDMI_CPU_CAST_AVX2_H
#define NDMI_CPU_CAST_AVX2_H

#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/simd/level.h"

#define ALL16(value) _mm256_set1_epi16((short)(value))
#define ALL32(value) _mm256_set1_epi32((int)(value))

NDMI_INLINE __m256i load_vector(const char *address)
{
    return _mm256_loadu_si256((const void *)address);
}

NDMI_INLINE void store_vector(char *address, __m256i value)
{
    _mm256_storeu_si256((void *)address, value);
}

/* Packing works within lanes, and so leaves the two middle quarters swapped. */
NDMI_INLINE __m256i in_order(__m256i packed) { return _mm256_permute4x64_epi64(packed, 0xD8); }

/* 16 codes of a 16-bit format: drops NaN payloads, which F16C keeps, and holds the rest to `limit`.
 */
NDMI_INLINE __m256i settle_halves(__m256i codes, narrow_format format, uint32_t limit)
{
    __m256i magnitude = _mm256_and_si256(codes, ALL16(0x7FFF));
    __m256i is_nan = _mm256_cmpgt_epi16(magnitude, ALL16(format.largest + 1));
    __m256i settled = _mm256_max_epi16(_mm256_min_epi16(magnitude, ALL16(limit)),
                                       _mm256_and_si256(is_nan, ALL16(format.nan)));
    return _mm256_or_si256(settled, _mm256_xor_si256(codes, magnitude));
}

NDMI_INLINE void f16_to_f32(char *dst, __m256i codes, float scale, bool saturate)
{
    narrow_format format = format_of(NDM_F16);
    codes = settle_halves(codes, format, format.largest + 1);
    for (int64_t half = 0; half < 2; half++) {
        __m256 wide = _mm256_cvtph_ps(half ? _mm256_extracti128_si256(codes, 1)
                                           : _mm256_castsi256_si128(codes));
        if (scale != 1)
            wide = _mm256_mul_ps(wide, _mm256_set1_ps(scale));
        if (saturate) { /* these give their second operand if it is a NaN */
            wide = _mm256_min_ps(_mm256_set1_ps(f32_of(F32_INFINITY - 1)), wide);
            wide = _mm256_max_ps(_mm256_set1_ps(-f32_of(F32_INFINITY - 1)), wide);
        }
        store_vector(dst + 32 * half, _mm256_castps_si256(wide));
    }
}

/* f8e5m2 is the top half of an f16. The bits of f8e4m3 make an f16 that is 256 times too small. */
NDMI_INLINE void f8_to_f32(int32_t from, char *dst, const char *src, bool saturate)
{
    __m256i codes = _mm256_slli_epi16(_mm256_cvtepu8_epi16(_mm_loadu_si128((const void *)src)), 8);
    if (from == NDM_F8E4M3) {
        __m256i magnitude = _mm256_and_si256(codes, ALL16(0x7F00));
        __m256i nan = _mm256_and_si256(_mm256_cmpeq_epi16(magnitude, ALL16(0x7F00)), magnitude);
        codes = _mm256_or_si256(_mm256_xor_si256(codes, magnitude),
                                _mm256_or_si256(_mm256_srli_epi16(magnitude, 1), nan));
    }
    f16_to_f32(dst, codes, from == NDM_F8E4M3 ? 256 : 1, saturate);
}

NDMI_INLINE void f32_to_f16(char *dst, const char *src, bool saturate)
{
    narrow_format format = format_of(NDM_F16);
    __m128i low = _mm256_cvtps_ph(_mm256_castsi256_ps(load_vector(src)), _MM_FROUND_TO_NEAREST_INT);
    __m128i high =
        _mm256_cvtps_ph(_mm256_castsi256_ps(load_vector(src + 32)), _MM_FROUND_TO_NEAREST_INT);
    store_vector(dst, settle_halves(_mm256_inserti128_si256(_mm256_castsi128_si256(low), high, 1),
                                    format, format.largest + !saturate));
}

NDMI_INLINE void bf16_to_f32(char *dst, const char *src)
{
    narrow_format format = format_of(NDM_BF16);
    __m256i codes = in_order(settle_halves(load_vector(src), format, format.largest + 1));
    store_vector(dst, _mm256_unpacklo_epi16(_mm256_setzero_si256(), codes));
    store_vector(dst + 32, _mm256_unpackhi_epi16(_mm256_setzero_si256(), codes));
}

NDMI_INLINE __m256i round_to_bf16(__m256i bits)
{
    __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), ALL32(1));
    return _mm256_srli_epi32(_mm256_add_epi32(_mm256_add_epi32(bits, ALL32(0x7FFF)), odd), 16);
}

/* All ones in each lane where either holds a NaN. */
NDMI_INLINE __m256i unordered(__m256i a, __m256i b)
{
    return _mm256_castps_si256(
        _mm256_cmp_ps(_mm256_castsi256_ps(a), _mm256_castsi256_ps(b), _CMP_UNORD_Q));
}

/* A payload could round into an infinity, or into the sign. */
NDMI_INLINE __m256i drop_payloads(__m256i bits)
{
    __m256i quiet = _mm256_or_si256(_mm256_and_si256(bits, ALL32(F32_SIGN)), ALL32(F32_NAN));
    return _mm256_blendv_epi8(bits, quiet, unordered(bits, bits));
}

NDMI_INLINE void f32_to_bf16(char *dst, const char *src, bool saturate)
{
    narrow_format format = format_of(NDM_BF16);
    __m256i low = load_vector(src), high = load_vector(src + 32);
    if (__builtin_expect(_mm256_movemask_epi8(unordered(low, high)), 0)) {
        low = drop_payloads(low);
        high = drop_payloads(high);
    }
    __m256i codes = in_order(_mm256_packus_epi32(round_to_bf16(low), round_to_bf16(high)));
    store_vector(dst, saturate ? settle_halves(codes, format, format.largest) : codes);
}

/* 16 bf16 magnitudes to f8 codes, in 16-bit lanes, so that a vector holds twice what f32 allows.
 * A code is first formed with 8 more bits, as a normal number and as a subnormal one. The form that
 * does not apply is never the larger. NaNs give the limit. */
NDMI_INLINE __m256i narrow_magnitudes(__m256i magnitude, narrow_format format, bool saturate)
{
    const int least_normal = 128 - format.bias, dropped = 7 - format.mantissa_bits;
    __m256i normal = _mm256_slli_epi16(
        _mm256_min_epi16(_mm256_subs_epu16(magnitude, ALL16((least_normal - 1) << 7)),
                         ALL16((format.largest + !saturate) << dropped)),
        8 - dropped);

    /* There is no variable shift of 16-bit lanes: a table gives the power of two to multiply by,
     * and 0 where the result is under half of the least subnormal. */
    const long long table = format.mantissa_bits == 3 ? 0x0804020100 : 0x04020100;
    __m256i binade = _mm256_subs_epu16(_mm256_srli_epi16(magnitude, 7),
                                       ALL16(least_normal - format.mantissa_bits - 2));
    __m256i significand = _mm256_or_si256(_mm256_and_si256(magnitude, ALL16(0x7F)), ALL16(0x80));
    __m256i subnormal = _mm256_mullo_epi16(
        significand, _mm256_shuffle_epi8(_mm256_set_epi64x(0, table, 0, table), binade));

    /* The multiplication rounds ties up, so even codes give up one unit first. */
    __m256i code = _mm256_max_epi16(normal, subnormal);
    __m256i even = _mm256_cmpeq_epi16(_mm256_and_si256(code, ALL16(0x100)), _mm256_setzero_si256());
    return _mm256_mulhrs_epi16(_mm256_add_epi16(code, even), ALL16(0x80));
}

NDMI_INLINE void bf16_to_f8(int32_t to, char *dst, __m256i low, __m256i high, bool saturate)
{
    narrow_format format = format_of(to);
    __m256i signs = _mm256_and_si256(_mm256_packs_epi16(low, high), ALL16(0x8080));
    low = _mm256_and_si256(low, ALL16(0x7FFF));
    high = _mm256_and_si256(high, ALL16(0x7FFF));
    __m256i is_nan = _mm256_packs_epi16(_mm256_cmpgt_epi16(low, ALL16(F32_INFINITY >> 16)),
                                        _mm256_cmpgt_epi16(high, ALL16(F32_INFINITY >> 16)));
    __m256i codes = _mm256_packus_epi16(narrow_magnitudes(low, format, saturate),
                                        narrow_magnitudes(high, format, saturate));
    codes = _mm256_blendv_epi8(codes, _mm256_set1_epi8((char)format.nan), is_nan);
    store_vector(dst, in_order(_mm256_or_si256(codes, signs)));
}

/* 16 f32 values as bf16, rounded to odd, which a second rounding cannot tell from the values. */
NDMI_INLINE __m256i f32_to_odd_bf16(const char *src)
{
    __m256i halves[2];
    for (int64_t k = 0; k < 2; k++) {
        __m256i bits = load_vector(src + 32 * k);
        __m256i sticky = _mm256_add_epi32(_mm256_and_si256(bits, ALL32(0xFFFF)), ALL32(0xFFFF));
        halves[k] = _mm256_srli_epi32(_mm256_or_si256(bits, sticky), 16);
    }
    return in_order(_mm256_packus_epi32(halves[0], halves[1]));
}

enum { BLOCK = 32, HALF_BLOCK = BLOCK / 2 }; /* elements */

/* For a dtype of up to 16 bits, which f32 holds exactly. */
NDMI_INLINE void widen_block(int32_t from, char *restrict dst, const char *restrict src,
                             bool saturate)
{
    int width = ndmi_width(from);
    for (int64_t k = 0; k < BLOCK; k += ndmi_is_float(from) ? HALF_BLOCK : 1) {
        if (!ndmi_is_float(from))
            store_bits(dst + 4 * k, 4, to_f32(from, load_bits(src + k * width, width), false));
        else if (from == NDM_BF16)
            bf16_to_f32(dst + 4 * k, src + 2 * k);
        else if (from == NDM_F16)
            f16_to_f32(dst + 4 * k, load_vector(src + 2 * k), 1, saturate);
        else
            f8_to_f32(from, dst + 4 * k, src + k, saturate);
    }
}

NDMI_INLINE void narrow_block(int32_t to, char *dst, const char *src, bool saturate)
{
    if (ndmi_width(to) == 1) {
        bf16_to_f8(to, dst, f32_to_odd_bf16(src), f32_to_odd_bf16(src + 64), saturate);
        return;
    }
    for (int64_t k = 0; k < BLOCK; k += HALF_BLOCK) {
        if (to == NDM_F16)
            f32_to_f16(dst + 2 * k, src + 4 * k, saturate);
        else
            f32_to_bf16(dst + 2 * k, src + 4 * k, saturate);
    }
}

/* Casts as many of the leading elements as it can, and returns how many that is. */
NDMI_INLINE int64_t convert_vectors(int32_t from, int32_t to, char *dst, const char *src,
                                    int64_t count, bool saturate)
{
    bool fits_f32 = ndmi_width(from) <= 2 || from == NDM_F32;
    if (!fits_f32 || from == to || !ndmi_is_float(to) || to > NDM_F32 ||
        (to == NDM_F32 && (!ndmi_is_float(from) || (from == NDM_BF16 && saturate))))
        return 0;
    int64_t done = 0;
    for (; done + BLOCK <= count; done += BLOCK) {
        _Alignas(__m256i) char wide[BLOCK * sizeof(float)];
        char *out = dst + done * ndmi_width(to);
        const char *in = src + done * ndmi_width(from);
        if (from == NDM_BF16 && ndmi_width(to) == 1) {
            bf16_to_f8(to, out, load_vector(in), load_vector(in + 32), saturate);
        } else if (from == NDM_F32) {
            narrow_block(to, out, in, saturate);
        } else if (to == NDM_F32) {
            widen_block(from, out, in, saturate);
        } else {
            widen_block(from, wide, in, false);
            narrow_block(to, out, wide, saturate);
        }
    }
    return done;
}

#endif
