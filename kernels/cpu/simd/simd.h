/* The innermost loops. This folder is compiled once for each instruction set, and each build gives
 * one table. Steps, offsets and widths are in bytes. A cell is a few elements that lie side by side
 * in every operand, and so move as one. */
#ifndef NDMI_CPU_SIMD_H
#define NDMI_CPU_SIMD_H

#include "src/index_rule.h"

enum { NDMI_CACHE_LINE = 64 };

/* Items begin .. end-1 of a job. Threads may take any shares of one job, in any order, and the
 * result is the same. No two threads have the same `worker` at once. */
typedef struct ndmi_share {
    int64_t begin, end;
    int worker;
} ndmi_share;

typedef void ndmi_cpu_kernel(void *job, ndmi_share share);

typedef void ndmi_cast_loop(char *restrict dst, const char *restrict src, int64_t count,
                            bool saturate);

/* Transposes matrices of cells. For each matrix m, row r and column c:
 *
 *     out[out_matrix[m] + out_column[c] + r * width] = in[in_matrix[m] + in_row[r] + c * width] */
typedef struct ndmi_shuffle {
    enum {
        NDMI_BY_CELL,  /* anything */
        NDMI_BY_BLOCK, /* `rows` fill NDMI_BLOCK_BYTES; if `columns` do not, it reads past them */
        NDMI_SPLIT,    /* 2 to 4 columns, and the rows follow each other in `in` */
        NDMI_WEAVE     /* 2 to 4 rows, and the columns follow each other in `out` */
    } method;          /* all but the first need a width of 1, 2, 4 or 8 */
    int width, rows, columns, matrices;
    const int32_t *in_row, *out_column, *in_matrix, *out_matrix;
} ndmi_shuffle;

enum { NDMI_BLOCK_BYTES = 16, NDMI_MOST_STRANDS = 4 };

/* The offset for an index that names no place. */
#define NDMI_NOWHERE INT64_MIN

/* Update k takes the cell at values + value_offsets[k] to table + offsets[k]. */
typedef struct ndmi_updates {
    char *table;
    const char *values;
    const int64_t *offsets, *value_offsets;
    int64_t count;
} ndmi_updates;

enum { NDMI_WIDEST_CELL = 512 };

typedef struct ndmi_simd {
    const char *name;

    /* The loop that casts contiguous elements between two different dtypes. */
    ndmi_cast_loop *(*find_cast)(int32_t from, int32_t to);

    void (*move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int width);
    void (*shuffle)(char *out, const char *in, const ndmi_shuffle *shuffle);

    /* Job: an ndmi_tile_job. Item: a tile. */
    ndmi_cpu_kernel *copy_tiles;

    /* Like `move`, but writes the whole cache lines within each cell past the caches. Other threads
     * see those only after `fence`. NULL where ordinary stores do as well. */
    void (*stream)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                   int width);
    void (*fence)(void);

    /* offsets[k] = k * lane_step + (index k - base) * stride. Returns false, with offsets that mean
     * nothing, unless every index lies on the axis as it is. */
    bool (*locate)(int64_t *offsets, const char *index, int64_t index_step, int64_t count,
                   const ndmi_index_rule *rule, int64_t stride, int64_t lane_step);

    /* Cell k of dst comes from table + offsets[k], or is zero bits if that is NDMI_NOWHERE. */
    void (*pick)(char *dst, int64_t dst_step, const char *table, const int64_t *offsets,
                 int64_t count, int width);

    /* Both apply updates in order. A cell to add is `scalars` of an accumulator's dtype; a sum that
     * is a NaN becomes the positive quiet one. */
    void (*put)(const ndmi_updates *updates, int width);
    void (*add_at)(const ndmi_updates *updates, int32_t dtype, int scalars);

    /* Adds contiguous scalars of an accumulator's dtype. */
    void (*add)(int32_t dtype, char *restrict sums, const char *restrict terms, int64_t count);

    /* Makes every float sum that will be stored as a NaN the positive quiet one, and saturates. */
    void (*settle)(int32_t dst_dtype, char *sums, int64_t count, bool saturate);
} ndmi_simd;

extern const ndmi_simd ndmi_simd_portable, ndmi_simd_avx2;

#endif
