#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/box.h"

void draw_bytes(rng *r, uint8_t *bytes, int64_t size)
{
    int64_t at = 0;
    for (; at + 8 <= size; at += 8)
        write_bits(bytes + at, 8, rng_bits(r));
    write_bits(bytes + at, (int)(size - at), rng_bits(r));
}

/* Clears a random number of low bits, and moves by -1, 0 or +1: that makes ties, and near misses.
 */
static uint64_t near_a_tie(uint64_t bits, uint64_t dice, int width)
{
    return (bits & UINT64_MAX << (dice & 63) % (unsigned)width) + (dice >> 6 & 1) - (dice >> 7 & 1);
}

static uint64_t draw_integer(uint64_t bits, uint64_t dice, int size, bool special)
{
    uint64_t value =
        near_a_tie(bits >> (64 - size) >> (dice >> 8 & 63) % (unsigned)size, dice, size);
    if (special) /* at or beside a power of two, where ranges end */
        value = near_a_tie(UINT64_C(1) << (dice >> 8 & 63) % (unsigned)size, dice, size);
    return dice >> 14 & 1 ? 0 - value : value;
}

static uint64_t draw_float(uint64_t bits, uint64_t dice, const dtype_facts *type, bool special)
{
    /* Where the narrower floats and the integers end. */
    static const int edges[16] = {-150, -149, -134, -133, -126, -25, -24, -17,
                                  -10,  7,    8,    15,   16,   31,  63,  127};
    int top = (1 << type->exponent_bits) - 1, bias = top / 2;
    int field = bias + (int)(dice >> 8 & 7) - 4;
    uint64_t all_ones = (UINT64_C(1) << type->mantissa_bits) - 1;
    uint64_t mantissa = near_a_tie(bits, dice, type->mantissa_bits + 1) & all_ones;
    if (special) {
        int fields[4] = {0, top, (int)(bits >> 52) & top,
                         bias + edges[dice >> 8 & 15] + (int)(dice >> 12 & 1)};
        uint64_t mantissas[4] = {0, all_ones, mantissa, mantissa};
        field = fields[dice >> 16 & 3];
        field = field < 0 ? 0 : field > top ? top - 1 : field;
        mantissa = mantissas[dice >> 18 & 3];
    }
    return ((dice >> 14 & 1) << type->exponent_bits | (uint64_t)field) << type->mantissa_bits |
           mantissa;
}

void draw_values(rng *r, uint8_t *bytes, int64_t count, int32_t dtype)
{
    static const uint64_t shares[] = {0, 1, 16, 160}; /* of 256: long sums need few NaNs */
    const dtype_facts *type = facts_of(dtype);
    uint64_t special_share = shares[rng_below(r, 4)];
    for (int64_t k = 0; k < count * type->parts; k++) {
        uint64_t bits = rng_bits(r), dice = rng_bits(r);
        bool special = dice >> 56 < special_share;
        if (type->class == CLASS_FLOAT)
            bits = draw_float(bits, dice, type, special);
        else if (type->class != CLASS_BOOL)
            bits = draw_integer(bits, dice, 8 * type->part_bytes, special);
        else if (!special)
            bits = bits % 4 == 0;
        write_bits(bytes + k * type->part_bytes, type->part_bytes, bits);
    }
}

static uint64_t draw_outlier(rng *r, int64_t extent, int size)
{
    uint64_t top_bit = UINT64_C(1) << (size - 1), n = (uint64_t)extent;
    uint64_t wild = rng_bits(r);
    uint64_t outliers[] = {n,          n + 1, 0 - n,   0 - n - 1,   3 * n + 2,
                           UINT64_MAX, 0,     top_bit, top_bit - 1, wild};
    return outliers[rng_below(r, sizeof outliers / sizeof *outliers)];
}

/* How many of an axis's places an index of this dtype can name, with either base. */
static int64_t reach_of(int32_t dtype, int64_t extent)
{
    int bytes = bytes_of(dtype);
    bool is_signed = facts_of(dtype)->class == CLASS_SIGNED;
    int64_t reach = bytes < 4 ? (INT64_C(1) << (8 * bytes - is_signed)) - 1 : INT32_MAX;
    return extent < 1 ? 1 : extent < reach ? extent : reach;
}

void draw_indices(rng *r, const ndm_view *index, int64_t extent, index_pattern pattern,
                  const ndm_options *options)
{
    int bytes = bytes_of(index->dtype);
    bool is_signed = facts_of(index->dtype)->class == CLASS_SIGNED;
    bool checked =
        options->index_mode == NDM_INDEX_CHECK || options->index_mode == NDM_INDEX_STRICT;
    bool from_the_end = options->index_mode == NDM_INDEX_CHECK && is_signed &&
                        options->index_base == 0 && rng_one_in(r, 2);
    int64_t reach = reach_of(index->dtype, extent);
    int64_t hot = rng_between(r, 0, reach - 1);

    box b = box_of(index);
    int64_t count = box_count(&b), outliers = 0;
    if (rng_one_in(r, checked ? 5 : 1))
        outliers = rng_one_in(r, 2) ? 2 : count / 4;
    for (int64_t position = 0; position < count; position++, box_step(&b)) {
        int64_t value = rng_between(r, 0, reach - 1);
        if (pattern == DISTINCT) /* while there are no more positions than values */
            value = (hot + position * 7919) % reach;
        else if (pattern == FALLING)
            value = (count - 1 - position) * reach / count;
        else if (pattern == SKEWED)
            value = (hot + (value >> rng_below(r, 64 - __builtin_clzll((uint64_t)reach)))) % reach;
        else if (pattern == FEW)
            value = (hot + value % 3) % reach;
        else if (pattern == ONE_HOT && rng_one_in(r, 2))
            value = hot;
        if (from_the_end && extent == reach && rng_one_in(r, 2))
            value -= extent;
        uint64_t bits = (uint64_t)(value + options->index_base);
        if (rng_between(r, 0, count - 1) < outliers)
            bits = draw_outlier(r, extent, 8 * bytes);
        write_bits(element_at(index, b.at, b.rank), bytes, bits);
    }
}

/* Outliers are rare in the modes where one stops the copy. */
void draw_start(rng *r, const ndm_view *start, const ndm_view *array, const int64_t *extent,
                const ndm_options *options)
{
    int bytes = bytes_of(start->dtype);
    bool stops = options->index_mode != NDM_INDEX_CLAMP && options->index_mode != NDM_INDEX_WRAP;
    bool has_outliers = rng_one_in(r, stops ? 6 : 1);
    for (int64_t axis = 0; axis < array->rank; axis++) {
        int64_t places = array->shape[axis] - extent[axis] + 1;
        int64_t last = reach_of(start->dtype, places) - 1;
        int64_t place = rng_one_in(r, 4) ? last : rng_between(r, 0, last);
        uint64_t bits = (uint64_t)(place + options->index_base);
        if (has_outliers && rng_one_in(r, 2))
            bits = draw_outlier(r, places, 8 * bytes);
        write_bits(element_at(start, &axis, 1), bytes, bits);
    }
}
