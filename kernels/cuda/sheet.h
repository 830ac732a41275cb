/* The sheet kernel's job: a permutation of 1- or 2-byte elements, moved as packed words.
 *
 * The source's fastest axes are taken as one, which numbers the columns of a matrix, and the
 * destination's fastest as another, which numbers its rows. A block moves one sheet: any range of
 * rows and of columns, wherever the array's own axes end. Its threads read aligned words of 16
 * rows, shift and transpose them in registers, and leave the columns in shared memory. From there
 * each column goes out in aligned vectors. */
#ifndef NDMI_CUDA_SHEET_H
#define NDMI_CUDA_SHEET_H

#include "kernels/cuda/grid.h"
#include "kernels/cuda/sector.h"
#include "src/window_rule.h"

enum {
    NDMI_SHEET_AXES = 8,
    NDMI_SHEET_BAND = 16 /* rows that a thread reads together */
};

/* The rows, or the columns: where each starts in the operand in which it is contiguous. */
typedef struct ndmi_sheet_lines {
    int32_t count, rank;
    int32_t grid_axis; /* that steps through them, or -1 if one sheet holds all */
    struct {
        ndmi_divisor extent;
        int64_t stride;
    } axis[NDMI_SHEET_AXES];
} ndmi_sheet_lines;

typedef struct ndmi_sheet_job {
    char *dst;
    const char *src;
    const char *src_begin, *src_end; /* no word may reach outside these */
    const ndmi_shift *shift;
    int32_t width;
    uint32_t threads;

    /* A sheet reads `words` of each row in its bands. In each column it stores `vectors` of 16
     * bytes, from the first sector that starts within the sheet; its bands reach as far as those.
     */
    ndmi_divisor words, vectors;
    int32_t bands;
    bool misaligned; /* some column starts or ends inside a sector */

    /* In shared memory: the rows' addresses, the columns' addresses, and the columns. */
    uint32_t column_table_at, data_at, pitch, shared_bytes;

    ndmi_sheet_lines rows, columns;
    ndmi_grid grid;
} ndmi_sheet_job;

#endif
