/* ndm_compare and ndm_digest. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/plan/inspection.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

#include <stdio.h>

enum { A, B };

static ndmi_operand on_host(void *data, int32_t dtype, int64_t count)
{
    int64_t width = ndmi_width(dtype);
    return (ndmi_operand){"the result",
                          data,
                          dtype,
                          NDMI_PAGEABLE,
                          1,
                          count,
                          .span = count * width,
                          .shape = {count},
                          .strides = {count > 1 ? width : 0}};
}

/* Runs a plan, and brings its findings to the host. */
static ndm_status inspect(ndmi_call *call, ndmi_inspection_plan *plan, ndmi_findings *found)
{
    *found = (ndmi_findings){0};
    plan->findings = found;
    if (call->worker == call->ctx->host)
        return ndmi_dispatch_inspection(call->worker, plan);
    ndmi_operand here = on_host(found, NDM_U64, sizeof *found / sizeof(uint64_t)), there;
    ndmi_operand zero = on_host(found, NDM_U64, 1);
    NDMI_TRY(ndmi_make_temporary(call, &there, &here, NDM_U64));
    NDMI_TRY(ndmi_fill_from_host(call, &there, &zero));
    plan->findings = (void *)there.data;
    NDMI_TRY(ndmi_dispatch_inspection(call->worker, plan));
    return ndmi_move(call, &here, &there);
}

static ndm_status check_arguments(ndmi_call *call)
{
    return call->detail ? NDM_OK : NDMI_FAIL(NDM_ERR_ARGUMENT, "out is NULL");
}

static ndm_status check_dtypes(ndmi_call *call)
{
    int32_t a = call->views[A]->dtype, b = call->views[call->operand_count - 1]->dtype;
    if (a == b)
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_DTYPE, "a has dtype %s and b has %s, but they must be the same",
                     ndm_dtype_name(a), ndm_dtype_name(b));
}

static ndm_status check_shapes(ndmi_call *call)
{
    const ndmi_operand *a = &call->operands[A], *b = &call->operands[call->operand_count - 1];
    if (ndmi_has_shape(b, a->rank, a->shape))
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_SHAPE, "a has shape %s and b has %s, but they must be the same",
                     ndmi_format_shape(a->rank, a->shape).text,
                     ndmi_format_shape(b->rank, b->shape).text);
}

typedef struct value_text {
    char text[100];
} value_text;

/* The value, with enough digits to tell it from its neighbours, and its bits. */
static ndm_status describe(ndmi_call *call, value_text *out, int32_t dtype, uint64_t bits[2])
{
    union {
        int64_t signed_value;
        uint64_t unsigned_value;
        double part[2];
    } wide = {0};
    int width = ndmi_width(dtype), digits = ndmi_part(dtype) == NDM_F64 ? 17 : 9, at = 0;
    if (!ndmi_is_storage(dtype)) {
        int32_t to = ndmi_is_float(dtype) ? NDM_C128 : ndmi_is_signed(dtype) ? NDM_I64 : NDM_U64;
        ndmi_operand dst = on_host(&wide, to, 1), src = on_host(bits, dtype, 1);
        NDMI_TRY(ndmi_move(call, &dst, &src));
    }
    char *text = out->text;
    size_t room = sizeof out->text;
    if (ndmi_is_complex(dtype))
        at = snprintf(text, room, "%.*g%+.*gi ", digits, wide.part[0], digits, wide.part[1]);
    else if (ndmi_is_signed(dtype))
        at = snprintf(text, room, "%" PRId64 " ", wide.signed_value);
    else if (!ndmi_is_float(dtype))
        at = snprintf(text, room, "%" PRIu64 " ", wide.unsigned_value);
    else if (!ndmi_is_storage(dtype))
        at = snprintf(text, room, "%.*g ", digits, wide.part[0]);
    snprintf(text + at, room - (size_t)at, "(0x%.*" PRIX64 "%.*" PRIX64 ")", width > 8 ? 16 : 0,
             bits[1], 2 * (int)ndmi_min(width, 8), bits[0]);
    return NDM_OK;
}

static ndm_status report_difference(ndmi_call *call, ndm_difference *found, int64_t position)
{
    const ndmi_operand *a = &call->operands[A];
    value_text values[2];
    for (int k = a->rank - 1; k >= 0; position /= a->shape[k--])
        found->first[k] = position % a->shape[k];
    for (int side = A; side <= B; side++) {
        uint64_t *bits = side == A ? found->a_bits : found->b_bits;
        const ndmi_operand *array = &call->operands[side];
        ndmi_operand dst = on_host(bits, array->dtype, 1),
                     element = on_host(array->data, array->dtype, 1);
        element.place = array->place;
        for (int k = 0; k < a->rank; k++)
            element.data += found->first[k] * array->strides[k];
        NDMI_TRY(ndmi_move(call, &dst, &element));
        NDMI_TRY(describe(call, &values[side], call->views[A]->dtype, bits));
    }
    for (int k = 0; k < a->rank; k++)
        found->first[k] += call->options->index_base;
    char distance[48] = "with a NaN against a number";
    if (found->max_ulps < UINT64_MAX || !ndmi_is_float(call->views[A]->dtype))
        snprintf(distance, sizeof distance, "by at most %" PRIu64 "%s", found->max_ulps,
                 ndmi_is_float(call->views[A]->dtype) ? " ulp" : "");
    snprintf(found->text, sizeof found->text,
             "%" PRId64 " of %" PRId64 " elements differ, %s; the first is at %s: %s and %s",
             found->count, a->count, distance, ndmi_format_shape(a->rank, found->first).text,
             values[A].text, values[B].text);
    return NDM_OK;
}

static ndm_status compare(ndmi_call *call)
{
    ndmi_operand *a = &call->operands[A], *b = &call->operands[B];
    ndmi_findings findings = {0};
    if (a->count > 0) {
        ndmi_inspection_plan plan;
        NDMI_TRY(ndmi_stage_input(call, a, false));
        NDMI_TRY(ndmi_stage_input(call, b, false));
        ndmi_plan_comparison(&plan, a, b, call->views[A]->dtype);
        NDMI_TRY(inspect(call, &plan, &findings));
    }
    ndm_difference found = {(int64_t)findings.sum, findings.max_ulps};
    if (found.count > 0)
        NDMI_TRY(report_difference(call, &found, (int64_t)~findings.not_first));
    else
        snprintf(found.text, sizeof found.text, "all %" PRId64 " elements have the same bits",
                 a->count);
    *(ndm_difference *)call->detail = found;
    return NDM_OK;
}

static ndm_status digest(ndmi_call *call)
{
    const ndmi_operand *src = &call->operands[A];
    ndmi_findings findings = {0};
    if (src->count > 0) {
        ndmi_inspection_plan plan;
        ndmi_plan_digest(&plan, src);
        NDMI_TRY(inspect(call, &plan, &findings));
    }
    int64_t root[NDM_MAX_RANK + 2] = {call->views[A]->dtype};
    memcpy(root + 1, src->shape, (size_t)src->rank * sizeof *root);
    root[src->rank + 1] = (int64_t)findings.sum;
    *(uint64_t *)call->detail =
        ndmi_xxh64((const char *)root, (src->rank + 2) * (int)sizeof *root, 0);
    return NDM_OK;
}

static ndm_status call_and_wait(ndmi_operation operation, ndm_context *ctx, void *out,
                                const ndm_view *const *views, const ndm_options *opt)
{
    ndm_options options = opt ? *opt : (ndm_options){0};
    ndmi_operand operands[2];
    const ndmi_operand_list list = {operation.operand_count, 0, views, operation.names, operands};
    options.flags &= ~(uint32_t)NDM_SATURATE; /* which would change the values in a report */
    operation.takes_storage = operation.always_waits = true;
    operation.check_arguments = check_arguments;
    operation.check_dtypes = check_dtypes;
    operation.check_shapes = check_shapes;
    return ndmi_call_with_list(&operation, ctx, &list, &options, out);
}

ndm_status ndm_compare(ndm_context *ctx, ndm_difference *out, const ndm_view *a, const ndm_view *b,
                       const ndm_options *opt)
{
    return call_and_wait((ndmi_operation){__func__, 2, {"a", "b"}, .run = compare}, ctx, out,
                         (const ndm_view *[]){a, b}, opt);
}

ndm_status ndm_digest(ndm_context *ctx, uint64_t *out, const ndm_view *src, const ndm_options *opt)
{
    return call_and_wait((ndmi_operation){__func__, 1, {"src"}, .run = digest}, ctx, out, &src,
                         opt);
}
