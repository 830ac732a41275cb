/* Loops over the blocks of a scaled cast, and over the values of one. */
#ifndef CONFORMANCE_BLOCKS_H
#define CONFORMANCE_BLOCKS_H

#include "tools/verify/oracle/box.h"

typedef struct block_walk {
    const op_call *call;
    const ndm_view *values; /* the array that is not the codes */
    box grid;
    box inside; /* the block at grid.at, once it is entered */
    int64_t corner[NDM_MAX_RANK];
} block_walk;

static inline bool spans_axis(int64_t block, int64_t extent)
{
    return block == NDM_WHOLE_AXIS || block >= extent;
}

/* Even on an empty axis, a block that is said to be the whole of it counts. */
static inline int64_t blocks_along(int64_t block, int64_t extent)
{
    if (block == NDM_WHOLE_AXIS || block == extent)
        return 1;
    return extent / block + (extent % block != 0);
}

/* For OP_QUANTIZE and OP_DEQUANTIZE. */
static inline block_walk blocks_of(const op_call *call)
{
    block_walk b = {call, &call->view[call->kind == OP_QUANTIZE ? SCALED_SRC : DST]};
    b.grid.rank = b.inside.rank = b.values->rank;
    for (int k = 0; k < b.values->rank; k++)
        b.grid.shape[k] = blocks_along(call->scaling.block[k], b.values->shape[k]);
    return b;
}

/* Gives the number of values in the block at grid.at. */
static inline int64_t enter_block(block_walk *b)
{
    for (int k = 0; k < b->grid.rank; k++) {
        int64_t block = b->call->scaling.block[k], extent = b->values->shape[k];
        int64_t step = spans_axis(block, extent) ? extent : block;
        b->corner[k] = b->grid.at[k] * step;
        b->inside.shape[k] = extent - b->corner[k] < step ? extent - b->corner[k] : step;
        b->inside.at[k] = 0;
    }
    return box_count(&b->inside);
}

/* The present block's element of SCALES, or of ZERO. */
static inline char *element_of_block(const block_walk *b, int operand)
{
    int64_t at[NDM_MAX_RANK] = {0};
    int rank = b->call->view[SCALES].rank;
    for (int k = 0, own = 0; k < b->grid.rank; k++)
        if (rank == b->grid.rank || b->grid.shape[k] != 1)
            at[own++] = b->grid.at[k];
    return element_at(&b->call->view[operand], at, rank);
}

typedef struct value_site {
    char *element;
    int shift; /* to the value's four bits, in an element of f4e2m1x2 */
} value_site;

/* Where the present value lies in DST, or in SCALED_SRC. */
static inline value_site site_of_value(const block_walk *b, int operand)
{
    const ndm_view *view = &b->call->view[operand];
    int64_t offset = 0;
    int shift = 0;
    for (int k = 0; k < view->rank; k++) {
        int64_t at = b->corner[k] + b->inside.at[k];
        if (view->dtype == NDM_F4E2M1X2 && k == view->rank - 1) {
            shift = at % 2 ? 4 : 0;
            at /= 2;
        }
        offset += at * view->strides[k];
    }
    return (value_site){(char *)view->data + offset * bytes_of(view->dtype), shift};
}

#endif
