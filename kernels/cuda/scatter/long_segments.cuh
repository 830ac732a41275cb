// Long segments: a whole block loads a strip of many rows at once, far ahead of the threads that
// own its columns. Many blocks share the row's width.
#pragma once

#include "kernels/cuda/scatter/segment.cuh"

// A strip's rows pass through registers into shared memory, in the order in which threads load
// them.
template <class R, ndmi_piece PIECE> struct Strip {
    static constexpr bool VECTORS = PIECE == NDMI_PIECE_VECTOR;
    static constexpr int LOAD = VECTORS ? 16 : R::width, PER_LOAD = LOAD / R::width;
    static constexpr int BATCH = LOAD == 16 ? 4 : 8, BYTES = LOAD * BATCH * THREADS;

    char *shared;
    const Segment<R> &segment;
    int64_t first_column;
    typename R::Number row[BATCH];
    Bits<LOAD> in[BATCH];

    NDMI_DEVICE_INLINE int rows_in_a_pass() const { return THREADS >> segment.params.strip_shift; }

    NDMI_DEVICE_INLINE void list(uint64_t done)
    {
        if constexpr (PIECE != NDMI_PIECE_VALUE)
            segment.list(row, done + (threadIdx.x >> segment.params.strip_shift), rows_in_a_pass());
    }

    NDMI_DEVICE_INLINE void load(uint64_t done)
    {
        const ndmi_segmented_params &params = segment.params;
        int64_t column = first_column + (threadIdx.x & ((1 << params.strip_shift) - 1)) * PER_LOAD;
        done += threadIdx.x >> params.strip_shift;
#pragma unroll
        for (int b = 0; b < BATCH; b++, done += rows_in_a_pass()) {
            if (done >= segment.length || column >= params.line.extent)
                in[b] = {};
            else if constexpr (PIECE == NDMI_PIECE_VALUE)
                in[b] = static_cast<const typename R::Update *>(
                    params.segments.list.values)[segment.start + done];
            else if constexpr (VECTORS)
                in[b] = load_aligned<16>(segment.row(row[b]) + column * R::width);
            else
                in[b] = R::load_update(params.op,
                                       segment.row(row[b]) + column * params.line.stride[NDMI_SRC]);
        }
    }

    NDMI_DEVICE_INLINE void publish() const
    {
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            char *place = shared + (b * THREADS + threadIdx.x) * LOAD;
            if constexpr (VECTORS)
                store_aligned<LOAD>(place, in[b]);
            else
                store_aligned<LOAD>(place, R::term(segment.params.op, in[b]));
        }
    }

    NDMI_DEVICE_INLINE void reduce_rows(int count, typename R::Sum &sum) const
    {
        const char *column = shared + threadIdx.x * R::width;
        int pitch = LOAD << segment.params.strip_shift;
        R::with_operation(segment.params.op, [&](auto combine) {
#pragma unroll(R::width < 16 ? 16 : 4)
            for (int k = 0; k < count; k++)
                sum = combine(sum, load_aligned<R::width>(column + k * pitch));
        });
    }

    NDMI_DEVICE_INLINE void reduce()
    {
        const ndmi_segmented_params &params = segment.params;
        uint64_t rows = rows_in_a_pass() * BATCH;
        int64_t column = first_column + threadIdx.x;
        bool owns = threadIdx.x < PER_LOAD << params.strip_shift && column < params.line.extent;
        char *dst = segment.dst + column * params.line.stride[NDMI_DST];
        typename R::Sum sum = {};
        list(0);
        load(0);
        list(rows);
        if (owns)
            sum = load_sum<R>(params.op, dst);
        for (uint64_t done = 0; done < segment.length; done += rows) {
            publish();
            __syncthreads();
            load(done + rows);
            list(done + 2 * rows);
            if (owns)
                reduce_rows(static_cast<int>(min(segment.length - done, rows)), sum);
            __syncthreads();
        }
        if (owns)
            store_sum<R>(params.op, dst, sum);
    }
};

template <class R, ndmi_piece PIECE>
NDMI_DEVICE_INLINE void reduce_long_segments(const ndmi_segmented_params &params)
{
    using Part = Strip<R, PIECE>;
    __shared__ __align__(16) char shared[Part::BYTES];
    int64_t segments = *params.segments.long_count,
            count = segments * params.strips * params.lines.count;
    for (int64_t item = blockIdx.x; item < count; item += params.long_blocks) {
        int64_t number = item / params.strips, line = number / segments;
        ndmi_segment listed = params.segments.long_segments[number - line * segments];
        Segment<R> segment(params, listed, line);
        Part{shared, segment,
             (item - number * params.strips) * Part::PER_LOAD << params.strip_shift}
            .reduce();
    }
}
