/* Making the plans of fused moves, and of ndm_nonzero. */
#ifndef NDMI_PLAN_FUSED_H
#define NDMI_PLAN_FUSED_H

#include "src/plan/index.h"

typedef struct ndmi_move_side {
    const ndmi_operand *array;
    int leading; /* the array's axes before its row */
    int index_count;
    const ndmi_operand *index[NDM_MAX_INDICES];
    int first_axis[NDM_MAX_INDICES], axes[NDM_MAX_INDICES]; /* that each index stands for */
} ndmi_move_side;

/* A checked move. Leading axes that no index stands for follow E's, from the last of each. */
typedef struct ndmi_move_request {
    ndmi_move_side side[2];
    const ndmi_operand *offsets, *order, *weight, *count, *arg; /* each may be NULL */
    int rank;                                                   /* of E */
    int64_t shape[NDM_MAX_RANK], entries;
    int32_t reduction;
    ndm_options options;
    const char *function;
    int named_axis;           /* what messages add to an index's axis */
    const int64_t *positions; /* their steps along E's axes, or NULL for row-major ones */

    /* If set, this has the source's row for each entry, along its first axis, and is read in place
     * of the source. */
    const ndmi_operand *gathered;
} ndmi_move_request;

/* False if the layouts have more axes together than a fusion can hold. */
bool ndmi_plan_move(ndmi_index_plan *plan, ndmi_fusion *fusion, const ndmi_move_request *request);

/* The same for a plan that fills in `gathered` itself. It reports no bad index. */
bool ndmi_plan_gathering(ndmi_index_plan *plan, ndmi_fusion *fusion,
                         const ndmi_move_request *request);

/* The plan of ndm_group. */
void ndmi_plan_group(ndmi_index_plan *plan, ndmi_fusion *fusion, const ndmi_operand *order,
                     const ndmi_operand *offsets, const ndmi_operand *index,
                     const ndm_options *options);

typedef struct ndmi_nonzero_plan {
    ndmi_vector positions, count;
    int64_t room; /* for positions */
    int32_t base;
    const char *mask;
    int32_t width;
    uint64_t true_bits; /* an element is true if it has one of these in any of its 8-byte words */
    ndmi_layout layout; /* the mask's NDMI_SRC strides, in row-major order; it may be empty */
} ndmi_nonzero_plan;

void ndmi_plan_nonzero(ndmi_nonzero_plan *plan, const ndmi_operand *positions,
                       const ndmi_operand *count, const ndmi_operand *mask, int32_t base);

#endif
