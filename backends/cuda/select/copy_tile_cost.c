/* Predicts a tile's time, by the model in tuning.h. It uses integers, since the caller may trap
 * inexact results. */
#include "backends/cuda/select/copy_tile.h"

/* The part of a weight that falls on runs with this alignment. */
static int64_t if_split(int64_t weight, int64_t alignment, int64_t block)
{
    return weight * (block - ndmi_min(alignment, block)) / block;
}

/* Memory and the multiprocessors work at the same time, but not perfectly so. The slower one
 * decides most of the cost, and the other adds a little. */
static int64_t cost_of(int64_t memory, int64_t processor)
{
    int64_t memory_squared = memory * memory / COST_UNIT,
            processor_squared = processor * processor / COST_UNIT;
    return ndmi_product(memory_squared, memory_squared) / 2 +
           ndmi_product(processor_squared, processor_squared) / 2;
}

bool ndmi_tiles_are_slow(int64_t cost) { return cost > cost_of(COST_REGISTER_TRANSPOSE, 0); }

/* Beside the bytes of the elements. A tile that spans part of a short axis reads the rest too. */
static int64_t gaps_read(const ndmi_tile_params *params, const ndmi_tiling *tiling)
{
    int64_t wanted = tiling->width[NDMI_SRC];
    for (int k = 0; k < tiling->order_length[NDMI_SRC]; k++)
        wanted *= tiling->extent[tiling->order[NDMI_SRC][k]];
    return ndmi_max(COST_UNIT * (int64_t)params->src_run_bytes * params->src_rows.count / wanted -
                        COST_UNIT,
                    0);
}

int64_t ndmi_tile_cost(const ndmi_tile_params *params, const ndmi_tiling *tiling)
{
    const ndmi_layout *layout = &tiling->plan->layout;
    int64_t widths = tiling->width[NDMI_SRC] + tiling->width[NDMI_DST];
    int64_t tile_bytes = (int64_t)params->columns.count * params->dst_rows.count * widths / 2;
    int64_t dst_run = (int64_t)params->columns.count * tiling->width[NDMI_DST];
    int64_t alignment = ndmi_alignment(
        (uint64_t)(ndmi_tile_dst_alignment(params, tiling, NDMI_LINE) | dst_run), NDMI_LINE);

    int64_t moved = COST_UNIT, read = COST_UNIT, between_splits = dst_run;
    for (int k = 0; k < layout->rank; k++) {
        int64_t whole = layout->axis[k].extent, extent = tiling->extent[k];
        if (k == tiling->sharing_axis) {
            read = COST_UNIT * extent / tiling->sharing_step;
            between_splits = dst_run / extent * whole;
        } else if (extent > 1 && extent < whole) {
            moved += moved * (ndmi_round_up(whole, extent) - whole) / whole;
        }
    }
    int64_t memory =
        COST_UNIT +
        (COST_REPEATED * (moved - COST_UNIT) + COST_SHARED * (read - COST_UNIT)) / COST_UNIT +
        COST_GAPS * gaps_read(params, tiling) / COST_UNIT +
        COST_SRC_RUN_END / params->src_run_bytes + COST_DST_RUN_END / dst_run +
        if_split(COST_SPLIT_LINE, alignment, NDMI_LINE) / dst_run +
        if_split(COST_SPLIT_SECTOR, alignment, NDMI_SECTOR) / between_splits +
        COST_TILE_KIB * tile_bytes / 1024;
    int64_t processor =
        (2 * (int64_t)COST_ELEMENT / widths +
         (params->dst_rows.count == 1 ? COST_ONE_RUN_TILE : COST_TILE) / tile_bytes +
         COST_SINGLE_STORE * (int64_t)params->singles_per_run.value / dst_run) *
        moved / COST_UNIT * read / COST_UNIT;
    return cost_of(memory, processor);
}
