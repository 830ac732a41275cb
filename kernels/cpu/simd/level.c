/* One instruction set's table. */
#include "kernels/cpu/simd/level.h"

#ifdef __x86_64__
#include <emmintrin.h>

static void stream(char *dst, const char *src, int64_t bytes)
{
    for (int64_t at = 0; at < bytes; at += NDMI_CACHE_LINE) {
#ifdef NDMI_LEVEL_AVX2
        for (int k = 0; k < NDMI_CACHE_LINE; k += (int)sizeof(__m256i))
            _mm256_stream_si256((void *)(dst + at + k),
                                _mm256_loadu_si256((const void *)(src + at + k)));
#else
        for (int k = 0; k < NDMI_CACHE_LINE; k += (int)sizeof(__m128i))
            _mm_stream_si128((void *)(dst + at + k), _mm_loadu_si128((const void *)(src + at + k)));
#endif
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
