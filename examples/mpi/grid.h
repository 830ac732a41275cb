/* The 3-D grid of halo.c and pencil.c, and a checksum that does not depend on how it is split. */
#ifndef NDMOVE_EXAMPLES_MPI_GRID_H
#define NDMOVE_EXAMPLES_MPI_GRID_H

#include "common.h"

enum { AXES = 3 };

/* One rank's share of an axis. */
struct span {
    int64_t start, extent;
};

/* Three different extents, so that splits are uneven and a mixed-up axis shows. */
static inline int64_t grid_extent(const struct job *job, int axis)
{
    static const int64_t beyond_size[AXES] = {1, 3, -1};
    return job->size + beyond_size[axis];
}

static inline struct job start_grid_job(int argc, char **argv)
{
    struct job job = start_job(argc, argv);
    if (job.rank == 0)
        printf("grid: %" PRId64 " x %" PRId64 " x %" PRId64 " f64\n", grid_extent(&job, 0),
               grid_extent(&job, 1), grid_extent(&job, 2));
    return job;
}

/* Adds up the ranks' parts of the checksum and their counts of wrong values. Returns main's status.
 */
static inline int finish_grid_job(struct job *job, uint64_t checksum, uint64_t wrong)
{
    uint64_t mine[2] = {checksum, wrong}, total[2];
    MPI_Allreduce(mine, total, 2, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    if (job->rank == 0)
        printf("wrong values: %" PRIu64 "\nchecksum: %016" PRIx64 "\n", total[1], total[0]);
    end_job(job);
    return total[1] ? EXIT_FAILURE : EXIT_SUCCESS;
}

static inline struct span share_of(int64_t extent, int part, int parts)
{
    int64_t start = extent * part / parts;
    return (struct span){start, extent * (part + 1) / parts - start};
}

/* A cell's number in the periodic grid, which is also the value that the examples give it. */
static inline int64_t cell_number(const struct job *job, const int64_t place[AXES])
{
    int64_t number = 0;
    for (int axis = 0; axis < AXES; axis++) {
        int64_t extent = grid_extent(job, axis);
        number = number * extent + (place[axis] + extent) % extent;
    }
    return number;
}

/* One cell's term of the checksum. Terms are added modulo 2^64, so their order does not matter. */
static inline uint64_t checksum_term(int64_t cell, double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15U + (uint64_t)cell;
    bits = (bits ^ bits >> 29) * 0xbf58476d1ce4e5b9U;
    return bits ^ bits >> 32;
}

/* The place in `box`, from `offset` on, for a message that holds `region`. */
static inline ndm_view message_for(const struct mailbox *box, int offset, const ndm_view *region)
{
    ndm_view message;
    must(ndm_view_slice(&message, &box->packed, 0, offset, offset + ndm_view_count(region), 1));
    must(ndm_view_reshape(&message, &message, AXES, region->shape));
    return message;
}

#endif
