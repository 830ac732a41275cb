/* Steps that indexed reads and writes are made of. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

ndmi_fault_log ndmi_cuda_fault_log(ndmi_queue *queue, bool deferred, const ndmi_index_rule *rule)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    if (deferred && ndmi_index_can_fail(rule)) {
        bool same = cuda->deferring_streams == 1 && cuda->deferring_stream == queue->stream;
        cuda->deferring_streams = cuda->deferring_streams == 0 || same ? 1 : 2;
        cuda->deferring_stream = queue->stream;
    }
    return (ndmi_fault_log){++cuda->index_calls, &cuda->races[deferred], &cuda->reports[deferred]};
}

ndmi_hop ndmi_cuda_start_hop(ndmi_queue *queue, const ndmi_indexing *io, const ndmi_layout *loop,
                             int64_t table_stride, bool writes_table)
{
    int64_t values = ndmi_cuda_count_index_values(loop);
    ndmi_index_source index = {io->index, io->rule,
                               ndmi_cuda_fault_log(queue, io->deferred, &io->rule),
                               .few_values = values <= NDMI_FEW_PICKS ? (int32_t)values : 0};
    return (ndmi_hop){io->dst,      io->src,          table_stride,
                      writes_table, .cast = io->cast, .index = index};
}

ndm_status ndmi_cuda_end_indexing(ndmi_queue *queue, const ndmi_index_source *index)
{
    if (index->few_values || !ndmi_index_can_fail(&index->rule) ||
        !ndmi_cuda_is_capturing(queue->stream))
        return NDM_OK;
    return ndmi_cuda_status(ndmi_launch_seal(&index->log, queue->stream),
                            "starting work on the stream");
}

ndm_status ndmi_cuda_check(ndmi_queue *queue, const ndmi_index_source *index,
                           const ndmi_layout *loop)
{
    ndmi_check_job job;
    ndmi_layout axes;
    ndmi_index_axes(&axes, loop);
    job.index = *index;
    NDMI_TRY(ndmi_cuda_index_nest(&job.nest, &axes));
    return ndmi_cuda_launched(queue, NDMI_CUDA_CHECK, ndmi_launch_check(&job, queue->stream));
}

bool ndmi_cuda_has_compact_table(const ndmi_hop *hop)
{
    return hop->index.rule.extent <= INT32_MAX && ndmi_abs(hop->table_stride) <= INT32_MAX;
}

int64_t ndmi_cuda_live_table_bytes(const ndmi_hop *hop, const ndmi_layout *loop)
{
    int role = hop->writes_table ? NDMI_DST : NDMI_SRC;
    int64_t elements = hop->index.rule.extent, nearest = ndmi_abs(hop->table_stride);
    for (const ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank && axis->stride[role];
         axis++) {
        elements = ndmi_product(elements, axis->extent);
        nearest = ndmi_min(nearest, ndmi_abs(axis->stride[role]));
    }
    return ndmi_product(elements, ndmi_min(nearest, NDMI_SECTOR));
}

bool ndmi_cuda_loses_sectors(const ndmi_hop *hop, const ndmi_layout *loop, int place,
                             int64_t cache_bytes)
{
    int64_t items = 1, elements = hop->index.rule.extent;
    for (const ndmi_axis *axis = loop->axis; axis < loop->axis + place; axis++) {
        items *= axis->extent;
        elements = ndmi_product(elements, axis->stride[NDMI_SRC] ? axis->extent : 1);
    }
    return ndmi_min(items, elements) > cache_bytes / 6 / NDMI_SECTOR;
}

int64_t ndmi_cuda_dense_run(const ndmi_hop *hop, const ndmi_layout *loop)
{
    int64_t run = ndmi_width(hop->cast.to), shorter = 0;
    while (run > shorter) {
        shorter = run;
        for (int k = 0; k < loop->rank; k++)
            run *= ndmi_abs(loop->axis[k].stride[NDMI_DST]) == run ? loop->axis[k].extent : 1;
    }
    return run;
}

bool ndmi_cuda_has_ragged_runs(const ndmi_hop *hop, const ndmi_layout *loop)
{
    int64_t run = ndmi_cuda_dense_run(hop, loop);
    uint64_t gaps = 0;
    for (int k = 0; k < loop->rank; k++)
        if (ndmi_abs(loop->axis[k].stride[NDMI_DST]) > run)
            gaps |= (uint64_t)loop->axis[k].stride[NDMI_DST];
    return gaps != 0 && (gaps | (uint64_t)run | (uintptr_t)hop->dst) % NDMI_SECTOR != 0;
}

int64_t ndmi_cuda_count_index_values(const ndmi_layout *loop)
{
    int64_t values = 1;
    for (int k = 0; k < loop->rank; k++)
        values *= loop->axis[k].stride[NDMI_INDEX] ? loop->axis[k].extent : 1;
    return values;
}

ndm_status ndmi_cuda_take_raw_scratch(ndmi_cuda_write *write, int64_t bytes)
{
    write->scratch_bytes = bytes;
    return ndmi_blame("sorting or checking index",
                      ndmi_take_scratch(write->queue, bytes, &write->scratch));
}

ndm_status ndmi_cuda_take_scratch(ndmi_cuda_write *write, int64_t bytes, int64_t zeroed)
{
    ndmi_queue *queue = write->queue;
    NDMI_TRY(ndmi_cuda_take_raw_scratch(write, NDMI_SCRATCH_HEAD + bytes));
    if (ndmi_index_can_fail(&write->hop.index.rule))
        write->hop.index.any_bad = write->scratch;
    return ndmi_cuda_status(
        cudaMemsetAsync(write->scratch, 0, (size_t)(NDMI_SCRATCH_HEAD + zeroed), queue->stream),
        "clearing scratch");
}

ndm_status ndmi_cuda_check_first(ndmi_cuda_write *write)
{
    if (!ndmi_index_can_fail(&write->hop.index.rule))
        return NDM_OK;
    NDMI_TRY(ndmi_cuda_take_scratch(write, 0, 0));
    return ndmi_cuda_check(write->queue, &write->hop.index, &write->plan->loop);
}

ndmi_numbering ndmi_cuda_number_targets(ndmi_cuda_write *write)
{
    return ndmi_number_offsets(&write->picks, NDMI_DST, write->hop.index.rule.extent,
                               write->hop.table_stride);
}

ndm_status ndmi_cuda_list_targets(ndmi_targets *targets, const ndmi_cuda_write *write,
                                  ndmi_numbering numbering)
{
    targets->index = write->hop.index;
    targets->first = numbering.first;
    targets->step = numbering.step;
    targets->count = numbering.count;
    return ndmi_cuda_index_nest(&targets->picks, &write->picks);
}
