/* The parameters of comparisons and digests. */
#ifndef NDMI_CUDA_INSPECT_PARAMS_H
#define NDMI_CUDA_INSPECT_PARAMS_H

#include "kernels/cuda/common/params.h"
#include "src/core/inspection.h"

/* A slab is a range of the units: some whole axes, and a part of the next. The slabs along that
 * axis make a stack, whose last may be short. A run is contiguous in memory. It lies along one
 * axis, or is folded: it goes down short columns, one after the other. */
typedef struct ndmi_slabs {
    int64_t count, stack_units;
    ndmi_divisor in_stack;
    int32_t units, run_bytes;
    int64_t lowest, highest; /* bounds of the chunks of a whole slab, from its corner */
    ndmi_divisor step;       /* between the places of a run's units, in bytes */
    ndmi_divisor fold;       /* the units in a column, or 0 */
    int32_t fold_step;       /* what the step to another column adds */
    uint32_t fold_bits;      /* the multiples of `fold` */
    /* Counts the chunks of 16 bytes that the runs may touch. NDMI_DST is a run's place in the slab,
     * NDMI_SRC its offset in memory, and NDMI_INDEX the chunk's from the run's first. */
    ndmi_calculator32 slots;
} ndmi_slabs;

/* A gap after each leaf keeps the threads that hash them in different banks. */
enum { NDMI_LEAF_PITCH = NDMI_LEAF_BYTES + 8 };
enum { NDMI_SLAB_SLOTS = 8 };                              /* of each thread */
enum { NDMI_COMPARED_SLABS = 2, NDMI_DIGESTED_SLABS = 3 }; /* at once, on a multiprocessor */

/* Shared memory has the list of a block's slabs, a leaf's worth of slack, and the leaves that one
 * slab may touch. */
enum { NDMI_SLABS_IN_TURN = 15, NDMI_SLAB_LIST_BYTES = 512 };
#define NDMI_ROOM_FOR_SLAB(bytes) \
    (NDMI_SLAB_LIST_BYTES + ((bytes) / NDMI_LEAF_BYTES + 3) * NDMI_LEAF_PITCH)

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

    const char *begin[2], *end[2]; /* of the bytes of `a` and `b`, by role */
    int64_t line_bytes;            /* for the kernels of lines */

    /* The kernels of runs have just two axes in a tile, and `calc` has the others. Their `columns`
     * are those of `along` that they answer for. */
    ndmi_axis along, down;
    ndmi_divisor tiles_across, row_chunks, column_chunks; /* of 16 bytes, that a run may touch */
    bool is_interleaved; /* the few rows of a tile lie in one run */
    bool joins_rows;     /* a digest's leaves run on from each row into the next, within a matrix */
    int32_t overhang;    /* the most units by which a digest's leaves reach beyond their tile */

    /* A digest of short lines sees each matrix as one line. These describe the true ones, and
     * `line` is 0 for the other kernels of runs. */
    ndmi_divisor line, run_lanes;
    int64_t line_step;
    int32_t team; /* the threads that rearrange a tile */

    ndmi_slabs slabs; /* whose kernels take their lines from `along` */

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

/* From run to run there. It has the remainder of their step in global memory. */
#define NDMI_RUN_PITCH(longest, step) ((longest) + 16 + (int)((step)&15))

/* Threads that digest short lines read runs a word's worth of units apart. This moves those to
 * other banks. */
#define NDMI_RUN_SKEW(run, unit) ((run) / (4 / (unit)) * 16)

#endif
