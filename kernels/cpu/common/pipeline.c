#include "kernels/cpu/common/pipeline.h"

#include "kernels/cpu/common/prefetch.h"

enum { MIN_STREAMED_RUN = 256 };

bool ndmi_should_stream(const ndmi_mover *mover, const ndmi_layout *layout, ndmi_scale scale)
{
    int64_t run = mover->dst_width;
    for (int k = 0; k < layout->rank && layout->axis[k].stride[NDMI_DST] == run; k++)
        run *= layout->axis[k].extent;
    return scale == NDMI_HUGE && mover->simd->stream && run >= MIN_STREAMED_RUN;
}

void ndmi_pipeline_start(ndmi_pipeline *pipeline, const ndmi_mover *mover,
                         const ndmi_layout *layout, ndmi_scale scale)
{
    const ndmi_axis *line = &layout->axis[0];
    pipeline->mover = *mover;
    pipeline->dst_step = line->stride[NDMI_DST];
    pipeline->src_step = line->stride[NDMI_SRC];
    pipeline->added = pipeline->moved = 0;
    pipeline->way = NDMI_AT_ONCE;
    if (scale == NDMI_SMALL)
        return;

    int64_t size = ndmi_max(ndmi_footprint(pipeline->src_step, mover->src_width),
                            ndmi_footprint(pipeline->dst_step, mover->dst_width));
    bool long_sweep =
        line->extent >= NDMI_CHUNK_BYTES / size &&
        ndmi_max(ndmi_abs(pipeline->src_step), ndmi_abs(pipeline->dst_step)) < NDMI_CACHE_LINE;
    if (ndmi_should_stream(mover, layout, scale))
        pipeline->way = NDMI_STREAMED;
    else if (!long_sweep)
        pipeline->way = NDMI_PREFETCHED;
    pipeline->piece = NDMI_PIECE_BYTES / size;
    int64_t bytes = ndmi_max(ndmi_min(line->extent, pipeline->piece) * size, NDMI_CACHE_LINE);
    pipeline->lag = (unsigned)ndmi_min(NDMI_BYTES_IN_FLIGHT / bytes, NDMI_PIPELINE_SLOTS - 1);
    pipeline->dst_end = NULL;
    ndmi_nt_writer_start(&pipeline->writer, mover->simd);
}

/* For cells that follow each other in the destination. */
NDMI_INLINE void stream_run(ndmi_pipeline *pipeline, char *dst, const char *src, int64_t count)
{
    const ndmi_mover *mover = &pipeline->mover;
    int width = mover->dst_width, bytes = (int)count * width;
    bool one_run = count == 1 || pipeline->src_step == width;
    if (!mover->cast &&
        ((uintptr_t)dst | (unsigned)(one_run ? bytes : width)) % NDMI_CACHE_LINE == 0) {
        mover->simd->stream(dst, width, src, pipeline->src_step, one_run ? 1 : count,
                            one_run ? bytes : width);
        return;
    }
    ndmi_move_cells(mover, ndmi_nt_writer_open(&pipeline->writer, dst), width, src,
                    pipeline->src_step, count);
    ndmi_nt_writer_close(&pipeline->writer, bytes);
}

NDMI_INLINE void move_oldest(ndmi_pipeline *pipeline)
{
    const ndmi_mover *mover = &pipeline->mover;
    struct ndmi_piece piece = pipeline->slots[pipeline->moved++ % NDMI_PIPELINE_SLOTS];
    if (pipeline->way != NDMI_STREAMED) {
        ndmi_move_cells(mover, piece.dst, pipeline->dst_step, piece.src, pipeline->src_step,
                        piece.count);
    } else if (pipeline->dst_step == mover->dst_width) {
        stream_run(pipeline, piece.dst, piece.src, piece.count);
    } else if (!mover->cast) {
        mover->simd->stream(piece.dst, pipeline->dst_step, piece.src, pipeline->src_step,
                            piece.count, mover->dst_width);
    } else {
        ndmi_chunk cast;
        ndmi_move_cells(mover, cast.bytes, mover->dst_width, piece.src, pipeline->src_step,
                        piece.count);
        mover->simd->stream(piece.dst, pipeline->dst_step, cast.bytes, mover->dst_width,
                            piece.count, mover->dst_width);
    }
}

/* Only the lines that a run shares with its neighbours get ordinary stores, and have to be read. */
NDMI_INLINE void prefetch_ends(ndmi_pipeline *pipeline, const char *dst, int64_t count)
{
    int64_t step = pipeline->dst_step, width = pipeline->mover.dst_width;
    if (step == width) {
        if (dst != pipeline->dst_end) {
            ndmi_prefetch_if_shared(pipeline->dst_end);
            ndmi_prefetch_if_shared(dst);
        }
        pipeline->dst_end = dst + count * width;
    } else if (((uintptr_t)dst | (uint64_t)(step | width)) % NDMI_CACHE_LINE) {
        for (int64_t k = 0; k < count; k++) {
            ndmi_prefetch_if_shared(dst + k * step);
            ndmi_prefetch_if_shared(dst + k * step + width);
        }
    }
}

void ndmi_pipeline_add(ndmi_pipeline *pipeline, char *dst, const char *src, int64_t count)
{
    if (pipeline->way == NDMI_AT_ONCE) {
        ndmi_move_cells(&pipeline->mover, dst, pipeline->dst_step, src, pipeline->src_step, count);
        return;
    }
    for (int64_t done = 0; done < count; done += pipeline->piece) {
        struct ndmi_piece piece = {dst + done * pipeline->dst_step, src + done * pipeline->src_step,
                                   ndmi_min(count - done, pipeline->piece)};
        ndmi_prefetch_cells(piece.src, pipeline->src_step, piece.count, pipeline->mover.src_width);
        if (pipeline->way == NDMI_STREAMED)
            prefetch_ends(pipeline, piece.dst, piece.count);
        else
            ndmi_prefetch_cells(piece.dst, pipeline->dst_step, piece.count,
                                pipeline->mover.dst_width);
        pipeline->slots[pipeline->added++ % NDMI_PIPELINE_SLOTS] = piece;
        if (pipeline->added - pipeline->moved > pipeline->lag)
            move_oldest(pipeline);
    }
}

void ndmi_pipeline_finish(ndmi_pipeline *pipeline)
{
    while (pipeline->moved != pipeline->added)
        move_oldest(pipeline);
    if (pipeline->way == NDMI_STREAMED)
        ndmi_nt_writer_finish(&pipeline->writer);
}
