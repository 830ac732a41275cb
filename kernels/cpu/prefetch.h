/* Asks for memory before it is needed. A prefetch never faults, and reads nothing. */
#ifndef NDMI_CPU_PREFETCH_H
#define NDMI_CPU_PREFETCH_H

#include "kernels/cpu/simd/simd.h"
#include "src/arith.h"

NDMI_INLINE void ndmi_prefetch_bytes(const char *first, int64_t bytes)
{
    const char *line = first - (uintptr_t)first % NDMI_CACHE_LINE;
    for (; line < first + bytes; line += NDMI_CACHE_LINE)
        __builtin_prefetch(line, 0, 2);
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
