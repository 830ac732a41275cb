/* Indexed reads and writes of small cells, in the order of the layout. Each place in the
 * destination has one owner, who applies its updates as they come. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/lookup.h"
#include "kernels/cpu/prefetch.h"

enum { NEAR_BYTES = 256 << 10 }; /* a lane of the table that a core's own cache holds */

/* One thread's way through a layout, a piece of a line at a time. */
typedef struct hopper {
    ndmi_index_job *job;
    ndmi_hop hop;
    int64_t piece; /* the most cells in one */
    /* Where lines hop about in one small lane each, the next lane is fetched whole. */
    int64_t next_lane;  /* from a line's place in the table to the lowest byte of the next's */
    int64_t lane_share; /* bytes of it to ask for with each cell; 0 for none */
    int64_t lane_bytes;
} hopper;

static hopper make_hopper(ndmi_index_job *job, int table, int64_t own_first, int64_t own_count)
{
    const ndmi_axis *line = &job->layout->axis[0];
    const ndmi_index_rule *rule = &job->io->rule;
    int width = table == NDMI_SRC ? job->mover.src_width : job->mover.dst_width;
    hopper h = {job,
                {.rule = rule,
                 .width = width,
                 .table_stride = job->table_stride,
                 .lane_step = line->stride[table],
                 .index_step = line->stride[NDMI_INDEX],
                 .own_first = own_first,
                 .own_count = own_count},
                NDMI_PIECE_BYTES / ndmi_max(ndmi_wider_cell(&job->mover), sizeof(int32_t))};
    if (job->scale == NDMI_SMALL || own_count == 0)
        return h;
    int64_t reach = (rule->extent - 1) * job->table_stride, lane_bytes = ndmi_abs(reach) + width;
    int64_t next = job->layout->rank > 1 ? job->layout->axis[1].stride[table] : 0;
    int64_t share = ndmi_ceil_div(lane_bytes, line->extent);
    if (lane_bytes > NEAR_BYTES || job->across.extent > 1 || line->stride[table] != 0 ||
        (next != 0 && share > width + NDMI_CACHE_LINE)) {
        h.hop.lead = NDMI_BYTES_IN_FLIGHT / ndmi_round_up(width, NDMI_CACHE_LINE) *
                     (rule->extent / own_count);
    } else if (next != 0) {
        h.next_lane = next + ndmi_min(reach, 0);
        h.lane_share = share;
        h.lane_bytes = lane_bytes;
    }
    return h;
}

/* Shortens the walk's line to a piece. */
NDMI_INLINE void begin_piece(hopper *h, ndmi_walk *walk, const char *table)
{
    ndmi_hop *hop = &h->hop;
    hop->scouted = hop->lead ? walk->length - hop->lead : 0;
    hop->count = walk->length = ndmi_min(walk->length, h->piece);
    int64_t begin = walk->coordinate[0] * h->lane_share;
    if (begin < h->lane_bytes)
        ndmi_prefetch_bytes(table + h->next_lane + begin, hop->count * h->lane_share);
}

NDMI_INLINE void step_along(ndmi_walk *walk, const ndmi_axis *axis, int64_t steps)
{
    for (int role = 0; role < NDMI_ROLES; role++)
        walk->offset[role] += steps * axis->stride[role];
}

/* With an outlet, the cells go through it. */
NDMI_INLINE void read_piece(hopper *h, const ndmi_walk *walk, ndmi_outlet *outlet)
{
    const ndmi_indexing *io = h->job->io;
    const ndmi_mover *mover = &h->job->mover;
    int64_t step = walk->step[NDMI_DST];
    char *dst = io->dst + walk->offset[NDMI_DST];
    ndmi_chunk picked;
    if (outlet)
        dst = ndmi_outlet_open(outlet, dst);
    h->hop.table = (char *)io->src + walk->offset[NDMI_SRC];
    h->hop.index = io->index + walk->offset[NDMI_INDEX];
    h->hop.values = mover->cast ? picked.bytes : dst;
    if (!mover->simd->hop(&h->hop))
        ndmi_look_up_line(h->job, walk);
    if (mover->cast)
        ndmi_move(mover, dst, step, picked.bytes, mover->src_width, walk->length);
    if (outlet)
        ndmi_outlet_close(outlet, walk->length * step);
}

void ndmi_cpu_read_cells(void *job, ndmi_share share)
{
    ndmi_index_job *read = job;
    const ndmi_mover *mover = &read->mover;
    hopper h = make_hopper(read, NDMI_SRC, 0, read->io->rule.extent);
    int64_t step = read->layout->axis[0].stride[NDMI_DST];
    bool streams = step == mover->dst_width && ndmi_should_stream(mover, read->layout, read->scale);
    ndmi_outlet outlet;
    ndmi_outlet_start(&outlet, mover->simd);
    h.hop.action = NDMI_PICK;
    h.hop.value_step = mover->cast ? mover->src_width : step;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, read->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        begin_piece(&h, &walk, read->io->src + walk.offset[NDMI_SRC]);
        for (int64_t k = 0; k < read->across.extent; k++, step_along(&walk, &read->across, 1))
            read_piece(&h, &walk, streams ? &outlet : NULL);
        step_along(&walk, &read->across, -read->across.extent);
    }
    if (streams)
        ndmi_outlet_finish(&outlet);
}

static void write_walk(ndmi_direct_job *job, char *table, ndmi_walk *walk, int64_t own_first,
                       int64_t own_count)
{
    const ndmi_indexing *io = job->index.io;
    const ndmi_mover *mover = &job->index.mover;
    hopper h = make_hopper(&job->index, NDMI_DST, own_first, own_count);
    const ndmi_axis *across = &job->index.across;
    int64_t step = walk->step[NDMI_SRC];
    ndmi_chunk cast;
    h.hop.action = job->reduction;
    h.hop.dtype = ndmi_part(io->cast.to);
    h.hop.value_step = mover->cast ? mover->dst_width : step;
    if (!mover->cast && !h.lane_share &&
        across->extent == 1) /* nothing has to be done between pieces */
        h.piece = INT64_MAX;
    for (; walk->length; ndmi_walk_next(walk)) {
        begin_piece(&h, walk, table + walk->offset[NDMI_DST]);
        for (int64_t k = 0; k < across->extent; k++, step_along(walk, across, 1)) {
            const char *src = io->src + walk->offset[NDMI_SRC];
            if (mover->cast)
                ndmi_move(mover, cast.bytes, mover->dst_width, src, step, walk->length);
            h.hop.table = table + walk->offset[NDMI_DST];
            h.hop.index = io->index + walk->offset[NDMI_INDEX];
            h.hop.values = mover->cast ? cast.bytes : (char *)src;
            mover->simd->hop(&h.hop);
        }
        step_along(walk, across, -across->extent);
    }
}

void ndmi_cpu_write_direct(void *job, ndmi_share share)
{
    ndmi_direct_job *write = job;
    ndmi_layout layout;
    ndmi_walk walk;
    char *table = write->own_tables ? write->own_tables + share.worker * write->table_bytes
                                    : write->index.io->dst;
    ndmi_layout_copy(&layout, write->index.layout);
    if (write->lane_axis < 0) {
        ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
        write_walk(write, table, &walk, share.begin, share.end - share.begin);
        return;
    }
    ndmi_axis *lanes = &layout.axis[write->lane_axis];
    lanes->extent = share.end - share.begin;
    ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
    step_along(&walk, lanes, share.begin);
    write_walk(write, table, &walk, 0, write->index.io->rule.extent);
}
