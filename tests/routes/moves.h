/* Plans of fused moves, for the tests of their routes. */
#ifndef TESTS_MOVES_H
#define TESTS_MOVES_H

#include "src/plan/fused.h"
#include "tests/routes/plans.h"

typedef struct drawn_move {
    ndmi_index_plan plan;
    ndmi_fusion fusion;
    ndmi_move_request request;
    int operand_count;
    ndmi_operand operands[8];
} drawn_move;

typedef struct move_form {
    ndmi_grouping grouping;
    int64_t rows, bag, width; /* there are rows * bag entries */
    int32_t dtype, reduction, start;
    bool is_weighted, is_ordered;
    bool reads_in_turn; /* by offsets, the source then has no index */
} move_form;

/* A dense matrix, or with 0 columns a vector. */
static inline const ndmi_operand *add_array(drawn_move *m, int32_t dtype, int64_t rows,
                                            int64_t columns)
{
    ndm_view view = {.dtype = dtype, .rank = 1 + (columns > 0), .shape = {rows, columns}};
    rng unused = rng_stream(0, 0);
    draw_operand(&unused, &m->operands[m->operand_count], &view, DENSE);
    return &m->operands[m->operand_count++];
}

/* Adds an axis of extent 1 after the first. */
static inline const ndmi_operand *with_inner_axis(const ndmi_operand *added)
{
    ndmi_operand *array = (ndmi_operand *)added;
    array->shape[2] = array->shape[1];
    array->strides[2] = array->strides[1];
    array->shape[1] = 1;
    array->strides[1] = 0;
    array->rank = 3;
    return array;
}

/* The source has an index, and as many rows as there are entries. */
static inline void plan_move(drawn_move *m, move_form form)
{
    int64_t entries = form.rows * form.bag;
    bool in_bags = form.grouping == NDMI_BY_BAGS;
    ndmi_move_request *request = &m->request;
    m->operand_count = 0;
    const ndmi_operand *index =
        add_array(m, NDM_I64, in_bags ? form.rows : entries, in_bags ? form.bag : 0);
    const ndmi_operand *dst = add_array(m, form.dtype, form.rows, form.width);
    *request = (ndmi_move_request){
        .side = {{in_bags ? with_inner_axis(dst) : dst,
                  index->rank,
                  form.grouping == NDMI_BY_KEYS,
                  {index},
                  .axes = {form.grouping == NDMI_BY_KEYS}},
                 {add_array(m, form.dtype, entries, form.width), 1, 1, {index}, .axes = {1}}},
        .rank = index->rank,
        .shape = {index->shape[0], index->shape[1]},
        .entries = entries,
        .reduction = form.reduction,
        .options.start = form.start};
    if (form.is_weighted)
        request->weight = add_array(m, NDM_F32, 1, 0);
    if (form.grouping == NDMI_BY_OFFSETS) {
        request->offsets = add_array(m, NDM_I64, form.rows + 1, 0);
        request->order = form.is_ordered ? index : NULL;
        if (form.reads_in_turn)
            request->side[NDMI_SRC] = (ndmi_move_side){request->side[NDMI_SRC].array, 1};
    }
    REQUIRE(ndmi_plan_move(&m->plan, &m->fusion, request));
}

static inline move_form draw_move_form(rng *r)
{
    move_form form = {.grouping = (ndmi_grouping)rng_below(r, NDMI_BY_BAGS + 1)};
    form.rows = 1 + rng_below(r, 1 << rng_below(r, 18));
    form.width = INT64_C(1) << rng_below(r, 10);
    form.width += rng_one_in(r, 4);
    form.dtype = (int32_t)rng_between(r, NDM_F16, NDM_F64);
    form.reduction = rng_one_in(r, 3) ? 0 : (int32_t)rng_between(r, NDM_SUM, NDM_MEAN);
    form.bag = form.reduction || form.grouping != NDMI_BY_BAGS
                   ? 1 + rng_below(r, 1 << rng_below(r, 11))
                   : 1;
    form.start = rng_below(r, NDM_CLEAR + 1);
    form.is_weighted = rng_one_in(r, 2);
    form.is_ordered = rng_one_in(r, 2);
    form.reads_in_turn = rng_one_in(r, 2);
    return form;
}

#endif
