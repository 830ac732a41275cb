/* The indexing kernels. docs/cpu.md says which calls each is for. */
#ifndef NDMI_CPU_INDEX_H
#define NDMI_CPU_INDEX_H

#include "kernels/cpu/index/updates.h"

#include <stdatomic.h>

/* What first_bad holds while no index is bad. */
#define NDMI_NO_POSITION INT64_MAX

static inline void ndmi_lower_first_bad(_Atomic int64_t *first_bad, int64_t position)
{
    int64_t seen = atomic_load(first_bad);
    while (position < seen && !atomic_compare_exchange_weak(first_bad, &seen, position))
        continue;
}

/* What every kernel that reads an index works from. */
typedef struct ndmi_index_params {
    const ndmi_index_plan *plan;
    ndmi_index_term term;      /* the plan's one index */
    const ndmi_layout *layout; /* counts cells */
    /* For `gather_cells` and `scatter_direct`: a fastest axis too short to make a line, taken out
     * of the layout. Each piece of a line is done once for each step along it. */
    ndmi_axis across;
    ndmi_mover mover;
    ndmi_scale scale;
    _Atomic int64_t first_bad;
} ndmi_index_params;

/* Item: a cell of the layout. For `gather_rows`, the index must stand still along a line. */
ndmi_cpu_kernel ndmi_cpu_check, ndmi_cpu_gather_rows, ndmi_cpu_gather_cells;

/* Updates that are applied as they come. The index has been checked. */
typedef struct ndmi_direct_params {
    ndmi_index_params index;
    int slice_axis; /* to share out, or -1 */
    /* If set, the axis that is shared out is no slice: worker k has a dense table of its own, at
     * private_tables + k * table_bytes, which starts as the sum's identity. */
    char *private_tables;
    int64_t table_bytes;
    int workers;
} ndmi_direct_params;

/* Item: a coordinate on the slice axis. Without one, a coordinate on the indexed axis: a share
 * reads the whole index, and applies the updates that name its own. */
ndmi_cpu_kernel ndmi_cpu_scatter_direct;

/* The updates of a plain plan whose index has been checked. The layout's NDMI_DST strides count the
 * rows of `keys`. */
typedef struct ndmi_numbered_params {
    ndmi_index_params *index;
    ndmi_numbering keys;
} ndmi_numbered_params;
ndmi_update_lister ndmi_cpu_list_numbered;

/* Item: a scalar of the table. The first readies the workers' tables, and the second adds them to
 * the destination. */
ndmi_cpu_kernel ndmi_cpu_clear_tables, ndmi_cpu_merge_tables;

typedef struct ndmi_sorted_update {
    int64_t key; /* the number of its destination row; keys.count if the update is dropped */
    int64_t src_offset;
} ndmi_sorted_update;

typedef struct ndmi_sorted_params {
    ndmi_index_params index; /* over the updates */
    const ndmi_layout *row;
    ndmi_numbering keys;
    ndmi_sorted_update *updates;
    int64_t update_count;
} ndmi_sorted_params;

/* Item: an update. The first lists them. Once they are sorted, the updates with one key are a
 * segment, and the others apply a whole segment when they meet its first update. */
ndmi_cpu_kernel ndmi_cpu_list_updates, ndmi_cpu_assign_sorted, ndmi_cpu_reduce_sorted;

/* One pass of the sort, over `parts` equal shares of the updates. */
enum { NDMI_RADIX_BITS = 11, NDMI_RADIX = 1 << NDMI_RADIX_BITS };
typedef struct ndmi_sort_params {
    ndmi_sorted_update *from, *to;
    int64_t count, parts;
    int shift, bits;
    int64_t (*places)[NDMI_RADIX]; /* for each part and digit: a count, then where they go */
} ndmi_sort_params;

/* Item: a part. ndmi_cpu_place_digits comes between the two, on one thread. */
ndmi_cpu_kernel ndmi_cpu_count_digits, ndmi_cpu_move_digits;
void ndmi_cpu_place_digits(ndmi_sort_params *params);

#endif
