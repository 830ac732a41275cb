/* The operations as plain loops. */
#include "tests/conformance/box.h"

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
    bool saturate;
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

static int64_t coordinate_of(const indexing *op, exact value)
{
    const ndm_options *options = &op->call->options;
    exact n = op->table->shape[op->axis], k = value - options->index_base;
    if (k >= 0 && k < n)
        return (int64_t)k;
    switch (options->index_mode) {
    case NDM_INDEX_SKIP: return PADDING;
    case NDM_INDEX_CLAMP: return n == 0 ? BAD : (int64_t)(k < 0 ? 0 : n - 1);
    case NDM_INDEX_WRAP: return n == 0 ? BAD : (int64_t)((k % n + n) % n);
    default: return options->index_base == 0 && k < 0 && k >= -n ? (int64_t)(k + n) : BAD;
    }
}

static void find_first_bad(const indexing *op, oracle_verdict *verdict)
{
    box b = box_of(op->index);
    for (int64_t position = 0, count = box_count(&b); position < count; position++, box_step(&b)) {
        exact value = index_value(op->index, b.at);
        if (coordinate_of(op, value) != BAD)
            continue;
        verdict->status = NDM_ERR_INDEX;
        verdict->bad_position = position;
        snprintf(verdict->bad_value, sizeof verdict->bad_value, "%s%" PRIu64, value < 0 ? "-" : "",
                 (uint64_t)(value < 0 ? -value : value));
        return;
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

static char *target_element(const indexing *op)
{
    return element_at(op->table, op->target, op->table->rank);
}

static void read_table(indexing *op)
{
    const ndm_view *dst = &op->call->view[DST];
    for (int64_t left = box_count(&op->loop); left > 0; left--, box_step(&op->loop)) {
        char *out = element_at(dst, op->loop.at, op->loop.rank);
        if (aim(op))
            oracle_cast(dst->dtype, out, op->table->dtype, target_element(op), op->saturate);
        else
            memset(out, 0, (size_t)bytes_of(dst->dtype));
    }
}

static void accumulate(int32_t dtype, char *sum, const char *term)
{
    const dtype_facts *type = facts_of(dtype);
    for (int at = 0; at < bytes_of(dtype); at += type->part_bytes) {
        union {
            uint64_t bits;
            double f64;
        } a = {read_bits(sum + at, type->part_bytes)}, b = {read_bits(term + at, type->part_bytes)};
        union {
            uint32_t bits;
            float f32;
        } x = {(uint32_t)a.bits}, y = {(uint32_t)b.bits};
        if (type->part == NDM_F64) {
            a.f64 += b.f64;
        } else if (type->part == NDM_F32) {
            x.f32 += y.f32;
            a.bits = x.bits;
        } else {
            a.bits = type->class == CLASS_BOOL ? a.bits || b.bits : a.bits + b.bits;
        }
        write_bits(sum + at, type->part_bytes, a.bits);
    }
}

/* One for each element of the table. */
typedef struct cell {
    char *element; /* NULL until an index names it */
    char sum[16];
} cell;

static cell *target_cell(const indexing *op, cell *cells)
{
    int64_t number = 0;
    for (int k = 0; k < op->table->rank; k++)
        number = number * op->table->shape[k] + op->target[k];
    return &cells[number];
}

static void write_table(indexing *op, cell *cells, int64_t cell_count, oracle_verdict *verdict)
{
    const ndm_view *src = &op->call->view[SRC];
    int32_t dtype = op->table->dtype;
    bool adds = op_adds(op->call->kind), floats = facts_of(dtype)->class == CLASS_FLOAT;
    int32_t accumulator = floats && bytes_of(dtype) < 4 ? NDM_F32 : dtype;
    for (int64_t left = box_count(&op->loop); left > 0; left--, box_step(&op->loop)) {
        if (!aim(op))
            continue;
        cell *target = target_cell(op, cells);
        const char *update = element_at(src, op->loop.at, op->loop.rank);
        verdict->order_matters |= adds ? floats : target->element != NULL;
        if (!target->element) {
            target->element = target_element(op);
            oracle_cast(accumulator, target->sum, dtype, target->element, false);
        }
        if (adds) {
            char term[16] = {0};
            oracle_cast(accumulator, term, src->dtype, update, op->saturate && !floats);
            accumulate(accumulator, target->sum, term);
        } else {
            oracle_cast(dtype, target->element, src->dtype, update, op->saturate);
        }
    }
    for (int64_t k = 0; adds && k < cell_count; k++)
        if (cells[k].element)
            oracle_store_sum(dtype, cells[k].element, accumulator, cells[k].sum, op->saturate);
}

static oracle_verdict run_indexing(const op_call *call, bool saturate)
{
    oracle_verdict verdict = {NDM_OK};
    indexing op = {.call = call,
                   .table = &call->view[op_reads_table(call->kind) ? SRC : DST],
                   .index = &call->view[INDEX],
                   .saturate = saturate};
    op.axis = call->axis < 0 ? call->axis + op.table->rank : call->axis;
    op.loop = box_of_updates(op_per_element(call->kind), op.table, op.axis, op.index);
    find_first_bad(&op, &verdict);
    if (op_reads_table(call->kind)) {
        read_table(&op);
    } else if (verdict.status == NDM_OK) {
        box table = box_of(op.table);
        cell *cells = calloc((size_t)box_count(&table) + 1, sizeof *cells);
        if (cells)
            write_table(&op, cells, box_count(&table), &verdict);
        else
            verdict.status = NDM_ERR_MEMORY;
        free(cells);
    }
    return verdict;
}

oracle_verdict oracle_run(const op_call *call)
{
    const ndm_view *dst = &call->view[DST], *src = &call->view[SRC];
    bool saturate = (call->options.flags & NDM_SATURATE) != 0;
    if (op_has_index(call->kind))
        return run_indexing(call, saturate);
    box b = box_of(dst);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
        oracle_cast(dst->dtype, element_at(dst, b.at, b.rank), src->dtype,
                    element_at(src, b.at, b.rank), saturate);
    return (oracle_verdict){NDM_OK};
}
