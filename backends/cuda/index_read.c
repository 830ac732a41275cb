/* Chooses the kernel for an indexed read. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    /* In bytes. The cache serves a smaller slab as well, unless it is one of several with many
     * picks; the more so if their index is in the cache too, since they share it. */
    LEAST_SLAB = 8 << 10,
    LEAST_BUSY_SLAB = 4 << 10,
    BUSY_PICKS = 4096,
    LEAST_PICKS = 1024,    /* for a block */
    BYTES_FOR_A_PICK = 16, /* of a slab; with more, most of its sectors would be read for nothing */
    LEAST_RUN = 32,        /* elements */
    LEAST_SHARE = 8 << 10, /* picks */
    SLAB_ROOM = 2 << 10    /* for the kernel's own use, and the driver's */
};

static bool slabs_share_the_index(const ndmi_layout *loop)
{
    return loop->rank > 1 && ndmi_layout_stride_bits(loop, NDMI_INDEX, 1) == 0;
}

static int64_t least_slab(const ndmi_layout *loop, int64_t width)
{
    const ndmi_axis *picks = loop->axis;
    if (loop->rank == 1 || picks->extent < BUSY_PICKS)
        return LEAST_SLAB;
    if (slabs_share_the_index(loop))
        return width <= 4 ? NDMI_SHORT_AXIS : LEAST_SLAB;
    return ndmi_abs(picks->stride[NDMI_INDEX]) <= 8 ? LEAST_BUSY_SLAB : LEAST_SLAB;
}

/* With fewer than two blocks on a multiprocessor, it would stand still while a slab loads. */
static bool slab_size_suits(const ndmi_layout *loop, int64_t bytes, int64_t width, int shared_limit)
{
    int64_t picks = loop->axis[0].extent;
    int64_t most = shared_limit / (slabs_share_the_index(loop) ? 2 : 3) - SLAB_ROOM;
    return bytes >= least_slab(loop, width) && bytes <= most && picks >= LEAST_PICKS &&
           bytes / BYTES_FOR_A_PICK <= picks;
}

/* Sets the slab's bounds, and returns whether the read should go through shared memory. */
static bool find_slab(ndmi_slab_job *job, const ndmi_read_plan *plan, int shared_limit)
{
    const ndmi_indexing *io = &plan->io;
    const int64_t *stride = plan->layout.axis[0].stride;
    int64_t width = ndmi_width(io->cast.to), reach = (io->rule.extent - 1) * plan->table_stride;
    int64_t bytes = ndmi_abs(reach) + width;
    job->lowest = (int32_t)ndmi_min(reach, 0);
    job->bytes = (int32_t)bytes;
    return !io->far_table && io->cast.from == io->cast.to && stride[NDMI_INDEX] != 0 &&
           stride[NDMI_SRC] == 0 && ndmi_abs(stride[NDMI_DST]) == width &&
           ndmi_abs(plan->table_stride) <= ndmi_max(width, NDMI_SECTOR / 4) &&
           slab_size_suits(&plan->layout, bytes, width, shared_limit) &&
           ((uintptr_t)io->dst | (uintptr_t)io->src) % (uintptr_t)width == 0;
}

/* The picks for a block, which must repay the staging. An index that comes from memory makes a pick
 * cost more, so fewer do, and more blocks then even out the card's load. */
static int64_t largest_share(const ndmi_slab_job *job, const ndmi_layout *loop)
{
    if (slabs_share_the_index(loop))
        return ndmi_max(LEAST_SHARE, job->bytes / 2);
    return ndmi_max(LEAST_SHARE / (ndmi_width(job->hop.cast.to) <= 2 ? 1 : 2), job->bytes / 4);
}

static ndm_status read_slabs(ndmi_queue *queue, ndmi_slab_job *job, ndmi_layout *loop)
{
    job->picks = loop->axis[0];
    int64_t most = largest_share(job, loop);
    job->share = (int32_t)ndmi_ceil_div(job->picks.extent, ndmi_ceil_div(job->picks.extent, most));
    ndmi_layout_remove(loop, 0);
    ndmi_layout_count_parts(loop, job->picks, job->share);
    NDMI_TRY(ndmi_cuda_index_nest(&job->slabs, loop));
    return ndmi_cuda_launched(queue, NDMI_CUDA_READ_SLABS, ndmi_launch_slabs(job, queue->stream));
}

/* If the table's sectors are shared along a slow axis of the destination, brings that axis forward,
 * to follow a good run of the destination. Then the cache still holds a sector for its next use. */
static void reuse_sectors(ndmi_layout *loop, const ndmi_hop *hop, int64_t cache_bytes)
{
    int place = 0, nearest = -1;
    for (int64_t run = 1; place < loop->rank && run < LEAST_RUN; place++)
        run *= loop->axis[place].extent;
    for (int k = 0; k < loop->rank; k++) {
        int64_t step = ndmi_abs(loop->axis[k].stride[NDMI_SRC]);
        if (step != 0 && step < NDMI_SECTOR &&
            (nearest < 0 || step < ndmi_abs(loop->axis[nearest].stride[NDMI_SRC])))
            nearest = k;
    }
    if (nearest <= place || !ndmi_cuda_loses_sectors(hop, loop, nearest, cache_bytes))
        return;
    for (; nearest > place; nearest--) {
        ndmi_axis slower = loop->axis[nearest];
        loop->axis[nearest] = loop->axis[nearest - 1];
        loop->axis[nearest - 1] = slower;
    }
}

static ndm_status choose_kernel(ndmi_queue *queue, ndmi_read_plan *plan, const ndmi_hop *hop)
{
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)queue;
    ndmi_slab_job job;
    job.hop = *hop;
    if (!plan->io.dst)
        return ndmi_cuda_check(queue, &job.hop.index, &plan->layout);
    if (find_slab(&job, plan, cuda->shared_limit))
        return read_slabs(queue, &job, &plan->layout);
    bool done = false;
    if (!plan->io.far_table)
        NDMI_TRY(ndmi_cuda_read_packed(queue, hop, &plan->layout, &done));
    if (done)
        return NDM_OK;
    reuse_sectors(&plan->layout, hop, cuda->cache_bytes);
    return ndmi_cuda_hop(queue, &job.hop, &plan->layout);
}

ndm_status ndmi_cuda_index_read(ndmi_queue *queue, ndmi_read_plan *plan)
{
    ndmi_hop hop = ndmi_cuda_start_hop(queue, &plan->io, &plan->layout, plan->table_stride, false);
    NDMI_TRY(choose_kernel(queue, plan, &hop));
    return ndmi_cuda_end_indexing(queue, &hop.index);
}
