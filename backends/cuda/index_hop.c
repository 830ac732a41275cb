/* Chooses the kernel for an indexed move whose picks do not meet. */
#include "backends/cuda/index.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    LONG_ROW = 256,       /* bytes; shorter rows have few whole vectors */
    MANY_ITEMS = 1 << 17, /* with fewer, the launch is the cost */
    STRIP = 16,           /* units of 16 bytes */
    STRIPS = 4,           /* in a row that is worth cutting */
    MANY_LANES = 256,
    LONG_RUN = 1 << 10, /* bytes; few of its sectors are shared with another */
    /* Bytes in use at one time, of which a multiprocessor caches enough to matter. Twice as many
     * for narrow elements, which take more instructions for their bytes. */
    CACHED_TABLE = 1 << 20
};

static bool starts_with_rows(const ndmi_layout *loop, ndmi_cast cast)
{
    const int64_t *stride = loop->axis[0].stride;
    return stride[NDMI_DST] == ndmi_width(cast.to) && stride[NDMI_SRC] == ndmi_width(cast.from) &&
           stride[NDMI_INDEX] == 0;
}

static bool gains_from_vectors(const ndmi_layout *loop, ndmi_cast cast)
{
    int64_t wider = ndmi_max(ndmi_width(cast.from), ndmi_width(cast.to));
    return wider <= 4 && loop->axis[0].extent * wider >= LONG_ROW &&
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
    return ndmi_cuda_has_compact_table(hop) &&
           (cast.from == cast.to || (ndmi_width(cast.from) <= 4 && ndmi_width(cast.to) <= 4));
}

/* A large read's index and results would push its table out of the cache. With narrow elements the
 * index is most of the traffic, and does that to small lanes too. */
static void spare_the_cache(const ndmi_cuda_queue *cuda, ndmi_hop *hop, const ndmi_layout *loop)
{
    int64_t count = ndmi_layout_count(loop), width = ndmi_width(hop->cast.to);
    if (hop->writes_table || count <= MANY_ITEMS)
        return;
    int64_t live = ndmi_cuda_live_table_bytes(hop, loop);
    bool many_near_lanes = width <= 2 && live <= NDMI_NEAR_TABLE &&
                           loop->axis[0].stride[NDMI_SRC] == 0 &&
                           count / loop->axis[0].extent >= MANY_LANES &&
                           ndmi_abs(loop->axis[0].stride[NDMI_DST]) == width;
    hop->index.read_once = ndmi_cuda_count_index_values(loop) == count &&
                           (live > cuda->cache_bytes / 6 || many_near_lanes);
    hop->stores_once = count > cuda->cache_bytes / 2 / width &&
                       ndmi_cuda_dense_run(hop, loop) >= LONG_RUN &&
                       (uintptr_t)hop->dst % (uintptr_t)width == 0;
}

static bool follows_memory(const ndmi_axis *axis)
{
    return axis->stride[NDMI_INDEX] == 0 && ndmi_abs(axis->stride[NDMI_SRC]) < NDMI_SECTOR;
}

/* Single elements from all over a table wait on memory, and so do stores with gaps: more threads
 * hide that best. Otherwise instructions are the cost, and many elements share them. */
static bool gains_from_unrolling(const ndmi_hop *hop, const ndmi_layout *loop, int64_t live,
                                 int64_t run)
{
    const ndmi_axis *first = loop->axis, *second = first + 1;
    int64_t width = ndmi_width(hop->cast.to);
    bool is_near = live <= 2 * (int64_t)NDMI_NEAR_TABLE;
    bool has_short_runs = !hop->writes_table && run < NDMI_CUDA_LINE;
    if (ndmi_cuda_count_index_values(loop) == ndmi_layout_count(loop))
        return is_near && !has_short_runs;
    if (is_near && first->stride[NDMI_INDEX] != 0)
        return true;
    if (has_short_runs && width > 2)
        return false;
    if (first->stride[NDMI_INDEX] != 0)
        return live / (width <= 4 ? 2 : 1) <= CACHED_TABLE && !hop->writes_table;
    return is_near || (width <= 2 && !hop->writes_table && !has_short_runs) ||
           follows_memory(first) || (first->extent < NDMI_SECTOR && follows_memory(second));
}

/* Fetching a sector that stores will not fill starts its merge early. That pays if the table leaves
 * memory idle, and a store brings few bytes or a run whole sectors. */
static bool gains_from_prefetching(const ndmi_hop *hop, const ndmi_layout *loop, int64_t live,
                                   int64_t run, int64_t cache_bytes)
{
    return !hop->writes_table && run < NDMI_CUDA_LINE &&
           (ndmi_width(hop->cast.to) <= 2 || run >= NDMI_SECTOR) && live <= cache_bytes / 12 &&
           ndmi_cuda_has_ragged_runs(hop, loop);
}

static ndm_status hop_elements(ndmi_queue *queue, ndmi_hop_job *job, const ndmi_layout *loop)
{
    int kernel = job->hop.writes_table ? NDMI_CUDA_ASSIGN : NDMI_CUDA_READ;
    ndmi_compact_hop_job compact;
    compact.unrolls = job->hop.prefetches = false;
    if (ndmi_layout_count(loop) > MANY_ITEMS) {
        int64_t cache_bytes = ((const ndmi_cuda_queue *)queue)->cache_bytes;
        int64_t live = ndmi_cuda_live_table_bytes(&job->hop, loop);
        int64_t run = ndmi_cuda_dense_run(&job->hop, loop);
        job->hop.prefetches = gains_from_prefetching(&job->hop, loop, live, run, cache_bytes);
        compact.unrolls = gains_from_unrolling(&job->hop, loop, live, run);
    }
    compact.hop = job->hop;
    if (has_compact_kernel(&job->hop) && ndmi_cuda_compact_nest(&compact.nest, loop))
        return ndmi_cuda_launched(queue, kernel, ndmi_launch_compact_hops(&compact, queue->stream));
    NDMI_TRY(ndmi_cuda_index_nest(&job->nest, loop));
    return ndmi_cuda_launched(queue, kernel, ndmi_launch_hops(job, queue->stream));
}

ndm_status ndmi_cuda_hop(ndmi_queue *queue, const ndmi_hop *hop, ndmi_layout *loop)
{
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)queue;
    ndmi_hop_job job;
    ndmi_panel_job panels;
    job.hop = *hop;
    ndmi_choose_unit(loop, &job.hop.cast,
                     (uintptr_t)hop->dst | (uintptr_t)hop->src | (uint64_t)hop->table_stride);
    spare_the_cache(cuda, &job.hop, loop);
    bool in_rows = starts_with_rows(loop, job.hop.cast);
    bool in_vectors = in_rows && gains_from_vectors(loop, job.hop.cast);
    bool needs_vectors = in_vectors && ndmi_width(job.hop.cast.to) < 4;
    if (!needs_vectors && ndmi_cuda_plan_panels(&panels, &job.hop, loop, cuda->cache_bytes))
        return ndmi_cuda_launched(
            queue, hop->writes_table ? NDMI_CUDA_ASSIGN_PANELS : NDMI_CUDA_READ_PANELS,
            ndmi_launch_panels(&panels, queue->stream));
    if (in_vectors)
        return hop_rows(queue, &job, loop);
    if (in_rows && ndmi_layout_count(loop) > MANY_ITEMS)
        read_in_strips(loop, &job.hop);
    return hop_elements(queue, &job, loop);
}
