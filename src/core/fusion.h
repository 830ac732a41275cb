/* The entries of a fused move, for host and device code alike:
 *
 *     dst[key(e), c] (op)= weight[e, c] * src[src_index[e], c]
 *
 * An entry's key is the number of its destination row. A move goes through places, and each
 * destination row owns a segment of them, in the order in which it takes its entries. */
#ifndef NDMI_FUSION_H
#define NDMI_FUSION_H

#include "src/core/index_rule.h"
#include "src/core/layout.h"

/* In a fused move's row, these two take the roles that an index has elsewhere. */
enum { NDMI_WEIGHT = NDMI_INDEX, NDMI_ARG = NDMI_POSITION };

/* Turns a number into an offset, as a layout does. `stride` is that of its slowest axis. The
 * `count` faster ones lie in the fusion's pool of axes, from `first` on. Most maps have none. */
typedef struct ndmi_map {
    int64_t stride;
    int32_t first, count;
} ndmi_map;

typedef struct ndmi_map_axis {
    int64_t extent, stride;
    uint64_t magic; /* from ndmi_magic_of */
} ndmi_map_axis;

/* Integers that are `step` bytes apart. */
typedef struct ndmi_vector {
    char *data; /* NULL if there is no such vector */
    int64_t step;
    int32_t dtype;
} ndmi_vector;

/* One index. It adds its coordinate * multiplier to the number of a row on its side. */
typedef struct ndmi_term {
    const char *data;
    ndmi_map offset; /* by entry */
    int64_t extent, multiplier;
    int32_t dtype, axis;
    const char *name;
} ndmi_term;

typedef enum ndmi_grouping {
    NDMI_BY_KEYS,    /* the destination has indices, so the entries must be sorted into places */
    NDMI_BY_OFFSETS, /* place j holds entry order[j], or j */
    NDMI_BY_BAGS     /* row s owns `bag` places from s * bag on; entry_of_place has their entries */
} ndmi_grouping;

/* As many as fit in a kernel's parameters. */
enum { NDMI_MAX_TERMS = 2 * NDM_MAX_INDICES, NDMI_MAP_AXES = 88 };

typedef struct ndmi_fusion {
    ndmi_grouping grouping;
    int32_t start, mode, base;
    bool can_fail;       /* something must be checked, and reported if it is bad */
    bool reads;          /* a bad entry is skipped, and bad offsets make every row empty */
    bool zeroes_skipped; /* an entry within the count stores zero bits if it is skipped */
    bool only_groups;    /* nothing moves: `offsets` and `order` are the outputs of ndm_group */
    int64_t entries, rows, bag;
    int64_t first_extent, per_first; /* E's first axis, and the entries for a step along it */
    ndmi_vector offsets, order, count;
    const char *weight; /* these two may be NULL */
    char *arg;
    int32_t weight_dtype, arg_dtype;

    ndmi_map entry_of_place;
    ndmi_map key, src, weights; /* by entry. The first two add to what their side's terms give */
    ndmi_map dst_row, arg_row;  /* by key */
    ndmi_map src_row;           /* by the number that the source's terms give */
    ndmi_map line[NDMI_ROLES];  /* over the row's axes after its first */

    /* For messages. A device must not name a string itself, since the host will read it. */
    ndmi_map position; /* by entry */
    const char *function, *offsets_name, *order_name, *entries_name, *table_name[3];
    int32_t dst_terms, term_count; /* the destination's come first */
    int32_t axis_count;
    ndmi_term term[NDMI_MAX_TERMS];
    ndmi_map_axis axis[NDMI_MAP_AXES];
} ndmi_fusion;

NDMI_INLINE bool ndmi_map_is_zero(ndmi_map map) { return map.stride == 0 && map.count == 0; }

NDMI_INLINE int64_t ndmi_map_number(const ndmi_fusion *fusion, ndmi_map map, int64_t number)
{
    int64_t offset = 0;
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    for (int k = map.first; k < map.first + map.count; k++) {
        const ndmi_map_axis *axis = &fusion->axis[k];
#ifdef __CUDA_ARCH__
        int64_t rest = (int64_t)(__umul64hi(2 * (uint64_t)number, axis->magic) >>
                                 (64 - __clzll(axis->extent - 1)));
#else
        int64_t rest = number / axis->extent;
#endif
        offset += (number - rest * axis->extent) * axis->stride;
        number = rest;
    }
    return offset + number * map.stride;
}

/* Sign-extended if the dtype is signed. On a device, the address must be aligned. */
NDMI_INLINE uint64_t ndmi_read_integer(const char *address, int32_t dtype)
{
#ifdef __CUDA_ARCH__
#define NDMI_READ_AS(type) return (uint64_t) * (const type *)address
#else
#define NDMI_READ_AS(type)                               \
    {                                                    \
        type value;                                      \
        __builtin_memcpy(&value, address, sizeof value); \
        return (uint64_t)value;                          \
    }
#endif
    switch (dtype) {
    case NDM_I8: NDMI_READ_AS(int8_t);
    case NDM_U8: NDMI_READ_AS(uint8_t);
    case NDM_I16: NDMI_READ_AS(int16_t);
    case NDM_U16: NDMI_READ_AS(uint16_t);
    case NDM_I32: NDMI_READ_AS(int32_t);
    case NDM_U32: NDMI_READ_AS(uint32_t);
    default: NDMI_READ_AS(uint64_t);
    }
#undef NDMI_READ_AS
}

NDMI_INLINE uint64_t ndmi_vector_at(const ndmi_vector *vector, int64_t k)
{
    return ndmi_read_integer(vector->data + k * vector->step, vector->dtype);
}

/* The entries before this one are within the count. */
NDMI_INLINE int64_t ndmi_counted_entries(const ndmi_fusion *fusion)
{
    if (!fusion->count.data)
        return fusion->entries;
    uint64_t count = ndmi_vector_at(&fusion->count, 0);
    if ((int64_t)count < 0 && fusion->count.dtype != NDM_U64)
        return 0;
    return count < (uint64_t)fusion->first_extent ? (int64_t)count * fusion->per_first
                                                  : fusion->entries;
}

/* An offset or an entry of `order`, less the base. One that is out of range gives a huge number. */
NDMI_INLINE uint64_t ndmi_position_at(const ndmi_fusion *fusion, const ndmi_vector *vector,
                                      int64_t k)
{
    return ndmi_vector_at(vector, k) - (uint64_t)fusion->base;
}

/* Sets `fault` if offset k is bad. Its predecessor may be bad too. */
NDMI_INLINE bool ndmi_offset_is_bad(const ndmi_fusion *fusion, int64_t k, ndmi_index_fault *fault)
{
    uint64_t offset = ndmi_position_at(fusion, &fusion->offsets, k);
    if (offset <= (uint64_t)fusion->entries &&
        (k == 0 || offset >= ndmi_position_at(fusion, &fusion->offsets, k - 1)))
        return false;
    ndmi_index_rule rule = {fusion->entries,      fusion->offsets.dtype, 0,
                            fusion->base,         NDMI_OFFSETS,          fusion->function,
                            fusion->offsets_name, fusion->entries_name};
    fault->rule = rule;
    fault->position = k;
    fault->value = offset + (uint64_t)fusion->base;
    return true;
}

NDMI_INLINE ndmi_index_rule ndmi_rule_of(const ndmi_fusion *fusion, int k)
{
    const ndmi_term *term = &fusion->term[k];
    int table = term->axis == NDMI_NO_AXIS ? 2 : k >= fusion->dst_terms;
    ndmi_index_rule rule = {
        term->extent, term->dtype,      fusion->mode, fusion->base,
        term->axis,   fusion->function, term->name,   fusion->table_name[table]};
    return rule;
}

/* Sets `fault` if what is checked at a place is bad: its element of `order`, or else the indices of
 * its entry. Places are in the entries' own order, unless there is an `order`. */
NDMI_INLINE bool ndmi_place_is_bad(const ndmi_fusion *fusion, int64_t place,
                                   ndmi_index_fault *fault)
{
    bool ordered = fusion->order.data && !fusion->only_groups;
    uint64_t entry = ordered ? ndmi_position_at(fusion, &fusion->order, place) : (uint64_t)place;
    if (entry >= (uint64_t)fusion->entries) {
        ndmi_index_rule rule = {fusion->entries,    fusion->order.dtype, 0,
                                fusion->base,       NDMI_NO_AXIS,        fusion->function,
                                fusion->order_name, fusion->entries_name};
        fault->rule = rule;
        fault->position = place;
        fault->value = entry + (uint64_t)fusion->base;
        return true;
    }
    fault->position = ndmi_map_number(fusion, fusion->position, (int64_t)entry);
    for (int k = 0; k < fusion->term_count && (int64_t)entry < ndmi_counted_entries(fusion); k++) {
        const ndmi_term *term = &fusion->term[k];
        fault->rule = ndmi_rule_of(fusion, k);
        fault->value = ndmi_read_integer(
            term->data + ndmi_map_number(fusion, term->offset, (int64_t)entry), term->dtype);
        if (ndmi_resolve_index(&fault->rule, fault->value) == NDMI_BAD)
            return true;
    }
    return false;
}

/* The bits that a reduction starts from without the old value. A complex sum's are all 0. */
NDMI_INLINE uint64_t ndmi_identity(int32_t reduction, int32_t accumulator)
{
    int bits = 8 * ndmi_width(ndmi_part(accumulator));
    uint64_t top = UINT64_C(1) << (bits - 1), all = top | (top - 1);
    if (reduction != NDM_PROD && reduction != NDM_MIN && reduction != NDM_MAX)
        return 0;
    if (accumulator == NDM_BOOL)
        return reduction != NDM_MAX;
    if (ndmi_is_float(accumulator)) {
        uint64_t one = bits == 32 ? 0x3F800000 : UINT64_C(0x3FF) << 52;
        uint64_t infinity = bits == 32 ? 0x7F800000 : UINT64_C(0x7FF) << 52;
        return reduction == NDM_PROD ? one : reduction == NDM_MIN ? infinity : top | infinity;
    }
    return reduction == NDM_PROD
               ? 1
               : (reduction == NDM_MIN ? all : 0) ^ (ndmi_is_signed(accumulator) ? top : 0);
}

#endif
