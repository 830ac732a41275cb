/* Copies tile by tile. One tile is stored while the next is loaded, a piece of each in turn, since
 * memory is at its fastest when reads and writes overlap. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/copy.h"
#include "kernels/cpu/walk.h"

/* One tile on its way into a buffer, or out of one. */
typedef struct passage {
    ndmi_conveyor conveyor;
    ndmi_layout layout;
    int64_t count;   /* of cells; 0 until the layout is made */
    int64_t left[2]; /* on each cut, that the layout was made for */
    ndmi_walk walk;
    char *dst;
    const char *src;
} passage;

static void shape_passage(passage *way, const ndmi_tile_job *job, const ndmi_tile_side *side)
{
    bool stores = side == &job->store;
    ndmi_layout_copy(&way->layout, &side->layout);
    for (int cut = 0; cut < 2; cut++)
        if (side->place_of_cut[cut] >= 0)
            way->layout.axis[side->place_of_cut[cut]].extent = way->left[cut];
    ndmi_layout_merge(&way->layout);
    ndmi_mover mover = side->mover;
    ndmi_widen_cell(&mover, &way->layout, NDMI_WIDEST_CELL);
    if (way->count > 0)
        ndmi_conveyor_finish(&way->conveyor);
    way->count = ndmi_layout_count(&way->layout);

    const ndmi_axis *line = &way->layout.axis[0];
    bool far = job->copy.scale != NDMI_SMALL;
    ndmi_route route = {mover, line->stride[NDMI_DST], line->stride[NDMI_SRC], line->extent,
                        .src_cached = stores || !far};
    if (stores && far)
        route.writes = job->streams ? NDMI_PAST_CACHE : NDMI_INTO_MEMORY;
    ndmi_conveyor_start(&way->conveyor, &route);
}

static void begin_passage(passage *way, const ndmi_tile_job *job, const ndmi_tile_side *side,
                          const int64_t *corner, char *dst, const char *src)
{
    bool same_shape = way->count > 0;
    for (int cut = 0; cut < 2; cut++) {
        if (side->place_of_cut[cut] < 0)
            continue;
        int64_t left = ndmi_min(side->layout.axis[side->place_of_cut[cut]].extent,
                                job->cut_extent[cut] - corner[NDMI_INDEX + cut]);
        same_shape = same_shape && left == way->left[cut];
        way->left[cut] = left;
    }
    if (!same_shape)
        shape_passage(way, job, side);
    way->dst = dst + side->dst_origin;
    way->src = src + side->src_origin;
    ndmi_walk_start(&way->walk, &way->layout, 0, way->count);
}

NDMI_INLINE void advance(passage *way)
{
    ndmi_walk *walk = &way->walk;
    walk->length = ndmi_min(walk->length, way->conveyor.piece);
    ndmi_conveyor_add(&way->conveyor, way->dst + walk->offset[NDMI_DST],
                      way->src + walk->offset[NDMI_SRC], walk->length);
    ndmi_walk_next(walk);
}

/* Keeps the two level. Either may have nothing to do. */
static void run_passages(passage *load, passage *store)
{
    while (load->walk.length || store->walk.length) {
        if (!store->walk.length || (load->walk.length && load->walk.number * store->count <=
                                                             store->walk.number * load->count))
            advance(load);
        else
            advance(store);
    }
    ndmi_conveyor_drain(&store->conveyor);
    ndmi_conveyor_drain(&load->conveyor);
}

void ndmi_cpu_copy_tiles(void *job, ndmi_share share)
{
    const ndmi_tile_job *tiles = job;
    const ndmi_copy_plan *plan = tiles->copy.plan;
    ndmi_tile_buffers *buffers = &tiles->buffers[share.worker];
    passage load, store; /* not zeroed: they are several kilobytes */
    load.count = store.count = store.walk.length = 0;
    store.conveyor.added = store.conveyor.moved = 0;
    ndmi_walk grid;
    ndmi_walk_start(&grid, &tiles->grid, share.begin, share.end);
    begin_passage(&load, tiles, &tiles->load, grid.offset, buffers->in,
                  plan->src + grid.offset[NDMI_SRC]);
    while (grid.length) {
        run_passages(&load, &store);
        begin_passage(&store, tiles, &tiles->store, grid.offset, plan->dst + grid.offset[NDMI_DST],
                      buffers->out);
        grid.length = 1;
        ndmi_walk_next(&grid);
        if (grid.length) { /* gives memory work to do during the shuffle */
            begin_passage(&load, tiles, &tiles->load, grid.offset, buffers->in,
                          plan->src + grid.offset[NDMI_SRC]);
            while (load.walk.length && ndmi_conveyor_has_room(&load.conveyor))
                advance(&load);
        }
        tiles->copy.mover.simd->shuffle(buffers->out, buffers->in, &tiles->shuffle);
    }
    run_passages(&load, &store);
    ndmi_conveyor_finish(&store.conveyor);
}
