/* A loop over several operands at once: the form in which plans describe memory. */
#ifndef NDMI_LAYOUT_H
#define NDMI_LAYOUT_H

#include <ndmove/ndmove.h>

/* Whose stride. NDMI_POSITION counts an index's elements in row-major order, for error reports. */
enum { NDMI_DST, NDMI_SRC, NDMI_INDEX, NDMI_POSITION, NDMI_ROLES };

typedef struct ndmi_axis {
    int64_t extent;
    int64_t stride[NDMI_ROLES]; /* in bytes */
} ndmi_axis;

/* Axis 0 is the fastest. The product of the extents fits in 63 bits, so 64 axes are enough. */
typedef struct ndmi_layout {
    int rank;
    ndmi_axis axis[NDM_MAX_RANK];
} ndmi_layout;

/* Appends a slower axis, unless its extent is 1. */
static inline void ndmi_layout_push(ndmi_layout *layout, ndmi_axis axis)
{
    if (axis.extent != 1)
        layout->axis[layout->rank++] = axis;
}

void ndmi_layout_remove(ndmi_layout *layout, int axis);

/* Puts first an axis that counts parts of `whole`, `part` long. */
void ndmi_layout_count_parts(ndmi_layout *layout, ndmi_axis whole, int64_t part);

/* Copies only the axes that are in use. */
void ndmi_layout_copy(ndmi_layout *to, const ndmi_layout *from);

int64_t ndmi_layout_count(const ndmi_layout *layout);

/* Orders the axes by the size of one role's strides. Ties keep their order. */
void ndmi_layout_sort(ndmi_layout *layout, int role);

/* Joins neighbours that every role walks as one axis, which keeps the order of the elements.
 * Leaves at least one axis. */
void ndmi_layout_merge(ndmi_layout *layout);

/* Each role's offset at element `number`. */
void ndmi_layout_offsets(const ndmi_layout *layout, int64_t number, int64_t offset[NDMI_ROLES]);

/* The OR of one role's strides, from axis `first` on. */
uint64_t ndmi_layout_stride_bits(const ndmi_layout *layout, int role, int first);

/* Turns the bounds of a role's first element into those of them all. */
void ndmi_layout_widen_span(const ndmi_layout *layout, int role, const char **begin,
                            const char **end);

#endif
