#include "kernels/cpu/line.h"

#include "src/arith.h"

#include <string.h>

NDMI_INLINE void move_each(char *restrict dst, int64_t dst_step, const char *restrict src,
                           int64_t src_step, int64_t count, int width)
{
    if (src_step == 0 && dst_step == width) { /* apart, so that it vectorises */
        for (int64_t k = 0; k < count; k++)
            memcpy(dst + k * width, src, (size_t)width);
        return;
    }
    for (int64_t k = 0; k < count; k++)
        memcpy(dst + k * dst_step, src + k * src_step, (size_t)width);
}

void ndmi_move_line(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                    int width)
{
    if (dst_step == width && src_step == width && count > 1) {
        memcpy(dst, src, (size_t)(count * width));
        return;
    }
    switch (width) {
    case 1: move_each(dst, dst_step, src, src_step, count, 1); break;
    case 2: move_each(dst, dst_step, src, src_step, count, 2); break;
    case 4: move_each(dst, dst_step, src, src_step, count, 4); break;
    case 8: move_each(dst, dst_step, src, src_step, count, 8); break;
    default: move_each(dst, dst_step, src, src_step, count, NDMI_MAX_WIDTH);
    }
}

void ndmi_cast_line(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                    ndmi_cast cast)
{
    int src_width = ndmi_width(cast.from), dst_width = ndmi_width(cast.to);
    if (cast.from == cast.to) {
        ndmi_move_line(dst, dst_step, src, src_step, count, dst_width);
        return;
    }
    ndmi_cast_loop *loop = ndmi_find_cast_loop(cast.from, cast.to);
    bool gathers = src_step != src_width && count > 1,
         scatters = dst_step != dst_width && count > 1;
    if (!gathers && !scatters) {
        loop(dst, src, count, cast.saturate);
        return;
    }
    ndmi_chunk in, out;
    for (int64_t done = 0; done < count; done += NDMI_CHUNK) {
        int64_t length = ndmi_min(count - done, NDMI_CHUNK);
        const char *from = src + done * src_step;
        char *to = dst + done * dst_step;
        if (gathers)
            ndmi_move_line(in.bytes, src_width, from, src_step, length, src_width);
        loop(scatters ? out.bytes : to, gathers ? in.bytes : from, length, cast.saturate);
        if (scatters)
            ndmi_move_line(to, dst_step, out.bytes, dst_width, length, dst_width);
    }
}
