/* Fused moves of narrow rows need no sort. Their entries are applied as they come: to the
 * destination if it can hold the results so far, and otherwise to totals. */
#include "backends/cpu/index.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/index/totals.h"

enum { ENTRY_BYTES = 32 }; /* what listing an entry costs, in bytes moved */

/* The dtype in which rows are updated. */
static int32_t table_dtype(const ndmi_index_plan *plan)
{
    return plan->reduction ? ndmi_accumulator(plan->cast.to) : plan->cast.to;
}

static bool runs_in_place(const ndmi_index_plan *plan)
{
    const ndmi_fusion *fusion = plan->fusion;
    bool starts_from_dst = !plan->reduction || fusion->start == NDM_INCLUDE_SELF ||
                           (fusion->start == NDM_CLEAR && plan->reduction == NDM_SUM);
    return starts_from_dst && plan->reduction != NDM_MEAN && !ndmi_cpu_rounds_once(plan) &&
           fusion->dst_row.count == 0;
}

/* The counts come first, and then the totals. */
static int64_t totals_bytes(const ndmi_index_plan *plan)
{
    return ndmi_product(plan->fusion->rows,
                        (int64_t)sizeof(uint32_t) +
                            plan->loop.axis[0].extent * ndmi_width(table_dtype(plan)));
}

bool ndmi_cpu_is_narrow(const ndmi_queue *queue, const ndmi_index_plan *plan)
{
    const ndmi_fusion *fusion = plan->fusion;
    const ndmi_axis *row = &plan->loop.axis[0];
    if (!plan->dst || fusion->entries == 0 || fusion->arg || plan->loop.rank > 1 ||
        (!plan->reduction && (fusion->weight || fusion->grouping != NDMI_BY_KEYS)))
        return false;
    int src_width = ndmi_width(plan->cast.from);
    bool is_cell =
        row->extent == 1 || (row->stride[NDMI_DST] == ndmi_width(plan->cast.to) &&
                             row->stride[NDMI_SRC] == src_width && row->stride[NDMI_WEIGHT] == 0);
    /* Totals that would take more memory than a sort would also take more time. */
    return is_cell &&
           row->extent <= NDMI_NARROW_ROW / ndmi_max(src_width, ndmi_width(table_dtype(plan))) &&
           (runs_in_place(plan) ||
            (plan->reduction && fusion->entries <= UINT32_MAX &&
             totals_bytes(plan) <= ndmi_cpu_sort_bytes(queue, fusion->entries)));
}

/* Appends the axes of the destination's rows, in the order of their keys. */
static void push_rows(ndmi_layout *layout, const ndmi_fusion *fusion)
{
    const ndmi_map *map = &fusion->dst_row;
    int64_t slowest = fusion->rows;
    for (const ndmi_map_axis *axis = fusion->axis + map->first;
         axis < fusion->axis + map->first + map->count; axis++) {
        ndmi_layout_push(layout, (ndmi_axis){axis->extent, {axis->stride}});
        slowest /= axis->extent;
    }
    ndmi_layout_push(layout, (ndmi_axis){slowest, {map->stride}});
}

static void clear(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    static const char zeros[NDMI_MAX_WIDTH];
    ndmi_copy_plan fill;
    ndmi_start_copy(&fill, plan->dst, zeros, (ndmi_cast){plan->cast.to, plan->cast.to, false});
    ndmi_layout_push(&fill.layout,
                     (ndmi_axis){plan->loop.axis[0].extent, {ndmi_width(plan->cast.to)}});
    push_rows(&fill.layout, plan->fusion);
    ndmi_settle_copy(&fill);
    ndmi_cpu_copy(queue, &fill);
}

static void apply_entries(ndmi_queue *queue, ndmi_fused_params *params, char *rows, int64_t stride,
                          uint32_t *counts)
{
    const ndmi_index_plan *plan = params->plan;
    const ndmi_fusion *fusion = params->fusion;
    ndmi_update_params updates = {.list = ndmi_cpu_list_narrow};
    ndmi_narrow_params narrow = {
        params, &updates.table,
        ndmi_make_mover(params->simd, plan->reduction ? ndmi_term_cast(plan->cast) : plan->cast),
        ndmi_weight_mover(params)};
    ndmi_multiply_cell(&narrow.term, (int)plan->loop.axis[0].extent);
    int width = narrow.term.dst_width;
    int64_t bytes = ndmi_product(fusion->entries, ndmi_max(width, ENTRY_BYTES));
    int threads = ndmi_cpu_threads_for(queue, bytes);
    bool by_keys = fusion->grouping == NDMI_BY_KEYS;
    params->prefetches = ndmi_cpu_scale((const ndmi_cpu_queue *)queue, bytes, 0) != NDMI_SMALL;
    updates.source = &narrow;
    updates.table =
        (ndmi_row_table){params->simd,
                         {.action = plan->reduction == NDM_MEAN ? NDM_SUM : plan->reduction,
                          .dtype = ndmi_part(table_dtype(plan)),
                          .width = width,
                          .table = rows,
                          .table_stride = stride,
                          .lead = by_keys && params->prefetches ? ndmi_cells_in_flight(width) : 0},
                         fusion->rows,
                         counts};
    ndmi_note_kernel(queue, NDMI_CPU_MOVE_NARROW);
    if (!by_keys)
        ndmi_cpu_run(queue, ndmi_cpu_move_narrow, &narrow, fusion->rows, threads);
    else if (!ndmi_cpu_apply_partitioned(queue, &updates, params->counted, threads))
        ndmi_cpu_run(queue, ndmi_cpu_apply_in_order, &updates, params->counted, 1);
}

bool ndmi_cpu_move_narrow_rows(ndmi_queue *queue, ndmi_fused_params *params)
{
    const ndmi_index_plan *plan = params->plan;
    const ndmi_fusion *fusion = params->fusion;
    ndmi_totals_params totals;
    int64_t bytes = runs_in_place(plan) ? 0 : totals_bytes(plan);
    if (bytes > 0 && !(totals.counts = ndmi_try_scratch(queue, bytes)))
        return false;
    if (fusion->start == NDM_CLEAR)
        clear(queue, plan);
    if (bytes == 0) {
        apply_entries(queue, params, plan->dst, fusion->dst_row.stride, NULL);
        return true;
    }
    totals.fold = ndmi_make_fold(params->simd, plan, (int)plan->loop.axis[0].extent);
    totals.dst = plan->dst;
    totals.totals = (char *)(totals.counts + fusion->rows);
    totals.table.rank = 0;
    push_rows(&totals.table, fusion);
    ndmi_layout_merge(&totals.table);
    int threads = ndmi_cpu_threads_for(queue, bytes);
    ndmi_cpu_run(queue, ndmi_cpu_start_totals, &totals, fusion->rows, threads);
    apply_entries(queue, params, totals.totals, totals.fold.load.dst_width, totals.counts);
    ndmi_cpu_run(queue, ndmi_cpu_store_totals, &totals, fusion->rows, threads);
    ndmi_return_scratch(queue, totals.counts, bytes);
    return true;
}
