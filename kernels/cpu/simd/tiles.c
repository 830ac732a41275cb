/* Copies tile by tile. One tile is stored while the next is loaded, a run of each in turn, since
 * memory is at its fastest when reads and writes overlap. */
#include "kernels/cpu/cell.h"
#include "kernels/cpu/prefetch.h"
#include "kernels/cpu/simd/stream.h"
#include "kernels/cpu/tile.h"
#include "kernels/cpu/walk.h"

/* A place in the sequence of all slices of a share's tiles. */
typedef struct slice_cursor {
    ndmi_walk grid; /* its length is 0 past the end */
    int shape, slice;
    const char *src;
    const ndmi_run_list *list;
} slice_cursor;

/* Stays at the cursor's slice, or goes on to the first after it that is not empty. */
static void settle_cursor(slice_cursor *at, const ndmi_tile_job *job)
{
    while (at->slice < job->slice_count && job->slices[at->slice].may_be_empty & at->shape)
        at->slice++;
    if (at->slice == job->slice_count) {
        at->grid.length = 1;
        ndmi_walk_next(&at->grid);
        at->slice = 0;
    }
    if (!at->grid.length)
        return;
    const int64_t *corner = at->grid.offset;
    at->shape = (corner[NDMI_INDEX] == job->whole_pieces[0]) |
                (corner[NDMI_INDEX + 1] == job->whole_pieces[1]) << 1;
    at->src = job->copy.plan->src + corner[NDMI_SRC] + job->slices[at->slice].src;
    at->list = &job->loads[at->shape & job->slices[at->slice].may_be_short];
}

static void start_cursor(slice_cursor *at, const ndmi_tile_job *job, ndmi_share share)
{
    ndmi_walk_start(&at->grid, &job->grid, share.begin, share.end);
    at->shape = at->slice = 0;
    settle_cursor(at, job);
}

/* Asks for the run at the scout's place, and returns the next. */
NDMI_INLINE const ndmi_run *scout_run(slice_cursor *scout, const ndmi_tile_job *job,
                                      const ndmi_run *run)
{
    const ndmi_run_list *list = scout->list;
    if (list->far_step == list->mover.src_width)
        ndmi_prefetch_bytes(scout->src + run->far, run->count * list->far_step);
    else
        ndmi_prefetch_cells(scout->src + run->far, list->far_step, run->count,
                            list->mover.src_width);
    if (++run < list->end)
        return run;
    scout->slice++;
    settle_cursor(scout, job);
    return scout->list->first;
}

NDMI_INLINE void move_run(const ndmi_run_list *list, char *dst, int64_t dst_step, const char *src,
                          int64_t src_step, int count)
{
    if (list->plain)
        ndmi_copy_cell(dst, src, count * (int)src_step, NDMI_WIDEST_UNIT);
    else
        ndmi_move(&list->mover, dst, dst_step, src, src_step, count);
}

/* A tile on its way out. */
typedef struct departure {
    const ndmi_run_list *list;
    const ndmi_run *next, *end;
    char *dst;
    const char *buffer;
    bool streams;
    bool scouts; /* some of its lines get ordinary stores, and have to be read */
} departure;

NDMI_INLINE void scout_store(const departure *tile, const ndmi_run *run)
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

static departure depart(const ndmi_tile_job *job, int shape, char *dst, const char *buffer)
{
    const ndmi_run_list *list = &job->stores[shape];
    departure tile = {list,
                      list->first,
                      list->end,
                      dst,
                      buffer,
                      .streams = job->streams && list->far_step == list->mover.dst_width,
                      .scouts = job->copy.scale != NDMI_SMALL};
    for (int k = 0; tile.scouts && k < ndmi_min(list->lead, list->end - list->first); k++)
        scout_store(&tile, list->first + k);
    return tile;
}

NDMI_INLINE void store_run(departure *tile)
{
    const ndmi_run_list *list = tile->list;
    const ndmi_run *run = tile->next++;
    char *dst = tile->dst + run->far;
    const char *src = tile->buffer + run->near;
    if (tile->scouts && tile->end - run > list->lead)
        scout_store(tile, run + list->lead);
    if (!tile->streams) {
        move_run(list, dst, list->far_step, src, list->near_step, run->count);
        return;
    }
    ndmi_chunk staged;
    if (!list->plain) {
        ndmi_move(&list->mover, staged.bytes, list->far_step, src, list->near_step, run->count);
        src = staged.bytes;
    }
    stream_bytes(dst, src, run->count * list->far_step);
}

void LEVEL(copy_tiles)(void *tile_job, ndmi_share share)
{
    const ndmi_tile_job *job = tile_job;
    ndmi_tile_buffers *buffers = &job->buffers[share.worker];
    slice_cursor at;
    start_cursor(&at, job, share);
    if (!at.grid.length)
        return;
    slice_cursor scout = at;
    const ndmi_run *scouted = at.list->first;
    if (job->copy.scale == NDMI_SMALL)
        scout.grid.length = 0;
    for (int k = 0; scout.grid.length && k < at.list->lead; k++)
        scouted = scout_run(&scout, job, scouted);

    departure leaving = {0};
    for (int turn = 0; at.grid.length; turn = !turn) {
        char *dst = job->copy.plan->dst + at.grid.offset[NDMI_DST];
        int shape = at.shape;
        int64_t loads = (at.list->end - at.list->first) * job->slice_count, credit = 0;
        int64_t stores = leaving.list ? leaving.end - leaving.next : 0;
        do {
            const ndmi_run_list *list = at.list;
            for (const ndmi_run *run = list->first; run < list->end; run++) {
                if (scout.grid.length)
                    scouted = scout_run(&scout, job, scouted);
                move_run(list, buffers->in + run->near, list->near_step, at.src + run->far,
                         list->far_step, run->count);
                for (credit += stores; credit >= loads && leaving.next != leaving.end;
                     credit -= loads)
                    store_run(&leaving);
            }
            LEVEL(shuffle)
            (buffers->out[turn] + job->slices[at.slice++].out, buffers->in, &job->shuffle);
            settle_cursor(&at, job);
        } while (at.slice > 0);
        while (leaving.next != leaving.end)
            store_run(&leaving);
        leaving = depart(job, shape, dst, buffers->out[turn]);
    }
    while (leaving.next != leaving.end)
        store_run(&leaving);
    fence_streams();
}
