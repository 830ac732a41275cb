/* Updates of narrow rows, which any kind of plan can list a batch at a time. One thread applies
 * them as they come. Several first partition them by owner, which keeps their order within each
 * row. */
#ifndef NDMI_CPU_UPDATES_H
#define NDMI_CPU_UPDATES_H

#include "kernels/cpu/common/kernel.h"
#include "src/core/arith.h"

/* Evenly spaced rows of one cell each. */
typedef struct ndmi_row_table {
    const ndmi_simd *simd;
    ndmi_indexed_line line; /* all but the parts that a batch brings */
    int64_t rows;
    uint32_t *counts; /* of each row's updates; may be NULL */
} ndmi_row_table;

/* The values of a batch. A few such buffers must fit the stack of any thread that calls. */
enum { NDMI_UPDATES_BYTES = 8 << 10 };

static inline int ndmi_updates_in_batch(int width)
{
    return (int)ndmi_min(NDMI_UPDATES_BYTES / width, NDMI_BATCH);
}

typedef struct ndmi_updates {
    ndmi_coordinates rows;
    const char *values; /* in the table's dtype */
    int64_t value_step;
    _Alignas(NDMI_CACHE_LINE) int64_t row_buffer[NDMI_BATCH];
    char buffer[NDMI_UPDATES_BYTES];
} ndmi_updates;

void ndmi_apply_updates(const ndmi_row_table *table, const ndmi_coordinates *rows,
                        const char *values, int64_t value_step);

/* Lists updates from `first` on: at least one, and at most `count`, which is within a batch. */
typedef void ndmi_update_lister(void *source, ndmi_updates *out, int64_t first, int count);

typedef struct ndmi_update_params {
    ndmi_row_table table;
    ndmi_update_lister *list;
    void *source;
    /* A partition goes in rounds. Each cuts the updates from `first` up to `end` into parts. It
     * numbers the rows in an i32. */
    int64_t first, end, part_length;
    int owners;
    int shift; /* rows that differ only in so many low bits have one owner */
    char *parts;
} ndmi_update_params;

enum { NDMI_LONGEST_PART = 1 << 15 };

/* What each part takes of `parts`. */
int64_t ndmi_part_bytes(const ndmi_update_params *params);

/* Item: an update after `first`; a part of the round; an owner. */
ndmi_cpu_kernel ndmi_cpu_apply_in_order, ndmi_cpu_partition, ndmi_cpu_apply_owned;

#endif
