/* From a fused move's indices to its keys and its source rows, a batch at a time:
 *
 *     key[e] = page[e] * 16 + slot[e]     as in 131072 tokens into a (32768, 16) paged cache */
#include "kernels/cpu/fused/fused.h"
#include "src/core/arith.h"

static void keep_least(_Atomic int64_t *least, int64_t value)
{
    int64_t seen = atomic_load(least);
    while (value < seen && !atomic_compare_exchange_weak(least, &seen, value))
        continue;
}

/* `number` is negative for an entry that takes no part. Returns whether an index was bad. */
NDMI_INLINE bool add_term(int64_t *number, const int64_t *entry, int count,
                          const ndmi_fusion *fusion, int k, int32_t dtype, bool is_linear)
{
    const ndmi_term term = fusion->term[k];
    const ndmi_index_rule rule = ndmi_rule_of(fusion, k);
    bool bad = false;
    for (int at = 0; at < count; at++) {
        if (number[at] < 0)
            continue;
        int64_t offset = is_linear ? entry[at] * term.offset.stride
                                   : ndmi_map_number(fusion, term.offset, entry[at]);
        uint64_t value = ndmi_read_integer(term.data + offset, dtype);
        int64_t coordinate = (int64_t)(value - (uint64_t)rule.base);
        if ((uint64_t)coordinate >= (uint64_t)rule.extent) {
            coordinate = ndmi_resolve_index(&rule, value);
            bad |= coordinate == NDMI_BAD;
        }
        number[at] = coordinate < 0 ? -1 : number[at] + coordinate * term.multiplier;
    }
    return bad;
}

static bool add_terms(int64_t *number, const int64_t *entry, int count, const ndmi_fusion *fusion,
                      int first, int end)
{
    bool bad = false;
    for (int k = first; k < end; k++) {
        const ndmi_term *term = &fusion->term[k];
        if (term->offset.count == 0 && term->dtype == NDM_I64)
            bad |= add_term(number, entry, count, fusion, k, NDM_I64, true);
        else if (term->offset.count == 0 && term->dtype == NDM_I32)
            bad |= add_term(number, entry, count, fusion, k, NDM_I32, true);
        else
            bad |= add_term(number, entry, count, fusion, k, term->dtype, false);
    }
    return bad;
}

/* Sets batch->src to 0 for the entries within the count, and to -1 for the rest. Returns whether
 * `order` had a bad element. */
static bool find_entries(ndmi_batch *batch, const ndmi_fused_params *params, int64_t first,
                         int count, bool in_own_order)
{
    const ndmi_fusion *fusion = params->fusion;
    bool bad = false;
    if (fusion->grouping == NDMI_BY_OFFSETS && fusion->order.data) {
        for (int at = 0; at < count; at++) {
            uint64_t entry = ndmi_position_at(fusion, &fusion->order, first + at);
            bad |= entry >= (uint64_t)fusion->entries;
            batch->entry[at] = entry < (uint64_t)fusion->entries ? (int64_t)entry : fusion->entries;
        }
    } else if (fusion->grouping == NDMI_BY_KEYS && !in_own_order) {
        for (int at = 0; at < count; at++)
            batch->entry[at] = params->sorted[first + at].src_offset;
    } else if (fusion->entry_of_place.count > 0 && !in_own_order) {
        for (int at = 0; at < count; at++)
            batch->entry[at] = ndmi_map_number(fusion, fusion->entry_of_place, first + at);
    } else {
        for (int at = 0; at < count; at++)
            batch->entry[at] = first + at;
    }
    for (int at = 0; at < count; at++)
        batch->src[at] = batch->entry[at] < params->counted ? 0 : -1;
    return bad;
}

void ndmi_resolve_places(ndmi_batch *batch, const ndmi_fused_params *params, int64_t first,
                         int count)
{
    const ndmi_fusion *fusion = params->fusion;
    const ndmi_map by_row = fusion->src_row, by_entry = fusion->src;
    find_entries(batch, params, first, count, false);
    add_terms(batch->src, batch->entry, count, fusion, fusion->dst_terms, fusion->term_count);
    for (int at = 0; at < count; at++)
        batch->src[at] = batch->src[at] < 0
                             ? NDMI_NO_SOURCE
                             : ndmi_map_number(fusion, by_row, batch->src[at]) +
                                   ndmi_map_number(fusion, by_entry, batch->entry[at]);
}

void ndmi_cpu_check_offsets(void *params, ndmi_share share)
{
    ndmi_fused_params *check = params;
    ndmi_index_fault fault;
    for (int64_t k = share.begin; k < share.end; k++) {
        if (ndmi_offset_is_bad(check->fusion, k, &fault)) {
            keep_least(&check->first_bad, k);
            return;
        }
    }
}

/* Looks again at a batch in which something was bad. */
static void keep_first_bad(ndmi_fused_params *params, int64_t place, int64_t end)
{
    ndmi_index_fault fault;
    for (; place < end; place++) {
        if (ndmi_place_is_bad(params->fusion, place, &fault)) {
            keep_least(&params->first_bad, place);
            return;
        }
    }
}

void ndmi_cpu_check_places(void *params, ndmi_share share)
{
    ndmi_fused_params *check = params;
    ndmi_batch batch;
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        if (find_entries(&batch, check, check->first_place + done, count, true) ||
            add_terms(batch.src, batch.entry, count, check->fusion, 0, check->fusion->term_count)) {
            keep_first_bad(check, check->first_place + done, check->first_place + done + count);
            return;
        }
    }
}

void ndmi_cpu_list_keys(void *params, ndmi_share share)
{
    ndmi_fused_params *list = params;
    const ndmi_fusion *fusion = list->fusion;
    ndmi_batch batch;
    int64_t *key = batch.src;
    for (int64_t done = share.begin; done < share.end; done += NDMI_BATCH) {
        int count = (int)ndmi_min(share.end - done, NDMI_BATCH);
        find_entries(&batch, list, done, count, true);
        bool bad =
            add_terms(key, batch.entry, count, fusion, fusion->dst_terms, fusion->term_count);
        for (int at = 0; at < count; at++)
            key[at] = key[at] < 0 ? -1 : ndmi_map_number(fusion, fusion->key, done + at);
        if (bad || add_terms(key, batch.entry, count, fusion, 0, fusion->dst_terms)) {
            keep_first_bad(list, done, done + count);
            return;
        }
        for (int at = 0; at < count; at++)
            list->sorted[done + at] =
                (ndmi_sorted_update){key[at] < 0 ? fusion->rows : key[at], done + at};
    }
}
