/* The routes of fused moves, of ndm_group and of ndm_nonzero. */
#include "backends/cuda/select/select.h"

static uint64_t bits_of_map(const ndmi_fusion *fusion, ndmi_map map)
{
    uint64_t bits = (uint64_t)map.stride;
    for (int k = map.first; k < map.first + map.count; k++)
        bits |= (uint64_t)fusion->axis[k].stride;
    return bits;
}

/* The address bits that the starts of a role's lines may have. */
static uint64_t line_bits(const ndmi_fused_params *params, int role)
{
    const ndmi_fusion *fusion = &params->fusion;
    uint64_t rows = role == NDMI_DST
                        ? (uintptr_t)params->dst | bits_of_map(fusion, fusion->dst_row)
                        : (uintptr_t)params->src | bits_of_map(fusion, fusion->src_row) |
                              bits_of_map(fusion, fusion->src);
    return rows | bits_of_map(fusion, fusion->line[role]);
}

static int64_t width_of(const ndmi_fused_params *params, int role)
{
    return ndmi_width(role == NDMI_DST ? params->op.cast.to : params->op.cast.from);
}

/* The widest unit, up to 16 bytes, in which a role's lines lie; 0 if not even its elements are
 * aligned. */
static int64_t unit_of(const ndmi_fused_params *params, int role)
{
    const ndmi_axis *line = &params->line;
    int64_t width = width_of(params, role);
    bool is_dense = line->stride[role] == width;
    int64_t unit = ndmi_alignment(
        line_bits(params, role) | (uint64_t)(is_dense ? line->extent * width : line->stride[role]),
        is_dense ? 16 : width);
    return unit < width ? 0 : unit;
}

static void count_spans(ndmi_fused_params *params, const ndmi_layout *row, int64_t pieces,
                        int32_t team_shift, int64_t turns)
{
    params->pieces = pieces;
    params->team_shift = team_shift;
    params->spans = ndmi_ceil_div(pieces, turns << team_shift);
    params->row_spans = params->spans * (ndmi_layout_count(row) / row->axis[0].extent);
    params->spans_magic = ndmi_magic_of(params->spans);
    params->row_spans_magic = ndmi_magic_of(params->row_spans);
}

static void move_entries(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    ndmi_axis *line = &params->line;
    int64_t unit = ndmi_min(unit_of(params, NDMI_DST), unit_of(params, NDMI_SRC)),
            width = width_of(params, NDMI_DST);
    params->piece_bytes = params->op.cast.from == params->op.cast.to ? (int32_t)unit : 0;
    if (params->piece_bytes > width)
        /* NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a unit is at least a byte */
        *line = (ndmi_axis){line->extent * width / unit, {unit, unit}};
    count_spans(params, &s->plan->loop, line->extent, 0, 1);
    ndmi_add_item_launch(s->route, NDMI_CUDA_MOVE_ENTRIES, params,
                         s->entry_count * params->row_spans, NDMI_FUSED_UNROLL);
}

/* The spans that a team takes in turn. That saves resolving a segment for each, if one round covers
 * it. */
static int64_t count_turns(const ndmi_fused_params *params, const ndmi_selection *s, int64_t pieces)
{
    int64_t segments = ndmi_min(params->fusion.rows, s->entry_count);
    if (s->entry_count / NDMI_WARP > segments)
        return 1;
    int64_t waves = ndmi_product(segments, pieces) / (blocks_to_fill(s->device) * NDMI_THREADS);
    int64_t spans = ndmi_ceil_div(pieces, NDMI_WARP);
    return ndmi_max(ndmi_min(ndmi_min(waves / MIN_TEAM_WAVES, spans), MAX_TEAM_TURNS), 1);
}

/* Chooses the pieces of a reduction, and the length from which a segment is long. */
static void cut_row(ndmi_fused_params *params, const ndmi_selection *s)
{
    int64_t width = width_of(params, NDMI_SRC), dst_unit = unit_of(params, NDMI_DST);
    bool is_typed = has_typed_reducer(&params->op) && width > 1 && dst_unit > 0 &&
                    params->line.stride[NDMI_WEIGHT] == 0 &&
                    (params->op.reduction || params->fusion.weight);
    int64_t unit = is_typed ? unit_of(params, NDMI_SRC) : 0;
    params->piece_bytes = (int32_t)(unit == 16 ? unit : ndmi_min(unit, width));
    params->stores_vectors = unit == 16 && dst_unit == 16 && width_of(params, NDMI_DST) == width;
    int64_t pieces = params->line.extent / (unit == 16 ? 16 / width : 1);
    bool has_teams = unit == 16 || pieces >= TEAM_BATCH;
    int32_t shift = has_teams ? ndmi_bit_length((uint64_t)ndmi_min(pieces, NDMI_WARP) - 1) : 0;
    int64_t turns = count_turns(params, s, pieces);
    count_spans(params, &s->plan->loop, pieces, shift, turns);

    int64_t bytes = ndmi_product(
        s->entry_count, ndmi_max(ndmi_layout_count(&s->plan->loop) * width, SORT_BYTES_PER_ENTRY));
    int64_t least = bytes / bytes_for_an_update(s->device) * ndmi_min(pieces, TEAM_BATCH) / turns;
    params->segments.min_long =
        (uint32_t)ndmi_min(ndmi_max(least, MIN_LONG_FUSED_SEGMENT), INT32_MAX);
}

/* Only the device knows how many segments there are, so blocks stride over the work. */
static void count_long_blocks(ndmi_fused_params *params, const ndmi_selection *s)
{
    const ndmi_fusion *fusion = &params->fusion;
    int64_t segments = ndmi_min(fusion->rows, s->entry_count / params->segments.min_long);
    if (params->is_small ||
        (fusion->grouping == NDMI_BY_BAGS && fusion->bag < params->segments.min_long))
        segments = 0;
    params->long_blocks =
        (uint32_t)ndmi_min(segments * (params->row_spans / params->spans) * params->pieces,
                           max_long_blocks(s->device));
}

static void move_segments(ndmi_selection *s, ndmi_fused_params *params, int64_t segments)
{
    int64_t threads = ndmi_product(segments * params->row_spans, INT64_C(1) << params->team_shift);
    if (params->spreads_long_segments && params->long_blocks)
        ndmi_add_launch(s->route, NDMI_CUDA_MOVE_SPREAD, params, params->long_blocks);
    ndmi_add_launch(s->route, NDMI_CUDA_MOVE_SEGMENTS, params,
                    params->long_blocks + ndmi_min(ndmi_ceil_div(threads, NDMI_THREADS),
                                                   max_short_blocks(s->device)));
}

/* Chooses what the first kernel hands on for each entry, so that the last reads less at random.
 * Packing saves such a read for the weight and for each of the source's indices. Through `order` it
 * costs one. */
static void choose_cargo(ndmi_fused_params *params, const ndmi_selection *s)
{
    const ndmi_fusion *fusion = &params->fusion;
    const ndmi_term *first = &fusion->term[fusion->dst_terms];
    bool is_sorted = fusion->grouping == NDMI_BY_KEYS && !params->is_small;
    if (fusion->arg || (!is_sorted && !params->is_screened))
        return;
    params->carries_values = is_sorted && params->piece_bytes && !fusion->weight &&
                             ndmi_layout_count(&s->plan->loop) == 1;
    int terms = fusion->term_count - fusion->dst_terms;
    bool weight_fits = !fusion->weight || (params->piece_bytes && params->op.cast.to != NDM_F64 &&
                                           ndmi_map_is_zero(fusion->line[NDMI_WEIGHT]));
    bool source_fits =
        s->entry_count < UINT32_MAX && (!terms || first->extent * first->multiplier < UINT32_MAX);
    params->packs_entries = !params->carries_values && weight_fits && source_fits &&
                            terms + (fusion->weight != NULL) > params->is_screened;
    params->source_of_packed = ndmi_map_is_zero(fusion->src_row) ? fusion->src : fusion->src_row;
}

/* By keys, rows that no entry names are written first, along with all the others. No source is
 * read. */
static void write_unnamed_rows(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->unnamed_rows;
    *params = s->route->fused;
    params->all_empty = true;
    params->long_blocks = 0;
    params->op = ndmi_reduction_of((ndmi_cast){params->op.cast.to, params->op.cast.to}, NDM_SUM);
    params->src = params->dst;
    params->line = s->plan->loop.axis[0];
    params->line.stride[NDMI_SRC] = params->line.stride[NDMI_DST];
    params->line.stride[NDMI_WEIGHT] = 0;
    params->fusion.src = (ndmi_map){0};
    params->fusion.src_row = params->fusion.dst_row;
    params->fusion.line[NDMI_SRC] = params->fusion.line[NDMI_DST];
    cut_row(params, s);
    move_segments(s, params, params->fusion.rows);
}

static void reserve_counters(ndmi_selection *s)
{
    s->operands.index.rule = (ndmi_index_rule){.mode = NDM_INDEX_CHECK};
    s->route->fused.counters = ndmi_reserve_counters(s);
}

/* The check strides over the work, so that it is soon over if the screen has found nothing. */
static void check(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    const ndmi_fusion *fusion = &params->fusion;
    int64_t places = fusion->term_count || fusion->order.data ? s->entry_count : 0;
    int64_t items = ndmi_max(ndmi_ceil_div(places, NDMI_FUSED_UNROLL),
                             fusion->offsets.data ? fusion->rows + 1 : 1);
    int64_t blocks = ndmi_min(ndmi_ceil_div(items, NDMI_THREADS), max_short_blocks(s->device));
    reserve_counters(s);
    if (params->long_blocks && fusion->offsets.data)
        params->long_rows = (void *)ndmi_reserve(s, s->entry_count / MIN_LONG_FUSED_SEGMENT *
                                                        (int64_t)sizeof(int64_t));
    if (params->packs_entries)
        params->packed = (void *)ndmi_reserve(s, s->entry_count * (int64_t)sizeof *params->packed);
    if (params->is_screened)
        ndmi_add_launch(s->route, NDMI_CUDA_MOVE_SCREEN, params, blocks);
    ndmi_add_launch(s->route, NDMI_CUDA_MOVE_CHECK, params,
                    params->is_screened ? ndmi_min(blocks, blocks_to_fill(s->device)) : blocks);
}

static void list_keys(ndmi_selection *s)
{
    reserve_counters(s);
    ndmi_add_item_launch(s->route, NDMI_CUDA_MOVE_KEYS, &s->route->fused, s->entry_count,
                         NDMI_FUSED_UNROLL);
}

/* The keys are a plain index to the last-writer kernels, which overwrite it. */
static void keep_last_writers(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    ndmi_last_writer_params *last = &s->route->last_writers;
    list_keys(s);
    last->keys.index = (ndmi_index_source){.rule = {params->fusion.rows, NDM_I64, NDM_INDEX_SKIP},
                                           .any_bad = params->counters};
    last->keys.first = 0;
    last->keys.step = 1;
    last->keys.count = params->fusion.rows;
    ndmi_make_index_calculator(
        &last->keys.entries,
        &(ndmi_layout){1, {{s->entry_count, {[NDMI_INDEX] = sizeof(int64_t)}}}});
    ndmi_add_last_writers(s);
    params->keys = last->coordinates;
    last->keys.index.data = (const char *)params->keys;
}

/* Entries that take no part get the key `rows`, after all others. */
static void sort_entries(ndmi_selection *s)
{
    ndmi_route *route = s->route;
    const ndmi_fusion *fusion = &route->fused.fusion;
    ndmi_segments *segments = &route->fused.segments;
    list_keys(s);
    uint32_t *counters = route->fused.counters;
    int32_t bytes = fusion->rows < UINT32_MAX ? 4 : 8;
    bool skips = fusion->mode == NDM_INDEX_SKIP || fusion->count.data;
    bool has_wide_values = route->fused.packs_entries ||
                           (route->fused.carries_values && route->fused.piece_bytes == 8);
    segments->list = (ndmi_entry_list){.count = (uint32_t)s->entry_count,
                                       .key_bytes = bytes,
                                       .value_bytes = has_wide_values ? 8 : bytes};
    segments->skipped_key = (uint64_t)fusion->rows;
    segments->any_bad = counters;
    segments->short_count = counters ? counters + NDMI_SHORT_COUNT : NULL;
    segments->long_count = counters ? counters + NDMI_LONG_COUNT : NULL;
    ndmi_reserve_sort(s, segments);
    route->sort.bits = ndmi_bit_length((uint64_t)ndmi_max(fusion->rows - !skips, 1));
    ndmi_add_launch(route, NDMI_CUDA_SORT, &route->sort, 1);
}

static bool can_sort(const ndmi_selection *s)
{
    return s->entry_count <= UINT32_MAX && is_on(s->device, NDMI_CUDA_SORT);
}

static ndm_status group(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    if (!can_sort(s))
        return NDM_ERR_MEMORY;
    if (s->entry_count > 0)
        sort_entries(s);
    ndmi_add_item_launch(s->route, NDMI_CUDA_GROUP, params,
                         ndmi_max(s->entry_count, params->fusion.rows + 1), 1);
    return NDM_OK;
}

static ndm_status move_by_keys(ndmi_selection *s, bool by_entries)
{
    ndmi_fused_params *params = &s->route->fused;
    const ndmi_fusion *fusion = &params->fusion;
    if (!params->is_small &&
        (by_entries ? s->entry_count > s->device->memory_bytes / 8 : !can_sort(s)))
        return NDM_ERR_MEMORY;
    if (!params->is_small && by_entries) {
        keep_last_writers(s);
    } else if (!params->is_small) {
        sort_entries(s);
        ndmi_add_item_launch(s->route, NDMI_CUDA_SEGMENTS, &params->segments, s->entry_count,
                             NDMI_SEGMENTS_UNROLL);
    }
    if (fusion->start == NDM_CLEAR || fusion->arg)
        write_unnamed_rows(s);
    if (s->entry_count > 0 && by_entries)
        move_entries(s);
    else if (s->entry_count > 0) /* skipped entries are a segment too */
        move_segments(s, params,
                      params->is_small ? s->entry_count
                                       : ndmi_min(s->entry_count, fusion->rows + 1));
    return NDM_OK;
}

static ndm_status move(ndmi_selection *s)
{
    ndmi_fused_params *params = &s->route->fused;
    const ndmi_fusion *fusion = &params->fusion;
    bool by_entries = !params->op.reduction && !fusion->weight &&
                      is_on(s->device, NDMI_CUDA_MOVE_ENTRIES) &&
                      fusion->grouping != NDMI_BY_OFFSETS;
    if (!by_entries) {
        cut_row(params, s);
        if (ndmi_select_stream(s))
            return NDM_OK;
        count_long_blocks(params, s);
        choose_cargo(params, s);
    }
    if (fusion->grouping == NDMI_BY_KEYS)
        return move_by_keys(s, by_entries);
    if (fusion->can_fail && !params->is_small)
        check(s);
    if (by_entries)
        move_entries(s);
    else
        move_segments(s, params, fusion->rows);
    return NDM_OK;
}

/* Each block of a small move repeats the check, and there are blocks for each row that it may
 * write. */
static bool is_small(const ndmi_index_plan *plan)
{
    const ndmi_fusion *fusion = plan->fusion;
    if (!plan->dst || fusion->entries > NDMI_FEW_ENTRIES ||
        (fusion->offsets.data && fusion->rows >= NDMI_FEW_ENTRIES))
        return false;
    int64_t rows = fusion->grouping == NDMI_BY_KEYS ? fusion->entries
                                                    : ndmi_min(fusion->entries, fusion->rows);
    return ndmi_product(rows, ndmi_layout_count(&plan->loop)) <= MAX_SMALL_SCATTER;
}

ndm_status ndmi_select_fused(ndmi_selection *s, const ndmi_fault_log *log)
{
    const ndmi_index_plan *plan = s->plan;
    const ndmi_fusion *fusion = plan->fusion;
    ndmi_fused_params *params = &s->route->fused;
    int32_t reduction = plan->reduction == NDM_MEAN ? NDM_SUM : plan->reduction;
    memset(params, 0, offsetof(ndmi_fused_params, fusion));
    params->dst = plan->dst;
    params->src = plan->src;
    params->op = ndmi_reduction_of(plan->cast, reduction);
    params->divides = plan->reduction == NDM_MEAN;
    params->identity = ndmi_identity(reduction, ndmi_accumulator(plan->cast.to));
    params->log = *log;
    params->line = plan->loop.axis[0];
    params->fusion = *fusion;
    s->entry_count = fusion->entries;
    params->is_small = is_small(plan);
    params->spreads_long_segments = reduction && !fusion->arg && order_cannot_show(&params->op) &&
                                    fusion->entries >= MIN_SPREAD_ENTRIES &&
                                    is_on(s->device, NDMI_CUDA_MOVE_SPREAD);
    params->is_screened = fusion->order.data && fusion->term_count && !params->is_small &&
                          is_on(s->device, NDMI_CUDA_MOVE_SCREEN);
    s->route->leaves_report_open = fusion->can_fail && !params->is_small;

    ndm_status status = NDM_OK;
    if (fusion->only_groups)
        status = group(s);
    else if (plan->dst)
        status = move(s);
    else if (fusion->can_fail)
        check(s);
    return status == NDM_OK ? ndmi_check_grids(s->route) : status;
}

ndm_status ndmi_select_nonzero(ndmi_route *route, const ndmi_nonzero_plan *plan, char *scratch)
{
    enum { BLOCK_ELEMENTS = NDMI_THREADS * NDMI_NONZERO_UNROLL };
    ndmi_nonzero_params *params = &route->nonzero;
    ndmi_start_route(route);
    if (plan->layout.rank > NDMI_CUDA_MAX_AXES)
        return NDM_ERR_UNSUPPORTED;
    int64_t blocks = ndmi_ceil_div(ndmi_layout_count(&plan->layout), BLOCK_ELEMENTS),
            flag_bytes = blocks * (BLOCK_ELEMENTS / 8);
    *params = (ndmi_nonzero_params){
        plan->positions, plan->count,     plan->room,
        plan->base,      plan->width,     plan->mask,
        plan->true_bits, (void *)scratch, scratch ? (void *)(scratch + flag_bytes) : NULL,
        blocks};
    ndmi_make_copy_calculator(&params->calc, &plan->layout);
    route->scratch_bytes = flag_bytes + (blocks + 1) * (int64_t)sizeof(int64_t);
    if (blocks > 0)
        ndmi_add_launch(route, NDMI_CUDA_NONZERO_FLAGS, params, blocks);
    ndmi_add_launch(route, NDMI_CUDA_NONZERO_SCAN, params, 1)->threads = NDMI_MAX_THREADS;
    ndmi_add_launch(route, NDMI_CUDA_NONZERO, params,
                    ndmi_max(blocks, plan->room / BLOCK_ELEMENTS + 1));
    return ndmi_check_grids(route);
}
