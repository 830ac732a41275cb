/* Stand-ins for operands that the worker cannot use where they lie: host memory in a GPU's call,
 * and inputs that overlap the destination. */
#ifndef NDMI_STAGE_H
#define NDMI_STAGE_H

#include "src/call.h"

/* An operand's copy in the worker's memory, and the way between the two. */
typedef struct ndmi_stand_in {
    const ndmi_operand *original;
    ndmi_operand copy;
    bool same_strides; /* the span moves as it is; otherwise the copy is packed */
    char *bounce;      /* where the host packs or unpacks pageable memory */
} ndmi_stand_in;

/* If need be, copies an input and makes `input` describe the copy. */
ndm_status ndmi_stage_input(ndmi_call *call, ndmi_operand *input);

/* Sets `*target` to what the worker should write: the call's dst, or a stand-in, which starts with
 * dst's values if `keep_values` is set. All that ndmi_finish_output needs is allocated here. */
ndm_status ndmi_stage_output(ndmi_call *call, ndmi_stand_in *stand_in, bool keep_values,
                             const ndmi_operand **target);

/* Copies a stand-in, if there is one, to dst. */
ndm_status ndmi_finish_output(ndmi_call *call, const ndmi_stand_in *stand_in);

/* Whether an operand is out of the reach of the worker's kernels. */
bool ndmi_is_remote(const ndmi_call *call, const ndmi_operand *operand);

#endif
