/* Plans of comparisons and digests, for operands that are not empty. They leave `findings` unset.
 */
#ifndef NDMI_PLAN_INSPECTION_H
#define NDMI_PLAN_INSPECTION_H

#include "src/core/inspection.h"
#include "src/core/operand.h"

/* `dtype` is the user's, which may be a storage dtype. */
void ndmi_plan_comparison(ndmi_inspection_plan *plan, const ndmi_operand *a, const ndmi_operand *b,
                          int32_t dtype);

void ndmi_plan_digest(ndmi_inspection_plan *plan, const ndmi_operand *src);

#endif
