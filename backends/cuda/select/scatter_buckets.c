/* Routes for ordered reductions whose table is cut into buckets of rows, one for each block. */
#include "backends/cuda/select/select.h"

/* Fills in all but the tiles, for about so many blocks, and with `spare` bytes of shared memory
 * left over. False if the table does not suit. */
static bool cut_table(ndmi_bucket_params *params, const ndmi_selection *s, int64_t blocks,
                      int64_t spare)
{
    ndmi_layout entries;
    ndmi_layout_copy(&entries, &s->entries);
    ndmi_numbering keys = ndmi_number_rows(&entries, s->plan, NDMI_DST);
    int32_t width = accumulator_width(&s->op);
    int64_t items = s->entry_count * s->row_length, bins = ndmi_product(keys.count, s->row_length);
    int64_t strips = ndmi_ceil_div(s->row_length, NDMI_MAX_STRIP);
    /* Few rows have long chains, and a narrower strip gets through one sooner. */
    int64_t strip = ndmi_ceil_div(s->row_length, ndmi_max(strips, blocks / 2 / keys.count));
    strips = ndmi_ceil_div(s->row_length, strip);
    int64_t fitting = (max_ordered_bins(s->device, width) - spare / (width + 1) - 1) / strip;
    if (s->op.kind == NDMI_REDUCER_ANY || s->plan->far_table || fitting < 1 ||
        bins > ndmi_max(ndmi_product(items, MAX_LOADED_BINS_PER_ENTRY),
                        s->device->multiprocessors * BLOCK_BINS))
        return false;
    blocks = ndmi_min(
        blocks, ndmi_ceil_div(ndmi_max(items, bins / MAX_LOADED_BINS_PER_ENTRY), MIN_BLOCK_ITEMS));
    int64_t buckets =
        ndmi_max(ndmi_min(blocks / strips, keys.count), ndmi_ceil_div(2 * keys.count, fitting));
    buckets = ndmi_min(buckets, NDMI_SPLIT_QUEUES);
    /* Where the table is much of the traffic, a bucket has whole sectors of it. */
    params->grain = strip > 1 || bins * BUSY_ROW_ENTRIES < items ? 0 : SECTOR_GRAIN;
    int64_t bucket_keys = ndmi_ceil_div(keys.count, buckets << params->grain) << params->grain;
    if (bucket_keys > fitting || !ndmi_make_calculator32(&params->entries, &entries) ||
        !ndmi_make_calculator32(&params->row, &s->row))
        return false;
    params->dst = s->operands.dst + keys.origin;
    params->src = s->operands.src;
    params->key_bytes = keys.count > 1 ? keys.unit : 0;
    params->index = s->operands.index;
    params->op = s->op;
    params->first_key = (int32_t)keys.first;
    params->key_step = table_extent(s) > 1 ? (int32_t)keys.step : 0;
    params->keys = (int32_t)keys.count;
    params->buckets = ndmi_divisor_of(buckets);
    params->bucket_keys = (int32_t)bucket_keys;
    params->strip = ndmi_divisor_of(strip);
    return true;
}

static void add_bins_launch(ndmi_selection *s, int kernel, int64_t spare)
{
    ndmi_bucket_params *params = &s->route->buckets;
    ndmi_launch *launch =
        ndmi_add_launch(s->route, kernel, params,
                        params->buckets.value * ndmi_ceil_div(s->row_length, params->strip.value));
    launch->threads = NDMI_SPLIT_THREADS;
    launch->shared_bytes =
        (int32_t)(spare + NDMI_BINS_BYTES(accumulator_width(&s->op),
                                          (int64_t)params->bucket_keys * params->strip.value));
    start_early(launch, s->device);
    s->route->leaves_report_open = false;
}

bool ndmi_select_filter_bins(ndmi_selection *s)
{
    ndmi_bucket_params *params = &s->route->buckets;
    int64_t list_bytes = (s->entry_count + 1) * (int64_t)sizeof *params->listed;
    if (s->entry_count > MAX_FILTERED_ENTRIES ||
        s->entry_count * s->row_length > MAX_SMALL_SCATTER ||
        !is_on(s->device, NDMI_CUDA_FILTER_BINS) ||
        !cut_table(params, s, s->device->multiprocessors, list_bytes))
        return false;
    params->tiles = NDMI_FILTER_TILES;
    params->tile = (int32_t)ndmi_round_up(ndmi_ceil_div(s->entry_count, params->tiles), NDMI_WARP);
    params->listed = params->runs = NULL;
    add_bins_launch(s, NDMI_CUDA_FILTER_BINS, list_bytes);
    return true;
}

bool ndmi_select_bucket_bins(ndmi_selection *s)
{
    ndmi_bucket_params *params = &s->route->buckets;
    bool is_narrow = s->row_length <= MAX_ATOMIC_ROW / accumulator_width(&s->op);
    if ((!is_narrow &&
         (s->entry_count * s->row_length > MAX_BINNED_ROWS || s->entry_count < MIN_BLOCK_ITEMS)) ||
        !is_on(s->device, NDMI_CUDA_BUCKET_BINS) ||
        !cut_table(params, s, resident_splits(s->device), 0))
        return false;
    int64_t tile = ndmi_ceil_div(s->entry_count, s->device->multiprocessors);
    params->tile = (int32_t)ndmi_min(ndmi_round_up(tile, NDMI_SPLIT_THREADS), NDMI_SPLIT_CHUNK);
    params->tiles = (int32_t)ndmi_ceil_div(s->entry_count, params->tile);
    params->listed = (void *)ndmi_reserve(s, s->entry_count * (int64_t)sizeof *params->listed);
    params->runs = (void *)ndmi_reserve(s, (int64_t)sizeof *params->runs * params->tiles *
                                               params->buckets.value);
    s->route->partitions = true;
    ndmi_add_launch(s->route, NDMI_CUDA_PARTITION, params, params->tiles)->threads =
        NDMI_SPLIT_THREADS;
    add_bins_launch(s, NDMI_CUDA_BUCKET_BINS, 0);
    return true;
}
