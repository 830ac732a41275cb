/* Choosing kernels: from a plan and a description of a card to a route, which is a list of
 * launches. Nothing in this folder calls CUDA or follows a pointer of the plan, but for a fill's
 * value on the host. So the routes of any card can be tested anywhere. docs/gpu-copies.md and
 * docs/gpu-indexing.md describe them. */
#ifndef NDMI_CUDA_ROUTE_H
#define NDMI_CUDA_ROUTE_H

#include "kernels/cuda/common/kernel_list.h"
#include "kernels/cuda/copy/register_transpose.h"
#include "kernels/cuda/copy/tile.h"
#include "kernels/cuda/fused/params.h"
#include "kernels/cuda/gather/params.h"
#include "kernels/cuda/inspect/params.h"
#include "kernels/cuda/scaled/params.h"
#include "kernels/cuda/scatter/params.h"
#include "src/plan/fused.h"
#include "src/plan/packing.h"
#include "src/plan/scaled.h"

typedef struct ndmi_device {
    int64_t multiprocessors;
    int64_t shared_bytes; /* that a block can ask for */
    int64_t cache_bytes;  /* L2 */
    int64_t memory_bytes;
    bool starts_early;    /* a launch may have may_start_early */
    uint64_t kernels_off; /* bit k: take another route than through kernel k */
} ndmi_device;

enum { NDMI_MAX_LAUNCHES = 6 };

/* Launches point into the route, so it cannot be copied. It is too large to zero for each call. */
typedef struct ndmi_route {
    int count;
    ndmi_launch launch[NDMI_MAX_LAUNCHES];

    /* Before the first launch, scratch must start with `zeroed_bytes` of 0. A sort needs CUB's own
     * scratch as well. */
    int64_t scratch_bytes, zeroed_bytes;
    bool sorts, partitions;
    bool leaves_report_open; /* many threads report a bad index, and none knows that it is the last
                              */

    /* The parameters of the kernels before the main one, of that, and of one more. */
    union {
        ndmi_window_params window;
        ndmi_elements_params cast_value;
        ndmi_check_params check;
        ndmi_last_writer_params last_writers;
        struct {
            ndmi_keys_params keys;
            ndmi_sort_params sort;
        };
    };
    union {
        ndmi_dense_params dense;
        ndmi_rows_params rows;
        ndmi_elements_params elements;
        ndmi_fill_params fill;
        ndmi_batch_params batch;
        ndmi_tile_params tiles;
        ndmi_transpose_params transpose;
        ndmi_gather_params gather;
        ndmi_gather32_params gather32;
        ndmi_gather_tile_params gather_tiled;
        ndmi_gather_shared_params gather_shared;
        ndmi_assign_small_params assign_small;
        ndmi_reduce_small_params reduce_small;
        ndmi_boxes box_bins;
        ndmi_bucket_params buckets;
        ndmi_histogram_params histogram;
        ndmi_atomic_params atomics;
        ndmi_segmented_params segmented;
        ndmi_fused_params fused;
        ndmi_nonzero_params nonzero;
        ndmi_cuda_dot_params dot;
        ndmi_scaled_params scaled;
        ndmi_inspect_params inspect[2];
    };
    union {
        ndmi_merge_params merge;
        ndmi_fused_params unnamed_rows;
    };
} ndmi_route;

/* Remembers the tiles of some recent copies, which changes no route. `free` releases it. */
typedef struct ndmi_tile_memo ndmi_tile_memo;
ndmi_tile_memo *ndmi_new_tile_memo(void);

/* These two set no error message. They give NDM_ERR_UNSUPPORTED if a grid cannot hold the work, and
 * NDM_ERR_MEMORY if the card cannot hold the scratch. `log` is where a bad index is to go. */

/* May rewrite the plan's layout. Only a window needs a log. */
ndm_status ndmi_select_copy(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device,
                            const ndmi_fault_log *log, ndmi_tile_memo *memo);

/* A route that needs scratch can run only if the plan had it. Nothing else depends on that. */
ndm_status ndmi_select_index(ndmi_route *route, const ndmi_index_plan *plan,
                             const ndmi_device *device, const ndmi_fault_log *log);

/* With NULL scratch, this only gives the route's scratch_bytes. */
ndm_status ndmi_select_nonzero(ndmi_route *route, const ndmi_nonzero_plan *plan, char *scratch);

ndm_status ndmi_select_dot(ndmi_route *route, const ndmi_dot_plan *plan, const ndmi_fault_log *log);

/* May rewrite the plan. */
ndm_status ndmi_select_inspection(ndmi_route *route, ndmi_inspection_plan *plan,
                                  const ndmi_device *device);

/* Cuts the plan until each part fits a launch, and calls start(argument, route) for each. */
ndm_status ndmi_select_scaled(ndmi_route *route, ndmi_scale_plan *plan, const ndmi_device *device,
                              ndm_status (*start)(void *, const ndmi_route *), void *argument);

/* Whether that takes this plan of NDMI_QUANTIZE. */
bool ndmi_team_holds_block(const ndmi_scale_plan *plan);

/* Empties a route. */
void ndmi_start_route(ndmi_route *route);

/* Adds a small copy to a route that is empty, or is a batch of fewer than NDMI_BATCH_BOXES. False
 * if the copy is worth a launch of its own. */
bool ndmi_add_to_batch(ndmi_route *route, ndmi_copy_plan *plan, const ndmi_device *device);

ndmi_packing_limits ndmi_packing_limits_of(const ndmi_device *device);

#endif
