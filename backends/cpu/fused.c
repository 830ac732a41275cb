/* Runs fused moves, ndm_group, ndm_nonzero and ndm_index_dot. */
#include "backends/cpu/index.h"
#include "kernels/cpu/fused/dot.h"
#include "src/core/arith.h"
#include "src/core/error.h"

enum {
    ENTRY_BYTES = 32,         /* what resolving an entry costs, in bytes moved */
    SEGMENTS_FOR_A_THREAD = 4 /* with fewer, rows are cut so that the threads' loads even out */
};

static int threads_for_entries(const ndmi_queue *queue, int64_t entries)
{
    return ndmi_cpu_threads_for(queue, ndmi_product(entries, ENTRY_BYTES));
}

/* Runs a kernel that checks places or offsets. Returns whether it found a bad one. */
static bool finds_bad(ndmi_queue *queue, ndmi_cpu_kernel *kernel, ndmi_fused_params *params,
                      int64_t count)
{
    ndmi_index_fault fault;
    atomic_store(&params->first_bad, NDMI_NO_POSITION);
    ndmi_note_kernel(queue, NDMI_CPU_CHECK);
    if (count > 0)
        ndmi_cpu_run(queue, kernel, params, count, threads_for_entries(queue, count));
    int64_t bad = params->first_bad;
    if (bad == NDMI_NO_POSITION)
        return false;
    if (kernel == ndmi_cpu_check_offsets)
        ndmi_offset_is_bad(params->fusion, bad, &fault);
    else
        ndmi_place_is_bad(params->fusion, bad, &fault);
    ndmi_cpu_keep_fault(queue, params->plan->deferred, &fault);
    return true;
}

/* Returns whether anything is bad. Bad offsets also make all rows empty. */
static bool check(ndmi_queue *queue, ndmi_fused_params *params)
{
    const ndmi_fusion *fusion = params->fusion;
    int64_t end = fusion->entries;
    if (fusion->grouping == NDMI_BY_OFFSETS) {
        if ((params->all_empty =
                 finds_bad(queue, ndmi_cpu_check_offsets, params, fusion->rows + 1)))
            return true;
        params->first_place = (int64_t)ndmi_position_at(fusion, &fusion->offsets, 0);
        end = (int64_t)ndmi_position_at(fusion, &fusion->offsets, fusion->rows);
    }
    return fusion->can_fail && (fusion->term_count > 0 || fusion->order.data) &&
           finds_bad(queue, ndmi_cpu_check_places, params, end - params->first_place);
}

/* `segments` are numbered so far, and about `rows` of them exist. */
static void move(ndmi_queue *queue, ndmi_fused_params *params, int64_t segments, int64_t rows)
{
    const ndmi_index_plan *plan = params->plan;
    const ndmi_fusion *fusion = params->fusion;
    int64_t length = ndmi_layout_count(&plan->loop),
            width = ndmi_max(ndmi_width(plan->cast.from), ndmi_width(plan->cast.to));
    int64_t bytes = ndmi_product(ndmi_max(params->all_empty ? 0 : fusion->entries, rows),
                                 ndmi_max(length * width, ENTRY_BYTES));
    int threads = ndmi_cpu_threads_for(queue, bytes);
    params->prefetches = ndmi_cpu_scale((const ndmi_cpu_queue *)queue, bytes, 0) != NDMI_SMALL;
    params->parts = 1;
    if (threads > 1 && rows < (int64_t)SEGMENTS_FOR_A_THREAD * threads)
        params->parts = ndmi_min(threads, ndmi_ceil_div(length * width, NDMI_CACHE_LINE));
    bool by_entries = fusion->zeroes_skipped && !fusion->weight;
    int64_t written = fusion->start == NDM_CLEAR ? fusion->entries : params->counted;
    int64_t items = by_entries ? written : segments * params->parts;
    ndmi_note_kernel(queue, by_entries ? NDMI_CPU_MOVE_ENTRIES : NDMI_CPU_MOVE_SEGMENTS);
    if (items > 0)
        ndmi_cpu_run(queue, by_entries ? ndmi_cpu_move_entries : ndmi_cpu_move_segments, params,
                     items, threads);
}

static void use_sorted_entries(ndmi_queue *queue, ndmi_fused_params *params)
{
    const ndmi_fusion *fusion = params->fusion;
    if (fusion->only_groups) {
        ndmi_note_kernel(queue, NDMI_CPU_GROUP);
        ndmi_cpu_run(queue, ndmi_cpu_write_groups, params, fusion->entries + 1,
                     threads_for_entries(queue, fusion->entries));
        return;
    }
    /* Rows that no entry names are written first, along with all the others. */
    if ((params->all_empty = fusion->start == NDM_CLEAR || fusion->arg))
        move(queue, params, fusion->rows, fusion->rows);
    params->all_empty = false;
    move(queue, params, fusion->entries, ndmi_min(fusion->entries, fusion->rows));
}

static ndm_status move_by_keys(ndmi_queue *queue, ndmi_fused_params *params)
{
    const ndmi_fusion *fusion = params->fusion;
    int64_t bytes = ndmi_cpu_sort_bytes(queue, fusion->entries);
    void *scratch = NULL;
    NDMI_TRY(ndmi_blame("sorting index", ndmi_take_scratch(queue, bytes, &scratch)));
    params->sorted = scratch;
    if (!finds_bad(queue, ndmi_cpu_list_keys, params, fusion->entries)) {
        params->sorted = ndmi_cpu_sort(queue, params->sorted, fusion->entries, fusion->rows);
        use_sorted_entries(queue, params);
    }
    ndmi_return_scratch(queue, scratch, bytes);
    return NDM_OK;
}

ndm_status ndmi_cpu_fused(ndmi_queue *queue, const ndmi_index_plan *plan)
{
    const ndmi_fusion *fusion = plan->fusion;
    ndmi_fused_params params = {plan, fusion, ((const ndmi_cpu_queue *)queue)->simd,
                                ndmi_counted_entries(fusion)};
    bool by_keys = fusion->grouping == NDMI_BY_KEYS, is_narrow = ndmi_cpu_is_narrow(queue, plan);
    if (by_keys && !is_narrow && (plan->dst || fusion->only_groups))
        return move_by_keys(queue, &params); /* which checks as it lists */
    if ((check(queue, &params) && !fusion->reads) || !plan->dst ||
        (is_narrow && !params.all_empty && ndmi_cpu_move_narrow_rows(queue, &params)))
        return NDM_OK;
    if (by_keys)
        return move_by_keys(queue, &params);
    move(queue, &params, fusion->rows, fusion->rows);
    return NDM_OK;
}

ndm_status ndmi_cpu_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan)
{
    ndmi_nonzero_params params;
    int threads = ndmi_cpu_threads_for(
        queue, ndmi_product(ndmi_layout_count(&plan->layout), sizeof(int64_t)));
    params.plan = plan;
    params.parts = threads;
    params.before[0] = 0;
    ndmi_note_kernel(queue, NDMI_CPU_NONZERO);
    ndmi_cpu_run(queue, ndmi_cpu_count_nonzero, &params, threads, threads);
    for (int part = 0; part < threads; part++)
        params.before[part + 1] += params.before[part];
    ndmi_cpu_run(queue, ndmi_cpu_write_nonzero, &params, threads, threads);
    int64_t total = params.before[threads], padding = plan->room - total;
    if (padding > 0)
        ndmi_cpu_run(queue, ndmi_cpu_pad_nonzero, &params, padding,
                     ndmi_cpu_threads_for(queue, ndmi_product(padding, sizeof(int64_t))));
    ndmi_store_position(plan->count.data, plan->count.dtype, total);
    return NDM_OK;
}

ndm_status ndmi_cpu_dot(ndmi_queue *queue, const ndmi_dot_plan *plan)
{
    ndmi_cpu_dot_params params = {plan, ((const ndmi_cpu_queue *)queue)->simd, NDMI_NO_POSITION};
    int64_t bytes = ndmi_product(ndmi_max(plan->length, NDMI_DOT_PARTIALS),
                                 2 * (int64_t)ndmi_width(plan->cast.from));
    ndmi_note_kernel(queue, NDMI_CPU_DOT);
    ndmi_cpu_run(queue, ndmi_cpu_dot_rows, &params, plan->entries,
                 ndmi_cpu_threads_for(queue, ndmi_product(plan->entries * plan->heads, bytes)));
    if (params.first_bad != NDMI_NO_POSITION) {
        ndmi_index_fault fault = ndmi_dot_fault(plan, params.first_bad);
        ndmi_cpu_keep_fault(queue, plan->deferred, &fault);
    }
    return NDM_OK;
}
