/* Moves evenly spaced cells.
 *
 *     dst[i * a] = src[i * b]             as in one channel of 500 RGB pixels */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/simd/level.h"
#include "src/core/arith.h"

NDMI_INLINE void move_each(char *restrict dst, int64_t dst_step, const char *restrict src,
                           int64_t src_step, int64_t count, int width, int unit)
{
    for (int64_t k = 0; k < count; k++)
        ndmi_copy_cell(dst + k * dst_step, src + k * src_step, width, unit);
}

/* With constant steps, the compiler makes vector code of a fill, a reversal and a step of two. */
NDMI_INLINE void move_cells(char *restrict dst, int64_t dst_step, const char *restrict src,
                            int64_t src_step, int64_t count, int width, int unit)
{
    bool packs = __builtin_constant_p(width) && width == unit && dst_step == width;
    if (packs && src_step == 0)
        move_each(dst, width, src, 0, count, width, unit);
    else if (packs && src_step == -width)
        move_each(dst, width, src, -width, count, width, unit);
    else if (packs && src_step == (int64_t)2 * width)
        move_each(dst, width, src, (int64_t)2 * width, count, width, unit);
    else
        move_each(dst, dst_step, src, src_step, count, width, unit);
}

void LEVEL(move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int width)
{
    if (dst_step == width && src_step == width) {
        memcpy(dst, src, (size_t)(count * width));
        return;
    }
#define MOVE(width, unit) move_cells(dst, dst_step, src, src_step, count, width, unit)
    NDMI_FOR_WIDTH(width, MOVE);
}

#ifdef NDMI_LEVEL_AVX2
/* A block is read and written whole, so the cells near either end of the line go byte by byte. */
void LEVEL(swizzle)(char *dst, const char *src, int64_t count, const ndmi_swizzle *swizzle)
{
    const ndmi_swizzle s = *swizzle;
    const __m128i from = _mm_loadu_si128((const void *)s.from);
    int64_t lowest =
        ndmi_min((int64_t)(s.cells - 1) * s.step, 0); /* of a block, from its first cell */
    int64_t past =
        NDMI_BLOCK_BYTES - (s.cells - 1) * ndmi_abs(s.step) - s.span; /* read in excess */
    int64_t margin = ndmi_ceil_div(past, ndmi_abs(s.step));
    int64_t first = s.step < 0 ? margin : 0;
    int64_t last =
        count - ndmi_max(s.cells + margin - first, ndmi_ceil_div(NDMI_BLOCK_BYTES, s.width));
    for (int64_t k = 0; k < count;) {
        if (k >= first && k <= last) {
            _Pragma("GCC unroll 4") for (; k <= last; k += s.cells) _mm_storeu_si128(
                (void *)(dst + k * s.width),
                _mm_shuffle_epi8(_mm_loadu_si128((const void *)(src + k * s.step + lowest)), from));
            continue;
        }
        for (int b = 0; b < s.width; b++)
            dst[k * s.width + b] = src[k * s.step + lowest + s.from[b]];
        k++;
    }
}
#endif
