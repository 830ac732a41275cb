/* The parameters of comparisons and digests. */
#ifndef NDMI_CUDA_INSPECT_PARAMS_H
#define NDMI_CUDA_INSPECT_PARAMS_H

#include "kernels/cuda/common/params.h"
#include "src/core/inspection.h"

/* Units are numbered in the order in which they are used, and seen as a matrix in which the rows
 * are neighbours in memory, for the operand that has another order. A block takes a tile of that
 * matrix, and loads that operand with its lanes across the rows. If there is no such operand, the
 * matrix is one row. */
typedef struct ndmi_inspect_params {
    const char *a, *b;
    ndmi_findings *findings;
    ndmi_number_format format;
    int64_t first;         /* the position of the first element, or the number of the first leaf */
    int64_t position_step; /* between the elements of a unit */
    int32_t unit;          /* bytes */
    int64_t rows, columns;
    ndmi_divisor tile_rows, tile_columns, tiles_down;
    bool fits32;
    union {
        ndmi_calculator32 calc32;
        ndmi_index_calculator calc;
    };
} ndmi_inspect_params;

#define NDMI_COMPARE_UNROLL(unit) ((unit) == 16 ? 4 : 8)
enum { NDMI_DIGEST_THREADS = 128 }; /* each hashes a leaf */

#endif
