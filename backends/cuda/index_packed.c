/* Packs a source that is transposed against the table, a strip of its rows at a time. A fold would
 * otherwise fetch a sector for each element. */
#include "backends/cuda/index_sorted.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    LEAST_ELEMENTS = 1 << 20, /* with fewer, the copy's launch costs what it saves */
    LEAST_TABLE_ROW = 4,      /* elements that lie together in the table */
    FEW_TARGETS = 16,
    /* The bound on scratch, less a byte for what the sort needs beside its lists. */
    BYTES_FOR_A_PICK = NDMI_SCRATCH_FOR_A_PICK - 1,
    /* A run's updates are one chain, which each strip would wait for again. So runs of this length
     * are folded whole, from the source. */
    CROWD = 4096
};

/* The runs of a few targets are so dense among the picks that they share sectors as they are. */
static bool has_dense_runs(const ndmi_fold_job *job)
{
    return job->most_runs <= FEW_TARGETS && job->runs.list.count >= FEW_TARGETS * job->most_runs;
}

/* Whether a sector of the source has parts of several picks' rows, and one of the table has parts
 * of a row that lie apart in the source. */
static bool picks_split_the_row(const ndmi_layout *row, int64_t pick_step)
{
    for (const ndmi_axis *axis = row->axis; axis < row->axis + row->rank; axis++)
        if (ndmi_abs(axis->stride[NDMI_DST]) < NDMI_SECTOR &&
            ndmi_abs(axis->stride[NDMI_SRC]) > pick_step)
            return pick_step < NDMI_SECTOR;
    return false;
}

/* Whether the source and the table lie on opposite sides of the indexed axis: the source shares
 * sectors along an axis that is slower than that in the table, and what lies together in the table
 * spreads over more than the picks do in the source. No order of the work then suits both. */
static bool crosses_the_picks(const ndmi_cuda_write *write, int64_t pick_step, int64_t row_step)
{
    int64_t together = ndmi_width(write->fold.cast.to);
    bool spreads = false, shares_beyond = false;
    for (const ndmi_axis *axis = write->row.axis; axis < write->row.axis + write->row.rank;
         axis++) {
        int64_t step = ndmi_abs(axis->stride[NDMI_SRC]);
        if (ndmi_abs(axis->stride[NDMI_DST]) < ndmi_abs(write->hop.table_stride)) {
            together *= axis->extent;
            spreads |= step > pick_step;
        } else {
            shares_beyond |= step == row_step;
        }
    }
    return spreads && shares_beyond && together >= 2 * (int64_t)NDMI_SECTOR;
}

bool ndmi_cuda_gains_from_packing(const ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    const ndmi_axis *line = write->row.axis;
    int64_t step = ndmi_abs(line->stride[NDMI_DST]), pick_step = job->unit[NDMI_SRC];
    int64_t row_step = ndmi_cuda_shortest_source_step(&write->row);
    if (pick_step == 0 || row_step == 0 ||
        ndmi_product(write->pick_count, write->row_count) < LEAST_ELEMENTS || step >= NDMI_SECTOR ||
        ndmi_abs(write->hop.table_stride) < LEAST_TABLE_ROW * step)
        return false;
    if (pick_step < row_step || picks_split_the_row(&write->row, pick_step))
        return pick_step < NDMI_SECTOR && !has_dense_runs(job);
    if (row_step >= NDMI_SECTOR || ndmi_cuda_source_dominates(job))
        return false;
    /* The row itself is transposed. That costs little with wide elements, or short steps. */
    return crosses_the_picks(write, pick_step, row_step) ||
           (ndmi_abs(line->stride[NDMI_SRC]) >= NDMI_CUDA_LINE &&
            line->extent * step >= NDMI_SECTOR && ndmi_width(job->fold.cast.from) <= 4);
}

bool ndmi_cuda_plan_packing(ndmi_packing *packing, const ndmi_fold_job *job, const ndmi_layout *row)
{
    const ndmi_pick_list *list = &job->runs.list;
    int64_t for_a_pick = BYTES_FOR_A_PICK - 2 * (list->target_bytes + list->value_bytes);
    packing->src = job->src;
    packing->dtype = job->fold.cast.from;
    packing->row_step = job->unit[NDMI_SRC];
    return packing->rows <= 2 * (int64_t)list->count &&
           ndmi_cuda_cut_strips(packing, row, for_a_pick * list->count + NDMI_SPARE_SCRATCH);
}

/* Rows keep the order of their addresses, so the list's numbers for them still hold. */
ndm_status ndmi_cuda_plan_strip(ndmi_fold_job *job, ndmi_copy_plan *copy,
                                const ndmi_packing *packing, const ndmi_fold_job *whole,
                                int64_t number)
{
    ndmi_packed_strip strip;
    ndmi_cuda_pack_strip(&strip, copy, packing, number);
    *job = *whole;
    job->dst += strip.dst_offset;
    job->src = job->src_begin = packing->memory;
    job->src_end = packing->memory + packing->rows * strip.pitch;
    job->unit[NDMI_SRC] = strip.pitch;
    return ndmi_cuda_cut_row(job, &strip.row);
}

ndm_status ndmi_cuda_fold_packed(ndmi_queue *queue, const ndmi_packing *packing,
                                 const ndmi_fold_job *whole)
{
    int64_t count = ndmi_layout_count(&packing->strips);
    ndmi_fold_job job = *whole;
    ndmi_copy_plan copy;
    uint32_t longest = whole->longest;
    job.shortest = (uint32_t)ndmi_max(CROWD, whole->runs.least_long);
    if (count > 1 && whole->runs.list.count >= job.shortest) {
        NDMI_TRY(ndmi_cuda_fold(queue, &job));
        longest = job.shortest - 1;
    }
    for (int64_t number = 0; number < count; number++) {
        NDMI_TRY(ndmi_cuda_plan_strip(&job, &copy, packing, whole, number));
        job.longest = longest;
        NDMI_TRY(ndmi_cuda_copy(queue, &copy));
        NDMI_TRY(ndmi_cuda_fold(queue, &job));
    }
    return NDM_OK;
}
