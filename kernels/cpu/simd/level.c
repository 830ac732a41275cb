/* One instruction set's table. */
#include "kernels/cpu/simd/level.h"
#include "src/arith.h"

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

static void stream(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                   int width)
{
    for (int64_t k = 0; k < count; k++) {
        char *to = dst + k * dst_step;
        const char *from = src + k * src_step;
        int64_t at = ndmi_min((int64_t)((0 - (uintptr_t)to) % NDMI_CACHE_LINE), width);
        if (at > 0)
            memcpy(to, from, (size_t)at);
        for (; at + NDMI_CACHE_LINE <= width; at += NDMI_CACHE_LINE)
            stream_line(to + at, from + at);
        if (at < width)
            memcpy(to + at, from + at, (size_t)(width - at));
    }
}

static void fence(void) { _mm_sfence(); }
#endif

const ndmi_simd LEVEL(simd) = {
    .name = LEVEL_NAME,
    .find_cast = LEVEL(find_cast),
    .move = LEVEL(move),
    .shuffle = LEVEL(shuffle),
#ifdef __x86_64__
    .stream = stream,
    .fence = fence,
#endif
    .locate = LEVEL(locate),
    .pick = LEVEL(pick),
    .put = LEVEL(put),
    .add_at = LEVEL(add_at),
    .add = LEVEL(add),
    .settle = LEVEL(settle),
};
