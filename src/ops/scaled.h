/* What checking a scaled cast hands to running it. */
#ifndef NDMI_OPS_SCALED_H
#define NDMI_OPS_SCALED_H

#include "src/plan/scaled.h"
#include "src/runtime/call.h"

enum { NDMI_TENSOR_SCALE = NDMI_ROLES, NDMI_SCALED_OPERANDS };

typedef struct ndmi_scale_request {
    ndmi_scaling scaling;                        /* with its dtypes, but no data yet */
    ndmi_operand *operand[NDMI_SCALED_OPERANDS]; /* by role; NULL for those left out */
    int rank;
    const int64_t *shape; /* of the values */
    int64_t block[NDM_MAX_RANK], grid[NDM_MAX_RANK];
    int scales_rank;
    int8_t scales_axis[NDM_MAX_RANK]; /* for each of the grid; -1 if the scales leave it out */
} ndmi_scale_request;

ndm_status ndmi_run_scaled_cast(ndmi_call *call, ndmi_scale_request *request);

#endif
