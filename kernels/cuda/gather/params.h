/* The parameters of the gather kernels. All but the shared-memory gather also run in reverse, as a
 * scatter whose entries name different rows, or may race. */
#ifndef NDMI_CUDA_GATHER_PARAMS_H
#define NDMI_CUDA_GATHER_PARAMS_H

#include "kernels/cuda/common/index_params.h"

typedef struct ndmi_gather_params {
    ndmi_index_operands operands;
    ndmi_index_calculator calc;
} ndmi_gather_params;

#define NDMI_GATHER_UNROLL(src_width) ((src_width) == 16 ? 2 : 4)

/* The table's extent and stride fit in 31 bits too. A cast is between dtypes of up to 4 bytes, and
 * has NDMI_GATHER_UNROLL. Without one, the unroll is short; or long, for elements under 16 bytes.
 */
typedef struct ndmi_gather32_params {
    ndmi_index_operands operands;
    ndmi_calculator32 calc;
} ndmi_gather32_params;
enum { NDMI_SHORT_UNROLL = 2, NDMI_LONG_UNROLL = 8 };

/* The loop's axes are shared out between two sides. A block moves a tile of size[0] items of one
 * side by size[1] of the other. All offsets fit in 31 bits, and there is no cast. */
typedef struct ndmi_gather_tile_params {
    ndmi_index_operands operands;
    ndmi_calculator32 side[2];
    ndmi_divisor size[2];
    bool down_first;    /* blocks go along side 1 before side 0 */
    ndmi_divisor tiles; /* along the side that they go first */
    /* Stores go along side 0. With a pitch of 0 the tile is straight, and loads go along side 0
     * too. Otherwise it transposes: loads go along side 1, into rows of shared memory that are so
     * many bytes apart.
     */
    int32_t pitch;
    int32_t data_at; /* where those rows start, after the offsets of the tile's edges */
    /* The side along which the index moves, or NDMI_BOTH_SIDES. That is only for a gather that
     * transposes, and not for an index with few values. */
    int32_t indexed_side;
} ndmi_gather_tile_params;
enum { NDMI_BOTH_SIDES = 2 };

/* The elements that a thread loads at once. Side 1 of a straight tile is a whole number of them for
 * each thread. */
#define NDMI_TILE_BATCH(width, both_sides) \
    ((width) == 16 ? 2 : (width) == 8 || (both_sides) ? 4 : 8)

/* A block copies one batch slice of the table to shared memory, and serves up to `share` entries
 * from there. Axis 0 of `slices` counts those shares. There is no cast. */
typedef struct ndmi_gather_shared_params {
    ndmi_index_operands operands;
    int32_t lowest, bytes; /* of a slice, from its element 0 */
    int32_t share;
    ndmi_axis entries;
    ndmi_index_calculator slices;
} ndmi_gather_shared_params;
enum { NDMI_GATHER_SHARED_ROOM = 32 }; /* further bytes, for a barrier and the slice's alignment */

#endif
