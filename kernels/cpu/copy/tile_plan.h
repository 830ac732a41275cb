/* What the files that plan tiles share. */
#ifndef NDMI_CPU_TILE_PLAN_H
#define NDMI_CPU_TILE_PLAN_H

#include "kernels/cpu/copy/tile.h"
#include "src/core/arith.h"

/* The most rows, columns or matrices, and the most cells of a slice that is shuffled one by one. */
enum { NDMI_LONGEST_TABLE = 2048, NDMI_MAX_LISTED = NDMI_TILE_OFFSETS - 3 };

/* Roles DST and SRC index what differs by side. */
typedef struct ndmi_tile_shape {
    const ndmi_layout *layout;
    int width;                      /* of a cell in the buffers */
    int64_t side_width[2];          /* in the operands */
    int order[2][NDM_MAX_RANK];     /* each side's axes, fastest first */
    int64_t piece[2][NDM_MAX_RANK]; /* the extents of a tile (DST), and of a slice (SRC) */
    int64_t pitch[2][NDM_MAX_RANK]; /* the buffers' strides */
    int64_t in_origin;              /* of a slice's first cell in its buffer */
} ndmi_tile_shape;

/* A whole axis that runs backwards in the source is loaded forwards, and turned by the shuffle. */
static inline bool ndmi_is_turned(const ndmi_tile_shape *t, int axis)
{
    return t->layout->axis[axis].stride[NDMI_SRC] < 0 &&
           t->piece[NDMI_SRC][axis] == t->layout->axis[axis].extent;
}

/* Fills in what follows `side_width`. Without padding, each buffer is dense. */
void ndmi_shape_tile(ndmi_tile_shape *t, int64_t most_cells, bool padded);

/* Tries to see a slice as matrices whose rows are contiguous in one buffer, and whose columns are
 * in the other. */
bool ndmi_shuffle_as_matrices(ndmi_tile_params *params, const ndmi_tile_shape *t);

/* The last resort: one column, with an offset for each cell. It needs a shape without padding. */
void ndmi_shuffle_as_list(ndmi_tile_params *params, const ndmi_tile_shape *t);

#endif
