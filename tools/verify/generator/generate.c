/* Cases take the kinds in turn, and each kind has a turn for every pair of dtypes. */
#include "tools/verify/generator/compose.h"
#include "tools/verify/oracle/any_order.h"
#include "tools/verify/oracle/box.h"

#include <stdlib.h>
#include <string.h>

enum { DTYPES = NDM_C128 };

int64_t case_cycle(void) { return (int64_t)case_kind_count * DTYPES * DTYPES; }

op_call case_call(const test_case *c, void *const base[OPERANDS])
{
    op_call call = c->call;
    for (int k = 0; k < op_operand_count(&call); k++) {
        ndm_view *view = op_operand(&call, k);
        view->data = count_of(view) ? (char *)base[c->buffer_of[k]] + c->offset[k] : NULL;
        view->memory = NDM_HOST;
    }
    return call;
}

op_call case_own_call(const test_case *c)
{
    return case_call(
        c, (void *[]){c->buffer[DST].bytes, c->buffer[SRC].bytes, c->buffer[INDEX].bytes});
}

op_call case_oracle_call(const test_case *c)
{
    op_call call = case_own_call(c);
    for (int k = 0; k < op_output_count(&call); k++)
        op_operand(&call, k)->data = c->buffer[c->buffer_of[k]].expected + c->offset[k];
    return call;
}

/* Decides who lies where. One operand always lies on the device, so that a GPU does the work. */
static void draw_buffers_of_operands(rng *r, test_case *c, const case_kind *kind)
{
    int count = op_operand_count(&c->call), anchor = rng_below(r, count);
    for (int k = 0; k < count; k++) {
        bool shares = kind->overlapping || (kind->size == SMALL && rng_one_in(r, 16));
        c->buffer_of[k] = shares ? DST : k;
    }
    if (kind->op == OP_FILL) {
        c->buffer[SRC].on_host = rng_one_in(r, 2);
        anchor = rng_one_in(r, 8) ? anchor : DST;
    }
    c->buffer[c->buffer_of[anchor]].on_host = false;
}

static void compose_plain_call(rng *r, test_case *c, const case_kind *kind)
{
    /* Aimed kinds mostly keep their rows contiguous, which the fastest ways need. */
    static const int aimed[] = {DENSE,  DENSE,           DENSE,        DENSE,
                                OFFSET, OFFSET | PADDED, ANY_FEATURES, ANY_FEATURES};
    int features[OPERANDS] = {kind->dst_features, kind->src_features, ANY_FEATURES};
    if (is_aimed(kind))
        features[DST] = features[SRC] = features[INDEX] =
            aimed[rng_below(r, sizeof aimed / sizeof *aimed)];
    draw_buffers_of_operands(r, c, kind);
    for (int k = 0; k < OPERANDS && k < op_operand_count(&c->call); k++)
        (c->buffer_of[k] == k ? lay_after : lay_over)(r, c, k, c->buffer_of[k], features[k]);
}

static bool holds_one_of(const test_case *c, int buffer, int operands)
{
    for (int k = 0; k < operands; k++)
        if (c->buffer_of[k] == buffer)
            return true;
    return false;
}

/* Random bytes are the guards, and the poison that shows an element that was not written. An
 * input's buffer ends with its last byte, so that a sanitizer sees a read past it. */
static bool draw_buffers(rng *r, test_case *c)
{
    for (int k = 0; k < OPERANDS; k++) {
        case_buffer *buffer = &c->buffer[k];
        bool written = k == DST || holds_one_of(c, k, op_output_count(&c->call));
        if (!written && !holds_one_of(c, k, op_operand_count(&c->call)))
            continue;
        buffer->size += written ? GUARD_BYTES : 0;
        buffer->bytes = malloc((size_t)buffer->size + 1);
        buffer->expected = written ? malloc((size_t)buffer->size) : NULL;
        if (!buffer->bytes || (written && !buffer->expected))
            return false;
        draw_bytes(r, buffer->bytes, buffer->size);
    }
    return true;
}

static void draw_operand_values(rng *r, const test_case *c, int operand, bool whole)
{
    const case_buffer *buffer = &c->buffer[c->buffer_of[operand]];
    int32_t dtype = c->call.view[operand].dtype;
    int64_t phase = c->offset[operand] % bytes_of(dtype);
    draw_terms(r, buffer->bytes + phase, (buffer->size - phase) / bytes_of(dtype), dtype,
               (term_recipe){op_reduction(&c->call), c->call.view[DST].dtype, whole});
}

static index_pattern draw_pattern(rng *r, const case_kind *kind)
{
    if (kind->size == HOT_TARGET)
        return rng_one_in(r, 3) ? FEW : ONE_HOT;
    return is_aimed(kind) && rng_one_in(r, 3) ? UNIFORM : (index_pattern)rng_below(r, PATTERNS);
}

static bool draw_contents(rng *r, const test_case *c, const case_kind *kind)
{
    op_call call = case_own_call(c);
    if (call.kind == OP_COPY_BATCH) {
        draw_batch_values(r, &call);
        return true;
    }
    if (op_is_scaled(call.kind)) {
        draw_scaled_values(r, &call);
        return true;
    }
    if (call.kind == OP_MOVE)
        draw_move_values(r, c);
    if (op_lists_positions(call.kind))
        draw_position_values(r, &call);
    if (call.kind == OP_INDEX_DOT)
        draw_dot_values(r, &call);
    if (call.kind == OP_MOVE || op_lists_positions(call.kind) || call.kind == OP_INDEX_DOT)
        return true;
    bool must_be_exact = (call.options.flags & NDM_ANY_ORDER) && order_affects_rounding(&call);
    if (op_reduction(&call))
        draw_operand_values(r, c, DST, false);
    if (op_reduction(&call) || call.view[SRC].dtype != call.view[DST].dtype)
        draw_operand_values(r, c, SRC, must_be_exact);
    if (op_has_index(call.kind)) {
        const ndm_view *table = &call.view[op_reads_table(call.kind) ? SRC : DST];
        int64_t extent = table->shape[(call.axis + table->rank) % table->rank];
        draw_indices(r, &call.view[INDEX], extent, draw_pattern(r, kind), &call.options);
    }
    for (int side = DST; side <= SRC && call.kind == OP_COPY_WINDOW; side++)
        draw_start(r, &call.view[DST_START + side], &call.view[side], call.extent, &call.options);
    return !must_be_exact || make_exact_in_any_order(r, &call);
}

bool case_work_out_expected(test_case *c)
{
    for (const case_buffer *buffer = c->buffer; buffer < c->buffer + OPERANDS; buffer++)
        if (buffer->expected)
            memcpy(buffer->expected, buffer->bytes, (size_t)buffer->size);
    op_call call = case_oracle_call(c);
    c->verdict = oracle_run(&call);
    return c->verdict.status != NDM_ERR_MEMORY;
}

static void draw_dtypes(rng *r, op_call *call, const case_kind *kind, int pair)
{
    static const int32_t atomic[] = {NDM_I32, NDM_I64, NDM_F16, NDM_BF16,
                                     NDM_F32, NDM_F64, NDM_U32};
    static const int32_t narrow[] = {NDM_U8, NDM_F16, NDM_F8E4M3};
    bool casts = kind->dtypes == ALL_PAIRS || (kind->dtypes == SOME_CASTS && rng_one_in(r, 3));
    call->view[DST].dtype = kind->dtypes == ATOMIC_DTYPES
                                ? atomic[(size_t)pair % (sizeof atomic / sizeof *atomic)]
                                : NDM_BOOL + pair % DTYPES;
    if (kind->dtypes == NARROW)
        call->view[DST].dtype = narrow[(size_t)pair % (sizeof narrow / sizeof *narrow)];
    if (kind->dtypes == STORAGE)
        call->view[DST].dtype = pair % 2 ? NDM_F8E8M0 : NDM_F4E2M1X2;
    call->view[SRC].dtype = casts ? NDM_BOOL + pair / DTYPES : call->view[DST].dtype;
    if (kind->dtypes == FLOATS) {
        call->view[DST].dtype = NDM_F16 + pair % 4;
        call->view[SRC].dtype =
            rng_one_in(r, 3) ? NDM_F16 + rng_below(r, 4) : call->view[DST].dtype;
    }
    call->view[INDEX].dtype = (int32_t)rng_between(r, NDM_I8, NDM_U64);
    if (is_aimed(kind) && !rng_one_in(r, 3)) /* a narrow index reaches few targets */
        call->view[INDEX].dtype = rng_one_in(r, 2) ? NDM_I32 : NDM_I64;
}

/* Aimed kinds have no turns for index_add and scatter_add, so they take more sums. */
static int32_t draw_reduction(rng *r, const case_kind *kind, int32_t dtype)
{
    if (facts_of(dtype)->parts == 2 || (is_aimed(kind) && rng_one_in(r, 4)))
        return NDM_SUM;
    bool may_average = facts_of(dtype)->class == CLASS_FLOAT && rng_one_in(r, 2);
    return (int32_t)rng_between(r, NDM_SUM, may_average ? NDM_MEAN : NDM_MAX);
}

static void draw_options(rng *r, test_case *c, const case_kind *kind)
{
    ndm_options *options = &c->call.options;
    options->flags = rng_one_in(r, is_aimed(kind) ? 4 : 2) ? NDM_SATURATE : 0;
    options->flags |= rng_one_in(r, 3) ? NDM_ASYNC : 0;
    options->index_mode = rng_one_in(r, 3) ? NDM_INDEX_CHECK : rng_below(r, NDM_INDEX_STRICT + 1);
    options->index_base = rng_one_in(r, 3);
    if (op_takes_reduction(kind->op)) {
        c->call.reduction = draw_reduction(r, kind, c->call.view[DST].dtype);
        options->start = rng_one_in(r, 6) ? NDM_EXCLUDE_SELF : NDM_INCLUDE_SELF;
    }

    /* Operands that share bytes cannot each be given the values that make a result exact. */
    bool shares = c->buffer_of[SRC] == DST || c->buffer_of[INDEX] == DST;
    if (op_has_index(kind->op) && !(shares && order_affects_rounding(&c->call)) &&
        rng_one_in(r, is_aimed(kind) && !op_reads_table(kind->op) ? 3 : 5))
        options->flags |= NDM_ANY_ORDER;
}

/* Gives the operands their shapes, strides and sites. False if out of memory. */
static bool compose(rng *r, test_case *c, const case_kind *kind, int scale, bool full)
{
    for (int k = 0; k < OPERANDS; k++) {
        c->buffer[k].on_host = rng_one_in(r, 4);
        c->buffer[k].pinned = rng_one_in(r, 2);
    }
    c->buffer[DST].size = GUARD_BYTES;
    if (kind->op == OP_COPY_BATCH)
        return compose_batch(r, c, kind, scale);
    if (kind->op == OP_MOVE)
        return compose_move(r, c, kind, scale);
    if (op_is_scaled(kind->op)) {
        compose_scaled(r, c, kind, scale, full);
        return true;
    }
    if (op_lists_positions(kind->op) || kind->op == OP_INDEX_DOT) {
        (kind->op == OP_INDEX_DOT ? compose_dot : compose_positions)(r, c, scale);
        return true;
    }
    if (is_aimed(kind))
        draw_aimed_shapes(r, &c->call, kind->size, full);
    else
        draw_general_shapes(r, &c->call, kind, scale);
    (kind->op == OP_COPY_WINDOW ? compose_window : compose_plain_call)(r, c, kind);
    return true;
}

bool case_generate_scaled(test_case *c, uint64_t seed, int64_t number, int scale)
{
    int64_t which = number % case_kind_count, turn = number / case_kind_count % case_cycle();
    const case_kind *kind = &case_kinds[which];
    rng stream = rng_stream(seed, (uint64_t)number), *r = &stream;
    *c = (test_case){.call.kind = kind->op};
    /* 40 shares no factor with 17, so all pairs come up, and a short run already mixes widths. */
    draw_dtypes(r, &c->call, kind, (int)((turn * 40 + which * 23) % ((int64_t)DTYPES * DTYPES)));
    bool full = scale > 1 || (kind->full_every && (turn + which) % kind->full_every == 0);
    if (!compose(r, c, kind, scale, full))
        return false;
    draw_options(r, c, kind);
    return draw_buffers(r, c) && draw_contents(r, c, kind) && case_work_out_expected(c);
}

bool case_generate(test_case *c, uint64_t seed, int64_t number)
{
    return case_generate_scaled(c, seed, number, 1);
}

void case_free(test_case *c)
{
    for (int k = 0; k < OPERANDS; k++) {
        free(c->buffer[k].bytes);
        free(c->buffer[k].expected);
    }
    free(c->call.boxes);
}
