#include "kernels/cpu/conveyor.h"

#include "kernels/cpu/prefetch.h"

enum {
    BYTES_IN_FLIGHT = 2048, /* about what one core reads while it waits for memory */
    LEAST_STREAMED_RUN = 256
};

bool ndmi_should_stream(const ndmi_mover *mover, const ndmi_layout *layout, ndmi_scale scale)
{
    int64_t run = mover->dst_width;
    for (int k = 0; k < layout->rank && layout->axis[k].stride[NDMI_DST] == run; k++)
        run *= layout->axis[k].extent;
    return scale == NDMI_HUGE && mover->simd->stream && run >= LEAST_STREAMED_RUN;
}

/* The cache that one cell takes up, counting the gap after it as far as that shares its lines. */
static int64_t footprint(int64_t step, int width)
{
    return ndmi_max(width, ndmi_min(ndmi_abs(step), ndmi_round_up(width, NDMI_CACHE_LINE)));
}

void ndmi_conveyor_start(ndmi_conveyor *conveyor, const ndmi_route *route)
{
    int64_t size = ndmi_max(footprint(route->src_step, route->mover.src_width),
                            footprint(route->dst_step, route->mover.dst_width));
    conveyor->route = *route;
    conveyor->piece = NDMI_PIECE_BYTES / size;
    int64_t bytes = ndmi_max(ndmi_min(route->length, conveyor->piece) * size, NDMI_CACHE_LINE);
    conveyor->lag = (unsigned)ndmi_min(BYTES_IN_FLIGHT / bytes, NDMI_CONVEYOR_SLOTS - 1);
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

NDMI_INLINE void stream_run(ndmi_conveyor *conveyor, char *dst, const char *src, int64_t count)
{
    const ndmi_route *route = &conveyor->route;
    const ndmi_mover *mover = &route->mover;
    int64_t bytes = count * mover->dst_width;
    if (!mover->cast && (count == 1 || route->src_step == mover->src_width) &&
        ((uintptr_t)dst | (uintptr_t)bytes) % NDMI_CACHE_LINE == 0) {
        mover->simd->stream(dst, src, bytes);
        return;
    }
    ndmi_move(mover, ndmi_outlet_open(&conveyor->outlet, dst), mover->dst_width, src,
              route->src_step, count);
    ndmi_outlet_close(&conveyor->outlet, bytes);
}

NDMI_INLINE void move_oldest(ndmi_conveyor *conveyor)
{
    const ndmi_route *route = &conveyor->route;
    struct ndmi_piece piece = conveyor->slots[conveyor->moved++ % NDMI_CONVEYOR_SLOTS];
    if (route->writes != NDMI_PAST_CACHE) {
        ndmi_move(&route->mover, piece.dst, route->dst_step, piece.src, route->src_step,
                  piece.count);
        return;
    }
    int64_t run = route->dst_step == route->mover.dst_width ? piece.count : 1;
    for (int64_t k = 0; k < piece.count; k += run)
        stream_run(conveyor, piece.dst + k * route->dst_step, piece.src + k * route->src_step, run);
}

/* Only the lines that a run shares with its neighbours get ordinary stores, and have to be read. */
NDMI_INLINE void prefetch_ends(ndmi_conveyor *conveyor, const char *dst, int64_t count)
{
    if (dst != conveyor->dst_end) {
        if ((uintptr_t)conveyor->dst_end % NDMI_CACHE_LINE)
            __builtin_prefetch(conveyor->dst_end, 1);
        if ((uintptr_t)dst % NDMI_CACHE_LINE)
            __builtin_prefetch(dst, 1);
    }
    conveyor->dst_end =
        dst + (count - 1) * conveyor->route.dst_step + conveyor->route.mover.dst_width;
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

void ndmi_conveyor_drain(ndmi_conveyor *conveyor)
{
    while (conveyor->moved != conveyor->added)
        move_oldest(conveyor);
}

void ndmi_conveyor_finish(ndmi_conveyor *conveyor)
{
    ndmi_conveyor_drain(conveyor);
    if (conveyor->route.writes == NDMI_PAST_CACHE)
        ndmi_outlet_finish(&conveyor->outlet);
}
