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
    access of[NDMI_MAX_TERMS + 7];
} accesses;

static void stretch(access *a, int64_t extent, int64_t stride)
{
    int64_t reach = (extent - 1) * stride;
    a->lowest += reach < 0 ? reach : 0;
    a->span += reach < 0 ? -reach : reach;
}

static void repeat(access *a, int64_t extent, int64_t stride)
{
    stretch(a, extent, stride);
    a->bytes *= stride ? extent : 1;
}

/* Bits can be moved at any address, but to compute with an element a device must load it. */
static access *add_access(accesses *all, const ndmi_layout *layout, int role, const char *base,
                          int32_t dtype, bool computes)
{
    access *a = &all->of[all->count++];
    *a = (access){base, ndmi_width(dtype), ndmi_width(dtype), .writes = role == NDMI_DST};
    a->misaligned = computes && (uintptr_t)base % (uintptr_t)ndmi_width(ndmi_part(dtype)) != 0;
    for (const ndmi_axis *axis = layout->axis; axis < layout->axis + layout->rank; axis++)
        repeat(a, axis->extent, axis->stride[role]);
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

static void add_vector(accesses *all, const ndmi_vector *vector, int64_t count, int role)
{
    ndmi_layout layout = {1, {{count, {vector->step, vector->step}}}};
    if (vector->data && count > 0)
        add_access(all, &layout, role, vector->data, vector->dtype, true);
}

/* Adds an operand whose rows a map of `count` numbers finds, and of which `moved` are. Of a move's
 * two arrays, a device takes misaligned ones too. */
static void add_rows(accesses *all, const late_step *step, int role, const char *base,
                     int32_t dtype, ndmi_map map, int64_t count, int64_t moved)
{
    static const ndmi_layout element;
    if (!base || count == 0)
        return;
    access *a = add_access(all, role < NDMI_ROLES ? &step->index.loop : &element, role, base, dtype,
                           role > NDMI_SRC);
    for (int k = map.first; k < map.first + map.count; count /= step->fusion.axis[k++].extent)
        stretch(a, step->fusion.axis[k].extent, step->fusion.axis[k].stride);
    stretch(a, count, map.stride);
    a->bytes *= moved;
    a->writes |= role == NDMI_ARG;
}

static void add_fusion(accesses *all, const late_step *step)
{
    const ndmi_index_plan *plan = &step->index;
    const ndmi_fusion *fusion = &step->fusion;
    int64_t entries = fusion->entries, src_rows = 1;
    for (int k = 0; k < fusion->term_count; k++) {
        const ndmi_term *term = &fusion->term[k];
        add_rows(all, step, NDMI_ROLES, term->data, term->dtype, term->offset, entries, entries);
        src_rows *= k < fusion->dst_terms ? 1 : term->extent;
    }
    add_vector(all, &fusion->offsets, fusion->rows + 1, fusion->only_groups ? NDMI_DST : NDMI_SRC);
    add_vector(all, &fusion->order, entries, fusion->only_groups ? NDMI_DST : NDMI_SRC);
    add_vector(all, &fusion->count, 1, NDMI_SRC);
    if (!plan->dst)
        return;
    add_rows(all, step, NDMI_DST, plan->dst, plan->cast.to, fusion->dst_row, fusion->rows,
             entries < fusion->rows ? entries : fusion->rows);
    add_rows(all, step, NDMI_ARG, fusion->arg, fusion->arg_dtype, fusion->arg_row, fusion->rows,
             fusion->rows);
    add_rows(all, step, NDMI_WEIGHT, fusion->weight, fusion->weight_dtype, fusion->weights, entries,
             entries);
    bool by_row = fusion->src_row.stride || fusion->src_row.count;
    if (entries > 0 && src_rows > 0)
        add_rows(all, step, NDMI_SRC, plan->src, plan->cast.from,
                 by_row ? fusion->src_row : fusion->src, by_row ? src_rows : entries, entries);
}

static void add_nonzero(accesses *all, const ndmi_nonzero_plan *plan)
{
    add_vector(all, &plan->positions, plan->room, NDMI_DST);
    add_vector(all, &plan->count, 1, NDMI_DST);
    if (ndmi_layout_count(&plan->layout) > 0)
        add_access(all, &plan->layout, NDMI_SRC, plan->mask, ndmi_unit_dtype(plan->width), false);
}

static void add_dot(accesses *all, const ndmi_dot_plan *plan)
{
    ndmi_layout dst = {2,
                       {{plan->entries, {plan->entry_stride}}, {plan->heads, {plan->head_stride}}}};
    if (plan->dst)
        add_access(all, &dst, NDMI_DST, plan->dst, plan->cast.to, true);
    for (const ndmi_dot_side *side = plan->side; side < plan->side + 2; side++) {
        ndmi_layout rows = {3,
                            {{side->rule.extent, {0, side->row_stride}},
                             {plan->heads, {0, side->head_stride}},
                             {plan->length, {0, side->step}}}};
        add_vector(all, &side->index, plan->entries, NDMI_SRC);
        if (plan->dst && ndmi_layout_count(&rows) > 0)
            add_access(all, &rows, NDMI_SRC, side->rows, plan->cast.from, true);
    }
}

static void add_scaled_cast(accesses *all, const ndmi_scale_plan *plan)
{
    static const ndmi_layout element;
    const ndmi_scaling *scaling = &plan->scaling;
    if (scaling->tensor_scale.data)
        add_access(all, &element, NDMI_SRC, scaling->tensor_scale.data, NDM_F32, true);
    for (int role = 0; role < NDMI_ROLES; role++) {
        const ndmi_scaled_operand *operand = &scaling->operand[role];
        if (!operand->data)
            continue;
        int32_t dtype = operand->dtype > NDM_C128 ? NDM_U8 : operand->dtype;
        access *a = add_access(all, &plan->grid, role, operand->data, dtype, true);
        for (int k = 0; k < plan->block.rank; k++)
            repeat(a, plan->block.axis[k].extent, plan->block.axis[k].stride[role]);
        if (scaling->has_pairs && role <= NDMI_SRC && operand->dtype != NDM_F4E2M1X2)
            repeat(a, 2, scaling->pair_stride);
        if (role == NDMI_SCALE)
            a->writes = scaling->action == NDMI_QUANTIZE || scaling->action == NDMI_RAISE_MAXIMA;
    }
}

static void add_inspection(accesses *all, const ndmi_inspection_plan *plan)
{
    int32_t unit = ndmi_unit_dtype(plan->format.width);
    add_access(all, &plan->layout, NDMI_DST, plan->a, unit, false)->writes = false;
    if (plan->b)
        add_access(all, &plan->layout, NDMI_SRC, plan->b, unit, false);
    add_access(all, &(ndmi_layout){1, {{sizeof *plan->findings, {1}}}}, NDMI_DST,
               (const char *)plan->findings, NDM_U8, false);
}

static accesses accesses_of(const late_step *step)
{
    accesses all = {0};
    if (step->kind == STEP_NONZERO)
        add_nonzero(&all, &step->nonzero);
    else if (step->kind == STEP_DOT)
        add_dot(&all, &step->dot);
    else if (step->kind == STEP_INSPECT)
        add_inspection(&all, &step->inspection);
    else if (step->kind == STEP_SCALE)
        add_scaled_cast(&all, &step->scale);
    else if (step->kind == STEP_INDEX && step->index.fusion)
        add_fusion(&all, step);
    else if (step->kind == STEP_INDEX)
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
    if (step->kind == STEP_NONZERO)
        return cpu->backend->nonzero(cpu, &step->nonzero);
    if (step->kind == STEP_DOT)
        return cpu->backend->dot(cpu, &step->dot);
    if (step->kind == STEP_INSPECT)
        return cpu->backend->inspect(cpu, &step->inspection);
    if (step->kind == STEP_SCALE)
        return cpu->backend->scale(cpu, &step->scale);
    if (step->kind == STEP_INDEX) {
        step->index.fusion = step->index.fusion ? &step->fusion : NULL;
        return cpu->backend->index(cpu, &step->index);
    }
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
