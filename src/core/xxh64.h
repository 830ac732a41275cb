/* XXH64, as its specification gives it, for host and device code alike. */
#ifndef NDMI_XXH64_H
#define NDMI_XXH64_H

#include "src/core/dtype.h"

#include <string.h>

#define NDMI_XXH_1 UINT64_C(0x9E3779B185EBCA87)
#define NDMI_XXH_2 UINT64_C(0xC2B2AE3D27D4EB4F)
#define NDMI_XXH_3 UINT64_C(0x165667B19E3779F9)
#define NDMI_XXH_4 UINT64_C(0x85EBCA77C2B2AE63)
#define NDMI_XXH_5 UINT64_C(0x27D4EB2F165667C5)

enum { NDMI_XXH_STRIPE = 32 }; /* bytes: a word for each of four lanes */

#ifdef __CUDA_ARCH__

/* Unrolled further, the loops take registers that kernels need for their loads. */
#define NDMI_XXH_UNROLL(how) _Pragma(how)

/* Most digests are bound by instructions, and the compiler would spend a third more on these. */
NDMI_INLINE uint64_t ndmi_multiply_add(uint64_t a, uint64_t b, uint64_t c)
{
    uint32_t low, high;
    asm("mad.lo.cc.u32 %0, %2, %3, %4;\n"
        "madc.hi.u32 %1, %2, %3, %5;"
        : "=&r"(low), "=r"(high)
        : "r"((uint32_t)a), "r"((uint32_t)b), "r"((uint32_t)c), "r"((uint32_t)(c >> 32)));
    high += (uint32_t)a * (uint32_t)(b >> 32);
    high += (uint32_t)(a >> 32) * (uint32_t)b;
    return (uint64_t)high << 32 | low;
}

/* Device code keeps its bytes aligned. */
NDMI_INLINE uint64_t ndmi_xxh_word(const char *bytes) { return *(const uint64_t *)bytes; }

#else

#define NDMI_XXH_UNROLL(how)

NDMI_INLINE uint64_t ndmi_multiply_add(uint64_t a, uint64_t b, uint64_t c) { return a * b + c; }

NDMI_INLINE uint64_t ndmi_xxh_word(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

#endif

NDMI_INLINE uint64_t ndmi_rotate(uint64_t bits, int left)
{
    return bits << left | bits >> (64 - left);
}

NDMI_INLINE uint64_t ndmi_xxh_round(uint64_t lane, uint64_t word)
{
    return ndmi_multiply_add(ndmi_rotate(ndmi_multiply_add(word, NDMI_XXH_2, lane), 31), NDMI_XXH_1,
                             0);
}

NDMI_INLINE void ndmi_xxh_start(uint64_t lane[4], uint64_t seed)
{
    lane[0] = seed + NDMI_XXH_1 + NDMI_XXH_2;
    lane[1] = seed + NDMI_XXH_2;
    lane[2] = seed;
    lane[3] = seed - NDMI_XXH_1;
}

NDMI_INLINE uint64_t ndmi_xxh_join(const uint64_t lane[4])
{
    uint64_t hash = ndmi_rotate(lane[0], 1) + ndmi_rotate(lane[1], 7) + ndmi_rotate(lane[2], 12) +
                    ndmi_rotate(lane[3], 18);
    for (int k = 0; k < 4; k++)
        hash = ndmi_multiply_add(hash ^ ndmi_xxh_round(0, lane[k]), NDMI_XXH_1, NDMI_XXH_4);
    return hash;
}

NDMI_INLINE uint64_t ndmi_xxh_mix(uint64_t hash)
{
    hash = (hash ^ hash >> 33) * NDMI_XXH_2;
    hash = (hash ^ hash >> 29) * NDMI_XXH_3;
    return hash ^ hash >> 32;
}

NDMI_INLINE uint64_t ndmi_xxh64(const char *bytes, int length, uint64_t seed)
{
    uint64_t hash = seed + NDMI_XXH_5;
    int at = 0;
    if (length >= NDMI_XXH_STRIPE) {
        uint64_t lane[4];
        ndmi_xxh_start(lane, seed);
        NDMI_XXH_UNROLL("unroll 2")
        while (at + NDMI_XXH_STRIPE <= length)
            for (int k = 0; k < 4; k++, at += 8)
                lane[k] = ndmi_xxh_round(lane[k], ndmi_xxh_word(bytes + at));
        hash = ndmi_xxh_join(lane);
    }
    hash += (uint64_t)length;
    NDMI_XXH_UNROLL("unroll 1")
    for (; at + 8 <= length; at += 8)
        hash = ndmi_rotate(hash ^ ndmi_xxh_round(0, ndmi_xxh_word(bytes + at)), 27) * NDMI_XXH_1 +
               NDMI_XXH_4;
    if (at + 4 <= length) {
        uint32_t half;
        memcpy(&half, bytes + at, sizeof half);
        hash = ndmi_rotate(hash ^ half * NDMI_XXH_1, 23) * NDMI_XXH_2 + NDMI_XXH_3;
        at += 4;
    }
    NDMI_XXH_UNROLL("unroll 1")
    for (; at < length; at++)
        hash = ndmi_rotate(hash ^ (uint8_t)bytes[at] * NDMI_XXH_5, 11) * NDMI_XXH_1;
    return ndmi_xxh_mix(hash);
}

#endif
