/* Reductions by a stable sort of the picks, which gives each element one owner. */
#include "backends/cuda/index_sorted.h"
#include "src/arith.h"
#include "src/error.h"

enum { ALIGNMENT = 256 };

typedef struct sorting {
    ndmi_list_job list;
    ndmi_fold_job fold;
    ndmi_packing packing; /* of 0 bytes if the source is folded where it is */
    ndmi_pick_list spare;
    const void *borrowed_values; /* the source, if it can serve as the list's values */
    int bits;
    void *sort_scratch;
    size_t sort_bytes;
} sorting;

/* Decides what the list's values are. A row of one element goes through the sort itself, which
 * costs less than fetching it from anywhere afterwards. Returns whether it does. */
static bool plan_values(sorting *s, ndmi_cuda_write *write, int64_t target_count)
{
    ndmi_fold_job *job = &s->fold;
    int width = ndmi_width(job->fold.cast.from);
    if (target_count >= UINT32_MAX)
        job->fold.kind = NDMI_FOLD_ANY;
    bool carries = write->row_count == 1 && job->fold.kind != NDMI_FOLD_ANY;
    bool borrows = carries && width >= 4 && write->picks.rank == 1 &&
                   write->picks.axis[0].stride[NDMI_SRC] == width;
    ndmi_numbering rows = {0};
    if (!carries)
        rows = ndmi_number_offsets(&write->picks, NDMI_SRC, 1, 0);
    if (rows.count > UINT32_MAX)
        job->fold.kind = NDMI_FOLD_ANY;
    job->src = write->hop.src + rows.origin;
    job->unit[NDMI_SRC] = rows.count > 1 ? rows.unit : 0;
    s->borrowed_values = borrows ? write->hop.src : NULL;
    s->list.src = carries && !borrows ? write->hop.src : NULL;
    s->list.src_width = width;
    s->list.first_value = rows.first;
    s->packing.rows = rows.count;
    bool wide = job->fold.kind == NDMI_FOLD_ANY;
    job->runs.list = (ndmi_pick_list){.count = (uint32_t)write->pick_count,
                                      .target_bytes = wide ? 8 : 4,
                                      .value_bytes = wide || (carries && width == 8) ? 8 : 4};
    return carries;
}

/* After the head come a packed strip, the list twice over, the long runs, and the sort's own
 * scratch. */
static ndm_status lay_out_scratch(sorting *s, ndmi_cuda_write *write)
{
    ndmi_runs *runs = &s->fold.runs;
    int64_t count = write->pick_count;
    int64_t targets = ndmi_round_up(count * runs->list.target_bytes, ALIGNMENT);
    int64_t list = targets + ndmi_round_up(count * runs->list.value_bytes, ALIGNMENT);
    int64_t long_runs =
        ndmi_round_up(count / runs->least_long * (int64_t)sizeof(ndmi_run), ALIGNMENT);
    int64_t packed = ndmi_round_up(s->packing.bytes, ALIGNMENT);
    s->spare = runs->list;
    NDMI_TRY(ndmi_cuda_status(ndmi_sort_picks(&runs->list, &s->spare, s->borrowed_values, s->bits,
                                              NULL, &s->sort_bytes, write->queue->stream),
                              "sizing a sort"));
    NDMI_TRY(
        ndmi_cuda_take_scratch(write, packed + 2 * list + long_runs + (int64_t)s->sort_bytes, 0));
    s->packing.memory = (char *)write->scratch + NDMI_SCRATCH_HEAD;
    char *memory = s->packing.memory + packed;
    runs->any_bad = write->hop.index.any_bad;
    runs->short_count = (uint32_t *)write->scratch + 1;
    runs->long_count = (uint32_t *)write->scratch + 2;
    runs->list.targets = memory;
    runs->list.values = memory + targets;
    s->spare.targets = memory + list;
    s->spare.values = memory + list + targets;
    runs->long_runs = (void *)(memory + 2 * list);
    s->sort_scratch = memory + 2 * list + long_runs;
    return NDM_OK;
}

/* Packing only saves time, so a call goes without if there is no memory for it. */
static ndm_status take_scratch(sorting *s, ndmi_cuda_write *write)
{
    ndmi_fold_job *job = &s->fold;
    if (ndmi_cuda_gains_from_packing(job, write) &&
        ndmi_cuda_plan_packing(&s->packing, job, &write->row)) {
        job->runs.least_long = ndmi_cuda_least_long_run(job, ndmi_layout_count(&s->packing.strip),
                                                        write->row.axis[0].extent);
        ndm_status status = lay_out_scratch(s, write);
        if (status != NDM_ERR_MEMORY || write->scratch)
            return status;
    }
    s->packing.bytes = 0;
    job->runs.least_long = ndmi_cuda_least_long_run(job, write->row_count, job->line.extent);
    return lay_out_scratch(s, write);
}

static cudaError_t sort_into_runs(sorting *s, cudaStream_t stream)
{
    ndmi_runs *runs = &s->fold.runs;
    s->list.list = runs->list;
    if (s->borrowed_values)
        s->list.list.values = NULL;
    cudaError_t error = ndmi_launch_list(&s->list, stream);
    if (!error)
        error = ndmi_sort_picks(&runs->list, &s->spare, s->borrowed_values, s->bits,
                                s->sort_scratch, &s->sort_bytes, stream);
    runs->short_runs = s->spare.targets; /* and its values, which follow them */
    return error ? error : ndmi_launch_runs(runs, stream);
}

ndm_status ndmi_cuda_reduce_sorted(ndmi_cuda_write *write)
{
    ndmi_queue *queue = write->queue;
    sorting s;
    ndmi_fold_job *job = &s.fold;
    ndmi_numbering targets = ndmi_cuda_number_targets(write);
    bool drops = write->hop.index.rule.mode == NDM_INDEX_SKIP;
    job->fold = write->fold;
    job->dst = write->hop.dst + targets.origin;
    job->unit[NDMI_DST] = targets.count > 1 ? targets.unit : 0;
    job->most_runs = ndmi_min(write->pick_count, targets.count + drops);
    job->multiprocessors = ((ndmi_cuda_queue *)queue)->multiprocessors;
    job->shortest = 0;
    job->longest = UINT32_MAX;
    job->runs.dropped_target = (uint64_t)targets.count;
    s.bits = ndmi_bit_length((uint64_t)(targets.count - !drops) | 1);
    bool carries_values = plan_values(&s, write, targets.count);
    NDMI_TRY(ndmi_cuda_cut_source_row(job, write));
    job->piece = carries_values ? NDMI_PIECE_VALUE : job->piece;
    NDMI_TRY(take_scratch(&s, write));
    NDMI_TRY(ndmi_cuda_list_targets(&s.list.targets, write, targets));
    NDMI_TRY(ndmi_cuda_launched(queue, NDMI_CUDA_SORT, sort_into_runs(&s, queue->stream)));
    return s.packing.bytes ? ndmi_cuda_fold_packed(queue, &s.packing, job)
                           : ndmi_cuda_fold(queue, job);
}
