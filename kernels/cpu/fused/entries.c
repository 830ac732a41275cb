/* Assignments in which each entry has a destination row to itself:
 *
 *     dst[e, c] = src[i[e], j[e], c]      as in x[mask] of 134217728 elements */
#include "kernels/cpu/common/walk.h"
#include "kernels/cpu/fused/fused.h"

static const char zeros[NDMI_WIDEST_CELL]; /* which stay zero bits through every cast */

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
    int64_t cells = ndmi_layout_count(&row);
    bool is_simple = cells == 1 && !mover.cast && fusion->dst_row.count == 0;
    ndmi_batch batch;
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        ndmi_resolve_places(&batch, move, done, count);
        if (is_simple) {
            int64_t step = fusion->dst_row.stride;
            ndmi_gather_batch(move, &batch, plan->dst + done * step, step, plan->src, batch.src,
                              mover.src_width);
            continue;
        }
        for (int at = 0; at < count; at++)
            move_row(&mover, &row, cells,
                     plan->dst + ndmi_map_number(fusion, fusion->dst_row, done + at),
                     batch.src[at] == NDMI_NOWHERE ? NULL : plan->src + batch.src[at]);
    }
}
