/* Chooses the kernels for gathers and scatters. */
#include "backends/cpu/index.h"
#include "kernels/cpu/index/lookup.h"
#include "src/core/error.h"

enum { SHORT_LINE = 12 }; /* cells; fewer cost more to start than to move */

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

void ndmi_cpu_start_params(ndmi_index_params *params, const ndmi_queue *queue,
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

int ndmi_cpu_shape_cells(ndmi_index_params *params, const ndmi_queue *queue, ndmi_layout *loop,
                         int widest)
{
    ndmi_widen_cell(&params->mover, loop, widest);
    int threads = size_params(params, queue, ndmi_layout_count(loop));
    set_short_axis_aside(params, loop);
    return threads;
}

void ndmi_cpu_table_layout(ndmi_layout *table, const ndmi_index_plan *plan)
{
    const ndmi_index_term *term = &plan->index[NDMI_DST];
    table->rank = 0;
    ndmi_layout_push(table, (ndmi_axis){term->rule.extent, {term->stride}});
    for (const ndmi_axis *axis = plan->loop.axis; axis < plan->loop.axis + plan->loop.rank; axis++)
        if (axis->stride[NDMI_DST] != 0)
            ndmi_layout_push(table, (ndmi_axis){axis->extent, {axis->stride[NDMI_DST]}});
    ndmi_layout_sort(table, NDMI_DST);
}

static bool has_bad_index(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_layout layout;
    ndmi_index_axes(&layout, &plan->loop);
    ndmi_index_params params;
    int64_t count = ndmi_layout_count(&layout);
    ndmi_cpu_start_params(&params, queue, plan, &layout);
    int threads = size_params(&params, queue, count);
    ndmi_note_kernel(queue, NDMI_CPU_CHECK);
    ndmi_cpu_run(queue, ndmi_cpu_check, &params, count, threads);
    return keep_fault(queue, &params);
}

static void gather(ndmi_queue *queue, ndmi_index_plan *plan)
{
    ndmi_index_params params;
    ndmi_cpu_start_params(&params, queue, plan, &plan->loop);
    int threads = ndmi_cpu_shape_cells(&params, queue, &plan->loop, NDMI_WIDEST_CELL);
    int64_t count = ndmi_layout_count(&plan->loop);
    bool rows = plan->loop.axis[0].stride[NDMI_INDEX] == 0 && params.across.extent == 1;
    ndmi_note_kernel(queue, rows ? NDMI_CPU_GATHER_ROWS : NDMI_CPU_GATHER_CELLS);
    ndmi_cpu_run(queue, rows ? ndmi_cpu_gather_rows : ndmi_cpu_gather_cells, &params, count,
                 threads);
    keep_fault(queue, &params);
}

static ndm_status scatter_sorted(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    ndmi_layout updates, row;
    ndmi_split_rows(&updates, &row, &plan->loop);
    int64_t count = ndmi_layout_count(&updates);
    int sorters = ndmi_cpu_count_sorters(queue, count);
    int64_t bytes = ndmi_cpu_sort_bytes(queue, count);
    void *scratch = plan->scratch;
    if (!plan->scratch)
        NDMI_TRY(ndmi_blame("sorting index", ndmi_take_scratch(queue, bytes, &scratch)));

    ndmi_sorted_params params = {.row = &row,
                                 .keys = ndmi_number_rows(&updates, plan, NDMI_DST),
                                 .updates = scratch,
                                 .update_count = count};
    ndmi_cpu_start_params(&params.index, queue, plan, &updates);
    int threads = size_params(&params.index, queue, count * ndmi_layout_count(&row));
    ndmi_note_kernel(queue, plan->reduction ? NDMI_CPU_REDUCE_SORTED : NDMI_CPU_SCATTER_SORTED);
    ndmi_cpu_run(queue, ndmi_cpu_list_updates, &params, count, sorters);
    if (!keep_fault(queue, &params.index)) {
        params.updates = ndmi_cpu_sort(queue, params.updates, count, params.keys.count);
        ndmi_cpu_run(queue, plan->reduction ? ndmi_cpu_reduce_sorted : ndmi_cpu_assign_sorted,
                     &params, count, (int)ndmi_max(threads, sorters));
    }
    if (!plan->scratch)
        ndmi_return_scratch(queue, scratch, bytes);
    return NDM_OK;
}

static bool has_wide_rows(const ndmi_index_plan *plan)
{
    ndmi_cast cast = plan->cast;
    const ndmi_axis *line = &plan->loop.axis[0];
    int32_t folded = plan->reduction ? ndmi_accumulator(cast.to) : cast.to;
    /* Threads that each pass every update would also each cast it. */
    return ndmi_is_row_axis(line) &&
           line->extent * ndmi_width(folded) >
               (cast.from == folded ? NDMI_WIDEST_DIRECT_ROW : NDMI_NARROW_ROW);
}

static int64_t sort_bytes(const ndmi_queue *queue, const ndmi_index_plan *plan)
{
    int64_t count = 1;
    for (const ndmi_axis *axis = plan->loop.axis; axis < plan->loop.axis + plan->loop.rank; axis++)
        count *= ndmi_is_row_axis(axis) ? 1 : axis->extent;
    return ndmi_cpu_sort_bytes(queue, count);
}

ndm_status ndmi_cpu_index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes)
{
    bool may_sort = ndmi_scatters(plan) && (has_wide_rows(plan) || ndmi_cpu_rounds_once(plan));
    *bytes = may_sort ? sort_bytes(queue, plan) : 0;
    return NDM_OK;
}

static ndm_status scatter(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    if (has_wide_rows(plan))
        return scatter_sorted(queue, plan);
    if (ndmi_index_can_fail(&plan->index[NDMI_DST].rule) && has_bad_index(queue, plan))
        return NDM_OK;
    /* Totals that would take more memory than a sort would also take more time. */
    if (!ndmi_cpu_rounds_once(plan))
        ndmi_cpu_scatter_in_place(queue, plan);
    else if (!ndmi_cpu_scatter_rounded(queue, plan, sort_bytes(queue, plan)))
        return scatter_sorted(queue, plan);
    return NDM_OK;
}

ndm_status ndmi_cpu_index(ndmi_queue *queue, ndmi_index_plan *plan)
{
    if (plan->fusion)
        return ndmi_cpu_fused(queue, plan);
    if (!plan->dst)
        has_bad_index(queue, plan);
    else if (ndmi_scatters(plan))
        return scatter(queue, plan);
    else
        gather(queue, plan);
    return NDM_OK;
}
