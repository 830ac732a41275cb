/* Moves and casts evenly spaced cells. Steps and widths are in bytes. */
#ifndef NDMI_CPU_MOVER_H
#define NDMI_CPU_MOVER_H

#include "kernels/cpu/common/simd.h"
#include "src/core/layout.h"

/* What a kernel buffers at a time: little enough to stay in the first-level cache. */
enum { NDMI_CHUNK_BYTES = 4096 };

typedef struct ndmi_chunk {
    _Alignas(NDMI_CACHE_LINE) char bytes[NDMI_CHUNK_BYTES];
} ndmi_chunk;

typedef struct ndmi_mover {
    const ndmi_simd *simd;
    ndmi_cast_loop *cast; /* NULL for a plain move */
    bool saturate;
    int elements;             /* in a cell */
    int src_width, dst_width; /* of a cell */
} ndmi_mover;

static inline ndmi_mover ndmi_make_mover(const ndmi_simd *simd, ndmi_cast cast)
{
    return (ndmi_mover){.simd = simd,
                        .cast = cast.from == cast.to ? NULL : simd->find_cast(cast.from, cast.to),
                        .saturate = cast.saturate,
                        .elements = 1,
                        .src_width = ndmi_width(cast.from),
                        .dst_width = ndmi_width(cast.to)};
}

static inline int ndmi_wider_cell(const ndmi_mover *mover)
{
    return mover->src_width > mover->dst_width ? mover->src_width : mover->dst_width;
}

static inline void ndmi_multiply_cell(ndmi_mover *mover, int factor)
{
    mover->elements *= factor;
    mover->src_width *= factor;
    mover->dst_width *= factor;
}

/* If the layout's fastest axis is a contiguous run of at most `widest` bytes on both sides, moves
 * it from the layout into the mover's cell. */
void ndmi_widen_cell(ndmi_mover *mover, ndmi_layout *layout, int widest);

void ndmi_cast_spaced(const ndmi_mover *mover, char *dst, int64_t dst_step, const char *src,
                      int64_t src_step, int64_t count);

static inline void ndmi_move_cells(const ndmi_mover *mover, char *dst, int64_t dst_step,
                                   const char *src, int64_t src_step, int64_t count)
{
    if (!mover->cast)
        mover->simd->move(dst, dst_step, src, src_step, count, mover->dst_width);
    else if (count == 1 || (dst_step == mover->dst_width && src_step == mover->src_width))
        mover->cast(dst, src, count * mover->elements, mover->saturate);
    else
        ndmi_cast_spaced(mover, dst, dst_step, src, src_step, count);
}

#endif
