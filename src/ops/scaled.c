/* ndm_quantize, ndm_dequantize and ndm_tensor_scale: their operands and checks. */
#include "src/ops/scaled.h"

#include "src/core/arith.h"
#include "src/core/error.h"

typedef struct scaled_cast {
    bool quantizes;
    const ndm_scaling *scaling;
    int count;
    const ndm_view *views[NDMI_SCALED_OPERANDS];
    const char *names[NDMI_SCALED_OPERANDS];
    ndmi_operand operands[NDMI_SCALED_OPERANDS];
    ndmi_scale_request request;
} scaled_cast;

static bool computes_scales(const scaled_cast *c)
{
    return c->quantizes && c->scaling->rule != NDM_SCALE_GIVEN;
}

static bool gives_powers_of_two(int32_t rule)
{
    return rule == NDM_SCALE_FLOOR || rule == NDM_SCALE_CEIL;
}

static ndm_status check_rule(const ndm_scaling *scaling)
{
    uint32_t least = (uint32_t)ndmi_as_i32(scaling->least);
    if (scaling->rule < NDM_SCALE_DIVIDE || scaling->rule > NDM_SCALE_GIVEN)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "scaling has unknown rule %d", scaling->rule);
    if (scaling->apply != NDM_APPLY_DIVIDE && scaling->apply != NDM_APPLY_RECIPROCAL)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "scaling has unknown apply %d", scaling->apply);
    if (least >= NDMI_F32_EXPONENT && least << 1 != 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "least is %g, but must be finite and not negative",
                         (double)scaling->least);
    if (scaling->tensor_scale && gives_powers_of_two(scaling->rule))
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "the floor and ceil rules take no tensor_scale");
    if (scaling->zero && scaling->rule != NDM_SCALE_GIVEN)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "zero needs given scales, but the rule computes them");
    return NDM_OK;
}

static ndm_status check_arguments(ndmi_call *call)
{
    const scaled_cast *c = call->detail;
    uint64_t reserved = (uint32_t)c->scaling->reserved0;
    for (int k = 0; k < NDMI_LENGTH(c->scaling->reserved); k++)
        reserved |= c->scaling->reserved[k];
    if (reserved)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "scaling has reserved fields that are not 0");
    return c->quantizes ? check_rule(c->scaling) : NDM_OK;
}

#define ONE_OF(dtype) (UINT32_C(1) << (dtype))
enum {
    INTEGERS = ONE_OF(NDM_U64 + 1) - ONE_OF(NDM_I8),
    REALS = ONE_OF(NDM_F64 + 1) - ONE_OF(NDM_BOOL),
    STORAGE = ONE_OF(NDM_F8E8M0) | ONE_OF(NDM_F4E2M1X2),
    CODES = ONE_OF(NDM_F8E4M3) | ONE_OF(NDM_F8E5M2) | ONE_OF(NDM_I8) | ONE_OF(NDM_F4E2M1X2),
    FLOAT_SCALES = ONE_OF(NDM_F32) | ONE_OF(NDM_BF16) | ONE_OF(NDM_F16) | ONE_OF(NDM_F8E4M3)
};

/* Also notes the operand's dtype in the request. */
static ndm_status require_dtype(scaled_cast *c, int role, uint32_t allowed, const char *need)
{
    ndmi_scale_request *request = &c->request;
    if (!request->operand[role])
        return NDM_OK;
    int64_t k = request->operand[role] - c->operands;
    int32_t dtype = c->views[k]->dtype;
    if (role < NDMI_ROLES)
        request->scaling.operand[role].dtype = dtype;
    if (allowed & ONE_OF(dtype))
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_DTYPE, "%s has dtype %s, but %s", c->names[k], ndm_dtype_name(dtype),
                     need);
}

static ndm_status check_quantized_dtypes(scaled_cast *c)
{
    NDMI_TRY(require_dtype(c, NDMI_DST, computes_scales(c) ? CODES : CODES | ONE_OF(NDM_U8),
                           "codes are f8e4m3, f8e5m2, i8 or f4e2m1x2, or u8 with given scales"));
    NDMI_TRY(require_dtype(c, NDMI_SRC, REALS, "must be real, and no storage dtype"));
    NDMI_TRY(require_dtype(c, NDMI_ZERO, INTEGERS, "must be an integer to quantize with"));
    if (c->scaling->zero)
        NDMI_TRY(require_dtype(c, NDMI_DST, INTEGERS, "zero needs integer codes"));
    if (computes_scales(c) && !gives_powers_of_two(c->scaling->rule))
        return require_dtype(c, NDMI_SCALE, FLOAT_SCALES,
                             "that holds only powers of two, which need the floor or ceil rule");
    return NDM_OK;
}

static ndm_status check_dtypes(ndmi_call *call)
{
    scaled_cast *c = call->detail;
    if (!c->request.operand[NDMI_DST])
        NDMI_TRY(require_dtype(c, NDMI_SCALE, ONE_OF(NDM_F32), "must be f32"));
    NDMI_TRY(require_dtype(c, NDMI_SCALE, FLOAT_SCALES | ONE_OF(NDM_F8E8M0),
                           "must be f32, bf16, f16, f8e4m3 or f8e8m0"));
    NDMI_TRY(require_dtype(c, NDMI_TENSOR_SCALE, ONE_OF(NDM_F32), "must be f32"));
    if (c->quantizes)
        return check_quantized_dtypes(c);
    NDMI_TRY(require_dtype(c, NDMI_DST, ~(uint32_t)STORAGE, "must be no storage dtype"));
    NDMI_TRY(require_dtype(c, NDMI_SRC, REALS | STORAGE, "must be real"));
    return require_dtype(c, NDMI_ZERO, REALS, "must be real, and no storage dtype");
}

static ndm_status check_codes(const ndmi_operand *codes, int32_t dtype, const ndmi_operand *values)
{
    int64_t shape[NDM_MAX_RANK] = {0};
    int last = values->rank - 1;
    bool has_pairs = dtype == NDM_F4E2M1X2;
    if (has_pairs && (last < 0 || values->shape[last] % 2))
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "%s has shape %s, but f4e2m1x2 needs a last axis of even extent",
                         values->name, ndmi_format_shape(values->rank, values->shape).text);
    for (int k = 0; k <= last; k++)
        shape[k] = values->shape[k] >> (has_pairs && k == last);
    if (ndmi_has_shape(codes, values->rank, shape))
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_SHAPE, "%s has shape %s, but must have %s to match %s%s", codes->name,
                     ndmi_format_shape(codes->rank, codes->shape).text,
                     ndmi_format_shape(values->rank, shape).text, values->name,
                     has_pairs ? ", since f4e2m1x2 counts pairs" : "");
}

/* A block that spans an empty axis is still one block. */
static ndm_status count_blocks(ndmi_scale_request *request, const int64_t *block)
{
    for (int k = 0; k < request->rank; k++) {
        int64_t extent = request->shape[k];
        bool spans = block[k] == NDM_WHOLE_AXIS || block[k] == extent;
        if (!spans && block[k] < 1)
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "block has extent %" PRId64
                             " on axis %d, but must be positive, or -1 for the whole axis",
                             block[k], k);
        request->block[k] = spans ? extent : ndmi_min(block[k], extent);
        request->grid[k] = spans ? 1 : ndmi_ceil_div(extent, block[k]);
    }
    return NDM_OK;
}

/* The scales may lack the grid's axes of extent 1. */
static ndm_status match_scales(ndmi_scale_request *request, const ndmi_operand *scales)
{
    int own = 0;
    bool fits = true, is_single = scales->count == 1;
    for (int k = 0; k < request->rank; k++) {
        bool has_axis = own < scales->rank && scales->shape[own] == request->grid[k];
        request->scales_axis[k] = (int8_t)(has_axis ? own++ : -1);
        fits &= has_axis || request->grid[k] == 1;
        is_single &= request->grid[k] == 1;
    }
    request->scales_rank = scales->rank;
    if (is_single || (fits && own == scales->rank))
        return NDM_OK;
    return NDMI_FAIL(NDM_ERR_SHAPE, "scales has shape %s, but blocks of %s in %s values need %s",
                     ndmi_format_shape(scales->rank, scales->shape).text,
                     ndmi_format_shape(request->rank, request->block).text,
                     ndmi_format_shape(request->rank, request->shape).text,
                     ndmi_format_shape(request->rank, request->grid).text);
}

static ndm_status check_shapes(ndmi_call *call)
{
    scaled_cast *c = call->detail;
    ndmi_scale_request *request = &c->request;
    ndmi_operand *const *operand = request->operand;
    bool has_codes = operand[NDMI_DST] != NULL; /* ndm_tensor_scale has only scales and values */
    const ndmi_operand *scales = &c->operands[has_codes], *src = scales + 1;
    const ndmi_operand *values = c->quantizes ? src : c->operands;
    const ndmi_operand *single = has_codes ? operand[NDMI_TENSOR_SCALE] : scales;
    int codes = c->quantizes ? NDMI_DST : NDMI_SRC;
    if (single && single->count != 1)
        return NDMI_FAIL(NDM_ERR_SHAPE, "%s has shape %s, but must be one element", single->name,
                         ndmi_format_shape(single->rank, single->shape).text);
    if (has_codes)
        NDMI_TRY(check_codes(operand[codes], request->scaling.operand[codes].dtype, values));
    request->rank = values->rank;
    request->shape = values->shape;
    NDMI_TRY(count_blocks(request, c->scaling->block));
    NDMI_TRY(match_scales(request, scales));
    if (operand[NDMI_ZERO])
        NDMI_TRY(ndmi_check_broadcast(operand[NDMI_ZERO], "scales", scales->rank, scales->shape));
    for (int64_t k = call->dst_count; k < c->count; k++)
        ndmi_offer_value(call, &c->operands[k]);
    return NDM_OK;
}

static ndm_status run(ndmi_call *call)
{
    scaled_cast *c = call->detail;
    ndmi_scaling *scaling = &c->request.scaling;
    scaling->action = computes_scales(c) ? NDMI_QUANTIZE
                      : c->quantizes     ? NDMI_QUANTIZE_GIVEN
                                         : NDMI_DEQUANTIZE;
    scaling->saturate = ndmi_call_has(call, NDM_SATURATE);
    scaling->reciprocal = c->scaling->apply == NDM_APPLY_RECIPROCAL;
    if (computes_scales(c)) {
        scaling->nan_clears = true;
        scaling->rule = c->scaling->rule;
        scaling->least = ndmi_as_i32(c->scaling->least) & INT32_MAX;
        ndmi_set_scale_limits(scaling, scaling->operand[NDMI_SCALE].dtype);
        if (c->request.operand[NDMI_DST])
            ndmi_set_code_limits(scaling, scaling->operand[NDMI_DST].dtype);
        else
            scaling->largest = 6 * 448;
    }
    return ndmi_run_scaled_cast(call, &c->request);
}

/* Its operands are not zeroed: small calls would feel that. */
static void start(scaled_cast *c, bool quantizes, const ndm_scaling *scaling)
{
    c->quantizes = quantizes;
    c->scaling = scaling;
    c->count = 0;
    memset(&c->request, 0, offsetof(ndmi_scale_request, block));
}

static void add(scaled_cast *c, int role, const char *name, const ndm_view *view)
{
    c->views[c->count] = view;
    c->names[c->count] = name;
    c->request.operand[role] = &c->operands[c->count++];
}

static ndm_status call_with(const char *function, ndm_context *ctx, scaled_cast *c, int outputs,
                            const ndm_options *opt)
{
    const ndmi_operation operation = {.function = function,
                                      .takes_storage = true,
                                      .check_arguments = check_arguments,
                                      .check_dtypes = check_dtypes,
                                      .check_shapes = check_shapes,
                                      .check_overlap = ndmi_check_outputs_apart,
                                      .run = run};
    const ndmi_operand_list list = {c->count, outputs, c->views, c->names, c->operands};
    return ndmi_call_with_list(&operation, ctx, &list, opt, c);
}

static ndm_status cast(const char *function, bool quantizes, ndm_context *ctx, const ndm_view *dst,
                       const ndm_view *scales, const ndm_view *src, const ndm_scaling *scaling,
                       const ndm_options *opt)
{
    if (!scaling)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: scaling is NULL", function);
    scaled_cast c;
    start(&c, quantizes, scaling);
    add(&c, NDMI_DST, "dst", dst);
    add(&c, NDMI_SCALE, "scales", scales);
    add(&c, NDMI_SRC, "src", src);
    if (scaling->zero)
        add(&c, NDMI_ZERO, "zero", scaling->zero);
    if (scaling->tensor_scale)
        add(&c, NDMI_TENSOR_SCALE, "tensor_scale", scaling->tensor_scale);
    return call_with(function, ctx, &c, 1 + computes_scales(&c), opt);
}

ndm_status ndm_quantize(ndm_context *ctx, const ndm_view *dst, const ndm_view *scales,
                        const ndm_view *src, const ndm_scaling *scaling, const ndm_options *opt)
{
    return cast(__func__, true, ctx, dst, scales, src, scaling, opt);
}

ndm_status ndm_dequantize(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                          const ndm_view *scales, const ndm_scaling *scaling,
                          const ndm_options *opt)
{
    return cast(__func__, false, ctx, dst, scales, src, scaling, opt);
}

/* It is the scale of one block that spans the array, for codes that are never stored. */
ndm_status ndm_tensor_scale(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                            const ndm_options *opt)
{
    ndm_scaling whole = {.rule = NDM_SCALE_DIVIDE};
    for (int k = 0; k < NDM_MAX_RANK; k++)
        whole.block[k] = NDM_WHOLE_AXIS;
    scaled_cast c;
    start(&c, true, &whole);
    add(&c, NDMI_SCALE, "dst", dst);
    add(&c, NDMI_SRC, "src", src);
    return call_with(__func__, ctx, &c, 1, opt);
}
