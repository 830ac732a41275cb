// Long runs: a whole block loads a strip of many rows at once, far ahead of the threads that own
// its columns. Many blocks share the row's width.
#pragma once

#include "kernels/cuda/fold_run.cuh"

// A strip's rows pass through registers into shared memory, in the order in which threads load
// them.
template <class F, ndmi_piece PIECE> struct Strip {
    static constexpr bool SHIFTS = PIECE == NDMI_PIECE_SHIFTED,
                          VECTORS = SHIFTS || PIECE == NDMI_PIECE_VECTOR;
    static constexpr int LOAD = VECTORS ? 16 : F::width, PER_LOAD = LOAD / F::width;
    static constexpr int BATCH = SHIFTS ? 2 : LOAD == 16 ? 4 : 8, BYTES = LOAD * BATCH * THREADS;
    static constexpr int WIDEST_SHIFT = VECTORS ? 3 : 5;

    const Run<F> &run;
    int64_t first_column;
    typename F::Number row[BATCH];
    std::conditional_t<SHIFTS, Shifted<F::width, PER_LOAD>, Bits<LOAD>> in[BATCH];

    NDMI_DEVICE_INLINE int rows_in_a_pass() const { return THREADS >> run.job.strip_shift; }

    NDMI_DEVICE_INLINE void list(uint64_t done)
    {
        if constexpr (PIECE != NDMI_PIECE_VALUE)
            run.list(row, done + (threadIdx.x >> run.job.strip_shift), rows_in_a_pass());
    }

    NDMI_DEVICE_INLINE void load(uint64_t done)
    {
        const FoldJob &job = run.job;
        int64_t column = first_column + (threadIdx.x & ((1 << job.strip_shift) - 1)) * PER_LOAD;
        done += threadIdx.x >> job.strip_shift;
#pragma unroll
        for (int b = 0; b < BATCH; b++, done += rows_in_a_pass()) {
            if (done >= run.length || column >= job.line.extent)
                in[b] = {};
            else if constexpr (PIECE == NDMI_PIECE_VALUE)
                in[b] =
                    static_cast<const typename F::Update *>(job.runs.list.values)[run.start + done];
            else if constexpr (SHIFTS)
                in[b].load(job, run.row(row[b]) + column * F::width, 0,
                           static_cast<int>(min(job.line.extent - column, int64_t{PER_LOAD})));
            else if constexpr (VECTORS)
                in[b] = load_aligned<16>(run.row(row[b]) + column * F::width);
            else
                in[b] =
                    F::load_update(job.fold, run.row(row[b]) + column * job.line.stride[NDMI_SRC]);
        }
    }

    NDMI_DEVICE_INLINE void publish() const
    {
#pragma unroll
        for (int b = 0; b < BATCH; b++) {
            char *place = shared_memory + (b * THREADS + threadIdx.x) * LOAD;
            if constexpr (SHIFTS)
                in[b].get().store(place);
            else if constexpr (VECTORS)
                store_aligned<LOAD>(place, in[b]);
            else
                store_aligned<LOAD>(place, F::term(run.job.fold, in[b]));
        }
    }

    NDMI_DEVICE_INLINE void fold_rows(int count, typename F::Sum &sum) const
    {
        const char *column = shared_memory + threadIdx.x * F::width;
        int pitch = LOAD << run.job.strip_shift;
        F::with_operation(run.job.fold, [&](auto combine) {
#pragma unroll(F::width < 16 ? 16 : 4)
            for (int k = 0; k < count; k++)
                sum = combine(sum, load_aligned<F::width>(column + k * pitch));
        });
    }

    NDMI_DEVICE_INLINE void fold()
    {
        const FoldJob &job = run.job;
        uint64_t rows = rows_in_a_pass() * BATCH;
        int64_t column = first_column + threadIdx.x;
        bool owns = threadIdx.x < PER_LOAD << job.strip_shift && column < job.line.extent;
        char *dst = run.dst + column * job.line.stride[NDMI_DST];
        typename F::Sum sum = {};
        list(0);
        load(0);
        list(rows);
        if (owns)
            sum = load_sum<F>(job.fold, dst);
        for (uint64_t done = 0; done < run.length; done += rows) {
            publish();
            __syncthreads();
            load(done + rows);
            list(done + 2 * rows);
            if (owns)
                fold_rows(static_cast<int>(min(run.length - done, rows)), sum);
            __syncthreads();
        }
        if (owns)
            store_sum<F>(job.fold, dst, sum);
    }
};

template <class F, ndmi_piece PIECE> NDMI_DEVICE_INLINE void fold_long_runs(const FoldJob &job)
{
    using Part = Strip<F, PIECE>;
    int64_t runs = *job.runs.long_count, count = runs * job.strips * job.lines.count;
    for (int64_t item = blockIdx.x; item < count; item += job.long_blocks) {
        int64_t number = item / job.strips, line = number / runs;
        ndmi_run listed = job.runs.long_runs[number - line * runs];
        if (listed.length < job.shortest || listed.length > job.longest)
            continue;
        Run<F> run(job, listed, line);
        Part{run, (item - number * job.strips) * Part::PER_LOAD << job.strip_shift}.fold();
    }
}
