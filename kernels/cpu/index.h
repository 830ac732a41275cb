/* The indexing kernels. docs/cpu.md says which calls each is for. */
#ifndef NDMI_CPU_INDEX_H
#define NDMI_CPU_INDEX_H

#include "kernels/cpu/kernel.h"

#include <stdatomic.h>

/* What first_bad holds while no index is bad. */
#define NDMI_NO_POSITION INT64_MAX

/* What every kernel that reads an index works from. */
typedef struct ndmi_index_job {
    const ndmi_indexing *io;
    const ndmi_layout *layout; /* counts cells */
    /* For `read_cells` and `write_direct`: a fastest axis too short to make a line, taken out of
     * the layout. Each piece of a line is done once for each step along it. */
    ndmi_axis across;
    int64_t table_stride;
    ndmi_mover mover;
    ndmi_scale scale;
    _Atomic int64_t first_bad;
} ndmi_index_job;

/* Item: a cell of the layout. For `read_rows`, the index must stand still along a line. */
ndmi_cpu_kernel ndmi_cpu_check, ndmi_cpu_read_rows, ndmi_cpu_read_cells;

/* Updates that are applied as they come. The index has been checked. */
typedef struct ndmi_direct_job {
    ndmi_index_job index;
    int32_t reduction;
    int lane_axis; /* to share out, or -1 */
    /* If set, the axis that is shared out is no lane: worker k has a dense table of its own, at
     * own_tables + k * table_bytes, which starts as the sum's identity. */
    char *own_tables;
    int64_t table_bytes;
    int workers;
} ndmi_direct_job;

/* Item: a coordinate on the lane axis. Without one, a coordinate on the indexed axis: a share reads
 * the whole index, and applies the updates that name its own. */
ndmi_cpu_kernel ndmi_cpu_write_direct;

/* Item: a scalar of the table. The first readies the workers' tables, and the second adds them to
 * the destination. */
ndmi_cpu_kernel ndmi_cpu_clear_tables, ndmi_cpu_merge_tables;

typedef struct ndmi_sorted_update {
    int64_t target; /* one past the last target if the update is dropped */
    int64_t src_offset;
} ndmi_sorted_update;

typedef struct ndmi_sorted_job {
    ndmi_index_job index; /* over the updates */
    const ndmi_write_plan *plan;
    const ndmi_layout *row;
    ndmi_numbering targets;
    ndmi_sorted_update *updates;
    int64_t update_count;
} ndmi_sorted_job;

/* Item: an update. The first lists them. Once they are sorted by target, the others apply all of a
 * target's updates when they meet its first. */
ndmi_cpu_kernel ndmi_cpu_list_updates, ndmi_cpu_assign_sorted, ndmi_cpu_reduce_sorted;

/* One pass of the sort, over `parts` equal shares of the updates. */
enum { NDMI_RADIX_BITS = 11, NDMI_RADIX = 1 << NDMI_RADIX_BITS };
typedef struct ndmi_sort_job {
    ndmi_sorted_update *from, *to;
    int64_t count, parts;
    int shift, bits;
    int64_t (*places)[NDMI_RADIX]; /* for each part and digit: a count, then where they go */
} ndmi_sort_job;

/* Item: a part. ndmi_cpu_place_digits comes between the two, on one thread. */
ndmi_cpu_kernel ndmi_cpu_count_digits, ndmi_cpu_move_digits;
void ndmi_cpu_place_digits(ndmi_sort_job *job);

#endif
