/* A vector of one or two 16-byte lanes, with what a transposition needs. */
#ifndef NDMI_CPU_LANES_H
#define NDMI_CPU_LANES_H

#include "kernels/cpu/simd/level.h"

#include <string.h>

#ifdef NDMI_LEVEL_AVX2
enum { LANES = 2 };
typedef __m256i lanes;

NDMI_INLINE lanes load_lanes(const char *first, const char *last)
{
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)first)),
                                   _mm_loadu_si128((const void *)last), 1);
}

/* The last lane goes `gap` bytes after the first. */
NDMI_INLINE void store_lanes(char *address, int gap, lanes value)
{
    if (__builtin_constant_p(gap) && gap == NDMI_BLOCK_BYTES) {
        _mm256_storeu_si256((void *)address, value);
        return;
    }
    _mm_storeu_si128((void *)address, _mm256_castsi256_si128(value));
    _mm_storeu_si128((void *)(address + gap), _mm256_extracti128_si256(value, 1));
}

/* In each lane, takes cells from the low or high halves of a and b in turn. */
NDMI_INLINE lanes zip(lanes a, lanes b, int width, bool high)
{
    switch (width) {
    case 1: return high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    case 2: return high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    case 4: return high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    default: return high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
    }
}

#else /* the compilers' own vectors, which become NEON or SSE2 */
enum { LANES = 1 };
typedef uint8_t lanes __attribute__((vector_size(NDMI_BLOCK_BYTES)));
typedef uint16_t lanes16 __attribute__((vector_size(NDMI_BLOCK_BYTES)));
typedef uint32_t lanes32 __attribute__((vector_size(NDMI_BLOCK_BYTES)));
typedef uint64_t lanes64 __attribute__((vector_size(NDMI_BLOCK_BYTES)));

NDMI_INLINE lanes load_lanes(const char *first, const char *last)
{
    lanes value;
    (void)last;
    memcpy(&value, first, sizeof value);
    return value;
}

NDMI_INLINE void store_lanes(char *address, int gap, lanes value)
{
    (void)gap;
    memcpy(address, &value, sizeof value);
}

#ifdef __clang__
#define GATHER(type, ...) (lanes) __builtin_shufflevector((type)a, (type)b, __VA_ARGS__)
#else
#define GATHER(type, ...) (lanes) __builtin_shuffle((type)a, (type)b, (type){__VA_ARGS__})
#endif

NDMI_INLINE lanes zip(lanes a, lanes b, int width, bool high)
{
    switch (width) {
    case 1:
        return high ? GATHER(lanes, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                    : GATHER(lanes, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    case 2:
        return high ? GATHER(lanes16, 4, 12, 5, 13, 6, 14, 7, 15)
                    : GATHER(lanes16, 0, 8, 1, 9, 2, 10, 3, 11);
    case 4: return high ? GATHER(lanes32, 2, 6, 3, 7) : GATHER(lanes32, 0, 4, 1, 5);
    default: return high ? GATHER(lanes64, 1, 3) : GATHER(lanes64, 0, 2);
    }
}
#endif

#endif
