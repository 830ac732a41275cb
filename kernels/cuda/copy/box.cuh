// Where the box that a block copies lies, and which of its items a thread takes.
#pragma once

#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/copy/params.h"

// Moves both operands to their window. Returns false if the copy is called off.
template <class Dst, class Src>
NDMI_DEVICE_INLINE bool apply_shift(const ndmi_shift *shift, Dst &dst, Src &src)
{
    if (!shift)
        return true;
    dst += shift->bytes[NDMI_DST];
    src += shift->bytes[NDMI_SRC];
    return shift->outcome == 0;
}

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
