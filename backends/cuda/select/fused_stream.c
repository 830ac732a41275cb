/* The route of a move that reduces rows by offsets, where teams of threads would mostly wait: in a
 * small call, on short rows, or among many empty ones. */
#include "backends/cuda/select/select.h"

static bool is_plain(const ndmi_fused_params *params, const ndmi_selection *s)
{
    const ndmi_fusion *fusion = &params->fusion;
    return fusion->grouping == NDMI_BY_OFFSETS && params->op.reduction && params->piece_bytes &&
           !fusion->term_count && !fusion->weight && !fusion->arg && !fusion->count.data &&
           !fusion->src.count && s->plan->loop.rank == 1 && fusion->rows > 0 &&
           ndmi_max(fusion->entries, ndmi_product(fusion->rows, params->pieces)) <= INT32_MAX / 2;
}

bool ndmi_select_stream(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    const ndmi_fusion *fusion = &params->fusion;
    if (!is_plain(params, s) || !is_on(s->device, NDMI_CUDA_MOVE_STREAM))
        return false;
    int64_t rows = fusion->rows, entries = fusion->entries, pieces = params->pieces;
    bool is_sparse = rows > entries && fusion->start != NDM_CLEAR;
    bool is_large = entries * params->line.extent > MAX_STREAMED_ELEMENTS;
    /* A long segment is one chain here, even if its order cannot show. */
    if ((is_large && !is_sparse && pieces >= TEAM_BATCH) || params->spreads_long_segments)
        return false;
    /* Wider strips look at fewer empty rows, and narrower ones get through a long segment sooner.
     */
    int64_t strips = ndmi_ceil_div(pieces, is_sparse && !is_large ? NDMI_WARP : NDMI_LINE / 16);
    int64_t strip = ndmi_ceil_div(pieces, strips);

    /* A block's places should fit its stage, with room for chance, and small calls should spread.
     */
    int64_t stage = (int64_t)NDMI_THREADS * NDMI_STREAM_UNROLL(params->piece_bytes);
    int64_t items = ndmi_min(stage * 3 / 4,
                             ndmi_max(entries * pieces / s->device->multiprocessors, NDMI_THREADS));
    int64_t block_rows = items / strip * rows / ndmi_max(entries, 1);
    params->block_rows =
        (int32_t)ndmi_max(ndmi_min(block_rows, NDMI_THREADS / (is_sparse ? 1 : strip)), 1);
    params->crowded_places =
        (uint64_t)(CROWDED_STAGES * ndmi_max(stage / strip, params->block_rows * entries / rows));
    params->strip = ndmi_divisor_of(strip);
    params->strips = ndmi_divisor_of(strips);

    int64_t checked = ndmi_max(rows + 1, fusion->order.data ? entries : 0);
    bool checks_itself =
        checked <= MAX_SELF_CHECKED && entries * params->line.extent <= MAX_SMALL_SCATTER;
    if (!checks_itself) {
        params->verdicts = (uint8_t *)ndmi_reserve(s, NDMI_VERDICTS);
        ndmi_launch *check = ndmi_add_item_launch(
            s->route, NDMI_CUDA_STREAM_CHECK, params, checked,
            checked <= (int64_t)NDMI_VERDICTS * NDMI_THREADS ? 1 : NDMI_FUSED_UNROLL);
        check->blocks = ndmi_min(check->blocks, NDMI_VERDICTS);
    }
    start_early(ndmi_add_launch(s->route, NDMI_CUDA_MOVE_STREAM, params,
                                ndmi_ceil_div(rows, params->block_rows) * strips),
                s->device);
    s->route->leaves_report_open = false;
    return true;
}
