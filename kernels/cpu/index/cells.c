/* Gathers and scatters of small cells, in the order of the layout. Each place in the destination
 * has one owner, which applies its updates as they come.
 *
 *     dst[s, e] = src[s, index[s, e]]     as in a gather of (2048, 4096) along axis 1
 *     dst[s, index[s, e]] (op)= src[s, e] */
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/index/lookup.h"

enum { NEAR_BYTES = 256 << 10 }; /* a slice of the table that a core's own cache holds */

/* One thread's way through a layout, a piece of a line at a time. */
typedef struct cursor {
    ndmi_index_params *params;
    ndmi_indexed_line line;
    int64_t piece; /* the most cells in one */
    /* Where lines jump about in one small slice each, the next slice is fetched whole. */
    int64_t next_slice;  /* from a line's place in the table to the lowest byte of the next's */
    int64_t slice_share; /* bytes of it to ask for with each cell; 0 for none */
    int64_t slice_bytes;
} cursor;

static cursor make_cursor(ndmi_index_params *params, int table, int64_t own_first,
                          int64_t own_count)
{
    const ndmi_axis *first = &params->layout->axis[0];
    const ndmi_index_rule *rule = &params->term.rule;
    int width = table == NDMI_SRC ? params->mover.src_width : params->mover.dst_width;
    cursor c = {params,
                {.rule = rule,
                 .width = width,
                 .table_stride = params->term.stride,
                 .slice_step = first->stride[table],
                 .index_step = first->stride[NDMI_INDEX],
                 .own_first = own_first,
                 .own_count = own_count},
                NDMI_PIECE_BYTES / ndmi_max(ndmi_wider_cell(&params->mover), sizeof(int32_t))};
    if (params->scale == NDMI_SMALL || own_count == 0)
        return c;
    int64_t reach = (rule->extent - 1) * params->term.stride, slice_bytes = ndmi_abs(reach) + width;
    int64_t next = params->layout->rank > 1 ? params->layout->axis[1].stride[table] : 0;
    int64_t share = ndmi_ceil_div(slice_bytes, first->extent);
    if (slice_bytes > NEAR_BYTES || params->across.extent > 1 || first->stride[table] != 0 ||
        (next != 0 && share > width + NDMI_CACHE_LINE)) {
        c.line.lead = NDMI_BYTES_IN_FLIGHT / ndmi_round_up(width, NDMI_CACHE_LINE) *
                      (rule->extent / own_count);
    } else if (next != 0) {
        c.next_slice = next + ndmi_min(reach, 0);
        c.slice_share = share;
        c.slice_bytes = slice_bytes;
    }
    return c;
}

/* Shortens the walk's line to a piece. */
NDMI_INLINE void begin_piece(cursor *c, ndmi_walk *walk, const char *table)
{
    ndmi_indexed_line *line = &c->line;
    line->prefetch_end = line->lead ? walk->length - line->lead : 0;
    line->count = walk->length = ndmi_min(walk->length, c->piece);
    int64_t begin = walk->coordinate[0] * c->slice_share;
    if (begin < c->slice_bytes)
        ndmi_prefetch_bytes(table + c->next_slice + begin, line->count * c->slice_share);
}

NDMI_INLINE void step_along(ndmi_walk *walk, const ndmi_axis *axis, int64_t steps)
{
    for (int role = 0; role < NDMI_ROLES; role++)
        walk->offset[role] += steps * axis->stride[role];
}

/* With a non-temporal writer, the cells go through it. */
NDMI_INLINE void gather_piece(cursor *c, const ndmi_walk *walk, ndmi_nt_writer *writer)
{
    const ndmi_index_plan *plan = c->params->plan;
    const ndmi_mover *mover = &c->params->mover;
    int64_t step = walk->step[NDMI_DST];
    char *dst = plan->dst + walk->offset[NDMI_DST];
    ndmi_chunk gathered;
    if (writer)
        dst = ndmi_nt_writer_open(writer, dst);
    c->line.table = (char *)plan->src + walk->offset[NDMI_SRC];
    c->line.index = ndmi_index_of(plan)->data + walk->offset[NDMI_INDEX];
    c->line.values = mover->cast ? gathered.bytes : dst;
    if (!mover->simd->move_indexed(&c->line))
        ndmi_look_up_line(c->params, walk);
    if (mover->cast)
        ndmi_move_cells(mover, dst, step, gathered.bytes, mover->src_width, walk->length);
    if (writer)
        ndmi_nt_writer_close(writer, walk->length * step);
}

void ndmi_cpu_gather_cells(void *params, ndmi_share share)
{
    ndmi_index_params *gather = params;
    const ndmi_mover *mover = &gather->mover;
    cursor c = make_cursor(gather, NDMI_SRC, 0, gather->term.rule.extent);
    int64_t step = gather->layout->axis[0].stride[NDMI_DST];
    bool streams =
        step == mover->dst_width && ndmi_should_stream(mover, gather->layout, gather->scale);
    ndmi_nt_writer writer;
    ndmi_nt_writer_start(&writer, mover->simd);
    c.line.action = NDMI_GATHER;
    c.line.value_step = mover->cast ? mover->src_width : step;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, gather->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        begin_piece(&c, &walk, gather->plan->src + walk.offset[NDMI_SRC]);
        for (int64_t k = 0; k < gather->across.extent; k++, step_along(&walk, &gather->across, 1))
            gather_piece(&c, &walk, streams ? &writer : NULL);
        step_along(&walk, &gather->across, -gather->across.extent);
    }
    if (streams)
        ndmi_nt_writer_finish(&writer);
}

static void scatter_walk(ndmi_direct_params *params, char *table, ndmi_walk *walk,
                         int64_t own_first, int64_t own_count)
{
    const ndmi_index_plan *plan = params->index.plan;
    const ndmi_mover *mover = &params->index.mover;
    cursor c = make_cursor(&params->index, NDMI_DST, own_first, own_count);
    const ndmi_axis *across = &params->index.across;
    int64_t step = walk->step[NDMI_SRC];
    ndmi_chunk cast;
    c.line.action = plan->reduction;
    c.line.dtype = ndmi_part(plan->cast.to);
    c.line.value_step = mover->cast ? mover->dst_width : step;
    if (!mover->cast && !c.slice_share &&
        across->extent == 1) /* nothing has to be done between pieces */
        c.piece = INT64_MAX;
    for (; walk->length; ndmi_walk_next(walk)) {
        begin_piece(&c, walk, table + walk->offset[NDMI_DST]);
        for (int64_t k = 0; k < across->extent; k++, step_along(walk, across, 1)) {
            const char *src = plan->src + walk->offset[NDMI_SRC];
            if (mover->cast)
                ndmi_move_cells(mover, cast.bytes, mover->dst_width, src, step, walk->length);
            c.line.table = table + walk->offset[NDMI_DST];
            c.line.index = ndmi_index_of(plan)->data + walk->offset[NDMI_INDEX];
            c.line.values = mover->cast ? cast.bytes : (char *)src;
            mover->simd->move_indexed(&c.line);
        }
        step_along(walk, across, -across->extent);
    }
}

void ndmi_cpu_scatter_direct(void *params, ndmi_share share)
{
    ndmi_direct_params *scatter = params;
    ndmi_layout layout;
    ndmi_walk walk;
    char *table = scatter->private_tables
                      ? scatter->private_tables + share.worker * scatter->table_bytes
                      : scatter->index.plan->dst;
    ndmi_layout_copy(&layout, scatter->index.layout);
    if (scatter->slice_axis < 0) {
        ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
        scatter_walk(scatter, table, &walk, share.begin, share.end - share.begin);
        return;
    }
    ndmi_axis *slices = &layout.axis[scatter->slice_axis];
    slices->extent = share.end - share.begin;
    ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
    step_along(&walk, slices, share.begin);
    scatter_walk(scatter, table, &walk, 0, scatter->index.term.rule.extent);
}
