#include "kernels/cpu/conveyor.h"

#include "kernels/cpu/prefetch.h"

enum { LEAST_STREAMED_RUN = 256 };

bool ndmi_should_stream(const ndmi_mover *mover, const ndmi_layout *layout, ndmi_scale scale)
{
    int64_t run = mover->dst_width;
    for (int k = 0; k < layout->rank && layout->axis[k].stride[NDMI_DST] == run; k++)
        run *= layout->axis[k].extent;
    return scale == NDMI_HUGE && mover->simd->stream && run >= LEAST_STREAMED_RUN;
}

void ndmi_conveyor_start(ndmi_conveyor *conveyor, const ndmi_mover *mover,
                         const ndmi_layout *layout, ndmi_scale scale)
{
    const ndmi_axis *line = &layout->axis[0];
    conveyor->mover = *mover;
    conveyor->dst_step = line->stride[NDMI_DST];
    conveyor->src_step = line->stride[NDMI_SRC];
    conveyor->added = conveyor->moved = 0;
    conveyor->way = NDMI_AT_ONCE;
    if (scale == NDMI_SMALL)
        return;

    int64_t size = ndmi_max(ndmi_footprint(conveyor->src_step, mover->src_width),
                            ndmi_footprint(conveyor->dst_step, mover->dst_width));
    bool long_sweep =
        line->extent >= NDMI_CHUNK_BYTES / size &&
        ndmi_max(ndmi_abs(conveyor->src_step), ndmi_abs(conveyor->dst_step)) < NDMI_CACHE_LINE;
    if (ndmi_should_stream(mover, layout, scale))
        conveyor->way = NDMI_STREAMED;
    else if (!long_sweep)
        conveyor->way = NDMI_PREFETCHED;
    conveyor->piece = NDMI_PIECE_BYTES / size;
    int64_t bytes = ndmi_max(ndmi_min(line->extent, conveyor->piece) * size, NDMI_CACHE_LINE);
    conveyor->lag = (unsigned)ndmi_min(NDMI_BYTES_IN_FLIGHT / bytes, NDMI_CONVEYOR_SLOTS - 1);
    conveyor->dst_end = NULL;
    ndmi_outlet_start(&conveyor->outlet, mover->simd);
}

/* For cells that follow each other in the destination. */
NDMI_INLINE void stream_run(ndmi_conveyor *conveyor, char *dst, const char *src, int64_t count)
{
    const ndmi_mover *mover = &conveyor->mover;
    int width = mover->dst_width, bytes = (int)count * width;
    bool one_run = count == 1 || conveyor->src_step == width;
    if (!mover->cast &&
        ((uintptr_t)dst | (unsigned)(one_run ? bytes : width)) % NDMI_CACHE_LINE == 0) {
        mover->simd->stream(dst, width, src, conveyor->src_step, one_run ? 1 : count,
                            one_run ? bytes : width);
        return;
    }
    ndmi_move(mover, ndmi_outlet_open(&conveyor->outlet, dst), width, src, conveyor->src_step,
              count);
    ndmi_outlet_close(&conveyor->outlet, bytes);
}

NDMI_INLINE void move_oldest(ndmi_conveyor *conveyor)
{
    const ndmi_mover *mover = &conveyor->mover;
    struct ndmi_piece piece = conveyor->slots[conveyor->moved++ % NDMI_CONVEYOR_SLOTS];
    if (conveyor->way != NDMI_STREAMED) {
        ndmi_move(mover, piece.dst, conveyor->dst_step, piece.src, conveyor->src_step, piece.count);
    } else if (conveyor->dst_step == mover->dst_width) {
        stream_run(conveyor, piece.dst, piece.src, piece.count);
    } else if (!mover->cast) {
        mover->simd->stream(piece.dst, conveyor->dst_step, piece.src, conveyor->src_step,
                            piece.count, mover->dst_width);
    } else {
        ndmi_chunk cast;
        ndmi_move(mover, cast.bytes, mover->dst_width, piece.src, conveyor->src_step, piece.count);
        mover->simd->stream(piece.dst, conveyor->dst_step, cast.bytes, mover->dst_width,
                            piece.count, mover->dst_width);
    }
}

/* Only the lines that a run shares with its neighbours get ordinary stores, and have to be read. */
NDMI_INLINE void prefetch_ends(ndmi_conveyor *conveyor, const char *dst, int64_t count)
{
    int64_t step = conveyor->dst_step, width = conveyor->mover.dst_width;
    if (step == width) {
        if (dst != conveyor->dst_end) {
            ndmi_prefetch_if_shared(conveyor->dst_end);
            ndmi_prefetch_if_shared(dst);
        }
        conveyor->dst_end = dst + count * width;
    } else if (((uintptr_t)dst | (uint64_t)(step | width)) % NDMI_CACHE_LINE) {
        for (int64_t k = 0; k < count; k++) {
            ndmi_prefetch_if_shared(dst + k * step);
            ndmi_prefetch_if_shared(dst + k * step + width);
        }
    }
}

void ndmi_conveyor_add(ndmi_conveyor *conveyor, char *dst, const char *src, int64_t count)
{
    if (conveyor->way == NDMI_AT_ONCE) {
        ndmi_move(&conveyor->mover, dst, conveyor->dst_step, src, conveyor->src_step, count);
        return;
    }
    for (int64_t done = 0; done < count; done += conveyor->piece) {
        struct ndmi_piece piece = {dst + done * conveyor->dst_step, src + done * conveyor->src_step,
                                   ndmi_min(count - done, conveyor->piece)};
        ndmi_prefetch_cells(piece.src, conveyor->src_step, piece.count, conveyor->mover.src_width);
        if (conveyor->way == NDMI_STREAMED)
            prefetch_ends(conveyor, piece.dst, piece.count);
        else
            ndmi_prefetch_cells(piece.dst, conveyor->dst_step, piece.count,
                                conveyor->mover.dst_width);
        conveyor->slots[conveyor->added++ % NDMI_CONVEYOR_SLOTS] = piece;
        if (conveyor->added - conveyor->moved > conveyor->lag)
            move_oldest(conveyor);
    }
}

void ndmi_conveyor_finish(ndmi_conveyor *conveyor)
{
    while (conveyor->moved != conveyor->added)
        move_oldest(conveyor);
    if (conveyor->way == NDMI_STREAMED)
        ndmi_outlet_finish(&conveyor->outlet);
}
