/* Copies tile by tile.
 *
 *     dst[n, h, w, c] = cast(src[n, c, h, w])     as in (256, 64, 56, 56)
 *
 * One tile is stored while the next is loaded, a run of each in turn, since memory is at its
 * fastest when reads and writes overlap. */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/copy/tile.h"
#include "kernels/cpu/simd/stream.h"

/* A place in the sequence of all slices of a share's tiles. */
typedef struct slice_cursor {
    ndmi_walk grid; /* its length is 0 past the end */
    int shape, slice;
    const char *src;
    const ndmi_run_list *list;
} slice_cursor;

/* Stays at the cursor's slice, or goes on to the first after it that is not empty. */
static void settle_cursor(slice_cursor *at, const ndmi_tile_params *params)
{
    while (at->slice < params->slice_count && params->slices[at->slice].may_be_empty & at->shape)
        at->slice++;
    if (at->slice == params->slice_count) {
        at->grid.length = 1;
        ndmi_walk_next(&at->grid);
        at->slice = 0;
    }
    if (!at->grid.length)
        return;
    const int64_t *corner = at->grid.offset;
    at->shape = (corner[NDMI_INDEX] == params->whole_pieces[0]) |
                (corner[NDMI_INDEX + 1] == params->whole_pieces[1]) << 1;
    at->src = params->copy.plan->src + corner[NDMI_SRC] + params->slices[at->slice].src;
    at->list = &params->loads[at->shape & params->slices[at->slice].may_be_short];
}

static void start_cursor(slice_cursor *at, const ndmi_tile_params *params, ndmi_share share)
{
    ndmi_walk_start(&at->grid, &params->grid, share.begin, share.end);
    at->shape = at->slice = 0;
    settle_cursor(at, params);
}

/* Asks for the run at the prefetch's place, and returns the next. */
NDMI_INLINE const ndmi_run *prefetch_run(slice_cursor *prefetch, const ndmi_tile_params *params,
                                         const ndmi_run *run)
{
    const ndmi_run_list *list = prefetch->list;
    if (list->far_step == list->mover.src_width)
        ndmi_prefetch_bytes(prefetch->src + run->far, run->count * list->far_step);
    else
        ndmi_prefetch_cells(prefetch->src + run->far, list->far_step, run->count,
                            list->mover.src_width);
    if (++run < list->end)
        return run;
    prefetch->slice++;
    settle_cursor(prefetch, params);
    return prefetch->list->first;
}

NDMI_INLINE void move_run(const ndmi_run_list *list, char *dst, int64_t dst_step, const char *src,
                          int64_t src_step, int count)
{
    if (list->plain)
        ndmi_copy_cell(dst, src, count * (int)src_step, NDMI_WIDEST_UNIT);
    else
        ndmi_move_cells(&list->mover, dst, dst_step, src, src_step, count);
}

/* A tile on its way out. */
typedef struct departure {
    const ndmi_run_list *list;
    const ndmi_run *next, *end;
    char *dst;
    const char *buffer;
    bool streams;
    bool prefetches; /* some of its lines get ordinary stores, and have to be read */
} departure;

NDMI_INLINE void prefetch_store(const departure *tile, const ndmi_run *run)
{
    const ndmi_run_list *list = tile->list;
    const char *dst = tile->dst + run->far;
    if (tile->streams) {
        ndmi_prefetch_if_shared(dst);
        ndmi_prefetch_if_shared(dst + run->count * list->far_step);
    } else {
        ndmi_prefetch_cells(dst, list->far_step, run->count, list->mover.dst_width);
    }
}

static departure depart(const ndmi_tile_params *params, int shape, char *dst, const char *buffer)
{
    const ndmi_run_list *list = &params->stores[shape];
    departure tile = {list,
                      list->first,
                      list->end,
                      dst,
                      buffer,
                      .streams = params->streams && list->far_step == list->mover.dst_width,
                      .prefetches = params->copy.scale != NDMI_SMALL};
    for (int k = 0; tile.prefetches && k < ndmi_min(list->lead, list->end - list->first); k++)
        prefetch_store(&tile, list->first + k);
    return tile;
}

NDMI_INLINE void store_run(departure *tile)
{
    const ndmi_run_list *list = tile->list;
    const ndmi_run *run = tile->next++;
    char *dst = tile->dst + run->far;
    const char *src = tile->buffer + run->near;
    if (tile->prefetches && tile->end - run > list->lead)
        prefetch_store(tile, run + list->lead);
    if (!tile->streams) {
        move_run(list, dst, list->far_step, src, list->near_step, run->count);
        return;
    }
    ndmi_chunk staged;
    if (!list->plain) {
        ndmi_move_cells(&list->mover, staged.bytes, list->far_step, src, list->near_step,
                        run->count);
        src = staged.bytes;
    }
    stream_bytes(dst, src, run->count * list->far_step);
}

void LEVEL(copy_tiles)(void *tile_params, ndmi_share share)
{
    const ndmi_tile_params *params = tile_params;
    ndmi_tile_buffers *buffers = &params->buffers[share.worker];
    slice_cursor at;
    start_cursor(&at, params, share);
    if (!at.grid.length)
        return;
    slice_cursor prefetch = at;
    const ndmi_run *prefetch_end = at.list->first;
    if (params->copy.scale == NDMI_SMALL)
        prefetch.grid.length = 0;
    for (int k = 0; prefetch.grid.length && k < at.list->lead; k++)
        prefetch_end = prefetch_run(&prefetch, params, prefetch_end);

    departure leaving = {0};
    for (int turn = 0; at.grid.length; turn = !turn) {
        char *dst = params->copy.plan->dst + at.grid.offset[NDMI_DST];
        int shape = at.shape;
        int64_t loads = (at.list->end - at.list->first) * params->slice_count, credit = 0;
        int64_t stores = leaving.list ? leaving.end - leaving.next : 0;
        do {
            const ndmi_run_list *list = at.list;
            for (const ndmi_run *run = list->first; run < list->end; run++) {
                if (prefetch.grid.length)
                    prefetch_end = prefetch_run(&prefetch, params, prefetch_end);
                move_run(list, buffers->in + run->near, list->near_step, at.src + run->far,
                         list->far_step, run->count);
                for (credit += stores; credit >= loads && leaving.next != leaving.end;
                     credit -= loads)
                    store_run(&leaving);
            }
            LEVEL(shuffle)
            (buffers->out[turn] + params->slices[at.slice++].out, buffers->in, &params->shuffle);
            settle_cursor(&at, params);
        } while (at.slice > 0);
        while (leaving.next != leaving.end)
            store_run(&leaving);
        leaving = depart(params, shape, dst, buffers->out[turn]);
    }
    while (leaving.next != leaving.end)
        store_run(&leaving);
    fence_streams();
}
