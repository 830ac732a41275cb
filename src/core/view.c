/* The public view helpers. Each builds its result aside, since `out` may be `in`. */
#include "src/core/view.h"

#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/operand.h"

static ndm_status check_pointers(const ndm_view *out, int32_t rank, const int64_t *shape)
{
    if (!out)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "out is NULL");
    if (!shape && rank > 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "shape is NULL, with rank %d", rank);
    return NDM_OK;
}

/* The shape must have passed ndmi_check_extents. */
static void set_dense(ndm_view *view, int32_t rank, const int64_t *shape, int32_t order)
{
    int64_t stride = 1;
    view->rank = rank;
    for (int k = 0; k < rank; k++) {
        int axis = order == NDM_ROW_MAJOR ? rank - 1 - k : k;
        view->shape[axis] = shape[axis];
        view->strides[axis] = stride;
        if (__builtin_mul_overflow(stride, ndmi_max(shape[axis], 1), &stride))
            stride = 0; /* only an empty view gets here, and its strides mean nothing */
    }
}

ndm_status ndmi_dense_view(ndm_view *out, int32_t dtype, int32_t rank, const int64_t *shape,
                           int32_t order, int64_t *bytes)
{
    int64_t count = 0;
    NDMI_TRY(check_pointers(out, rank, shape));
    if (order != NDM_ROW_MAJOR && order != NDM_COLUMN_MAJOR)
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "order is %d, neither NDM_ROW_MAJOR nor NDM_COLUMN_MAJOR", order);
    NDMI_TRY(ndmi_check_dtype("the array", dtype));
    NDMI_TRY(ndmi_check_extents("the array", dtype, rank, shape, &count));
    *out = (ndm_view){.dtype = dtype};
    set_dense(out, rank, shape, order);
    *bytes = count * ndmi_width(dtype);
    return NDM_OK;
}

static ndm_status wrap(ndm_view *out, void *data, int32_t dtype, int32_t rank, const int64_t *shape,
                       int32_t order)
{
    ndm_view view;
    int64_t bytes = 0;
    NDMI_TRY(check_pointers(out, rank, shape));
    NDMI_TRY(ndmi_dense_view(&view, dtype, rank, shape, order, &bytes));
    view.data = data;
    NDMI_TRY(ndmi_check_fields("the array", &view));
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_wrap(ndm_view *out, void *data, int32_t dtype, int32_t rank,
                         const int64_t *shape, int32_t order)
{
    return ndmi_blame(__func__, wrap(out, data, dtype, rank, shape, order));
}

ndm_status ndm_view_wrap_cuda(ndm_view *out, void *data, int32_t dtype, int32_t rank,
                              const int64_t *shape, int32_t order, int32_t device)
{
    if (device < 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: device is %d", __func__, device);
    NDMI_TRY(ndmi_blame(__func__, wrap(out, data, dtype, rank, shape, order)));
    out->memory = NDM_CUDA;
    out->device = device;
    return NDM_OK;
}

ndm_status ndm_view_wrap_const(ndm_view *out, const void *data, int32_t dtype, int32_t rank,
                               const int64_t *shape, int32_t order)
{
    NDMI_TRY(ndmi_blame(__func__, wrap(out, (void *)data, dtype, rank, shape, order)));
    out->flags = NDM_READ_ONLY;
    return NDM_OK;
}

ndm_status ndm_view_wrap_cuda_const(ndm_view *out, const void *data, int32_t dtype, int32_t rank,
                                    const int64_t *shape, int32_t order, int32_t device)
{
    NDMI_TRY(ndm_view_wrap_cuda(out, (void *)data, dtype, rank, shape, order, device));
    out->flags = NDM_READ_ONLY;
    return NDM_OK;
}

/* Checks `in`, and starts the result as a copy of it that reads no entry past its rank. */
static ndm_status derive(const ndm_view *out, const ndm_view *in, ndmi_operand *checked,
                         ndm_view *view)
{
    NDMI_TRY(check_pointers(out, 0, NULL));
    NDMI_TRY(ndmi_check_view("the view", in, checked));
    *view = (ndm_view){.data = in->data,
                       .dtype = in->dtype,
                       .memory = in->memory,
                       .device = in->device,
                       .rank = in->rank,
                       .flags = in->flags};
    for (int axis = 0; axis < in->rank; axis++) {
        view->shape[axis] = in->shape[axis];
        view->strides[axis] = in->strides[axis];
    }
    return NDM_OK;
}

static int64_t slice_bound(int64_t bound, int64_t extent, int64_t step, int64_t if_open)
{
    if (bound == NDM_OPEN_END)
        return if_open;
    if (bound < 0)
        return ndmi_max(bound + extent, step < 0 ? -1 : 0);
    return ndmi_min(bound, step < 0 ? extent - 1 : extent);
}

static ndm_status slice(ndm_view *out, const ndm_view *in, int32_t axis, int64_t start,
                        int64_t stop, int64_t step)
{
    ndmi_operand old;
    ndm_view view;
    if (step == 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "step is 0");
    NDMI_TRY(derive(out, in, &old, &view));
    NDMI_TRY(ndmi_check_axis("the view", in->rank, &axis));

    int64_t extent = in->shape[axis];
    step = ndmi_max(step, -INT64_MAX);
    start = slice_bound(start, extent, step, step < 0 ? extent - 1 : 0);
    stop = slice_bound(stop, extent, step, step < 0 ? -1 : extent);
    int64_t distance = ndmi_max(step < 0 ? start - stop : stop - start, 0);
    view.shape[axis] = ndmi_ceil_div(distance, ndmi_abs(step));
    if (old.count && view.shape[axis] > 0)
        view.data = old.data + start * old.strides[axis];
    if (old.count && view.shape[axis] > 1)
        view.strides[axis] *= step;
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_slice(ndm_view *out, const ndm_view *in, int32_t axis, int64_t start,
                          int64_t stop, int64_t step)
{
    return ndmi_blame(__func__, slice(out, in, axis, start, stop, step));
}

static ndm_status select_position(ndm_view *out, const ndm_view *in, int32_t axis, int64_t position)
{
    ndmi_operand old;
    ndm_view view;
    NDMI_TRY(derive(out, in, &old, &view));
    NDMI_TRY(ndmi_check_axis("the view", in->rank, &axis));
    int64_t extent = in->shape[axis];
    if (position < -extent || position >= extent)
        return NDMI_FAIL(NDM_ERR_INDEX,
                         "position %" PRId64 " is outside axis %d of the view, of extent %" PRId64,
                         position, axis, extent);
    if (old.count)
        view.data = old.data + (position < 0 ? position + extent : position) * old.strides[axis];
    view.rank--;
    for (int later = axis; later < view.rank; later++) {
        view.shape[later] = in->shape[later + 1];
        view.strides[later] = in->strides[later + 1];
    }
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_select(ndm_view *out, const ndm_view *in, int32_t axis, int64_t position)
{
    return ndmi_blame(__func__, select_position(out, in, axis, position));
}

static ndm_status permute(ndm_view *out, const ndm_view *in, const int32_t *axes)
{
    ndmi_operand old;
    ndm_view view;
    bool taken[NDM_MAX_RANK] = {false};
    NDMI_TRY(derive(out, in, &old, &view));
    if (!axes && in->rank > 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "axes is NULL, with rank %d", in->rank);
    for (int k = 0; k < in->rank; k++) {
        int32_t axis = axes[k];
        NDMI_TRY(ndmi_check_axis("the view", in->rank, &axis));
        if (taken[axis])
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "axes names axis %d twice", axis);
        taken[axis] = true;
        view.shape[k] = in->shape[axis];
        view.strides[k] = in->strides[axis];
    }
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_permute(ndm_view *out, const ndm_view *in, const int32_t *axes)
{
    return ndmi_blame(__func__, permute(out, in, axes));
}

static ndm_status broadcast(ndm_view *out, const ndm_view *in, int32_t rank, const int64_t *shape)
{
    ndmi_operand old;
    ndm_view view;
    int64_t count = 0;
    NDMI_TRY(check_pointers(out, rank, shape));
    NDMI_TRY(derive(out, in, &old, &view));
    NDMI_TRY(ndmi_check_extents("the result", in->dtype, rank, shape, &count));
    NDMI_TRY(ndmi_check_broadcast(&old, "the result", rank, shape));
    view.rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        view.shape[axis] = shape[axis];
        view.strides[axis] = ndmi_broadcast_stride(&old, rank, axis) / ndmi_width(in->dtype);
    }
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_broadcast(ndm_view *out, const ndm_view *in, int32_t rank, const int64_t *shape)
{
    return ndmi_blame(__func__, broadcast(out, in, rank, shape));
}

/* Copies `wanted` to `shape`, with its -1, if it has one, worked out. */
static ndm_status complete_shape(const ndmi_operand *old, int32_t rank, const int64_t *wanted,
                                 int64_t *shape)
{
    int open_axis = -1;
    int64_t count = 0;
    for (int axis = 0; axis < ndmi_min(rank, NDM_MAX_RANK); axis++) {
        if (wanted[axis] == -1 && open_axis < 0)
            open_axis = axis;
        shape[axis] = axis == open_axis ? 1 : wanted[axis];
    }
    NDMI_TRY(ndmi_check_extents("the result", old->dtype, rank, shape, &count));
    if (open_axis < 0 ? count != old->count : count == 0 || old->count % count != 0)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "the view has %" PRId64 " elements, which do not make shape %s",
                         old->count, ndmi_format_shape(rank, wanted).text);
    if (open_axis >= 0)
        shape[open_axis] = old->count / count;
    return NDM_OK;
}

/* From the last axis, cuts each new axis out of a run of evenly spaced old elements. Fails where a
 * new axis would cross from one run into the next. */
static bool restride(ndm_view *view, const ndm_view *in)
{
    int next = in->rank - 1;
    int64_t run = 1, stride = 1; /* what is left of the present run */
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        for (; run % view->shape[axis] != 0; next--) {
            int64_t continued = 0;
            if (in->shape[next] == 1)
                continue;
            if (run == 1)
                stride = in->strides[next];
            else if (__builtin_mul_overflow(run, stride, &continued) ||
                     continued != in->strides[next])
                return false;
            run *= in->shape[next];
        }
        view->strides[axis] = stride;
        run /= view->shape[axis];
        if (__builtin_mul_overflow(stride, view->shape[axis], &stride))
            stride = 0; /* the run is used up */
    }
    return true;
}

static ndm_status reshape(ndm_view *out, const ndm_view *in, int32_t rank, const int64_t *wanted)
{
    ndmi_operand old;
    ndm_view view;
    int64_t shape[NDM_MAX_RANK] = {0};
    NDMI_TRY(check_pointers(out, rank, wanted));
    NDMI_TRY(derive(out, in, &old, &view));
    NDMI_TRY(complete_shape(&old, rank, wanted, shape));
    set_dense(&view, rank, shape, NDM_ROW_MAJOR);
    if (old.count && !restride(&view, in))
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "the view of shape %s and strides %s needs a copy to take shape %s",
                         ndmi_format_shape(in->rank, in->shape).text,
                         ndmi_format_shape(in->rank, in->strides).text,
                         ndmi_format_shape(rank, shape).text);
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_reshape(ndm_view *out, const ndm_view *in, int32_t rank, const int64_t *shape)
{
    return ndmi_blame(__func__, reshape(out, in, rank, shape));
}

/* Recounts the last axis and the strides in elements of view->dtype. */
static bool resize_elements(ndm_view *view, const ndmi_operand *old)
{
    int last = old->rank - 1, old_width = ndmi_width(old->dtype), width = ndmi_width(view->dtype);
    int64_t row_bytes = 0;
    if (last < 0 || __builtin_mul_overflow(old->shape[last], old_width, &row_bytes) ||
        row_bytes % width != 0)
        return false;
    if (old->count && old->shape[last] > 1 && old->strides[last] != old_width)
        return false;
    view->shape[last] = row_bytes / width;
    view->strides[last] = 1;
    for (int axis = 0; axis < last; axis++) {
        if (old->strides[axis] % width != 0)
            return false;
        view->strides[axis] = old->strides[axis] / width;
    }
    return true;
}

static ndm_status reinterpret(ndm_view *out, const ndm_view *in, int32_t dtype)
{
    ndmi_operand old;
    ndm_view view;
    NDMI_TRY(derive(out, in, &old, &view));
    NDMI_TRY(ndmi_check_dtype("the result", dtype));
    view.dtype = dtype;
    if (ndmi_width(dtype) != ndmi_width(in->dtype) && !resize_elements(&view, &old))
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "the %s view of shape %s and strides %s has no contiguous last axis of "
                         "whole %s elements",
                         ndm_dtype_name(in->dtype), ndmi_format_shape(in->rank, in->shape).text,
                         ndmi_format_shape(in->rank, in->strides).text, ndm_dtype_name(dtype));
    *out = view;
    return NDM_OK;
}

ndm_status ndm_view_reinterpret(ndm_view *out, const ndm_view *in, int32_t dtype)
{
    return ndmi_blame(__func__, reinterpret(out, in, dtype));
}

int64_t ndm_view_count(const ndm_view *view)
{
    ndmi_operand checked;
    ndm_status status = ndmi_blame(__func__, ndmi_check_view("the view", view, &checked));
    return status == NDM_OK ? checked.count : -1;
}
