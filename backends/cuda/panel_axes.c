/* Puts a loop's axes in the orders that suit its stores and its loads. */
#include "backends/cuda/panel_shape.h"
#include "backends/cuda/tile_plan.h"

/* How far apart neighbouring threads' addresses lie, if they go along an axis. Picks spread a warp
 * over the indexed axis. Of a gather's loads, only those of the index can be put in order. */
static int64_t step_along(const panelling *p, int side, const ndmi_axis *axis)
{
    const ndmi_hop *hop = p->hop;
    if (side == LOADS && p->per_element)
        return ndmi_abs(axis->stride[NDMI_INDEX]);
    int64_t step = ndmi_abs(axis->stride[side == STORES ? NDMI_DST : NDMI_SRC]);
    if (axis->stride[NDMI_INDEX] == 0 || hop->writes_table != (side == STORES))
        return step;
    int64_t bytes = ndmi_abs(hop->table_stride) * hop->index.rule.extent;
    int64_t spread = ndmi_ceil_div(bytes, NDMI_SHORT_AXIS / NDMI_SECTOR);
    return step + ndmi_min(spread, NDMI_CUDA_LINE);
}

static void sort_axes(panelling *p, int side)
{
    int *order = p->order[side];
    for (int k = 0; k < p->loop->rank; k++) {
        int64_t step = step_along(p, side, &p->loop->axis[k]);
        int place = k;
        for (; place > 0 && step_along(p, side, axis_at(p, side, place - 1)) > step; place--)
            order[place] = order[place - 1];
        order[place] = k;
    }
}

bool ndmi_shares_sectors(const panelling *p, const ndmi_axis *axis)
{
    return step_along(p, LOADS, axis) < NDMI_SECTOR;
}

int ndmi_find_missed_sharing(const panelling *p)
{
    bool reached[NDMI_COMPACT_AXES] = {false};
    int64_t run = 1;
    for (int k = 0; k < p->loop->rank && run < WARP; run *= axis_at(p, STORES, k++)->extent)
        reached[p->order[STORES][k]] = true;
    run = 1;
    for (int k = 0; k < p->loop->rank && run < WARP && ndmi_shares_sectors(p, axis_at(p, LOADS, k));
         run *= axis_at(p, LOADS, k++)->extent)
        if (!reached[p->order[LOADS][k]])
            return k;
    return -1;
}

int ndmi_find_picks(const panelling *p, int64_t *lanes)
{
    *lanes = 1;
    for (int k = 0; k < p->loop->rank && !p->hop->writes_table; k++) {
        const ndmi_axis *axis = axis_at(p, STORES, k);
        if (axis->stride[NDMI_INDEX] != 0 && axis->stride[NDMI_SRC] == 0)
            return p->order[STORES][k];
        *lanes *= axis->extent;
    }
    return -1;
}

void ndmi_start_panelling(panelling *p, const ndmi_hop *hop, const ndmi_layout *loop,
                          int64_t cache_bytes)
{
    p->hop = hop;
    p->loop = loop;
    p->width = ndmi_width(hop->cast.to);
    p->per_element = true;
    for (int k = 0; k < loop->rank; k++)
        p->per_element &= loop->axis[k].stride[NDMI_INDEX] != 0;
    sort_axes(p, STORES);
    sort_axes(p, LOADS);
    p->by_stores.rank = 0;
    for (int k = 0; k < loop->rank; k++)
        ndmi_layout_push(&p->by_stores, *axis_at(p, STORES, k));
    p->cache_bytes = cache_bytes;
    p->live_bytes = ndmi_cuda_live_table_bytes(hop, &p->by_stores);
}
