/* ndm_copy_batch. Its operands are all the destinations, and then all the sources. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/overlap.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_PLANS = 72, /* that a backend is given at once */
    NAME_BYTES = 28,
    ALIGNMENT = 16 /* of a temporary */
};

typedef struct batch {
    ndmi_call *call;
    int64_t count;
    ndmi_inquiry *inquiry;
    ndmi_copy_plan *plans;
    bool *set_aside; /* for each pair, whether its source needs a temporary */
} batch;

static const ndmi_operand *dst_of(const batch *b, int64_t k) { return &b->call->operands[k]; }
static ndmi_operand *src_of(const batch *b, int64_t k) { return &b->call->operands[b->count + k]; }

static ndm_status check_shapes(ndmi_call *call)
{
    batch *b = call->detail;
    b->call = call;
    for (int64_t k = 0; k < b->count; k++)
        NDMI_TRY(ndmi_check_broadcast(src_of(b, k), dst_of(b, k)->name, dst_of(b, k)->rank,
                                      dst_of(b, k)->shape));
    return NDM_OK;
}

static ndm_status check_pair(void *argument, int64_t dst, int64_t other)
{
    batch *b = argument;
    if (other < b->count)
        return ndmi_check_apart(b->inquiry, dst_of(b, dst), dst_of(b, other));
    int64_t k = other - b->count;
    b->set_aside[k] = b->set_aside[k] ||
                      (dst_of(b, k)->count > 0 && ndmi_may_overlap(dst_of(b, dst), src_of(b, k)));
    return NDM_OK;
}

static ndm_status check_overlap(ndmi_call *call, ndmi_inquiry *inquiry)
{
    batch *b = call->detail;
    b->inquiry = inquiry;
    return ndmi_visit_neighbours(call->operands, call->operand_count, call->dst_count, check_pair,
                                 b);
}

static ndmi_queue *owner_of(const batch *b, int64_t k)
{
    return src_of(b, k)->place == NDMI_PAGEABLE ? b->call->ctx->host : b->call->worker;
}

/* All of one owner's temporaries share a temporary. With NULL memory, only adds up their bytes. */
static ndm_status set_sources_aside(batch *b, ndmi_queue *owner, char *memory, int64_t *bytes)
{
    ndmi_operand temporary;
    *bytes = 0;
    for (int64_t k = 0; k < b->count; k++) {
        if (!b->set_aside[k] || owner_of(b, k) != owner)
            continue;
        ndmi_lay_out_temporary(&temporary, src_of(b, k), src_of(b, k)->dtype);
        if (memory) {
            ndmi_place_temporary(&temporary, owner, memory + *bytes);
            NDMI_TRY(ndmi_replace_input(b->call, src_of(b, k), &temporary));
        }
        int64_t room = ndmi_product(ndmi_ceil_div(temporary.span, ALIGNMENT), ALIGNMENT);
        *bytes = room > INT64_MAX - *bytes ? INT64_MAX : *bytes + room;
    }
    return NDM_OK;
}

static ndm_status read_first(batch *b, ndmi_queue *owner)
{
    int64_t bytes = 0;
    char *memory = NULL;
    NDMI_TRY(set_sources_aside(b, owner, NULL, &bytes));
    if (bytes == 0)
        return NDM_OK;
    NDMI_TRY(ndmi_blame("srcs", ndmi_call_scratch(b->call, owner, bytes, &memory)));
    NDMI_TRY(set_sources_aside(b, owner, memory, &bytes));
    /* The host may be about to write what the device is still reading. */
    return b->call->must_wait ? owner->backend->wait(owner) : NDM_OK;
}

static ndmi_transfer_path plan_pair(const batch *b, int64_t k, ndmi_copy_plan *plan)
{
    ndmi_plan_copy(plan, dst_of(b, k), src_of(b, k), ndmi_call_has(b->call, NDM_SATURATE));
    return ndmi_choose_path(b->call, plan, dst_of(b, k), src_of(b, k));
}

/* Nothing may fail for want of memory once the first pair has been written. */
static ndm_status prepare(batch *b)
{
    ndmi_call *call = b->call;
    for (int64_t k = 0; k < b->count; k++)
        b->set_aside[k] |=
            dst_of(b, k)->count > 0 && ndmi_both_misaligned(call, dst_of(b, k), src_of(b, k));
    NDMI_TRY(read_first(b, call->ctx->host));
    if (call->worker == call->ctx->host)
        return NDM_OK;
    NDMI_TRY(read_first(b, call->worker));
    for (int64_t k = 0; k < b->count; k++)
        if (dst_of(b, k)->count > 0 &&
            (dst_of(b, k)->place != NDMI_DEVICE || src_of(b, k)->place != NDMI_DEVICE))
            NDMI_TRY(ndmi_prepare_transfer(call, b->plans, plan_pair(b, k, b->plans)));
    return NDM_OK;
}

static ndm_status run(ndmi_call *call)
{
    batch *b = call->detail;
    int waiting = 0;
    NDMI_TRY(prepare(b));
    for (int64_t k = 0; k < b->count; k++) {
        if (dst_of(b, k)->count == 0)
            continue;
        ndmi_transfer_path path = plan_pair(b, k, &b->plans[waiting]);
        if (path.route != NDMI_BY_DEVICE && path.route != NDMI_BY_DMA) {
            NDMI_TRY(ndmi_transfer(call, &b->plans[waiting], path));
        } else if (++waiting == MAX_PLANS) {
            NDMI_TRY(ndmi_dispatch_copies(call->worker, b->plans, waiting));
            waiting = 0;
        }
    }
    return ndmi_dispatch_copies(call->worker, b->plans, waiting);
}

/* Writes "dsts[12]". A batch names every view, and snprintf would cost more than checking one. */
static const char *write_name(char name[NAME_BYTES], const char *array, int64_t number)
{
    char *at = name + NAME_BYTES;
    *--at = '\0';
    *--at = ']';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    *--at = '[';
    at -= strlen("dsts");
    for (int k = 0; array[k]; k++)
        at[k] = array[k];
    return at;
}

static ndm_status copy_batch(ndm_context *ctx, int64_t count, const ndm_view *const arrays[2],
                             const ndm_options *opt, char *memory)
{
    static const ndmi_operation operation = {.function = "ndm_copy_batch",
                                             .check_shapes = check_shapes,
                                             .check_overlap = check_overlap,
                                             .run = run};
    ndmi_copy_plan *plans = (void *)memory;
    ndmi_operand *operands = (void *)(plans + ndmi_min(count, MAX_PLANS));
    const ndm_view **views = (void *)(operands + 2 * count);
    const char **names = (void *)(views + 2 * count);
    char *text = (void *)(names + 2 * count);
    batch b = {
        .count = count, .plans = plans, .set_aside = (void *)(text + 2 * count * NAME_BYTES)};
    for (int64_t k = 0; k < 2 * count; k++) {
        int role = k >= count;
        views[k] = &arrays[role][k - role * count];
        names[k] =
            write_name(text + k * NAME_BYTES, role == NDMI_DST ? "dsts" : "srcs", k - role * count);
        b.set_aside[k - role * count] = false;
    }
    return ndmi_call_with_list(
        &operation, ctx, &(ndmi_operand_list){2 * count, count, views, names, operands}, opt, &b);
}

ndm_status ndm_copy_batch(ndm_context *ctx, size_t count, const ndm_view *dsts,
                          const ndm_view *srcs, const ndm_options *opt)
{
    const size_t for_a_pair =
        2 * (sizeof(ndmi_operand) + 2 * sizeof(void *) + NAME_BYTES) + sizeof(bool);
    if (count > 0 && (!dsts || !srcs))
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: %s is NULL", __func__, dsts ? "srcs" : "dsts");
    if (count > PTRDIFF_MAX / 2 / for_a_pair)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: count is %zu, more views than memory holds",
                         __func__, count);
    char *memory = malloc((size_t)ndmi_min((int64_t)count, MAX_PLANS) * sizeof(ndmi_copy_plan) +
                          count * for_a_pair + 1);
    if (!memory)
        return NDMI_FAIL(NDM_ERR_MEMORY, "%s: out of host memory for %zu copies", __func__, count);
    ndm_status status =
        copy_batch(ctx, (int64_t)count, (const ndm_view *[]){dsts, srcs}, opt, memory);
    free(memory);
    return status;
}
