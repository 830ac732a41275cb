// What the reductions of short and of long segments share.
#pragma once

#include "kernels/cuda/common/offsets.cuh"
#include "kernels/cuda/scatter/cast_reducer.cuh"

// One segment, on one line of the row.
template <class R> struct Segment {
    using Number = typename R::Number;
    const ndmi_segmented_params &params;
    uint32_t start, length;
    char *dst;
    const char *src;

    NDMI_DEVICE_INLINE Segment(const ndmi_segmented_params &params, ndmi_segment segment,
                               int64_t line)
        : params(params), start(segment.start), length(segment.length)
    {
        int64_t number[1] = {line}, offset[1][2] = {};
        if (line)
            add_offsets(params.lines, 0, number, offset);
        dst = params.dst + offset[0][NDMI_DST] +
              static_cast<const Number *>(params.segments.list.keys)[start] * params.unit[NDMI_DST];
        src = params.src + offset[0][NDMI_SRC];
    }

    // The numbers of B rows from the segment's k-th on. Past its end, they repeat the last.
    template <int B> NDMI_DEVICE_INLINE void list(Number (&row)[B], uint64_t k, int step = 1) const
    {
        const Number *values = static_cast<const Number *>(params.segments.list.values) + start;
#pragma unroll
        for (int b = 0; b < B; b++)
            row[b] = values[min(k + b * step, uint64_t{length - 1})];
    }

    NDMI_DEVICE_INLINE const char *row(Number number) const
    {
        return src + number * params.unit[NDMI_SRC];
    }
};
