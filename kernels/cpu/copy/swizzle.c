/* Copies that reorder, repeat or drop bytes within short distances, a block of bytes at a time.
 *
 *     dst[y, x, c] = src[y, x, 2 - c]     as in a u8 (281, 500, 3) image, from RGB to BGR */
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/copy/copy.h"

enum {
    WIDEST_CELL = NDMI_BLOCK_BYTES / 2,
    MIN_LINE_BYTES = 8 * NDMI_BLOCK_BYTES /* or its ends, which go byte by byte, cost too much */
};

/* Whether `move` already has a vector loop for the line. */
static bool is_vector_line(int width, int64_t step)
{
    return (width & (width - 1)) == 0 &&
           (step == width || step == -width || step == (int64_t)2 * width);
}

bool ndmi_cpu_plan_swizzle(ndmi_swizzle_params *params, const ndmi_copy_params *copy)
{
    const ndmi_layout *layout = &copy->plan->layout;
    const ndmi_axis *line = layout->axis, *end = layout->axis + layout->rank;
    int64_t width = copy->mover.dst_width, span = width, lowest = 0, offset[WIDEST_CELL] = {0};
    if (!copy->mover.simd->swizzle || copy->mover.cast || width > WIDEST_CELL)
        return false;
    for (int b = 0; b < width; b++)
        offset[b] = b;
    /* Short axes join the cell. */
    for (; line + 1 < end && line->stride[NDMI_DST] == width && line->extent <= WIDEST_CELL / width;
         width *= line++->extent) {
        int64_t reach = (line->extent - 1) * line->stride[NDMI_SRC];
        for (int64_t b = width; b < width * line->extent; b++)
            offset[b] = offset[b - width] + line->stride[NDMI_SRC];
        lowest += ndmi_min(reach, 0);
        span += ndmi_abs(reach);
    }
    int64_t step = line->stride[NDMI_SRC];
    if (line->stride[NDMI_DST] != width || line->extent * width < MIN_LINE_BYTES || step == 0 ||
        span + ndmi_abs(step) > NDMI_BLOCK_BYTES ||
        (line == layout->axis && is_vector_line((int)width, step)))
        return false;
    for (const ndmi_axis *axis = line + 1; axis < end; axis++)
        if (axis->stride[NDMI_SRC] != 0 && ndmi_abs(axis->stride[NDMI_SRC]) < ndmi_abs(step))
            return false; /* tiles would read each block once, and not for each line */

    int64_t cells =
        ndmi_min(NDMI_BLOCK_BYTES / width, (NDMI_BLOCK_BYTES - span) / ndmi_abs(step) + 1);
    params->swizzle = (ndmi_swizzle){(int)width, (int)step, (int)span, (int)cells};
    for (int64_t b = 0; b < cells * width; b++)
        params->swizzle.from[b] = (uint8_t)(b / width * step - ndmi_min((cells - 1) * step, 0) +
                                            offset[b % width] - lowest);
    params->dst = copy->plan->dst;
    params->src = copy->plan->src + lowest;
    params->simd = copy->mover.simd;
    params->layout.rank = 0;
    for (; line < end; line++)
        ndmi_layout_push(&params->layout, *line);
    return true;
}

void ndmi_cpu_copy_swizzled(void *params, ndmi_share share)
{
    const ndmi_swizzle_params *copy = params;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &copy->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk))
        copy->simd->swizzle(copy->dst + walk.offset[NDMI_DST], copy->src + walk.offset[NDMI_SRC],
                            walk.length, &copy->swizzle);
}
