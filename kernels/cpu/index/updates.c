/* Applies updates of narrow rows, as they come or through a stable partition by owner.
 *
 *     dst[row[e]] (op)= value[e]          as in 33 million f32 summed into a million */
#include "kernels/cpu/index/updates.h"

#include "kernels/cpu/common/prefetch.h"

void ndmi_apply_updates(const ndmi_row_table *table, const ndmi_coordinates *rows,
                        const char *values, int64_t value_step)
{
    ndmi_indexed_line line = table->line;
    line.coordinates = rows;
    line.end = rows->count;
    line.values = (char *)values;
    line.value_step = value_step;
    table->simd->move_indexed(&line);
    if (table->counts)
        table->simd->move_indexed(&(ndmi_indexed_line){.action = NDM_SUM,
                                                       .dtype = NDM_U32,
                                                       .width = sizeof(uint32_t),
                                                       .table = (char *)table->counts,
                                                       .values = (char *)&(uint32_t){1},
                                                       .table_stride = sizeof(uint32_t),
                                                       .coordinates = rows,
                                                       .end = rows->count});
}

void ndmi_cpu_apply_in_order(void *params, ndmi_share share)
{
    const ndmi_update_params *apply = params;
    ndmi_updates updates;
    for (int64_t done = share.begin; done < share.end; done += updates.rows.count) {
        apply->list(apply->source, &updates, apply->first + done,
                    (int)ndmi_min(share.end - done, NDMI_BATCH));
        ndmi_apply_updates(&apply->table, &updates.rows, updates.values, updates.value_step);
    }
}

enum { AS_LISTED, BY_OWNER };

/* A part's updates, twice over. Those that take no part go to an owner past the last. */
typedef struct part {
    int32_t *start; /* of each owner's updates */
    uint32_t *rows[2];
    char *values[2];
    uint32_t *tickets; /* as listed: an update's owner, and below that its rank with that owner */
} part;

enum { RANK_BITS = 16 };
_Static_assert(NDMI_LONGEST_PART < 1 << RANK_BITS, "a rank must fit its bits");

static int64_t start_bytes(const ndmi_update_params *params)
{
    return ndmi_round_up((params->owners + 2) * (int64_t)sizeof(int32_t), NDMI_CACHE_LINE);
}

int64_t ndmi_part_bytes(const ndmi_update_params *params)
{
    int64_t update_bytes = 3 * (int64_t)sizeof(uint32_t) + 2 * (int64_t)params->table.line.width;
    return ndmi_round_up(start_bytes(params) + params->part_length * update_bytes, NDMI_CACHE_LINE);
}

static part find_part(const ndmi_update_params *params, int64_t number)
{
    int64_t length = params->part_length;
    char *memory = params->parts + number * ndmi_part_bytes(params);
    uint32_t *rows = (void *)(memory + start_bytes(params));
    char *values = (char *)(rows + 3 * length);
    return (part){(void *)memory,
                  {rows, rows + length},
                  {values, values + length * params->table.line.width},
                  rows + 2 * length};
}

/* Runs of rows are dealt out by the golden ratio. An index that stays in one region for a round
 * then still occupies every owner, and no owner's rows crowd into a few sets of its cache. */
static void find_owners(uint32_t *restrict owner, uint32_t *restrict rows, const int64_t *at,
                        int count, const ndmi_update_params *params)
{
    uint16_t owners = (uint16_t)params->owners;
    int shift = params->shift;
    for (int k = 0; k < count; k++) {
        uint32_t row = (uint32_t)at[k], gap = (uint32_t)((int32_t)((uint64_t)at[k] >> 32) >> 31);
        uint16_t fraction = (uint16_t)((uint16_t)(row >> shift) * 0x9E37U);
        uint16_t own = (uint16_t)((uint32_t)fraction * owners >> 16);
        rows[k] = row;
        owner[k] = own + (gap & owners); /* a gap's low half is 0 */
    }
}

static void list_part(const ndmi_update_params *params, const part *p, int64_t first, int64_t count)
{
    int width = params->table.line.width, owners = params->owners;
    uint32_t next[NDM_MAX_THREADS + 1];
    ndmi_updates updates;
    for (int k = 0; k <= owners; k++)
        next[k] = (uint32_t)k << RANK_BITS;
    for (int64_t done = 0; done < count; done += updates.rows.count) {
        params->list(params->source, &updates, first + done,
                     (int)ndmi_min(count - done, NDMI_BATCH));
        int length = updates.rows.count;
        uint32_t *tickets = p->tickets + done;
        find_owners(tickets, p->rows[AS_LISTED] + done, updates.rows.at, length, params);
        for (int k = 0; k < length; k++)
            tickets[k] = next[tickets[k]]++;
        params->table.simd->move(p->values[AS_LISTED] + done * width, width, updates.values,
                                 updates.value_step, length, width);
    }
    p->start[0] = 0;
    for (int k = 0; k <= owners; k++)
        p->start[k + 1] = p->start[k] + (int32_t)(next[k] - ((uint32_t)k << RANK_BITS));
}

static void put_in_places(const ndmi_simd *simd, const ndmi_coordinates *places, void *to,
                          void *from, int width)
{
    simd->move_indexed(&(ndmi_indexed_line){.action = NDMI_SCATTER,
                                            .width = width,
                                            .table = to,
                                            .values = from,
                                            .table_stride = width,
                                            .value_step = width,
                                            .coordinates = places,
                                            .end = places->count});
}

static void sort_part(const ndmi_update_params *params, const part *p, int64_t count)
{
    const ndmi_simd *simd = params->table.simd;
    int width = params->table.line.width;
    int64_t place[NDMI_BATCH];
    ndmi_coordinates places = {place};
    for (int64_t done = 0; done < count; done += NDMI_BATCH) {
        const uint32_t *tickets = p->tickets + done;
        int length = places.count = (int)ndmi_min(count - done, NDMI_BATCH);
        for (int k = 0; k < length; k++)
            place[k] = p->start[tickets[k] >> RANK_BITS] + (int64_t)(tickets[k] % (1 << RANK_BITS));
        put_in_places(simd, &places, p->rows[BY_OWNER], p->rows[AS_LISTED] + done,
                      sizeof(uint32_t));
        put_in_places(simd, &places, p->values[BY_OWNER], p->values[AS_LISTED] + done * width,
                      width);
    }
}

void ndmi_cpu_partition(void *params, ndmi_share share)
{
    const ndmi_update_params *round = params;
    for (int64_t number = share.begin; number < share.end; number++) {
        int64_t first = round->first + number * round->part_length;
        int64_t count = ndmi_min(round->part_length, round->end - first);
        part p = find_part(round, number);
        list_part(round, &p, first, count);
        sort_part(round, &p, count);
    }
}

void ndmi_cpu_apply_owned(void *params, ndmi_share share)
{
    const ndmi_update_params *round = params;
    const ndmi_row_table *table = &round->table;
    const ndmi_index_rule rule = {table->rows, NDM_I32, NDM_INDEX_SKIP};
    int64_t width = table->line.width;
    int64_t buffer[NDMI_BATCH];
    ndmi_coordinates rows = {.buffer = buffer};
    for (int64_t number = 0; number * round->part_length < round->end - round->first; number++) {
        part p = find_part(round, number);
        int64_t end = p.start[share.end];
        for (int64_t done = p.start[share.begin]; done < end; done += rows.count) {
            table->simd->resolve(&rows, (const char *)(p.rows[BY_OWNER] + done), sizeof(uint32_t),
                                 (int)ndmi_min(end - done, NDMI_BATCH), &rule);
            ndmi_apply_updates(table, &rows, p.values[BY_OWNER] + done * width, width);
        }
    }
}
