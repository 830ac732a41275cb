/* Chooses the kernels for gathers and scatters. Every way to scatter gives each place in the
 * destination one owner, so the number of threads never changes a bit. */
#include "backends/cpu/cpu.h"
#include "kernels/cpu/index/lookup.h"
#include "src/core/error.h"

enum {
    WIDEST_DIRECT_ROW = 256, /* bytes; wider rows pay for a sort, which writes each just once */
    MIN_SHARED_RUN = 256, /* bytes of slices for each share, or threads contend for cache lines */
    SHORT_LINE = 12,      /* cells; fewer cost more to start than to move */
    OWN_TABLE_BYTES = 4, /* for each update; clearing and merging more would outweigh the threads */
    SCAN_COST = 64       /* bytes that a thread moves in the time it takes to pass one index */
};

void ndmi_cpu_keep_fault(ndmi_queue *queue, bool deferred, const ndmi_index_fault *fault)
{
    ndmi_cpu_queue *cpu = (ndmi_cpu_queue *)queue;
    if (!cpu->has_fault[deferred])
        cpu->fault[deferred] = *fault;
    cpu->has_fault[deferred] = true;
}

/* Returns whether the kernel met a bad index, and keeps the first for take_fault. */
static bool keep_fault(ndmi_queue *queue, const ndmi_index_params *params)
{
    int64_t position = params->first_bad, offset = 0;
    if (position == NDMI_NO_POSITION)
        return false;
    for (int k = -1; k < params->layout->rank; k++) {
        const ndmi_axis *axis = k < 0 ? &params->across : &params->layout->axis[k];
        if (axis->stride[NDMI_POSITION])
            offset +=
                position / axis->stride[NDMI_POSITION] % axis->extent * axis->stride[NDMI_INDEX];
    }
    ndmi_cpu_keep_fault(
        queue, params->plan->deferred,
        &(ndmi_index_fault){params->term.rule, position, ndmi_load_index(&params->term, offset)});
    return true;
}

static void start_params(ndmi_index_params *params, const ndmi_queue *queue,
                         const ndmi_index_plan *plan, const ndmi_layout *layout)
{
    params->plan = plan;
    params->term = *ndmi_index_of(plan);
    params->layout = layout;
    params->across = (ndmi_axis){.extent = 1};
    params->mover = ndmi_make_mover(((const ndmi_cpu_queue *)queue)->simd, plan->cast);
    atomic_init(&params->first_bad, NDMI_NO_POSITION);
}

/* Sets the scale of a move of `cells`, and returns how many threads it is worth. */
static int size_params(ndmi_index_params *params, const ndmi_queue *queue, int64_t cells)
{
    int64_t touched =
        ndmi_product(cells, ndmi_max(ndmi_wider_cell(&params->mover), sizeof(int64_t)));
    params->scale = ndmi_cpu_scale((const ndmi_cpu_queue *)queue, touched,
                                   ndmi_product(cells, params->mover.dst_width));
    return ndmi_cpu_threads_for(queue, touched);
}

/* Two axes along which updates can meet must keep their order. */
static void set_short_axis_aside(ndmi_index_params *params, ndmi_layout *layout)
{
    ndmi_axis *first = &layout->axis[0], *second = &layout->axis[1];
    if (layout->rank == 1 || first->extent >= SHORT_LINE || second->extent <= first->extent ||
        (first->stride[NDMI_DST] == 0 && second->stride[NDMI_DST] == 0))
        return;
    params->across = *first;
    ndmi_layout_remove(layout, 0);
}

static bool has_bad_index(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_layout layout;
    ndmi_index_axes(&layout, &plan->loop);
    ndmi_index_params params;
    int64_t count = ndmi_layout_count(&layout);
    start_params(&params, queue, plan, &layout);
    int threads = size_params(&params, queue, count);
    ndmi_note_kernel(queue, NDMI_CPU_CHECK);
    ndmi_cpu_run(ndmi_cpu_check, &params, count, threads);
    return keep_fault(queue, &params);
}

static void gather(ndmi_queue *queue, ndmi_index_plan *plan)
{
    ndmi_index_params params;
    start_params(&params, queue, plan, &plan->loop);
    ndmi_widen_cell(&params.mover, &plan->loop, NDMI_WIDEST_CELL);
    int threads = size_params(&params, queue, ndmi_layout_count(&plan->loop));
    set_short_axis_aside(&params, &plan->loop);
    int64_t count = ndmi_layout_count(&plan->loop);
    bool rows = plan->loop.axis[0].stride[NDMI_INDEX] == 0 && params.across.extent == 1;
    ndmi_note_kernel(queue, rows ? NDMI_CPU_GATHER_ROWS : NDMI_CPU_GATHER_CELLS);
    ndmi_cpu_run(rows ? ndmi_cpu_gather_rows : ndmi_cpu_gather_cells, &params, count, threads);
    keep_fault(queue, &params);
}

static ndm_status scatter_sorted(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_layout updates, row;
    ndmi_split_rows(&updates, &row, &plan->loop);
    int64_t count = ndmi_layout_count(&updates);
    int sorters = ndmi_cpu_count_sorters(queue, count);
    int64_t bytes = ndmi_cpu_sort_bytes(count, sorters);
    void *scratch = plan->scratch;
    if (!plan->scratch)
        NDMI_TRY(ndmi_blame("sorting index", ndmi_take_scratch(queue, bytes, &scratch)));

    ndmi_sorted_params params = {.row = &row,
                                 .keys = ndmi_number_rows(&updates, plan, NDMI_DST),
                                 .updates = scratch,
                                 .update_count = count};
    start_params(&params.index, queue, plan, &updates);
    int threads = size_params(&params.index, queue, count * ndmi_layout_count(&row));
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE_SORTED : NDMI_CPU_SCATTER_SORTED);
    ndmi_cpu_run(ndmi_cpu_list_updates, &params, count, sorters);
    if (!keep_fault(queue, &params.index)) {
        params.updates = ndmi_cpu_sort(params.updates, count, params.keys.count, sorters);
        ndmi_cpu_run(plan->reduction ? ndmi_cpu_reduce_sorted : ndmi_cpu_assign_sorted, &params,
                     count, (int)ndmi_max(threads, sorters));
    }
    if (!plan->scratch)
        ndmi_return_scratch(queue, scratch, bytes);
    return NDM_OK;
}

/* The slowest axis whose slices can be shared among `shares`, or -1. */
static int choose_slice_axis(const ndmi_layout *loop, int shares)
{
    for (int k = loop->rank - 1; k >= 0; k--)
        if (loop->axis[k].extent / shares * ndmi_abs(loop->axis[k].stride[NDMI_DST]) >=
            MIN_SHARED_RUN)
            return k;
    return -1;
}

/* The bytes of the destination, if it is dense and starts at plan->dst; otherwise 0. */
static int64_t dense_table_bytes(const ndmi_index_plan *plan, const ndmi_index_params *params)
{
    ndmi_layout table;
    table.rank = 0;
    ndmi_layout_push(
        &table, (ndmi_axis){plan->index[NDMI_DST].rule.extent, {plan->index[NDMI_DST].stride}});
    for (int k = -1; k < plan->loop.rank; k++) {
        const ndmi_axis *axis = k < 0 ? &params->across : &plan->loop.axis[k];
        if (axis->stride[NDMI_DST] != 0)
            ndmi_layout_push(&table, (ndmi_axis){axis->extent, {axis->stride[NDMI_DST]}});
    }
    ndmi_layout_sort(&table, NDMI_DST);
    ndmi_layout_merge(&table);
    return table.rank == 1 && table.axis[0].stride[NDMI_DST] == params->mover.dst_width
               ? table.axis[0].extent * params->mover.dst_width
               : 0;
}

/* Where the order is free, threads can share out the updates themselves. Returns false if the table
 * is too large beside the updates for each thread to have one, or there is no memory. */
static bool sum_in_private_tables(ndmi_queue *queue, const ndmi_index_plan *plan,
                                  ndmi_direct_params *params, int threads)
{
    const ndmi_axis *slowest = &plan->loop.axis[plan->loop.rank - 1];
    int64_t bytes = dense_table_bytes(plan, &params->index);
    if (!plan->any_order || plan->reduction != NDM_SUM || plan->cast.to == NDM_BOOL ||
        slowest->stride[NDMI_DST] != 0 || bytes == 0)
        return false;
    params->table_bytes = ndmi_round_up(bytes, NDMI_CACHE_LINE);
    params->workers = (int)ndmi_min(threads, ndmi_product(slowest->extent, OWN_TABLE_BYTES) /
                                                 params->table_bytes);
    if (params->workers < 2 ||
        !(params->private_tables = ndmi_try_scratch(queue, params->workers * params->table_bytes)))
        return false;
    int64_t scalars = bytes / ndmi_width(ndmi_part(plan->cast.to));
    params->slice_axis = plan->loop.rank - 1;
    ndmi_cpu_run_whole_shares(ndmi_cpu_clear_tables, params, scalars, params->workers);
    ndmi_cpu_run(ndmi_cpu_scatter_direct, params, slowest->extent, params->workers);
    ndmi_cpu_run_whole_shares(ndmi_cpu_merge_tables, params, scalars, params->workers);
    ndmi_return_scratch(queue, params->private_tables, params->workers * params->table_bytes);
    return true;
}

static void scatter_direct(ndmi_queue *queue, ndmi_index_plan *plan)
{
    if (ndmi_index_can_fail(&plan->index[NDMI_DST].rule) && has_bad_index(queue, plan))
        return;
    ndmi_direct_params params = {.slice_axis = -1};
    start_params(&params.index, queue, plan, &plan->loop);
    ndmi_widen_cell(&params.index.mover, &plan->loop, WIDEST_DIRECT_ROW);
    int threads = size_params(&params.index, queue, ndmi_layout_count(&plan->loop));
    set_short_axis_aside(&params.index, &plan->loop);
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE : NDMI_CPU_SCATTER);
    if (threads > 1 && choose_slice_axis(&plan->loop, threads) < 0 &&
        sum_in_private_tables(queue, plan, &params, threads))
        return;
    if (threads > 1) {
        /* Without slices, every thread passes every index, which only wide cells pay for. */
        int scanners = params.index.mover.cast ? 1 : 1 + params.index.mover.dst_width / SCAN_COST;
        while (threads > scanners && choose_slice_axis(&plan->loop, threads) < 0)
            threads--;
        params.slice_axis = choose_slice_axis(&plan->loop, threads);
    }
    int64_t items = params.slice_axis < 0 ? plan->index[NDMI_DST].rule.extent
                                          : plan->loop.axis[params.slice_axis].extent;
    if (params.slice_axis > 0)
        ndmi_cpu_run(ndmi_cpu_scatter_direct, &params, items, threads);
    else
        ndmi_cpu_run_whole_shares(ndmi_cpu_scatter_direct, &params, items, threads);
}

static bool needs_sort(const ndmi_index_plan *plan)
{
    ndmi_cast cast = plan->cast;
    const ndmi_axis *line = &plan->loop.axis[0];
    bool wide_rows = line->stride[NDMI_INDEX] == 0 && line->stride[NDMI_DST] != 0 &&
                     line->extent * ndmi_width(cast.to) >
                         (cast.from == cast.to ? WIDEST_DIRECT_ROW : NDMI_CACHE_LINE);
    bool rounds_once = plan->reduction && ndmi_is_float(cast.to) &&
                       (cast.saturate || ndmi_accumulator(cast.to) != cast.to);
    return ndmi_scatters(plan) && (wide_rows || rounds_once);
}

ndm_status ndmi_cpu_index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes)
{
    ndmi_layout updates, row;
    ndmi_split_rows(&updates, &row, &plan->loop);
    int64_t count = ndmi_layout_count(&updates);
    *bytes =
        needs_sort(plan) ? ndmi_cpu_sort_bytes(count, ndmi_cpu_count_sorters(queue, count)) : 0;
    return NDM_OK;
}

ndm_status ndmi_cpu_index(ndmi_queue *queue, ndmi_index_plan *plan)
{
    if (plan->fusion)
        return ndmi_cpu_fused(queue, plan);
    if (needs_sort(plan))
        return scatter_sorted(queue, plan);
    if (!plan->dst)
        has_bad_index(queue, plan);
    else if (ndmi_scatters(plan))
        scatter_direct(queue, plan);
    else
        gather(queue, plan);
    return NDM_OK;
}
