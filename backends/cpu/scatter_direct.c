/* Scatters that update the destination in place, and how threads share them out. */
#include "backends/cpu/index.h"
#include "kernels/cpu/common/prefetch.h"

enum {
    MIN_SHARED_RUN = 256, /* bytes of slices for each share, or threads contend for cache lines */
    OWN_TABLE_BYTES = 4, /* for each update; clearing and merging more would outweigh the threads */
    WIDEST_PARTITIONED = 16, /* bytes; to copy a wider cell costs more than to pass its index */
    MIN_SCANNED_BYTES = 128, /* a cell's, times the threads, to make up for each passing all */
    PARTITION_COST = 6       /* a partition's work, in times that of applying its updates */
};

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
static int64_t dense_table_bytes(const ndmi_index_plan *plan)
{
    ndmi_layout table;
    ndmi_cpu_table_layout(&table, plan);
    ndmi_layout_merge(&table);
    int width = ndmi_width(plan->cast.to);
    return table.rank == 1 && table.axis[0].stride[NDMI_DST] == width ? table.axis[0].extent * width
                                                                      : 0;
}

/* Where the order is free, threads can share out the updates themselves. Returns false if the table
 * is too large beside the updates for each thread to have one, or there is no memory. */
static bool sum_in_private_tables(ndmi_queue *queue, ndmi_direct_params *params, int threads)
{
    const ndmi_index_plan *plan = params->index.plan;
    const ndmi_layout *loop = params->index.layout;
    const ndmi_axis *slowest = &loop->axis[loop->rank - 1];
    int64_t bytes = dense_table_bytes(plan);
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
    params->slice_axis = loop->rank - 1;
    ndmi_cpu_run_whole_shares(queue, ndmi_cpu_clear_tables, params, scalars, params->workers);
    ndmi_cpu_run(queue, ndmi_cpu_scatter_direct, params, slowest->extent, params->workers);
    ndmi_cpu_run_whole_shares(queue, ndmi_cpu_merge_tables, params, scalars, params->workers);
    ndmi_return_scratch(queue, params->private_tables, params->workers * params->table_bytes);
    return true;
}

static bool partition(ndmi_queue *queue, ndmi_index_params *index, int threads)
{
    const ndmi_index_plan *plan = index->plan;
    const ndmi_layout *loop = index->layout;
    int width = index->mover.dst_width;
    ndmi_layout updates;
    ndmi_layout_copy(&updates, loop);
    ndmi_numbered_params source = {index, ndmi_number_rows(&updates, plan, NDMI_DST)};
    ndmi_update_params params = {.table = {index->mover.simd,
                                           {.action = plan->reduction,
                                            .dtype = ndmi_part(plan->cast.to),
                                            .width = width,
                                            .table = plan->dst + source.keys.origin,
                                            .table_stride = source.keys.unit,
                                            .lead = ndmi_cells_in_flight(width)},
                                           source.keys.count},
                                 .list = ndmi_cpu_list_numbered,
                                 .source = &source};
    index->layout = &updates;
    bool done = ndmi_cpu_apply_partitioned(queue, &params, ndmi_layout_count(&updates), threads);
    index->layout = loop;
    return done;
}

void ndmi_cpu_scatter_in_place(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_layout loop;
    ndmi_layout_copy(&loop, &plan->loop);
    ndmi_direct_params params = {.slice_axis = -1};
    ndmi_cpu_start_params(&params.index, queue, plan, &loop);
    int threads = ndmi_cpu_shape_cells(&params.index, queue, &loop, NDMI_WIDEST_DIRECT_ROW);
    int slicers = threads;
    while (slicers > 1 && (params.slice_axis = choose_slice_axis(&loop, slicers)) < 0)
        slicers--;
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE : NDMI_CPU_SCATTER);
    if (slicers < threads && sum_in_private_tables(queue, &params, threads))
        return;
    const ndmi_mover *mover = &params.index.mover;
    if (threads >= 2 * slicers && !mover->cast && mover->dst_width > WIDEST_PARTITIONED &&
        mover->dst_width * threads > MIN_SCANNED_BYTES)
        params.slice_axis = -1; /* each thread passes every index, and takes a range of rows */
    else if (threads >= PARTITION_COST * slicers && params.index.across.extent == 1 &&
             mover->dst_width <= NDMI_NARROW_ROW && partition(queue, &params.index, threads))
        return;
    else
        threads = slicers;
    int64_t items = params.slice_axis < 0 ? plan->index[NDMI_DST].rule.extent
                                          : loop.axis[params.slice_axis].extent;
    if (params.slice_axis > 0)
        ndmi_cpu_run(queue, ndmi_cpu_scatter_direct, &params, items, threads);
    else
        ndmi_cpu_run_whole_shares(queue, ndmi_cpu_scatter_direct, &params, items, threads);
}
