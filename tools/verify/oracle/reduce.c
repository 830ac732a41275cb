/* The reductions, from an element's first update to its result. */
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

static int32_t accumulator_of(int32_t dtype)
{
    return facts_of(dtype)->class == CLASS_FLOAT && bytes_of(dtype) < 4 ? NDM_F32 : dtype;
}

/* An infinity that is cast to an integer gives its limit. */
static void start_from_identity(int32_t reduction, int32_t accumulator, char *value)
{
    double identity = reduction == NDM_PROD  ? 1
                      : reduction == NDM_MIN ? INFINITY
                      : reduction == NDM_MAX ? -INFINITY
                                             : 0;
    oracle_cast(accumulator, value, NDM_F64,
                &(double){accumulator == NDM_BOOL && identity < 0 ? 0 : identity}, false);
}

bool oracle_apply(const reduction_rule *rule, oracle_total *total, char *element,
                  const char *update, const char *weight)
{
    bool saturate = (rule->options.flags & NDM_SATURATE) != 0, is_first = total->values == 0;
    int32_t accumulator = accumulator_of(rule->to);
    char term[16] = {0}, factor[16] = {0}, before[16];
    if (!rule->reduction && !weight) {
        oracle_cast(rule->to, element, rule->from, update, saturate);
        total->values++;
        return true;
    }
    oracle_cast(accumulator, term, rule->from, update,
                saturate && facts_of(rule->to)->class != CLASS_FLOAT);
    if (weight) {
        oracle_cast(accumulator, factor, rule->weight, weight, false);
        oracle_reduce(NDM_PROD, accumulator, term, factor);
    }
    if (is_first && rule->options.start == NDM_INCLUDE_SELF) {
        oracle_cast(accumulator, total->value, rule->to, element, false);
        if (accumulator == NDM_BOOL)
            total->value[0] = total->value[0] ? 1 : 0;
        total->values++;
    } else if (is_first) {
        start_from_identity(rule->reduction, accumulator, total->value);
    }
    total->element = element;
    memcpy(before, total->value, sizeof before);
    if (rule->reduction)
        oracle_reduce(rule->reduction == NDM_MEAN ? NDM_SUM : rule->reduction, accumulator,
                      total->value, term);
    else
        memcpy(total->value, term, sizeof term);
    return ++total->values == 1 || memcmp(before, total->value, sizeof before) != 0;
}

void oracle_finish(const reduction_rule *rule, const oracle_total *total)
{
    int32_t accumulator = accumulator_of(rule->to);
    char value[16];
    if (!total->element)
        return;
    memcpy(value, total->value, sizeof value);
    if (rule->reduction == NDM_MEAN) {
        double sum = as_number(accumulator, read_bits(value, bytes_of(accumulator)));
        if (accumulator == NDM_F32)
            memcpy(value, &(float){(float)sum / (float)total->values}, sizeof(float));
        else
            memcpy(value, &(double){sum / (double)total->values}, sizeof(double));
    }
    oracle_store_total(rule->to, total->element, accumulator, value,
                       (rule->options.flags & NDM_SATURATE) != 0);
}
