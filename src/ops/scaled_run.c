/* Runs a scaled cast that has been checked: where, on what temporaries, and in how many passes. */
#include "src/core/error.h"
#include "src/ops/scaled.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

enum { F32_ONE_64TH = 0x3C800000 };

static const ndmi_scaled_operand one = {.bits = NDMI_F32_ONE, .dtype = NDM_F32};
static const ndmi_scaled_operand nought = {.dtype = NDM_F32};

/* The work is done where the wider array lies, so that the narrower one crosses the link. But the
 * host cannot work in a stream's order, so a call that must not wait stays on the device. */
static ndm_status choose_worker(ndmi_call *call, const ndmi_scale_request *request)
{
    ndm_context *ctx = call->ctx;
    const ndmi_operand *dst = request->operand[NDMI_DST], *src = request->operand[NDMI_SRC];
    const ndmi_operand *wider = src;
    if (request->scaling.action == NDMI_DEQUANTIZE &&
        ndmi_width(dst->dtype) >= ndmi_width(src->dtype))
        wider = dst;
    if (call->worker == ctx->host || !call->must_wait || wider->place >= NDMI_MANAGED)
        return NDM_OK;
    call->worker = ctx->host;
    return ctx->own->backend->wait(ctx->own);
}

/* A scale or a zero that is a value travels with the plan. */
static ndm_status stage_input(ndmi_call *call, ndmi_operand *input, ndmi_scaled_operand *staged,
                              bool may_travel)
{
    bool is_value = ndmi_is_value(call, input);
    if (is_value && may_travel) {
        staged->bits = 0;
        memcpy(&staged->bits, input->data, (size_t)input->span);
        return NDM_OK;
    }
    NDMI_TRY(is_value && ndmi_is_remote(call, input) ? ndmi_stage_value(call, input)
                                                     : ndmi_stage_input(call, input, false));
    staged->data = input->data;
    return NDM_OK;
}

/* Gives the strides of scales or zeros for each axis of the grid. */
static void spread_over_grid(int64_t *strides, const ndmi_operand *operand,
                             const ndmi_scale_request *request)
{
    for (int k = 0; k < request->rank; k++) {
        int own = (int)request->scales_axis[k];
        strides[k] = own < 0 ? 0 : ndmi_broadcast_stride(operand, request->scales_rank, own);
    }
}

/* A dense temporary. */
static ndm_status make_array(ndmi_call *call, ndmi_operand *array, const char *name, int32_t dtype,
                             int rank, const int64_t *shape)
{
    ndmi_operand dense = {.name = name, .dtype = dtype, .rank = rank, .count = 1};
    for (int k = rank - 1; k >= 0; k--) {
        dense.shape[k] = shape[k];
        dense.strides[k] = shape[k] > 1 ? dense.count : 0;
        dense.count *= shape[k];
    }
    if (__builtin_mul_overflow(dense.count, ndmi_width(dtype), &dense.span))
        return NDMI_FAIL(NDM_ERR_MEMORY, "%s: out of memory for %" PRId64 " elements", name,
                         dense.count);
    return ndmi_make_temporary(call, array, &dense, dtype);
}

static ndm_status run_pass(ndmi_queue *worker, const ndmi_blocked_array *array)
{
    ndmi_scale_plan plan;
    for (int64_t box = 0, boxes = ndmi_count_boxes(array); box < boxes; box++) {
        ndmi_plan_box(&plan, array, box);
        NDMI_TRY(ndmi_dispatch_scale(worker, &plan));
    }
    return NDM_OK;
}

static bool takes_one_pass(const ndmi_queue *worker, const ndmi_blocked_array *array)
{
    ndmi_scale_plan plan;
    for (int64_t box = 0, boxes = ndmi_count_boxes(array); box < boxes; box++) {
        ndmi_plan_box(&plan, array, box);
        if (!worker->backend->holds_blocks(worker, &plan))
            return false;
    }
    return true;
}

static void replace(ndmi_blocked_array *array, int role, const ndmi_operand *operand)
{
    array->scaling.operand[role] = operand ? (ndmi_scaled_operand){operand->data, 0, operand->dtype}
                                           : (ndmi_scaled_operand){0};
    array->strides[role] = operand ? operand->strides : NULL;
}

/* Finds each block's largest magnitude, and then takes that as a block of one value. */
static ndm_status compute_scales(ndmi_call *call, const ndmi_scale_request *request,
                                 ndmi_blocked_array array)
{
    ndmi_operand maxima, zero = {.data = (char[1]){0}, .dtype = NDM_U8, .count = 1, .span = 1};
    NDMI_TRY(make_array(call, &maxima, "scales", NDM_F32, request->rank, request->grid));
    NDMI_TRY(ndmi_fill_from_host(call, &maxima, &zero));
    replace(&array, NDMI_DST, NULL);
    if (request->operand[NDMI_SRC]->count > 0) {
        ndmi_blocked_array values = array;
        values.scaling.action = NDMI_RAISE_MAXIMA;
        replace(&values, NDMI_SCALE, &maxima);
        NDMI_TRY(run_pass(call->worker, &values));
    }
    int64_t ones[NDM_MAX_RANK];
    for (int k = 0; k < request->rank; k++)
        ones[k] = 1;
    array.shape = request->grid;
    array.block = ones;
    replace(&array, NDMI_SRC, &maxima);
    return run_pass(call->worker, &array);
}

static ndm_status run_passes(ndmi_call *call, const ndmi_scale_request *request,
                             ndmi_blocked_array array)
{
    bool is_empty = request->operand[NDMI_SRC]->count == 0;
    if (array.scaling.action == NDMI_QUANTIZE &&
        (is_empty || !takes_one_pass(call->worker, &array))) {
        NDMI_TRY(compute_scales(call, request, array));
        array.scaling.action = NDMI_QUANTIZE_GIVEN;
        if (is_empty || !request->operand[NDMI_DST])
            return NDM_OK;
    }
    return run_pass(call->worker, &array);
}

/* Where the two values of a byte lie in different blocks, the codes pass through a temporary that
 * has a byte for each. Packing or unpacking it is a scaled cast of one block. */
static ndm_status run_with_loose_codes(ndmi_call *call, const ndmi_scale_request *request,
                                       ndmi_blocked_array array)
{
    ndmi_operand loose;
    NDMI_TRY(make_array(call, &loose, "codes", NDM_F8E4M3, request->rank, request->shape));
    ndmi_blocked_array packing = {
        .scaling = {.operand = {[NDMI_SCALE] = one, [NDMI_ZERO] = nought}, .tensor_scale = one},
        .rank = array.rank,
        .shape = array.shape,
        .block = array.shape};
    int packed = array.scaling.action == NDMI_DEQUANTIZE ? NDMI_SRC : NDMI_DST;
    packing.scaling.operand[packed] = array.scaling.operand[packed];
    packing.strides[packed] = array.strides[packed];
    replace(&packing, !packed, &loose);
    replace(&array, packed, &loose);
    if (packed == NDMI_SRC) {
        packing.scaling.action = NDMI_DEQUANTIZE;
        NDMI_TRY(run_pass(call->worker, &packing));
        return run_pass(call->worker, &array);
    }
    array.scaling.operand[NDMI_DST].dtype = NDMI_LOOSE_E2M1;
    NDMI_TRY(run_passes(call, request, array));
    packing.scaling.action = NDMI_QUANTIZE_GIVEN;
    packing.scaling.operand[NDMI_SCALE].bits = F32_ONE_64TH;
    return run_pass(call->worker, &packing);
}

static bool splits_pairs(const ndmi_scale_request *request)
{
    const ndmi_scaled_operand *operand = request->scaling.operand;
    return (operand[NDMI_DST].dtype == NDM_F4E2M1X2 || operand[NDMI_SRC].dtype == NDM_F4E2M1X2) &&
           request->operand[NDMI_SRC]->count > 0 && request->block[request->rank - 1] % 2;
}

ndm_status ndmi_run_scaled_cast(ndmi_call *call, ndmi_scale_request *request)
{
    ndmi_operand *const *operand = request->operand;
    bool computes = request->scaling.action == NDMI_QUANTIZE;
    if (operand[computes ? NDMI_SCALE : NDMI_DST]->count == 0)
        return NDM_OK;
    NDMI_TRY(choose_worker(call, request));

    ndmi_blocked_array array = {request->scaling, request->rank, request->shape, request->block};
    ndmi_scaled_operand *staged = array.scaling.operand;
    ndmi_operand outputs[2];
    int64_t by_block[2][NDM_MAX_RANK];
    array.scaling.tensor_scale = one;
    if (!operand[NDMI_ZERO])
        staged[NDMI_ZERO] = nought;
    if (operand[NDMI_TENSOR_SCALE])
        NDMI_TRY(stage_input(call, operand[NDMI_TENSOR_SCALE], &array.scaling.tensor_scale, true));
    for (int role = 0; role < NDMI_ROLES; role++) {
        ndmi_operand *used = operand[role];
        if (!used)
            continue;
        if (used - call->operands < call->dst_count) {
            used = &outputs[used - call->operands];
            NDMI_TRY(ndmi_stage_output(call, used, operand[role], false));
            staged[role].data = used->data;
        } else {
            NDMI_TRY(stage_input(call, used, &staged[role], role != NDMI_SRC));
        }
        if (role >= NDMI_SCALE)
            spread_over_grid(by_block[role - NDMI_SCALE], used, request);
        array.strides[role] = role >= NDMI_SCALE ? by_block[role - NDMI_SCALE] : used->strides;
    }
    NDMI_TRY((splits_pairs(request) ? run_with_loose_codes : run_passes)(call, request, array));
    for (int k = 0; k < call->dst_count; k++)
        NDMI_TRY(ndmi_return_output(call, &call->operands[k], &outputs[k]));
    return NDM_OK;
}
