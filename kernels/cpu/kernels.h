/* The CPU kernels. Each does items begin .. end-1 of a job. Threads may take any ranges of one
 * job, in any order, and the result is the same. */
#ifndef NDMI_CPU_KERNELS_H
#define NDMI_CPU_KERNELS_H

#include "src/plan.h"

#include <stdatomic.h>

typedef void ndmi_cpu_kernel(void *job, int64_t begin, int64_t end);

/* Job: an ndmi_copy_plan. Item: an element. */
ndmi_cpu_kernel ndmi_cpu_copy_lines;

/* A copy cut into squares that span the destination's fastest axis and the source's. */
typedef struct ndmi_cpu_block_job {
    const ndmi_copy_plan *plan;
    int across; /* the source's fastest axis */
    ndmi_layout grid;
} ndmi_cpu_block_job;
void ndmi_cpu_cut_blocks(ndmi_cpu_block_job *job, const ndmi_copy_plan *plan, int across);

/* Item: a square of the grid. */
ndmi_cpu_kernel ndmi_cpu_copy_blocks;

/* What first_bad holds while no index is bad. */
#define NDMI_NO_POSITION INT64_MAX

typedef struct ndmi_cpu_read_job {
    const ndmi_read_plan *plan;
    _Atomic int64_t first_bad;
} ndmi_cpu_read_job;

/* Item: an element of the plan's layout. */
ndmi_cpu_kernel ndmi_cpu_read;

typedef struct ndmi_cpu_update {
    int64_t target; /* one past the last target if the update is dropped */
    int64_t src_offset;
} ndmi_cpu_update;

typedef struct ndmi_cpu_write_job {
    const ndmi_write_plan *plan;
    ndmi_cpu_update *updates;
    int64_t update_count, target_count;
    _Atomic int64_t first_bad;
} ndmi_cpu_write_job;

/* Item: an update. The first lists them. Once they are sorted by target, the others apply all of a
 * target's updates when they meet its first. */
ndmi_cpu_kernel ndmi_cpu_list_updates, ndmi_cpu_assign, ndmi_cpu_add;

/* One pass of a stable radix sort by target, over `parts` equal shares of the updates. */
enum { NDMI_RADIX_BITS = 11, NDMI_RADIX = 1 << NDMI_RADIX_BITS };
typedef struct ndmi_cpu_sort_job {
    ndmi_cpu_update *from, *to;
    int64_t count, parts;
    int shift, bits;
    int64_t (*places)[NDMI_RADIX]; /* for each part and digit: a count, then where they go */
} ndmi_cpu_sort_job;

/* Item: a part. ndmi_cpu_place_digits comes between the two, on one thread. */
ndmi_cpu_kernel ndmi_cpu_count_digits, ndmi_cpu_move_digits;
void ndmi_cpu_place_digits(ndmi_cpu_sort_job *job);

#endif
