/* An operand whose rows are transposed, packed into scratch a strip of every row at a time. */
#ifndef NDMI_CUDA_PACKING_H
#define NDMI_CUDA_PACKING_H

#include "src/plan.h"

/* The bound on a call's scratch, in bytes. Only packing uses the spare part. */
enum { NDMI_SCRATCH_FOR_A_PICK = 48, NDMI_SPARE_SCRATCH = 64 << 20 };

typedef struct ndmi_packing {
    const char *src;
    int32_t dtype;
    int64_t rows, row_step;

    int64_t bytes; /* of scratch */
    char *memory;
    /* A strip's last axis is a part of one of the row's. Axis 0 of `strips` counts those parts. */
    ndmi_layout strip, strips;
    int64_t last_part;
} ndmi_packing;

/* Takes the source and its rows as given. False if `room` bytes cannot hold one element of each. */
bool ndmi_cuda_cut_strips(ndmi_packing *packing, const ndmi_layout *row, int64_t room);

typedef struct ndmi_packed_strip {
    ndmi_layout row;    /* by the destination's steps, with the packed rows as its source */
    int64_t pitch;      /* bytes from one packed row to the next */
    int64_t dst_offset; /* of the strip's first element in a row */
} ndmi_packed_strip;

/* Gives one strip, and the copy that packs it. */
void ndmi_cuda_pack_strip(ndmi_packed_strip *strip, ndmi_copy_plan *copy,
                          const ndmi_packing *packing, int64_t number);

#endif
