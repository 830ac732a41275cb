/* What an index's value means, for host and device code alike. */
#ifndef NDMI_INDEX_RULE_H
#define NDMI_INDEX_RULE_H

#include "src/core/dtype.h"

typedef struct ndmi_index_rule {
    int64_t extent; /* of the indexed axis */
    int32_t dtype, mode, base;
    /* For the error message, which may be written long after the call. */
    int32_t axis; /* or one of the two below */
    const char *function, *name, *table;
} ndmi_index_rule;

/* The values name something other than one axis, which `table` then describes; or they are offsets.
 */
enum { NDMI_NO_AXIS = -1, NDMI_OFFSETS = -2 };

/* A call's first bad index. */
typedef struct ndmi_index_fault {
    ndmi_index_rule rule;
    int64_t position;
    uint64_t value;
} ndmi_index_fault;

enum { NDMI_SKIPPED = -1, NDMI_BAD = -2 };

/* Gives a coordinate on the axis, NDMI_SKIPPED or NDMI_BAD. `value` is sign-extended if the dtype
 * is signed. */
NDMI_INLINE int64_t ndmi_resolve_index(const ndmi_index_rule *rule, uint64_t value)
{
    uint64_t extent = (uint64_t)rule->extent, base = (uint64_t)rule->base;
    bool below = value < base || ((int64_t)value < 0 && rule->dtype != NDM_U64);
    uint64_t distance = below ? base - value : value - base; /* exact either way */
    if (!below && distance < extent)
        return (int64_t)distance;
    if (rule->mode == NDM_INDEX_SKIP)
        return NDMI_SKIPPED;
    if (extent == 0)
        return NDMI_BAD;
    if (rule->mode == NDM_INDEX_CLAMP)
        return below ? 0 : rule->extent - 1;
    if (rule->mode == NDM_INDEX_WRAP) {
        distance %= extent;
        return (int64_t)(below && distance ? extent - distance : distance);
    }
    bool from_the_end = rule->mode == NDM_INDEX_CHECK && below && base == 0 && distance <= extent;
    return from_the_end ? (int64_t)(extent - distance) : NDMI_BAD;
}

NDMI_INLINE bool ndmi_index_can_fail(const ndmi_index_rule *rule)
{
    return rule->mode == NDM_INDEX_CHECK || rule->mode == NDM_INDEX_STRICT ||
           (rule->mode != NDM_INDEX_SKIP && rule->extent == 0);
}

#endif
