/* Chooses the kernels for indexed reads and writes. Every way to write gives each place in the
 * destination one owner, so the number of threads never changes a bit. */
#include "backends/cpu/cpu.h"
#include "kernels/cpu/lookup.h"
#include "src/error.h"

enum {
    WIDEST_DIRECT_ROW = 256, /* bytes; wider rows pay for a sort, which writes each just once */
    LEAST_SHARED_RUN = 256,  /* bytes of lanes for each share, or threads contend for cache lines */
    SHORT_LINE = 12,         /* cells; fewer cost more to start than to move */
    OWN_TABLE_BYTES = 4, /* for each update; clearing and merging more would outweigh the threads */
    SCAN_COST = 64       /* bytes that a thread moves in the time it takes to pass one index */
};

/* Returns whether the job met a bad index, and keeps the first for take_fault. */
static bool keep_fault(ndmi_queue *queue, const ndmi_index_job *job)
{
    ndmi_cpu_queue *cpu = (ndmi_cpu_queue *)queue;
    const ndmi_indexing *io = job->io;
    int64_t position = job->first_bad, offset = 0;
    if (position == NDMI_NO_POSITION)
        return false;
    for (int k = -1; k < job->layout->rank; k++) {
        const ndmi_axis *axis = k < 0 ? &job->across : &job->layout->axis[k];
        if (axis->stride[NDMI_POSITION])
            offset +=
                position / axis->stride[NDMI_POSITION] % axis->extent * axis->stride[NDMI_INDEX];
    }
    if (!cpu->has_fault[io->deferred])
        cpu->fault[io->deferred] =
            (ndmi_index_fault){io->rule, position, ndmi_load_index(io, offset)};
    cpu->has_fault[io->deferred] = true;
    return true;
}

static void start_job(ndmi_index_job *job, const ndmi_queue *queue, const ndmi_indexing *io,
                      const ndmi_layout *layout, int64_t table_stride)
{
    job->io = io;
    job->layout = layout;
    job->across = (ndmi_axis){.extent = 1};
    job->table_stride = table_stride;
    job->mover = ndmi_make_mover(((const ndmi_cpu_queue *)queue)->simd, io->cast);
    atomic_init(&job->first_bad, NDMI_NO_POSITION);
}

/* Sets the scale of a job that moves `cells`, and returns how many threads it is worth. */
static int size_job(ndmi_index_job *job, const ndmi_queue *queue, int64_t cells)
{
    int64_t touched = ndmi_product(cells, ndmi_max(ndmi_wider_cell(&job->mover), sizeof(int64_t)));
    job->scale = ndmi_cpu_scale((const ndmi_cpu_queue *)queue, touched,
                                ndmi_product(cells, job->mover.dst_width));
    return ndmi_cpu_threads_for(queue, touched);
}

/* Two axes along which updates can meet must keep their order. */
static void set_short_axis_aside(ndmi_index_job *job, ndmi_layout *layout)
{
    ndmi_axis *first = &layout->axis[0], *second = &layout->axis[1];
    if (layout->rank == 1 || first->extent >= SHORT_LINE || second->extent <= first->extent ||
        (first->stride[NDMI_DST] == 0 && second->stride[NDMI_DST] == 0))
        return;
    job->across = *first;
    ndmi_layout_remove(layout, 0);
}

static bool has_bad_index(ndmi_queue *queue, const ndmi_indexing *io, const ndmi_layout *loop)
{
    ndmi_layout layout;
    ndmi_index_axes(&layout, loop);
    ndmi_index_job job;
    int64_t count = ndmi_layout_count(&layout);
    start_job(&job, queue, io, &layout, 0);
    int threads = size_job(&job, queue, count);
    ndmi_note_kernel(queue, NDMI_CPU_CHECK);
    ndmi_cpu_run(ndmi_cpu_check, &job, count, threads);
    return keep_fault(queue, &job);
}

ndm_status ndmi_cpu_index_read(ndmi_queue *queue, ndmi_read_plan *plan)
{
    if (!plan->io.dst) {
        has_bad_index(queue, &plan->io, &plan->layout);
        return NDM_OK;
    }
    ndmi_index_job job;
    start_job(&job, queue, &plan->io, &plan->layout, plan->table_stride);
    ndmi_widen_cell(&job.mover, &plan->layout, NDMI_WIDEST_CELL);
    int threads = size_job(&job, queue, ndmi_layout_count(&plan->layout));
    set_short_axis_aside(&job, &plan->layout);
    int64_t count = ndmi_layout_count(&plan->layout);
    bool rows = plan->layout.axis[0].stride[NDMI_INDEX] == 0 && job.across.extent == 1;
    ndmi_note_kernel(queue, rows ? NDMI_CPU_READ_ROWS : NDMI_CPU_READ_CELLS);
    ndmi_cpu_run(rows ? ndmi_cpu_read_rows : ndmi_cpu_read_cells, &job, count, threads);
    keep_fault(queue, &job);
    return NDM_OK;
}

/* Returns whichever of the two buffers holds the result. */
static ndmi_sorted_update *sort_updates(ndmi_sort_job *sort, int64_t largest_target)
{
    int bits = ndmi_bit_length((uint64_t)largest_target);
    /* A few updates do not pay for a large table of digits. */
    sort->bits = (int)ndmi_min(NDMI_RADIX_BITS, ndmi_bit_length((uint64_t)sort->count) + 2);
    for (sort->shift = 0; sort->shift < bits; sort->shift += sort->bits) {
        ndmi_cpu_run(ndmi_cpu_count_digits, sort, sort->parts, (int)sort->parts);
        ndmi_cpu_place_digits(sort);
        ndmi_cpu_run(ndmi_cpu_move_digits, sort, sort->parts, (int)sort->parts);
        ndmi_sorted_update *sorted = sort->to;
        sort->to = sort->from;
        sort->from = sorted;
    }
    return sort->from;
}

static ndm_status write_sorted(ndmi_queue *queue, const ndmi_write_plan *plan)
{
    ndmi_layout updates, row;
    ndmi_split_rows(&updates, &row, &plan->loop);
    int64_t count = ndmi_layout_count(&updates);
    int64_t list_bytes = ndmi_product(count, 2 * sizeof(ndmi_sorted_update));
    int sorters = ndmi_cpu_threads_for(queue, list_bytes);
    int64_t table_bytes = sorters * (int64_t)sizeof(int64_t[NDMI_RADIX]);
    int64_t bytes = ndmi_min(list_bytes, INT64_MAX - table_bytes) + table_bytes;
    void *scratch = NULL;
    NDMI_TRY(ndmi_blame("sorting index", ndmi_take_scratch(queue, bytes, &scratch)));

    ndmi_sorted_job job = {.plan = plan,
                           .row = &row,
                           .targets = ndmi_number_offsets(&updates, NDMI_DST, plan->io.rule.extent,
                                                          plan->table_stride),
                           .updates = scratch,
                           .update_count = count};
    start_job(&job.index, queue, &plan->io, &updates, plan->table_stride);
    int threads = size_job(&job.index, queue, count * ndmi_layout_count(&row));
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE_SORTED : NDMI_CPU_ASSIGN_SORTED);
    ndmi_cpu_run(ndmi_cpu_list_updates, &job, count, sorters);
    if (!keep_fault(queue, &job.index)) {
        ndmi_sort_job sort = {.from = job.updates,
                              .to = job.updates + count,
                              .count = count,
                              .parts = sorters,
                              .places = (void *)(job.updates + 2 * count)};
        job.updates = sort_updates(&sort, job.targets.count);
        ndmi_cpu_run(plan->reduction ? ndmi_cpu_reduce_sorted : ndmi_cpu_assign_sorted, &job, count,
                     (int)ndmi_max(threads, sorters));
    }
    ndmi_return_scratch(queue, scratch, bytes);
    return NDM_OK;
}

/* The slowest axis whose lanes can be shared among `shares`, or -1. */
static int choose_lane_axis(const ndmi_layout *loop, int shares)
{
    for (int k = loop->rank - 1; k >= 0; k--)
        if (loop->axis[k].extent / shares * ndmi_abs(loop->axis[k].stride[NDMI_DST]) >=
            LEAST_SHARED_RUN)
            return k;
    return -1;
}

/* The bytes of the destination, if it is dense and starts at plan->io.dst; otherwise 0. */
static int64_t dense_table_bytes(const ndmi_write_plan *plan, const ndmi_index_job *job)
{
    ndmi_layout table;
    table.rank = 0;
    ndmi_layout_push(&table, (ndmi_axis){plan->io.rule.extent, {plan->table_stride}});
    for (int k = -1; k < plan->loop.rank; k++) {
        const ndmi_axis *axis = k < 0 ? &job->across : &plan->loop.axis[k];
        if (axis->stride[NDMI_DST] != 0)
            ndmi_layout_push(&table, (ndmi_axis){axis->extent, {axis->stride[NDMI_DST]}});
    }
    ndmi_layout_sort(&table, NDMI_DST);
    ndmi_layout_merge(&table);
    return table.rank == 1 && table.axis[0].stride[NDMI_DST] == job->mover.dst_width
               ? table.axis[0].extent * job->mover.dst_width
               : 0;
}

/* Where the order is free, threads can share out the updates themselves. Returns false if the table
 * is too large beside the updates for each thread to have one, or there is no memory. */
static bool sum_in_own_tables(ndmi_queue *queue, const ndmi_write_plan *plan, ndmi_direct_job *job,
                              int threads)
{
    const ndmi_axis *slowest = &plan->loop.axis[plan->loop.rank - 1];
    int64_t bytes = dense_table_bytes(plan, &job->index);
    if (!plan->any_order || plan->reduction != NDM_SUM || plan->io.cast.to == NDM_BOOL ||
        slowest->stride[NDMI_DST] != 0 || bytes == 0)
        return false;
    job->table_bytes = ndmi_round_up(bytes, NDMI_CACHE_LINE);
    job->workers =
        (int)ndmi_min(threads, ndmi_product(slowest->extent, OWN_TABLE_BYTES) / job->table_bytes);
    if (job->workers < 2 ||
        !(job->own_tables = ndmi_cpu_optional_scratch(queue, job->workers * job->table_bytes)))
        return false;
    int64_t scalars = bytes / ndmi_width(ndmi_part(plan->io.cast.to));
    job->lane_axis = plan->loop.rank - 1;
    ndmi_cpu_run_whole_shares(ndmi_cpu_clear_tables, job, scalars, job->workers);
    ndmi_cpu_run(ndmi_cpu_write_direct, job, slowest->extent, job->workers);
    ndmi_cpu_run_whole_shares(ndmi_cpu_merge_tables, job, scalars, job->workers);
    ndmi_return_scratch(queue, job->own_tables, job->workers * job->table_bytes);
    return true;
}

static void write_direct(ndmi_queue *queue, ndmi_write_plan *plan)
{
    if (ndmi_index_can_fail(&plan->io.rule) && has_bad_index(queue, &plan->io, &plan->loop))
        return;
    ndmi_direct_job job = {.reduction = plan->reduction, .lane_axis = -1};
    start_job(&job.index, queue, &plan->io, &plan->loop, plan->table_stride);
    ndmi_widen_cell(&job.index.mover, &plan->loop, WIDEST_DIRECT_ROW);
    int threads = size_job(&job.index, queue, ndmi_layout_count(&plan->loop));
    set_short_axis_aside(&job.index, &plan->loop);
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE : NDMI_CPU_ASSIGN);
    if (threads > 1 && choose_lane_axis(&plan->loop, threads) < 0 &&
        sum_in_own_tables(queue, plan, &job, threads))
        return;
    if (threads > 1) {
        /* Without lanes, every thread passes every index, which only wide cells pay for. */
        int scanners = job.index.mover.cast ? 1 : 1 + job.index.mover.dst_width / SCAN_COST;
        while (threads > scanners && choose_lane_axis(&plan->loop, threads) < 0)
            threads--;
        job.lane_axis = choose_lane_axis(&plan->loop, threads);
    }
    int64_t items =
        job.lane_axis < 0 ? plan->io.rule.extent : plan->loop.axis[job.lane_axis].extent;
    if (job.lane_axis > 0)
        ndmi_cpu_run(ndmi_cpu_write_direct, &job, items, threads);
    else
        ndmi_cpu_run_whole_shares(ndmi_cpu_write_direct, &job, items, threads);
}

ndm_status ndmi_cpu_index_write(ndmi_queue *queue, ndmi_write_plan *plan)
{
    ndmi_cast cast = plan->io.cast;
    const ndmi_axis *line = &plan->loop.axis[0];
    bool wide_rows = line->stride[NDMI_INDEX] == 0 && line->stride[NDMI_DST] != 0 &&
                     line->extent * ndmi_width(cast.to) >
                         (cast.from == cast.to ? WIDEST_DIRECT_ROW : NDMI_CACHE_LINE);
    bool rounds_once = plan->reduction && ndmi_is_float(cast.to) &&
                       (cast.saturate || ndmi_accumulator(cast.to) != cast.to);
    if (wide_rows || rounds_once)
        return write_sorted(queue, plan);
    write_direct(queue, plan);
    return NDM_OK;
}
