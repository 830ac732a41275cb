/* Cases take the kinds below in turn, and each kind goes through all pairs of dtypes. */
#include "tests/conformance/box.h"
#include "tests/conformance/case.h"
#include "tests/conformance/draw.h"

#include <stdlib.h>
#include <string.h>

enum {
    DTYPES = NDM_C128,
    GUARD_BYTES = 256,
    ANY_FEATURES = -1 /* a few, drawn for each case */
};

typedef enum case_size {
    SMALL,     /* also empty, and rank 0 */
    MEDIUM,    /* enough for tiles, and for threads */
    LONG_ROWS, /* medium, with a long last axis */
    LARGE      /* medium, but now and then enough for the largest tiles */
} case_size;

typedef struct case_kind {
    op_kind op;
    case_size size;
    int dst_features, src_features;
    bool same_dtype; /* moves without a cast have kernels of their own, so they get extra turns */
    bool overlapping;
} case_kind;

static const case_kind kinds[] = {
    {OP_COPY, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_COPY, MEDIUM, DENSE, DENSE, false, false},
    {OP_COPY, LONG_ROWS, OFFSET | PADDED, OFFSET | PADDED, false, false},
    {OP_COPY, MEDIUM, DENSE, PERMUTED, false, false},
    {OP_COPY, MEDIUM, OFFSET, STEPPED | PERMUTED, false, false},
    {OP_COPY, MEDIUM, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_COPY, SMALL, ANY_FEATURES, ANY_FEATURES, false, true},
    {OP_COPY, LARGE, DENSE, PERMUTED, true, false},
    {OP_COPY, MEDIUM, ANY_FEATURES, ANY_FEATURES, true, false},
    {OP_COPY, LONG_ROWS, ANY_FEATURES, ANY_FEATURES, true, true},
    {OP_FILL, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_FILL, MEDIUM, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_INDEX_SELECT, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_GATHER, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_INDEX_COPY, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_SCATTER, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_INDEX_ADD, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_SCATTER_ADD, SMALL, ANY_FEATURES, ANY_FEATURES, false, false},
    {OP_INDEX_SELECT, MEDIUM, DENSE, ANY_FEATURES, true, false},
    {OP_GATHER, MEDIUM, ANY_FEATURES, ANY_FEATURES, true, false},
    {OP_INDEX_COPY, MEDIUM, ANY_FEATURES, DENSE, true, false},
    {OP_SCATTER, MEDIUM, ANY_FEATURES, ANY_FEATURES, true, false},
    {OP_INDEX_ADD, MEDIUM, ANY_FEATURES, ANY_FEATURES, true, false},
    {OP_SCATTER_ADD, MEDIUM, ANY_FEATURES, ANY_FEATURES, true, false},
};
enum { KINDS = sizeof kinds / sizeof *kinds };

int64_t case_cycle(void) { return (int64_t)KINDS * DTYPES * DTYPES; }

static void draw_any_shape(rng *r, ndm_view *view, case_size size, int least_rank, int64_t scale)
{
    int rank = (int)rng_between(r, size == SMALL ? least_rank : 1, 5);
    int64_t count = size == SMALL ? rng_between(r, 1, 600) : rng_between(r, 17000, 50000);
    count *= size == SMALL ? scale * scale : scale;
    if (size == LARGE && rng_one_in(r, 16)) {
        draw_shape(r, view, rank + 1, (count / scale << 9) / bytes_of(view->dtype));
    } else if (size == LONG_ROWS) {
        int64_t row = rng_between(r, 1024, 4000);
        draw_shape(r, view, rank % 3, count / row);
        view->shape[view->rank++] = row;
    } else if (rng_one_in(r, size == SMALL ? 12 : 40)) {
        draw_tall_shape(r, view, size == SMALL ? 7 : 15);
    } else {
        draw_shape(r, view, rank, count);
    }
    if (size == SMALL && view->rank > 0 && rng_one_in(r, 16))
        view->shape[rng_below(r, view->rank)] = 0;
}

static void set_shape(ndm_view *view, const int64_t *shape, int rank)
{
    view->rank = rank;
    memcpy(view->shape, shape, (size_t)rank * sizeof *shape);
}

static void draw_copy_shapes(rng *r, op_call *call, const case_kind *kind, int scale)
{
    ndm_view *dst = &call->view[DST], *src = &call->view[SRC];
    draw_any_shape(r, dst, kind->size, 0, scale);
    set_shape(src, dst->shape, dst->rank);
    if (kind->op == OP_FILL)
        set_shape(src, (const int64_t[]){1, 1}, rng_below(r, 3));
    else if (kind->src_features == ANY_FEATURES && rng_one_in(r, 5))
        draw_broadcast_shape(r, src);
}

/* Draws the loop's shape, and then which of its axes the index stands for. */
static void draw_index_shapes(rng *r, op_call *call, const case_kind *kind, int scale)
{
    bool reads = op_reads_table(kind->op), per_element = op_per_element(kind->op);
    ndm_view *table = &call->view[reads ? SRC : DST], *values = &call->view[reads ? DST : SRC];
    draw_any_shape(r, values, kind->size, per_element, scale);
    int rank = values->rank;
    int covered = per_element ? 1 : (int)rng_between(r, rank == NDM_MAX_RANK, rank < 3 ? rank : 3);
    if (covered == 0 && rank > 0 && kind->size != SMALL)
        covered = 1;
    int axis = rng_below(r, rank - covered + 1), slack = 2;
    int64_t picks = 1;
    for (int k = 0; k < covered; k++)
        picks *= values->shape[axis + k];

    table->rank = rank - covered + 1;
    for (int k = 0; k < table->rank; k++) {
        if (k != axis)
            table->shape[k] = values->shape[k < axis ? k : k + covered - 1];
        if (k != axis && per_element && rng_one_in(r, 4) && slack-- > 0)
            table->shape[k]++;
    }
    table->shape[axis] = rng_between(r, 1, rng_one_in(r, 3) ? 4 : 2 * picks + 2);
    if (kind->size == SMALL && rng_one_in(r, 25))
        table->shape[axis] = 0;
    set_shape(&call->view[INDEX], values->shape + (per_element ? 0 : axis),
              per_element ? rank : covered);
    if (!reads && rng_one_in(r, 5))
        draw_broadcast_shape(r, values);
    call->axis = rng_one_in(r, 2) ? axis : axis - table->rank;
}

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

static op_call call_before(const test_case *c)
{
    return case_call(
        c, (void *[]){c->buffer[DST].bytes, c->buffer[SRC].bytes, c->buffer[INDEX].bytes});
}

static void draw_operand_values(rng *r, const test_case *c, int operand)
{
    const case_buffer *buffer = &c->buffer[c->buffer_of[operand]];
    int32_t dtype = c->call.view[operand].dtype;
    int64_t phase = c->offset[operand] % bytes_of(dtype);
    draw_values(r, buffer->bytes + phase, (buffer->size - phase) / bytes_of(dtype), dtype);
}

/* Random bytes are the guards, and the poison that shows an element that was not written. */
static bool draw_contents(rng *r, test_case *c)
{
    for (int k = 0; k < op_operand_count(c->call.kind); k++) {
        if (c->buffer_of[k] != k)
            continue;
        c->buffer[k].bytes = malloc((size_t)c->buffer[k].size + 1);
        if (!c->buffer[k].bytes)
            return false;
        draw_bytes(r, c->buffer[k].bytes, c->buffer[k].size);
    }
    op_call call = call_before(c);
    if (op_adds(call.kind))
        draw_operand_values(r, c, DST);
    if (op_adds(call.kind) || call.view[SRC].dtype != call.view[DST].dtype)
        draw_operand_values(r, c, SRC);
    if (op_has_index(call.kind)) {
        const ndm_view *table = &call.view[op_reads_table(call.kind) ? SRC : DST];
        draw_indices(r, &call.view[INDEX], table->shape[(call.axis + table->rank) % table->rank],
                     &call.options);
    }
    return true;
}

/* The oracle's inputs stay in the untouched buffers: that is what "read first" means. */
static bool work_out_expected(test_case *c)
{
    c->expected = malloc((size_t)c->buffer[DST].size);
    if (!c->expected)
        return false;
    memcpy(c->expected, c->buffer[DST].bytes, (size_t)c->buffer[DST].size);
    op_call call = call_before(c);
    call.view[DST].data = c->expected + c->offset[DST];
    c->verdict = oracle_run(&call);
    return c->verdict.status != NDM_ERR_MEMORY;
}

static void draw_options(rng *r, ndm_options *options)
{
    options->flags = rng_one_in(r, 2) ? NDM_SATURATE : 0;
    options->flags |= rng_one_in(r, 3) ? NDM_ASYNC : 0;
    options->index_mode = rng_one_in(r, 3) ? NDM_INDEX_CHECK : rng_below(r, 4);
    options->index_base = rng_one_in(r, 3);
}

bool case_generate_scaled(test_case *c, uint64_t seed, int64_t number, int scale)
{
    const case_kind *kind = &kinds[number % KINDS];
    /* 40 shares no factor with 17, so all pairs come up, and a short run already mixes widths. */
    int pair = (int)((number / KINDS % case_cycle() * 40 + number % KINDS * 23) %
                     ((int64_t)DTYPES * DTYPES));
    rng stream = rng_stream(seed, (uint64_t)number), *r = &stream;
    *c = (test_case){.call.kind = kind->op};
    op_call *call = &c->call;
    call->view[DST].dtype = NDM_BOOL + pair % DTYPES;
    call->view[SRC].dtype = kind->same_dtype ? call->view[DST].dtype : NDM_BOOL + pair / DTYPES;
    call->view[INDEX].dtype = (int32_t)rng_between(r, NDM_I8, NDM_U64);
    draw_options(r, &call->options);
    if (op_has_index(kind->op))
        draw_index_shapes(r, call, kind, scale);
    else
        draw_copy_shapes(r, call, kind, scale);

    draw_places(r, c, kind);
    const int features[OPERANDS] = {kind->dst_features, kind->src_features, ANY_FEATURES};
    for (int k = 0; k < op_operand_count(kind->op); k++)
        draw_placement(r, c, k, draw_features(r, features[k], k != DST));
    if (!draw_contents(r, c) || !work_out_expected(c))
        return false;
    if (op_has_index(kind->op) && !c->verdict.order_matters && rng_one_in(r, 6))
        call->options.flags |= NDM_ANY_ORDER;
    return true;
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
