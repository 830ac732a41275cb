/* A permutation seen as matrices whose rows are contiguous in the source, and whose columns are in
 * the destination. A matrix is cut into strips of columns, and a strip into bands of rows. */
#ifndef NDMI_CPU_BANDS_H
#define NDMI_CPU_BANDS_H

#include "kernels/cpu/copy/copy.h"

enum {
    /* At most. More rows that lie a power of two apart would crowd each other out of the cache. */
    NDMI_BAND_ROWS = 32,
    /* At most. Each may lie in a page of its own, and the processor must remember them all. */
    NDMI_STRIP_COLUMNS = 1024
};

/* What a worker keeps for each column of its strip. */
typedef struct ndmi_strip {
    /* The end of the band before, which shares a cache line with the start of this one. */
    _Alignas(NDMI_CACHE_LINE) char carried[NDMI_STRIP_COLUMNS][NDMI_CACHE_LINE];
    int64_t dst_offset[NDMI_STRIP_COLUMNS];
} ndmi_strip;

typedef struct ndmi_band_params {
    char *dst;
    const char *src;
    int width; /* 2, 4 or 8 */
    ndmi_layout rows, columns, matrices;
    int64_t row_count, column_count, bands, strips; /* of a matrix */
    int band_rows, strip_columns;
    bool carries;          /* columns may start or end within a cache line */
    ndmi_strip *by_worker; /* for the caller to set */
} ndmi_band_params;

/* False unless a copy can go past the caches, casts nothing, has cells of 2, 4 or 8 bytes, and has
 * long runs on both sides. The kernel is the instruction set's `copy_bands`. */
bool ndmi_cpu_plan_bands(ndmi_band_params *params, const ndmi_copy_params *copy);

#endif
