/* Chooses the extents of a tile and of its slices, and lays out their buffers. */
#include "kernels/cpu/copy/tile_plan.h"

enum {
    LONG_RUN = 1024,       /* bytes; memory is no faster in longer runs */
    MIN_TILE = 8 << 10,    /* bytes; pays for the work that each tile costs */
    SLICE_BYTES = 8 << 10, /* stays in the first-level cache beside all that passes through it */
    CLASHING_PITCH = 256   /* rows this far apart crowd into few sets of the cache */
};

static int64_t src_stride(const ndmi_tile_shape *t, int axis)
{
    return t->layout->axis[axis].stride[NDMI_SRC];
}

static int64_t count_cells(const ndmi_tile_shape *t, const int64_t *piece)
{
    int64_t cells = 1;
    for (int axis = 0; axis < t->layout->rank; axis++)
        cells *= piece[axis];
    return cells;
}

/* Broadcast axes come last in the source's order: they lengthen no run. */
static void order_axes(ndmi_tile_shape *t)
{
    for (int axis = 0; axis < t->layout->rank; axis++) {
        uint64_t key = (uint64_t)ndmi_abs(src_stride(t, axis)) - 1;
        int place = axis, *order = t->order[NDMI_SRC];
        for (; place > 0 && (uint64_t)ndmi_abs(src_stride(t, order[place - 1])) - 1 > key; place--)
            order[place] = order[place - 1];
        order[place] = t->order[NDMI_DST][axis] = axis;
    }
}

/* The cells in one side's run. `frontier` is the axis that would lengthen it, or -1. */
static int64_t run_length(const ndmi_tile_shape *t, const int64_t *piece, int side, int *frontier)
{
    int64_t cells = 1;
    for (int k = 0; k < t->layout->rank; k++) {
        *frontier = t->order[side][k];
        cells *= piece[*frontier];
        if (piece[*frontier] < t->layout->axis[*frontier].extent)
            return cells;
    }
    *frontier = -1;
    return cells;
}

/* Doubles an axis's piece, or takes all of the axis rather than leave a sliver. */
static bool grow(ndmi_tile_shape *t, int axis, int64_t most_cells)
{
    int64_t *piece = t->piece[NDMI_DST];
    if (axis < 0)
        return false;
    int64_t extent = t->layout->axis[axis].extent, others = count_cells(t, piece) / piece[axis];
    int64_t room = ndmi_min(most_cells / others, NDMI_LONGEST_TABLE);
    int64_t grown = extent <= ndmi_min(room, 3 * piece[axis]) ? extent : 2 * piece[axis];
    if (grown > room)
        return false;
    piece[axis] = grown;
    return true;
}

/* Makes an axis's pieces about equal, as far as they stay whole cache lines. */
static void even_out(ndmi_tile_shape *t, int axis)
{
    int64_t extent = t->layout->axis[axis].extent, *piece = &t->piece[NDMI_DST][axis];
    int64_t even = ndmi_ceil_div(extent, ndmi_ceil_div(extent, *piece));
    for (int side = NDMI_DST; side <= NDMI_SRC; side++) {
        int64_t stride = t->layout->axis[axis].stride[side];
        if (ndmi_abs(stride) < NDMI_CACHE_LINE)
            even = ndmi_round_up(even, NDMI_CACHE_LINE /
                                           ndmi_alignment((uint64_t)stride, NDMI_CACHE_LINE));
    }
    *piece = ndmi_min(*piece, even);
}

/* Lengthens the shorter of the two runs for as long as that helps and fits. */
static void choose_tile(ndmi_tile_shape *t, int64_t most_cells)
{
    int64_t *piece = t->piece[NDMI_DST];
    for (int axis = 0; axis < t->layout->rank; axis++)
        piece[axis] = 1;
    for (bool grew = true; grew;) {
        int frontier[2] = {-1, -1};
        int64_t run[2];
        for (int side = NDMI_DST; side <= NDMI_SRC; side++)
            run[side] = run_length(t, piece, side, &frontier[side]) * t->side_width[side];
        int shorter = run[NDMI_SRC] <= run[NDMI_DST] ? NDMI_SRC : NDMI_DST;
        bool small = count_cells(t, piece) * t->width < MIN_TILE;
        grew = ((small || run[shorter] < LONG_RUN) && grow(t, frontier[shorter], most_cells)) ||
               ((small || run[!shorter] < LONG_RUN) && grow(t, frontier[!shorter], most_cells));
    }
    for (int axis = 0; axis < t->layout->rank; axis++)
        if (piece[axis] > 1 && piece[axis] < t->layout->axis[axis].extent)
            even_out(t, axis);
}

/* Divides the axes that only the destination's run needs, from its far end. */
static void choose_slice(ndmi_tile_shape *t)
{
    const int64_t *tile = t->piece[NDMI_DST];
    int64_t *piece = t->piece[NDMI_SRC], slices = 1;
    bool in_source_run[NDM_MAX_RANK] = {0};
    int frontier = -1;
    run_length(t, tile, NDMI_SRC, &frontier);
    for (int k = 0; k < t->layout->rank && (k == 0 || t->order[NDMI_SRC][k - 1] != frontier); k++)
        in_source_run[t->order[NDMI_SRC][k]] = true;

    for (int axis = t->layout->rank - 1; axis >= 0; axis--) {
        int64_t inner = t->width, bytes = count_cells(t, piece) * t->width, chosen = 1;
        for (int k = 0; k < axis; k++)
            inner *= piece[k];
        for (int64_t parts = 2; !in_source_run[axis] && bytes / chosen > SLICE_BYTES &&
                                parts <= tile[axis] && parts * slices <= NDMI_TILE_SLICES;
             parts++) {
            int64_t run = inner * tile[axis] / parts;
            if (tile[axis] % parts == 0 &&
                (run % NDMI_CACHE_LINE == 0 || run >= (int64_t)2 * NDMI_CACHE_LINE))
                chosen = parts;
        }
        piece[axis] /= chosen;
        slices *= chosen;
    }
}

/* A buffer is dense in its side's order, but for a gap after each run where runs would clash. */
static void lay_out_buffer(ndmi_tile_shape *t, int side, bool padded)
{
    int frontier = -1;
    int64_t pitch = t->width;
    run_length(t, t->piece[side], side, &frontier);
    for (int k = 0; k < t->layout->rank; k++) {
        int axis = t->order[side][k];
        bool repeats = side == NDMI_SRC && src_stride(t, axis) == 0;
        t->pitch[side][axis] = repeats ? 0 : pitch;
        pitch *= repeats ? 1 : t->piece[side][axis];
        if (axis == frontier && padded && pitch % CLASHING_PITCH == 0)
            pitch += NDMI_CACHE_LINE;
    }
}

void ndmi_shape_tile(ndmi_tile_shape *t, int64_t most_cells, bool padded)
{
    order_axes(t);
    choose_tile(t, most_cells);
    for (int axis = 0; axis < t->layout->rank; axis++)
        t->piece[NDMI_SRC][axis] = t->piece[NDMI_DST][axis];
    if (padded)
        choose_slice(t);
    lay_out_buffer(t, NDMI_DST, padded);
    lay_out_buffer(t, NDMI_SRC, padded);
    t->in_origin = 0;
    for (int axis = 0; axis < t->layout->rank; axis++) {
        if (!ndmi_is_turned(t, axis))
            continue;
        t->in_origin += (t->piece[NDMI_SRC][axis] - 1) * t->pitch[NDMI_SRC][axis];
        t->pitch[NDMI_SRC][axis] *= -1;
    }
}
