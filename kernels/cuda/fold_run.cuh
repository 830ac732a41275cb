// What the folds of short and of long runs share.
#pragma once

#include "kernels/cuda/fold.cuh"
#include "kernels/cuda/rows.cuh"

struct FoldJob : ndmi_fold_job {
    uint32_t long_blocks; // the grid's first, so that the longest chains start early
    int32_t strip_shift;  // a strip is 2 to this many loads wide
    int64_t strips;
};

// One run, on one line of the row.
template <class F> struct Run {
    using Number = typename F::Number;
    const FoldJob &job;
    uint32_t start, length;
    char *dst;
    const char *src;

    NDMI_DEVICE_INLINE Run(const FoldJob &job, ndmi_run run, int64_t line)
        : job(job), start(run.start), length(run.length)
    {
        int64_t number[1] = {line}, offset[1][2] = {};
        if (line)
            add_offsets(job.lines, 0, number, offset);
        dst = job.dst + offset[0][NDMI_DST] +
              static_cast<const Number *>(job.runs.list.targets)[start] * job.unit[NDMI_DST];
        src = job.src + offset[0][NDMI_SRC];
    }

    // The numbers of B rows from the run's k-th on. Past its end, they repeat the last.
    template <int B> NDMI_DEVICE_INLINE void list(Number (&row)[B], uint64_t k, int step = 1) const
    {
        const Number *values = static_cast<const Number *>(job.runs.list.values) + start;
#pragma unroll
        for (int b = 0; b < B; b++)
            row[b] = values[min(k + b * step, uint64_t{length - 1})];
    }

    NDMI_DEVICE_INLINE const char *row(Number number) const
    {
        return src + number * job.unit[NDMI_SRC];
    }
};
