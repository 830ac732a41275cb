/* What the tests of the GPU's planners share. Each is one TAP result, over many plans. */
#ifndef TESTS_PLANS_H
#define TESTS_PLANS_H

#include "kernels/cuda/grid.h"
#include "src/operand.h"
#include "tests/conformance/draw.h"

#include <stdio.h>
#include <stdlib.h>

static int plan_number;

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

static inline void fail(const char *condition, const char *file, int line)
{
    printf("not ok 1 - plan %d, %s:%d: %s\n1..1\n", plan_number, file, line, condition);
    exit(1);
}

static inline int64_t divide(int64_t number, ndmi_divisor divisor)
{
    int64_t quotient = (int64_t)(2 * (uint64_t)number * divisor.magic >> (32 + divisor.shift));
    REQUIRE(quotient == number / divisor.value);
    return quotient;
}

/* The address is never used as one. */
static inline void draw_operand(rng *r, ndmi_operand *operand, ndm_view *view, int features)
{
    int64_t span = 0, origin = 0;
    draw_strides(r, view, features, &span, &origin);
    int64_t start = features & OFFSET ? rng_between(r, 1, 15) * ndmi_width(view->dtype) : 0;
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    view->data = (void *)(intptr_t)((INT64_C(1) << 44) + origin + start);
    REQUIRE(ndmi_check_view("the view", view, operand) == NDM_OK);
}

#endif
