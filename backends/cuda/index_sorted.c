/* Reductions by a stable sort of the picks, which gives each element one owner. */
#include "backends/cuda/index.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    ALIGNMENT = 256,
    /* A thread waits on memory for every few updates of a short run. So a run is long once that
     * would be a noticeable part of the call: one update for this many bytes of all updates. */
    BYTES_FOR_AN_UPDATE = 7500000,
    LEAST_PICK_BYTES = 128,     /* what sorting a pick costs, in bytes moved */
    LEAST_SHIFTED = 64,         /* bytes of a line; shorter ones have few whole vectors */
    LEAST_FOR_LONG_PIECES = 16, /* elements of a line */
    WIDEST_STRIP = 128,         /* bytes */
    PICKS_FOR_A_BUSY_TARGET = 4,
    LEAST_LONG = 32,
    LINES_FOR_AN_UPDATE = 32,
    FULL_BLOCK = 512, /* updates of a long run that keep a block busy */
    MOST_LONG = 1 << 30
};

typedef struct sorting {
    ndmi_list_job list;
    ndmi_fold_job fold;
    ndmi_pick_list spare;
    const void *borrowed_values; /* the source, if it can serve as the list's values */
    int bits;
    void *sort_scratch;
    size_t sort_bytes;
} sorting;

/* For a line that is contiguous on both sides, in one width. */
static void cut_into_vectors(ndmi_fold_job *job, const ndmi_layout *lines)
{
    int64_t width = ndmi_width(job->fold.cast.to), bytes = job->line.extent * width;
    uint64_t dst_bits = (uintptr_t)job->dst | (uint64_t)job->unit[NDMI_DST] |
                        ndmi_layout_stride_bits(lines, NDMI_DST, 0);
    uint64_t src_bits = (uintptr_t)job->src | (uint64_t)job->unit[NDMI_SRC] |
                        ndmi_layout_stride_bits(lines, NDMI_SRC, 0);
    if ((dst_bits | src_bits | (uint64_t)bytes) % 16 == 0) {
        job->piece = NDMI_PIECE_VECTOR;
        job->pieces = bytes / 16;
    } else if (bytes >= LEAST_SHIFTED) {
        job->piece = NDMI_PIECE_SHIFTED;
        job->pieces = ndmi_ceil_div(bytes + 16 - ndmi_alignment(dst_bits, 16), 16);
    }
}

/* Whether the order of the work should suit the source alone, which is then most of the traffic. */
static bool source_dominates(const ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    return write->pick_count >= PICKS_FOR_A_BUSY_TARGET * job->most_runs;
}

/* A source that is transposed against the table shares each sector among picks. If all runs take a
 * strip of the row before the next, the cache holds that part of the source. Gives a strip's
 * pieces, or 0. */
static int64_t pieces_in_strip(const ndmi_fold_job *job, const ndmi_cuda_write *write,
                               int64_t pick_step)
{
    int64_t step = ndmi_abs(job->line.stride[NDMI_DST]);
    if (job->piece != NDMI_PIECE_ELEMENTS || write->row_count == 1 || pick_step == 0 ||
        pick_step >= NDMI_SECTOR || step >= NDMI_SECTOR ||
        ndmi_abs(job->line.stride[NDMI_SRC]) < NDMI_SECTOR)
        return 0;
    int64_t cache_bytes = ((const ndmi_cuda_queue *)write->queue)->cache_bytes;
    int64_t piece_bytes = write->pick_count * pick_step * job->piece_length; /* of the source */
    int64_t pieces = WIDEST_STRIP / step;
    while (pieces * step >= 2 * (int64_t)NDMI_SECTOR && pieces * piece_bytes > cache_bytes / 3)
        pieces /= 2;
    if (pieces * piece_bytes > cache_bytes || pieces >= job->pieces * job->lines.count)
        return 0;
    bool spans_far_lines =
        pieces > job->pieces && ndmi_abs(write->row.axis[0].stride[NDMI_DST]) >= WIDEST_STRIP;
    return spans_far_lines ? 0 : pieces;
}

/* Neighbouring threads should read neighbouring bytes: those of one pick's row as far as that lies
 * together, and then those of other picks. */
static int64_t pieces_across(const ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    const ndmi_layout *loop = &write->plan->loop;
    const ndmi_axis *pick = loop->axis;
    while (ndmi_is_row_axis(pick) && pick + 1 < loop->axis + loop->rank)
        pick++;
    int64_t pick_step = ndmi_abs(pick->stride[NDMI_SRC]);
    int64_t strip = pieces_in_strip(job, write, pick_step);
    if (strip > 0)
        return strip;
    if (pick == loop->axis &&
        !(source_dominates(job, write) && ndmi_abs(job->line.stride[NDMI_SRC]) < pick_step))
        return 1;
    int64_t across = job->pieces;
    for (int k = 0; k < write->row.rank; k++) {
        if (ndmi_abs(write->row.axis[k].stride[NDMI_SRC]) >= pick_step)
            break;
        across *= write->row.axis[k].extent;
    }
    return across;
}

/* Where a line follows memory, four narrow elements are too little work for a thread. */
static int32_t choose_piece_length(const ndmi_axis *line, int width)
{
    bool follows_memory = ndmi_abs(line->stride[NDMI_DST]) < NDMI_SECTOR &&
                          ndmi_abs(line->stride[NDMI_SRC]) < NDMI_SECTOR;
    return width == 2 && follows_memory && line->extent >= LEAST_FOR_LONG_PIECES
               ? NDMI_LONG_PIECE_LENGTH
               : NDMI_PIECE_LENGTH;
}

static ndm_status cut_row(ndmi_fold_job *job, ndmi_cuda_write *write, bool carries_values)
{
    int width = ndmi_width(job->fold.cast.from);
    bool any = job->fold.kind == NDMI_FOLD_ANY;
    ndmi_source_span(&write->plan->loop, write->hop.src, width, &job->src_begin, &job->src_end);
    if (source_dominates(job, write))
        ndmi_layout_sort(&write->row, NDMI_SRC);
    job->line = write->row.axis[0];
    ndmi_layout_remove(&write->row, 0);
    job->piece = carries_values ? NDMI_PIECE_VALUE : NDMI_PIECE_ELEMENTS;
    job->piece_length = any ? 1 : choose_piece_length(&job->line, width);
    job->pieces = ndmi_ceil_div(job->line.extent, job->piece_length);
    if (!any && ndmi_width(job->fold.cast.to) == width && job->line.stride[NDMI_DST] == width &&
        job->line.stride[NDMI_SRC] == width)
        cut_into_vectors(job, &write->row);
    job->pieces_magic = ndmi_cuda_magic(job->pieces);
    NDMI_TRY(ndmi_cuda_copy_nest(&job->lines, &write->row));
    job->across = pieces_across(job, write);
    job->turns = ndmi_ceil_div(job->pieces * job->lines.count, job->across);
    job->across_magic = ndmi_cuda_magic(job->across);
    return NDM_OK;
}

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
    bool wide = job->fold.kind == NDMI_FOLD_ANY;
    job->runs.list = (ndmi_pick_list){.count = (uint32_t)write->pick_count,
                                      .target_bytes = wide ? 8 : 4,
                                      .value_bytes = wide || (carries && width == 8) ? 8 : 4};
    return carries;
}

static uint32_t least_long_run(const ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    int64_t row_bytes = write->row_count * ndmi_width(write->fold.cast.from);
    int64_t bytes = ndmi_product(write->pick_count, ndmi_max(row_bytes, LEAST_PICK_BYTES));
    /* Each line of a long run takes a block, which few updates leave mostly idle. */
    int64_t least =
        ndmi_min(ndmi_max(job->lines.count / LINES_FOR_AN_UPDATE, LEAST_LONG), FULL_BLOCK);
    return (uint32_t)ndmi_min(ndmi_max(bytes / BYTES_FOR_AN_UPDATE, least), MOST_LONG);
}

/* After the head come the list twice over, the long runs, and the sort's own scratch. */
static ndm_status lay_out_scratch(sorting *s, ndmi_cuda_write *write)
{
    ndmi_runs *runs = &s->fold.runs;
    int64_t count = write->pick_count;
    int64_t targets = ndmi_round_up(count * runs->list.target_bytes, ALIGNMENT);
    int64_t list = targets + ndmi_round_up(count * runs->list.value_bytes, ALIGNMENT);
    int64_t long_runs =
        ndmi_round_up(count / runs->least_long * (int64_t)sizeof(ndmi_run), ALIGNMENT);
    s->spare = runs->list;
    NDMI_TRY(ndmi_cuda_status(ndmi_sort_picks(&runs->list, &s->spare, s->borrowed_values, s->bits,
                                              NULL, &s->sort_bytes, write->queue->stream),
                              "sizing a sort"));
    NDMI_TRY(ndmi_cuda_take_scratch(write, 2 * list + long_runs + (int64_t)s->sort_bytes, 0));
    char *memory = (char *)write->scratch + NDMI_SCRATCH_HEAD;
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

static int kernel_of(const ndmi_fold_job *job)
{
    static const int kernels[] = {[NDMI_PIECE_VECTOR] = NDMI_CUDA_FOLD_VECTORS,
                                  [NDMI_PIECE_SHIFTED] = NDMI_CUDA_FOLD_SHIFTED,
                                  [NDMI_PIECE_ELEMENTS] = NDMI_CUDA_FOLD_ELEMENTS,
                                  [NDMI_PIECE_VALUE] = NDMI_CUDA_FOLD_VALUES};
    return job->fold.kind == NDMI_FOLD_ANY ? NDMI_CUDA_FOLD_ANY : kernels[job->piece];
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
    job->runs.dropped_target = (uint64_t)targets.count;
    s.bits = ndmi_bit_length((uint64_t)(targets.count - !drops) | 1);
    NDMI_TRY(cut_row(job, write, plan_values(&s, write, targets.count)));
    job->runs.least_long = least_long_run(job, write);
    NDMI_TRY(lay_out_scratch(&s, write));
    NDMI_TRY(ndmi_cuda_list_targets(&s.list.targets, write, targets));
    NDMI_TRY(ndmi_cuda_launched(queue, NDMI_CUDA_SORT, sort_into_runs(&s, queue->stream)));
    return ndmi_cuda_launched(queue, kernel_of(job), ndmi_launch_fold(job, queue->stream));
}
