/* Steps that indexed reads and writes are made of. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    LONG_ROW = 256,       /* bytes; shorter rows have few whole vectors */
    MANY_ITEMS = 1 << 17, /* with fewer, the launch is the cost */
    STRIP = 16,           /* units of 16 bytes */
    STRIPS = 4            /* in a row that is worth cutting */
};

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
    int64_t values = 1;
    for (int k = 0; k < loop->rank; k++)
        values *= loop->axis[k].stride[NDMI_INDEX] ? loop->axis[k].extent : 1;
    ndmi_index_source index = {io->index, io->rule,
                               ndmi_cuda_fault_log(queue, io->deferred, &io->rule),
                               .few_values = values <= NDMI_FEW_PICKS ? (int32_t)values : 0};
    return (ndmi_hop){io->dst, io->src, table_stride, writes_table, io->cast, index};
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

static bool starts_with_rows(const ndmi_layout *loop, ndmi_cast cast)
{
    const int64_t *stride = loop->axis[0].stride;
    return stride[NDMI_DST] == ndmi_width(cast.to) && stride[NDMI_SRC] == ndmi_width(cast.from) &&
           stride[NDMI_INDEX] == 0;
}

static bool gains_from_vectors(const ndmi_layout *loop, ndmi_cast cast)
{
    int64_t wider = ndmi_max(ndmi_width(cast.from), ndmi_width(cast.to));
    return wider <= (cast.from == cast.to ? 8 : 4) && loop->axis[0].extent * wider >= LONG_ROW &&
           ndmi_layout_count(loop) > MANY_ITEMS;
}

static ndm_status hop_rows(ndmi_queue *queue, ndmi_hop_job *job, ndmi_layout *loop)
{
    ndmi_hop *hop = &job->hop;
    int src_width = ndmi_width(hop->cast.from), dst_width = ndmi_width(hop->cast.to);
    int64_t reach =
        hop->writes_table ? 0 : ndmi_max(hop->index.rule.extent - 1, 0) * hop->table_stride;
    ndmi_source_span(loop, hop->src, src_width, &hop->src_begin, &hop->src_end);
    *(reach < 0 ? &hop->src_begin : &hop->src_end) += reach;
    hop->row_length = loop->axis[0].extent;
    ndmi_cuda_count_row_vectors(loop, hop->dst, hop->writes_table ? hop->table_stride : 0,
                                dst_width, NDMI_VECTOR(src_width, dst_width));
    NDMI_TRY(ndmi_cuda_index_nest(&job->nest, loop));
    return ndmi_cuda_launched(queue,
                              hop->writes_table ? NDMI_CUDA_ASSIGN_ROWS : NDMI_CUDA_READ_ROWS,
                              ndmi_launch_row_hops(job, queue->stream));
}

/* Where many rows are read twice, going through all picks with one strip of columns at a time lets
 * the second read find the first in the cache. */
static void read_in_strips(ndmi_layout *loop, const ndmi_hop *hop)
{
    int64_t units = loop->axis[0].extent;
    if (hop->writes_table || loop->rank != 2 || ndmi_width(hop->cast.to) != 16 ||
        hop->cast.from != hop->cast.to || units % STRIP != 0 || units < (int64_t)STRIPS * STRIP ||
        loop->axis[1].stride[NDMI_SRC] != 0 || loop->axis[1].extent < hop->index.rule.extent / 4)
        return;
    loop->axis[0].extent = STRIP;
    ndmi_layout_push(loop, (ndmi_axis){units / STRIP, {(int64_t)16 * STRIP, (int64_t)16 * STRIP}});
}

static bool has_compact_kernel(const ndmi_hop *hop)
{
    ndmi_cast cast = hop->cast;
    return hop->index.rule.extent <= INT32_MAX && ndmi_abs(hop->table_stride) <= INT32_MAX &&
           (cast.from == cast.to || (ndmi_width(cast.from) <= 4 && ndmi_width(cast.to) <= 4));
}

ndm_status ndmi_cuda_hop(ndmi_queue *queue, const ndmi_hop *hop, ndmi_layout *loop)
{
    ndmi_hop_job job;
    job.hop = *hop;
    ndmi_choose_unit(loop, &job.hop.cast,
                     (uintptr_t)hop->dst | (uintptr_t)hop->src | (uint64_t)hop->table_stride);
    if (starts_with_rows(loop, job.hop.cast)) {
        if (gains_from_vectors(loop, job.hop.cast))
            return hop_rows(queue, &job, loop);
        if (ndmi_layout_count(loop) > MANY_ITEMS)
            read_in_strips(loop, &job.hop);
    }
    int kernel = hop->writes_table ? NDMI_CUDA_ASSIGN : NDMI_CUDA_READ;
    ndmi_compact_hop_job compact;
    compact.hop = job.hop;
    if (has_compact_kernel(&job.hop) && ndmi_cuda_compact_nest(&compact.nest, loop))
        return ndmi_cuda_launched(queue, kernel, ndmi_launch_compact_hops(&compact, queue->stream));
    NDMI_TRY(ndmi_cuda_index_nest(&job.nest, loop));
    return ndmi_cuda_launched(queue, kernel, ndmi_launch_hops(&job, queue->stream));
}

ndm_status ndmi_cuda_take_scratch(ndmi_cuda_write *write, int64_t bytes, int64_t zeroed)
{
    ndmi_queue *queue = write->queue;
    write->scratch_bytes = NDMI_SCRATCH_HEAD + bytes;
    NDMI_TRY(ndmi_blame("sorting index",
                        ndmi_take_scratch(queue, write->scratch_bytes, &write->scratch)));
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
