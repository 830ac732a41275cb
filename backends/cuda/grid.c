/* Builds the grids of kernels/cuda/grid.h. */
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"

ndmi_divisor ndmi_divisor_of(int64_t value)
{
    if (value == 0)
        return (ndmi_divisor){0};
    uint32_t shift = (uint32_t)ndmi_bit_length((uint64_t)value - 1);
    return (ndmi_divisor){(uint32_t)value,
                          (uint32_t)((UINT64_C(1) << (31 + shift)) / (uint64_t)value + 1), shift};
}

bool ndmi_grid_add(ndmi_grid *grid, const ndmi_axis *axis, int64_t step, int64_t last_start)
{
    int64_t boxes = ndmi_ceil_div(last_start, step) + 1;
    if (boxes == 1)
        return true;
    if (boxes > INT32_MAX / grid->count)
        return false;
    grid->count *= (uint32_t)boxes;
    grid->axis[grid->rank].boxes = ndmi_divisor_of(boxes);
    grid->axis[grid->rank].step = (int32_t)step;
    grid->axis[grid->rank].last_start = last_start;
    grid->axis[grid->rank].stride[NDMI_DST] = axis->stride[NDMI_DST];
    grid->axis[grid->rank++].stride[NDMI_SRC] = axis->stride[NDMI_SRC];
    return true;
}
