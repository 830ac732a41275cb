/* The parameters of scaled casts. */
#ifndef NDMI_CUDA_SCALED_PARAMS_H
#define NDMI_CUDA_SCALED_PARAMS_H

#include "kernels/cuda/common/params.h"
#include "src/core/scaling.h"

/* A piece is a few values of one block, along one of its axes, the line. A thread takes several
 * pieces, each in a slot. To keep them apart from blocks of values, a block of threads is called a
 * CTA here. */
enum { NDMI_PIECE_VALUES = 16, NDMI_SCALED_UNROLL = 4 };

/* The width for which a kernel is compiled, or 0 for the one that takes any dtype. */
NDMI_INLINE int ndmi_float_width(int32_t dtype)
{
    return dtype == NDM_F32 ? 4 : dtype == NDM_F16 || dtype == NDM_BF16 ? 2 : 0;
}

/* Whether dequantizing has a kernel for a source's dtype, besides the one that takes any. */
NDMI_INLINE bool ndmi_is_code(int32_t dtype)
{
    return ndmi_width(dtype) == 1 && dtype != NDM_BOOL && dtype != NDM_F8E8M0;
}

/* A piece of codes is 16 values. A piece that is dequantized is 16 bytes of the result. */
NDMI_INLINE int ndmi_piece_values(const ndmi_scaling *scaling)
{
    return scaling->action != NDMI_DEQUANTIZE                        ? NDMI_PIECE_VALUES
           : ndmi_float_width(scaling->operand[NDMI_DST].dtype) == 2 ? 8
                                                                     : 4;
}

/* Element 2j of a piece lies j * `step` bytes after its first, and element 2j + 1 `second` bytes
 * further. */
typedef struct ndmi_piece_side {
    int64_t second;
    int32_t step;
    int32_t item_shift; /* 1 if an item is two elements */
} ndmi_piece_side;

typedef struct ndmi_scaled_params {
    ndmi_scaling scaling;

    /* A slot's number has three fields. From the lowest, they are `across_shift` bits of the outer
     * number, `team_shift` bits of the inner number, and more bits of the outer one. The CTA's
     * number gives the rest of both: its part and its group. */
    int32_t across_shift, team_shift, slot_shift;
    ndmi_divisor faster; /* the count of parts; or of groups, if there is an `across_shift` */

    bool loads_vectors, stores_vectors; /* then all pieces are whole */
    bool loads_evenly; /* they are whole, and their elements are `second` apart in the source */
    /* A thread's pieces are of neighbouring blocks, and one load brings it an element of each. The
     * bits that tell its slots apart are then the outer number's lowest. */
    bool loads_across;
    /* Unless this is 0, so many bits of a slot's number go across the destination's lines. Threads
     * then hand their results over, to store along the lines. */
    int32_t turn_shift;
    int32_t teams_at, results_at; /* in shared memory */

    /* A piece has so many items, which are values or pairs; and one more if its place on the line
     * is below `longer`. */
    int32_t items, longer;
    ndmi_piece_side side[2];

    /* The inner number counts pieces of a block, and the outer one blocks. Role NDMI_POSITION of
     * `inner` is the place on the line. */
    ndmi_calculator32 inner, outer;
} ndmi_scaled_params;

/* Shared memory has a record for each slot, then one for each team, and then the results that are
 * handed over. Slots have a gap after each warp's, so that lanes can go across them. */
enum { NDMI_SLOT_BYTES = 8, NDMI_TEAM_BYTES = 24, NDMI_RESULT_BYTES = 16 };
NDMI_INLINE unsigned ndmi_padded_slot(unsigned slot) { return slot + slot / NDMI_WARP; }

#endif
