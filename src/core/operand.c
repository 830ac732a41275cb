#include "src/core/operand.h"

#include "src/core/arith.h"
#include "src/core/error.h"

/* Stands for an empty view's data. That may be NULL, to which C does not allow adding even 0. */
static _Alignas(NDMI_MAX_WIDTH) char nowhere[1];

static bool is_rank(int32_t rank) { return rank >= 0 && rank <= NDM_MAX_RANK; }

bool ndmi_has_elements(const ndm_view *view)
{
    if (!is_rank(view->rank))
        return false;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] <= 0)
            return false;
    return true;
}

ndm_status ndmi_check_fields(const char *name, const ndm_view *view)
{
    if (!view)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", name);
    if (view->flags & ~(uint64_t)NDM_READ_ONLY)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s has unknown flags 0x%" PRIx64, name, view->flags);
    for (int k = 0; k < NDMI_LENGTH(view->reserved); k++)
        if (view->reserved[k])
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s has reserved[%d] = %" PRIu64 ", not 0", name, k,
                             view->reserved[k]);
    if (view->memory != NDM_HOST && view->memory != NDM_CUDA)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s has memory %d, neither NDM_HOST nor NDM_CUDA", name,
                         view->memory);
    if (!view->data && ndmi_has_elements(view))
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s has shape %s and NULL data", name,
                         ndmi_format_shape(view->rank, view->shape).text);
    return NDM_OK;
}

ndm_status ndmi_check_dtype(const char *name, int32_t dtype)
{
    if (!ndmi_is_dtype(dtype))
        return NDMI_FAIL(NDM_ERR_DTYPE, "%s has unknown dtype %d", name, dtype);
    return NDM_OK;
}

ndm_status ndmi_check_integer(const char *name, int32_t dtype)
{
    if (!ndmi_is_integer(dtype))
        return NDMI_FAIL(NDM_ERR_DTYPE, "%s has dtype %s, which is not an integer", name,
                         ndm_dtype_name(dtype));
    return NDM_OK;
}

ndm_status ndmi_check_extents(const char *name, int32_t dtype, int32_t rank, const int64_t *shape,
                              int64_t *count)
{
    if (!is_rank(rank))
        return NDMI_FAIL(NDM_ERR_SHAPE, "%s has rank %d, outside 0 .. %d", name, rank,
                         NDM_MAX_RANK);
    bool empty = false, overflow = false;
    int64_t product = 1, bytes = 0;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return NDMI_FAIL(NDM_ERR_SHAPE, "%s has negative extent %" PRId64 " on axis %d", name,
                             shape[axis], axis);
        empty |= shape[axis] == 0;
        overflow |= __builtin_mul_overflow(product, shape[axis], &product);
    }
    overflow |= __builtin_mul_overflow(product, ndmi_width(dtype), &bytes);
    if (overflow && !empty)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "%s is too large: %s of shape %s overflows 63 bits of bytes", name,
                         ndm_dtype_name(dtype), ndmi_format_shape(rank, shape).text);
    *count = empty ? 0 : product;
    return NDM_OK;
}

/* Adds an axis to the operand's span, or returns false on overflow. */
static bool extend_span(ndmi_operand *operand, int axis, int64_t stride)
{
    int64_t reach = 0;
    if (__builtin_mul_overflow(stride, ndmi_width(operand->dtype), &operand->strides[axis]) ||
        __builtin_mul_overflow(operand->strides[axis], operand->shape[axis] - 1, &reach) ||
        reach == INT64_MIN ||
        __builtin_add_overflow(operand->span, ndmi_abs(reach), &operand->span))
        return false;
    operand->lowest += ndmi_min(reach, 0);
    return true;
}

ndm_status ndmi_check_shape(const char *name, const ndm_view *view, ndmi_operand *out)
{
    NDMI_TRY(ndmi_check_extents(name, view->dtype, view->rank, view->shape, &out->count));
    out->name = name;
    out->data = out->count ? view->data : nowhere;
    out->dtype = view->dtype;
    out->rank = view->rank;
    out->lowest = 0;
    out->span = out->count ? ndmi_width(view->dtype) : 0;
    for (int axis = 0; axis < view->rank; axis++) {
        out->shape[axis] = view->shape[axis];
        out->strides[axis] = 0;
        if (out->count && view->shape[axis] > 1 && !extend_span(out, axis, view->strides[axis]))
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "%s is too large: stride %" PRId64 " with extent %" PRId64
                             " on axis %d overflows 63 bits of bytes",
                             name, view->strides[axis], view->shape[axis], axis);
    }
    uintptr_t address = (uintptr_t)view->data, below = (uintptr_t)-out->lowest;
    if (below > address || address - below > UINTPTR_MAX - (uintptr_t)out->span)
        return NDMI_FAIL(NDM_ERR_SHAPE, "%s at %p with strides %s runs out of the address space",
                         name, view->data, ndmi_format_shape(view->rank, view->strides).text);
    return NDM_OK;
}

void ndmi_narrow(ndmi_operand *operand, const int64_t *extent)
{
    operand->count = 1;
    operand->lowest = 0;
    operand->span = ndmi_width(operand->dtype);
    for (int axis = 0; axis < operand->rank; axis++) {
        int64_t reach = (extent[axis] - 1) * operand->strides[axis];
        operand->shape[axis] = extent[axis];
        operand->strides[axis] = reach ? operand->strides[axis] : 0;
        operand->count *= extent[axis];
        operand->lowest += ndmi_min(reach, 0);
        operand->span += ndmi_abs(reach);
    }
}

ndm_status ndmi_check_view(const char *name, const ndm_view *view, ndmi_operand *out)
{
    NDMI_TRY(ndmi_check_fields(name, view));
    NDMI_TRY(ndmi_check_dtype(name, view->dtype));
    return ndmi_check_shape(name, view, out);
}

ndm_status ndmi_check_axis(const char *name, int32_t rank, int32_t *axis)
{
    if (!is_rank(rank))
        return NDM_OK; /* the rank is at fault, and its own check says so */
    if (*axis < -rank || *axis >= rank)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "axis %d is not an axis of %s, which has rank %d", *axis,
                         name, rank);
    if (*axis < 0)
        *axis += rank;
    return NDM_OK;
}

bool ndmi_has_shape(const ndmi_operand *operand, int rank, const int64_t *shape)
{
    return operand->rank == rank &&
           memcmp(operand->shape, shape, (size_t)rank * sizeof *shape) == 0;
}

ndm_status ndmi_check_broadcast(const ndmi_operand *src, const char *target, int rank,
                                const int64_t *shape)
{
    for (int own = 0; own < src->rank; own++) {
        int axis = own + rank - src->rank;
        if (src->shape[own] != 1 && (axis < 0 || src->shape[own] != shape[axis]))
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "%s of shape %s does not broadcast to %s of shape %s: its axis %d has "
                             "extent %" PRId64,
                             src->name, ndmi_format_shape(src->rank, src->shape).text, target,
                             ndmi_format_shape(rank, shape).text, own, src->shape[own]);
    }
    return NDM_OK;
}
