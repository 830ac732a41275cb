/* Transposes one small matrix straight from its source.
 *
 *     dst[j, i] = cast(src[i, j])         as in (32, 32) from f32 to f16 */
#include "kernels/cpu/copy/copy.h"
#include "src/core/arith.h"

enum { LONGEST_SIDE = 128, BUFFER_BYTES = 16 << 10, LONGEST_PITCH = INT32_MAX / LONGEST_SIDE };

bool ndmi_cpu_is_square(const ndmi_copy_params *params)
{
    const ndmi_layout *layout = &params->plan->layout;
    const ndmi_axis *rows = &layout->axis[0], *columns = &layout->axis[1];
    int width = params->mover.src_width;
    return layout->rank == 2 && (width == 1 || width == 2 || width == 4 || width == 8) &&
           columns->stride[NDMI_SRC] == width &&
           ndmi_abs(rows->stride[NDMI_SRC]) <= LONGEST_PITCH &&
           ndmi_min(rows->extent, columns->extent) * width >= NDMI_BLOCK_BYTES &&
           ndmi_max(rows->extent, columns->extent) <= LONGEST_SIDE &&
           rows->extent * columns->extent * width <= BUFFER_BYTES;
}

void ndmi_cpu_copy_square(void *params, ndmi_share share)
{
    static const int32_t origin = 0;
    const ndmi_copy_params *copy = params;
    const ndmi_copy_plan *plan = copy->plan;
    const ndmi_axis *along = &plan->layout.axis[0], *across = &plan->layout.axis[1];
    int width = copy->mover.src_width, rows = (int)along->extent, columns = (int)across->extent;
    int32_t in_row[LONGEST_SIDE], out_column[LONGEST_SIDE];
    _Alignas(NDMI_CACHE_LINE) char buffer[BUFFER_BYTES];
    (void)share;
    for (int row = 0; row < rows; row++)
        in_row[row] = row * (int32_t)along->stride[NDMI_SRC];
    for (int column = 0; column < columns; column++)
        out_column[column] = column * rows * width;
    copy->mover.simd->shuffle(buffer, plan->src,
                              &(ndmi_shuffle){NDMI_BY_BLOCK, width, rows, columns, 1, in_row,
                                              out_column, &origin, &origin});

    int64_t step = along->stride[NDMI_DST], pitch = across->stride[NDMI_DST];
    int together = pitch == rows * step ? columns : 1;
    for (int column = 0; column < columns; column += together)
        ndmi_move_cells(&copy->mover, plan->dst + column * pitch, step, buffer + out_column[column],
                        width, (int64_t)together * rows);
}
