/* One instruction set's table. */
#include "kernels/cpu/simd/stream.h"

#ifdef __x86_64__
static void stream(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                   int width)
{
    for (int64_t k = 0; k < count; k++)
        stream_bytes(dst + k * dst_step, src + k * src_step, width);
}
#endif

const ndmi_simd LEVEL(simd) = {
    .name = LEVEL_NAME,
    .find_cast = LEVEL(find_cast),
    .move = LEVEL(move),
    .shuffle = LEVEL(shuffle),
#ifdef NDMI_LEVEL_AVX2
    .swizzle = LEVEL(swizzle),
#endif
    .copy_bands = LEVEL(copy_bands),
    .copy_tiles = LEVEL(copy_tiles),
    .scale_tiles = LEVEL(scale_tiles),
#ifdef __x86_64__
    .stream = stream,
    .fence = fence_streams,
#endif
    .resolve = LEVEL(resolve),
    .move_indexed = LEVEL(move_indexed),
    .move_while_on_axis = LEVEL(move_while_on_axis),
    .add_runs = LEVEL(add_runs),
    .on_axis = LEVEL(on_axis),
    .reduce = LEVEL(reduce),
    .add_weighted = LEVEL(add_weighted),
    .settle = LEVEL(settle),
};
