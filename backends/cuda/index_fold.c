/* Shares out the rows of a sorted reduction among the fold's threads and blocks. */
#include "backends/cuda/index_sorted.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"
#include "src/error.h"

enum {
    /* A thread waits on memory for every few updates of a short run. So a run is long once that
     * would be a noticeable part of the call: one update for this many bytes of all updates. */
    BYTES_FOR_AN_UPDATE = 7500000,
    LEAST_PICK_BYTES = 128,     /* what sorting a pick costs, in bytes moved */
    LEAST_SHIFTED = 64,         /* bytes of a line; shorter ones have few whole vectors */
    LEAST_FOR_LONG_PIECES = 16, /* elements of a line */
    LEAST_BETTER_LINE = 32,     /* elements */
    PICKS_FOR_A_BUSY_TARGET = 4,
    SMALL_TEAM_SHIFT = 3,
    WARP_SHIFT = 5,
    LEAST_TEAMS = 4, /* with fewer, the last one's empty places would be a large part of all */
    LEAST_LONG = 32, /* twice that if the write's own row is in pieces of elements */
    LINES_FOR_AN_UPDATE = 32,
    FULL_BLOCK = 512, /* elements of a long run that keep a block busy */
    MOST_LONG = 1 << 30
};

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

/* Where a line follows memory, four narrow elements are too little work for a thread. */
static int32_t choose_piece_length(const ndmi_axis *line, int width)
{
    bool follows_memory = ndmi_abs(line->stride[NDMI_DST]) < NDMI_SECTOR &&
                          ndmi_abs(line->stride[NDMI_SRC]) < NDMI_SECTOR;
    return width == 2 && follows_memory && line->extent >= LEAST_FOR_LONG_PIECES
               ? NDMI_LONG_PIECE_LENGTH
               : NDMI_PIECE_LENGTH;
}

static void deal_pieces(ndmi_fold_job *job, int64_t across)
{
    job->across = across;
    job->across_magic = ndmi_cuda_magic(across);
}

ndm_status ndmi_cuda_cut_row(ndmi_fold_job *job, const ndmi_layout *row)
{
    int width = ndmi_width(job->fold.cast.from);
    bool any = job->fold.kind == NDMI_FOLD_ANY;
    ndmi_layout lines;
    ndmi_layout_copy(&lines, row);
    ndmi_layout_remove(&lines, 0);
    job->line = row->axis[0];
    job->piece = NDMI_PIECE_ELEMENTS;
    job->team_shift = 0;
    job->piece_length = any ? 1 : choose_piece_length(&job->line, width);
    job->pieces = ndmi_ceil_div(job->line.extent, job->piece_length);
    if (!any && ndmi_width(job->fold.cast.to) == width && job->line.stride[NDMI_DST] == width &&
        job->line.stride[NDMI_SRC] == width)
        cut_into_vectors(job, &lines);
    job->pieces_magic = ndmi_cuda_magic(job->pieces);
    deal_pieces(job, job->pieces * ndmi_layout_count(&lines));
    return ndmi_cuda_copy_nest(&job->lines, &lines);
}

bool ndmi_cuda_source_dominates(const ndmi_fold_job *job)
{
    return job->runs.list.count >= PICKS_FOR_A_BUSY_TARGET * job->most_runs;
}

int64_t ndmi_cuda_shortest_source_step(const ndmi_layout *row)
{
    int64_t step = INT64_MAX;
    for (int k = 0; k < row->rank; k++)
        step = ndmi_min(step, ndmi_abs(row->axis[k].stride[NDMI_SRC]));
    return step;
}

/* Neighbouring threads should read neighbouring bytes: those of one pick's row as far as that lies
 * together, and then those of other picks. */
static int64_t pieces_across(const ndmi_fold_job *job, const ndmi_layout *loop,
                             const ndmi_layout *row)
{
    const ndmi_axis *pick = loop->axis;
    while (ndmi_is_row_axis(pick) && pick + 1 < loop->axis + loop->rank)
        pick++;
    int64_t pick_step = ndmi_abs(pick->stride[NDMI_SRC]), across = job->pieces;
    if (pick == loop->axis &&
        !(ndmi_cuda_source_dominates(job) && ndmi_abs(job->line.stride[NDMI_SRC]) < pick_step))
        return 1;
    for (int k = 1; k < row->rank && ndmi_abs(row->axis[k].stride[NDMI_SRC]) < pick_step; k++)
        across *= row->axis[k].extent;
    return across;
}

/* If the indexed axis is among the table's fastest, one run's pieces each have a sector to
 * themselves. Neighbouring runs share those, and a team of them still reads the source's rows in
 * whole sectors. Where the source is most of the traffic, a small team keeps those reads long. */
static int32_t choose_team_shift(const ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    int64_t pick_step = job->unit[NDMI_SRC], row_step = ndmi_cuda_shortest_source_step(&write->row);
    if (job->piece != NDMI_PIECE_ELEMENTS || ndmi_abs(write->hop.table_stride) >= NDMI_SECTOR ||
        pick_step < NDMI_CUDA_LINE || row_step >= pick_step)
        return 0;
    int32_t shift = ndmi_cuda_source_dominates(job) ? SMALL_TEAM_SHIFT : WARP_SHIFT;
    while (shift > 0 && job->most_runs >> shift < LEAST_TEAMS)
        shift--;
    return shift;
}

/* A line of two leaves half of each piece empty. The next axis serves better if it is long, and
 * follows the source as well. */
static void avoid_a_line_of_two(ndmi_layout *row, int width)
{
    ndmi_axis *axis = row->axis, pair = axis[0];
    if (row->rank > 1 && pair.extent == 2 && width <= 4 && axis[1].extent >= LEAST_BETTER_LINE &&
        ndmi_abs(axis[1].stride[NDMI_SRC]) < NDMI_SECTOR) {
        axis[0] = axis[1];
        axis[1] = pair;
    }
}

ndm_status ndmi_cuda_cut_source_row(ndmi_fold_job *job, const ndmi_cuda_write *write)
{
    const ndmi_layout *loop = &write->plan->loop;
    ndmi_layout row;
    ndmi_layout_copy(&row, &write->row);
    if (ndmi_cuda_source_dominates(job))
        ndmi_layout_sort(&row, NDMI_SRC);
    avoid_a_line_of_two(&row, ndmi_width(job->fold.cast.from));
    NDMI_TRY(ndmi_cuda_cut_row(job, &row));
    job->team_shift = choose_team_shift(job, write);
    if (job->team_shift == 0)
        deal_pieces(job, pieces_across(job, loop, &row));
    ndmi_source_span(loop, write->hop.src, ndmi_width(job->fold.cast.from), &job->src_begin,
                     &job->src_end);
    return NDM_OK;
}

uint32_t ndmi_cuda_least_long_run(const ndmi_fold_job *job, int64_t elements, int64_t line)
{
    int64_t row_bytes = elements * ndmi_width(job->fold.cast.from);
    int64_t bytes = ndmi_product(job->runs.list.count, ndmi_max(row_bytes, LEAST_PICK_BYTES));
    /* Each line of a long run takes a block, which few or short updates leave mostly idle. */
    int64_t busy = ndmi_max(elements / line / LINES_FOR_AN_UPDATE, FULL_BLOCK / line);
    int64_t least =
        ndmi_min(ndmi_max(busy, job->piece == NDMI_PIECE_ELEMENTS ? 2 * LEAST_LONG : LEAST_LONG),
                 FULL_BLOCK);
    return (uint32_t)ndmi_min(ndmi_max(bytes / BYTES_FOR_AN_UPDATE, least), MOST_LONG);
}

static int kernel_of(const ndmi_fold_job *job)
{
    static const int kernels[] = {[NDMI_PIECE_VECTOR] = NDMI_CUDA_FOLD_VECTORS,
                                  [NDMI_PIECE_SHIFTED] = NDMI_CUDA_FOLD_SHIFTED,
                                  [NDMI_PIECE_ELEMENTS] = NDMI_CUDA_FOLD_ELEMENTS,
                                  [NDMI_PIECE_VALUE] = NDMI_CUDA_FOLD_VALUES};
    return job->fold.kind == NDMI_FOLD_ANY ? NDMI_CUDA_FOLD_ANY : kernels[job->piece];
}

ndm_status ndmi_cuda_fold(ndmi_queue *queue, const ndmi_fold_job *job)
{
    return ndmi_cuda_launched(queue, kernel_of(job), ndmi_launch_fold(job, queue->stream));
}
