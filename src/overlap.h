/* Whether strided arrays touch the same memory. Both questions take bounded time. */
#ifndef NDMI_OVERLAP_H
#define NDMI_OVERLAP_H

#include "src/operand.h"

/* NDM_ERR_OVERLAP if `dst` names an element twice, NDM_ERR_UNSUPPORTED if that stays undecided. */
ndm_status ndmi_check_distinct(const ndmi_operand *dst);

/* The same for two destinations. */
ndm_status ndmi_check_apart(const ndmi_operand *a, const ndmi_operand *b);

/* False only when the two are known to share no byte. */
bool ndmi_may_overlap(const ndmi_operand *a, const ndmi_operand *b);

#endif
