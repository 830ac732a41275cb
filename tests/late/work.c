/* What a step may touch, and carrying it out through the CPU backend. */
#include "src/core/error.h"
#include "tests/late/device.h"

/* One operand's part in a step. */
typedef struct access {
    const char *lowest;
    int64_t span, bytes; /* from the lowest to the highest, and those that are really moved */
    bool writes, misaligned;
} access;

typedef struct accesses {
    int count;
    access of[NDMI_ROLES + 1];
} accesses;

static void stretch(access *a, int64_t extent, int64_t stride)
{
    int64_t reach = (extent - 1) * stride;
    a->lowest += reach < 0 ? reach : 0;
    a->span += reach < 0 ? -reach : reach;
}

/* Bits can be moved at any address, but to compute with an element a device must load it. */
static access *add_access(accesses *all, const ndmi_layout *layout, int role, const char *base,
                          int32_t dtype, bool computes)
{
    access *a = &all->of[all->count++];
    *a = (access){base, ndmi_width(dtype), ndmi_width(dtype), .writes = role == NDMI_DST};
    a->misaligned = computes && (uintptr_t)base % (uintptr_t)ndmi_width(ndmi_part(dtype)) != 0;
    for (const ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++) {
        stretch(a, axis->extent, axis->stride[role]);
        a->bytes *= axis->stride[role] ? axis->extent : 1;
    }
    return a;
}

static void add_copy(accesses *all, const late_step *step)
{
    const ndmi_copy_plan *plan = &step->copy;
    bool casts = plan->cast.from != plan->cast.to;
    add_access(all, &plan->layout, NDMI_DST, plan->dst, plan->cast.to, casts);
    if (!plan->host_value)
        add_access(all, &plan->layout, NDMI_SRC, plan->src, plan->cast.from, casts);
    for (int role = NDMI_DST; role <= NDMI_SRC && step->has_window; role++) {
        const ndmi_window_start *start = &step->window.start[role];
        ndmi_layout entries = {1, {{step->window.rank, {[NDMI_INDEX] = start->stride}}}};
        if (start->data && step->window.rank > 0)
            add_access(all, &entries, NDMI_INDEX, start->data, start->rule.dtype, false);
    }
}

static void add_indexing(accesses *all, const ndmi_index_plan *plan)
{
    const ndmi_index_term *index = ndmi_index_of(plan);
    bool computes = plan->reduction || plan->cast.from != plan->cast.to;
    add_access(all, &plan->loop, NDMI_INDEX, index->data, index->rule.dtype, true);
    for (int role = NDMI_DST; role <= NDMI_SRC && plan->dst; role++) {
        int32_t dtype = role == NDMI_DST ? plan->cast.to : plan->cast.from;
        bool is_table = index == &plan->index[role];
        if (is_table && index->rule.extent == 0)
            continue;
        access *a = add_access(all, &plan->loop, role, role == NDMI_DST ? plan->dst : plan->src,
                               dtype, computes);
        if (is_table) {
            stretch(a, index->rule.extent, index->stride);
            a->bytes = ndmi_layout_count(&plan->loop) * ndmi_width(dtype);
        }
    }
}

static accesses accesses_of(const late_step *step)
{
    accesses all = {0};
    if (step->kind == STEP_INDEX)
        add_indexing(&all, &step->index);
    else
        add_copy(&all, step);
    return all;
}

ndm_status late_check(const late_step *step)
{
    accesses all = accesses_of(step);
    for (const access *a = all.of; a < all.of + all.count; a++) {
        if (late_locate(a->lowest, a->span, false) == NDMI_PAGEABLE)
            return late_broken("the device was handed pageable or freed memory");
        if (a->misaligned)
            return late_broken("the device was to compute with misaligned elements");
    }
    return NDM_OK;
}

/* Counts the bytes that cross, too. */
static bool is_still_within_reach(const late_step *step)
{
    accesses all = accesses_of(step);
    for (const access *a = all.of; a < all.of + all.count; a++) {
        ndmi_place place = late_locate(a->lowest, a->span, true);
        if (place == NDMI_PAGEABLE) {
            late_broken("memory was freed or unpinned before its work ran");
            return false;
        }
        if (place == NDMI_PINNED)
            *(a->writes ? &late_seen.bytes_down : &late_seen.bytes_up) += a->bytes;
    }
    return true;
}

static void keep_fault(late_queue *queue, bool deferred, const ndmi_index_fault *fault)
{
    if (!queue->has_fault[deferred])
        queue->fault[deferred] = *fault;
    queue->has_fault[deferred] = true;
}

/* Moves the plan to where the starts now point. False if there is nothing to copy. */
static bool place_window(late_step *step)
{
    ndmi_index_fault fault;
    ndmi_shift shift = ndmi_resolve_window(&step->window, &fault);
    if (shift.outcome == NDMI_BAD)
        keep_fault(step->queue, step->window.deferred, &fault);
    if (shift.outcome != 0)
        return false;
    for (int role = NDMI_DST; role <= NDMI_SRC; role++)
        if ((uint64_t)shift.bytes[role] &
            ((step->window.drift[role] & -step->window.drift[role]) - 1))
            late_broken("a window moved by a finer step than its drift allows");
    if (shift.bytes[NDMI_SRC] < step->window.min_src_shift ||
        shift.bytes[NDMI_SRC] > step->window.max_src_shift)
        late_broken("a window's source moved further than its plan allows");
    step->copy.dst += shift.bytes[NDMI_DST];
    step->copy.src += shift.bytes[NDMI_SRC];
    return true;
}

static ndm_status work_on_cpu(ndmi_queue *cpu, late_step *step)
{
    if (step->kind == STEP_INDEX)
        return cpu->backend->index(cpu, &step->index);
    if (step->copy.host_value)
        step->copy.src = step->value;
    return cpu->backend->copy(cpu, &step->copy);
}

void late_carry_out(late_step *step)
{
    if (step->kind == STEP_FREE) {
        late_destroy(step->freed);
        return;
    }
    if ((step->has_window && !place_window(step)) || !is_still_within_reach(step))
        return;
    ndmi_queue *cpu = step->queue->cpu;
    ndmi_index_fault fault;
    if (work_on_cpu(cpu, step) != NDM_OK)
        late_broken("the CPU backend refused a plan");
    for (int deferred = 0; deferred < 2; deferred++)
        if (cpu->backend->take_fault(cpu, deferred, &fault))
            keep_fault(step->queue, deferred, &fault);
}
