#include "tools/verify/generator/compose.h"

typedef struct footprint {
    int features;
    int64_t span, origin;
    int64_t grain; /* of the addresses that the operand may have */
} footprint;

static footprint draw_footprint(rng *r, test_case *c, int operand, int buffer, int features)
{
    ndm_view *view = op_operand(&c->call, operand);
    if (features == ANY_FEATURES) {
        uint64_t bits = rng_bits(r);
        features = (int)(bits & bits >> 8 & ALL_FEATURES);
        features &= operand < op_output_count(&c->call) ? ~REPEATED : ALL_FEATURES;
    }
    footprint f = {.features = features, .grain = facts_of(view->dtype)->part_bytes};
    if (c->buffer[buffer].on_host && (features & OFFSET))
        f.grain = 1;
    draw_strides(r, view, features, &f.span, &f.origin);
    return f;
}

static void settle(test_case *c, int operand, int buffer, footprint f, int64_t start)
{
    c->buffer_of[operand] = buffer;
    c->offset[operand] = start + f.origin;
    if (c->buffer[buffer].size < start + f.span)
        c->buffer[buffer].size = start + f.span;
}

void lay_after(rng *r, test_case *c, int operand, int buffer, int features)
{
    footprint f = draw_footprint(r, c, operand, buffer, features);
    int64_t start = (c->buffer[buffer].size + 15) / 16 * 16;
    if (f.features & OFFSET)
        start += rng_between(r, 1, 15) * f.grain;
    settle(c, operand, buffer, f, start);
}

void lay_over(rng *r, test_case *c, int operand, int buffer, int features)
{
    footprint f = draw_footprint(r, c, operand, buffer, features);
    int64_t first = buffer == DST ? GUARD_BYTES : 0, used = c->buffer[buffer].size - first;
    /* A lone destination would mostly be missed from its second half. */
    int64_t latest = c->call.kind == OP_COPY_BATCH ? used : used / 2;
    settle(c, operand, buffer, f, first + rng_between(r, 0, latest / f.grain) * f.grain);
}
