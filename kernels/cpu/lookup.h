/* Reads an index, and keeps track of its first bad position. */
#ifndef NDMI_CPU_LOOKUP_H
#define NDMI_CPU_LOOKUP_H

#include "kernels/cpu/convert.h"
#include "kernels/cpu/index.h"
#include "kernels/cpu/walk.h"

NDMI_INLINE uint64_t ndmi_load_index(const ndmi_indexing *io, int64_t offset)
{
    return load_integer(io->index + offset, io->rule.dtype);
}

/* Resolves the index at cell k of a walk's line, and keeps the least bad position. */
NDMI_INLINE int64_t ndmi_look_up(ndmi_index_job *job, const ndmi_walk *walk, int64_t k)
{
    uint64_t value =
        ndmi_load_index(job->io, walk->offset[NDMI_INDEX] + k * walk->step[NDMI_INDEX]);
    int64_t coordinate = ndmi_resolve_index(&job->io->rule, value);
    if (coordinate == NDMI_BAD) {
        int64_t position = walk->offset[NDMI_POSITION] + k * walk->step[NDMI_POSITION];
        int64_t least = atomic_load(&job->first_bad);
        while (position < least && !atomic_compare_exchange_weak(&job->first_bad, &least, position))
            continue;
    }
    return coordinate;
}

static inline void ndmi_look_up_line(ndmi_index_job *job, const ndmi_walk *walk)
{
    for (int64_t k = 0; k < walk->length; k++)
        ndmi_look_up(job, walk, k);
}

#endif
