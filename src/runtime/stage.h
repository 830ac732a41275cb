/* Temporaries: packed copies of operands that overlap a destination, or that the worker cannot use
 * where they lie. */
#ifndef NDMI_STAGE_H
#define NDMI_STAGE_H

#include "src/runtime/transfer.h"

/* Whether an operand is on the other side of the link from the worker, or is misaligned for it. */
bool ndmi_is_remote(const ndmi_call *call, const ndmi_operand *operand);

/* Whether a device's kernels can use a host operand where it lies. */
static inline bool ndmi_is_reachable(const ndmi_operand *operand)
{
    return operand->place == NDMI_PINNED && ndmi_is_aligned(operand);
}

/* Lays out a temporary of an operand that is not empty. Its span is the room that it needs. */
void ndmi_lay_out_temporary(ndmi_operand *temporary, const ndmi_operand *original, int32_t dtype);

void ndmi_place_temporary(ndmi_operand *temporary, const ndmi_queue *owner, char *memory);

/* Both, in a temporary of the worker's. */
ndm_status ndmi_make_temporary(ndmi_call *call, ndmi_operand *temporary,
                               const ndmi_operand *original, int32_t dtype);

/* Copies an input to its temporary, which then takes its place. */
ndm_status ndmi_replace_input(ndmi_call *call, ndmi_operand *input, const ndmi_operand *temporary);

/* Replaces an input by a new temporary. */
ndm_status ndmi_set_aside(ndmi_call *call, ndmi_operand *input);

/* Does that if the input overlaps a destination, or is remote and may not stay. */
ndm_status ndmi_stage_input(ndmi_call *call, ndmi_operand *input, bool may_stay);

/* Gives an output that the worker can write: the output itself, or a temporary. If the work might
 * leave the output as it is, `keeps_values` starts the temporary as its copy. The second function
 * cannot fail for want of memory. */
ndm_status ndmi_stage_output(ndmi_call *call, ndmi_operand *staged, const ndmi_operand *output,
                             bool keeps_values);
ndm_status ndmi_return_output(ndmi_call *call, const ndmi_operand *output,
                              const ndmi_operand *staged);

/* Whether a copy's source needs a temporary because the device can use neither side as it is. */
bool ndmi_both_misaligned(const ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src);

/* dst[...] = src, wherever they lie and however they overlap. May change `src`. */
ndm_status ndmi_copy_operands(ndmi_call *call, const ndmi_operand *dst, ndmi_operand *src);

/* dst[...] = one element on the host, which is cast there and travels with the plan. */
ndm_status ndmi_fill_from_host(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *value);

/* Replaces a value on the host by a temporary that is filled so. */
ndm_status ndmi_stage_value(ndmi_call *call, ndmi_operand *value);

#endif
