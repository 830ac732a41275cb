/* Sums of integers. Their order cannot show, so they take atomics, and check as they add. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    PACKED_BYTES_FOR_A_PICK = 32, /* with more, clearing and merging cost more than a sort */
    MOST_PASSES = 4,
    MOST_LANES_IN_PASSES = 16
};

static ndmi_numbering number_elements(ndmi_layout *loop, const ndmi_hop *hop)
{
    return ndmi_number_offsets(loop, NDMI_DST, hop->index.rule.extent, hop->table_stride);
}

bool ndmi_cuda_can_tally(const ndmi_cuda_write *write)
{
    int width = ndmi_width(write->fold.cast.to);
    if (width >= 4)
        return true;
    ndmi_layout loop;
    ndmi_layout_copy(&loop, &write->plan->loop);
    return number_elements(&loop, &write->hop).count <=
           ndmi_product(write->pick_count, PACKED_BYTES_FOR_A_PICK / width);
}

static ndmi_verdicts no_verdicts(const ndmi_cuda_write *write, int64_t blocks)
{
    return (ndmi_verdicts){NULL, blocks, ((ndmi_cuda_queue *)write->queue)->multiprocessors, false};
}

static ndm_status take_verdicts(ndmi_verdicts *verdicts, ndmi_cuda_write *write)
{
    if (!ndmi_index_can_fail(&write->hop.index.rule))
        return NDM_OK;
    NDMI_TRY(ndmi_cuda_take_raw_scratch(write, verdicts->blocks));
    verdicts->bad = write->scratch;
    return NDM_OK;
}

/* Points the write at scratch, since an atomic on a word of the table could touch bytes that are
 * not the destination's. */
static ndm_status pack_elements(ndmi_merge_job *merge, ndmi_cuda_write *write)
{
    ndmi_layout *loop = &write->plan->loop;
    ndmi_hop *hop = &write->hop;
    int64_t width = ndmi_width(hop->cast.to), own = hop->index.rule.extent;
    ndmi_numbering elements = number_elements(loop, hop);
    int64_t bytes = ndmi_round_up(elements.count * width, 4);
    NDMI_TRY(ndmi_cuda_take_scratch(write, bytes, 0));
    char *packed = (char *)write->scratch + NDMI_SCRATCH_HEAD, *table = hop->dst + elements.origin;
    for (ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++) {
        own *= axis->stride[NDMI_DST] ? axis->extent : 1;
        axis->stride[NDMI_DST] *= width;
    }
    *merge = (ndmi_merge_job){table,
                              packed,
                              elements.count,
                              elements.unit,
                              (int32_t)width,
                              own == elements.count && elements.unit == width &&
                                  (uintptr_t)table % 16 == 0,
                              hop->index.any_bad};
    hop->dst = packed + elements.first * width;
    hop->table_stride = elements.step * width;
    return ndmi_cuda_status(
        cudaMemsetAsync(packed, NDMI_TALLY_ZERO, (size_t)bytes, write->queue->stream),
        "clearing scratch");
}

/* The items from one pick of a lane to its next. */
static int64_t count_lanes(const ndmi_layout *loop)
{
    int64_t lanes = 1;
    for (int k = 0; k < loop->rank && loop->axis[k].stride[NDMI_DST] != 0; k++)
        lanes *= loop->axis[k].extent;
    return lanes;
}

/* An atomic that misses the cache is several times slower. So a table that is a few times too large
 * is summed in parts, if its sectors take several updates each and reading those again is cheap. */
static int64_t count_passes(const ndmi_cuda_write *write)
{
    const ndmi_layout *loop = &write->plan->loop;
    int64_t room = (int64_t)((const ndmi_cuda_queue *)write->queue)->cache_bytes / 3 * 2;
    int64_t live = ndmi_cuda_live_table_bytes(&write->hop, loop);
    if (live <= room || live > MOST_PASSES * room || count_lanes(loop) > MOST_LANES_IN_PASSES ||
        ndmi_layout_count(loop) < live / NDMI_SECTOR ||
        ndmi_abs(loop->axis[0].stride[NDMI_SRC]) >= NDMI_SECTOR)
        return 1;
    return ndmi_ceil_div(live, room);
}

static ndmi_tally divide_work(const ndmi_cuda_write *write)
{
    const ndmi_layout *loop = &write->plan->loop;
    ndmi_tally tally = {
        .verdicts = no_verdicts(write, ndmi_ceil_div(ndmi_layout_count(loop), NDMI_TALLY_BATCH)),
        .window = ndmi_ceil_div(write->hop.index.rule.extent, count_passes(write)),
        .combines = count_lanes(loop) <= NDMI_TALLY_BATCH / 2,
        .hop = write->hop};
    tally.hop.index.read_once = write->row_count == 1;
    return tally;
}

static ndm_status launch_tally(ndmi_queue *queue, const ndmi_tally *tally, const ndmi_layout *loop)
{
    ndmi_compact_tally_job compact = {*tally};
    if (ndmi_cuda_has_compact_table(&tally->hop) && ndmi_cuda_compact_nest(&compact.nest, loop))
        return ndmi_cuda_launched(queue, NDMI_CUDA_TALLY,
                                  ndmi_launch_compact_tally(&compact, queue->stream));
    ndmi_tally_job job = {*tally};
    NDMI_TRY(ndmi_cuda_index_nest(&job.nest, loop));
    return ndmi_cuda_launched(queue, NDMI_CUDA_TALLY, ndmi_launch_tally(&job, queue->stream));
}

/* With very wide rows, the verdicts would outgrow the index, and checking that first costs little.
 */
static ndm_status tally_in_place(ndmi_cuda_write *write)
{
    bool checks_first = write->row_count > NDMI_TALLY_BATCH;
    if (checks_first)
        NDMI_TRY(ndmi_cuda_check_first(write));
    ndmi_tally tally = divide_work(write);
    tally.found_bad = write->hop.index.any_bad;
    if (!checks_first)
        NDMI_TRY(take_verdicts(&tally.verdicts, write));
    return launch_tally(write->queue, &tally, &write->plan->loop);
}

/* The merge writes nothing if an index is bad, so there is nothing to undo. */
static ndm_status tally_packed(ndmi_cuda_write *write)
{
    ndmi_merge_job merge;
    NDMI_TRY(pack_elements(&merge, write));
    ndmi_tally tally = divide_work(write);
    NDMI_TRY(launch_tally(write->queue, &tally, &write->plan->loop));
    return ndmi_cuda_status(ndmi_launch_merge(&merge, write->queue->stream),
                            "starting work on the stream");
}

static ndm_status tally_lanes(ndmi_cuda_write *write, ndmi_lane_tally_job *job)
{
    job->verdicts = no_verdicts(write, job->groups.nest.count * job->shares);
    NDMI_TRY(take_verdicts(&job->verdicts, write));
    job->groups.hop = write->hop;
    return ndmi_cuda_launched(write->queue, NDMI_CUDA_TALLY_LANES,
                              ndmi_launch_lane_tally(job, write->queue->stream));
}

ndm_status ndmi_cuda_tally(ndmi_cuda_write *write)
{
    ndmi_lane_tally_job lanes;
    ndmi_layout_sort(&write->plan->loop, NDMI_INDEX); /* mostly the largest operand */
    ndmi_layout_merge(&write->plan->loop);
    if (ndmi_cuda_plan_lane_tally(&lanes, write))
        return tally_lanes(write, &lanes);
    return ndmi_width(write->fold.cast.to) < 4 ? tally_packed(write) : tally_in_place(write);
}
