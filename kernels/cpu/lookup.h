/* Turns indices into places in the table, and asks for those places ahead of their use. */
#ifndef NDMI_CPU_LOOKUP_H
#define NDMI_CPU_LOOKUP_H

#include "kernels/cpu/convert.h"
#include "kernels/cpu/index.h"
#include "kernels/cpu/walk.h"

enum { NDMI_BATCH = 512 }; /* indices that are looked up at a time */

NDMI_INLINE uint64_t ndmi_load_index(const ndmi_indexing *io, int64_t offset)
{
    return integer_value(io->rule.dtype, load_bits(io->index + offset, ndmi_width(io->rule.dtype)));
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

/* Shortens the walk's line to a batch, and gives each cell's offset from the line's place in the
 * table, whose role is `table`. Returns false if any is NDMI_NOWHERE. */
bool ndmi_look_up_batch(ndmi_index_job *job, ndmi_walk *walk, int table, int64_t *offsets);

/* How a kernel that takes a batch in pieces gets its memory in time. */
typedef struct ndmi_scout {
    const ndmi_index_job *job;
    int width;          /* of a cell in the table */
    int64_t piece;      /* the most cells in one */
    int64_t lead;       /* cells to ask for ahead of a piece; 0 where they lie close together */
    int64_t next_lane;  /* from a line's place in the table to the lowest byte of the next line's */
    int64_t lane_share; /* bytes of that lane to ask for with each cell; 0 for none */
    int64_t lane_bytes;
} ndmi_scout;

ndmi_scout ndmi_make_scout(const ndmi_index_job *job, int table);

/* Call before the piece that starts at cell `first` of a batch of `count`. */
void ndmi_scout_piece(const ndmi_scout *scout, const ndmi_walk *walk, const char *table,
                      const int64_t *offsets, int64_t first, int64_t count);

#endif
