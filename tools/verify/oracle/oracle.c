/* The operations as plain loops. */
#include "tools/verify/oracle/index_value.h"

#include <stdlib.h>
#include <string.h>

typedef struct indexing {
    const op_call *call;
    const ndm_view *table, *index;
    int axis;
    box loop;
    int64_t target[NDM_MAX_RANK]; /* in the table, for the loop's present point */
} indexing;

static int64_t coordinate_of(const indexing *op, exact value)
{
    return coordinate_among(op->table->shape[op->axis], value, &op->call->options);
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

typedef struct writing {
    reduction_rule rule;
    oracle_total *totals; /* one for each element of the table */
} writing;

static void apply_update(void *state, oracle_update update)
{
    const writing *w = state;
    oracle_apply(&w->rule, &w->totals[update.target], update.to, update.from, NULL);
}

static ndm_status write_table(const op_call *call)
{
    int64_t count = count_of(&call->view[DST]);
    writing w = {
        {call->view[DST].dtype, call->view[SRC].dtype, 0, op_reduction(call), call->options},
        calloc((size_t)count + 1, sizeof *w.totals)};
    if (!w.totals)
        return NDM_ERR_MEMORY;
    oracle_visit_updates(call, apply_update, &w);
    for (const oracle_total *total = w.totals; total < w.totals + count; total++)
        oracle_finish(&w.rule, total);
    free(w.totals);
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
        verdict.status = write_table(call);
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
    if (call->kind == OP_MOVE)
        return oracle_move(call);
    if (call->kind == OP_INDEX_DOT)
        return oracle_dot(call);
    if (op_lists_positions(call->kind))
        return oracle_list_positions(call);
    if (op_is_scaled(call->kind)) {
        oracle_scaled_cast(call);
        return verdict;
    }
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
