/* The route of ordered reductions: list the entries, sort them by key, find the segments of equal
 * keys, and reduce each segment in order. */
#include "backends/cuda/select/select.h"

/* The list's values number the source's rows. */
static void number_source_rows(ndmi_selection *s)
{
    ndmi_segmented_params *params = &s->route->segmented;
    ndmi_numbering rows = ndmi_number_rows(&s->entries, s->plan, NDMI_SRC);
    ndmi_layout entries;
    ndmi_layout_copy(&entries, &s->entries);
    if (ndmi_number_rows(&entries, s->plan, NDMI_DST).count >= UINT32_MAX ||
        rows.count > UINT32_MAX)
        params->op.kind = NDMI_REDUCER_ANY;
    int32_t bytes = params->op.kind == NDMI_REDUCER_ANY ? 8 : 4;
    params->src = s->operands.src + rows.origin;
    params->unit[NDMI_SRC] = rows.count > 1 ? rows.unit : 0;
    params->segments.list = (ndmi_entry_list){
        .count = (uint32_t)s->entry_count, .key_bytes = bytes, .value_bytes = bytes};
    s->route->keys.first_value = rows.first;
}

/* The list twice over, since the sort goes back and forth, and the long segments. */
void ndmi_reserve_sort(ndmi_selection *s, ndmi_segments *segments)
{
    ndmi_sort_params *sort = &s->route->sort;
    sort->spare = segments->list;
    ndmi_entry_list *lists[] = {&segments->list, &sort->spare};
    for (int k = 0; k < NDMI_LENGTH(lists); k++) {
        lists[k]->keys = ndmi_reserve(s, s->entry_count * lists[k]->key_bytes);
        lists[k]->values = ndmi_reserve(s, s->entry_count * lists[k]->value_bytes);
    }
    segments->long_segments =
        (void *)ndmi_reserve(s, s->entry_count / MIN_LONG_SEGMENT * (int64_t)sizeof(ndmi_segment));
    sort->segments = segments;
    sort->cub_scratch = NULL;
    s->route->sorts = true;
}

static bool is_in_vectors(const ndmi_segmented_params *params, const ndmi_layout *row)
{
    int64_t width = ndmi_width(params->op.cast.to);
    uint64_t bits =
        (uintptr_t)params->dst | (uintptr_t)params->src | (uint64_t)(params->line.extent * width);
    for (int role = NDMI_DST; role <= NDMI_SRC; role++)
        bits |= (uint64_t)params->unit[role] | ndmi_layout_stride_bits(row, role, 1);
    return has_typed_reducer(&params->op) && ndmi_width(params->op.cast.from) == width &&
           params->line.stride[NDMI_DST] == width && params->line.stride[NDMI_SRC] == width &&
           bits % 16 == 0;
}

/* Neighbouring threads should read neighbouring bytes: those of one entry's row as far as that lies
 * together, and then those of other entries. */
static int64_t pieces_across(const ndmi_selection *s, bool source_dominates)
{
    const ndmi_segmented_params *params = &s->route->segmented;
    const ndmi_axis *entry = s->loop.axis;
    while (ndmi_is_row_axis(entry) && entry + 1 < s->loop.axis + s->loop.rank)
        entry++;
    int64_t entry_step = ndmi_abs(entry->stride[NDMI_SRC]), across = params->pieces;
    if (entry == s->loop.axis &&
        !(source_dominates && ndmi_abs(params->line.stride[NDMI_SRC]) < entry_step))
        return 1;
    for (int k = 1; k < s->row.rank && ndmi_abs(s->row.axis[k].stride[NDMI_SRC]) < entry_step; k++)
        across *= s->row.axis[k].extent;
    return across;
}

/* Cuts the row into the pieces of short segments, and into the strips of long ones. */
static void cut_row(ndmi_selection *s, int64_t max_segments)
{
    ndmi_segmented_params *params = &s->route->segmented;
    bool source_dominates = s->entry_count >= BUSY_ROW_ENTRIES * max_segments;
    if (source_dominates)
        ndmi_layout_sort(&s->row, NDMI_SRC);
    params->line = s->row.axis[0];
    bool vectors = is_in_vectors(params, &s->row) && is_on(s->device, NDMI_CUDA_REDUCE_VECTORS);
    int64_t loads =
        vectors ? params->line.extent * ndmi_width(s->op.cast.to) / 16 : params->line.extent;
    params->piece = vectors ? NDMI_PIECE_VECTOR : NDMI_PIECE_ELEMENTS;
    params->pieces = vectors || params->op.kind == NDMI_REDUCER_ANY
                         ? loads
                         : ndmi_ceil_div(loads, NDMI_PIECE_LENGTH);
    params->pieces_magic = ndmi_magic_of(params->pieces);
    params->across = pieces_across(s, source_dominates);
    params->across_magic = ndmi_magic_of(params->across);

    /* A strip is up to a cache line of vectors, or a warp of elements. With no chain to wait for,
     * a block's loads set the pace, so it takes only a sector. */
    params->any_order = s->order_is_free && s->entry_count >= MIN_HELPED_ENTRIES;
    params->identity = params->any_order ? ndmi_totals_of(&s->op).identity : 0;
    int64_t widest = params->any_order ? NDMI_SECTOR / (vectors ? 16 : s->op.widths[NDMI_SRC])
                     : vectors         ? NDMI_LINE / 16
                                       : NDMI_WARP;
    int64_t strip = ndmi_min(loads, widest);
    params->strip_shift = ndmi_bit_length((uint64_t)strip - 1);
    params->strips = ndmi_ceil_div(loads, INT64_C(1) << params->strip_shift);
    ndmi_layout_remove(&s->row, 0);
    ndmi_make_copy_calculator(&params->lines, &s->row);
}

static uint32_t min_long_segment(const ndmi_selection *s)
{
    const ndmi_segmented_params *params = &s->route->segmented;
    int64_t row_bytes = s->row_length * ndmi_width(s->op.cast.from);
    int64_t bytes = ndmi_product(s->entry_count, ndmi_max(row_bytes, SORT_BYTES_PER_ENTRY));
    int64_t least =
        ndmi_max(LONG_SEGMENT_ELEMENTS / params->line.extent,
                 (int64_t)MIN_LONG_SEGMENT * (params->piece == NDMI_PIECE_VECTOR ? 1 : 2));
    /* The kernel counts a short segment's updates in an int. */
    return (uint32_t)ndmi_min(ndmi_max(bytes / bytes_for_an_update(s->device), least),
                              INT32_MAX / 2);
}

static void add_segmented_reduce(ndmi_selection *s, int64_t max_segments)
{
    ndmi_segmented_params *params = &s->route->segmented;
    int64_t long_segments = ndmi_min(max_segments, s->entry_count / params->segments.min_long);
    int64_t strips = long_segments * params->strips * params->lines.count;
    int64_t pieces = max_segments * params->pieces * params->lines.count;
    params->long_blocks = (uint32_t)ndmi_min(strips, max_long_blocks(s->device));
    ndmi_add_launch(s->route,
                    params->op.kind == NDMI_REDUCER_ANY  ? NDMI_CUDA_REDUCE_ANY
                    : params->piece == NDMI_PIECE_VECTOR ? NDMI_CUDA_REDUCE_VECTORS
                                                         : NDMI_CUDA_REDUCE_ELEMENTS,
                    params,
                    params->long_blocks +
                        ndmi_min(ndmi_ceil_div(pieces, NDMI_THREADS), max_short_blocks(s->device)));
}

void ndmi_select_sorted(ndmi_selection *s)
{
    ndmi_route *route = s->route;
    ndmi_segmented_params *params = &route->segmented;
    ndmi_segments *segments = &params->segments;
    uint32_t *counters = ndmi_reserve_counters(s);
    segments->any_bad = s->operands.index.any_bad;
    segments->short_count = counters ? counters + 1 : NULL;
    segments->long_count = counters ? counters + 2 : NULL;
    params->op = s->op;
    number_source_rows(s);
    bool skips = s->operands.index.rule.mode == NDM_INDEX_SKIP;
    ndmi_reserve_sort(s, segments);
    route->keys.list = segments->list;

    /* Skipped entries get a key of their own, after all others. */
    ndmi_numbering keys = ndmi_make_keys(&route->keys.keys, s);
    int64_t max_segments = ndmi_min(s->entry_count, keys.count + skips);
    segments->skipped_key = (uint64_t)keys.count;
    route->sort.bits = ndmi_bit_length((uint64_t)(keys.count - !skips) | 1);
    params->dst = s->operands.dst + keys.origin;
    params->unit[NDMI_DST] = keys.count > 1 ? keys.unit : 0;
    cut_row(s, max_segments);
    segments->min_long = min_long_segment(s);

    ndmi_add_item_launch(route, NDMI_CUDA_KEYS, &route->keys, s->entry_count, NDMI_KEYS_UNROLL);
    ndmi_add_launch(route, NDMI_CUDA_SORT, &route->sort, 1); /* CUB lays out its own grids */
    ndmi_add_item_launch(route, NDMI_CUDA_SEGMENTS, segments, s->entry_count, NDMI_SEGMENTS_UNROLL);
    add_segmented_reduce(s, max_segments);
}
