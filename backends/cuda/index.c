/* Indexed reads and writes. A write sorts its updates by target on the GPU, which gives each
 * element one owner and needs no atomics. */
#include "backends/cuda/queue.h"
#include "src/arith.h"
#include "src/error.h"

static ndmi_index_source index_source(ndmi_queue *queue, const ndmi_indexing *io)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    if (io->deferred && ndmi_index_can_fail(&io->rule)) {
        bool same = cuda->deferring_streams == 1 && cuda->deferring_stream == queue->stream;
        cuda->deferring_streams = cuda->deferring_streams == 0 || same ? 1 : 2;
        cuda->deferring_stream = queue->stream;
    }
    return (ndmi_index_source){io->index, io->rule, ++cuda->index_calls, &cuda->races[io->deferred],
                               &cuda->reports[io->deferred]};
}

ndm_status ndmi_cuda_index_read(ndmi_queue *queue, ndmi_read_plan *plan)
{
    ndmi_indexing *io = &plan->io;
    if (io->dst)
        ndmi_choose_unit(&plan->layout, &io->cast,
                         (uintptr_t)io->dst | (uintptr_t)io->src | (uint64_t)plan->table_stride);
    ndmi_read_job job;
    job.dst = io->dst;
    job.src = io->src;
    job.table_stride = plan->table_stride;
    job.cast = io->cast;
    job.index = index_source(queue, io);
    NDMI_TRY(ndmi_cuda_index_nest(&job.nest, &plan->layout));
    if (!io->dst)
        return ndmi_cuda_launched(queue, NDMI_CUDA_CHECK, ndmi_launch_check(&job, queue->stream));
    return ndmi_cuda_launched(queue, NDMI_CUDA_READ, ndmi_launch_read(&job, queue->stream));
}

/* One allocation holds the list twice over, then a flag, then the sort's own scratch. */
typedef struct write_scratch {
    ndmi_update_list list, spare;
    void *memory, *for_sort;
    size_t sort_bytes;
} write_scratch;

static ndm_status alloc_scratch(ndmi_queue *queue, write_scratch *scratch,
                                const ndmi_write_plan *plan)
{
    enum { ALIGNMENT = 256 };
    int64_t count = ndmi_layout_count(&plan->updates);
    *scratch = (write_scratch){
        .list = {.count = count, .target_count = (uint64_t)ndmi_layout_count(&plan->targets)}};
    if (count > ((ndmi_cuda_queue *)queue)->memory_bytes / 32)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of memory on GPU %d for %" PRId64 " updates",
                         queue->device, count);
    NDMI_TRY(ndmi_cuda_status(ndmi_sort_updates(&scratch->list, &scratch->spare, NULL,
                                                &scratch->sort_bytes, queue->stream),
                              "sizing a sort"));
    int64_t array = ndmi_round_up(count * 8, ALIGNMENT);
    NDMI_TRY(queue->backend->alloc(queue, 4 * array + ALIGNMENT + (int64_t)scratch->sort_bytes,
                                   &scratch->memory));
    char *memory = scratch->memory;
    scratch->list.targets = (void *)memory;
    scratch->list.src_offsets = (void *)(memory + array);
    scratch->spare.targets = (void *)(memory + 2 * array);
    scratch->spare.src_offsets = (void *)(memory + 3 * array);
    scratch->list.any_bad =
        ndmi_index_can_fail(&plan->io.rule) ? (void *)(memory + 4 * array) : NULL;
    scratch->for_sort = memory + 4 * array + ALIGNMENT;
    return NDM_OK;
}

static ndm_status sort_updates(ndmi_queue *queue, write_scratch *scratch,
                               const ndmi_write_plan *plan)
{
    ndmi_list_job job;
    job.list = scratch->list;
    job.lane_length = plan->lane_length;
    job.lane_magic = ndmi_cuda_magic(plan->lane_length);
    job.index = index_source(queue, &plan->io);
    NDMI_TRY(ndmi_cuda_index_nest(&job.updates, &plan->updates));
    cudaError_t error = cudaSuccess;
    if (job.list.any_bad)
        error = cudaMemsetAsync(job.list.any_bad, 0, sizeof *job.list.any_bad, queue->stream);
    if (!error)
        error = ndmi_launch_list(&job, queue->stream);
    if (!error)
        error = ndmi_sort_updates(&scratch->list, &scratch->spare, scratch->for_sort,
                                  &scratch->sort_bytes, queue->stream);
    return ndmi_cuda_status(error, "sorting index");
}

static ndm_status apply_updates(ndmi_queue *queue, const ndmi_update_list *list,
                                ndmi_write_plan *plan)
{
    ndmi_indexing *io = &plan->io;
    if (!plan->add)
        ndmi_choose_unit(&plan->row, &io->cast,
                         (uintptr_t)io->dst | ndmi_layout_stride_bits(&plan->targets, NDMI_DST, 0) |
                             (uintptr_t)io->src |
                             ndmi_layout_stride_bits(&plan->updates, NDMI_SRC, 0));
    ndmi_layout_push(&plan->row, (ndmi_axis){list->count, {[NDMI_INDEX] = 1}});
    ndmi_layout_merge(&plan->row);
    ndmi_apply_job job;
    job.dst = io->dst;
    job.src = io->src;
    job.cast = io->cast;
    job.list = *list;
    NDMI_TRY(ndmi_cuda_copy_nest(&job.targets, &plan->targets));
    NDMI_TRY(ndmi_cuda_index_nest(&job.work, &plan->row));
    if (plan->add)
        return ndmi_cuda_launched(queue, NDMI_CUDA_ADD, ndmi_launch_add(&job, queue->stream));
    return ndmi_cuda_launched(queue, NDMI_CUDA_ASSIGN, ndmi_launch_assign(&job, queue->stream));
}

ndm_status ndmi_cuda_index_write(ndmi_queue *queue, ndmi_write_plan *plan)
{
    write_scratch scratch;
    NDMI_TRY(ndmi_blame("sorting index", alloc_scratch(queue, &scratch, plan)));
    ndm_status status = sort_updates(queue, &scratch, plan);
    if (status == NDM_OK)
        status = apply_updates(queue, &scratch.list, plan);
    queue->backend->release(queue, scratch.memory);
    return status;
}
