/* Chooses the route for a scatter, whose entries may name the same row. */
#include "backends/cuda/select/select.h"

static bool is_half(int32_t dtype) { return dtype == NDM_F16 || dtype == NDM_BF16; }

static ndmi_reducer_kind reducer_kind_of(ndmi_cast cast)
{
    if (ndmi_is_complex(cast.from) || ndmi_is_complex(cast.to))
        return NDMI_REDUCER_ANY;
    bool narrow_floats = is_half(cast.to) || cast.to == NDM_F32;
    if (narrow_floats && is_half(cast.from))
        return NDMI_REDUCER_HALVES;
    if (narrow_floats && cast.from == NDM_F32)
        return NDMI_REDUCER_WORDS;
    if (cast.from != cast.to || ndmi_accumulator(cast.to) != cast.to || cast.to == NDM_BOOL)
        return ndmi_width(cast.to) == 8 ? NDMI_REDUCER_CAST_DOUBLES : NDMI_REDUCER_CAST_WORDS;
    switch (ndmi_width(cast.to)) {
    case 1: return NDMI_REDUCER_BYTES;
    case 2: return NDMI_REDUCER_HALVES;
    case 4: return NDMI_REDUCER_WORDS;
    default: return NDMI_REDUCER_DOUBLES;
    }
}

ndmi_reduction ndmi_reduction_of(ndmi_cast cast, int32_t reduction)
{
    if (cast.to == NDM_BOOL && (reduction == NDM_SUM || reduction == NDM_PROD))
        reduction = reduction == NDM_SUM ? NDM_MAX : NDM_MIN;
    return (ndmi_reduction){
        cast, reduction, reducer_kind_of(cast), {ndmi_width(cast.to), ndmi_width(cast.from)}};
}

/* A sum of complex numbers is two real ones, or one of their real parts. */
static void split_complex_parts(ndmi_selection *s)
{
    ndmi_cast *cast = &s->operands.cast;
    if (!s->plan->reduction || !ndmi_is_complex(cast->from) || cast->to == NDM_BOOL)
        return;
    cast->from = ndmi_part(cast->from);
    if (!ndmi_is_complex(cast->to))
        return;
    cast->to = ndmi_part(cast->to);
    ndmi_layout_count_parts(&s->loop,
                            (ndmi_axis){2, {ndmi_width(cast->to), ndmi_width(cast->from)}}, 1);
    ndmi_layout_merge(&s->loop);
}

/* Makes the index a dense array with a coordinate for each entry. */
static void index_by_coordinates(ndmi_selection *s, const int64_t *coordinates)
{
    ndmi_number_entries(&s->loop, sizeof *coordinates);
    ndmi_layout_merge(&s->loop);
    s->operands.index.data = (const char *)coordinates;
    s->operands.index.rule = (ndmi_index_rule){table_extent(s), NDM_I64, NDM_INDEX_SKIP};
}

void ndmi_add_last_writers(ndmi_selection *s)
{
    ndmi_route *route = s->route;
    ndmi_last_writer_params *params = &route->last_writers;
    int64_t keys = params->keys.count, entries = s->entry_count;
    params->word_bytes = ndmi_max(entries, keys) <= UINT32_MAX ? 4 : 8;
    params->hashes = keys > MAX_CLEARED_BYTES_PER_ENTRY / params->word_bytes * entries;
    params->slot_count = (uint64_t)(params->hashes ? 2 * entries : keys);
    params->slots = ndmi_reserve(s, (int64_t)params->slot_count * params->word_bytes *
                                        (params->hashes ? 2 : 1));
    route->zeroed_bytes = route->scratch_bytes;
    params->coordinates = (int64_t *)(void *)ndmi_reserve(s, 8 * entries);
    ndmi_add_item_launch(route, NDMI_CUDA_FIND_LAST_WRITERS, params, entries,
                         NDMI_LAST_WRITER_UNROLL);
    ndmi_add_item_launch(route, NDMI_CUDA_KEEP_LAST_WRITERS, params, entries,
                         NDMI_LAST_WRITER_UNROLL);
}

/* Skips every entry but the last of each row, and all of them if an index is bad. */
static void keep_last_writers(ndmi_selection *s)
{
    ndmi_reserve_counters(s);
    ndmi_make_keys(&s->route->last_writers.keys, s);
    ndmi_add_last_writers(s);
    index_by_coordinates(s, s->route->last_writers.coordinates);
}

/* Racing stores leave some one update in each element, unless it takes two stores. */
static bool may_race(const ndmi_selection *s)
{
    const ndmi_index_operands *operands = &s->operands;
    bool in_parts = ndmi_is_complex(operands->cast.to) &&
                    ((uintptr_t)operands->dst | (uintptr_t)operands->src) %
                            (uintptr_t)ndmi_width(operands->cast.to) !=
                        0;
    return s->plan->any_order && !in_parts && !s->plan->far_table &&
           !ndmi_index_can_fail(&operands->index.rule);
}

static ndm_status assign(ndmi_selection *s)
{
    if (ndmi_select_small_assignment(s) || ndmi_select_histogram(s))
        return NDM_OK;
    if (!may_race(s)) {
        if (s->entry_count > s->device->memory_bytes / 8)
            return NDM_ERR_MEMORY;
        keep_last_writers(s);
    }
    ndmi_select_move(s);
    return NDM_OK;
}

static bool allows_atomics(const ndmi_selection *s)
{
    return s->order_is_free && !s->plan->far_table;
}

static ndm_status reduce(ndmi_selection *s)
{
    bool is_free_sum = s->plan->any_order && s->op.reduction == NDM_SUM && !s->op.cast.saturate;
    s->order_is_free = (order_cannot_show(&s->op) || is_free_sum) && s->op.kind != NDMI_REDUCER_ANY;
    /* A product has no atomic, and a loop of exchanges queues on a hot element. */
    bool prefers_atomics = s->op.reduction != NDM_PROD && allows_atomics(s) &&
                           s->row_length <= MAX_ATOMIC_ROW / accumulator_width(&s->op);
    if (ndmi_select_small_reduction(s) ||
        (order_cannot_show(&s->op) &&
         (ndmi_select_histogram(s) || (prefers_atomics && ndmi_select_atomics(s)))) ||
        ndmi_select_filter_bins(s) || ndmi_select_box_bins(s) ||
        (prefers_atomics && ndmi_select_atomics(s)))
        return NDM_OK;
    if (s->entry_count <= UINT32_MAX && is_on(s->device, NDMI_CUDA_SORT)) {
        if (!ndmi_select_bucket_bins(s))
            ndmi_select_sorted(s);
        return NDM_OK;
    }
    /* Atomics on 4 and 8 bytes need next to no memory, so they also serve where a sort cannot. */
    return allows_atomics(s) && ndmi_select_atomics(s) ? NDM_OK : NDM_ERR_MEMORY;
}

ndm_status ndmi_select_scatter(ndmi_selection *s)
{
    split_complex_parts(s);
    s->op = ndmi_reduction_of(s->operands.cast, s->plan->reduction);
    ndmi_split_rows(&s->entries, &s->row, &s->loop);
    s->entry_count = ndmi_layout_count(&s->entries);
    s->row_length = ndmi_layout_count(&s->row);
    return s->op.reduction ? reduce(s) : assign(s);
}
