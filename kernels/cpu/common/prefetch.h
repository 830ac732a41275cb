/* Asks for memory before it is needed. A prefetch never faults, and reads nothing. */
#ifndef NDMI_CPU_PREFETCH_H
#define NDMI_CPU_PREFETCH_H

#include "kernels/cpu/common/simd.h"
#include "src/core/arith.h"

enum { NDMI_BYTES_IN_FLIGHT = 2048 }; /* about what one core reads while it waits for memory */

static inline int ndmi_cells_in_flight(int width)
{
    return (int)(NDMI_BYTES_IN_FLIGHT / ndmi_round_up(width, NDMI_CACHE_LINE));
}

/* The cache that one cell takes up, counting the gap after it as far as that shares its lines. */
static inline int64_t ndmi_footprint(int64_t step, int width)
{
    return ndmi_max(width, ndmi_min(ndmi_abs(step), ndmi_round_up(width, NDMI_CACHE_LINE)));
}

/* For the end of a streamed run: a cache line that it shares has to be read. */
NDMI_INLINE void ndmi_prefetch_if_shared(const char *boundary)
{
    if ((uintptr_t)boundary % NDMI_CACHE_LINE)
        __builtin_prefetch(boundary, 1);
}

NDMI_INLINE void ndmi_prefetch_bytes(const char *first, int64_t bytes)
{
    const char *line = first - (uintptr_t)first % NDMI_CACHE_LINE;
    for (; line < first + bytes; line += NDMI_CACHE_LINE)
        __builtin_prefetch(line);
}

NDMI_INLINE void ndmi_prefetch_cells(const char *first, int64_t step, int64_t count, int width)
{
    if (ndmi_abs(step) < width + NDMI_CACHE_LINE) {
        int64_t reach = (count - 1) * step;
        ndmi_prefetch_bytes(first + ndmi_min(reach, 0), ndmi_abs(reach) + width);
        return;
    }
    for (int64_t k = 0; k < count; k++)
        ndmi_prefetch_bytes(first + k * step, width);
}

#endif
