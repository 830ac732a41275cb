/* The parameters of the register transpose.
 *
 * The source's fastest axes are taken as one, which numbers the columns of a matrix, and the
 * destination's fastest as another, which numbers its rows. A block moves one tile: any range of
 * rows and of columns, wherever the array's own axes end. Its threads read aligned words of 16
 * rows, shift and transpose them in registers, and leave the columns in shared memory. From there
 * each column goes out in aligned vectors. */
#ifndef NDMI_CUDA_REGISTER_TRANSPOSE_H
#define NDMI_CUDA_REGISTER_TRANSPOSE_H

#include "kernels/cuda/copy/params.h"

enum {
    NDMI_MATRIX_AXES = 8,
    NDMI_TRANSPOSE_BAND = 16 /* rows that a thread reads together */
};

/* The rows, or the columns: where each starts in the operand in which it is contiguous. */
typedef struct ndmi_matrix_lines {
    int32_t count, rank;
    int32_t grid_axis; /* that steps through them, or -1 if one tile holds all */
    struct {
        ndmi_divisor extent;
        int64_t stride;
    } axis[NDMI_MATRIX_AXES];
} ndmi_matrix_lines;

typedef struct ndmi_transpose_params {
    char *dst;
    const char *src;
    const char *src_begin, *src_end; /* no word may reach outside these */
    const ndmi_shift *shift;
    int32_t width;

    /* A tile reads `words` of each row in its bands. In each column it stores `vectors` of 16
     * bytes, from the first sector that starts within the tile; its bands reach as far as those.
     */
    ndmi_divisor words, vectors;
    int32_t bands;
    bool misaligned; /* some column starts or ends inside a sector */

    /* In shared memory: the rows' addresses, the columns' addresses, and the columns. */
    uint32_t column_table_at, data_at, pitch, shared_bytes;

    ndmi_matrix_lines rows, columns;
    ndmi_grid grid;
} ndmi_transpose_params;

#endif
