/* Plans of scaled casts. An array with short last blocks is cut into boxes, in each of which all
 * blocks have one shape. A plan is one box. */
#ifndef NDMI_PLAN_SCALED_H
#define NDMI_PLAN_SCALED_H

#include "src/core/operand.h"
#include "src/core/scaling.h"

/* Each layout is merged, and has the order of the destination, or of the source if there is none.
 * Within a block, scales and zeros have no strides. */
typedef struct ndmi_scale_plan {
    ndmi_scaling scaling;
    ndmi_layout block, grid;
} ndmi_scale_plan;

/* A whole array that is not empty. */
typedef struct ndmi_blocked_array {
    ndmi_scaling scaling;
    int rank;
    const int64_t *shape, *block;       /* in values; no block is longer than its axis */
    const int64_t *strides[NDMI_ROLES]; /* NULL for none; those of scales and zeros are by block */
} ndmi_blocked_array;

/* The first gives M and its inverse, and the second the limits of a computed scale. */
void ndmi_set_code_limits(ndmi_scaling *scaling, int32_t code_dtype);
void ndmi_set_scale_limits(ndmi_scaling *scaling, int32_t scale_dtype);

int64_t ndmi_count_boxes(const ndmi_blocked_array *array);
void ndmi_plan_box(ndmi_scale_plan *plan, const ndmi_blocked_array *array, int64_t box);

/* Moves a plan's operands so many steps along an axis. */
void ndmi_advance_scaling(ndmi_scaling *scaling, const ndmi_axis *axis, int64_t steps);

#endif
