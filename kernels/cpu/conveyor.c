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

void ndmi_conveyor_start(ndmi_conveyor *conveyor, const ndmi_route *route)
{
    int64_t size = ndmi_max(ndmi_footprint(route->src_step, route->mover.src_width),
                            ndmi_footprint(route->dst_step, route->mover.dst_width));
    conveyor->route = *route;
    conveyor->piece = ndmi_max(1, NDMI_PIECE_BYTES / size);
    int64_t bytes = ndmi_max(ndmi_min(route->length, conveyor->piece) * size, NDMI_CACHE_LINE);
    conveyor->lag = (unsigned)ndmi_min(NDMI_BYTES_IN_FLIGHT / bytes, NDMI_CONVEYOR_SLOTS - 1);
    conveyor->added = conveyor->moved = 0;
    conveyor->dst_end = NULL;
    ndmi_outlet_start(&conveyor->outlet, route->mover.simd);
}

void ndmi_conveyor_start_lines(ndmi_conveyor *conveyor, const ndmi_mover *mover,
                               const ndmi_layout *layout, ndmi_scale scale)
{
    const ndmi_axis *line = &layout->axis[0];
    ndmi_route route = {*mover, line->stride[NDMI_DST], line->stride[NDMI_SRC], line->extent,
                        .src_cached = scale == NDMI_SMALL};
    if (scale != NDMI_SMALL)
        route.writes =
            ndmi_should_stream(mover, layout, scale) ? NDMI_PAST_CACHE : NDMI_INTO_MEMORY;
    ndmi_conveyor_start(conveyor, &route);
}

/* For cells that follow each other in the destination. */
NDMI_INLINE void stream_run(ndmi_conveyor *conveyor, char *dst, const char *src, int64_t count)
{
    const ndmi_route *route = &conveyor->route;
    const ndmi_mover *mover = &route->mover;
    int width = mover->dst_width, bytes = (int)count * width;
    bool one_run = count == 1 || route->src_step == width;
    if (!mover->cast &&
        ((uintptr_t)dst | (unsigned)(one_run ? bytes : width)) % NDMI_CACHE_LINE == 0) {
        mover->simd->stream(dst, width, src, route->src_step, one_run ? 1 : count,
                            one_run ? bytes : width);
        return;
    }
    ndmi_move(mover, ndmi_outlet_open(&conveyor->outlet, dst), width, src, route->src_step, count);
    ndmi_outlet_close(&conveyor->outlet, bytes);
}

NDMI_INLINE void move_oldest(ndmi_conveyor *conveyor)
{
    const ndmi_route *route = &conveyor->route;
    const ndmi_mover *mover = &route->mover;
    struct ndmi_piece piece = conveyor->slots[conveyor->moved++ % NDMI_CONVEYOR_SLOTS];
    if (route->writes != NDMI_PAST_CACHE) {
        ndmi_move(mover, piece.dst, route->dst_step, piece.src, route->src_step, piece.count);
    } else if (route->dst_step == mover->dst_width) {
        stream_run(conveyor, piece.dst, piece.src, piece.count);
    } else if (!mover->cast) {
        mover->simd->stream(piece.dst, route->dst_step, piece.src, route->src_step, piece.count,
                            mover->dst_width);
    } else {
        ndmi_chunk cast;
        ndmi_move(mover, cast.bytes, mover->dst_width, piece.src, route->src_step, piece.count);
        mover->simd->stream(piece.dst, route->dst_step, cast.bytes, mover->dst_width, piece.count,
                            mover->dst_width);
    }
}

/* Only the lines that a run shares with its neighbours get ordinary stores, and have to be read. */
NDMI_INLINE void prefetch_ends(ndmi_conveyor *conveyor, const char *dst, int64_t count)
{
    int64_t step = conveyor->route.dst_step, width = conveyor->route.mover.dst_width;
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
    const ndmi_route *route = &conveyor->route;
    for (int64_t done = 0; done < count; done += conveyor->piece) {
        struct ndmi_piece piece = {dst + done * route->dst_step, src + done * route->src_step,
                                   ndmi_min(count - done, conveyor->piece)};
        if (!route->src_cached)
            ndmi_prefetch_cells(piece.src, route->src_step, piece.count, route->mover.src_width);
        if (route->writes == NDMI_PAST_CACHE)
            prefetch_ends(conveyor, piece.dst, piece.count);
        else if (route->writes == NDMI_INTO_MEMORY)
            ndmi_prefetch_cells(piece.dst, route->dst_step, piece.count, route->mover.dst_width);
        conveyor->slots[conveyor->added++ % NDMI_CONVEYOR_SLOTS] = piece;
        if (conveyor->added - conveyor->moved > conveyor->lag)
            move_oldest(conveyor);
    }
}

void ndmi_conveyor_finish(ndmi_conveyor *conveyor)
{
    while (conveyor->moved != conveyor->added)
        move_oldest(conveyor);
    if (conveyor->route.writes == NDMI_PAST_CACHE)
        ndmi_outlet_finish(&conveyor->outlet);
}
