/* From a fused move's indices to its keys and its source rows, a batch at a time:
 *
 *     key[e] = page[e] * 16 + slot[e]     as in 131072 tokens into a (32768, 16) paged cache */
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/fused/fused.h"

void ndmi_gather_batch(const ndmi_fused_params *params, const ndmi_batch *batch, char *out,
                       int64_t step, const char *data, const int64_t *offsets, int width)
{
    const ndmi_coordinates places = {offsets, batch->count, batch->has_gaps};
    params->simd->move_indexed(
        &(ndmi_indexed_line){.action = NDMI_GATHER,
                             .width = width,
                             .table = (char *)data,
                             .values = out,
                             .table_stride = 1,
                             .value_step = step,
                             .coordinates = &places,
                             .end = batch->count,
                             .lead = params->prefetches ? ndmi_cells_in_flight(width) : 0});
}

/* Unsigned, since what it leaves for an entry that takes no part may overflow. */
static void add_multiples(int64_t *sum, const int64_t *number, int count, int64_t factor)
{
    _Pragma("GCC unroll 4") for (int at = 0; at < count; at++) sum[at] =
        (int64_t)((uint64_t)sum[at] + (uint64_t)number[at] * (uint64_t)factor);
}

static void add_mapped(int64_t *sum, const int64_t *number, const ndmi_batch *batch,
                       const ndmi_fusion *fusion, ndmi_map map)
{
    if (map.count == 0 && map.stride != 0)
        add_multiples(sum, number, batch->count, map.stride);
    for (int at = 0; map.count > 0 && at < batch->count; at++)
        if (batch->entry[at] != NDMI_NOWHERE)
            sum[at] += ndmi_map_number(fusion, map, number[at]);
}

/* Puts NDMI_NOWHERE wherever `model` has it. That is the only negative number there. */
static void copy_gaps(int64_t *number, const int64_t *model, int count)
{
    for (int at = 0; at < count; at++)
        number[at] = (number[at] & ~(model[at] >> 63)) | (model[at] & NDMI_NOWHERE);
}

static void zero(int64_t *number, const ndmi_batch *batch)
{
    memset(number, 0, (size_t)batch->count * sizeof *number);
}

void ndmi_map_entries(int64_t *offsets, const ndmi_batch *batch, const ndmi_fusion *fusion,
                      ndmi_map map)
{
    zero(offsets, batch);
    add_mapped(offsets, batch->entry, batch, fusion, map);
    if (batch->has_gaps)
        copy_gaps(offsets, batch->entry, batch->count);
}

/* Takes the entries whose index names no place out of the batch. */
static void resolve_term(ndmi_coordinates *out, ndmi_batch *batch, const ndmi_fused_params *params,
                         int k)
{
    const ndmi_term *term = &params->fusion->term[k];
    const ndmi_index_rule rule = ndmi_rule_of(params->fusion, k);
    int64_t offsets[NDMI_BATCH], values[NDMI_BATCH], step = term->offset.stride;
    const char *index = (const char *)values;
    if (batch->in_order && term->offset.count == 0) {
        index = term->data + batch->first * step;
    } else {
        step = ndmi_width(term->dtype);
        ndmi_map_entries(offsets, batch, params->fusion, term->offset);
        ndmi_gather_batch(params, batch, (char *)values, step, term->data, offsets, (int)step);
    }
    params->simd->resolve(out, index, step, batch->count, &rule);
    if (out->at == values)
        out->at = memcpy(out->buffer, values, (size_t)batch->count * sizeof *values);
    if (out->has_gaps)
        copy_gaps(batch->entry, out->at, batch->count);
    batch->has_gaps |= out->has_gaps;
}

/* Adds what some terms give to the numbers of rows, unless those are NULL. Returns whether an index
 * was bad, which may be that of an entry that takes no part. */
static bool add_terms(int64_t *number, ndmi_batch *batch, const ndmi_fused_params *params,
                      int first, int end)
{
    bool bad = false;
    for (int k = first; k < end; k++) {
        int64_t buffer[NDMI_BATCH];
        ndmi_coordinates coordinates = {.buffer = buffer};
        resolve_term(&coordinates, batch, params, k);
        bad |= coordinates.has_bad;
        if (number)
            add_multiples(number, coordinates.at, batch->count, params->fusion->term[k].multiplier);
    }
    return bad;
}

/* Starts a batch. Returns whether `order` had a bad element. */
static bool find_entries(ndmi_batch *batch, const ndmi_fused_params *params, int64_t first,
                         int count, bool in_own_order)
{
    const ndmi_fusion *fusion = params->fusion;
    const ndmi_map of_place = fusion->entry_of_place;
    int64_t *entry = batch->entry, counted = params->counted;
    bool bad = false;
    batch->first = first;
    batch->count = count;
    batch->in_order = false;
    if (fusion->grouping == NDMI_BY_OFFSETS && fusion->order.data) {
        const ndmi_vector *order = &fusion->order;
        ndmi_coordinates listed = {.buffer = entry};
        params->simd->resolve(
            &listed, order->data + first * order->step, order->step, count,
            &(ndmi_index_rule){fusion->entries, order->dtype, NDM_INDEX_STRICT, fusion->base});
        memmove(entry, listed.at, (size_t)count * sizeof *entry);
        bad = listed.has_bad;
    } else if (fusion->grouping == NDMI_BY_KEYS && !in_own_order) {
        for (int at = 0; at < count; at++)
            entry[at] = params->sorted[first + at].src_offset;
    } else if (of_place.count > 0 && !in_own_order) {
        for (int at = 0; at < count; at++)
            entry[at] = ndmi_map_number(fusion, of_place, first + at);
    } else {
        batch->in_order = true;
        for (int at = 0; at < count; at++)
            entry[at] = first + at;
    }
    bool passes_count = (batch->in_order ? first + count : fusion->entries) > counted;
    for (int at = 0; passes_count && at < count; at++)
        entry[at] = entry[at] < counted ? entry[at] : NDMI_NOWHERE;
    batch->has_gaps = bad || passes_count;
    return bad;
}

/* It comes last, since it takes over the gaps. Returns whether an index was bad. */
static bool find_sources(ndmi_batch *batch, const ndmi_fused_params *params)
{
    const ndmi_fusion *fusion = params->fusion;
    bool bad = false;
    zero(batch->src, batch);
    if (fusion->term_count > fusion->dst_terms) {
        int64_t row[NDMI_BATCH];
        zero(row, batch);
        bad = add_terms(row, batch, params, fusion->dst_terms, fusion->term_count);
        add_mapped(batch->src, row, batch, fusion, fusion->src_row);
    }
    add_mapped(batch->src, batch->entry, batch, fusion, fusion->src);
    if (batch->has_gaps)
        copy_gaps(batch->src, batch->entry, batch->count);
    return bad;
}

void ndmi_resolve_places(ndmi_batch *batch, const ndmi_fused_params *params, int64_t first,
                         int count)
{
    find_entries(batch, params, first, count, false);
    find_sources(batch, params);
}

bool ndmi_resolve_keys(ndmi_batch *batch, int64_t *key, const ndmi_fused_params *params,
                       int64_t first, int count)
{
    find_entries(batch, params, first, count, true);
    ndmi_map_entries(key, batch, params->fusion, params->fusion->key);
    bool bad = add_terms(key, batch, params, 0, params->fusion->dst_terms);
    bad |= find_sources(batch, params);
    if (batch->has_gaps)
        copy_gaps(key, batch->entry, count);
    return bad;
}

void ndmi_cpu_check_offsets(void *params, ndmi_share share)
{
    ndmi_fused_params *check = params;
    ndmi_index_fault fault;
    for (int64_t k = share.begin; k < share.end; k++) {
        if (ndmi_offset_is_bad(check->fusion, k, &fault)) {
            ndmi_lower_first_bad(&check->first_bad, k);
            return;
        }
    }
}

/* Looks again at a batch in which something may be bad. Returns whether it is. */
static bool keep_first_bad(ndmi_fused_params *params, const ndmi_batch *batch)
{
    ndmi_index_fault fault;
    for (int64_t place = batch->first; place < batch->first + batch->count; place++) {
        if (ndmi_place_is_bad(params->fusion, place, &fault)) {
            ndmi_lower_first_bad(&params->first_bad, place);
            return true;
        }
    }
    return false;
}

void ndmi_cpu_check_places(void *params, ndmi_share share)
{
    ndmi_fused_params *check = params;
    ndmi_batch batch;
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        if ((find_entries(&batch, check, check->first_place + done, count, true) ||
             add_terms(NULL, &batch, check, 0, check->fusion->term_count)) &&
            keep_first_bad(check, &batch))
            return;
    }
}

void ndmi_cpu_list_keys(void *params, ndmi_share share)
{
    ndmi_fused_params *list = params;
    const ndmi_fusion *fusion = list->fusion;
    ndmi_batch batch;
    int64_t key[NDMI_BATCH];
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        if (ndmi_resolve_keys(&batch, key, list, done, count) && keep_first_bad(list, &batch))
            return;
        for (int at = 0; at < count; at++)
            list->sorted[done + at] =
                (ndmi_sorted_update){key[at] < 0 ? fusion->rows : key[at], done + at};
    }
}
