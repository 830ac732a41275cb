/* A user's view once it has been checked. */
#ifndef NDMI_OPERAND_H
#define NDMI_OPERAND_H

#include "src/core/dtype.h"

/* Where memory really lies. Managed memory with a device's label counts as that device's. */
typedef enum ndmi_place { NDMI_PAGEABLE, NDMI_PINNED, NDMI_MANAGED, NDMI_DEVICE } ndmi_place;

typedef struct ndmi_operand {
    const char *name; /* the parameter's, for messages */
    char *data;
    int32_t dtype;
    ndmi_place place;
    int rank;
    int64_t count;
    int64_t lowest; /* offset from data of the lowest byte; never positive */
    int64_t span;   /* bytes from the lowest to the highest; 0 if empty */
    int64_t shape[NDM_MAX_RANK];
    int64_t strides[NDM_MAX_RANK]; /* in bytes; 0 on axes of extent 1, and if empty */
} ndmi_operand;

/* A view is checked in three steps, one for each status, so that a call can take all of its
 * operands through one step before the next. */
ndm_status ndmi_check_fields(const char *name, const ndm_view *view);
ndm_status ndmi_check_dtype(const char *name, int32_t dtype);
ndm_status ndmi_check_shape(const char *name, const ndm_view *view, ndmi_operand *out);

/* Cuts an operand down to a box at its origin that is not empty. */
void ndmi_narrow(ndmi_operand *operand, const int64_t *extent);

/* Memory under a host label may have any alignment. */
static inline bool ndmi_is_aligned_for(const void *data, int32_t dtype)
{
    return ((uintptr_t)data & (uintptr_t)(ndmi_width(ndmi_part(dtype)) - 1)) == 0;
}

static inline bool ndmi_is_aligned(const ndmi_operand *operand)
{
    return ndmi_is_aligned_for(operand->data, operand->dtype);
}

/* All three steps. */
ndm_status ndmi_check_view(const char *name, const ndm_view *view, ndmi_operand *out);

/* Checks rank, extents and total size, and counts the elements. */
ndm_status ndmi_check_extents(const char *name, int32_t dtype, int32_t rank, const int64_t *shape,
                              int64_t *count);

/* For an index or a start, whose dtype is a known one. */
ndm_status ndmi_check_integer(const char *name, int32_t dtype);

/* Checks an axis of `name`, and counts a negative one from the end. */
ndm_status ndmi_check_axis(const char *name, int32_t rank, int32_t *axis);

/* Whether a view, checked or not, is known to have elements. */
bool ndmi_has_elements(const ndm_view *view);

bool ndmi_has_shape(const ndmi_operand *operand, int rank, const int64_t *shape);

/* Checks that `src` broadcasts to `shape` as in numpy.copyto. `target` names that shape. */
ndm_status ndmi_check_broadcast(const ndmi_operand *src, const char *target, int rank,
                                const int64_t *shape);

/* The stride of `src` along `axis` of a shape of rank `rank` to which it broadcasts. */
static inline int64_t ndmi_broadcast_stride(const ndmi_operand *src, int rank, int axis)
{
    int own = axis - (rank - src->rank);
    return own < 0 ? 0 : src->strides[own];
}

#endif
