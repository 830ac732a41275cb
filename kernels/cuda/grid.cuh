// From a block's number to its box, and from a thread's to its items there.
#pragma once

#include "kernels/cuda/nest.cuh"

// Moves both pointers to this block's box, and calls visit(axis, start) for each axis.
template <class Visit>
NDMI_DEVICE_INLINE void find_box(const ndmi_grid &grid, char *&dst, const char *&src, Visit visit)
{
    int number = static_cast<int>(blockIdx.x);
#pragma unroll 1
    for (int k = 0; k < grid.rank; k++) {
        const auto &axis = grid.axis[k];
        int rest = divide(number, axis.boxes),
            box = number - rest * static_cast<int>(axis.boxes.value);
        int64_t start = min(int64_t{box} * axis.step, axis.last_start);
        visit(k, start);
        dst += start * axis.stride[NDMI_DST];
        src += start * axis.stride[NDMI_SRC];
        number = rest;
    }
}

// Calls function(row, k) for k < per_row in every row, with a warp's threads along a row.
template <int UNROLL = 2, class Function>
NDMI_DEVICE_INLINE void for_each_in_rows(int row_count, ndmi_divisor per_row, Function function)
{
    int count = row_count * static_cast<int>(per_row.value);
#pragma unroll UNROLL
    for (int item = threadIdx.x; item < count; item += blockDim.x) {
        int row = divide(item, per_row);
        function(row, item - row * static_cast<int>(per_row.value));
    }
}
