/* The innermost loops. This folder is compiled once for each instruction set, and each build gives
 * one table. Steps, offsets and widths are in bytes. A cell is a few elements that lie side by side
 * in every operand, and so move as one. */
#ifndef NDMI_CPU_SIMD_H
#define NDMI_CPU_SIMD_H

#include "src/core/index_rule.h"

enum { NDMI_CACHE_LINE = 64 };

/* Items begin .. end-1 of a kernel's work. Threads may take any shares of it, in any order, and the
 * result is the same. No two threads have the same `worker` at once. */
typedef struct ndmi_share {
    int64_t begin, end;
    int worker;
} ndmi_share;

typedef void ndmi_cpu_kernel(void *params, ndmi_share share);

typedef void ndmi_cast_loop(char *restrict dst, const char *restrict src, int64_t count,
                            bool saturate);

/* Transposes matrices of cells. For each matrix m, row r and column c:
 *
 *     out[out_matrix[m] + out_column[c] + r * width] = in[in_matrix[m] + in_row[r] + c * width] */
typedef struct ndmi_shuffle {
    enum {
        NDMI_BY_CELL,  /* anything */
        NDMI_BY_BLOCK, /* `rows` fill NDMI_BLOCK_BYTES; if `columns` do not, it reads past them */
        NDMI_DEINTERLEAVE, /* 2 to 4 columns, and the rows follow each other in `in` */
        NDMI_INTERLEAVE    /* 2 to 4 rows, and the columns follow each other in `out` */
    } method;              /* all but the first need a width of 1, 2, 4 or 8 */
    int width, rows, columns, matrices;
    const int32_t *in_row, *out_column, *in_matrix, *out_matrix;
} ndmi_shuffle;

enum { NDMI_BLOCK_BYTES = 16, NDMI_MAX_CHANNELS = 4 };

enum {
    NDMI_GATHER = -1, /* from the table; an index that names no place gives zero bits */
    NDMI_SCATTER = 0  /* into the table */
};

/* For each k below `count`, the cell at values + k * value_step meets the one at
 * table + k * slice_step + resolve(index k) * table_stride. */
typedef struct ndmi_indexed_line {
    /* NDMI_GATHER, NDMI_SCATTER, or a reduction over scalars of `dtype`, whose NaNs are all the
     * positive quiet one. */
    int32_t action;
    int32_t dtype;
    int width;
    const ndmi_index_rule *rule;
    char *table, *values;
    const char *index;
    int64_t table_stride, slice_step, value_step, index_step, count;
    int64_t own_first, own_count; /* other coordinates are left to other threads */
    int64_t lead, prefetch_end;   /* at each k below `prefetch_end`, it may ask for cell k + lead */
} ndmi_indexed_line;

enum { NDMI_WIDEST_CELL = 512 };

typedef struct ndmi_simd {
    const char *name;

    /* The loop that casts contiguous elements between two different dtypes. */
    ndmi_cast_loop *(*find_cast)(int32_t from, int32_t to);

    void (*move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int width);
    void (*shuffle)(char *out, const char *in, const ndmi_shuffle *shuffle);

    /* Takes ndmi_tile_params. Item: a tile. */
    ndmi_cpu_kernel *copy_tiles;

    /* Like `move`, but writes the whole cache lines within each cell past the caches. Other threads
     * see those only after `fence`. NULL where ordinary stores do as well. */
    void (*stream)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                   int width);
    void (*fence)(void);

    /* Returns false if it met a bad index. */
    bool (*move_indexed)(const ndmi_indexed_line *line);

    /* Whether every index lies on the axis without the help of its mode. */
    bool (*on_axis)(const char *index, int64_t step, int64_t count, const ndmi_index_rule *rule);

    /* Reduces contiguous scalars into results of their own dtype. For a sum, they may also be bf16,
     * with f32 results. */
    void (*reduce)(int32_t reduction, int32_t dtype, char *restrict sums,
                   const char *restrict terms, int64_t count);

    /* sums += terms * *weight, with each product rounded. The terms are f32 or f64 like the other
     * two, or bf16 beside f32. */
    void (*add_weighted)(int32_t dtype, char *restrict sums, const char *restrict terms,
                         const char *weight, int64_t count);

    /* Makes every float sum that will be stored as a NaN the positive quiet one, and saturates. */
    void (*settle)(int32_t dst_dtype, char *sums, int64_t count, bool saturate);
} ndmi_simd;

extern const ndmi_simd ndmi_simd_portable, ndmi_simd_avx2;

#endif
