/* Makes the tables that shuffle a slice into its place in the tile. */
#include "kernels/cpu/copy/tile_plan.h"

/* The axes that make a matrix's rows, its columns, or the list of matrices. */
typedef struct group {
    int axes[NDM_MAX_RANK], rank;
    int64_t count;
} group;

static void join(group *g, const ndmi_tile_shape *t, int axis, bool *taken)
{
    g->axes[g->rank++] = axis;
    g->count *= t->piece[NDMI_SRC][axis];
    taken[axis] = true;
}

/* Adds the free axis that continues the group in one side's buffer, if there is one. */
static bool extend(group *g, const ndmi_tile_shape *t, int side, bool *taken)
{
    for (int axis = 0; axis < t->layout->rank; axis++) {
        int64_t pitch = t->pitch[side][axis];
        if (!taken[axis] && t->piece[NDMI_SRC][axis] > 1 &&
            ndmi_abs(pitch) == g->count * t->width &&
            g->count * t->piece[NDMI_SRC][axis] <= NDMI_LONGEST_TABLE) {
            join(g, t, axis, taken);
            return true;
        }
    }
    return false;
}

/* Lists a group's offsets in one buffer. A turned axis among the columns is walked from its end,
 * so that they follow each other in the source's buffer. */
static int32_t *list_offsets(int32_t *table, const group *g, const ndmi_tile_shape *t, int side,
                             bool columns)
{
    int64_t count = 1;
    table[0] = 0;
    for (int k = 0; k < g->rank; k++) {
        int64_t piece = t->piece[NDMI_SRC][g->axes[k]], pitch = t->pitch[side][g->axes[k]];
        if (columns && ndmi_is_turned(t, g->axes[k])) {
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

static void make_tables(ndmi_tile_params *params, const ndmi_tile_shape *t, const group *rows,
                        const group *columns, const group *matrices)
{
    ndmi_shuffle *s = &params->shuffle;
    int32_t *in_row = params->offsets, *out_column = list_offsets(in_row, rows, t, NDMI_SRC, false);
    int32_t *in_matrix = list_offsets(out_column, columns, t, NDMI_DST, true);
    int32_t *out_matrix = list_offsets(in_matrix, matrices, t, NDMI_SRC, false);
    list_offsets(out_matrix, matrices, t, NDMI_DST, false);
    int64_t origin = t->in_origin;
    for (int k = 0; k < columns->rank; k++)
        if (ndmi_is_turned(t, columns->axes[k]))
            origin +=
                (t->piece[NDMI_SRC][columns->axes[k]] - 1) * t->pitch[NDMI_SRC][columns->axes[k]];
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

static group the_rest(const ndmi_tile_shape *t, bool *taken)
{
    group rest = {.count = 1};
    for (int axis = 0; axis < t->layout->rank; axis++)
        if (!taken[axis] && t->piece[NDMI_SRC][axis] > 1)
            join(&rest, t, axis, taken);
    return rest;
}

/* Whether a table of `count` offsets interleaves `channels` cells at a time, enough for vectors. */
static bool has_channels(const int32_t *table, int count, int channels, int width)
{
    bool regular = channels > 1 && channels <= NDMI_MAX_CHANNELS &&
                   channels * width < NDMI_BLOCK_BYTES && count * width >= 4 * NDMI_BLOCK_BYTES;
    for (int k = 1; regular && k < count; k++)
        regular = table[k] - table[k - 1] == channels * width;
    return regular;
}

bool ndmi_shuffle_as_matrices(ndmi_tile_params *params, const ndmi_tile_shape *t)
{
    bool taken[NDM_MAX_RANK] = {0};
    group rows = {.count = 1}, columns = {.count = 1};
    while (rows.count <= columns.count
               ? extend(&rows, t, NDMI_DST, taken) || extend(&columns, t, NDMI_SRC, taken)
               : extend(&columns, t, NDMI_SRC, taken) || extend(&rows, t, NDMI_DST, taken))
        continue;
    group matrices = the_rest(t, taken);
    if (rows.count == 1 || matrices.count > NDMI_LONGEST_TABLE)
        return false;
    make_tables(params, t, &rows, &columns, &matrices);

    ndmi_shuffle *s = &params->shuffle;
    if (t->width >= NDMI_BLOCK_BYTES || (t->width & (t->width - 1)) || s->columns == 1)
        return s->rows >= NDMI_BLOCK_BYTES / 2;
    if (has_channels(s->in_row, s->rows, s->columns, t->width))
        s->method = NDMI_DEINTERLEAVE;
    else if (has_channels(s->out_column, s->columns, s->rows, t->width))
        s->method = NDMI_INTERLEAVE;
    else if (s->rows * t->width >= NDMI_BLOCK_BYTES)
        s->method = NDMI_BY_BLOCK;
    return s->method != NDMI_BY_CELL;
}

void ndmi_shuffle_as_list(ndmi_tile_params *params, const ndmi_tile_shape *t)
{
    bool taken[NDM_MAX_RANK] = {0};
    const group all = the_rest(t, taken), none = {.count = 1};
    make_tables(params, t, &all, &none, &none);
}
