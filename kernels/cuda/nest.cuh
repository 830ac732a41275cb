// From an item's number to its offsets.
#pragma once

#include "kernels/cuda/dispatch.cuh"

NDMI_DEVICE_INLINE int64_t divide(int64_t number, int64_t extent, uint64_t magic)
{
    return static_cast<int64_t>(__umul64hi(2 * static_cast<uint64_t>(number), magic) >>
                                (64 - __clzll(extent - 1)));
}

// Adds the offsets of U items, over the axes from `first` on, for as many roles as `offset` has.
template <class Nest, int U, int ROLES>
NDMI_DEVICE_INLINE void add_offsets(const Nest &nest, int first, int64_t (&number)[U],
                                    int64_t (&offset)[U][ROLES])
{
#pragma unroll 1
    for (int k = first; k < nest.rank; k++) {
        const auto &axis = nest.axis[k];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t rest = k + 1 < nest.rank ? divide(number[u], axis.extent, axis.magic) : 0;
            int64_t coordinate = number[u] - rest * axis.extent;
#pragma unroll
            for (int role = 0; role < ROLES; role++)
                offset[u][role] += coordinate * axis.stride[role];
            number[u] = rest;
        }
    }
}

// The offsets of a thread's U items. Those past the end get the last item's, so loads need no test.
template <int U, int ROLES> struct Items {
    int64_t offset[U][ROLES] = {};
    int64_t left; // items from this thread's first to the end

    template <class Nest>
    NDMI_DEVICE_INLINE explicit Items(const Nest &nest) : left(nest.count - first_item<U>())
    {
        int64_t number[U];
#pragma unroll
        for (int u = 0; u < U; u++)
            number[u] = min(first_item<U>() + u * THREADS, nest.count - 1);
        add_offsets(nest, 0, number, offset);
    }

    NDMI_DEVICE_INLINE bool exists(int u) const { return u * THREADS < left; }
};

template <int ROLES, class Nest>
NDMI_DEVICE_INLINE int64_t offset_of(const Nest &nest, int64_t item, int role)
{
    int64_t number[1] = {item}, offset[1][ROLES] = {};
    add_offsets(nest, 0, number, offset);
    return offset[0][role];
}

// A thread's U vectors in rows of N-element vectors that are aligned in the destination.
template <int U, int DW, int N> struct RowVectors {
    int64_t offset[U][2] = {}; // of the row
    int64_t start[U];          // the vector's first element in its row; may be negative
    int first[U], last[U];     // which of its elements lie in the row

    NDMI_DEVICE_INLINE RowVectors(const ndmi_copy_nest &nest, const char *dst, int64_t row_length)
    {
        const auto &vectors = nest.axis[0];
        int64_t row[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t item = first_item<U>() + u * THREADS;
            row[u] = nest.rank > 1 ? divide(item, vectors.extent, vectors.magic) : 0;
            start[u] =
                item < nest.count ? (item - row[u] * vectors.extent) * N : row_length + NDMI_SECTOR;
        }
        add_offsets(nest, 1, row, offset);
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
