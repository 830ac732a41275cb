#include "tools/verify/oracle/any_order.h"

#include "tools/verify/oracle/box.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

bool order_affects_rounding(const op_call *call)
{
    int32_t reduction = op_reduction(call);
    return (reduction == NDM_SUM || reduction == NDM_PROD) &&
           facts_of(call->view[DST].dtype)->class == CLASS_FLOAT;
}

typedef struct budget {
    rng *r;
    int32_t to, from;
    bool adds;
    double limit;   /* dst's dtype holds every whole number below it */
    double *bounds; /* on each element's partial results; 0 until an index names it */
} budget;

enum { LARGEST_OLD_VALUE = 2 };

static void draw_old_value(const budget *b, char *element)
{
    static const double values[] = {-0.0, 0, -1, 1, -LARGEST_OLD_VALUE, LARGEST_OLD_VALUE};
    double parts[2];
    for (int part = 0; part < 2; part++)
        parts[part] = values[rng_between(b->r, b->adds ? 0 : 2, 5)];
    oracle_cast(b->to, element, NDM_C128, parts, false);
}

/* An update that does not fit becomes neutral. That can only lower the bound of another element
 * that shares it. */
static void spend(void *state, oracle_update update)
{
    const budget *b = state;
    double *bound = &b->bounds[update.target], parts[2] = {0};
    if (*bound == 0) {
        draw_old_value(b, update.to);
        *bound = LARGEST_OLD_VALUE;
    }
    oracle_cast(NDM_C128, parts, b->from, update.from, false);
    double size = fabs(parts[0]);
    double next = b->adds ? *bound + size + fabs(parts[1]) : size > 1 ? *bound * size : *bound;
    if (next < b->limit)
        *bound = next;
    else
        oracle_cast(b->from, update.from, NDM_U8, &(uint8_t){b->adds ? 0 : 1}, false);
}

bool make_exact_in_any_order(rng *r, const op_call *call)
{
    const ndm_view *dst = &call->view[DST];
    box table = box_of(dst);
    budget b = {.r = r,
                .to = dst->dtype,
                .from = call->view[SRC].dtype,
                .adds = op_reduction(call) == NDM_SUM,
                .limit = (double)(INT64_C(2) << facts_of(dst->dtype)->mantissa_bits),
                .bounds = calloc((size_t)box_count(&table) + 1, sizeof(double))};
    if (!b.bounds)
        return false;
    oracle_visit_updates(call, spend, &b);
    free(b.bounds);
    return true;
}

typedef struct contest {
    const op_call *call;
    const char *got;
} contest;

static void adopt_if_it_won(void *state, oracle_update update)
{
    const contest *c = state;
    const ndm_view *dst = &c->call->view[DST];
    size_t width = (size_t)bytes_of(dst->dtype);
    char value[16] = {0};
    oracle_cast(dst->dtype, value, c->call->view[SRC].dtype, update.from,
                (c->call->options.flags & NDM_SATURATE) != 0);
    if (memcmp(value, c->got + (update.to - (char *)dst->data), width) == 0)
        memcpy(update.to, value, width);
}

void adopt_other_winners(const op_call *call, const void *got)
{
    oracle_visit_updates(call, adopt_if_it_won, &(contest){call, got});
}
