/* What a window's starts mean, for host and device code alike. */
#ifndef NDMI_WINDOW_RULE_H
#define NDMI_WINDOW_RULE_H

#include "src/core/index_rule.h"

typedef struct ndmi_window_start {
    const char *data; /* NULL for the origin */
    int64_t stride;
    ndmi_index_rule rule; /* but for its extent and axis */
    struct {
        int64_t places, step; /* where the box fits, and the bytes between them */
    } axis[NDM_MAX_RANK];
} ndmi_window_start;

/* Both arrays are indexed by NDMI_DST and NDMI_SRC. */
typedef struct ndmi_window {
    int32_t rank;
    bool deferred;     /* a bad start waits for ndm_sync */
    uint64_t drift[2]; /* the OR of the steps that can be taken */
    int64_t min_src_shift, max_src_shift;
    ndmi_window_start start[2];
} ndmi_window;

/* What the starts come to. */
typedef struct ndmi_shift {
    int64_t bytes[2];
    int64_t outcome; /* 0 to copy, NDMI_SKIPPED or NDMI_BAD */
} ndmi_shift;

/* Sign-extended if the dtype is signed. The address may have any alignment. */
NDMI_INLINE uint64_t ndmi_read_start(const ndmi_window_start *start, int axis)
{
    const unsigned char *bytes = (const unsigned char *)start->data + axis * start->stride;
    int width = ndmi_width(start->rule.dtype);
    int top_bit = width < 8 ? 8 * width - 1 : 63;
    uint64_t value = 0, sign = (uint64_t)ndmi_is_signed(start->rule.dtype) << top_bit;
    for (int k = 0; k < 8; k++)
        value |= k < width ? (uint64_t)bytes[k] << (8 * k) : 0;
    return (value ^ sign) - sign;
}

/* Sets `fault` for the first bad entry, if there is one. The destination's come first. */
NDMI_INLINE ndmi_shift ndmi_resolve_window(const ndmi_window *window, ndmi_index_fault *fault)
{
    ndmi_shift shift = {{0, 0}, 0};
    for (int role = 0; role < 2; role++) {
        const ndmi_window_start *start = &window->start[role];
        for (int axis = 0; start->data && axis < window->rank; axis++) {
            fault->rule = start->rule;
            fault->rule.extent = start->axis[axis].places;
            fault->position = fault->rule.axis = axis;
            fault->value = ndmi_read_start(start, axis);
            int64_t place = ndmi_resolve_index(&fault->rule, fault->value);
            if (start->rule.mode == NDM_INDEX_CHECK && (int64_t)fault->value < 0)
                place = NDMI_BAD;
            if (place < 0) {
                shift.outcome = place;
                return shift;
            }
            shift.bytes[role] += place * start->axis[axis].step;
        }
    }
    return shift;
}

#endif
