/* ndm_compare as a plain loop. */
#include "tools/verify/oracle/box.h"

#include <string.h>

__extension__ typedef __int128 place;

/* Where a number stands among all of its dtype, in steps from zero. False for a NaN. */
static bool find_place(int32_t dtype, uint64_t bits, place *found)
{
    const dtype_facts *facts = facts_of(dtype);
    uint64_t sign = UINT64_C(1) << (dtype == NDM_F4E2M1X2 ? 3 : 8 * facts->part_bytes - 1);
    uint64_t magnitude = bits & (sign - 1);
    *found = facts->class == CLASS_BOOL                              ? bits != 0
             : facts->class == CLASS_UNSIGNED || dtype == NDM_F8E8M0 ? (place)bits
             : !(bits & sign)                                        ? (place)magnitude
             : facts->class == CLASS_SIGNED                          ? (place)magnitude - sign
                                                                     : -(place)magnitude;
    if (facts->class != CLASS_FLOAT)
        return dtype != NDM_F8E8M0 || bits != 255;
    double parts[2];
    oracle_cast(NDM_C128, parts, facts->part, &bits, false);
    return parts[0] == parts[0];
}

static uint64_t distance(int32_t dtype, const char *a, const char *b, int part)
{
    int bytes = facts_of(dtype)->part_bytes;
    place at[2];
    bool is_number[2];
    for (int k = 0; k < 2; k++) {
        const char *element = k ? b : a;
        is_number[k] =
            find_place(dtype,
                       dtype == NDM_F4E2M1X2 ? read_bits(element, 1) >> 4 * part & 15
                                             : read_bits(element + (int64_t)part * bytes, bytes),
                       &at[k]);
    }
    if (!is_number[0] || !is_number[1])
        return is_number[0] == is_number[1] ? 0 : UINT64_MAX;
    return (uint64_t)(at[0] > at[1] ? at[0] - at[1] : at[1] - at[0]);
}

ndm_difference oracle_compare(const ndm_view *a, const ndm_view *b, int32_t index_base)
{
    ndm_difference found = {0};
    size_t width = (size_t)bytes_of(a->dtype);
    box all = box_of(a);
    for (int64_t left = box_count(&all); left > 0; left--, box_step(&all)) {
        const char *x = element_at(a, all.at, all.rank), *y = element_at(b, all.at, all.rank);
        if (memcmp(x, y, width) == 0)
            continue;
        if (found.count++ == 0) {
            memcpy(found.a_bits, x, width);
            memcpy(found.b_bits, y, width);
            for (int k = 0; k < all.rank; k++)
                found.first[k] = all.at[k] + index_base;
        }
        for (int part = 0; part < (a->dtype == NDM_F4E2M1X2 ? 2 : facts_of(a->dtype)->parts);
             part++) {
            uint64_t apart = distance(a->dtype, x, y, part);
            found.max_ulps = apart > found.max_ulps ? apart : found.max_ulps;
        }
    }
    return found;
}
