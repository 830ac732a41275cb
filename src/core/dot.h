/* Dot products of gathered rows, for host and device code alike:
 *
 *     dst[e, h] = sum over c of a[a_index[e], h, c] * b[b_index[e], h, c]
 *
 * Product c is added to partial sum c mod NDMI_DOT_PARTIALS. Neighbouring sums are then added in
 * pairs until one is left. So vectors of any width, and teams of threads, keep one order. */
#ifndef NDMI_DOT_H
#define NDMI_DOT_H

#include "src/core/fusion.h"

enum { NDMI_DOT_PARTIALS = 32 };

/* Strides are in bytes. */
typedef struct ndmi_dot_side {
    const char *rows;
    int64_t row_stride, head_stride, step;
    ndmi_vector index;
    ndmi_index_rule rule;
} ndmi_dot_side;

typedef struct ndmi_dot_plan {
    char *dst; /* NULL if it is empty, so that only the indices are checked */
    int64_t entry_stride, head_stride;
    int64_t entries, heads, length; /* the first two are at least 1 */
    ndmi_cast cast;                 /* from the rows' dtype to dst's */
    bool deferred;
    ndmi_dot_side side[2];
} ndmi_dot_plan;

/* Gives the row that an entry names, NDMI_SKIPPED or NDMI_BAD. */
NDMI_INLINE int64_t ndmi_dot_row(const ndmi_dot_side *side, int64_t entry)
{
    return ndmi_resolve_index(&side->rule, ndmi_vector_at(&side->index, entry));
}

NDMI_INLINE bool ndmi_dot_can_fail(const ndmi_dot_plan *plan)
{
    return ndmi_index_can_fail(&plan->side[0].rule) || ndmi_index_can_fail(&plan->side[1].rule);
}

/* For an entry with a bad index. If both are bad, it is the first. */
NDMI_INLINE ndmi_index_fault ndmi_dot_fault(const ndmi_dot_plan *plan, int64_t entry)
{
    const ndmi_dot_side *side = &plan->side[ndmi_dot_row(plan->side, entry) != NDMI_BAD];
    ndmi_index_fault fault = {side->rule, entry, ndmi_vector_at(&side->index, entry)};
    return fault;
}

#endif
