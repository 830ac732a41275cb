#include "kernels/cpu/lookup.h"

#include "kernels/cpu/outlet.h"
#include "kernels/cpu/prefetch.h"

enum {
    NEAR_BYTES = 256 << 10, /* a lane of the table that a core's own cache holds */
    LINES_IN_FLIGHT = 32
};

bool ndmi_look_up_batch(ndmi_index_job *job, ndmi_walk *walk, int table, int64_t *offsets)
{
    walk->length = ndmi_min(walk->length, NDMI_BATCH);
    if (job->mover.simd->locate(offsets, job->io->index + walk->offset[NDMI_INDEX],
                                walk->step[NDMI_INDEX], walk->length, &job->io->rule,
                                job->table_stride, walk->step[table]))
        return true;
    bool complete = true;
    for (int64_t k = 0; k < walk->length; k++) {
        int64_t coordinate = ndmi_look_up(job, walk, k);
        complete &= coordinate >= 0;
        offsets[k] =
            coordinate < 0 ? NDMI_NOWHERE : k * walk->step[table] + coordinate * job->table_stride;
    }
    return complete;
}

/* A line either hops about in one small lane, and then the next lane is fetched whole, or reaches
 * far, and then each cell is fetched by itself. */
ndmi_scout ndmi_make_scout(const ndmi_index_job *job, int table)
{
    const ndmi_axis *line = &job->layout->axis[0];
    int width = table == NDMI_SRC ? job->mover.src_width : job->mover.dst_width;
    ndmi_scout scout = {job, width,
                        ndmi_min(NDMI_PIECE_BYTES / ndmi_wider_cell(&job->mover), NDMI_BATCH)};
    if (job->scale == NDMI_SMALL)
        return scout;
    int64_t reach = ndmi_max(job->io->rule.extent - 1, 0) * job->table_stride;
    int64_t lane_bytes = ndmi_abs(reach) + width;
    int64_t next = job->layout->rank > 1 ? job->layout->axis[1].stride[table] : 0;
    int64_t share = ndmi_ceil_div(lane_bytes, line->extent);
    if (lane_bytes > NEAR_BYTES || line->stride[table] != 0 ||
        (next != 0 && share > width + NDMI_CACHE_LINE)) {
        scout.lead = ndmi_ceil_div(LINES_IN_FLIGHT, ndmi_ceil_div(width, NDMI_CACHE_LINE));
        scout.piece = ndmi_min(scout.piece, scout.lead);
    } else if (next != 0) {
        scout.next_lane = next + ndmi_min(reach, 0);
        scout.lane_share = share;
        scout.lane_bytes = lane_bytes;
    }
    return scout;
}

void ndmi_scout_piece(const ndmi_scout *scout, const ndmi_walk *walk, const char *table,
                      const int64_t *offsets, int64_t first, int64_t count)
{
    const ndmi_indexing *io = scout->job->io;
    if (scout->job->scale == NDMI_SMALL)
        return;
    int64_t length = ndmi_min(scout->piece, count - first), step = walk->step[NDMI_INDEX];
    if (ndmi_abs(step) < NDMI_CACHE_LINE)
        ndmi_prefetch_cells(io->index + walk->offset[NDMI_INDEX] + (walk->length + first) * step,
                            step, length, 1);
    if (scout->lead) {
        int64_t end = ndmi_min(first + length + scout->lead, count);
        for (int64_t k = first ? first + scout->lead : 0; k < end; k++)
            if (offsets[k] != NDMI_NOWHERE)
                ndmi_prefetch_bytes(table + offsets[k], scout->width);
    } else if (scout->lane_share) {
        int64_t begin = (walk->coordinate[0] + first) * scout->lane_share;
        if (begin < scout->lane_bytes)
            ndmi_prefetch_bytes(table + scout->next_lane + begin, length * scout->lane_share);
    }
}
