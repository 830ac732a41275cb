/* The routes of scaled casts: how pieces are cut, and which slots take them. */
#include "backends/cuda/select/select.h"

enum {
    MAX_REACH = INT32_MAX - (1 << 16), /* as in a calculator of 32 bits */
    MAX_AXES = NDMI_MAX_AXES32 - 1     /* arranging them may add one */
};

/* A plan's axes, in the order in which slots take them. */
typedef struct arrangement {
    const ndmi_scaling *scaling;
    ndmi_layout inner, outer;
    ndmi_axis line;
    int64_t items;                   /* of a piece: values, or pairs */
    bool in_vectors[2];              /* by side */
    int across_side;                 /* whose fastest axis is not the line; or -1 */
    int64_t across_extent, turn_run; /* of that axis, if it leads `outer`, or leads `inner` */
} arrangement;

static int shift_for(int64_t count) { return ndmi_bit_length((uint64_t)count - 1); }

static int unroll_for(const ndmi_scaling *scaling)
{
    bool is_narrow = ndmi_float_width(scaling->operand[NDMI_SRC].dtype) == 2;
    return scaling->action == NDMI_DEQUANTIZE || is_narrow ? NDMI_SCALED_UNROLL
                                                           : NDMI_SCALED_UNROLL / 2;
}

/* Without the axes that cuts have left an extent of 1. */
static void copy_axes(ndmi_layout *to, const ndmi_layout *from)
{
    ndmi_layout_copy(to, from);
    ndmi_layout_merge(to);
}

static void insert_axis(ndmi_layout *layout, int place, ndmi_axis axis)
{
    for (int k = layout->rank++; k > place; k--)
        layout->axis[k] = layout->axis[k - 1];
    layout->axis[place] = axis;
}

static bool lies_in_vectors(const arrangement *a, int side)
{
    const ndmi_scaling *scaling = a->scaling;
    const ndmi_scaled_operand *operand = &scaling->operand[side];
    int64_t width = ndmi_width(operand->dtype);
    bool splits = ndmi_splits_pairs(scaling, side);
    uint64_t bits = (uintptr_t)operand->data | ndmi_layout_stride_bits(&a->inner, side, 1) |
                    ndmi_layout_stride_bits(&a->outer, side, 0);
    if (side == NDMI_DST && scaling->action == NDMI_DEQUANTIZE && !ndmi_float_width(operand->dtype))
        return false;
    return a->line.stride[side] == width << splits && a->line.extent % a->items == 0 &&
           (!splits || scaling->pair_stride == width) &&
           bits % (uint64_t)ndmi_min(a->items * a->line.stride[side], 16) == 0;
}

/* The axis along which one side is nearest together, unless that is the line. */
static ndmi_axis *faster_than_line(arrangement *a, int side, ndmi_layout **home)
{
    ndmi_axis *fastest = NULL;
    int64_t least = ndmi_abs(a->line.stride[side]);
    for (int k = 0; k < 2; k++) {
        ndmi_layout *layout = k ? &a->outer : &a->inner;
        for (ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
            if (axis->stride[side] != 0 && ndmi_abs(axis->stride[side]) < least) {
                least = ndmi_abs(axis->stride[side]);
                fastest = axis;
                *home = layout;
            }
        }
    }
    return fastest;
}

/* Puts an axis first, so that neighbouring lanes go along it. A team that is to hold its block
 * cannot give an axis up, and takes a run of it before the line's pieces. */
static void lead_with(arrangement *a, ndmi_axis axis, bool stays_inner)
{
    if (!stays_inner) {
        /* Lanes that three channels would leave idle go on to another part of the block. */
        if (a->scaling->action != NDMI_QUANTIZE && a->inner.rank > 1 &&
            axis.extent * ndmi_layout_count(&a->outer) < NDMI_WARP)
            ndmi_layout_push(&a->outer, a->inner.axis[--a->inner.rank]);
        insert_axis(&a->outer, 0, axis);
        a->across_extent = axis.extent;
        return;
    }
    ndmi_axis run = axis;
    run.extent = ndmi_alignment((uint64_t)axis.extent, MAX_TURNED_RUN);
    if (run.extent < MIN_TURNED_RUN)
        run.extent = axis.extent;
    else
        a->turn_run = run.extent;
    axis.extent /= run.extent;
    for (int side = NDMI_DST; side <= NDMI_SRC; side++)
        axis.stride[side] *= axis.extent > 1 ? run.extent : 0;
    insert_axis(&a->inner, 1, axis);
    insert_axis(&a->inner, 0, run);
}

/* A piece's items are neighbours if that makes a vector. Otherwise the pieces of a line are dealt
 * its items in turn, so that neighbouring lanes have neighbouring ones. */
static bool deals_items(const arrangement *a)
{
    return !a->in_vectors[NDMI_DST] && !a->in_vectors[NDMI_SRC];
}

static void arrange(arrangement *a, const ndmi_scale_plan *plan)
{
    a->scaling = &plan->scaling;
    copy_axes(&a->inner, &plan->block);
    copy_axes(&a->outer, &plan->grid);
    a->line = a->inner.axis[0];
    a->items = ndmi_piece_values(a->scaling) >> a->scaling->has_pairs;
    a->across_extent = a->turn_run = 1;
    ndmi_layout *home = NULL;
    const ndmi_axis *across = faster_than_line(a, a->across_side = NDMI_DST, &home);
    if (!across)
        across = faster_than_line(a, a->across_side = NDMI_SRC, &home);
    a->in_vectors[NDMI_DST] = lies_in_vectors(a, NDMI_DST);
    a->in_vectors[NDMI_SRC] = lies_in_vectors(a, NDMI_SRC) && (a->in_vectors[NDMI_DST] || across ||
                                                               !a->scaling->operand[NDMI_DST].data);

    ndmi_axis *pieces = &a->inner.axis[0];
    int64_t step = deals_items(a) ? 1 : a->items;
    pieces->extent = ndmi_ceil_div(a->line.extent, a->items);
    pieces->stride[NDMI_POSITION] = 1;
    for (int role = 0; role < NDMI_ROLES; role++)
        pieces->stride[role] *= pieces->extent > 1 ? step : 0;
    if (across) {
        ndmi_axis axis = *across;
        ndmi_layout_remove(home, (int)(across - home->axis));
        lead_with(a, axis, home == &a->inner && a->scaling->action == NDMI_QUANTIZE);
    }
    ndmi_layout_merge(&a->inner);
    ndmi_layout_merge(&a->outer);
}

static void describe_pieces(ndmi_scaled_params *params, const arrangement *a)
{
    int64_t pieces = ndmi_ceil_div(a->line.extent, a->items);
    params->items = (int32_t)(a->line.extent / pieces);
    params->longer = (int32_t)(a->line.extent % pieces);
    for (int side = NDMI_DST; side <= NDMI_SRC; side++) {
        int64_t step = a->line.stride[side] * (deals_items(a) ? pieces : 1);
        params->side[side] = ndmi_splits_pairs(a->scaling, side)
                                 ? (ndmi_piece_side){a->scaling->pair_stride, (int32_t)step, 1}
                                 : (ndmi_piece_side){step, (int32_t)(2 * step)};
    }
    const ndmi_piece_side *src = &params->side[NDMI_SRC];
    params->loads_evenly = params->items == a->items && src->step == 2 * src->second;
}

/* The bits of a slot's number that go across teams, for a team that holds its block. */
static int room_across(const arrangement *a, int threads)
{
    return shift_for((int64_t)threads * unroll_for(a->scaling)) -
           shift_for(ndmi_layout_count(&a->inner));
}

/* Whether a thread can take neighbouring blocks, and load an element of each at once. */
static bool loads_across(const ndmi_scaled_params *params, const arrangement *a)
{
    const ndmi_scaled_operand *src = &a->scaling->operand[NDMI_SRC];
    int64_t width = ndmi_width(src->dtype), unroll = unroll_for(a->scaling);
    uint64_t bits = (uintptr_t)src->data | (uint64_t)params->side[NDMI_SRC].second |
                    ndmi_layout_stride_bits(&a->inner, NDMI_SRC, 0) |
                    ndmi_layout_stride_bits(&a->outer, NDMI_SRC, 1);
    return a->across_side == NDMI_SRC && a->across_extent % unroll == 0 && params->loads_evenly &&
           a->outer.axis[0].stride[NDMI_SRC] == width && bits % (uint64_t)(unroll * width) == 0 &&
           (a->scaling->action == NDMI_DEQUANTIZE ? ndmi_is_code(src->dtype)
                                                  : ndmi_float_width(src->dtype));
}

static void choose_slots(ndmi_scaled_params *params, const arrangement *a,
                         const ndmi_device *device)
{
    int unroll = unroll_for(a->scaling), team = shift_for(ndmi_layout_count(&a->inner));
    int64_t threads = a->scaling->action == NDMI_DEQUANTIZE ? DEQUANTIZE_THREADS : NDMI_THREADS;
    int slots = shift_for(threads * unroll),
        least_slots = shift_for((int64_t)MIN_SCALED_THREADS * unroll);
    int across = shift_for(
        ndmi_min(a->across_extent, a->in_vectors[NDMI_DST] ? MAX_TURNED_RUN : MAX_RUN_ACROSS));
    if (a->scaling->action == NDMI_QUANTIZE) {
        across = (int)ndmi_min(
            ndmi_min(across, ndmi_max(room_across(a, NDMI_THREADS), shift_for(NDMI_WARP))),
            room_across(a, NDMI_MAX_THREADS));
        least_slots = (int)ndmi_max(least_slots, across + team);
    }
    least_slots = (int)ndmi_max(least_slots, across);
    int64_t pieces = ndmi_layout_count(&a->inner) * ndmi_layout_count(&a->outer);
    while (slots > least_slots && pieces >> slots < device->multiprocessors)
        slots--;
    params->slot_shift = (int32_t)ndmi_max(slots, least_slots);
    params->loads_across = across >= shift_for(unroll) && loads_across(params, a);
    params->across_shift = across - (params->loads_across ? shift_for(unroll) : 0);
    params->team_shift = (int32_t)ndmi_min(team, params->slot_shift - across);
}

static void select_launch(ndmi_route *route, const ndmi_scale_plan *plan, const ndmi_device *device)
{
    static const int kernels[] = {[NDMI_DEQUANTIZE] = NDMI_CUDA_DEQUANTIZE,
                                  [NDMI_QUANTIZE_GIVEN] = NDMI_CUDA_QUANTIZE_GIVEN,
                                  [NDMI_QUANTIZE] = NDMI_CUDA_QUANTIZE,
                                  [NDMI_RAISE_MAXIMA] = NDMI_CUDA_MAXIMA};
    ndmi_scaled_params *params = &route->scaled;
    arrangement a;
    arrange(&a, plan);
    params->scaling = plan->scaling;
    params->loads_vectors = a.in_vectors[NDMI_SRC];
    params->stores_vectors = a.in_vectors[NDMI_DST];
    ndmi_make_calculator32(&params->inner, &a.inner);
    ndmi_make_calculator32(&params->outer, &a.outer);
    describe_pieces(params, &a);
    choose_slots(params, &a, device);

    int slots = 1 << params->slot_shift, teams = slots >> params->team_shift;
    int64_t parts = ndmi_ceil_div(params->inner.count, 1 << params->team_shift);
    int64_t groups = ndmi_ceil_div(params->outer.count, teams);
    params->faster = ndmi_divisor_of(params->across_shift ? groups : parts);
    int64_t run = ndmi_max(a.turn_run, 1 << params->across_shift);
    int padded = (int)ndmi_padded_slot((unsigned)slots);
    params->teams_at = padded * NDMI_SLOT_BYTES;
    params->results_at =
        (int32_t)ndmi_round_up(params->teams_at + teams * NDMI_TEAM_BYTES, NDMI_RESULT_BYTES);
    int with_results = params->results_at + padded * NDMI_RESULT_BYTES;
    bool turns =
        params->stores_vectors && run >= MIN_TURNED_RUN && with_results <= device->shared_bytes;
    params->turn_shift = turns ? shift_for(run) : 0;

    ndmi_start_route(route);
    ndmi_launch *launch =
        ndmi_add_launch(route, kernels[plan->scaling.action], params, parts * groups);
    launch->unroll = unroll_for(&plan->scaling);
    launch->threads = slots / launch->unroll;
    launch->shared_bytes = turns ? with_results : params->results_at;
    start_early(launch, device);
}

/* ---- What fits one launch ---- */

/* The most bytes, or steps, that an axis spans for any role. */
static int64_t reach_of(const ndmi_axis *axis)
{
    int64_t stride = 1;
    for (int role = 0; role < NDMI_ROLES; role++)
        stride = ndmi_max(stride, ndmi_abs(axis->stride[role]));
    return (axis->extent - 1) * stride;
}

static int64_t total_reach(const ndmi_layout *layout)
{
    int64_t total = 0;
    for (int k = 0; k < layout->rank; k++)
        total += ndmi_min(reach_of(&layout->axis[k]), INT32_MAX);
    return total;
}

bool ndmi_team_holds_block(const ndmi_scale_plan *plan)
{
    if (plan->block.rank > MAX_AXES || total_reach(&plan->block) > MAX_REACH)
        return false;
    arrangement a;
    arrange(&a, plan);
    int room = room_across(&a, NDMI_MAX_THREADS);
    int64_t least_run = ndmi_ceil_div(MIN_RUN_ACROSS_BLOCKS,
                                      ndmi_width(plan->scaling.operand[a.across_side].dtype));
    return room >= shift_for(ndmi_min(a.across_extent, least_run));
}

/* The shortest axis of a layout that has too many, or NULL. */
static ndmi_axis *axis_too_many(ndmi_layout *layout)
{
    ndmi_axis *shortest = NULL;
    int count = 0;
    for (ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
        count += axis->extent > 1;
        if (axis->extent > 1 && (!shortest || axis->extent <= shortest->extent))
            shortest = axis;
    }
    return count > MAX_AXES ? shortest : NULL;
}

static ndmi_axis *axis_to_cut(ndmi_scale_plan *plan)
{
    ndmi_axis *chosen = axis_too_many(&plan->grid);
    if (!chosen)
        chosen = axis_too_many(&plan->block);
    if (chosen ||
        ndmi_max(total_reach(&plan->block) + total_reach(&plan->grid),
                 ndmi_layout_count(&plan->block) * ndmi_layout_count(&plan->grid)) <= MAX_REACH)
        return chosen;
    chosen = plan->grid.axis;
    for (int k = 0; k <= (plan->scaling.action != NDMI_QUANTIZE); k++) {
        ndmi_layout *layout = k ? &plan->block : &plan->grid;
        for (ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++)
            chosen = reach_of(axis) > reach_of(chosen) ? axis : chosen;
    }
    return chosen;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level halves an axis, and the count has 63 bits */
ndm_status ndmi_select_scaled(ndmi_route *route, ndmi_scale_plan *plan, const ndmi_device *device,
                              ndm_status (*start)(void *, const ndmi_route *), void *argument)
{
    ndmi_axis *axis = axis_to_cut(plan);
    if (!axis) {
        select_launch(route, plan, device);
        return start(argument, route);
    }
    /* At a power of two, so that vectors stay whole. */
    int64_t extent = axis->extent, first = (INT64_C(1) << shift_for(extent)) / 2;
    axis->extent = first;
    ndm_status status = ndmi_select_scaled(route, plan, device, start, argument);
    axis->extent = extent - first;
    ndmi_advance_scaling(&plan->scaling, axis, first);
    if (status == NDM_OK)
        status = ndmi_select_scaled(route, plan, device, start, argument);
    ndmi_advance_scaling(&plan->scaling, axis, -first);
    axis->extent = extent;
    return status;
}
