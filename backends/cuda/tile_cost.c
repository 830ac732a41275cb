/* Predicts a tile's speed. Most weights are a least-squares fit to 31,000 timed tilings of random
 * permutations on an H100. Figures are in thousandths of the time of a plain copy, and in integers,
 * since the caller may trap inexact results. */
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"

enum {
    UNIT = 1000,

    /* Memory's time. Weights for the end of a run are divided by its bytes. */
    REPEATED = 330, /* for moving everything twice, where tiles step back */
    SHARED = 150,   /* for reading everything twice, where tiles share sectors */
    GAPS = 400,     /* for reading as many bytes again in the gaps of runs */
    SRC_RUN_END = 10 * UNIT,
    DST_RUN_END = 6 * UNIT,
    SPLIT_LINE = 5 * UNIT,
    SPLIT_SECTOR = 62 * UNIT, /* the cache has to fetch the rest of it */
    TILE_KIB = 2,             /* large tiles spread the traffic over more pages at once */

    /* A multiprocessor's time, for each of these in a byte. */
    ELEMENT = 700,
    SINGLE_STORE = 2200,
    TILE = 5600 * UNIT,
    ONE_RUN_TILE = 2200 * UNIT, /* which has no table of rows to make */

    SHEET_TIME = 1210
};

/* The part of a weight that falls on runs with this alignment. */
static int64_t if_split(int64_t weight, int64_t alignment, int64_t block)
{
    return weight * (block - ndmi_min(alignment, block)) / block;
}

/* Memory's time and a multiprocessor's overlap, but not fully: the larger rules, and the other
 * still counts. */
static int64_t cost_of(int64_t memory, int64_t processor)
{
    int64_t memory_squared = memory * memory / UNIT,
            processor_squared = processor * processor / UNIT;
    return ndmi_product(memory_squared, memory_squared) / 2 +
           ndmi_product(processor_squared, processor_squared) / 2;
}

bool ndmi_tiles_are_slow(int64_t cost) { return cost > cost_of(SHEET_TIME, 0); }

/* Beside the bytes of the elements. A tile that spans part of a short axis reads the rest too. */
static int64_t gaps_read(const ndmi_tile_job *job, const ndmi_tiling *tiling)
{
    int64_t wanted = tiling->width[NDMI_SRC];
    for (int k = 0; k < tiling->order_length[NDMI_SRC]; k++)
        wanted *= tiling->extent[tiling->order[NDMI_SRC][k]];
    return ndmi_max(UNIT * (int64_t)job->src_run_bytes * job->src_rows.count / wanted - UNIT, 0);
}

int64_t ndmi_tile_cost(const ndmi_tile_job *job, const ndmi_tiling *tiling)
{
    const ndmi_layout *layout = &tiling->plan->layout;
    int64_t widths = tiling->width[NDMI_SRC] + tiling->width[NDMI_DST];
    int64_t tile_bytes = (int64_t)job->columns.count * job->dst_rows.count * widths / 2;
    int64_t dst_run = (int64_t)job->columns.count * tiling->width[NDMI_DST];
    int64_t alignment = ndmi_alignment(
        (uint64_t)(ndmi_tile_dst_alignment(job, tiling, NDMI_CUDA_LINE) | dst_run), NDMI_CUDA_LINE);

    int64_t moved = UNIT, read = UNIT, between_splits = dst_run;
    for (int k = 0; k < layout->rank; k++) {
        int64_t whole = layout->axis[k].extent, extent = tiling->extent[k];
        if (k == tiling->sharing_axis) {
            read = UNIT * extent / tiling->sharing_step;
            between_splits = dst_run / extent * whole;
        } else if (extent > 1 && extent < whole) {
            moved += moved * (ndmi_round_up(whole, extent) - whole) / whole;
        }
    }
    int64_t memory = UNIT + (REPEATED * (moved - UNIT) + SHARED * (read - UNIT)) / UNIT +
                     GAPS * gaps_read(job, tiling) / UNIT + SRC_RUN_END / job->src_run_bytes +
                     DST_RUN_END / dst_run +
                     if_split(SPLIT_LINE, alignment, NDMI_CUDA_LINE) / dst_run +
                     if_split(SPLIT_SECTOR, alignment, NDMI_SECTOR) / between_splits +
                     TILE_KIB * tile_bytes / 1024;
    int64_t processor = (2 * (int64_t)ELEMENT / widths +
                         (job->dst_rows.count == 1 ? ONE_RUN_TILE : TILE) / tile_bytes +
                         SINGLE_STORE * (int64_t)job->singles_per_run.value / dst_run) *
                        moved / UNIT * read / UNIT;
    return cost_of(memory, processor);
}
