// Contiguous rows at any alignment. Stores are aligned; a misaligned source is read as two aligned
// vectors, of which the cache holds one for the neighbouring thread, and shifted into place.
#pragma once

#include "kernels/cuda/nest.cuh"

// A thread's U vectors in rows of N-element vectors that are aligned in the destination.
template <int U, int DW, int N, int ROLES = 2> struct RowVectors {
    int64_t offset[U][ROLES] = {}; // of the row
    int64_t start[U];              // the vector's first element in its row; may be negative
    int first[U], last[U];         // which of its elements lie in the row

    // Vectors past the end of the nest lie beyond the end of its last row.
    template <class Nest> NDMI_DEVICE_INLINE RowVectors(const Nest &nest, int64_t row_length)
    {
        const auto &vectors = nest.axis[0];
        int64_t row[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int64_t item = first_item<U>() + u * THREADS;
            row[u] = nest.rank > 1
                         ? divide(min(item, nest.count - 1), vectors.extent, vectors.magic)
                         : 0;
            start[u] = (item - row[u] * vectors.extent) * N;
            if (item >= nest.count)
                drop(u, row_length);
        }
        add_offsets(nest, 1, row, offset);
    }

    NDMI_DEVICE_INLINE void drop(int u, int64_t row_length) { start[u] = row_length + NDMI_SECTOR; }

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

// Where has_source(u) is false, a vector gets zero bits.
template <class W, int U, int N, int ROLES, class Job, class HasSource>
NDMI_DEVICE_INLINE void move_vectors(RowVectors<U, W::dst, N, ROLES> &vectors, const Job &job,
                                     HasSource has_source)
{
    using In = Vector<W::src, N>;
    In low[U] = {}, high[U] = {};
    int shift[U];
    vectors.align(job.dst, job.row_length);
#pragma unroll
    for (int u = 0; u < U; u++) {
        const char *src = job.src + vectors.offset[u][NDMI_SRC] + vectors.start[u] * W::src;
        shift[u] = N > 1 ? misalignment<In::bytes>(src) : 0;
        const char *aligned = src - shift[u];
        if (vectors.last[u] <= vectors.first[u] || !has_source(u))
            continue;
        if (N == 1 || (aligned >= job.src_begin && aligned + 2 * In::bytes <= job.src_end)) {
            low[u] = In::load(aligned);
            if (N > 1 && shift[u])
                high[u] = In::load(aligned + In::bytes);
        } else {
            low[u] = In::load_part(src, vectors.first[u], vectors.last[u]);
            shift[u] = 0;
        }
    }
#pragma unroll
    for (int u = 0; u < U; u++)
        vectors.store(u, job.dst, W::convert(job.cast, shift_down(low[u], high[u], shift[u])));
}
