/* The operations as plain loops. */
#include "tools/verify/oracle/box.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

__extension__ typedef __int128 exact;

enum { PADDING = -1, BAD = -2 };

typedef struct indexing {
    const op_call *call;
    const ndm_view *table, *index;
    int axis;
    box loop;
    int64_t target[NDM_MAX_RANK]; /* in the table, for the loop's present point */
} indexing;

static exact index_value(const ndm_view *index, const int64_t *at)
{
    int bytes = bytes_of(index->dtype);
    exact value = read_bits(element_at(index, at, index->rank), bytes),
          range = (exact)1 << (8 * bytes);
    return facts_of(index->dtype)->class == CLASS_SIGNED && value >= range / 2 ? value - range
                                                                               : value;
}

static int64_t coordinate_among(exact n, exact value, const ndm_options *options)
{
    exact k = value - options->index_base;
    if (k >= 0 && k < n)
        return (int64_t)k;
    switch (options->index_mode) {
    case NDM_INDEX_SKIP: return PADDING;
    case NDM_INDEX_CLAMP: return n == 0 ? BAD : (int64_t)(k < 0 ? 0 : n - 1);
    case NDM_INDEX_WRAP: return n == 0 ? BAD : (int64_t)((k % n + n) % n);
    default: return options->index_base == 0 && k < 0 && k >= -n ? (int64_t)(k + n) : BAD;
    }
}

static int64_t coordinate_of(const indexing *op, exact value)
{
    return coordinate_among(op->table->shape[op->axis], value, &op->call->options);
}

static void condemn(oracle_verdict *verdict, int64_t position, exact value)
{
    verdict->status = NDM_ERR_INDEX;
    verdict->bad_position = position;
    snprintf(verdict->bad_value, sizeof verdict->bad_value, "%s%" PRIu64, value < 0 ? "-" : "",
             (uint64_t)(value < 0 ? -value : value));
}

static void find_first_bad(const indexing *op, oracle_verdict *verdict)
{
    box b = box_of(op->index);
    for (int64_t position = 0, count = box_count(&b); position < count; position++, box_step(&b)) {
        exact value = index_value(op->index, b.at);
        if (coordinate_of(op, value) == BAD) {
            condemn(verdict, position, value);
            return;
        }
    }
}

/* Sets op->target, or returns false if the index there names nothing. */
static bool aim(indexing *op)
{
    bool per_element = op_per_element(op->call->kind);
    const int64_t *at = op->loop.at;
    for (int k = 0; k < op->table->rank; k++)
        if (k != op->axis)
            op->target[k] = at[k < op->axis ? k : k + op->loop.rank - op->table->rank];
    op->target[op->axis] =
        coordinate_of(op, index_value(op->index, per_element ? at : at + op->axis));
    return op->target[op->axis] >= 0;
}

static indexing start_indexing(const op_call *call)
{
    indexing op = {.call = call,
                   .table = &call->view[op_reads_table(call->kind) ? SRC : DST],
                   .index = &call->view[INDEX]};
    op.axis = call->axis < 0 ? call->axis + op.table->rank : call->axis;
    op.loop = box_of_updates(op_per_element(call->kind), op.table, op.axis, op.index);
    return op;
}

static char *target_element(const indexing *op)
{
    return element_at(op->table, op->target, op->table->rank);
}

static void read_table(indexing *op, bool saturate)
{
    const ndm_view *dst = &op->call->view[DST];
    for (int64_t left = box_count(&op->loop); left > 0; left--, box_step(&op->loop)) {
        char *out = element_at(dst, op->loop.at, op->loop.rank);
        if (aim(op))
            oracle_cast(dst->dtype, out, op->table->dtype, target_element(op), saturate);
        else
            memset(out, 0, (size_t)bytes_of(dst->dtype));
    }
}

void oracle_visit_updates(const op_call *call, oracle_visitor *visit, void *state)
{
    indexing op = start_indexing(call);
    for (int64_t left = box_count(&op.loop); left > 0; left--, box_step(&op.loop)) {
        if (!aim(&op))
            continue;
        oracle_update update = {element_at(&call->view[SRC], op.loop.at, op.loop.rank),
                                target_element(&op), 0};
        for (int k = 0; k < op.table->rank; k++)
            update.target = update.target * op.table->shape[k] + op.target[k];
        visit(state, update);
    }
}

/* One for each element of the table. */
typedef struct cell {
    char *element; /* NULL until an index names it */
    char total[16];
} cell;

typedef struct writing {
    int32_t to, from, reduction, accumulator;
    bool saturate;
    cell *cells;
} writing;

static void assign(void *state, oracle_update update)
{
    const writing *w = state;
    oracle_cast(w->to, update.to, w->from, update.from, w->saturate);
}

static void apply_update(void *state, oracle_update update)
{
    const writing *w = state;
    cell *target = &w->cells[update.target];
    if (!target->element) {
        target->element = update.to;
        oracle_cast(w->accumulator, target->total, w->to, update.to, false);
    }
    char value[16] = {0};
    oracle_cast(w->accumulator, value, w->from, update.from,
                w->saturate && facts_of(w->to)->class != CLASS_FLOAT);
    oracle_reduce(w->reduction, w->accumulator, target->total, value);
}

static ndm_status write_table(const op_call *call, bool saturate)
{
    writing w = {.to = call->view[DST].dtype,
                 .from = call->view[SRC].dtype,
                 .reduction = op_reduction(call),
                 .saturate = saturate};
    if (!w.reduction) {
        oracle_visit_updates(call, assign, &w);
        return NDM_OK;
    }
    box table = box_of(&call->view[DST]);
    int64_t count = box_count(&table);
    w.accumulator = facts_of(w.to)->class == CLASS_FLOAT && bytes_of(w.to) < 4 ? NDM_F32 : w.to;
    w.cells = calloc((size_t)count + 1, sizeof *w.cells);
    if (!w.cells)
        return NDM_ERR_MEMORY;
    oracle_visit_updates(call, apply_update, &w);
    for (const cell *target = w.cells; target < w.cells + count; target++)
        if (target->element)
            oracle_store_total(w.to, target->element, w.accumulator, target->total, saturate);
    free(w.cells);
    return NDM_OK;
}

static oracle_verdict run_indexing(const op_call *call, bool saturate)
{
    oracle_verdict verdict = {NDM_OK};
    indexing op = start_indexing(call);
    find_first_bad(&op, &verdict);
    if (op_reads_table(call->kind))
        read_table(&op, saturate);
    else if (verdict.status == NDM_OK)
        verdict.status = write_table(call, saturate);
    return verdict;
}

/* Finds the corner of the box in DST or in SRC. */
static bool find_corner(const op_call *window, int side, int64_t *corner, oracle_verdict *verdict)
{
    const ndm_view *array = &window->view[side];
    for (int64_t axis = 0; axis < array->rank && !window->at_origin[side]; axis++) {
        exact value = index_value(&window->view[DST_START + side], &axis);
        exact places = array->shape[axis] - window->extent[axis] + 1;
        bool from_the_end = window->options.index_mode == NDM_INDEX_CHECK && value < 0;
        corner[axis] = from_the_end ? BAD : coordinate_among(places, value, &window->options);
        if (corner[axis] == BAD)
            condemn(verdict, axis, value);
        if (corner[axis] < 0)
            return false;
    }
    return true;
}

bool oracle_place_window(const op_call *window, op_call *copy, oracle_verdict *verdict)
{
    *copy = *window;
    copy->kind = OP_COPY;
    for (int side = DST; side <= SRC; side++) {
        ndm_view *part = &copy->view[side];
        int64_t corner[NDM_MAX_RANK] = {0};
        memcpy(part->shape, window->extent, (size_t)part->rank * sizeof *part->shape);
        if (count_of(part) == 0 || !find_corner(window, side, corner, verdict))
            return false;
        part->data = element_at(&window->view[side], corner, part->rank);
    }
    return true;
}

static void copy_elements(const ndm_view *dst, const ndm_view *src, bool saturate)
{
    box b = box_of(dst);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
        oracle_cast(dst->dtype, element_at(dst, b.at, b.rank), src->dtype,
                    element_at(src, b.at, b.rank), saturate);
}

oracle_verdict oracle_run(const op_call *call)
{
    bool saturate = (call->options.flags & NDM_SATURATE) != 0;
    oracle_verdict verdict = {NDM_OK};
    op_call copy;
    if (op_has_index(call->kind))
        return run_indexing(call, saturate);
    if (call->kind == OP_COPY_WINDOW) {
        if (!oracle_place_window(call, &copy, &verdict))
            return verdict;
        call = &copy;
    }
    for (int k = 0, outputs = op_output_count(call); k < outputs; k++)
        copy_elements(op_operand(call, k), op_operand(call, outputs + k), saturate);
    return verdict;
}
