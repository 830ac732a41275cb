/* Moves evenly spaced cells.
 *
 *     dst[i * a] = src[i * b]             as in one channel of 500 RGB pixels */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/simd/level.h"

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
