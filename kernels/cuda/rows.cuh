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

// A vector at any element of the source, while its loads are in flight.
template <int W, int N> struct Shifted {
    using Aligned = Vector<W, N>;
    Aligned low = {}, high = {};
    int shift = 0;

    // Needs only elements first .. last-1, and stays within the job's source.
    template <class Job>
    NDMI_DEVICE_INLINE void load(const Job &job, const char *src, int first, int last)
    {
        shift = N > 1 ? misalignment<Aligned::bytes>(src) : 0;
        const char *aligned = src - shift;
        if (N == 1 || (aligned >= job.src_begin && aligned + 2 * Aligned::bytes <= job.src_end)) {
            low = Aligned::load(aligned);
            if (N > 1 && shift)
                high = Aligned::load(aligned + Aligned::bytes);
        } else {
            low = Aligned::load_part(src, first, last);
            shift = 0;
        }
    }

    NDMI_DEVICE_INLINE Aligned get() const { return shift_down(low, high, shift); }
};

// Where has_source(u) is false, a vector gets zero bits.
template <class W, int U, int N, int ROLES, class Job, class HasSource>
NDMI_DEVICE_INLINE void move_vectors(RowVectors<U, W::dst, N, ROLES> &vectors, const Job &job,
                                     HasSource has_source)
{
    Shifted<W::src, N> in[U];
    vectors.align(job.dst, job.row_length);
#pragma unroll
    for (int u = 0; u < U; u++)
        if (vectors.last[u] > vectors.first[u] && has_source(u))
            in[u].load(job, job.src + vectors.offset[u][NDMI_SRC] + vectors.start[u] * W::src,
                       vectors.first[u], vectors.last[u]);
#pragma unroll
    for (int u = 0; u < U; u++)
        vectors.store(u, job.dst, W::convert(job.cast, in[u].get()));
}
