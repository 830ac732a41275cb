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
    BYTES_FOR_A_PICK = 47,
    SPARE_BYTES = 64 << 20,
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

static int64_t shorter_step(const ndmi_axis *axis)
{
    return ndmi_min(ndmi_abs(axis->stride[NDMI_DST]), ndmi_abs(axis->stride[NDMI_SRC]));
}

static ndmi_axis take_nearest_axis(ndmi_layout *row)
{
    int nearest = 0;
    for (int k = 1; k < row->rank; k++)
        if (shorter_step(&row->axis[k]) < shorter_step(&row->axis[nearest]))
            nearest = k;
    ndmi_axis axis = row->axis[nearest];
    ndmi_layout_remove(row, nearest);
    return axis;
}

/* The size of an axis's even parts, up to `most`, and in whole sectors if one fits. */
static int64_t part_of(const ndmi_axis *axis, int64_t most)
{
    if (axis->extent <= most)
        return axis->extent;
    int64_t unit = NDMI_SECTOR / ndmi_alignment((uint64_t)shorter_step(axis), NDMI_SECTOR);
    while (unit > most)
        unit /= 2;
    int64_t parts = ndmi_ceil_div(axis->extent, most / unit * unit);
    return ndmi_round_up(ndmi_ceil_div(axis->extent, parts), unit);
}

/* A strip takes the axes with the shortest steps on either side, so both fill their sectors. */
bool ndmi_cuda_plan_packing(ndmi_packing *packing, const ndmi_fold_job *job, const ndmi_layout *row)
{
    const ndmi_pick_list *list = &job->runs.list;
    ndmi_layout *strip = &packing->strip, *strips = &packing->strips;
    int64_t for_a_pick = BYTES_FOR_A_PICK - 2 * (list->target_bytes + list->value_bytes);
    int64_t room = (for_a_pick * list->count + SPARE_BYTES) / packing->rows;
    int64_t pitch = ndmi_width(job->fold.cast.from);
    if (packing->rows > 2 * (int64_t)list->count || room < pitch)
        return false;
    ndmi_layout_copy(strips, row);
    strip->rank = 0;
    ndmi_axis axis = take_nearest_axis(strips);
    for (; strips->rank > 0 && axis.extent <= room / pitch; axis = take_nearest_axis(strips)) {
        ndmi_layout_push(strip, axis);
        pitch *= axis.extent;
    }
    int64_t part = part_of(&axis, room / pitch);
    ndmi_layout_count_parts(strips, axis, part);
    packing->last_part = (axis.extent - 1) % part + 1;
    packing->bytes = packing->rows * part * pitch;
    axis.extent = part;
    strip->axis[strip->rank++] = axis;
    return true;
}

/* Rows keep the order of their addresses, so the list's numbers for them still hold. */
ndm_status ndmi_cuda_plan_strip(ndmi_fold_job *job, ndmi_copy_plan *copy,
                                const ndmi_packing *packing, const ndmi_fold_job *whole,
                                int64_t number)
{
    int32_t dtype = whole->fold.cast.from;
    int64_t offset[NDMI_ROLES], pitch = ndmi_width(dtype);
    ndmi_layout strip;
    ndmi_layout_offsets(&packing->strips, number, offset);
    ndmi_layout_copy(&strip, &packing->strip);
    if ((number + 1) % packing->strips.axis[0].extent == 0)
        strip.axis[strip.rank - 1].extent = packing->last_part;
    ndmi_layout_sort(&strip, NDMI_DST);

    ndmi_start_copy(copy, packing->memory, whole->src + offset[NDMI_SRC],
                    (ndmi_cast){dtype, dtype});
    for (ndmi_axis *axis = strip.axis; axis < strip.axis + strip.rank; axis++) {
        ndmi_layout_push(&copy->layout, (ndmi_axis){axis->extent, {pitch, axis->stride[NDMI_SRC]}});
        axis->stride[NDMI_SRC] = pitch;
        pitch *= axis->extent;
    }
    ndmi_layout_push(&copy->layout, (ndmi_axis){packing->rows, {pitch, whole->unit[NDMI_SRC]}});
    ndmi_settle_copy(copy);

    *job = *whole;
    job->dst += offset[NDMI_DST];
    job->src = job->src_begin = packing->memory;
    job->src_end = packing->memory + packing->rows * pitch;
    job->unit[NDMI_SRC] = pitch;
    ndmi_layout_merge(&strip);
    return ndmi_cuda_cut_row(job, &strip);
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
