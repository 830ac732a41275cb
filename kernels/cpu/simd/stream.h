/* Stores that go past the caches. Arm cores notice by themselves when whole lines are written. */
#ifndef NDMI_CPU_STREAM_H
#define NDMI_CPU_STREAM_H

#include "kernels/cpu/simd/level.h"
#include "src/core/arith.h"

#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>

NDMI_INLINE void stream_line(char *dst, const char *src)
{
#ifdef NDMI_LEVEL_AVX2
    for (int k = 0; k < NDMI_CACHE_LINE; k += (int)sizeof(__m256i))
        _mm256_stream_si256((void *)(dst + k), _mm256_loadu_si256((const void *)(src + k)));
#else
    for (int k = 0; k < NDMI_CACHE_LINE; k += (int)sizeof(__m128i))
        _mm_stream_si128((void *)(dst + k), _mm_loadu_si128((const void *)(src + k)));
#endif
}

static inline void fence_streams(void) { _mm_sfence(); }
#else
NDMI_INLINE void stream_line(char *dst, const char *src) { memcpy(dst, src, NDMI_CACHE_LINE); }
static inline void fence_streams(void) {}
#endif

/* The parts of cache lines at the ends get ordinary stores. */
NDMI_INLINE void stream_bytes(char *dst, const char *src, int64_t bytes)
{
    int64_t at = ndmi_min((int64_t)((0 - (uintptr_t)dst) % NDMI_CACHE_LINE), bytes);
    if (at > 0)
        memcpy(dst, src, (size_t)at);
    for (; at + NDMI_CACHE_LINE <= bytes; at += NDMI_CACHE_LINE)
        stream_line(dst + at, src + at);
    if (at < bytes)
        memcpy(dst + at, src + at, (size_t)(bytes - at));
}

#endif
