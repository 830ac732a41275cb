/* The kernels of fused moves, of ndm_group and of ndm_nonzero. src/core/fusion.h explains the
 * words. */
#ifndef NDMI_CPU_FUSED_H
#define NDMI_CPU_FUSED_H

#include "kernels/cpu/common/fold.h"
#include "kernels/cpu/index/index.h"
#include "src/plan/fused.h"

typedef struct ndmi_fused_params {
    const ndmi_index_plan *plan;
    const ndmi_fusion *fusion;
    const ndmi_simd *simd;
    int64_t counted;     /* entries within the count */
    int64_t first_place; /* of those that are checked */
    ndmi_sorted_update
        *sorted;    /* by keys: each has a key, and an entry in place of a source offset */
    bool all_empty; /* every row is treated as one that no entry names */
    bool prefetches;
    int64_t parts; /* into which each row is cut, so that few rows still occupy all threads */
    _Atomic int64_t first_bad;
} ndmi_fused_params;

/* Places that are resolved together. */
typedef struct ndmi_batch {
    int count;
    bool has_gaps; /* some entries may take no part; they have NDMI_NOWHERE in both arrays */
    bool in_order; /* the entries are the places themselves */
    int64_t first;
    int64_t entry[NDMI_BATCH];
    int64_t src[NDMI_BATCH]; /* the offset of the source's row */
} ndmi_batch;

/* Gathers cells at byte offsets from `data`, and puts them `step` apart. */
void ndmi_gather_batch(const ndmi_fused_params *params, const ndmi_batch *batch, char *out,
                       int64_t step, const char *data, const int64_t *offsets, int width);

/* Gives each entry's offset by a map, or NDMI_NOWHERE. */
void ndmi_map_entries(int64_t *offsets, const ndmi_batch *batch, const ndmi_fusion *fusion,
                      ndmi_map map);

/* Fills in a batch for `count` places from `first` on. */
void ndmi_resolve_places(ndmi_batch *batch, const ndmi_fused_params *params, int64_t first,
                         int count);

/* The same by keys, for entries in their own order. It also gives their keys, and returns whether
 * an index may be bad. */
bool ndmi_resolve_keys(ndmi_batch *batch, int64_t *key, const ndmi_fused_params *params,
                       int64_t first, int count);

/* Where a destination row's places begin, by bags or by offsets. */
static inline int64_t ndmi_first_place(const ndmi_fusion *fusion, int64_t row)
{
    return fusion->grouping == NDMI_BY_BAGS
               ? row * fusion->bag
               : (int64_t)ndmi_position_at(fusion, &fusion->offsets, row);
}

/* Casts a weight to the accumulator. */
static inline ndmi_mover ndmi_weight_mover(const ndmi_fused_params *params)
{
    int32_t wide = ndmi_accumulator(params->plan->cast.to);
    return ndmi_make_mover(
        params->simd,
        (ndmi_cast){params->fusion->weight ? params->fusion->weight_dtype : wide, wide, false});
}

/* These lower first_bad. Item: an offset; a place after first_place; an entry, whose key goes into
 * `sorted`, or fusion->rows if it takes no part. */
ndmi_cpu_kernel ndmi_cpu_check_offsets, ndmi_cpu_check_places, ndmi_cpu_list_keys;

/* Item: a part of a destination row; by keys, a part of the row that starts at a place, if one
 * does. */
ndmi_cpu_kernel ndmi_cpu_move_segments;

/* For an assignment with no weight, by bags. Item: an entry. */
ndmi_cpu_kernel ndmi_cpu_move_entries;

/* A move whose row is one narrow cell, and whose weight is the same along it. */
typedef struct ndmi_narrow_params {
    const ndmi_fused_params *fused;
    const ndmi_row_table *table;
    ndmi_mover term, weigh; /* of a cell and of a weight, into the table's dtype */
} ndmi_narrow_params;

/* By keys, its entries are a list of updates. Otherwise, the kernel's item is a destination row. */
ndmi_update_lister ndmi_cpu_list_narrow;
ndmi_cpu_kernel ndmi_cpu_move_narrow;

/* Item: a place of `sorted`, or the end. */
ndmi_cpu_kernel ndmi_cpu_write_groups;

typedef struct ndmi_nonzero_params {
    const ndmi_nonzero_plan *plan;
    int64_t parts;
    int64_t
        before[NDM_MAX_THREADS + 1]; /* the true elements before each part, once they are counted */
} ndmi_nonzero_params;

/* Item: a part of the mask. The first leaves its own count in before[part + 1]. */
ndmi_cpu_kernel ndmi_cpu_count_nonzero, ndmi_cpu_write_nonzero;

/* Item: a position after the last true one. */
ndmi_cpu_kernel ndmi_cpu_pad_nonzero;

static inline void ndmi_store_position(char *address, int32_t dtype, int64_t position)
{
    if (dtype == NDM_I32)
        memcpy(address, &(int32_t){(int32_t)position}, sizeof(int32_t));
    else
        memcpy(address, &position, sizeof position);
}

#endif
