#include "src/stage.h"

#include "src/arith.h"
#include "src/dispatch.h"
#include "src/error.h"
#include "src/overlap.h"

/* Memory under a host label may have any alignment. */
static bool is_aligned(const ndmi_operand *operand)
{
    return (uintptr_t)operand->data % (uintptr_t)ndmi_width(ndmi_part(operand->dtype)) == 0;
}

bool ndmi_is_remote(const ndmi_call *call, const ndmi_operand *operand)
{
    if (call->worker == call->ctx->host || operand->place == NDMI_DEVICE)
        return false;
    return operand->place != NDMI_MANAGED || !is_aligned(operand);
}

/* Closes the gaps in an operand. Its axes keep their order in memory, so that packing streams, and
 * its broadcast axes stay broadcast. */
static void pack_strides(ndmi_operand *packed, const ndmi_operand *original)
{
    ndmi_layout order;
    order.rank = 0;
    for (int k = original->rank - 1; k >= 0; k--)
        if (original->strides[k])
            ndmi_layout_push(&order, (ndmi_axis){original->shape[k], {original->strides[k], k}});
    ndmi_layout_sort(&order, 0);
    packed->lowest = 0;
    packed->span = ndmi_width(original->dtype);
    for (int k = 0; k < order.rank; k++) {
        packed->strides[order.axis[k].stride[1]] = packed->span;
        packed->span *= order.axis[k].extent;
    }
}

static ndm_status make_stand_in(ndmi_call *call, ndmi_stand_in *stand_in,
                                const ndmi_operand *original)
{
    ndmi_operand *copy = &stand_in->copy;
    char *memory = NULL;
    stand_in->original = original;
    stand_in->bounce = NULL;
    *copy = *original;
    pack_strides(copy, original);
    stand_in->same_strides = original->span <= copy->span;
    if (stand_in->same_strides)
        *copy = *original;
    else if (ndmi_is_remote(call, original) && original->place == NDMI_PAGEABLE)
        NDMI_TRY(ndmi_call_temporary(call, call->ctx->host, copy->span, &stand_in->bounce));
    NDMI_TRY(ndmi_call_temporary(call, call->worker, copy->span, &memory));
    copy->data = memory - copy->lowest;
    copy->place = NDMI_DEVICE;
    return NDM_OK;
}

/* Moves between an operand and its packed form, each distinct element once. */
static ndm_status repack(ndmi_queue *queue, ndmi_operand dst, ndmi_operand src)
{
    ndmi_copy_plan plan;
    for (int k = 0; k < dst.rank; k++)
        if (dst.strides[k] == 0)
            dst.shape[k] = 1;
    ndmi_plan_copy(&plan, &dst, &src, false);
    return ndmi_dispatch_copy(queue, &plan);
}

static ndmi_operand bounce_operand(const ndmi_stand_in *stand_in)
{
    ndmi_operand bounce = stand_in->copy;
    bounce.data = stand_in->bounce;
    return bounce;
}

static ndm_status copy_in(ndmi_call *call, const ndmi_stand_in *stand_in)
{
    ndmi_queue *worker = call->worker;
    const ndmi_operand *original = stand_in->original, *copy = &stand_in->copy;
    if (stand_in->same_strides)
        return ndmi_dispatch_transfer(worker, copy->data + copy->lowest,
                                      original->data + original->lowest, copy->span);
    if (!stand_in->bounce)
        return repack(worker, *copy, *original);
    NDMI_TRY(repack(call->ctx->host, bounce_operand(stand_in), *original));
    return ndmi_dispatch_transfer(worker, copy->data, stand_in->bounce, copy->span);
}

static ndm_status copy_out(ndmi_call *call, const ndmi_stand_in *stand_in)
{
    ndmi_queue *worker = call->worker;
    const ndmi_operand *original = stand_in->original, *copy = &stand_in->copy;
    if (stand_in->same_strides)
        return ndmi_dispatch_transfer(worker, original->data + original->lowest,
                                      copy->data + copy->lowest, copy->span);
    if (!stand_in->bounce)
        return repack(worker, *original, *copy);
    NDMI_TRY(ndmi_dispatch_transfer(worker, stand_in->bounce, copy->data, copy->span));
    NDMI_TRY(worker->backend->wait(worker));
    return repack(call->ctx->host, *original, bounce_operand(stand_in));
}

ndm_status ndmi_stage_input(ndmi_call *call, ndmi_operand *input)
{
    if (input->count == 0 ||
        (!ndmi_is_remote(call, input) && !ndmi_may_overlap(input, &call->operands[NDMI_DST])))
        return NDM_OK;
    ndmi_stand_in stand_in;
    NDMI_TRY(ndmi_blame(input->name, make_stand_in(call, &stand_in, input)));
    NDMI_TRY(copy_in(call, &stand_in));
    *input = stand_in.copy;
    return NDM_OK;
}

ndm_status ndmi_stage_output(ndmi_call *call, ndmi_stand_in *stand_in, bool keep_values,
                             const ndmi_operand **target)
{
    const ndmi_operand *dst = &call->operands[NDMI_DST];
    stand_in->original = NULL;
    *target = dst;
    /* A write to some of the elements goes straight to pinned memory, and leaves the rest alone. */
    if (!ndmi_is_remote(call, dst) || (keep_values && dst->place == NDMI_PINNED && is_aligned(dst)))
        return NDM_OK;
    NDMI_TRY(ndmi_blame(dst->name, make_stand_in(call, stand_in, dst)));
    *target = &stand_in->copy;
    return keep_values ? copy_in(call, stand_in) : NDM_OK;
}

ndm_status ndmi_finish_output(ndmi_call *call, const ndmi_stand_in *stand_in)
{
    return stand_in->original ? copy_out(call, stand_in) : NDM_OK;
}
