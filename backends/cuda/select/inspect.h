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

static inline void set_calculator(ndmi_inspect_params *params, const ndmi_layout *layout)
{
    params->fits32 = ndmi_make_calculator32(&params->calc32, layout);
    if (!params->fits32)
        ndmi_make_index_calculator(&params->calc, layout);
}

/* For narrow units in a transposed array that fill tiles of runs, sets the params' `along` and
 * `down`, and gives the axis that leads down the runs. Otherwise it gives 0. It may swap a
 * comparison's arrays, so that `b` is the interleaved one, or `a` has the short lines. If a digest
 * has an `overhang`, it leaves the last leaf that starts in each line, or in each matrix of joined
 * rows, to the launch before it. */
int ndmi_find_runs(ndmi_inspect_params *params, ndmi_layout *layout, const ndmi_device *device);

void ndmi_add_runs(ndmi_route *route, ndmi_inspect_params *params, ndmi_layout *layout, int down,
                   const ndmi_device *device);

/* Returns whether slabs suit. Unless it may cut the runs, each must hold whole matrices. */
bool ndmi_add_slabs(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout,
                    bool may_cut_runs, const ndmi_device *device);

#endif
