/* Decides which indexed moves go in panels, and along which axes. */
#include "backends/cuda/panel_shape.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"

enum {
    LEAST_ITEMS = 1 << 15,     /* with fewer, the launch is the cost */
    LEAST_FEW_ITEMS = 1 << 18, /* for the calls of decoding, which feel each byte of a job */
    /* Elements of a turning panel. The smaller one suits loads that are scattered. */
    LARGE_AREA = 8192,
    SMALL_AREA = 2048,
    LONGEST_SCATTERED_AXIS = 256 << 10, /* bytes */
    MOSTLY_DUPLICATES = 8,              /* picks for a target */
    LEAST_WHOLE_ROW = 12,               /* bytes; shorter rows fill little of a sector either way */
    /* Bytes of a row that repay going down the panels, which stores its parts far apart in time. */
    LEAST_CUT_ROW = 16 << 10,
    LEAST_CUT_TURNED_ROW = 4 << 10,
    LONGEST_PREFETCHED_RUN = 255, /* bytes; longer ones fill most of their sectors */
    SHORT_SIDE = 3,               /* elements */
    /* For a gather in strips. */
    LEAST_LANES = 128,
    LEAST_CACHED_LANES = 512,
    LONG_STRIP = 4096, /* elements of the indexed axis */
    LEAST_STRIP_PICKS = 16
};

/* Whether a multiprocessor's cache would serve a strip's loads, but not those of all lanes. */
static bool strip_stays_near(const panelling *p, int64_t picks)
{
    int64_t extent = p->hop->index.rule.extent;
    return extent * p->width <= NDMI_SHORT_AXIS && 2 * picks >= extent &&
           p->live_bytes > NDMI_NEAR_TABLE && (p->width == 1 || !has_gaps(p));
}

/* The same for the card's cache. A skewed index has that service anyway, and only pays for the
 * strips; so they must promise more if the axis is long or the stores are costly. */
static bool strip_stays_cached(const panelling *p, int64_t lanes, int64_t picks)
{
    int64_t extent = p->hop->index.rule.extent, uses = picks * NDMI_SECTOR / (extent * p->width);
    int64_t cost = p->width * (has_gaps(p) ? 2 : 1);
    return beyond_cache(p) && lanes >= LEAST_CACHED_LANES &&
           (extent < LONG_STRIP ? uses >= 1 && cost <= 8 : uses >= 2 && cost <= 4);
}

/* A gather along a slow axis goes through many picks with one strip of lanes, if the index lies
 * along that as well. */
static bool shape_strips(ndmi_panel_job *job, panelling *p)
{
    int64_t lanes = 0;
    int axis = ndmi_find_picks(p, &lanes);
    if (axis < 0 || lanes < LEAST_LANES || !ndmi_shares_sectors(p, axis_at(p, STORES, 0)))
        return false;
    int64_t picks = p->loop->axis[axis].extent;
    job->hop.index.read_once = beyond_cache(p);
    return picks >= LEAST_STRIP_PICKS &&
           (strip_stays_near(p, picks) || strip_stays_cached(p, lanes, picks)) &&
           ndmi_shape_straight(job, p, axis, WARP);
}

/* No axis has loads that share sectors. But a read's picks may name each sector of a dense indexed
 * axis several times, and then the loads go along them. */
static bool shape_along_picks(ndmi_panel_job *job, panelling *p)
{
    int64_t lanes = 0, step = ndmi_abs(p->hop->table_stride);
    int axis = ndmi_find_picks(p, &lanes), *order = p->order[LOADS], place = 0;
    if (axis < 0 || lanes == 1 || axis_at(p, STORES, 0)->extent <= WARP || step >= NDMI_SECTOR)
        return false;
    /* Memory hands out more than a sector at a time, so there sparser picks share as well. */
    int64_t shared_bytes = beyond_cache(p) ? NDMI_CUDA_LINE : NDMI_SECTOR;
    if (p->loop->axis[axis].extent * shared_bytes < 2 * p->hop->index.rule.extent * step)
        return false;
    if (!beyond_cache(p) && p->width > 2 &&
        p->hop->index.rule.extent * step > 2 * (int64_t)NDMI_SHORT_AXIS)
        return false; /* one panel's picks would share too few sectors */
    while (order[place] != axis)
        place++;
    for (; place > 0; place--)
        order[place] = order[place - 1];
    order[0] = axis;
    job->down_first = beyond_cache(p);
    return ndmi_shape_turning(job, p, 1, SMALL_AREA, WARP);
}

/* With gaps, a row of three is too short for a read to gain from its panel. */
static bool shape_as_stored(ndmi_panel_job *job, panelling *p)
{
    return ndmi_shape_straight(job, p, -1, NDMI_PANEL_THREADS) &&
           (p->size[STORES] > SHORT_SIDE || p->hop->writes_table || p->width == 1 || !has_gaps(p));
}

/* Whether a move that follows memory on both sides would be bound by its arithmetic. */
static bool is_instruction_bound(const panelling *p)
{
    const ndmi_axis *first = axis_at(p, STORES, 0), *second = axis_at(p, STORES, 1);
    int64_t run = first->extent * p->width;
    if (has_gaps(p))
        return p->hop->writes_table ||
               (p->width <= 2 && ndmi_abs(first->stride[NDMI_DST]) < NDMI_SECTOR / 2);
    if (!p->hop->writes_table && p->width > 2 && run < NDMI_CUDA_LINE &&
        ndmi_abs(second->stride[NDMI_DST]) > run)
        return false;
    if (p->width != 8)
        return p->width < 8;
    return first->stride[NDMI_INDEX] != 0 ||
           ndmi_cuda_count_index_values(p->loop) >= 4 * p->hop->index.rule.extent;
}

/* Loads and stores follow memory along the same axis. Long rows that are read several times go in
 * strips, so that only the first read misses the cache. */
static bool shape_following_memory(ndmi_panel_job *job, panelling *p)
{
    const ndmi_axis *first = axis_at(p, STORES, 0);
    job->down_first = !p->hop->writes_table && beyond_cache(p) && !has_gaps(p) &&
                      first->stride[NDMI_INDEX] == 0 &&
                      first->extent * ndmi_abs(first->stride[NDMI_SRC]) >= LEAST_CUT_ROW &&
                      ndmi_cuda_count_index_values(p->loop) >= p->hop->index.rule.extent;
    return (job->down_first || is_instruction_bound(p)) && shape_as_stored(job, p);
}

/* In a write of single elements along a long axis, a panel would leave more sectors half filled
 * than the cache can hold. That does not matter if most picks have been dropped as duplicates. */
static bool scatters_elements(const panelling *p)
{
    const ndmi_hop *hop = p->hop;
    const ndmi_axis *first = axis_at(p, STORES, 0);
    return hop->writes_table && first->stride[NDMI_INDEX] != 0 &&
           first->extent < MOSTLY_DUPLICATES * hop->index.rule.extent &&
           hop->index.rule.extent * ndmi_abs(hop->table_stride) > LONGEST_SCATTERED_AXIS;
}

/* A turning panel gives each axis to one side. If loads and stores both start along the same short
 * row, the side without it would fill only parts of its sectors. */
static bool would_split_rows(const panelling *p)
{
    const ndmi_axis *first = axis_at(p, STORES, 0);
    return first == axis_at(p, LOADS, 0) && first->stride[NDMI_INDEX] == 0 &&
           first->extent * p->width >= LEAST_WHOLE_ROW;
}

/* A read's stores with gaps are its cost, if the cache serves its loads whatever is done. */
static bool gaps_are_the_cost(const panelling *p, int missed)
{
    if (p->hop->writes_table || !has_gaps(p))
        return false;
    int place = 0;
    while (missed >= 0 && p->order[STORES][place] != p->order[LOADS][missed])
        place++;
    return !ndmi_cuda_loses_sectors(p->hop, &p->by_stores, place, p->cache_bytes);
}

/* Whether a warp that follows a read's stores loads from few cache lines as it is. The wider the
 * elements, the more lines cost less than a turn. */
static bool loads_from_few_lines(const panelling *p)
{
    int64_t lanes = 0, extent = p->hop->index.rule.extent;
    if (ndmi_find_picks(p, &lanes) < 0)
        return false;
    return (lanes == 1 && extent <= 8 * p->width) ||
           (!beyond_cache(p) && extent * ndmi_abs(p->hop->table_stride) < NDMI_SHORT_AXIS &&
            ndmi_abs(axis_at(p, STORES, 0)->stride[NDMI_SRC]) < NDMI_CUDA_LINE);
}

/* If the index is transposed within a few hundred elements, one block's cache joins its parts. */
static bool shape_gather(ndmi_panel_job *job, panelling *p, int missed)
{
    job->down_first = !p->hop->writes_table && beyond_cache(p);
    if (missed < 0)
        return shape_strips(job, p);
    return ndmi_shape_turning(job, p, missed + 1, SMALL_AREA, 2 * (int64_t)WARP) &&
           (p->size[LOADS] > SHORT_SIDE || p->size[STORES] >= LONGEST_EDGE / 2);
}

/* Loads share sectors along an axis that is not the stores' first. Where a read does not turn,
 * narrow elements still save instructions in a panel. */
static bool shape_transposed(ndmi_panel_job *job, panelling *p, int missed)
{
    bool reads = !p->hop->writes_table, narrow = p->width <= 2;
    if (gaps_are_the_cost(p, missed))
        return narrow && shape_as_stored(job, p);
    if (reads && (missed < 0 || loads_from_few_lines(p)))
        return (narrow || ndmi_cuda_dense_run(p->hop, p->loop) >= NDMI_CUDA_LINE) &&
               shape_as_stored(job, p);
    if (missed < 0 || !ndmi_shape_turning(job, p, missed + 1, LARGE_AREA, narrow ? 128 : 64))
        return ndmi_shape_straight(job, p, p->order[LOADS][ndmi_max(missed, 0)],
                                   NDMI_PANEL_THREADS);
    if (reads && p->size[STORES] <= SHORT_SIDE)
        return narrow && shape_as_stored(job, p);
    if (reads && would_split_rows(p))
        return false;
    job->down_first = reads && beyond_cache(p) &&
                      axis_at(p, STORES, 0)->extent * p->width >= LEAST_CUT_TURNED_ROW;
    return true;
}

/* Shapes the panels, and sets the job's fields that say of what kind they are. */
static bool choose_shape(ndmi_panel_job *job, panelling *p)
{
    int missed = ndmi_find_missed_sharing(p);
    job->threads = NDMI_PANEL_THREADS;
    job->down_first = false;
    if (scatters_elements(p))
        return false;
    if (p->per_element)
        return shape_gather(job, p, missed);
    if (missed < 0 && ndmi_shares_sectors(p, axis_at(p, STORES, 0)))
        return shape_following_memory(job, p);
    if (!ndmi_shares_sectors(p, axis_at(p, LOADS, 0)))
        return shape_along_picks(job, p);
    return shape_transposed(job, p, missed);
}

/* Fetching a sector that stores will not fill starts its merge early. */
static bool gains_from_prefetching(const ndmi_panel_job *job, const panelling *p)
{
    if (p->hop->writes_table || has_gaps(p))
        return !p->hop->writes_table && p->width <= 2;
    return !p->per_element && !job->pitch && ndmi_cuda_has_ragged_runs(p->hop, p->loop) &&
           ndmi_cuda_dense_run(p->hop, p->loop) <= LONGEST_PREFETCHED_RUN;
}

static bool offsets_fit(const ndmi_hop *hop, const ndmi_layout *loop)
{
    int64_t extent = hop->index.rule.extent;
    for (int role = 0; role < NDMI_ROLES; role++) {
        bool is_table = role == (hop->writes_table ? NDMI_DST : NDMI_SRC);
        int64_t span = is_table ? (extent - 1) * ndmi_abs(hop->table_stride) : 0;
        for (int k = 0; k < loop->rank; k++)
            span += (loop->axis[k].extent - 1) * ndmi_abs(loop->axis[k].stride[role]);
        if (span > INT32_MAX)
            return false;
    }
    return extent > 0 && extent <= INT32_MAX;
}

static bool could_take_panels(const ndmi_hop *hop, const ndmi_layout *loop)
{
    int64_t count = ndmi_layout_count(loop);
    return count > (hop->index.few_values ? LEAST_FEW_ITEMS : LEAST_ITEMS) && count <= INT32_MAX &&
           hop->cast.from == hop->cast.to && loop->rank > 1 && loop->rank <= NDMI_COMPACT_AXES &&
           offsets_fit(hop, loop);
}

bool ndmi_cuda_plan_panels(ndmi_panel_job *job, const ndmi_hop *hop, const ndmi_layout *loop,
                           int64_t cache_bytes)
{
    if (!could_take_panels(hop, loop))
        return false;
    panelling p;
    ndmi_start_panelling(&p, hop, loop, cache_bytes);
    job->hop = *hop;
    if (!choose_shape(job, &p))
        return false;
    job->hop.prefetches = gains_from_prefetching(job, &p);
    return ndmi_describe_sides(job, &p);
}
