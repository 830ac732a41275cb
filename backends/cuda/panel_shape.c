/* Shares out a loop's axes between a panel's two sides, and sizes those. */
#include "backends/cuda/panel_shape.h"
#include "backends/cuda/tile_plan.h"

enum {
    LARGEST_TURNED = 16 << 10, /* bytes */
    /* A smaller side of a straight panel would not repay the listing of the other. */
    LEAST_WIDTH = 3,
    LEAST_DEPTH = 6
};

static void take(panelling *p, int side, int axis)
{
    if (!p->taken[axis])
        ndmi_layout_push(&p->side[side], p->loop->axis[axis]);
    p->taken[axis] = true;
}

static void start_over(panelling *p)
{
    p->side[STORES].rank = p->side[LOADS].rank = 0;
    for (int k = 0; k < p->loop->rank; k++)
        p->taken[k] = false;
}

/* The size of even parts of `count`, up to `most`. Whole warps keep the parts aligned. */
static int64_t even_part(int64_t count, int64_t most)
{
    int64_t part = ndmi_ceil_div(count, ndmi_ceil_div(count, most));
    return part == count ? part : ndmi_min(ndmi_round_up(part, WARP), most);
}

/* Lengthens the shorter side's run, until each meets an axis of the other. */
static void grow_runs(panelling *p, int next[2], int64_t enough)
{
    for (;;) {
        int side = -1;
        int64_t shortest = enough;
        for (int each = STORES; each <= LOADS; each++) {
            int64_t run = ndmi_layout_count(&p->side[each]);
            if (run < shortest && next[each] < p->loop->rank &&
                !p->taken[p->order[each][next[each]]]) {
                side = each;
                shortest = run;
            }
        }
        if (side < 0)
            return;
        take(p, side, p->order[side][next[side]++]);
    }
}

/* Rows an odd number of banks apart, or of elements if those are wider. */
static int32_t pitch_for(int64_t elements, int64_t width)
{
    int64_t unit = ndmi_max(width, 4);
    return (int32_t)((ndmi_ceil_div(elements * width, unit) | 1) * unit);
}

bool ndmi_shape_turning(ndmi_panel_job *job, panelling *p, int loaded, int64_t area, int64_t edge)
{
    int next[] = {0, loaded};
    area = ndmi_min(area, LARGEST_TURNED / p->width);
    start_over(p);
    for (int k = 0; k < loaded; k++)
        take(p, LOADS, p->order[LOADS][k]);
    while (p->taken[p->order[STORES][next[STORES]]])
        next[STORES]++;
    take(p, STORES, p->order[STORES][next[STORES]++]);
    grow_runs(p, next, 4 * edge);
    int64_t run[] = {ndmi_layout_count(&p->side[STORES]), ndmi_layout_count(&p->side[LOADS])};
    for (int k = 0; k < p->loop->rank; k++)
        take(p, LOADS, p->order[LOADS][k]);
    p->size[STORES] =
        even_part(run[STORES], ndmi_min(ndmi_max(edge, area / run[LOADS]), LONGEST_EDGE));
    int64_t most = ndmi_min(area / p->size[STORES], LONGEST_EDGE);
    p->size[LOADS] =
        run[LOADS] <= most ? most / run[LOADS] * run[LOADS] : even_part(run[LOADS], most);
    p->size[LOADS] = ndmi_min(p->size[LOADS], ndmi_layout_count(&p->side[LOADS]));
    job->pitch = pitch_for(p->size[STORES], p->width);
    return p->per_element || run[LOADS] >= NDMI_LEAST_TURNED_RUN;
}

bool ndmi_shape_straight(ndmi_panel_job *job, panelling *p, int first, int64_t edge)
{
    const int *order = p->order[STORES];
    start_over(p);
    take(p, STORES, order[0]);
    for (int k = 1; k + 1 < p->loop->rank && order[k] != first; k++) {
        int64_t run = ndmi_layout_count(&p->side[STORES]);
        if (!p->per_element && (run >= WARP || run * axis_at(p, STORES, k)->extent > edge))
            break;
        take(p, STORES, order[k]);
    }
    if (first >= 0)
        take(p, LOADS, first);
    for (int k = 0; k < p->loop->rank; k++)
        take(p, LOADS, order[k]);
    p->size[STORES] = even_part(ndmi_layout_count(&p->side[STORES]), edge);
    int64_t lines = NDMI_PANEL_THREADS / p->size[STORES];
    int64_t depth = ndmi_layout_count(&p->side[LOADS]);
    int64_t for_a_thread = p->width <= 2 || p->per_element ? 16 : 8;
    p->size[LOADS] = ndmi_round_up(ndmi_min(ndmi_min(lines * for_a_thread, LONGEST_EDGE), depth),
                                   lines * NDMI_PANEL_BATCH(p->width, p->per_element));
    job->pitch = 0;
    job->threads = (int32_t)(lines * p->size[STORES]);
    return p->size[STORES] >= LEAST_WIDTH && depth >= LEAST_DEPTH;
}

bool ndmi_describe_sides(ndmi_panel_job *job, panelling *p)
{
    int64_t panels[2];
    bool indexed[2];
    for (int side = STORES; side <= LOADS; side++) {
        indexed[side] = ndmi_layout_stride_bits(&p->side[side], NDMI_INDEX, 0) != 0;
        ndmi_layout_merge(&p->side[side]);
        if (!ndmi_cuda_compact_nest(&job->side[side], &p->side[side]))
            return false;
        job->size[side] = ndmi_divisor_of(p->size[side]);
        panels[side] = ndmi_ceil_div(job->side[side].count, p->size[side]);
    }
    job->panels = ndmi_divisor_of(panels[job->down_first]);
    job->blocks = (int32_t)(panels[STORES] * panels[LOADS]);
    job->indexed_side = indexed[STORES] && indexed[LOADS] ? NDMI_BOTH_SIDES : indexed[LOADS];
    return job->indexed_side != NDMI_BOTH_SIDES ||
           (p->per_element && !job->hop.index.few_values && !job->hop.writes_table);
}
