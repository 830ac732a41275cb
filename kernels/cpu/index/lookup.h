/* Reads an index, and keeps track of its first bad position. */
#ifndef NDMI_CPU_LOOKUP_H
#define NDMI_CPU_LOOKUP_H

#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/index/index.h"

NDMI_INLINE uint64_t ndmi_load_index(const ndmi_index_term *term, int64_t offset)
{
    return load_integer(term->data + offset, term->rule.dtype);
}

/* Resolves the index at cell k of a walk's line, and keeps the least bad position. */
NDMI_INLINE int64_t ndmi_look_up(ndmi_index_params *params, const ndmi_walk *walk, int64_t k)
{
    uint64_t value =
        ndmi_load_index(&params->term, walk->offset[NDMI_INDEX] + k * walk->step[NDMI_INDEX]);
    int64_t coordinate = ndmi_resolve_index(&params->term.rule, value);
    if (coordinate == NDMI_BAD)
        ndmi_lower_first_bad(&params->first_bad,
                             walk->offset[NDMI_POSITION] + k * walk->step[NDMI_POSITION]);
    return coordinate;
}

/* The same for a whole line, which must be no longer than a batch. */
static inline void ndmi_resolve_line(ndmi_index_params *params, const ndmi_walk *walk,
                                     ndmi_coordinates *coordinates)
{
    params->mover.simd->resolve(coordinates, params->term.data + walk->offset[NDMI_INDEX],
                                walk->step[NDMI_INDEX], (int)walk->length, &params->term.rule);
    for (int64_t k = 0; coordinates->has_bad && k < walk->length; k++)
        ndmi_look_up(params, walk, k);
}

#endif
