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
    int64_t position_step; /* between the elements of a unit */
    int32_t unit;          /* bytes */
    int64_t rows, columns;
    ndmi_divisor tile_rows, tile_columns, tiles_down;
    int32_t row_axis; /* the calculator's, along which rows follow each other; or 0 */
    int64_t first_column, column_step; /* of the tiles */

    /* The kernels of runs have just two axes in a tile, and `calc` has the others. Their `columns`
     * are those of `along` that they answer for. The kernels of lines use the spans too, and their
     * `columns` are a line's bytes. */
    ndmi_axis along, down;
    const char *begin[2], *end[2];                        /* of the bytes of `a` and `b`, by role */
    ndmi_divisor tiles_across, row_chunks, column_chunks; /* of 16 bytes, that a run may touch */
    bool is_interleaved; /* the few rows of a tile lie in one run */
    int32_t overhang;    /* the most units by which a digest's leaves reach beyond their tile */

    /* A digest of short lines sees each matrix as one line. These describe the true ones, and
     * `line` is 0 for the other kernels of runs. Its `column_chunks` are the lanes that stage a
     * run. */
    ndmi_divisor line;
    int64_t line_step;

    bool fits32;
    union {
        ndmi_calculator32 calc32;
        ndmi_index_calculator calc;
    };
} ndmi_inspect_params;

#define NDMI_COMPARE_UNROLL(unit) ((unit) == 16 ? 4 : 8)
enum { NDMI_COMPARED_PIECES = 2 };  /* by each thread */
enum { NDMI_DIGEST_THREADS = 128 }; /* each hashes a leaf */

/* A comparison's tile of runs. Unless its rows are interleaved, a digest's has a row for each
 * thread, and passes through a ring of stages in shared memory. */
enum { NDMI_COMPARED_ROWS = 128, NDMI_COMPARED_BYTES = 128, NDMI_DIGEST_STAGES = 4 };
enum { NDMI_RING_BLOCKS = 3 }; /* of NDMI_THREADS, on a multiprocessor */

/* The shared memory for so many runs, whose longest is whole chunks of 16 bytes. */
#define NDMI_ROOM_FOR_RUNS(runs, longest) (((runs) + 1) * 32 + (runs) * (longest))

#endif
