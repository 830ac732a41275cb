/* Choosing a tile takes tens of microseconds, and programs repeat their layouts. */
#include "backends/cuda/select/copy_tile.h"

#include <stdlib.h>
#include <string.h>

enum { ENTRIES = 32 };

typedef struct entry {
    ndmi_copy_plan plan; /* its window pointer is stale, so `drift` keeps what matters of that */
    uint64_t drift[2];
    ndmi_tile_params params;
    int64_t cost;
} entry;

struct ndmi_tile_memo {
    int next; /* to be replaced */
    entry entries[ENTRIES];
};

ndmi_tile_memo *ndmi_new_tile_memo(void) { return calloc(1, sizeof(ndmi_tile_memo)); }

static bool are_alike(const entry *known, const ndmi_copy_plan *b)
{
    const ndmi_copy_plan *a = &known->plan;
    uintptr_t differing =
        ((uintptr_t)a->dst ^ (uintptr_t)b->dst) | ((uintptr_t)a->src ^ (uintptr_t)b->src);
    for (int role = NDMI_DST; role <= NDMI_SRC; role++)
        differing |= known->drift[role] ^ ndmi_base_bits(b, role, NULL);
    return a->layout.rank == b->layout.rank && a->cast.from == b->cast.from &&
           a->cast.to == b->cast.to && differing % NDMI_LINE == 0 &&
           memcmp(a->layout.axis, b->layout.axis, (size_t)a->layout.rank * sizeof(ndmi_axis)) == 0;
}

int64_t ndmi_recall_tiles(ndmi_tile_memo *memo, ndmi_tile_params *params,
                          const ndmi_copy_plan *plan, const ndmi_device *device)
{
    entry *known = memo->entries;
    while (known < memo->entries + ENTRIES && !are_alike(known, plan))
        known++;
    if (known == memo->entries + ENTRIES) {
        known = &memo->entries[memo->next];
        memo->next = (memo->next + 1) % ENTRIES;
        known->plan = *plan;
        for (int role = NDMI_DST; role <= NDMI_SRC; role++)
            known->drift[role] = ndmi_base_bits(plan, role, NULL);
        known->cost = ndmi_plan_tiles(&known->params, plan, device);
    }
    if (known->cost == 0)
        return 0;
    *params = known->params;
    params->dst = plan->dst;
    params->src = plan->src + (known->params.src - known->plan.src);
    params->cast = plan->cast;
    ndmi_plan_source_span(plan, &params->src_begin, &params->src_end);
    return known->cost;
}
