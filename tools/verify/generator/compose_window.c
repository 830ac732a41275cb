/* A window's arrays around its box, and its starts. */
#include "tools/verify/generator/compose.h"
#include "tools/verify/oracle/box.h"

#include <string.h>

/* Lengthens some axes, to about twice the elements at most. Where the fastest axis is left alone or
 * grows by whole vectors, every start keeps the rows aligned. */
static void draw_room(rng *r, ndm_view *array)
{
    int32_t order[NDM_MAX_RANK] = {0};
    int64_t count = 1;
    for (int k = 0; k < array->rank; k++)
        count *= array->shape[k] ? array->shape[k] : 1;
    int64_t limit = 2 * count + 300;
    rng_permutation(r, order, array->rank);
    for (int k = 0; k < array->rank; k++) {
        int64_t *extent = &array->shape[order[k]], slice = count / (*extent ? *extent : 1);
        int64_t most = (limit - count) / slice;
        if (most < 1 || rng_one_in(r, 3))
            continue;
        int64_t more = rng_between(r, 1, most < 40 ? most : 40);
        more = more > 16 && rng_one_in(r, 2) ? 16 : more;
        *extent += more;
        count += more * slice;
    }
}

static void lay_out_arrays(rng *r, test_case *c, const case_kind *kind, bool shared)
{
    ndm_view *dst = &c->call.view[DST], *src = &c->call.view[SRC];
    draw_room(r, dst);
    lay_after(r, c, DST, DST, kind->dst_features);
    if (shared && dst->dtype == src->dtype && rng_one_in(r, 2)) { /* a move within one array */
        *src = *dst;
        c->buffer_of[SRC] = DST;
        c->offset[SRC] = c->offset[DST];
        return;
    }
    draw_room(r, src);
    (shared ? lay_over : lay_after)(r, c, SRC, shared ? DST : SRC, kind->src_features);
}

/* A start that lies beside an array shares its place, so the two starts' places may differ. */
static void lay_out_start(rng *r, test_case *c, const case_kind *kind, int side)
{
    int operand = DST_START + side;
    ndm_view *start = &c->call.view[operand];
    start->dtype = (int32_t)rng_between(r, NDM_I8, NDM_U64);
    start->rank = 1;
    start->shape[0] = c->call.view[side].rank;
    c->call.at_origin[side] = rng_one_in(r, 6);

    /* Entries that share their bytes are mostly bad, which would waste a large case. */
    int features = rng_below(r, ALL_FEATURES + 1) & ~(kind->size == SMALL ? 0 : REPEATED);
    if (kind->overlapping && rng_one_in(r, 4))
        lay_over(r, c, operand, DST, features);
    else
        lay_after(r, c, operand, rng_one_in(r, 3) ? c->buffer_of[side] : INDEX, features);
}

void compose_window(rng *r, test_case *c, const case_kind *kind)
{
    const ndm_view *dst = &c->call.view[DST];
    memcpy(c->call.extent, dst->shape, (size_t)dst->rank * sizeof *dst->shape);
    bool shared = kind->overlapping || rng_one_in(r, 16);
    int anchor = rng_below(r, OPERANDS);
    c->buffer[shared && anchor == SRC ? DST : anchor].on_host = false;
    lay_out_arrays(r, c, kind, shared);
    lay_out_start(r, c, kind, DST);
    lay_out_start(r, c, kind, SRC);
}
