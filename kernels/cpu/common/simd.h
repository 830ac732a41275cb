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

/* Makes a contiguous line of tiny cells, several from each block of the source. For each cell k:
 *
 *     dst[k * width + b] = src[k * step + the offset of byte b in a cell] */
typedef struct ndmi_swizzle {
    int width, step;
    int span;  /* of a cell in the source */
    int cells; /* whose bytes fit one block on either side */
    /* For each byte of those cells. The offsets count from the lowest byte that they read. */
    uint8_t from[NDMI_BLOCK_BYTES];
} ndmi_swizzle;

/* Indices that are resolved together: as a rule, and at most. */
enum { NDMI_BATCH = 256, NDMI_LONGEST_BATCH = 1024 };

/* Stands for the coordinate or the offset of an entry that takes no part. */
#define NDMI_NOWHERE INT64_MIN

/* A batch of indices, as coordinates on their axis. */
typedef struct ndmi_coordinates {
    const int64_t *at; /* `buffer`, or the index itself if it needs no change */
    int count;
    bool has_gaps; /* some may be NDMI_NOWHERE */
    bool has_bad;
    int64_t *buffer; /* the caller's, with room for a batch */
} ndmi_coordinates;

/* A batch of i32 or i64 indices as the user gave them. Those from `base` to base + last lie on the
 * axis, whatever the mode. */
typedef struct ndmi_plain_index {
    const char *data;
    int64_t step, base;
    uint64_t last;
    int32_t dtype;
    int count;
} ndmi_plain_index;

enum {
    NDMI_GATHER = -1, /* from the table; NDMI_NOWHERE gives zero bits */
    NDMI_SCATTER = 0  /* into the table */
};

/* For each k from `first` up to `end`, the cell at values + (k - first) * value_step meets the one
 * at table + k * slice_step + at[k] * table_stride. */
typedef struct ndmi_indexed_line {
    /* NDMI_GATHER, NDMI_SCATTER, or a reduction over scalars of `dtype`, whose NaNs are all the
     * positive quiet one. */
    int32_t action;
    int32_t dtype;
    int width;
    char *table, *values;
    int64_t table_stride, slice_step, value_step;
    const ndmi_coordinates *coordinates;
    int first, end;
    int64_t own_first, own_count; /* a write leaves other coordinates alone, unless this is 0 */
    int lead;                     /* cells to ask for ahead, as far as the coordinates go */
    /* Where the next batch's indices begin, or NULL. To read them only when they are needed would
     * leave the memory idle while cells move, and the core idle while they arrive. */
    const char *next_index;
    int64_t index_step;
} ndmi_indexed_line;

enum {
    NDMI_WIDEST_CELL = 512,
    NDMI_NARROW_ROW = 64 /* fits a few registers, and is cheap to copy on its way */
};

/* Runs of entries that each go to one narrow row of f32 or f64. Run r ends before entry end[r], and
 * has at least one. For each entry k of it: table[row[r]] += the cell at values + at[k]. */
typedef struct ndmi_runs {
    int32_t dtype;
    int width, count;
    char *table;
    int64_t table_stride;
    const char *values;
    const int64_t *at, *row;
    const int32_t *end;
} ndmi_runs;

typedef struct ndmi_simd {
    const char *name;

    /* The loop that casts contiguous elements between two different dtypes. */
    ndmi_cast_loop *(*find_cast)(int32_t from, int32_t to);

    void (*move)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                 int width);
    void (*shuffle)(char *out, const char *in, const ndmi_shuffle *shuffle);

    /* `src` is the lowest byte of the first cell. NULL on a level that cannot shuffle bytes. */
    void (*swizzle)(char *dst, const char *src, int64_t count, const ndmi_swizzle *swizzle);

    /* Takes ndmi_tile_params. Item: a tile. */
    ndmi_cpu_kernel *copy_tiles;

    /* Takes ndmi_band_params. Item: a band. */
    ndmi_cpu_kernel *copy_bands;

    /* Takes ndmi_scaled_tiles. Item: a tile, or for NDMI_QUANTIZE all tiles of a group. */
    ndmi_cpu_kernel *scale_tiles;

    /* Like `move`, but writes the whole cache lines within each cell past the caches. Other threads
     * see those only after `fence`. NULL where ordinary stores do as well. */
    void (*stream)(char *dst, int64_t dst_step, const char *src, int64_t src_step, int64_t count,
                   int width);
    void (*fence)(void);

    void (*resolve)(ndmi_coordinates *out, const char *index, int64_t step, int count,
                    const ndmi_index_rule *rule);
    void (*move_indexed)(const ndmi_indexed_line *line);

    /* The same in one pass, for a line without coordinates. It stops at an index that is off the
     * axis, or sooner, and returns the first k that it has left. */
    int (*move_while_on_axis)(const ndmi_indexed_line *line, const ndmi_plain_index *index);

    /* Keeps each row in registers for its run. It leaves NaNs as move_indexed does. */
    void (*add_runs)(const ndmi_runs *runs);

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
