// Stores to contiguous rows at any alignment, in vectors that are aligned.
#pragma once

#include "kernels/cuda/copy/box.cuh"

// A thread's U vectors in rows of N-element vectors that are aligned in the destination.
template <int U, int DW, int N> struct RowVectors {
    int64_t offset[U][2] = {}; // of the row
    int64_t start[U];          // the vector's first element in its row; may be negative
    int first[U], last[U];     // which of its elements lie in the row

    // Vectors past the end of the calculator lie beyond the end of its last row.
    NDMI_DEVICE_INLINE RowVectors(const ndmi_copy_calculator &calc, int64_t row_length)
    {
        const auto &vectors = calc.axis[0];
        int64_t row[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t item = first_item<U>() + u * THREADS;
            row[u] = calc.rank > 1
                         ? divide(min(item, calc.count - 1), vectors.extent, vectors.magic)
                         : 0;
            start[u] = (item - row[u] * vectors.extent) * N;
            if (item >= calc.count)
                start[u] = row_length + NDMI_SECTOR;
        }
        add_offsets(calc, 1, row, offset);
    }

    // Once the rows' offsets are final.
    NDMI_DEVICE_INLINE void align(const char *dst, int64_t row_length)
    {
#pragma unroll
        for (int u = 0; u < U; u++) {
            start[u] -= misalignment<NDMI_SECTOR>(dst + offset[u][NDMI_DST]) / DW;
            first[u] = static_cast<int>(max(-start[u], int64_t{0}));
            last[u] = static_cast<int>(min(row_length - start[u], int64_t{N}));
        }
    }

    NDMI_DEVICE_INLINE void store(int u, char *dst, const Vector<DW, N> &vector) const
    {
        char *address = dst + offset[u][NDMI_DST] + start[u] * DW;
        if (last[u] - first[u] == N)
            vector.store(address);
        else if (last[u] > first[u])
            vector.store_part(address, first[u], last[u]);
    }
};
