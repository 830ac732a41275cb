/* Between a table and its totals.
 *
 *     total[i] = dst[i]                   as in 4096 bf16, widened to f32
 *     dst[i] = total[i] if i was named */
#include "kernels/cpu/index/totals.h"

#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/common/walk.h"

/* Any update to a NaN leaves the one with no payload. So a NaN starts with a payload, and is then
 * seen to change. Other totals that keep their bits would be stored as they were. */
static uint32_t marked(uint32_t bits) { return bits | (bits == F32_NAN); }

static void shorten_to_chunk(ndmi_walk *walk, const ndmi_totals_params *params)
{
    walk->length = ndmi_min(ndmi_min(walk->length, NDMI_LONGEST_BATCH),
                            NDMI_CHUNK_BYTES / params->fold.load.dst_width);
}

void ndmi_cpu_start_totals(void *params, ndmi_share share)
{
    const ndmi_totals_params *start = params;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &start->table, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        shorten_to_chunk(&walk, start);
        int64_t count = walk.length;
        char *totals = start->totals + walk.number * start->fold.load.dst_width;
        const char *dst = start->dst + walk.offset[NDMI_DST];
        if (start->counts) {
            ndmi_start_fold(&start->fold, totals, dst, walk.step[NDMI_DST], count);
            memset(start->counts + walk.number, 0, (size_t)count * sizeof *start->counts);
            continue;
        }
        int width = start->fold.load.src_width;
        char *old = start->old + walk.number * width;
        start->fold.load.simd->move(old, width, dst, walk.step[NDMI_DST], count, width);
        ndmi_start_fold(&start->fold, totals, old, width, count);
        for (int64_t k = 0; k < count; k++)
            store_bits(totals + 4 * k, 4, marked((uint32_t)load_bits(totals + 4 * k, 4)));
    }
}

/* Gives a coordinate of 0 to each cell whose mark is not 0, and none to the others. */
static void take_marked(ndmi_coordinates *named, const uint32_t *marks, int count)
{
    uint32_t gaps = 0;
    for (int k = 0; k < count; k++) {
        named->buffer[k] = (int64_t)((uint64_t)(marks[k] == 0) << 63);
        gaps |= marks[k] == 0;
    }
    named->at = named->buffer;
    named->count = count;
    named->has_gaps = gaps;
}

static void store_line(const ndmi_totals_params *params, const ndmi_walk *walk)
{
    const ndmi_fold *fold = &params->fold;
    int count = (int)walk->length, width = fold->store.src_width;
    int64_t step = walk->step[NDMI_DST];
    char *totals = params->totals + walk->number * width;
    char *dst = params->dst + walk->offset[NDMI_DST];
    uint32_t changes[NDMI_LONGEST_BATCH];
    const uint32_t *marks = params->counts ? params->counts + walk->number : changes;
    if (!params->counts) {
        int old_width = fold->load.src_width;
        ndmi_start_fold(fold, (char *)changes, params->old + walk->number * old_width, old_width,
                        count);
        for (int64_t k = 0; k < count; k++)
            changes[k] = marked(changes[k]) ^ (uint32_t)load_bits(totals + 4 * k, 4);
    }
    for (int64_t k = 0; fold->averages && k < count; k++)
        ndmi_average(fold, totals + k * width, 1, marks[k]);

    int64_t buffer[NDMI_LONGEST_BATCH];
    ndmi_coordinates named = {.buffer = buffer};
    take_marked(&named, marks, count);
    if (!named.has_gaps) {
        ndmi_finish_fold(fold, dst, step, totals, count);
        return;
    }
    ndmi_chunk results;
    ndmi_finish_fold(fold, results.bytes, fold->store.dst_width, totals, count);
    fold->store.simd->move_indexed(&(ndmi_indexed_line){.action = NDMI_SCATTER,
                                                        .width = fold->store.dst_width,
                                                        .table = dst,
                                                        .values = results.bytes,
                                                        .slice_step = step,
                                                        .value_step = fold->store.dst_width,
                                                        .coordinates = &named,
                                                        .end = count});
}

void ndmi_cpu_store_totals(void *params, ndmi_share share)
{
    const ndmi_totals_params *store = params;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &store->table, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        shorten_to_chunk(&walk, store);
        store_line(store, &walk);
    }
}

/* The exponent lies in a scalar's last four bytes. */
NDMI_INLINE bool is_finite_line(const char *data, int64_t step, int64_t count, int32_t dtype)
{
    uint32_t exponent = dtype == NDM_F32 ? F32_INFINITY : (uint32_t)(F64_INFINITY >> 32), found = 0;
    for (int64_t k = 0; k < count; k++)
        found |= ((uint32_t)load_bits(data + k * step + ndmi_width(dtype) - 4, 4) & exponent) ==
                 exponent;
    return !found;
}

void ndmi_cpu_check_finite(void *params, ndmi_share share)
{
    ndmi_finite_params *check = params;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, &check->table, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        const char *data = check->data + walk.offset[NDMI_DST];
        int64_t step = walk.step[NDMI_DST];
        if (!(check->dtype == NDM_F32 && step == 4
                  ? is_finite_line(data, 4, walk.length, NDM_F32)
                  : is_finite_line(data, step, walk.length, check->dtype))) {
            check->all_finite = false;
            return;
        }
    }
}
