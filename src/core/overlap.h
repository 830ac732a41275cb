/* Whether strided arrays touch the same memory. Both questions take bounded time. */
#ifndef NDMI_OVERLAP_H
#define NDMI_OVERLAP_H

#include "src/core/operand.h"

/* What the searches for one call's destinations share. Starts as all zeros. */
typedef struct ndmi_inquiry {
    int spent;      /* steps of the call's budget */
    bool undecided; /* then the error message says about what */
} ndmi_inquiry;

/* NDM_ERR_OVERLAP if `dst` names an element twice. A search that gives up only notes that, since a
 * later one may yet find an overlap. */
ndm_status ndmi_check_distinct(ndmi_inquiry *inquiry, const ndmi_operand *dst);

/* The same for two destinations. */
ndm_status ndmi_check_apart(ndmi_inquiry *inquiry, const ndmi_operand *a, const ndmi_operand *b);

/* False only when the two are known to share no byte. */
bool ndmi_may_overlap(const ndmi_operand *a, const ndmi_operand *b);

/* Calls visit(argument, a, b), with a < b and a < dst_count, for at least every pair of operands
 * that may share a byte. Stops at the first failure. */
ndm_status ndmi_visit_neighbours(const ndmi_operand *operands, int64_t count, int64_t dst_count,
                                 ndm_status (*visit)(void *, int64_t, int64_t), void *argument);

#endif
