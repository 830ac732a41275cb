/* Cases of ndm_index_dot. */
#include "tools/verify/generator/compose.h"

/* Mostly whole vectors; also none, and more than a backend buffers at a time. */
static int64_t draw_length(rng *r)
{
    if (rng_one_in(r, 12))
        return rng_between(r, 500, 1100);
    return rng_one_in(r, 2) ? 4 * rng_between(r, 1, 40) : rng_between(r, 0, 70);
}

void compose_dot(rng *r, test_case *c, int scale)
{
    ndm_view *view = c->call.view;
    int32_t dtype = view[DST].dtype, rank = 2 + rng_below(r, 2);
    int64_t length = draw_length(r), heads = rng_between(r, !rng_one_in(r, 12), 5),
            entries = rng_between(r, 0, (length > 200 ? 6 : 60) * (int64_t)scale);
    view[DST] = (ndm_view){.dtype = dtype, .rank = rank - 1, .shape = {entries, heads}};
    if (dtype != NDM_F64 && rng_one_in(r, 3))
        view[DST].dtype = NDM_F16 + rng_below(r, 3);
    bool overlaps = rng_one_in(r, 12), is_dense = rng_one_in(r, 2);
    c->buffer[rng_one_in(r, 2) || overlaps ? DST : INDEX].on_host = false;
    lay_after(r, c, DST, DST, ANY_FEATURES);
    for (int side = 0; side < 2; side++) {
        ndm_view *rows = &view[DOT_A + side];
        *rows = (ndm_view){.dtype = dtype, .rank = rank, .shape = {rng_between(r, 0, 20), heads}};
        rows->shape[rank - 1] = length;
        (overlaps ? lay_over : lay_after)(r, c, DOT_A + side, overlaps ? DST : SRC + side,
                                          is_dense ? DENSE : ANY_FEATURES);
        view[DOT_A_INDEX + side] = (ndm_view){
            .dtype = (int32_t)rng_between(r, NDM_I8, NDM_U64), .rank = 1, .shape = {entries}};
        lay_after(r, c, DOT_A_INDEX + side, INDEX - side, ANY_FEATURES);
    }
}

void draw_dot_values(rng *r, const op_call *call)
{
    for (int side = 0; side < 2; side++) {
        const ndm_view *rows = &call->view[DOT_A + side];
        draw_each_value(r, rows, (term_recipe){NDM_SUM, rows->dtype});
        draw_indices(r, &call->view[DOT_A_INDEX + side], rows->shape[0],
                     (index_pattern)rng_below(r, PATTERNS), &call->options);
    }
}
