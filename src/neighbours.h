/* Finds, among many operands, the pairs that may share a byte. */
#ifndef NDMI_NEIGHBOURS_H
#define NDMI_NEIGHBOURS_H

#include "src/operand.h"

/* Calls visit(argument, a, b), with a < b and a < dst_count, for at least every such pair. Stops at
 * the first failure. */
ndm_status ndmi_visit_neighbours(const ndmi_operand *operands, int64_t count, int64_t dst_count,
                                 ndm_status (*visit)(void *, int64_t, int64_t), void *argument);

#endif
