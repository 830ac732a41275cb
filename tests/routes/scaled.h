/* Draws scaled casts of any layout, and of sizes that take several launches. */
#ifndef TESTS_SCALED_H
#define TESTS_SCALED_H

#include "tests/routes/plans.h"

typedef struct drawn_scaled_cast {
    ndmi_blocked_array array;
    ndmi_operand operand[3]; /* dst, src and scales */
    int64_t shape[NDM_MAX_RANK], block[NDM_MAX_RANK];
} drawn_scaled_cast;

static inline void draw_scaled_cast(rng *r, drawn_scaled_cast *c)
{
    static const int32_t wide[] = {NDM_BF16, NDM_F16, NDM_F32, NDM_F64};
    static const int64_t blocks[] = {1, 1, 3, 16, 32, 128, 7168, INT64_MAX};
    ndmi_scaling scaling = {.action = (ndmi_scale_action)rng_below(r, 4)};
    int rank = (int)rng_between(r, 1, rng_one_in(r, 8) ? 10 : 3);
    int codes = scaling.action == NDMI_DEQUANTIZE ? NDMI_SRC : NDMI_DST;
    for (int k = 0; k < rank; k++) {
        c->shape[k] = (INT64_C(1) << rng_below(r, 32 / rank + 1)) + rng_one_in(r, 4);
        c->block[k] = ndmi_min(blocks[rng_below(r, NDMI_LENGTH(blocks))], c->shape[k]);
    }
    c->array = (ndmi_blocked_array){scaling, rank, c->shape, c->block};
    for (int role = NDMI_DST; role <= NDMI_SCALE; role++) {
        ndm_view view = {.dtype = role == codes        ? NDM_F8E4M3
                                  : role == NDMI_SCALE ? NDM_F32
                                                       : wide[rng_below(r, 4)],
                         .rank = rank};
        for (int k = 0; k < rank; k++)
            view.shape[k] = ndmi_ceil_div(c->shape[k], role == NDMI_SCALE ? c->block[k] : 1);
        draw_operand(r, &c->operand[role], &view, draw_features(r, REPEATED - 1));
        c->array.scaling.operand[role] =
            (ndmi_scaled_operand){c->operand[role].data, 0, view.dtype};
        c->array.strides[role] = c->operand[role].strides;
    }
}

#endif
