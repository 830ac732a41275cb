/* The values, scales and zeros of scaled casts. Many quotients lie at or beside a tie. */
#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/scaled.h"

#include <math.h>

typedef struct drawing {
    rng *r;
    const op_call *call;
    int oddity; /* about so many blocks of 16 have an extreme scale, or special values */
} drawing;

static bool is_odd(const drawing *d) { return rng_below(d->r, 16) < d->oddity; }

/* Mantissas are random, short, or at or beside those of the codes' largest values. */
static float draw_magnitude(rng *r, bool extreme)
{
    static const int edges[] = {-127, -126, -120, -111, -100, -64, -60, -52, -24,
                                -14,  -6,   9,    16,   24,   60,  64,  69,  127};
    static const uint32_t marks[] = {0, 0x400000, 0x600000, 0x7E0000};
    int field = 127 + (int)rng_between(r, -8, 8);
    if (extreme)
        field = rng_one_in(r, 3) ? rng_below(r, 255) : 127 + ONE_AMONG(r, edges);
    field += extreme ? (int)rng_between(r, -2, 2) : 0;
    field = field < 0 ? 0 : field > 254 ? 254 : field;
    uint32_t mantissa = (uint32_t)rng_bits(r);
    if (rng_one_in(r, 4)) {
        mantissa = ONE_AMONG(r, marks);
        mantissa += (uint32_t)rng_between(r, -1, 1);
    } else if (rng_one_in(r, 2)) {
        mantissa <<= rng_between(r, 16, 22);
    }
    mantissa &= 0x7FFFFF;
    mantissa >>= field == 0 ? rng_below(r, 23) : 0;
    return oracle_load(NDM_F32, &(uint32_t){(uint32_t)field << 23 | mantissa});
}

float draw_least(rng *r)
{
    static const float usual[] = {1e-4F, 1e-10F, 1e-12F, -0.0F};
    return rng_one_in(r, 2) ? ONE_AMONG(r, usual) : draw_magnitude(r, rng_one_in(r, 2));
}

/* Machines differ in the sign of a NaN that arithmetic makes, and cases must not. */
static void put(int32_t dtype, void *element, double value)
{
    oracle_cast(dtype, element, NDM_F64, &(double){isnan(value) ? NAN : value}, true);
}

/* Moves an element by up to two steps of its dtype, or in half of all draws by none. */
static void nudge(uint64_t dice, int32_t dtype, void *element)
{
    static const int steps[8] = {0, 0, 0, 0, -1, 1, -2, 2};
    int bytes = bytes_of(dtype);
    uint64_t bits = read_bits(element, bytes);
    if (facts_of(dtype)->class == CLASS_FLOAT && bits % (UINT64_C(1) << (8 * bytes - 1)) > 1)
        write_bits(element, bytes, bits + (uint64_t)steps[dice % 8]);
}

/* An infinity, or a NaN with any payload. An integer gets its limit. */
static void put_non_finite(rng *r, int32_t dtype, void *element)
{
    oracle_cast(dtype, element, NDM_F32, &(float){rng_one_in(r, 2) ? INFINITY : -INFINITY}, false);
    if (rng_one_in(r, 2))
        *(uint8_t *)element |= (uint8_t)(rng_bits(r) | 1);
}

/* Halfway between two neighbouring codes, of which the upper may be the first that is too large. */
static double draw_tie(uint64_t dice, int32_t codes)
{
    if (codes == NDM_I8 || codes == NDM_U8)
        return (double)(dice % (codes == NDM_I8 ? 129 : 256)) + 0.5;
    unsigned last = codes == NDM_F8E4M3 ? 0x7E : codes == NDM_F8E5M2 ? 0x7B : 7;
    unsigned code = (unsigned)(dice % (last + 1));
    double value = oracle_code_value(codes, code);
    double neighbour = oracle_code_value(codes, code == last ? code - 1 : code + 1);
    return value + fabs(neighbour - value) / 2;
}

/* For quantize, half of all scales take a value of 8 bits, which even bf16 holds, to a tie. */
static void draw_scale(const drawing *d, int32_t dtype, void *scale)
{
    rng *r = d->r;
    double value = draw_magnitude(r, is_odd(d));
    if (dtype == NDM_F8E8M0) {
        int byte = rng_one_in(r, 2) ? rng_below(r, 256) : (int)rng_between(r, -2, 1);
        *(uint8_t *)scale = (uint8_t)(is_odd(d) ? byte : rng_between(r, 119, 135));
        return;
    }
    if (d->call->kind == OP_QUANTIZE && rng_one_in(r, 2)) {
        uint16_t short_value = 0;
        put(NDM_BF16, &short_value, value);
        value =
            oracle_load(NDM_BF16, &short_value) / draw_tie(rng_bits(r), d->call->view[DST].dtype);
    }
    put(dtype, scale, is_odd(d) && rng_one_in(r, 4) ? -value : value);
    nudge(rng_one_in(r, 2) ? rng_bits(r) : 0, dtype, scale);
    if (!is_odd(d) || !rng_one_in(r, 6))
        return;
    if (rng_one_in(r, 2))
        put_non_finite(r, dtype, scale);
    else
        put(dtype, scale, rng_one_in(r, 2) ? 0.0 : -0.0);
}

static void draw_scales(const drawing *d, const ndm_view *scales)
{
    box b = box_of(scales);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
        draw_scale(d, scales->dtype, element_at(scales, b.at, b.rank));
}

static void draw_zeros(const drawing *d, const ndm_view *zeros)
{
    box b = box_of(zeros);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        char *zero = element_at(zeros, b.at, b.rank);
        if (is_odd(d))
            draw_values(d->r, (uint8_t *)zero, 1, zeros->dtype);
        else
            put(zeros->dtype, zero, (double)rng_between(d->r, -4000, 13000) / 100);
    }
}

/* What the values of one block are drawn from. */
typedef struct spread {
    int32_t dtype, codes;
    double unit; /* the value whose quotient is 1 */
    float peak;  /* no value is larger, or it would change a computed scale */
} spread;

static void draw_value(rng *r, const spread *s, char *element)
{
    uint64_t dice = rng_bits(r), way = dice % 16;
    double sign = dice & 16 ? -1 : 1, fraction = (double)(dice >> 32) * 0x1p-32;
    double size = way < 8    ? draw_tie(dice >> 16, s->codes) * s->unit
                  : way < 13 ? fraction * oracle_largest_code(s->codes) * s->unit
                  : way < 15 ? fraction * s->unit / (double)(UINT64_C(1) << (dice >> 8) % 32)
                             : 0;
    put(s->dtype, element, sign * size);
    nudge(dice >> 5, s->dtype, element);
    if (!(fabsf(oracle_load(s->dtype, element)) <= s->peak))
        put(s->dtype, element, sign * fraction * s->peak);
}

/* Draws a block's largest magnitude, as its dtype holds it, and finds the scale that it gives. */
static float draw_peak(const drawing *d, spread *s)
{
    char element[8] = {0}, scale[4] = {0};
    bool is_zero = is_odd(d) && rng_one_in(d->r, 4);
    double peak = is_zero ? 0 : draw_magnitude(d->r, is_odd(d));
    put(s->dtype, element, facts_of(s->dtype)->class == CLASS_FLOAT ? peak : peak * 64);
    s->peak = oracle_load(s->dtype, element);
    oracle_store_scale(d->call, scale, s->peak);
    return oracle_load(d->call->view[SCALES].dtype, scale);
}

static void draw_block(const drawing *d, block_walk *b, int64_t count)
{
    const op_call *call = d->call;
    spread s = {call->view[SCALED_SRC].dtype, call->view[DST].dtype, .peak = INFINITY};
    bool computes = op_computes_scales(call);
    s.unit = computes ? draw_peak(d, &s)
                      : oracle_load(call->view[SCALES].dtype, element_of_block(b, SCALES));
    s.unit *= oracle_tensor_scale_of(call);
    s.unit = isfinite(s.unit) && s.unit != 0 ? s.unit : 1;
    int64_t at_peak = rng_one_in(d->r, 4) ? count - 1 : rng_between(d->r, 0, count - 1);
    int64_t at_special = is_odd(d) && rng_one_in(d->r, 4) ? rng_between(d->r, 0, count - 1) : -1;
    bool is_wild = is_odd(d) && rng_one_in(d->r, 6);
    for (int64_t k = 0; k < count; k++, box_step(&b->inside)) {
        char *element = site_of_value(b, SCALED_SRC).element;
        if (k == at_special)
            put_non_finite(d->r, s.dtype, element);
        else if (is_wild)
            draw_values(d->r, (uint8_t *)element, 1, s.dtype);
        else if (k == at_peak && computes)
            put(s.dtype, element, rng_one_in(d->r, 2) ? s.peak : -s.peak);
        else
            draw_value(d->r, &s, element);
    }
}

/* One value stands out, so that a part of the array that is missed shows. */
static void draw_tensor(const drawing *d, const ndm_view *src)
{
    box b = box_of(src);
    int64_t count = box_count(&b);
    if (count == 0)
        return;
    double peak = draw_magnitude(d->r, is_odd(d));
    int64_t at_peak = rng_one_in(d->r, 4) ? count - 1 : rng_between(d->r, 0, count - 1);
    peak = is_odd(d) && rng_one_in(d->r, 4) ? 0 : peak;
    for (int64_t k = 0; k < count; k++, box_step(&b)) {
        char *element = element_at(src, b.at, b.rank);
        double fraction = (double)rng_between(d->r, -900, 900) / 1024;
        put(src->dtype, element, peak * (k != at_peak ? fraction : fraction < 0 ? -1 : 1));
        if (k == at_peak && is_odd(d) && rng_one_in(d->r, 2))
            put_non_finite(d->r, src->dtype, element);
    }
}

void draw_scaled_values(rng *r, const op_call *call)
{
    static const int oddities[] = {0, 1, 4, 12};
    const drawing d = {r, call, ONE_AMONG(r, oddities)};
    const ndm_view *src = &call->view[SCALED_SRC];
    if (call->kind == OP_TENSOR_SCALE) {
        draw_tensor(&d, &call->view[SRC]);
        return;
    }
    if (call->has_tensor_scale)
        draw_scales(&d, &call->view[TENSOR_SCALE]);
    if (call->has_zero)
        draw_zeros(&d, &call->view[ZERO]);
    if (!op_computes_scales(call))
        draw_scales(&d, &call->view[SCALES]);
    if (call->kind == OP_DEQUANTIZE && bytes_of(src->dtype) > 1) /* else random bytes will do */
        draw_each_value(r, src, (term_recipe){0, src->dtype});
    if (call->kind == OP_DEQUANTIZE || count_of(src) == 0)
        return;
    block_walk b = blocks_of(call);
    for (int64_t left = box_count(&b.grid); left > 0; left--, box_step(&b.grid))
        draw_block(&d, &b, enter_block(&b));
}
