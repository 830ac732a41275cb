/* Reading an index, for the kernels that take one. */
#ifndef NDMI_CPU_INDEX_H
#define NDMI_CPU_INDEX_H

#include "kernels/cpu/convert.h"
#include "kernels/cpu/kernels.h"
#include "kernels/cpu/walk.h"

NDMI_INLINE uint64_t ndmi_cpu_load_index(const ndmi_indexing *io, int64_t offset)
{
    return integer_value(io->rule.dtype, load_bits(io->index + offset, ndmi_width(io->rule.dtype)));
}

/* Resolves the index at element k of a walk's line, and keeps the least bad position. */
NDMI_INLINE int64_t ndmi_cpu_resolve(const ndmi_indexing *io, const ndmi_walk *walk, int64_t k,
                                     _Atomic int64_t *first_bad)
{
    uint64_t value = ndmi_cpu_load_index(io, walk->offset[NDMI_INDEX] + k * walk->step[NDMI_INDEX]);
    int64_t coordinate = ndmi_resolve_index(&io->rule, value);
    if (coordinate == NDMI_BAD) {
        int64_t position = walk->offset[NDMI_POSITION] + k * walk->step[NDMI_POSITION];
        int64_t least = atomic_load(first_bad);
        while (position < least && !atomic_compare_exchange_weak(first_bad, &least, position))
            continue;
    }
    return coordinate;
}

#endif
