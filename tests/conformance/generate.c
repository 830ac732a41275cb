/* Cases take the kinds in turn, and each kind has a turn for every pair of dtypes. */
#include "tests/conformance/any_order.h"
#include "tests/conformance/box.h"
#include "tests/conformance/case.h"
#include "tests/conformance/kinds.h"

#include <stdlib.h>
#include <string.h>

enum { DTYPES = NDM_C128, GUARD_BYTES = 256 };

int64_t case_cycle(void) { return (int64_t)case_kind_count * DTYPES * DTYPES; }

static int draw_features(rng *r, int features, bool is_input)
{
    if (features != ANY_FEATURES)
        return features;
    uint64_t bits = rng_bits(r);
    features = (int)(bits & bits >> 8 & ALL_FEATURES);
    return is_input ? features : features & ~REPEATED;
}

/* Decides who lies where. One operand always lies on the device, so that a GPU does the work. */
static void draw_places(rng *r, test_case *c, const case_kind *kind)
{
    int count = op_operand_count(kind->op), anchor = rng_below(r, count);
    for (int k = 0; k < count; k++) {
        bool shares = kind->overlapping || (kind->size == SMALL && rng_one_in(r, 16));
        c->buffer_of[k] = shares ? DST : k;
        c->buffer[k].on_host = rng_one_in(r, kind->op == OP_FILL && k == SRC ? 2 : 8);
    }
    if (kind->op == OP_FILL && !rng_one_in(r, 8))
        anchor = DST;
    c->buffer[c->buffer_of[anchor]].on_host = false;
}

/* An input's buffer ends with its last byte, so that a sanitizer sees a read past it. */
static void draw_placement(rng *r, test_case *c, int operand, int features)
{
    ndm_view *view = &c->call.view[operand];
    case_buffer *buffer = &c->buffer[c->buffer_of[operand]];
    int64_t span = 0, origin = 0, start = 0, scalar = facts_of(view->dtype)->part_bytes;
    int64_t guard = c->buffer_of[operand] == DST ? GUARD_BYTES : 0;
    draw_strides(r, view, features, &span, &origin);
    if (c->buffer_of[operand] != operand)
        start = rng_between(r, 0, (buffer->size - 2 * guard) / scalar / 2) * scalar;
    else if (features & OFFSET)
        start = rng_between(r, 1, 15) * (buffer->on_host ? 1 : scalar);
    c->offset[operand] = guard + start + origin;
    if (buffer->size < start + span + 2 * guard)
        buffer->size = start + span + 2 * guard;
}

op_call case_call(const test_case *c, void *const base[OPERANDS])
{
    op_call call = c->call;
    for (int k = 0; k < op_operand_count(call.kind); k++) {
        box b = box_of(&call.view[k]);
        call.view[k].data = box_count(&b) ? (char *)base[c->buffer_of[k]] + c->offset[k] : NULL;
    }
    return call;
}

static void draw_layouts(rng *r, test_case *c, const case_kind *kind)
{
    /* Aimed kinds mostly keep their rows contiguous, which the fastest ways need. */
    static const int aimed[] = {DENSE,  DENSE,           DENSE,        DENSE,
                                OFFSET, OFFSET | PADDED, ANY_FEATURES, ANY_FEATURES};
    int features[OPERANDS] = {kind->dst_features, kind->src_features, ANY_FEATURES};
    if (is_aimed(kind))
        features[DST] = features[SRC] = features[INDEX] =
            aimed[rng_below(r, sizeof aimed / sizeof *aimed)];
    draw_places(r, c, kind);
    for (int k = 0; k < op_operand_count(kind->op); k++)
        draw_placement(r, c, k, draw_features(r, features[k], k != DST));
}

op_call case_oracle_call(const test_case *c, uint8_t *result)
{
    op_call call = case_call(
        c, (void *[]){c->buffer[DST].bytes, c->buffer[SRC].bytes, c->buffer[INDEX].bytes});
    call.view[DST].data = result + c->offset[DST];
    return call;
}

/* Random bytes are the guards, and the poison that shows an element that was not written. */
static bool draw_buffers(rng *r, test_case *c)
{
    for (int k = 0; k < op_operand_count(c->call.kind); k++) {
        if (c->buffer_of[k] != k)
            continue;
        c->buffer[k].bytes = malloc((size_t)c->buffer[k].size + 1);
        if (!c->buffer[k].bytes)
            return false;
        draw_bytes(r, c->buffer[k].bytes, c->buffer[k].size);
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
    op_call call = case_oracle_call(c, c->buffer[DST].bytes);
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
    return !must_be_exact || make_exact_in_any_order(r, &call);
}

static bool work_out_expected(test_case *c)
{
    c->expected = malloc((size_t)c->buffer[DST].size);
    if (!c->expected)
        return false;
    memcpy(c->expected, c->buffer[DST].bytes, (size_t)c->buffer[DST].size);
    op_call call = case_oracle_call(c, c->expected);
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
    call->view[SRC].dtype = casts ? NDM_BOOL + pair / DTYPES : call->view[DST].dtype;
    call->view[INDEX].dtype = (int32_t)rng_between(r, NDM_I8, NDM_U64);
    if (is_aimed(kind) && !rng_one_in(r, 3)) /* a narrow index reaches few targets */
        call->view[INDEX].dtype = rng_one_in(r, 2) ? NDM_I32 : NDM_I64;
}

/* Aimed kinds have no turns for index_add and scatter_add, so they take more sums. */
static int32_t draw_reduction(rng *r, const case_kind *kind, int32_t dtype)
{
    if (facts_of(dtype)->parts == 2 || (is_aimed(kind) && rng_one_in(r, 4)))
        return NDM_SUM;
    return (int32_t)rng_between(r, NDM_SUM, NDM_MAX);
}

static void draw_options(rng *r, test_case *c, const case_kind *kind)
{
    ndm_options *options = &c->call.options;
    options->flags = rng_one_in(r, is_aimed(kind) ? 4 : 2) ? NDM_SATURATE : 0;
    options->flags |= rng_one_in(r, 3) ? NDM_ASYNC : 0;
    options->index_mode = rng_one_in(r, 3) ? NDM_INDEX_CHECK : rng_below(r, 4);
    options->index_base = rng_one_in(r, 3);
    if (op_takes_reduction(kind->op))
        c->call.reduction = draw_reduction(r, kind, c->call.view[DST].dtype);

    /* Operands that share bytes cannot each be given the values that make a result exact. */
    bool shares = c->buffer_of[SRC] == DST || c->buffer_of[INDEX] == DST;
    if (op_has_index(kind->op) && !(shares && order_affects_rounding(&c->call)) &&
        rng_one_in(r, is_aimed(kind) && !op_reads_table(kind->op) ? 3 : 5))
        options->flags |= NDM_ANY_ORDER;
}

bool case_generate_scaled(test_case *c, uint64_t seed, int64_t number, int scale)
{
    int64_t which = number % case_kind_count, turn = number / case_kind_count % case_cycle();
    const case_kind *kind = &case_kinds[which];
    rng stream = rng_stream(seed, (uint64_t)number), *r = &stream;
    *c = (test_case){.call.kind = kind->op};
    /* 40 shares no factor with 17, so all pairs come up, and a short run already mixes widths. */
    draw_dtypes(r, &c->call, kind, (int)((turn * 40 + which * 23) % ((int64_t)DTYPES * DTYPES)));
    if (is_aimed(kind))
        draw_aimed_shapes(r, &c->call, kind->size,
                          scale > 1 || (turn + which) % kind->full_every == 0);
    else
        draw_general_shapes(r, &c->call, kind, scale);
    draw_layouts(r, c, kind);
    draw_options(r, c, kind);
    return draw_buffers(r, c) && draw_contents(r, c, kind) && work_out_expected(c);
}

bool case_generate(test_case *c, uint64_t seed, int64_t number)
{
    return case_generate_scaled(c, seed, number, 1);
}

void case_free(test_case *c)
{
    for (int k = 0; k < OPERANDS; k++)
        free(c->buffer[k].bytes);
    free(c->expected);
}
