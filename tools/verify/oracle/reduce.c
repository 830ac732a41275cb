/* One step of each reduction. */
#include "tools/verify/oracle/oracle.h"

#include <math.h>
#include <string.h>

static double as_number(int32_t part, uint64_t bits)
{
    float narrow = 0;
    double wide = 0;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return part == NDM_F32 ? narrow : wide;
}

static uint64_t add_or_multiply(bool adds, int32_t part, uint64_t a, uint64_t b)
{
    double x = as_number(part, a), y = as_number(part, b);
    if (part == NDM_F32) {
        float result = adds ? (float)x + (float)y : (float)x * (float)y;
        return read_bits(&result, sizeof result);
    }
    double result = adds ? x + y : x * y;
    return read_bits(&result, sizeof result);
}

static uint64_t reduce_floats(int32_t reduction, int32_t part, uint64_t a, uint64_t b)
{
    if (reduction == NDM_SUM || reduction == NDM_PROD)
        return add_or_multiply(reduction == NDM_SUM, part, a, b);
    double x = as_number(part, a), y = as_number(part, b);
    if (isnan(x) || isnan(y))
        return isnan(x) ? a : b;
    bool a_is_lower = x < y || (x == y && signbit(x));
    return a_is_lower == (reduction == NDM_MIN) ? a : b;
}

static uint64_t reduce_integers(int32_t reduction, const dtype_facts *type, uint64_t a, uint64_t b)
{
    if (reduction == NDM_SUM || reduction == NDM_PROD)
        return reduction == NDM_SUM ? a + b : a * b;
    /* With the sign bit flipped, signed numbers are in the order of their bits. */
    uint64_t flip = type->class == CLASS_SIGNED ? UINT64_C(1) << (8 * type->part_bytes - 1) : 0;
    return ((a ^ flip) < (b ^ flip)) == (reduction == NDM_MIN) ? a : b;
}

void oracle_reduce(int32_t reduction, int32_t accumulator, void *total, const void *update)
{
    const dtype_facts *type = facts_of(accumulator);
    for (int at = 0; at < bytes_of(accumulator); at += type->part_bytes) {
        uint64_t a = read_bits((char *)total + at, type->part_bytes);
        uint64_t b = read_bits((const char *)update + at, type->part_bytes);
        if (type->class == CLASS_BOOL)
            a = reduction == NDM_SUM || reduction == NDM_MAX ? a || b : a && b;
        else if (type->class == CLASS_FLOAT)
            a = reduce_floats(reduction, type->part, a, b);
        else
            a = reduce_integers(reduction, type, a, b);
        write_bits((char *)total + at, type->part_bytes, a);
    }
}
