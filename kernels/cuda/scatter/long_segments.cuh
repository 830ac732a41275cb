// Long segments: a whole block loads a strip of many rows at once, far ahead of the threads that
// own its columns. Many blocks share the row's width. If the order is free, the other threads
// help, and the owners take their sums at the end.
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
    std::conditional_t<VECTORS, Bits128, typename R::Update> in[BATCH];

    NDMI_DEVICE_INLINE int rows_in_a_pass() const { return THREADS >> segment.params.strip_shift; }

    NDMI_DEVICE_INLINE void list(uint64_t done)
    {
        segment.list(row, done + (threadIdx.x >> segment.params.strip_shift), rows_in_a_pass());
    }

    NDMI_DEVICE_INLINE void load(uint64_t done)
    {
        const ndmi_segmented_params &params = segment.params;
        int64_t column = first_column + (threadIdx.x & ((1 << params.strip_shift) - 1)) * PER_LOAD;
        done += threadIdx.x >> params.strip_shift;
        auto places = [&](auto function) {
#pragma unroll
            for (int b = 0; b < BATCH; b++) {
                uint64_t k = done + b * rows_in_a_pass();
                in[b] = {};
                if (k < segment.length && column < params.line.extent)
                    function(b, segment.row(row[b]) + column * params.line.stride[NDMI_SRC]);
            }
        };
        if constexpr (VECTORS)
            places([&](int b, const char *at) { in[b] = load_aligned<16>(at); });
        else
            R::load_updates(params.op, places, in);
    }

    NDMI_DEVICE_INLINE void publish()
    {
        if constexpr (!VECTORS)
            R::make_terms(segment.params.op, in);
#pragma unroll
        for (int b = 0; b < BATCH; b++)
            store_aligned<LOAD>(shared + (b * THREADS + threadIdx.x) * LOAD,
                                static_cast<Bits<LOAD>>(in[b]));
    }

    NDMI_DEVICE_INLINE int columns() const { return PER_LOAD << segment.params.strip_shift; }

    // Takes `count` terms of this thread's column, from its own place on, `step` places apart.
    NDMI_DEVICE_INLINE void reduce_terms(int count, int step, typename R::Sum &sum) const
    {
        const char *first = shared + threadIdx.x * R::width;
        R::with_operation(segment.params.op, [&](auto combine) {
#pragma unroll(R::width < 16 ? 16 : 4)
            for (int k = 0; k < count; k++)
                sum = combine(sum, load_aligned<R::width>(first + k * step * R::width));
        });
    }

    // For all threads. A sum of narrow floats is no term, since it is wider.
    NDMI_DEVICE_INLINE void take_helpers_sums(typename R::Sum &sum) const
    {
        using Sum = typename R::Sum;
        const ndmi_reduction &op = segment.params.op;
        Sum *sums = reinterpret_cast<Sum *>(shared);
        sums[threadIdx.x] = sum;
        __syncthreads();
        auto take = [&](auto combine) {
            for (int at = threadIdx.x + columns(); at < THREADS && threadIdx.x < columns();
                 at += columns())
                sum = combine(sum, sums[at]);
        };
        if (R::width == 2 && ndmi_is_float(op.cast.to))
            CastReducer<sizeof(Sum)>::with_operation(op, take);
        else
            R::with_operation(op, take);
        __syncthreads();
    }

    NDMI_DEVICE_INLINE void reduce()
    {
        const ndmi_segmented_params &params = segment.params;
        uint64_t rows = rows_in_a_pass() * BATCH;
        int step = R::width < 16 && params.any_order ? THREADS : columns();
        int64_t column = first_column + (threadIdx.x & (columns() - 1));
        bool works = threadIdx.x < step && column < params.line.extent,
             owns = threadIdx.x < columns();
        char *dst = segment.dst + column * params.line.stride[NDMI_DST];
        typename R::Sum sum = {};
        list(0);
        load(0);
        list(rows);
        if constexpr (R::width < 16)
            sum = static_cast<typename R::Sum>(params.identity);
        if (works && (owns || params.op.reduction == NDM_MIN || params.op.reduction == NDM_MAX))
            sum = load_sum<R>(params.op, dst);
        for (uint64_t done = 0; done < segment.length; done += rows) {
            publish();
            __syncthreads();
            load(done + rows);
            list(done + 2 * rows);
            int places = static_cast<int>(min(segment.length - done, rows)) * columns();
            if (works)
                reduce_terms((places - static_cast<int>(threadIdx.x) + step - 1) >>
                                 (31 - __clz(step)),
                             step, sum);
            __syncthreads();
        }
        if constexpr (R::width < 16) {
            if (params.any_order)
                take_helpers_sums(sum);
        }
        if (works && owns)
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
