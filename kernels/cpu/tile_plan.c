/* Chooses a tile's shape, lays out its two buffers, and makes the tables that shuffle one into the
 * other. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/copy.h"
#include "src/arith.h"

enum {
    LONG_RUN = 1024,                     /* bytes; memory is no faster in longer runs */
    LEAST_TILE = 8 << 10,                /* bytes; pays for the work that each tile costs */
    LONGEST_TABLE = 2048,                /* for rows, columns or matrices */
    MOST_LISTED = NDMI_TILE_OFFSETS - 3, /* cells of a tile that is shuffled one by one */
    CLASHING_PITCH = 256                 /* rows this far apart crowd into few sets of the cache */
};

/* Roles DST and SRC index what differs by side. */
typedef struct tile {
    const ndmi_layout *layout;
    int width;                      /* of a cell in the buffers */
    int64_t side_width[2];          /* in the operands */
    int order[2][NDM_MAX_RANK];     /* each side's axes, fastest first */
    int64_t piece[NDM_MAX_RANK];    /* the tile's extents */
    int64_t cells;                  /* their product */
    int64_t pitch[2][NDM_MAX_RANK]; /* the buffers' strides */
    int64_t in_origin;              /* of the tile's first cell in the source's buffer */
} tile;

static int64_t src_stride(const tile *t, int axis)
{
    return t->layout->axis[axis].stride[NDMI_SRC];
}

static bool is_whole(const tile *t, int axis)
{
    return t->piece[axis] == t->layout->axis[axis].extent;
}

/* Broadcast axes come last in the source's order: they lengthen no run. */
static void order_axes(tile *t)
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
static int64_t run_length(const tile *t, int side, int *frontier)
{
    int64_t cells = 1;
    for (int k = 0; k < t->layout->rank; k++) {
        *frontier = t->order[side][k];
        cells *= t->piece[*frontier];
        if (!is_whole(t, *frontier))
            return cells;
    }
    *frontier = -1;
    return cells;
}

/* Doubles an axis's piece, or takes all of the axis rather than leave a sliver. */
static bool grow(tile *t, int axis, int64_t most_cells)
{
    if (axis < 0)
        return false;
    int64_t extent = t->layout->axis[axis].extent, others = t->cells / t->piece[axis];
    int64_t room = ndmi_min(most_cells / others, LONGEST_TABLE), piece = 2 * t->piece[axis];
    if (extent <= ndmi_min(room, 3 * t->piece[axis]))
        piece = extent;
    if (piece > room)
        return false;
    t->piece[axis] = piece;
    t->cells = others * piece;
    return true;
}

/* Makes an axis's pieces about equal, as far as they stay whole cache lines. */
static void even_out(tile *t, int axis)
{
    int64_t extent = t->layout->axis[axis].extent, piece = t->piece[axis];
    int64_t even = ndmi_ceil_div(extent, ndmi_ceil_div(extent, piece));
    for (int side = NDMI_DST; side <= NDMI_SRC; side++) {
        uint64_t stride = (uint64_t)t->layout->axis[axis].stride[side];
        if (ndmi_abs((int64_t)stride) < NDMI_CACHE_LINE)
            even = ndmi_round_up(even, NDMI_CACHE_LINE / ndmi_alignment(stride, NDMI_CACHE_LINE));
    }
    t->piece[axis] = ndmi_min(piece, even);
}

/* Lengthens the shorter of the two runs for as long as that helps and fits. */
static void choose_pieces(tile *t, int64_t most_cells)
{
    t->cells = 1;
    for (int axis = 0; axis < t->layout->rank; axis++)
        t->piece[axis] = 1;
    for (bool grew = true; grew;) {
        int frontier[2] = {-1, -1};
        int64_t run[2];
        for (int side = NDMI_DST; side <= NDMI_SRC; side++)
            run[side] = run_length(t, side, &frontier[side]) * t->side_width[side];
        int shorter = run[NDMI_SRC] <= run[NDMI_DST] ? NDMI_SRC : NDMI_DST;
        bool small = t->cells * t->width < LEAST_TILE;
        grew = ((small || run[shorter] < LONG_RUN) && grow(t, frontier[shorter], most_cells)) ||
               ((small || run[!shorter] < LONG_RUN) && grow(t, frontier[!shorter], most_cells));
    }
    for (int axis = 0; axis < t->layout->rank; axis++)
        if (t->piece[axis] > 1 && !is_whole(t, axis))
            even_out(t, axis);
}

/* A whole axis that runs backwards in the source is loaded forwards, and turned by the shuffle. */
static bool is_turned(const tile *t, int axis)
{
    return src_stride(t, axis) < 0 && is_whole(t, axis);
}

/* A buffer is dense in its side's order, but for a gap after each run where runs would clash. */
static void lay_out_buffer(tile *t, int side, bool may_pad)
{
    int frontier = -1;
    int64_t pitch = t->width;
    run_length(t, side, &frontier);
    for (int k = 0; k < t->layout->rank; k++) {
        int axis = t->order[side][k];
        bool repeats = side == NDMI_SRC && src_stride(t, axis) == 0;
        t->pitch[side][axis] = repeats ? 0 : pitch;
        pitch *= repeats ? 1 : t->piece[axis];
        if (axis == frontier && may_pad && pitch % CLASHING_PITCH == 0)
            pitch += NDMI_CACHE_LINE;
    }
}

static void lay_out_buffers(tile *t, bool may_pad_output)
{
    lay_out_buffer(t, NDMI_DST, may_pad_output);
    lay_out_buffer(t, NDMI_SRC, true);
    t->in_origin = 0;
    for (int axis = 0; axis < t->layout->rank; axis++) {
        if (!is_turned(t, axis))
            continue;
        t->in_origin += (t->piece[axis] - 1) * t->pitch[NDMI_SRC][axis];
        t->pitch[NDMI_SRC][axis] *= -1;
    }
}

/* The axes that make a matrix's rows, its columns, or the list of matrices. */
typedef struct group {
    int axes[NDMI_TILE_RANK], rank;
    int64_t count;
} group;

static void join(group *g, const tile *t, int axis, bool *taken)
{
    g->axes[g->rank++] = axis;
    g->count *= t->piece[axis];
    taken[axis] = true;
}

/* Adds the free axis that continues the group in one side's buffer, if there is one. */
static bool extend(group *g, const tile *t, int side, bool *taken)
{
    for (int axis = 0; axis < t->layout->rank; axis++) {
        int64_t pitch = t->pitch[side][axis];
        if (!taken[axis] && t->piece[axis] > 1 && ndmi_abs(pitch) == g->count * t->width &&
            g->count * t->piece[axis] <= LONGEST_TABLE) {
            join(g, t, axis, taken);
            return true;
        }
    }
    return false;
}

/* Lists a group's offsets in one buffer. A turned axis among the columns is walked from its end,
 * so that they follow each other in the source's buffer. */
static int32_t *list_offsets(int32_t *table, const group *g, const tile *t, int side, bool columns)
{
    int64_t count = 1;
    table[0] = 0;
    for (int k = 0; k < g->rank; k++) {
        int64_t piece = t->piece[g->axes[k]], pitch = t->pitch[side][g->axes[k]];
        if (columns && is_turned(t, g->axes[k])) {
            for (int64_t at = 0; at < count; at++)
                table[at] += (int32_t)((piece - 1) * pitch);
            pitch = -pitch;
        }
        for (int64_t at = count; at < count * piece; at++)
            table[at] = table[at - count] + (int32_t)pitch;
        count *= piece;
    }
    return table + count;
}

static void make_tables(ndmi_tile_job *job, const tile *t, const group *rows, const group *columns,
                        const group *matrices)
{
    ndmi_shuffle *s = &job->shuffle;
    int32_t *in_row = job->offsets, *out_column = list_offsets(in_row, rows, t, NDMI_SRC, false);
    int32_t *in_matrix = list_offsets(out_column, columns, t, NDMI_DST, true);
    int32_t *out_matrix = list_offsets(in_matrix, matrices, t, NDMI_SRC, false);
    list_offsets(out_matrix, matrices, t, NDMI_DST, false);
    int64_t origin = t->in_origin;
    for (int k = 0; k < columns->rank; k++)
        if (is_turned(t, columns->axes[k]))
            origin += (t->piece[columns->axes[k]] - 1) * t->pitch[NDMI_SRC][columns->axes[k]];
    for (int64_t m = 0; m < matrices->count; m++)
        in_matrix[m] += (int32_t)origin;
    *s = (ndmi_shuffle){.width = t->width,
                        .rows = (int)rows->count,
                        .columns = (int)columns->count,
                        .matrices = (int)matrices->count,
                        .in_row = in_row,
                        .out_column = out_column,
                        .in_matrix = in_matrix,
                        .out_matrix = out_matrix};
}

static group the_rest(const tile *t, bool *taken)
{
    group rest = {.count = 1};
    for (int axis = 0; axis < t->layout->rank; axis++)
        if (!taken[axis] && t->piece[axis] > 1)
            join(&rest, t, axis, taken);
    return rest;
}

/* Whether a table of `count` offsets interleaves `strands` cells at a time, enough for vectors. */
static bool has_strands(const int32_t *table, int count, int strands, int width)
{
    bool regular = strands > 1 && strands <= NDMI_MOST_STRANDS &&
                   strands * width < NDMI_BLOCK_BYTES && count * width >= 4 * NDMI_BLOCK_BYTES;
    for (int k = 1; regular && k < count; k++)
        regular = table[k] - table[k - 1] == strands * width;
    return regular;
}

/* Tries to see the tile as matrices whose rows are contiguous in one buffer, and whose columns are
 * in the other. */
static bool shuffle_matrices(ndmi_tile_job *job, const tile *t)
{
    bool taken[NDM_MAX_RANK] = {0};
    group rows = {.count = 1}, columns = {.count = 1};
    while (rows.count <= columns.count
               ? extend(&rows, t, NDMI_DST, taken) || extend(&columns, t, NDMI_SRC, taken)
               : extend(&columns, t, NDMI_SRC, taken) || extend(&rows, t, NDMI_DST, taken))
        continue;
    group matrices = the_rest(t, taken);
    if (rows.count == 1 || matrices.count > LONGEST_TABLE)
        return false;
    make_tables(job, t, &rows, &columns, &matrices);

    ndmi_shuffle *s = &job->shuffle;
    if (t->width >= NDMI_BLOCK_BYTES || (t->width & (t->width - 1)) || s->columns == 1)
        return s->rows >= NDMI_BLOCK_BYTES / 2;
    if (has_strands(s->in_row, s->rows, s->columns, t->width))
        s->method = NDMI_SPLIT;
    else if (has_strands(s->out_column, s->columns, s->rows, t->width))
        s->method = NDMI_WEAVE;
    else if (s->rows * t->width >= NDMI_BLOCK_BYTES)
        s->method = NDMI_BY_BLOCK;
    return s->method != NDMI_BY_CELL;
}

/* The last resort: one column, with an offset for each cell. */
static void shuffle_listed_cells(ndmi_tile_job *job, const tile *t)
{
    bool taken[NDM_MAX_RANK] = {0};
    const group all = the_rest(t, taken), none = {.count = 1};
    make_tables(job, t, &all, &none, &none);
}

static void plan_grid(ndmi_tile_job *job, const tile *t, int *cut_of_axis)
{
    int cuts = 0;
    job->grid.rank = 0;
    for (int k = 0; k < t->layout->rank; k++) {
        ndmi_axis axis = t->layout->axis[k];
        cut_of_axis[k] = -1;
        if (is_whole(t, k))
            continue;
        if (t->piece[k] > 1) {
            job->cut_extent[cuts] = axis.extent;
            axis.stride[NDMI_INDEX + cuts] = t->piece[k];
            cut_of_axis[k] = cuts++;
        }
        axis.extent = ndmi_ceil_div(axis.extent, t->piece[k]);
        axis.stride[NDMI_DST] *= t->piece[k];
        axis.stride[NDMI_SRC] *= t->piece[k];
        ndmi_layout_push(&job->grid, axis);
    }
    ndmi_layout_sort(&job->grid, NDMI_SRC);
    ndmi_layout_merge(&job->grid);
}

static void plan_side(ndmi_tile_side *way, const tile *t, int side, const int *cut_of_axis)
{
    way->layout.rank = 0;
    way->dst_origin = way->src_origin = 0;
    way->place_of_cut[0] = way->place_of_cut[1] = -1;
    for (int k = 0; k < t->layout->rank; k++) {
        int own = t->order[side][k];
        ndmi_axis axis = {.extent = t->piece[own]};
        axis.stride[side] = t->layout->axis[own].stride[side];
        axis.stride[!side] = ndmi_abs(t->pitch[side][own]);
        if (axis.extent == 1 || axis.stride[side] == 0)
            continue;
        if (side == NDMI_SRC && is_turned(t, own)) {
            way->src_origin += (axis.extent - 1) * axis.stride[side];
            axis.stride[side] *= -1;
        }
        if (cut_of_axis[own] >= 0)
            way->place_of_cut[cut_of_axis[own]] = way->layout.rank;
        ndmi_layout_push(&way->layout, axis);
    }
}

void ndmi_cpu_plan_tiles(ndmi_tile_job *job)
{
    const ndmi_mover *mover = &job->copy.mover;
    tile t;
    t.layout = &job->copy.plan->layout;
    t.side_width[NDMI_DST] = mover->dst_width;
    t.side_width[NDMI_SRC] = mover->src_width;
    t.width = (int)ndmi_min(mover->src_width, mover->dst_width);
    order_axes(&t);
    choose_pieces(&t, 64 * 1024 / t.width);
    lay_out_buffers(&t, true);
    if (!shuffle_matrices(job, &t)) {
        choose_pieces(&t, ndmi_min(MOST_LISTED, NDMI_TILE_BYTES / t.width));
        lay_out_buffers(&t, false);
        shuffle_listed_cells(job, &t);
    }

    int cut_of_axis[NDM_MAX_RANK];
    plan_grid(job, &t, cut_of_axis);
    plan_side(&job->load, &t, NDMI_SRC, cut_of_axis);
    plan_side(&job->store, &t, NDMI_DST, cut_of_axis);

    /* The buffers hold the narrower dtype, so the cast is on the other's side. */
    ndmi_mover plain = {mover->simd, .elements = mover->elements, t.width, t.width};
    bool narrows = mover->dst_width < mover->src_width;
    job->load.mover = narrows ? *mover : plain;
    job->store.mover = narrows ? plain : *mover;
    job->streams = ndmi_should_stream(mover, &job->store.layout, job->copy.scale);
}
