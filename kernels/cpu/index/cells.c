/* Gathers and scatters of small cells, in the order of the layout. Each place in the destination
 * has one owner, which applies its updates as they come.
 *
 *     dst[s, e] = src[s, index[s, e]]     as in a gather of (2048, 4096) along axis 1
 *     dst[s, index[s, e]] (op)= src[s, e] */
#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/index/lookup.h"

enum {
    NEAR_BYTES = 256 << 10, /* a slice of the table that a core's own cache holds */
    CAST_BYTES = 16 << 10   /* of a batch; enough wide cells to keep the prefetches going */
};

/* One thread's way through a layout, a batch of a line at a time. */
typedef struct cursor {
    ndmi_index_params *params;
    ndmi_indexed_line line; /* has coordinates from when the index cannot be used as it is */
    ndmi_plain_index index;
    int64_t batch; /* the most cells in one */
    int lead;      /* the line's, in a batch that jumps about */
    /* Where lines jump about in one small slice each, the next slice is fetched whole. */
    int64_t next_slice;  /* from a line's place in the table to the lowest byte of the next's */
    int64_t slice_share; /* bytes of it to ask for with each cell; 0 for none */
    int64_t slice_bytes;
    ndmi_coordinates coordinates;
    _Alignas(NDMI_CACHE_LINE) int64_t buffer[NDMI_LONGEST_BATCH];
    char cast[CAST_BYTES];
} cursor;

static void start_cursor(cursor *c, ndmi_index_params *params, int table, int64_t batch)
{
    const ndmi_axis *first = &params->layout->axis[0];
    const ndmi_mover *mover = &params->mover;
    const ndmi_index_rule *rule = &params->term.rule;
    int width = table == NDMI_SRC ? mover->src_width : mover->dst_width;
    c->params = params;
    c->coordinates.buffer = c->buffer;
    c->line = (ndmi_indexed_line){
        .width = width,
        .table_stride = params->term.stride,
        .slice_step = first->stride[table],
        .value_step = mover->cast ? width : first->stride[table == NDMI_SRC ? NDMI_DST : NDMI_SRC],
        .index_step = first->stride[NDMI_INDEX]};
    c->index = (ndmi_plain_index){.step = first->stride[NDMI_INDEX],
                                  .base = rule->base,
                                  .last = (uint64_t)rule->extent - 1,
                                  .dtype = rule->dtype};
    if (rule->extent == 0 || (rule->dtype != NDM_I32 && rule->dtype != NDM_I64))
        c->line.coordinates = &c->coordinates;
    c->batch = mover->cast ? ndmi_min(batch, CAST_BYTES / width) : batch;
    c->lead = 0;
    c->next_slice = c->slice_share = c->slice_bytes = 0;
    if (params->scale == NDMI_SMALL || rule->extent == 0)
        return;
    int64_t reach = (rule->extent - 1) * params->term.stride;
    int64_t slice_bytes = ndmi_abs(reach) + width;
    int64_t next = params->layout->rank > 1 ? params->layout->axis[1].stride[table] : 0;
    int64_t share = ndmi_ceil_div(slice_bytes, first->extent);
    if (slice_bytes > NEAR_BYTES || params->across.extent > 1 || first->stride[table] != 0 ||
        (next != 0 && share > width + NDMI_CACHE_LINE)) {
        c->lead = c->line.lead = ndmi_cells_in_flight(width);
    } else if (next != 0) {
        c->next_slice = next + ndmi_min(reach, 0);
        c->slice_share = share;
        c->slice_bytes = slice_bytes;
    }
}

/* Shortens the walk's line to a batch. */
NDMI_INLINE void begin_batch(cursor *c, ndmi_walk *walk, const char *table)
{
    walk->length = ndmi_min(walk->length, c->batch);
    c->index.count = (int)walk->length;
    c->line.next_index =
        c->params->term.data + walk->offset[NDMI_INDEX] + walk->length * c->line.index_step;
    int64_t begin = walk->coordinate[0] * c->slice_share;
    if (begin < c->slice_bytes)
        ndmi_prefetch_bytes(table + c->next_slice + begin, walk->length * c->slice_share);
}

/* For step k along the axis that was set aside. */
NDMI_INLINE void resolve_batch(cursor *c, const ndmi_walk *walk, int64_t k)
{
    if (c->line.coordinates && (k == 0 || c->params->across.stride[NDMI_INDEX] != 0))
        ndmi_resolve_line(c->params, walk, &c->coordinates);
}

/* Whether the batch's middle and its end each lie beside a cell that was just visited, as a mesh's
 * nodes do. Such cells are in the cache or on their way, and asking for them only costs time. */
static bool stays_nearby(const ndmi_plain_index *index)
{
    enum { RECENT = 16 };
    bool is_near = index->count > 2 * RECENT;
    for (int64_t half = 1; is_near && half <= 2; half++) {
        const char *entry = index->data + (index->count - 1) * half / 2 * index->step;
        uint64_t own = load_integer(entry, index->dtype);
        is_near = false;
        for (int64_t back = 1; back <= RECENT && !is_near; back++)
            is_near = load_integer(entry - back * index->step, index->dtype) - own + 1 <= 2;
    }
    return is_near;
}

/* Most indices lie on the axis, and need no pass of their own. One that does not is seldom alone.
 */
NDMI_INLINE void move_line(cursor *c, const ndmi_walk *walk)
{
    ndmi_indexed_line *line = &c->line;
    const ndmi_simd *simd = c->params->mover.simd;
    if (!line->coordinates) {
        c->index.data = c->params->term.data + walk->offset[NDMI_INDEX];
        if (c->lead && line->first == 0 && line->slice_step == 0 && line->width <= NDMI_NARROW_ROW)
            line->lead = stays_nearby(&c->index) ? 0 : c->lead;
        int left = simd->move_while_on_axis(line, &c->index);
        if (left == line->end)
            return;
        ndmi_resolve_line(c->params, walk, &c->coordinates);
        line->coordinates = &c->coordinates;
        line->lead = c->lead;
        line->values += (left - line->first) * line->value_step;
        line->first = left;
    }
    simd->move_indexed(line);
}

NDMI_INLINE void step_along(ndmi_walk *walk, const ndmi_axis *axis, int64_t steps)
{
    for (int role = 0; role < NDMI_ROLES; role++)
        walk->offset[role] += steps * axis->stride[role];
}

/* With a non-temporal writer, the cells go through it, a piece at a time. */
NDMI_INLINE void gather_batch(cursor *c, const ndmi_walk *walk, ndmi_nt_writer *writer)
{
    const ndmi_index_plan *plan = c->params->plan;
    const ndmi_mover *mover = &c->params->mover;
    ndmi_indexed_line *line = &c->line;
    int64_t step = walk->step[NDMI_DST];
    int piece = writer ? NDMI_PIECE_BYTES / mover->dst_width : NDMI_BATCH;
    line->table = (char *)plan->src + walk->offset[NDMI_SRC];
    for (line->first = 0; line->first < walk->length; line->first = line->end) {
        line->end = (int)ndmi_min(line->first + piece, walk->length);
        int64_t count = line->end - line->first;
        char *dst = plan->dst + walk->offset[NDMI_DST] + line->first * step;
        if (writer)
            dst = ndmi_nt_writer_open(writer, dst);
        line->values = mover->cast ? c->cast : dst;
        move_line(c, walk);
        if (mover->cast)
            ndmi_move_cells(mover, dst, step, c->cast, mover->src_width, count);
        if (writer)
            ndmi_nt_writer_close(writer, count * step);
    }
}

void ndmi_cpu_gather_cells(void *params, ndmi_share share)
{
    ndmi_index_params *gather = params;
    const ndmi_mover *mover = &gather->mover;
    cursor c;
    start_cursor(&c, gather, NDMI_SRC, NDMI_BATCH);
    bool streams = gather->layout->axis[0].stride[NDMI_DST] == mover->dst_width &&
                   ndmi_should_stream(mover, gather->layout, gather->scale);
    ndmi_nt_writer writer;
    ndmi_nt_writer_start(&writer, mover->simd);
    c.line.action = NDMI_GATHER;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, gather->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        begin_batch(&c, &walk, gather->plan->src + walk.offset[NDMI_SRC]);
        for (int64_t k = 0; k < gather->across.extent; k++, step_along(&walk, &gather->across, 1)) {
            resolve_batch(&c, &walk, k);
            gather_batch(&c, &walk, streams ? &writer : NULL);
        }
        step_along(&walk, &gather->across, -gather->across.extent);
    }
    if (streams)
        ndmi_nt_writer_finish(&writer);
}

/* An own_count of 0 takes all coordinates. */
static void scatter_walk(ndmi_direct_params *params, char *table, ndmi_walk *walk,
                         int64_t own_first, int64_t own_count)
{
    const ndmi_index_plan *plan = params->index.plan;
    const ndmi_mover *mover = &params->index.mover;
    const ndmi_axis *across = &params->index.across;
    cursor c;
    start_cursor(&c, &params->index, NDMI_DST, own_count ? NDMI_LONGEST_BATCH : NDMI_BATCH);
    c.line.action = plan->reduction;
    c.line.dtype = ndmi_part(plan->cast.to);
    c.line.own_first = own_first;
    c.line.own_count = own_count;
    if (own_count)
        c.line.coordinates = &c.coordinates;
    for (; walk->length; ndmi_walk_next(walk)) {
        begin_batch(&c, walk, table + walk->offset[NDMI_DST]);
        c.line.end = (int)walk->length;
        for (int64_t k = 0; k < across->extent; k++, step_along(walk, across, 1)) {
            const char *src = plan->src + walk->offset[NDMI_SRC];
            resolve_batch(&c, walk, k);
            if (mover->cast)
                ndmi_move_cells(mover, c.cast, mover->dst_width, src, walk->step[NDMI_SRC],
                                walk->length);
            c.line.table = table + walk->offset[NDMI_DST];
            c.line.values = mover->cast ? c.cast : (char *)src;
            c.line.first = 0;
            move_line(&c, walk);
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
        int64_t own = share.end - share.begin;
        scatter_walk(scatter, table, &walk, share.begin,
                     own < scatter->index.term.rule.extent ? own : 0);
        return;
    }
    ndmi_axis *slices = &layout.axis[scatter->slice_axis];
    slices->extent = share.end - share.begin;
    ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
    step_along(&walk, slices, share.begin);
    scatter_walk(scatter, table, &walk, 0, 0);
}

void ndmi_cpu_list_numbered(void *source, ndmi_updates *out, int64_t first, int count)
{
    const ndmi_numbered_params *params = source;
    const ndmi_mover *mover = &params->index->mover;
    ndmi_walk walk;
    ndmi_walk_start(&walk, params->index->layout, first,
                    first + ndmi_min(count, ndmi_updates_in_batch(mover->dst_width)));
    out->rows.buffer = out->row_buffer;
    ndmi_resolve_line(params->index, &walk, &out->rows);
    int64_t slice = params->keys.first + walk.offset[NDMI_DST], slice_step = walk.step[NDMI_DST];
    if (slice != 0 || slice_step != 0 || params->keys.step != 1) {
        const int64_t *at = out->rows.at;
        for (int64_t k = 0; k < walk.length; k++)
            out->rows.buffer[k] =
                at[k] < 0 ? NDMI_NOWHERE : slice + k * slice_step + at[k] * params->keys.step;
        out->rows.at = out->rows.buffer;
    }
    const char *src = params->index->plan->src + walk.offset[NDMI_SRC];
    out->values = mover->cast ? out->buffer : src;
    out->value_step = mover->cast ? mover->dst_width : walk.step[NDMI_SRC];
    if (mover->cast)
        ndmi_move_cells(mover, out->buffer, mover->dst_width, src, walk.step[NDMI_SRC],
                        walk.length);
}
