/* The dtypes, rules and operands of scaled casts. */
#include "tools/verify/generator/compose.h"
#include "tools/verify/oracle/blocks.h"

#include <string.h>

static const int32_t common_floats[] = {NDM_BF16, NDM_BF16, NDM_F16, NDM_F32};
static const int32_t code_dtypes[] = {NDM_F8E4M3, NDM_F4E2M1X2, NDM_I8, NDM_F8E5M2,
                                      NDM_F8E4M3, NDM_F4E2M1X2, NDM_U8};

typedef struct scheme {
    int32_t codes, scales, rule, apply;
    bool has_tensor_scale;
} scheme;

/* Backends may have loops just for these, which free draws would seldom meet. */
static const scheme *well_known_scheme(int64_t last_block)
{
    static const scheme nvfp4 = {NDM_F4E2M1X2, NDM_F8E4M3, NDM_SCALE_DIVIDE, NDM_APPLY_RECIPROCAL,
                                 true},
                        mx = {NDM_F8E4M3, NDM_F8E8M0, NDM_SCALE_FLOOR},
                        fp8 = {NDM_F8E4M3, NDM_F32, NDM_SCALE_DIVIDE};
    return last_block == 16 ? &nvfp4 : last_block == 32 ? &mx : &fp8;
}

static scheme draw_scheme(rng *r, const case_kind *kind, int64_t last_block)
{
    static const int32_t scale_dtypes[] = {NDM_F32, NDM_F32,    NDM_F32,    NDM_BF16,
                                           NDM_F16, NDM_F8E4M3, NDM_F8E8M0, NDM_F8E8M0};
    scheme s = *well_known_scheme(last_block);
    if (aims_at_blocks(kind->size) && rng_one_in(r, 3)) {
        s.codes = s.scales == NDM_F8E8M0 && rng_one_in(r, 2) ? NDM_F4E2M1X2 : s.codes;
        return s;
    }
    s.codes = ONE_AMONG(r, code_dtypes);
    s.scales = ONE_AMONG(r, scale_dtypes);
    s.apply = rng_one_in(r, 3) ? NDM_APPLY_RECIPROCAL : NDM_APPLY_DIVIDE;
    s.rule = (int32_t)rng_between(r, s.scales == NDM_F8E8M0 ? NDM_SCALE_FLOOR : 0, NDM_SCALE_GIVEN);
    if (s.codes == NDM_U8 || rng_one_in(r, 8))
        s.rule = NDM_SCALE_GIVEN;
    s.has_tensor_scale = s.rule != NDM_SCALE_FLOOR && s.rule != NDM_SCALE_CEIL && rng_one_in(r, 3);
    return s;
}

/* Of a turn's pair of dtypes, a complex source stands for one that only dequantize takes. */
static void choose_dtypes(rng *r, op_call *call, const case_kind *kind, const scheme *s)
{
    int32_t to = call->view[DST].dtype, from = call->view[SRC].dtype;
    int32_t wide = ONE_AMONG(r, common_floats), codes = kind->size == IMAGES ? NDM_U8 : s->codes;
    if (kind->op == OP_QUANTIZE) {
        to = codes;
        from = kind->dtypes == ALL_PAIRS ? facts_of(from)->part : wide;
    } else if (kind->dtypes != ALL_PAIRS) {
        to = wide;
        from = codes;
    } else if (facts_of(from)->parts == 2) {
        from = from == NDM_C64 ? NDM_F8E8M0 : NDM_F4E2M1X2;
    }
    call->view[DST].dtype = to;
    call->view[SCALED_SRC].dtype = from;
    call->view[SCALES].dtype = kind->size == IMAGES && !rng_one_in(r, 4) ? NDM_F32 : s->scales;
}

static void draw_zero(rng *r, op_call *call, const case_kind *kind)
{
    ndm_view *zero = &call->view[ZERO];
    bool quantizes = call->kind == OP_QUANTIZE;
    int32_t codes = call->view[quantizes ? DST : SCALED_SRC].dtype;
    bool has_integer_codes = codes == NDM_I8 || codes == NDM_U8;
    if (quantizes && (op_computes_scales(call) || !has_integer_codes))
        return;
    call->has_zero = has_integer_codes ? !rng_one_in(r, 3) : rng_one_in(r, 4);
    if (!call->has_zero)
        return;
    *zero = call->view[SCALES];
    zero->dtype =
        (int32_t)(quantizes ? rng_between(r, NDM_I8, NDM_U64) : rng_between(r, NDM_BOOL, NDM_F64));
    if (has_integer_codes && !rng_one_in(r, 3))
        zero->dtype = kind->size == IMAGES ? NDM_F32 : codes;
    if (rng_one_in(r, 3))
        draw_broadcast_shape(r, zero);
}

static void draw_one_element(rng *r, ndm_view *view)
{
    view->rank = rng_below(r, 4);
    view->shape[0] = view->shape[1] = view->shape[2] = 1;
}

/* Gives the codes and the scales their shapes, from that of the values. */
static void derive_shapes(rng *r, op_call *call, ndm_view values)
{
    ndm_view *scales = &call->view[SCALES];
    if (call->view[DST].dtype == NDM_F4E2M1X2 || call->view[SCALED_SRC].dtype == NDM_F4E2M1X2) {
        if (values.rank == 0) {
            values.shape[values.rank++] = 2;
            call->scaling.block[0] = rng_between(r, 1, 2);
        }
        values.shape[values.rank - 1] += values.shape[values.rank - 1] % 2;
    }
    for (int operand = DST; operand <= SCALED_SRC; operand += SCALED_SRC) {
        ndm_view *view = &call->view[operand];
        view->rank = values.rank;
        memcpy(view->shape, values.shape, sizeof values.shape);
        if (view->dtype == NDM_F4E2M1X2)
            view->shape[view->rank - 1] /= 2;
    }
    bool squeezes = rng_one_in(r, 3);
    for (int k = 0; k < values.rank; k++) {
        scales->shape[scales->rank] = blocks_along(call->scaling.block[k], values.shape[k]);
        scales->rank += !squeezes || scales->shape[scales->rank] != 1;
    }
    if (squeezes && scales->rank == 0)
        draw_one_element(r, scales);
    for (int k = values.rank; k < NDM_MAX_RANK; k++) /* never to be read */
        call->scaling.block[k] = INT64_MIN;
}

static void move_entry(int64_t *entries, int from, int to)
{
    int64_t moved = entries[from];
    for (int step = to > from ? 1 : -1; from != to; from += step)
        entries[from] = entries[from + step];
    entries[to] = moved;
}

/* Lays an operand out as if its last axis stood at `place`. */
static void lay_transposed(rng *r, test_case *c, int operand, int features, int place)
{
    ndm_view *view = &c->call.view[operand];
    move_entry(view->shape, view->rank - 1, place);
    lay_after(r, c, operand, operand, features);
    move_entry(view->shape, place, view->rank - 1);
    move_entry(view->strides, place, view->rank - 1);
}

/* Mostly dense and aligned, as the fastest ways need, and mostly worked on by the device. */
static void lay_out_aimed(rng *r, test_case *c, const case_kind *kind)
{
    c->buffer[rng_one_in(r, 8)          ? SCALES
              : kind->op == OP_QUANTIZE ? SCALED_SRC
                                        : DST]
        .on_host = false;
    for (int operand = DST; operand <= SCALED_SRC; operand++) {
        int rank = c->call.view[operand].rank;
        int features = !rng_one_in(r, 8) ? DENSE : rng_one_in(r, 2) ? PADDED : OFFSET;
        if (kind->size == IMAGES && operand == DST && !rng_one_in(r, 8))
            lay_transposed(r, c, operand, features, 1);
        else if (kind->size != IMAGES && rank > 1 && rng_one_in(r, kind->size == TILES ? 3 : 6))
            lay_transposed(r, c, operand, features, rank - 2);
        else
            lay_after(r, c, operand, operand, features);
    }
}

static void lay_out_anyhow(rng *r, test_case *c, const case_kind *kind)
{
    int count = op_has_blocks(kind->op) ? SCALED_SRC + 1 : SRC + 1;
    c->buffer[kind->overlapping ? DST : rng_below(r, count)].on_host = false;
    lay_after(r, c, DST, DST, ANY_FEATURES);
    for (int operand = DST + 1; operand < count; operand++) {
        if (operand < op_output_count(&c->call))
            lay_after(r, c, operand, rng_one_in(r, kind->overlapping ? 2 : 8) ? DST : operand,
                      ANY_FEATURES);
        else if (kind->overlapping ? operand == count - 1 || rng_one_in(r, 2) : rng_one_in(r, 16))
            lay_over(r, c, operand, c->buffer_of[rng_below(r, op_output_count(&c->call))],
                     ANY_FEATURES);
        else
            lay_after(r, c, operand, operand, ANY_FEATURES);
    }
}

static void lay_out_small_input(rng *r, test_case *c, const case_kind *kind, int operand)
{
    if (kind->overlapping && rng_one_in(r, 3))
        lay_over(r, c, operand, DST, ANY_FEATURES);
    else
        lay_after(r, c, operand, rng_below(r, OPERANDS),
                  aims_at_blocks(kind->size) ? DENSE : ANY_FEATURES);
}

static void compose_tensor_scale(rng *r, test_case *c, const case_kind *kind, ndm_view values)
{
    ndm_view *view = c->call.view;
    values.dtype =
        kind->dtypes == ALL_PAIRS ? facts_of(view[SRC].dtype)->part : ONE_AMONG(r, common_floats);
    view[SRC] = values;
    view[DST].dtype = NDM_F32;
    draw_one_element(r, &view[DST]);
    if (!aims_at_blocks(kind->size)) {
        lay_out_anyhow(r, c, kind);
        return;
    }
    c->buffer[SRC].on_host = false;
    lay_after(r, c, DST, DST, DENSE);
    lay_after(r, c, SRC, SRC, DENSE);
}

void compose_scaled(rng *r, test_case *c, const case_kind *kind, int scale, bool full)
{
    op_call *call = &c->call;
    ndm_view values = {0};
    draw_blocked_shape(r, &values, call->scaling.block, kind->size, full, scale);
    if (kind->op == OP_TENSOR_SCALE) {
        compose_tensor_scale(r, c, kind, values);
        return;
    }
    scheme s = draw_scheme(r, kind, values.rank ? call->scaling.block[values.rank - 1] : 1);
    call->scaling.rule = s.rule;
    call->scaling.apply = s.apply;
    call->scaling.least = rng_one_in(r, 4) ? draw_least(r) : 0;
    call->has_tensor_scale = s.has_tensor_scale;
    choose_dtypes(r, call, kind, &s);
    derive_shapes(r, call, values);
    draw_zero(r, call, kind);
    (aims_at_blocks(kind->size) ? lay_out_aimed : lay_out_anyhow)(r, c, kind);
    if (call->has_zero)
        lay_out_small_input(r, c, kind, ZERO);
    if (call->has_tensor_scale) {
        call->view[TENSOR_SCALE].dtype = NDM_F32;
        draw_one_element(r, &call->view[TENSOR_SCALE]);
        lay_out_small_input(r, c, kind, TENSOR_SCALE);
    }
}
