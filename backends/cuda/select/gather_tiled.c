/* Decides which gathers and scatters go in tiles, and shares out their axes between a tile's sides.
 * A tile transposes if loads and stores follow memory along different axes. Otherwise it is
 * straight, and only saves instructions. */
#include "backends/cuda/select/select.h"

/* A tile's sides, as the parameters number them. A straight tile's loads go along side 0 as well.
 */
enum { STORES, LOADS };

typedef struct tiling {
    const ndmi_selection *s;
    int rank;
    int64_t width;
    bool per_element;              /* the index moves along every axis */
    int order[2][NDMI_MAX_AXES32]; /* the loop's axes, by the rising steps of stores and of loads */

    /* The shape so far. */
    bool taken[NDMI_MAX_AXES32];
    ndmi_layout side[2];
    int64_t size[2], pitch, threads;
} tiling;

static const ndmi_axis *axis_at(const tiling *t, int side, int place)
{
    return &t->s->loop.axis[t->order[side][place]];
}

/* How far apart neighbouring threads' addresses lie, if they go along an axis. Entries spread a
 * warp over the indexed axis. If each element has an index, only the index's loads can be put in
 * order. */
static int64_t step_along(const tiling *t, int side, const ndmi_axis *axis)
{
    const ndmi_index_operands *operands = &t->s->operands;
    if (side == LOADS && t->per_element)
        return ndmi_abs(axis->stride[NDMI_INDEX]);
    int64_t step = ndmi_abs(axis->stride[side == STORES ? NDMI_DST : NDMI_SRC]);
    if (axis->stride[NDMI_INDEX] == 0 || operands->scatters != (side == STORES))
        return step;
    int64_t bytes = ndmi_abs(operands->table_stride) * table_extent(t->s);
    return step + ndmi_min(ndmi_ceil_div(bytes, SHORT_AXIS / NDMI_SECTOR), NDMI_LINE);
}

static bool loads_share_sectors(const tiling *t, const ndmi_axis *axis)
{
    return step_along(t, LOADS, axis) < NDMI_SECTOR;
}

static void sort_axes(tiling *t, int side)
{
    int *order = t->order[side];
    for (int k = 0; k < t->rank; k++) {
        int64_t step = step_along(t, side, &t->s->loop.axis[k]);
        int place = k;
        for (; place > 0 && step_along(t, side, axis_at(t, side, place - 1)) > step; place--)
            order[place] = order[place - 1];
        order[place] = k;
    }
}

/* The place in the loads' order of an axis along which they share sectors, but along which a warp
 * that stores does not move; or -1. */
static int find_missed_sharing(const tiling *t)
{
    bool reached[NDMI_MAX_AXES32] = {false};
    int64_t run = 1;
    for (int k = 0; k < t->rank && run < NDMI_WARP; run *= axis_at(t, STORES, k++)->extent)
        reached[t->order[STORES][k]] = true;
    run = 1;
    for (int k = 0; k < t->rank && run < NDMI_WARP && loads_share_sectors(t, axis_at(t, LOADS, k));
         run *= axis_at(t, LOADS, k++)->extent)
        if (!reached[t->order[LOADS][k]])
            return k;
    return -1;
}

static void take(tiling *t, int side, int axis)
{
    if (!t->taken[axis])
        ndmi_layout_push(&t->side[side], t->s->loop.axis[axis]);
    t->taken[axis] = true;
}

static void start_over(tiling *t)
{
    t->side[STORES].rank = t->side[LOADS].rank = 0;
    memset(t->taken, 0, sizeof t->taken);
}

/* The size of even parts of `count`, up to `most`. Whole warps keep the parts aligned. */
static int64_t even_part(int64_t count, int64_t most)
{
    int64_t part = ndmi_ceil_div(count, ndmi_ceil_div(count, most));
    return part == count ? part : ndmi_min(ndmi_round_up(part, NDMI_WARP), most);
}

/* Lengthens the shorter side's run, until each is long enough or meets an axis of the other. */
static void grow_runs(tiling *t, int next[2], int64_t enough)
{
    for (;;) {
        int side = -1;
        int64_t shortest = enough;
        for (int each = STORES; each <= LOADS; each++) {
            int64_t run = ndmi_layout_count(&t->side[each]);
            if (run < shortest && next[each] < t->rank && !t->taken[t->order[each][next[each]]]) {
                side = each;
                shortest = run;
            }
        }
        if (side < 0)
            return;
        take(t, side, t->order[side][next[side]++]);
    }
}

/* The loads' side starts with their axes up to the one at `missed`. False if their run is so short
 * that the cache joins its parts anyway. */
static bool shape_transposing(tiling *t, int missed)
{
    int next[] = {0, missed + 1};
    int64_t area = TRANSPOSING_TILE_BYTES / ndmi_max(t->width, 2);
    int64_t edge = (int64_t)TRANSPOSING_TILE_EDGE * (t->width <= 2 && !t->per_element ? 2 : 1);
    if (t->per_element)
        area = ndmi_min(area, SCATTERED_TILE_AREA);
    start_over(t);
    for (int k = 0; k <= missed; k++)
        take(t, LOADS, t->order[LOADS][k]);
    while (t->taken[t->order[STORES][next[STORES]]])
        next[STORES]++;
    take(t, STORES, t->order[STORES][next[STORES]++]);
    grow_runs(t, next, 4 * edge);
    int64_t run[] = {ndmi_layout_count(&t->side[STORES]), ndmi_layout_count(&t->side[LOADS])};
    for (int k = 0; k < t->rank; k++)
        take(t, LOADS, t->order[LOADS][k]);

    t->size[STORES] =
        even_part(run[STORES], ndmi_min(ndmi_max(edge, area / run[LOADS]), MAX_TILE_EDGE));
    int64_t most = ndmi_min(area / t->size[STORES], MAX_TILE_EDGE);
    t->size[LOADS] =
        run[LOADS] <= most ? most / run[LOADS] * run[LOADS] : even_part(run[LOADS], most);
    t->size[LOADS] = ndmi_min(t->size[LOADS], ndmi_layout_count(&t->side[LOADS]));
    /* Rows are an odd number of banks apart, or of elements if those are wider. */
    int64_t unit = ndmi_max(t->width, 4);
    t->pitch = (ndmi_ceil_div(t->size[STORES] * t->width, unit) | 1) * unit;
    t->threads = NDMI_THREADS;
    if (t->per_element)
        return t->size[LOADS] >= MIN_TILE_EDGE || t->size[STORES] >= MAX_TILE_EDGE / 2;
    return run[LOADS] > MIN_TILE_EDGE;
}

/* Side 1 starts with axis `first`, unless that is -1. False if a side is too short. */
static bool shape_straight(tiling *t, int first)
{
    const int *order = t->order[STORES];
    start_over(t);
    take(t, STORES, order[0]);
    for (int k = 1; k + 1 < t->rank && order[k] != first; k++) {
        int64_t run = ndmi_layout_count(&t->side[STORES]);
        if (run >= NDMI_WARP || run * axis_at(t, STORES, k)->extent > NDMI_THREADS)
            break;
        take(t, STORES, order[k]);
    }
    if (first >= 0)
        take(t, LOADS, first);
    for (int k = 0; k < t->rank; k++)
        take(t, LOADS, order[k]);

    t->size[STORES] = even_part(ndmi_layout_count(&t->side[STORES]), NDMI_THREADS);
    int64_t lines = NDMI_THREADS / t->size[STORES], depth = ndmi_layout_count(&t->side[LOADS]);
    int64_t for_a_thread = STRAIGHT_TILE_DEPTH / (t->width <= 2 ? 1 : 2);
    t->size[LOADS] = ndmi_round_up(ndmi_min(ndmi_min(lines * for_a_thread, MAX_TILE_EDGE), depth),
                                   lines * NDMI_TILE_BATCH(t->width, false));
    t->pitch = 0;
    t->threads = lines * t->size[STORES];
    return t->size[STORES] >= MIN_TILE_EDGE - 1 && depth > MIN_TILE_EDGE;
}

/* Whether a move that follows memory on both sides would be bound by its arithmetic. A gather's
 * stores with gaps wait on memory instead, unless they are narrow. */
static bool is_instruction_bound(const tiling *t)
{
    if (ndmi_abs(axis_at(t, STORES, 0)->stride[NDMI_DST]) > t->width)
        return t->s->operands.scatters || t->width <= 2;
    return t->width <= 8;
}

static bool choose_shape(tiling *t)
{
    bool scatters = t->s->operands.scatters;
    int missed = find_missed_sharing(t);
    if (t->per_element)
        return missed >= 0 && !scatters && !t->s->operands.index.few_values &&
               shape_transposing(t, missed);
    if (missed < 0 && loads_share_sectors(t, axis_at(t, STORES, 0)))
        return is_instruction_bound(t) && shape_straight(t, -1);
    if (!loads_share_sectors(t, axis_at(t, LOADS, 0)))
        return false;
    if (missed < 0)
        return shape_straight(t, scatters ? t->order[LOADS][0] : -1);
    if (!shape_transposing(t, missed))
        return shape_straight(t, t->order[LOADS][missed]);
    return scatters || t->size[STORES] >= MIN_TILE_EDGE || (t->width <= 2 && shape_straight(t, -1));
}

/* The bytes of a gather's table that are in use at one time: the indexed axis, by the axes that are
 * stored faster than the entries. */
static int64_t live_table_bytes(const tiling *t)
{
    int64_t elements = table_extent(t->s), nearest = ndmi_abs(t->s->operands.table_stride);
    for (int k = 0; k < t->rank && axis_at(t, STORES, k)->stride[NDMI_SRC]; k++) {
        elements = ndmi_product(elements, axis_at(t, STORES, k)->extent);
        nearest = ndmi_min(nearest, ndmi_abs(axis_at(t, STORES, k)->stride[NDMI_SRC]));
    }
    return ndmi_product(elements, ndmi_min(nearest, NDMI_SECTOR));
}

/* False if the kernel cannot take the shape. */
static bool describe_sides(ndmi_gather_tile_params *params, tiling *t)
{
    bool indexed[2];
    for (int side = STORES; side <= LOADS; side++) {
        indexed[side] = ndmi_layout_stride_bits(&t->side[side], NDMI_INDEX, 0) != 0;
        ndmi_layout_merge(&t->side[side]);
        if (!ndmi_make_calculator32(&params->side[side], &t->side[side]))
            return false;
        params->size[side] = ndmi_divisor_of(t->size[side]);
    }
    params->indexed_side = indexed[STORES] && indexed[LOADS] ? NDMI_BOTH_SIDES : indexed[LOADS];
    params->pitch = (int32_t)t->pitch;
    int64_t offset_bytes = t->per_element ? 12 : 8; /* a place on an edge has three ints, or two */
    params->data_at = (int32_t)ndmi_round_up((t->size[STORES] + t->size[LOADS]) * offset_bytes, 16);
    return params->indexed_side != NDMI_BOTH_SIDES || t->per_element;
}

static bool offsets_fit(const ndmi_selection *s)
{
    for (int role = 0; role < NDMI_ROLES; role++) {
        bool is_table = role == (s->operands.scatters ? NDMI_DST : NDMI_SRC);
        int64_t span = is_table ? (table_extent(s) - 1) * ndmi_abs(s->operands.table_stride) : 0;
        for (int k = 0; k < s->loop.rank; k++)
            span += (s->loop.axis[k].extent - 1) * ndmi_abs(s->loop.axis[k].stride[role]);
        if (span > INT32_MAX)
            return false;
    }
    return table_extent(s) > 0 && table_extent(s) <= INT32_MAX;
}

bool ndmi_select_tiled_move(ndmi_selection *s)
{
    const ndmi_index_operands *operands = &s->operands;
    int kernel = operands->scatters ? NDMI_CUDA_SCATTER_TILED : NDMI_CUDA_GATHER_TILED;
    int64_t count = ndmi_layout_count(&s->loop);
    /* An index with few values marks a latency-bound call, which feels each byte of parameters. */
    bool is_few = operands->index.few_values && operands->index.few_values <= NDMI_FEW_ENTRIES;
    if (count <= (is_few ? max_small_move(s->device) : MIN_TILED_MOVE) || count > INT32_MAX ||
        operands->cast.from != operands->cast.to || s->loop.rank == 1 ||
        s->loop.rank > NDMI_MAX_AXES32 || !offsets_fit(s) || !is_on(s->device, kernel))
        return false;
    tiling t = {s, s->loop.rank, ndmi_width(operands->cast.to), .per_element = true};
    for (int k = 0; k < t.rank; k++)
        t.per_element &= s->loop.axis[k].stride[NDMI_INDEX] != 0;
    sort_axes(&t, STORES);
    sort_axes(&t, LOADS);
    ndmi_gather_tile_params *params = &s->route->gather_tiled;
    if (!choose_shape(&t) || !describe_sides(params, &t))
        return false;

    /* If the table is beyond the cache, transposing blocks go down one column of tiles before the
     * next, so that each part of the table is fetched once. */
    params->operands = *operands;
    params->down_first =
        t.pitch && !operands->scatters && live_table_bytes(&t) > max_cached_table(s->device);
    int64_t tiles[] = {ndmi_ceil_div(params->side[STORES].count, t.size[STORES]),
                       ndmi_ceil_div(params->side[LOADS].count, t.size[LOADS])};
    params->tiles = ndmi_divisor_of(tiles[params->down_first]);
    ndmi_launch *launch = ndmi_add_launch(s->route, kernel, params, tiles[STORES] * tiles[LOADS]);
    launch->threads = (int32_t)t.threads;
    launch->shared_bytes = (int32_t)(params->data_at + t.pitch * t.size[LOADS]);
    start_early(launch, s->device);
    return true;
}
