/* An indexed write into a host table, done on a copy of the table on the device. Others may be
 * writing the elements that no index names, so the way back is a masked copy.
 *
 * The mask is an index into an extra axis of extent 1, under NDM_INDEX_SKIP. So the masked copy is
 * an ordinary scatter, and needs no kernel of its own. */
#include "src/core/error.h"
#include "src/ops/index.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

enum { NAMED = 0, UNNAMED = -1 };

/* The table's elements and their mask, in one worker's memory. */
typedef struct masked_table {
    ndmi_operand values, mask;
} masked_table;

static ndm_status make_masked_table(ndmi_call *call, ndmi_queue *owner, const ndmi_operand *table,
                                    masked_table *made)
{
    char *memory = NULL;
    ndmi_lay_out_temporary(&made->values, table, table->dtype);
    ndmi_lay_out_temporary(&made->mask, table, NDM_I8);
    NDMI_TRY(ndmi_blame(
        table->name,
        ndmi_call_scratch(call, owner, made->values.span + made->mask.span + 1, &memory)));
    ndmi_place_temporary(&made->values, owner, memory);
    ndmi_place_temporary(&made->mask, owner, memory + made->values.span);
    return NDM_OK;
}

static ndm_status fill_bytes(ndmi_queue *queue, char *bytes, int64_t count, int8_t value)
{
    ndmi_copy_plan plan;
    ndmi_start_copy(&plan, bytes, (const char *)&value, (ndmi_cast){NDM_I8, NDM_I8, false});
    ndmi_layout_push(&plan.layout, (ndmi_axis){count, {1}});
    ndmi_settle_copy(&plan);
    plan.host_value = true;
    return ndmi_dispatch_copy(queue, &plan);
}

static ndm_status write_copy(ndmi_call *call, ndmi_index_request request,
                             const ndmi_operand *values)
{
    ndmi_index_plan plan;
    request.dst = values;
    ndmi_plan_request(&plan, call, &request);
    /* A call that later fails for memory must not leave a bad index for ndm_sync. WRAP agrees with
     * the checking modes on the good indices, and after a bad one the mask stays empty. */
    if (plan.index[NDMI_DST].rule.mode == NDM_INDEX_CHECK ||
        plan.index[NDMI_DST].rule.mode == NDM_INDEX_STRICT)
        plan.index[NDMI_DST].rule.mode = NDM_INDEX_WRAP;
    return ndmi_dispatch_index(call->worker, &plan);
}

/* Scatters NAMED, from the spare byte behind the mask. */
static ndm_status write_mask(ndmi_call *call, ndmi_index_request request, const ndmi_operand *mask)
{
    ndmi_operand named = {.data = mask->data + mask->span, .dtype = NDM_I8, .count = 1, .span = 1};
    ndmi_index_plan plan;
    NDMI_TRY(fill_bytes(call->worker, mask->data, mask->span, UNNAMED));
    NDMI_TRY(fill_bytes(call->worker, named.data, 1, NAMED));
    request.action = NDMI_ASSIGN;
    request.reduction = 0;
    request.dst = mask;
    request.src = &named;
    ndmi_plan_request(&plan, call, &request);
    plan.any_order = true;
    return ndmi_dispatch_index(call->worker, &plan);
}

/* No two updates meet and no index is bad, so this takes no scratch. */
static ndm_status copy_named(ndmi_queue *queue, const ndmi_operand *table, const masked_table *from)
{
    ndmi_index_plan plan;
    ndmi_start_index_plan(&plan);
    plan.dst = table->data;
    plan.src = from->values.data;
    plan.cast = (ndmi_cast){table->dtype, table->dtype, false};
    plan.index[NDMI_DST] =
        (ndmi_index_term){from->mask.data, {.extent = 1, .dtype = NDM_I8, .mode = NDM_INDEX_SKIP}};
    plan.any_order = true;
    for (int k = 0; k < table->rank; k++)
        ndmi_layout_push(&plan.loop, (ndmi_axis){table->shape[k],
                                                 {table->strides[k], from->values.strides[k],
                                                  from->mask.strides[k]}});
    ndmi_layout_sort(&plan.loop, NDMI_DST);
    ndmi_layout_merge(&plan.loop);
    return ndmi_dispatch_index(queue, &plan);
}

ndm_status ndmi_write_host_table(ndmi_call *call, const ndmi_index_request *request)
{
    const ndmi_operand *table = request->dst;
    bool is_pageable = table->place == NDMI_PAGEABLE;
    masked_table on_device, on_host;
    NDMI_TRY(make_masked_table(call, call->worker, table, &on_device));
    if (is_pageable) {
        NDMI_TRY(make_masked_table(call, call->ctx->host, table, &on_host));
        NDMI_TRY(ndmi_prepare_move(call, &on_host.values, &on_device.values));
        NDMI_TRY(ndmi_prepare_move(call, &on_host.mask, &on_device.mask));
    }
    NDMI_TRY(ndmi_move(call, &on_device.values, table));
    NDMI_TRY(write_copy(call, *request, &on_device.values));
    NDMI_TRY(write_mask(call, *request, &on_device.mask));
    if (!is_pageable)
        return copy_named(call->worker, table, &on_device);
    NDMI_TRY(ndmi_move(call, &on_host.values, &on_device.values));
    NDMI_TRY(ndmi_move(call, &on_host.mask, &on_device.mask));
    return copy_named(call->ctx->host, table, &on_host);
}
