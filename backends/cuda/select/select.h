/* What the files that choose routes share. */
#ifndef NDMI_CUDA_SELECT_H
#define NDMI_CUDA_SELECT_H

#include "backends/cuda/select/tuning.h"
#include "src/core/arith.h"

/* ---- Building a route ---- */

static inline bool is_on(const ndmi_device *device, int kernel)
{
    return !(device->kernels_off >> kernel & 1);
}

/* Appends a launch of NDMI_THREADS for each block, which the caller may adjust. */
ndmi_launch *ndmi_add_launch(ndmi_route *route, int kernel, void *params, int64_t blocks);

/* The same with enough blocks for each thread to take `unroll` items. */
ndmi_launch *ndmi_add_item_launch(ndmi_route *route, int kernel, void *params, int64_t items,
                                  int unroll);

/* For a kernel that calls await_earlier_work. */
static inline void start_early(ndmi_launch *launch, const ndmi_device *device)
{
    launch->may_start_early = device->starts_early;
}

/* NDM_ERR_UNSUPPORTED if a launch has too many blocks. */
ndm_status ndmi_check_grids(const ndmi_route *route);

ndmi_divisor ndmi_divisor_of(int64_t value);

/* The layout has up to NDMI_CUDA_MAX_AXES. */
void ndmi_make_copy_calculator(ndmi_copy_calculator *calc, const ndmi_layout *layout);
void ndmi_make_index_calculator(ndmi_index_calculator *calc, const ndmi_layout *layout);

/* False if the layout does not fit. */
bool ndmi_make_short_calculator(ndmi_short_calculator *calc, const ndmi_layout *layout);
bool ndmi_make_calculator32(ndmi_calculator32 *calc, const ndmi_layout *layout);

/* Appends a slower axis, unless one box spans it. False if the boxes are then too many. */
bool ndmi_grid_add(ndmi_grid *grid, const ndmi_axis *axis, int64_t step, int64_t last_start);

/* ---- Indexed operations ---- */

/* A plan on its way to a route. */
typedef struct ndmi_selection {
    ndmi_route *route;
    const ndmi_device *device;
    const ndmi_index_plan *plan;
    ndmi_index_operands operands;
    ndmi_layout loop; /* the plan's, which steps may restate */

    /* Only for a scatter. */
    ndmi_reduction op;
    bool order_is_free; /* of a reduction: it cannot show, or the caller allows any */
    ndmi_layout entries, row;
    int64_t entry_count, row_length;
} ndmi_selection;

static inline int64_t table_extent(const ndmi_selection *s)
{
    return s->operands.index.rule.extent;
}

static inline bool table_fits32(const ndmi_selection *s)
{
    return table_extent(s) <= INT32_MAX && ndmi_abs(s->operands.table_stride) <= INT32_MAX;
}

/* Reserves the next bytes of scratch. Gives NULL if the plan has none yet. */
char *ndmi_reserve(ndmi_selection *s, int64_t bytes);

/* Reserves zeroed counters at the start of scratch, of which the first becomes the index's any_bad.
 */
uint32_t *ndmi_reserve_counters(ndmi_selection *s);

/* Checks the index ahead of a kernel that writes as it reads it, unless none can be bad and there
 * is no scratch to fill with `pattern`. Gives the verdicts. */
const uint8_t *ndmi_check_first(ndmi_selection *s, char *filled, int64_t bytes, uint64_t pattern);

/* For a kernel that reads its inputs while the launch before it, if there is one, checks them. */
static inline void overlap_check(ndmi_launch *launch, const ndmi_selection *s)
{
    launch->may_start_early = s->device->starts_early && launch > s->route->launch;
}

/* Numbers the entries in order, `step` apart, in the loop's NDMI_INDEX strides. */
void ndmi_number_entries(ndmi_layout *loop, int64_t step);

/* Describes the entries' keys, and restates their NDMI_DST strides in those. */
ndmi_numbering ndmi_make_keys(ndmi_keys *keys, ndmi_selection *s);

/* Each of these adds launches to the route. Those that give a bool add none if it is false. */

/* For a gather, and for a scatter whose entries name different rows or may race. */
void ndmi_select_move(ndmi_selection *s);
bool ndmi_select_tiled_move(ndmi_selection *s);

bool ndmi_select_shared_gather(ndmi_selection *s);
ndm_status ndmi_select_scatter(ndmi_selection *s);
bool ndmi_select_small_assignment(ndmi_selection *s);
bool ndmi_select_small_reduction(ndmi_selection *s);
bool ndmi_select_box_bins(ndmi_selection *s);
bool ndmi_select_filter_bins(ndmi_selection *s);
bool ndmi_select_bucket_bins(ndmi_selection *s);
bool ndmi_select_histogram(ndmi_selection *s);
bool ndmi_select_atomics(ndmi_selection *s);
void ndmi_select_sorted(ndmi_selection *s);

ndm_status ndmi_select_fused(ndmi_selection *s, const ndmi_fault_log *log);

/* For s->entry_count entries whose keys route->last_writers describes. Its slots are zeroed, so
 * only the counters may have been reserved before. */
void ndmi_add_last_writers(ndmi_selection *s);

/* Reserves scratch for a list that has its sizes, and fills in route->sort but for its bits. */
void ndmi_reserve_sort(ndmi_selection *s, ndmi_segments *segments);

/* Adds nothing unless the move has offsets, and at most an order to resolve. */
bool ndmi_select_stream(ndmi_selection *s);

ndmi_reduction ndmi_reduction_of(ndmi_cast cast, int32_t reduction);
ndmi_totals ndmi_totals_of(const ndmi_reduction *op);

/* Whether the kernels for its dtypes' widths serve a reduction. */
static inline bool has_typed_reducer(const ndmi_reduction *op)
{
    return op->kind < NDMI_REDUCER_CAST_WORDS;
}

static inline bool order_cannot_show(const ndmi_reduction *op)
{
    return !ndmi_is_float(op->cast.to) || op->reduction == NDM_MIN || op->reduction == NDM_MAX;
}

static inline int32_t accumulator_width(const ndmi_reduction *op)
{
    return op->widths[NDMI_DST] == 8 ? 8 : 4;
}

#endif
