/* Chooses the kernels for an indexed write. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    FEW_ITEMS =
        1 << 20, /* beyond this, finding the duplicates once costs less than in each block */
    SLOT_BYTES_FOR_A_PICK = 40, /* the most; a hash table takes less, but is twice as slow */
    /* Atomics lose to a sort on wider rows, in bytes, and where few targets make them queue. */
    WIDEST_ATOMIC_ROW = 32,
    LEAST_ATOMIC_TARGETS = 4096
};

static bool is_half(int32_t dtype) { return dtype == NDM_F16 || dtype == NDM_BF16; }

ndmi_fold_kind ndmi_cuda_fold_kind(ndmi_cast cast)
{
    bool narrow_floats = is_half(cast.to) || cast.to == NDM_F32;
    if (narrow_floats && is_half(cast.from))
        return NDMI_FOLD_HALVES;
    if (narrow_floats && cast.from == NDM_F32)
        return NDMI_FOLD_WORDS;
    if (cast.from != cast.to || ndmi_accumulator(cast.to) != cast.to || cast.to == NDM_BOOL ||
        ndmi_is_complex(cast.to))
        return NDMI_FOLD_ANY;
    switch (ndmi_width(cast.to)) {
    case 1: return NDMI_FOLD_BYTES;
    case 2: return NDMI_FOLD_HALVES;
    case 4: return NDMI_FOLD_WORDS;
    default: return NDMI_FOLD_DOUBLES;
    }
}

/* A sum of complex numbers is two real ones. */
static void split_parts(ndmi_write_plan *plan)
{
    ndmi_cast *cast = &plan->io.cast;
    if (!plan->reduction || cast->from != cast->to || !ndmi_is_complex(cast->to))
        return;
    cast->from = cast->to = ndmi_part(cast->to);
    ndmi_layout_count_parts(&plan->loop,
                            (ndmi_axis){2, {ndmi_width(cast->to), ndmi_width(cast->to)}}, 1);
    ndmi_layout_merge(&plan->loop);
}

/* The address bits that every row of a write has. */
static uint64_t row_bits(const ndmi_cuda_write *write)
{
    return (uintptr_t)write->hop.dst | (uintptr_t)write->hop.src |
           (uint64_t)write->hop.table_stride | ndmi_layout_stride_bits(&write->picks, NDMI_DST, 0) |
           ndmi_layout_stride_bits(&write->picks, NDMI_SRC, 0);
}

static ndm_status write_few(ndmi_cuda_write *write)
{
    ndmi_few_job job;
    job.hop = write->hop;
    job.fold = write->fold;
    if (!job.fold.reduction)
        ndmi_choose_unit(&write->row, &job.fold.cast, row_bits(write));
    NDMI_TRY(ndmi_cuda_index_nest(&job.picks, &write->picks));
    NDMI_TRY(ndmi_cuda_copy_nest(&job.row, &write->row));
    return ndmi_cuda_launched(write->queue, NDMI_CUDA_WRITE_FEW,
                              ndmi_launch_few(&job, write->queue->stream));
}

/* Makes the write's index a dense array of its picks' coordinates. */
static void use_coordinates(ndmi_cuda_write *write, const int64_t *coordinates)
{
    ndmi_layout *loop = &write->plan->loop;
    ndmi_index_source *index = &write->hop.index;
    int64_t stride = sizeof *coordinates;
    for (ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++) {
        if (ndmi_is_row_axis(axis))
            continue;
        axis->stride[NDMI_INDEX] = stride;
        axis->stride[NDMI_POSITION] = 0;
        stride *= axis->extent;
    }
    ndmi_layout_merge(loop);
    index->data = (const char *)coordinates;
    index->rule = (ndmi_index_rule){index->rule.extent, NDM_I64, NDM_INDEX_SKIP};
}

/* Drops every pick but the last of each target, and all of them if an index is bad. */
static ndm_status keep_last_picks(ndmi_cuda_write *write)
{
    ndmi_claim_job job;
    ndmi_numbering targets = ndmi_cuda_number_targets(write);
    int64_t picks = write->pick_count;
    job.word_bytes = ndmi_max(picks, targets.count) <= UINT32_MAX ? 4 : 8;
    job.hashes = targets.count > SLOT_BYTES_FOR_A_PICK / job.word_bytes * picks;
    job.slot_count = (uint64_t)(job.hashes ? 2 * picks : targets.count);
    int64_t bytes =
        ndmi_round_up((int64_t)job.slot_count * job.word_bytes * (job.hashes ? 2 : 1), 8);
    NDMI_TRY(ndmi_cuda_take_scratch(write, bytes + 8 * picks, bytes));
    job.slots = (char *)write->scratch + NDMI_SCRATCH_HEAD;
    job.coordinates = (void *)((char *)job.slots + bytes);
    NDMI_TRY(ndmi_cuda_list_targets(&job.targets, write, targets));
    use_coordinates(write, job.coordinates);
    return ndmi_cuda_launched(write->queue, NDMI_CUDA_CLAIM,
                              ndmi_launch_claims(&job, write->queue->stream));
}

/* Racing stores leave some one update in each element, unless it takes two stores. */
static bool may_race(const ndmi_cuda_write *write)
{
    const ndmi_hop *hop = &write->hop;
    bool in_parts =
        ndmi_is_complex(hop->cast.to) &&
        ((uintptr_t)hop->dst | (uintptr_t)hop->src) % (uintptr_t)ndmi_width(hop->cast.to) != 0;
    return write->plan->any_order && !in_parts && !write->plan->io.far_table &&
           !ndmi_index_can_fail(&hop->index.rule);
}

static bool allows_atomics(const ndmi_cuda_write *write)
{
    ndmi_cast cast = write->fold.cast;
    if (!write->plan->any_order || write->fold.reduction != NDM_SUM || write->plan->io.far_table ||
        cast.from != cast.to)
        return false;
    if (ndmi_is_integer(cast.to))
        return ndmi_cuda_can_tally(write);
    return ndmi_width(cast.to) >= 4 && !cast.saturate;
}

static bool has_narrow_rows(const ndmi_cuda_write *write)
{
    return write->row_count * ndmi_max(ndmi_width(write->fold.cast.to), 4) <= WIDEST_ATOMIC_ROW;
}

static ndm_status add_atomically(ndmi_cuda_write *write)
{
    if (ndmi_is_integer(write->fold.cast.to))
        return ndmi_cuda_tally(write);
    ndmi_hop_job job;
    NDMI_TRY(ndmi_cuda_check_first(write));
    job.hop = write->hop;
    NDMI_TRY(ndmi_cuda_index_nest(&job.nest, &write->plan->loop));
    return ndmi_cuda_launched(write->queue, NDMI_CUDA_ATOMICS,
                              ndmi_launch_atomics(&job, write->queue->stream));
}

static ndm_status write_lanes(ndmi_cuda_write *write, ndmi_lanes_job *job)
{
    NDMI_TRY(ndmi_cuda_check_first(write));
    job->groups.hop = write->hop;
    return ndmi_cuda_launched(write->queue, NDMI_CUDA_WRITE_LANES,
                              ndmi_launch_lanes(job, write->queue->stream));
}

static ndm_status refuse_for_size(const ndmi_cuda_write *write)
{
    return NDMI_FAIL(NDM_ERR_MEMORY,
                     "sorting index: out of memory on GPU %d for %" PRId64 " updates",
                     write->queue->device, write->pick_count);
}

static ndm_status assign(ndmi_cuda_write *write)
{
    if (!may_race(write)) {
        if (write->pick_count > ((ndmi_cuda_queue *)write->queue)->memory_bytes / 8)
            return refuse_for_size(write);
        NDMI_TRY(keep_last_picks(write));
    }
    return ndmi_cuda_hop(write->queue, &write->hop, &write->plan->loop);
}

/* Atomics on 4 and 8 bytes need next to no memory, so they also serve where a sort cannot. */
static ndm_status reduce(ndmi_cuda_write *write)
{
    if (allows_atomics(write) && has_narrow_rows(write) &&
        write->hop.index.rule.extent >= LEAST_ATOMIC_TARGETS)
        return add_atomically(write);
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    ndm_status status =
        write->pick_count > UINT32_MAX ? refuse_for_size(write) : ndmi_cuda_reduce_sorted(write);
    if (status == NDM_ERR_MEMORY && !write->scratch && allows_atomics(write))
        status = add_atomically(write);
    return ndmi_restore_error_if_ok(&earlier, status);
}

static ndm_status choose_kernels(ndmi_cuda_write *write)
{
    ndmi_lanes_job lanes;
    if (write->pick_count <= NDMI_FEW_PICKS && write->pick_count * write->row_count <= FEW_ITEMS)
        return write_few(write);
    if (ndmi_is_integer(write->fold.cast.to) && allows_atomics(write) && has_narrow_rows(write))
        return ndmi_cuda_tally(write);
    if (ndmi_cuda_plan_lanes(&lanes, write))
        return write_lanes(write, &lanes);
    return write->fold.reduction ? reduce(write) : assign(write);
}

ndm_status ndmi_cuda_index_write(ndmi_queue *queue, ndmi_write_plan *plan)
{
    ndmi_cuda_write
        write; /* not zeroed: it is several kilobytes, and small calls would feel that */
    split_parts(plan);
    write.queue = queue;
    write.plan = plan;
    write.hop = ndmi_cuda_start_hop(queue, &plan->io, &plan->loop, plan->table_stride, true);
    ndmi_index_source index = write.hop.index;
    write.fold = (ndmi_fold){plan->io.cast, plan->reduction, ndmi_cuda_fold_kind(plan->io.cast)};
    write.scratch = NULL;
    ndmi_split_rows(&write.picks, &write.row, &plan->loop);
    write.pick_count = ndmi_layout_count(&write.picks);
    write.row_count = ndmi_layout_count(&write.row);
    ndm_status status = choose_kernels(&write);
    if (write.scratch)
        ndmi_return_scratch(queue, write.scratch, write.scratch_bytes);
    return status == NDM_OK ? ndmi_cuda_end_indexing(queue, &index) : status;
}
