/* Gives a case's operands their memory and their data. */
#include "tools/bench/bench.h"

static bool same_draw(const bench_draw *a, const bench_draw *b)
{
    return a->pattern == b->pattern && a->dtype == b->dtype && a->count == b->count &&
           a->extent == b->extent && a->off_by == b->off_by && a->line == b->line &&
           a->spread == b->spread;
}

/* Points a view of the random pool at the same place in other memory. */
static void place_view(const bench_rig *rig, ndm_view *view, const ndm_view *memory)
{
    view->data = (char *)memory->data + ((char *)view->data - rig->random.data);
    view->memory = memory->memory;
    view->device = memory->device;
}

static bool place_index(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    int64_t bytes = setup->bytes[INDEX];
    bench_draw draw = bench_draw_of_line(c, &setup->call);
    draw.count = bytes / (int64_t)ndm_dtype_size(draw.dtype);
    if (!bench_reserve_host(rig, &rig->host[INDEX], bytes) || !bench_reserve_own(rig, INDEX, bytes))
        return false;
    ndm_view host = bench_host_bytes(rig->host[INDEX].data, bytes),
             own = bench_own_bytes(rig, rig->own[INDEX].data, bytes);
    place_view(rig, &setup->mirror.view[INDEX], &host);
    place_view(rig, &setup->call.view[INDEX], &own);
    if (same_draw(&draw, &rig->drawn))
        return true;
    rig->drawn = draw;
    bench_draw_index(&draw, host.data);
    return bench_copy(rig, own, host);
}

/* All the bytes of an operand's array, in the memory where the case wants it. */
static bool reserve_operand(bench_rig *rig, const bench_case *c, int operand, int64_t bytes,
                            ndm_view *memory)
{
    bool on_host =
        (operand == c->view_of && c->host != NO_HOST) || (operand == SRC && c->op == OP_FILL);
    bool pinned = on_host && c->host == PINNED;
    bench_pool *pool = &rig->own[operand];
    if (pinned)
        pool = &rig->pinned;
    else if (on_host)
        pool = operand == SRC ? &rig->random : &rig->host[DST];
    if (!(pinned    ? bench_reserve_pinned(rig, bytes)
          : on_host ? bench_reserve_host(rig, pool, bytes)
                    : bench_reserve_own(rig, operand, bytes)))
        return false;
    *memory =
        on_host ? bench_host_bytes(pool->data, bytes) : bench_own_bytes(rig, pool->data, bytes);
    return true;
}

/* Only pinned memory does not hold the random data already. */
static bool place_source(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    ndm_view memory;
    if (!reserve_operand(rig, c, SRC, setup->bytes[SRC], &memory))
        return false;
    place_view(rig, &setup->call.view[SRC], &memory);
    return memory.data != rig->pinned.data ||
           bench_copy(rig, memory, bench_host_bytes(rig->random.data, setup->bytes[SRC]));
}

bool bench_poison(bench_rig *rig, const ndm_view *memory)
{
    return bench_ok(rig, ndm_fill(rig->ctx, memory,
                                  &(ndm_view){.data = &(uint8_t){0xFD}, .dtype = NDM_U8}, NULL));
}

/* A table starts as its mirror, copied from the context's own random data. */
static bool place_destination(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    ndm_view memory, random = bench_own_bytes(rig, rig->own[SRC].data, setup->bytes[DST]);
    if (!reserve_operand(rig, c, DST, setup->bytes[DST], &memory))
        return false;
    place_view(rig, &setup->call.view[DST], &memory);
    if (!bench_writes_table(c->op))
        return bench_poison(rig, &memory);
    if (!c->huge_table)
        return bench_copy(rig, memory, random);
    setup->mirror.view[DST].strides[c->axis] = 0;
    ndm_view one_row = setup->mirror.view[DST];
    place_view(rig, &one_row, &random);
    return bench_copy(rig, setup->call.view[DST], one_row);
}

static bool shape_mirror(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    return bench_ok(rig, bench_shape_call(c, rig->random.data, &setup->mirror, setup->bytes));
}

bool bench_prepare(bench_rig *rig, const bench_case *c, bench_setup *setup)
{
    const int64_t *bytes = setup->bytes;
    /* Once to learn the sizes, and again in case the pool has moved. */
    if (!bench_reserve_random(rig, 1) || !shape_mirror(rig, c, setup) ||
        !bench_reserve_random(rig, bytes[c->huge_table || bytes[SRC] > bytes[DST] ? SRC : DST]) ||
        !shape_mirror(rig, c, setup))
        return false;
    setup->call = setup->mirror;
    setup->call.options.flags |= c->any_order ? NDM_ASYNC | NDM_ANY_ORDER : NDM_ASYNC;
    return place_source(rig, c, setup) && place_destination(rig, c, setup) &&
           (!op_has_index(c->op) || place_index(rig, c, setup));
}
