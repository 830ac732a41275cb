/* The route that compares and digests small matrices, slab by slab. */
#include "backends/cuda/select/inspect.h"

enum { CHUNK = 16, BLOCK_SLOTS = NDMI_THREADS * NDMI_SLAB_SLOTS };

/* The role of the array whose slabs go to shared memory. */
static int gathered_role(const ndmi_inspect_params *params)
{
    return params->b ? NDMI_SRC : NDMI_DST;
}

/* Cuts the first slab from the layout, with its places as NDMI_DST and its offsets in memory as
 * NDMI_SRC. It has at most `room` bytes, and a comparison's is contiguous in `a`. */
static void cut_slab(ndmi_layout *slab, const ndmi_inspect_params *params,
                     const ndmi_layout *layout, int64_t room)
{
    int64_t bytes = params->unit;
    slab->rank = 0;
    for (const ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
        int64_t stride = axis->stride[gathered_role(params)], extent = axis->extent;
        int64_t grain = stride == params->unit ? NDMI_SECTOR / params->unit : 1;
        int64_t most = room / bytes / grain * grain;
        if ((params->b && axis->stride[NDMI_DST] != bytes) || (extent > room / bytes && most == 0))
            return;
        if (extent > room / bytes) /* as evenly as whole sectors allow */
            extent = ndmi_round_up(ndmi_ceil_div(extent, ndmi_ceil_div(extent, most)), grain);
        slab->axis[slab->rank++] = (ndmi_axis){extent, {bytes, stride}};
        bytes *= extent;
        if (extent < axis->extent)
            return;
    }
}

/* The first of so many axes with this stride in memory, or -1. */
static int find_axis(const ndmi_layout *slab, int axes, int64_t stride)
{
    for (int k = 0; k < axes; k++)
        if (slab->axis[k].stride[NDMI_SRC] == stride)
            return k;
    return -1;
}

/* Joins columns that follow each other in memory into one run, if the slab has them all. */
static void fold_run(ndmi_slabs *slabs, ndmi_layout *runs, int whole_axes, const ndmi_axis *down)
{
    int k = find_axis(runs, whole_axes, slabs->run_bytes);
    if (k < 0)
        return;
    slabs->run_bytes *= (int32_t)runs->axis[k].extent;
    slabs->fold = ndmi_divisor_of(down->extent);
    slabs->fold_step =
        (int32_t)(runs->axis[k].stride[NDMI_DST] - down->extent * down->stride[NDMI_DST]);
    slabs->fold_bits = 0;
    for (int64_t bit = 0; bit < CHUNK; bit += down->extent)
        slabs->fold_bits |= 1U << bit;
    ndmi_layout_remove(runs, k);
}

/* A few neighbouring lanes take a cache line of each run, and the next ones take other runs. So
 * their places are near each other, and mostly in different banks. */
static bool number_slots(ndmi_slabs *slabs, const ndmi_layout *runs, uint64_t corners)
{
    int64_t alignment = ndmi_alignment(corners | ndmi_layout_stride_bits(runs, NDMI_SRC, 0), CHUNK);
    int64_t chunks = ndmi_ceil_div(slabs->run_bytes + CHUNK - alignment, CHUNK);
    int64_t turns = slabs->fold.value ? 1 : ndmi_ceil_div(chunks * CHUNK, NDMI_LINE);
    int64_t lanes = ndmi_ceil_div(chunks, turns);
    ndmi_layout slots;
    slots.rank = 0;
    ndmi_layout_push(&slots, (ndmi_axis){lanes, {[NDMI_INDEX] = CHUNK}});
    for (int k = 0; k < runs->rank; k++)
        ndmi_layout_push(&slots, runs->axis[k]);
    ndmi_layout_push(&slots, (ndmi_axis){turns, {[NDMI_INDEX] = CHUNK * lanes}});
    ndmi_layout_merge(&slots);
    return ndmi_make_calculator32(&slabs->slots, &slots);
}

/* Sets the slabs' sizes, count and bounds. Returns the OR of their corners' addresses. */
static uint64_t count_slabs(ndmi_inspect_params *params, const ndmi_layout *layout,
                            const ndmi_layout *slab)
{
    ndmi_slabs *slabs = &params->slabs;
    const ndmi_axis *part = &slab->axis[slab->rank - 1], *whole = &layout->axis[slab->rank - 1];
    int64_t in_stack = ndmi_ceil_div(whole->extent, part->extent);
    slabs->units = (int32_t)ndmi_layout_count(slab);
    slabs->stack_units = slabs->units / part->extent * whole->extent;
    slabs->count = ndmi_layout_count(layout) / slabs->stack_units * in_stack;
    slabs->in_stack = ndmi_divisor_of(ndmi_min(in_stack, INT32_MAX));
    const char *corner = params->b ? params->b : params->a, *begin = corner,
               *end = corner + params->unit;
    ndmi_layout_widen_span(slab, NDMI_SRC, &begin, &end);
    slabs->lowest = begin - corner - CHUNK;
    slabs->highest = end - corner + CHUNK;
    return (uintptr_t)corner |
           (in_stack > 1 ? (uint64_t)(part->extent * part->stride[NDMI_SRC]) : 0) |
           ndmi_layout_stride_bits(layout, gathered_role(params), slab->rank);
}

/* For slabs of at most `room` bytes. Returns whether they suit. */
static bool shape_slabs(ndmi_inspect_params *params, const ndmi_layout *layout, int64_t room,
                        bool may_cut_runs)
{
    ndmi_slabs *slabs = &params->slabs;
    ndmi_layout slab;
    cut_slab(&slab, params, layout, room);
    int k = find_axis(&slab, slab.rank, params->unit);
    if (k < 0 || slab.rank < 2)
        return false;
    int last = slab.rank - 1,
        whole_axes = slab.rank - (slab.axis[last].extent < layout->axis[last].extent);
    if (k == whole_axes && !may_cut_runs)
        return false;
    uint64_t corners = count_slabs(params, layout, &slab);
    const ndmi_axis down = slab.axis[k];
    ndmi_layout_remove(&slab, k);
    slabs->run_bytes = (int32_t)(down.extent * params->unit);
    slabs->step = ndmi_divisor_of(down.stride[NDMI_DST]);
    slabs->fold.value = 0;
    if (k < whole_axes && (corners | (uint64_t)slabs->run_bytes) % CHUNK)
        fold_run(slabs, &slab, whole_axes - 1, &down);
    /* If the runs are the lines, nothing is transposed, and other kernels are as fast. */
    return (k > 0 || slabs->fold.value) && slabs->count <= INT32_MAX &&
           number_slots(slabs, &slab, corners) &&
           (int64_t)slabs->slots.count * CHUNK <=
               (int64_t)MAX_SLAB_WASTE * slabs->units * params->unit;
}

/* Slabs shrink until a block has slots for one. */
static bool fit_slabs(ndmi_inspect_params *params, const ndmi_layout *layout, bool may_cut_runs)
{
    const ndmi_slabs *slabs = &params->slabs;
    int64_t room = (int64_t)BLOCK_SLOTS * CHUNK;
    while (shape_slabs(params, layout, room, may_cut_runs)) {
        if (slabs->slots.count <= BLOCK_SLOTS)
            return slabs->slots.count >= MIN_SLAB_SLOTS || slabs->count == 1;
        room = (int64_t)slabs->units * params->unit * BLOCK_SLOTS / slabs->slots.count;
    }
    return false;
}

/* Whole waves. In a multiple of a stack's slabs, each block keeps to one size of slab. */
static int64_t blocks_for(const ndmi_slabs *slabs, int64_t wave)
{
    int64_t least = ndmi_ceil_div(slabs->count, NDMI_SLABS_IN_TURN), stack = slabs->in_stack.value;
    int64_t blocks = ndmi_round_up(least, wave);
    if (stack <= wave / 4)
        blocks = ndmi_max(blocks - blocks % stack, ndmi_round_up(least, stack));
    return ndmi_min(blocks, slabs->count);
}

bool ndmi_add_slabs(ndmi_route *route, ndmi_inspect_params *params, const ndmi_layout *layout,
                    bool may_cut_runs, const ndmi_device *device)
{
    const ndmi_slabs *slabs = &params->slabs;
    uint64_t bits = (uintptr_t)params->a | (uintptr_t)params->b |
                    ndmi_layout_stride_bits(layout, NDMI_DST, 0) |
                    ndmi_layout_stride_bits(layout, NDMI_SRC, 0);
    if (params->unit > ndmi_alignment(bits, 8) || !fit_slabs(params, layout, may_cut_runs))
        return false;
    params->along = layout->axis[0];
    set_spans(params, layout);
    set_calculator(params, layout);

    /* A digest also needs a thread for each unit that a leaf may have beyond its slab. */
    int64_t threads =
        params->b ? NDMI_THREADS
                  : ndmi_round_up(ndmi_max(ndmi_ceil_div(slabs->slots.count, NDMI_SLAB_SLOTS),
                                           NDMI_LEAF_BYTES / params->unit),
                                  NDMI_WARP);
    int64_t resident =
        params->b ? NDMI_COMPARED_SLABS : NDMI_DIGESTED_SLABS * (int64_t)NDMI_THREADS / threads;
    ndmi_launch *launch =
        ndmi_add_launch(route, params->b ? NDMI_CUDA_COMPARE_SLABS : NDMI_CUDA_DIGEST_SLABS, params,
                        blocks_for(slabs, device->multiprocessors * resident));
    launch->threads = (int)threads;
    launch->shared_bytes = NDMI_ROOM_FOR_SLAB(slabs->units * params->unit);
    return true;
}
