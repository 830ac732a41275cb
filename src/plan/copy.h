/* A copy as a backend takes it. In every plan, all memory is within the backend's reach, no layout
 * is empty, the destination names no element twice, and no input shares a byte with it. */
#ifndef NDMI_PLAN_COPY_H
#define NDMI_PLAN_COPY_H

#include "src/core/layout.h"
#include "src/core/operand.h"
#include "src/core/window_rule.h"

typedef struct ndmi_copy_plan {
    char *dst;
    const char *src;
    ndmi_cast cast;
    bool host_value;    /* src is one element on the host, already cast: read it before returning */
    ndmi_layout layout; /* destination strides are positive and rising */
    /* Only for a device: where the box lies is read when the work runs. Otherwise NULL. */
    const ndmi_window *window;
    ndmi_shift *shift; /* with a window: scratch on the device, for what its starts come to */
    int64_t siblings;  /* other copies like this one, with which it shares the cache */
} ndmi_copy_plan;

/* The address bits that a role's base may have when the copy runs. */
static inline uint64_t ndmi_base_bits(const ndmi_copy_plan *plan, int role, const void *base)
{
    return (uintptr_t)base | (plan->window ? plan->window->drift[role] : 0);
}

void ndmi_plan_copy(ndmi_copy_plan *plan, const ndmi_operand *dst, const ndmi_operand *src,
                    bool saturate);

/* Between these two, push axes in any order, pointing either way. */
static inline void ndmi_start_copy(ndmi_copy_plan *plan, char *dst, const char *src, ndmi_cast cast)
{
    plan->dst = dst;
    plan->src = src;
    plan->cast = cast;
    plan->host_value = false;
    plan->layout.rank = 0;
    plan->window = NULL;
    plan->siblings = 0;
}
void ndmi_settle_copy(ndmi_copy_plan *plan);

/* Whether a copy puts every element back where it is. */
bool ndmi_plan_is_idle(const ndmi_copy_plan *plan);

/* Whether a copy is one run of bytes on both sides, with no cast. */
bool ndmi_plan_is_plain(const ndmi_copy_plan *plan);

/* Whether every element of a copy comes from one source element. */
bool ndmi_plan_is_fill(const ndmi_copy_plan *plan);

/* The bytes that a copy may read: from its source's lowest to just past its highest. */
void ndmi_plan_source_span(const ndmi_copy_plan *plan, const char **begin, const char **end);

/* The dtype that stands for all of a width, where only bits are moved. */
int32_t ndmi_unit_dtype(int width);

/* Restates a move without a cast in the widest unit, up to 16 bytes, that divides its contiguous
 * runs, its strides and `address_bits`. That unit may be narrower than a misaligned element. */
void ndmi_choose_unit(ndmi_layout *layout, ndmi_cast *cast, uint64_t address_bits);

#endif
