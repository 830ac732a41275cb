/* What the tests of plans and routes share. Each is one TAP result, over many plans. */
#ifndef TESTS_PLANS_H
#define TESTS_PLANS_H

#include "backends/cuda/select/select.h"
#include "tools/verify/generator/draw.h"

#include <stdio.h>
#include <stdlib.h>

static int plan_number;

static const ndmi_device h100 = {132, 227 << 10, 50 << 20, INT64_C(80) << 30};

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

static inline int draw_features(rng *r, int all)
{
    return rng_one_in(r, 2) ? (rng_one_in(r, 2) ? DENSE : PERMUTED) : rng_below(r, all + 1);
}

/* Of 2^min_bits to 2^max_bits elements, and half the time with a cast. */
static inline void draw_copy(rng *r, ndmi_copy_plan *plan, int min_bits, int max_bits)
{
    ndm_view dst_view = {.dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128)};
    int rank = (int)rng_between(r, 1, 8);
    draw_shape(r, &dst_view, rank, INT64_C(1) << rng_between(r, min_bits, max_bits));
    ndm_view src_view = dst_view;
    if (rng_one_in(r, 2))
        src_view.dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128);
    ndmi_operand dst, src;
    draw_operand(r, &dst, &dst_view, rng_one_in(r, 2) ? DENSE : rng_below(r, REPEATED));
    draw_operand(r, &src, &src_view, draw_features(r, ALL_FEATURES));
    ndmi_plan_copy(plan, &dst, &src, false);
}

/* `values` is the operand that is not the table. */
static inline void plan_indexing(ndmi_index_plan *plan, ndmi_index_request request,
                                 const ndmi_operand *table, const ndmi_operand *values)
{
    bool reads = request.action == NDMI_READ;
    request.dst = reads ? values : table;
    request.src = reads ? table : values;
    ndmi_start_index_plan(plan);
    plan->dst = request.dst->data;
    plan->src = request.src->data;
    plan->cast = (ndmi_cast){request.src->dtype, request.dst->dtype};
    plan->index[reads ? NDMI_SRC : NDMI_DST] =
        (ndmi_index_term){request.index->data,
                          {table->shape[request.axis], request.index->dtype},
                          table->strides[request.axis]};
    plan->reduction = request.action == NDMI_REDUCE ? NDM_SUM : 0;
    ndmi_plan_index_loop(plan, &request);
}

/* Of 2^min_bits to 2^max_bits elements, with no cast. */
static inline void draw_indexing(rng *r, ndmi_index_plan *plan, int action, int min_bits,
                                 int max_bits)
{
    ndm_view values_view = {.dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128)};
    int rank = (int)rng_between(r, 1, 6);
    draw_shape(r, &values_view, rank, INT64_C(1) << rng_between(r, min_bits, max_bits));
    bool reads = action == NDMI_READ;
    ndmi_operand table, values, index;
    ndmi_index_request request = {.action = action, .index = &index};
    request.per_element = rng_one_in(r, 3);
    request.axis = rng_below(r, rank);

    ndm_view table_view = values_view, index_view = values_view;
    int64_t entries = values_view.shape[request.axis];
    table_view.shape[request.axis] = 1 + (4 * entries >> rng_below(r, 10));
    index_view.dtype = rng_one_in(r, 2) ? NDM_I64 : NDM_I32;
    if (!request.per_element) {
        index_view.rank = 1;
        index_view.shape[0] = entries;
    }
    draw_operand(r, &table, &table_view, draw_features(r, reads ? ALL_FEATURES : REPEATED - 1));
    draw_operand(r, &values, &values_view, draw_features(r, reads ? REPEATED - 1 : ALL_FEATURES));
    draw_operand(r, &index, &index_view, draw_features(r, ALL_FEATURES));
    plan_indexing(plan, request, &table, &values);
}

/* A sum of these stands for a set of elements, in any order. */
static inline uint64_t fingerprint(const int64_t offset[NDMI_ROLES])
{
    uint64_t hash = 1;
    for (int role = 0; role < NDMI_ROLES; role++)
        hash = scramble(hash + (uint64_t)offset[role]);
    return hash;
}

#endif
