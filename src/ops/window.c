/* ndm_copy_window. Where a call may wait, the host reads the starts, and the rest is a plain copy.
 */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/overlap.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

enum { STARTS = 2 }; /* the operands go dst, src, dst_start, src_start */

/* Stands for a start that is NULL. */
static const ndm_view origin = {.dtype = NDM_I64, .rank = 1};

static ndm_status check_arguments(ndmi_call *call)
{
    if (!call->detail && call->views[NDMI_DST]->rank > 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "extent is NULL");
    return NDM_OK;
}

static ndm_status check_dtypes(ndmi_call *call)
{
    for (int k = STARTS; k < call->operand_count; k++)
        NDMI_TRY(ndmi_check_integer(call->names[k], call->views[k]->dtype));
    return NDM_OK;
}

static ndm_status check_side(const ndmi_call *call, int role)
{
    const ndmi_operand *array = &call->operands[role], *start = &call->operands[STARTS + role];
    const int64_t *extent = call->detail;
    if (call->views[STARTS + role] != &origin &&
        (start->rank != 1 || start->shape[0] != array->rank))
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "%s has shape %s, but must be a vector of %d, one for each axis of %s",
                         start->name, ndmi_format_shape(start->rank, start->shape).text,
                         array->rank, array->name);
    for (int axis = 0; axis < array->rank; axis++)
        if (extent[axis] < 0 || extent[axis] > array->shape[axis])
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "extent is %" PRId64 " on axis %d, where %s has %" PRId64,
                             extent[axis], axis, array->name, array->shape[axis]);
    return NDM_OK;
}

static ndm_status check_shapes(ndmi_call *call)
{
    if (call->operands[NDMI_DST].rank != call->operands[NDMI_SRC].rank)
        return NDMI_FAIL(NDM_ERR_SHAPE, "dst has rank %d, but src has rank %d",
                         call->operands[NDMI_DST].rank, call->operands[NDMI_SRC].rank);
    NDMI_TRY(check_side(call, NDMI_DST));
    return check_side(call, NDMI_SRC);
}

static void describe_start(ndmi_window_start *out, const ndmi_call *call, int role)
{
    const ndmi_operand *array = &call->operands[role], *start = &call->operands[STARTS + role];
    const int64_t *extent = call->detail;
    out->data = start->count ? start->data : NULL;
    out->stride = start->strides[0];
    out->rule = (ndmi_index_rule){.dtype = start->dtype,
                                  .mode = call->options->index_mode,
                                  .base = call->options->index_base,
                                  .function = call->operation->function,
                                  .name = start->name,
                                  .table = role == NDMI_DST ? "the box's places in dst"
                                                            : "the box's places in src"};
    for (int axis = 0; axis < array->rank; axis++)
        out->axis[axis].places = array->shape[axis] - extent[axis] + 1;
}

/* Describes a window whose starts move the roles that are set in `moves`, and are checked for both.
 */
static void describe(ndmi_window *window, const ndmi_call *call, const bool moves[2])
{
    window->rank = call->operands[NDMI_DST].rank;
    window->deferred = ndmi_call_has(call, NDM_ASYNC);
    window->min_src_shift = window->max_src_shift = 0;
    for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
        ndmi_window_start *start = &window->start[role];
        describe_start(start, call, role);
        window->drift[role] = 0;
        for (int axis = 0; axis < window->rank; axis++) {
            bool steps = moves[role] && start->data && start->axis[axis].places > 1;
            int64_t step = start->axis[axis].step = steps ? call->operands[role].strides[axis] : 0;
            window->drift[role] |= (uint64_t)step;
            if (role == NDMI_SRC)
                *(step < 0 ? &window->min_src_shift : &window->max_src_shift) +=
                    step * (start->axis[axis].places - 1);
        }
    }
}

static ndm_status report(ndmi_call *call, const ndmi_index_fault *fault)
{
    if (!ndmi_call_has(call, NDM_ASYNC))
        return ndmi_report_fault(fault);
    ndmi_collect_deferred(call->ctx);
    ndmi_keep_deferred(call->ctx, fault);
    return NDM_OK;
}

static ndm_status read_starts_now(ndmi_call *call, ndmi_operand box[2])
{
    ndmi_queue *worker = call->worker;
    ndmi_window window;
    ndmi_index_fault fault;
    call->worker = call->ctx->host;
    for (int k = STARTS; k < call->operand_count; k++)
        if (ndmi_is_remote(call, &call->operands[k]))
            NDMI_TRY(ndmi_set_aside(call, &call->operands[k]));
    if (box[NDMI_DST].place != NDMI_PAGEABLE && box[NDMI_SRC].place != NDMI_PAGEABLE)
        call->worker = worker;
    describe(&window, call, (bool[]){true, true});
    ndmi_shift shift = ndmi_resolve_window(&window, &fault);
    if (shift.outcome != 0)
        return shift.outcome == NDMI_BAD ? report(call, &fault) : NDM_OK;
    box[NDMI_DST].data += shift.bytes[NDMI_DST];
    box[NDMI_SRC].data += shift.bytes[NDMI_SRC];
    return ndmi_copy_operands(call, &box[NDMI_DST], &box[NDMI_SRC]);
}

static ndm_status copy_on_device(ndmi_call *call, const ndmi_operand *dst, const ndmi_operand *src,
                                 const bool moves[2], char *shift)
{
    ndmi_window window;
    ndmi_copy_plan plan;
    describe(&window, call, moves);
    ndmi_plan_copy(&plan, dst, src, ndmi_call_has(call, NDM_SATURATE));
    plan.window = &window;
    plan.shift = (void *)shift;
    return ndmi_dispatch_copy(call->worker, &plan);
}

static ndm_status make_dense(ndmi_call *call, ndmi_operand *dense, const ndmi_operand *box,
                             int32_t dtype)
{
    ndmi_operand shape = *box;
    shape.dtype = dtype;
    shape.span = ndmi_width(dtype);
    for (int axis = shape.rank - 1; axis >= 0; axis--) {
        shape.strides[axis] = shape.shape[axis] > 1 ? shape.span : 0;
        shape.span = ndmi_product(shape.span, shape.shape[axis]);
    }
    return ndmi_make_temporary(call, dense, &shape, dtype);
}

/* The boxes could lie anywhere in their arrays, so those decide about overlap. A misaligned side
 * moves without a cast. */
static ndm_status read_starts_later(ndmi_call *call, const ndmi_operand box[2])
{
    const ndmi_operand *dst = &box[NDMI_DST], *src = &box[NDMI_SRC];
    bool casts = dst->dtype != src->dtype;
    bool lands = ndmi_may_overlap(&call->operands[NDMI_DST], &call->operands[NDMI_SRC]) ||
                 (casts && !(ndmi_is_aligned(dst) && ndmi_is_aligned(src)));
    char *shift = NULL;
    NDMI_TRY(ndmi_call_scratch(call, call->worker, sizeof(ndmi_shift), &shift));
    if (!lands)
        return copy_on_device(call, dst, src, (bool[]){true, true}, shift);
    ndmi_operand taken, cast;
    bool casts_apart = casts && !ndmi_is_aligned(dst);
    NDMI_TRY(make_dense(call, &taken, src, src->dtype));
    if (casts_apart)
        NDMI_TRY(make_dense(call, &cast, src, dst->dtype));
    /* The last copy reads the starts again, and by then nothing that holds them has changed. */
    NDMI_TRY(copy_on_device(call, &taken, src, (bool[]){false, true}, shift));
    if (casts_apart)
        NDMI_TRY(ndmi_move(call, &cast, &taken));
    return copy_on_device(call, dst, casts_apart ? &cast : &taken, (bool[]){true, false}, shift);
}

static ndm_status run(ndmi_call *call)
{
    const int64_t *extent = call->detail;
    ndmi_operand box[2] = {call->operands[NDMI_DST], call->operands[NDMI_SRC]};
    for (int axis = 0; axis < box->rank; axis++)
        if (extent[axis] == 0)
            return NDM_OK;
    ndmi_narrow(&box[NDMI_DST], extent);
    ndmi_narrow(&box[NDMI_SRC], extent);
    if (call->operands[STARTS].count == 0 && call->operands[STARTS + 1].count == 0)
        return ndmi_copy_operands(call, &box[NDMI_DST], &box[NDMI_SRC]);
    bool now = call->worker == call->ctx->host;
    for (int k = 0; k < call->operand_count; k++)
        now |= call->operands[k].place == NDMI_PAGEABLE;
    return now ? read_starts_now(call, box) : read_starts_later(call, box);
}

ndm_status ndm_copy_window(ndm_context *ctx, const ndm_view *dst, const ndm_view *dst_start,
                           const ndm_view *src, const ndm_view *src_start, const int64_t *extent,
                           const ndm_options *opt)
{
    static const ndmi_operation window = {.function = "ndm_copy_window",
                                          .operand_count = 4,
                                          .names = {"dst", "src", "dst_start", "src_start"},
                                          .check_arguments = check_arguments,
                                          .check_dtypes = check_dtypes,
                                          .check_shapes = check_shapes,
                                          .run = run};
    const ndm_view *views[] = {dst, src, dst_start ? dst_start : &origin,
                               src_start ? src_start : &origin};
    return ndmi_call_operation(&window, ctx, views, opt, (void *)extent);
}
