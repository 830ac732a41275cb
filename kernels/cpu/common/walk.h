/* Walks a range of a layout's elements, a line along its fastest axis at a time:
 *
 *     for (ndmi_walk_start(&walk, layout, begin, end); walk.length; ndmi_walk_next(&walk))
 *
 * A line can be taken in parts: shorten walk.length before the next step. */
#ifndef NDMI_CPU_WALK_H
#define NDMI_CPU_WALK_H

#include "src/core/arith.h"
#include "src/core/layout.h"

typedef struct ndmi_walk {
    int64_t number;             /* of the line's first element */
    int64_t length;             /* of the line; 0 at the end */
    int64_t offset[NDMI_ROLES]; /* of the line's first element */
    const int64_t *step;        /* along the line, by role */
    const ndmi_layout *layout;
    int64_t end;
    int64_t coordinate[NDM_MAX_RANK];
} ndmi_walk;

static inline void ndmi_walk_start(ndmi_walk *walk, const ndmi_layout *layout, int64_t begin,
                                   int64_t end)
{
    walk->number = begin;
    walk->end = end;
    walk->layout = layout;
    walk->step = layout->axis[0].stride;
    ndmi_layout_offsets(layout, begin, walk->offset);
    int k = 0;
    do {
        walk->coordinate[k] = begin ? begin % layout->axis[k].extent : 0;
        begin = begin ? begin / layout->axis[k].extent : 0;
    } while (++k < layout->rank);
    walk->length = ndmi_min(layout->axis[0].extent - walk->coordinate[0], end - walk->number);
}

static inline void ndmi_walk_move(ndmi_walk *walk, int axis, int64_t steps)
{
    walk->coordinate[axis] += steps;
    for (int role = 0; role < NDMI_ROLES; role++)
        walk->offset[role] += steps * walk->layout->axis[axis].stride[role];
}

static inline void ndmi_walk_next(ndmi_walk *walk)
{
    const ndmi_layout *layout = walk->layout;
    walk->number += walk->length;
    int64_t left = layout->axis[0].extent - walk->coordinate[0] - walk->length;
    if (left > 0 && walk->number < walk->end) {
        ndmi_walk_move(walk, 0, walk->length);
        walk->length = ndmi_min(left, walk->end - walk->number);
        return;
    }
    walk->length = ndmi_min(layout->axis[0].extent, walk->end - walk->number);
    for (int k = 1; k < layout->rank; k++) {
        if (walk->coordinate[k - 1])
            ndmi_walk_move(walk, k - 1, -walk->coordinate[k - 1]);
        if (walk->coordinate[k] + 1 < layout->axis[k].extent) {
            ndmi_walk_move(walk, k, 1);
            break;
        }
    }
}

#endif
