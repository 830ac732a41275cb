/* What the routes of comparisons and digests share. */
#ifndef NDMI_CUDA_SELECT_INSPECT_H
#define NDMI_CUDA_SELECT_INSPECT_H

#include "backends/cuda/select/select.h"

static inline void set_tiles(ndmi_inspect_params *params, int64_t rows, int64_t columns,
                             int64_t down)
{
    params->tile_rows = ndmi_divisor_of(rows);
    params->tile_columns = ndmi_divisor_of(columns);
    params->tiles_down = ndmi_divisor_of(ndmi_min(down, INT32_MAX));
}

/* For narrow units in a transposed array that fill tiles of runs, gives the axis that leads down
 * them, and otherwise 0. It may swap a comparison's arrays, so that `b` is the interleaved one. */
int ndmi_find_runs(ndmi_inspect_params *params, ndmi_layout *layout);

/* With `has_ends`, the launch before this one takes the last leaf that starts in each line. */
void ndmi_add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                   bool has_ends, const ndmi_device *device);

#endif
