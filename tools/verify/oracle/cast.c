/* Casts by way of exact numbers. */
#include "tools/verify/oracle/oracle.h"

#include <string.h>

const dtype_facts all_facts[] = {
    [NDM_BOOL] = {CLASS_BOOL, NDM_BOOL, 1, 1, 0, 0},
    [NDM_I8] = {CLASS_SIGNED, NDM_I8, 1, 1, 0, 0},
    [NDM_U8] = {CLASS_UNSIGNED, NDM_U8, 1, 1, 0, 0},
    [NDM_I16] = {CLASS_SIGNED, NDM_I16, 1, 2, 0, 0},
    [NDM_U16] = {CLASS_UNSIGNED, NDM_U16, 1, 2, 0, 0},
    [NDM_I32] = {CLASS_SIGNED, NDM_I32, 1, 4, 0, 0},
    [NDM_U32] = {CLASS_UNSIGNED, NDM_U32, 1, 4, 0, 0},
    [NDM_I64] = {CLASS_SIGNED, NDM_I64, 1, 8, 0, 0},
    [NDM_U64] = {CLASS_UNSIGNED, NDM_U64, 1, 8, 0, 0},
    [NDM_F8E4M3] = {CLASS_FLOAT, NDM_F8E4M3, 1, 1, 4, 3},
    [NDM_F8E5M2] = {CLASS_FLOAT, NDM_F8E5M2, 1, 1, 5, 2},
    [NDM_F16] = {CLASS_FLOAT, NDM_F16, 1, 2, 5, 10},
    [NDM_BF16] = {CLASS_FLOAT, NDM_BF16, 1, 2, 8, 7},
    [NDM_F32] = {CLASS_FLOAT, NDM_F32, 1, 4, 8, 23},
    [NDM_F64] = {CLASS_FLOAT, NDM_F64, 1, 8, 11, 52},
    [NDM_C64] = {CLASS_FLOAT, NDM_F32, 2, 4, 8, 23},
    [NDM_C128] = {CLASS_FLOAT, NDM_F64, 2, 8, 11, 52},
    [NDM_F8E8M0] = {CLASS_STORAGE, NDM_F8E8M0, 1, 1, 0, 0},
    [NDM_F4E2M1X2] = {CLASS_STORAGE, NDM_F4E2M1X2, 1, 1, 0, 0},
};

/* If finite, significand * 2^exponent. */
typedef struct number {
    enum { FINITE, INFINITE, NOT_A_NUMBER } kind;
    bool negative;
    uint64_t significand;
    int exponent;
} number;

static uint64_t ones(int count) { return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1; }
static int bit_length(uint64_t bits) { return bits ? 64 - __builtin_clzll(bits) : 0; }

/* The exponent of the least subnormal. */
static int least_exponent(const dtype_facts *type)
{
    return 2 - (1 << (type->exponent_bits - 1)) - type->mantissa_bits;
}

/* The first code that is no finite number. */
static uint64_t end_of_range(const dtype_facts *type)
{
    return type->part == NDM_F8E4M3 ? 0x7F : ones(type->exponent_bits) << type->mantissa_bits;
}

static number decode(const dtype_facts *type, uint64_t bits)
{
    int size = 8 * type->part_bytes;
    bool top_bit = bits > ones(size - 1);
    if (type->class == CLASS_BOOL)
        return (number){FINITE, false, bits != 0, 0};
    if (type->class == CLASS_UNSIGNED || (type->class == CLASS_SIGNED && !top_bit))
        return (number){FINITE, false, bits, 0};
    if (type->class == CLASS_SIGNED)
        return (number){FINITE, true, (0 - bits) & ones(size), 0};

    uint64_t code = bits & ones(size - 1), fraction = code & ones(type->mantissa_bits);
    int field = (int)(code >> type->mantissa_bits);
    if (code >= end_of_range(type))
        return (number){fraction ? NOT_A_NUMBER : INFINITE, top_bit, 0, 0};
    if (field == 0)
        return (number){FINITE, top_bit, fraction, least_exponent(type)};
    return (number){FINITE, top_bit, fraction + ones(type->mantissa_bits) + 1,
                    least_exponent(type) + field - 1};
}

/* significand / 2^shift, to nearest, with ties to even. */
static uint64_t round_off(uint64_t significand, int shift)
{
    if (shift > 64)
        return 0;
    uint64_t kept = shift == 64 ? 0 : significand >> shift;
    uint64_t rest = significand & ones(shift), half = ones(shift - 1) + 1;
    return kept + (rest > half || (rest == half && kept % 2 == 1));
}

/* Codes rise with the magnitude, so a carry out of the mantissa needs no special care. */
static uint64_t nearest_code(const dtype_facts *type, number x)
{
    if (x.significand == 0)
        return 0;
    int last_place = x.exponent + bit_length(x.significand) - 1 - type->mantissa_bits;
    if (last_place < least_exponent(type))
        last_place = least_exponent(type);
    int shift = last_place - x.exponent;
    uint64_t steps = shift > 0 ? round_off(x.significand, shift) : x.significand << -shift;
    return ((uint64_t)(last_place - least_exponent(type)) << type->mantissa_bits) + steps;
}

static uint64_t encode_float(const dtype_facts *type, number x, bool saturate)
{
    uint64_t sign = x.negative ? ones(8 * type->part_bytes - 1) + 1 : 0, end = end_of_range(type);
    if (x.kind == NOT_A_NUMBER)
        return sign | end | (ones(type->mantissa_bits - 1) + 1);
    uint64_t code = x.kind == INFINITE ? end : nearest_code(type, x);
    if (code >= end)
        code = saturate ? end - 1 : end;
    return sign | code;
}

static uint64_t encode_integer(const dtype_facts *type, number x, bool clamp)
{
    if (x.kind == NOT_A_NUMBER)
        return 0;
    uint64_t magnitude = UINT64_MAX;
    if (x.kind == FINITE && x.exponent < 0)
        magnitude = x.exponent <= -64 ? 0 : x.significand >> -x.exponent;
    else if (x.kind == FINITE && bit_length(x.significand) + x.exponent <= 64)
        magnitude = x.significand << x.exponent;

    int size = 8 * type->part_bytes;
    uint64_t limit = x.negative ? 0 : ones(size);
    if (type->class == CLASS_SIGNED)
        limit = ones(size - 1) + x.negative;
    if (clamp && magnitude > limit)
        magnitude = limit;
    return x.negative ? 0 - magnitude : magnitude;
}

static uint64_t cast_part(const dtype_facts *to, const dtype_facts *from, uint64_t bits,
                          bool saturate)
{
    if (to->part == from->part)
        return bits;
    number x = decode(from, bits);
    if (to->class == CLASS_BOOL)
        return x.kind != FINITE || x.significand != 0;
    if (to->class == CLASS_FLOAT)
        return encode_float(to, x, saturate);
    return encode_integer(to, x, saturate || from->class == CLASS_FLOAT);
}

void oracle_cast(int32_t to, void *dst, int32_t from, const void *src, bool saturate)
{
    const dtype_facts *in = facts_of(from), *out = facts_of(to);
    if (to == from) {
        memcpy(dst, src, (size_t)bytes_of(to));
        return;
    }
    uint64_t real = cast_part(out, in, read_bits(src, in->part_bytes), saturate), imaginary = 0;
    if (in->parts == 2)
        imaginary = cast_part(
            out, in, read_bits((const char *)src + in->part_bytes, in->part_bytes), saturate);
    write_bits(dst, out->part_bytes, to == NDM_BOOL ? real || imaginary : real);
    if (out->parts == 2)
        write_bits((char *)dst + out->part_bytes, out->part_bytes, imaginary);
}

void oracle_store_total(int32_t to, void *dst, int32_t accumulator, const void *total,
                        bool saturate)
{
    const dtype_facts *in = facts_of(accumulator), *out = facts_of(to);
    for (ptrdiff_t part = 0; part < out->parts; part++) {
        uint64_t bits = read_bits((const char *)total + part * in->part_bytes, in->part_bytes);
        if (out->class == CLASS_FLOAT) {
            bits = encode_float(out, decode(in, bits), saturate);
            if (decode(out, bits).kind == NOT_A_NUMBER)
                bits = encode_float(out, (number){.kind = NOT_A_NUMBER}, false);
        }
        write_bits((char *)dst + part * out->part_bytes, out->part_bytes, bits);
    }
}
