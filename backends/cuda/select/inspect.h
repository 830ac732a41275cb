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

static inline void set_spans(ndmi_inspect_params *params, const ndmi_layout *layout)
{
    for (int role = NDMI_DST; role <= (params->b ? NDMI_SRC : NDMI_DST); role++) {
        params->begin[role] = role == NDMI_DST ? params->a : params->b;
        params->end[role] = params->begin[role] + params->unit;
        ndmi_layout_widen_span(layout, role, &params->begin[role], &params->end[role]);
    }
}

/* For narrow units in a transposed array that fill tiles of runs, sets the params' `along` and
 * `down`, and gives the axis that leads down the runs. Otherwise it gives 0. It may swap a
 * comparison's arrays, so that `b` is the interleaved one. */
int ndmi_find_runs(ndmi_inspect_params *params, ndmi_layout *layout, const ndmi_device *device);

/* Whether a digest of runs leaves the last leaf that starts in each line to the launch before it.
 */
static inline bool has_ends(const ndmi_inspect_params *params)
{
    return !params->b && params->along.extent * params->unit % NDMI_LEAF_BYTES;
}

void ndmi_add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                   const ndmi_device *device);

#endif
