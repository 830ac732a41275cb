/* Assignments in which each entry has a destination row to itself:
 *
 *     dst[e, c] = src[i[e], j[e], c]      as in x[mask] of 134217728 elements */
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/fused/fused.h"

enum { LEAD = 16 }; /* entries to prefetch ahead */

static const char zeros[NDMI_WIDEST_CELL]; /* which stay zero bits through every cast */

/* For rows that are one cell, and follow each other evenly. */
NDMI_INLINE void move_cells(char *dst, int64_t step, const char *src, const ndmi_batch *batch,
                            int count, size_t width)
{
    for (int at = 0; at < count; at++) {
        if (at + LEAD < count && batch->src[at + LEAD] != NDMI_NO_SOURCE)
            __builtin_prefetch(src + batch->src[at + LEAD]);
        memcpy(dst + at * step, batch->src[at] == NDMI_NO_SOURCE ? zeros : src + batch->src[at],
               width);
    }
}

static void move_row(const ndmi_mover *mover, const ndmi_layout *row, int64_t cells, char *dst,
                     const char *src)
{
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, row, 0, cells); walk.length; ndmi_walk_next(&walk))
        ndmi_move_cells(mover, dst + walk.offset[NDMI_DST], walk.step[NDMI_DST],
                        src ? src + walk.offset[NDMI_SRC] : zeros, src ? walk.step[NDMI_SRC] : 0,
                        walk.length);
}

void ndmi_cpu_move_entries(void *params, ndmi_share share)
{
    const ndmi_fused_params *move = params;
    const ndmi_index_plan *plan = move->plan;
    const ndmi_fusion *fusion = move->fusion;
    ndmi_mover mover = ndmi_make_mover(move->simd, plan->cast);
    ndmi_layout row;
    ndmi_layout_copy(&row, &plan->loop);
    ndmi_widen_cell(&mover, &row, NDMI_WIDEST_CELL);
    int64_t cells = ndmi_layout_count(&row), step = fusion->dst_row.stride;
    bool is_simple = cells == 1 && !mover.cast && fusion->dst_row.count == 0;
    ndmi_batch batch;
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        ndmi_resolve_places(&batch, move, done, count);
        if (is_simple && mover.dst_width == 4) {
            move_cells(plan->dst + done * step, step, plan->src, &batch, count, 4);
        } else if (is_simple) {
            move_cells(plan->dst + done * step, step, plan->src, &batch, count,
                       (size_t)mover.dst_width);
        } else {
            for (int at = 0; at < count; at++)
                move_row(&mover, &row, cells,
                         plan->dst + ndmi_map_number(fusion, fusion->dst_row, done + at),
                         batch.src[at] == NDMI_NO_SOURCE ? NULL : plan->src + batch.src[at]);
        }
    }
}
