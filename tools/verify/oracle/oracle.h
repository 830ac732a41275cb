/* What every backend must compute, worked out the slow and obvious way. The oracle shares no code
 * with the library, and rounds in integer arithmetic. */
#ifndef CONFORMANCE_ORACLE_H
#define CONFORMANCE_ORACLE_H

#include "tools/verify/oracle/operation.h"

typedef struct dtype_facts {
    enum { CLASS_BOOL, CLASS_SIGNED, CLASS_UNSIGNED, CLASS_FLOAT, CLASS_STORAGE } class;
    int32_t part; /* the dtype of one part */
    int parts, part_bytes;
    int exponent_bits, mantissa_bits;
} dtype_facts;

extern const dtype_facts all_facts[];

static inline const dtype_facts *facts_of(int32_t dtype) { return &all_facts[dtype]; }

static inline int bytes_of(int32_t dtype)
{
    return facts_of(dtype)->parts * facts_of(dtype)->part_bytes;
}

/* Up to 8 bytes, little-endian. */
static inline uint64_t read_bits(const void *address, int bytes)
{
    uint64_t bits = 0;
    for (int k = 0; k < bytes; k++)
        bits |= (uint64_t)((const uint8_t *)address)[k] << (8 * k);
    return bits;
}

static inline void write_bits(void *address, int bytes, uint64_t bits)
{
    for (int k = 0; k < bytes; k++)
        ((uint8_t *)address)[k] = (uint8_t)(bits >> (8 * k));
}

void oracle_cast(int32_t to, void *dst, int32_t from, const void *src, bool saturate);

/* One step of a reduction. Both values have the accumulator's dtype. */
void oracle_reduce(int32_t reduction, int32_t accumulator, void *total, const void *update);

/* Rounds a finished reduction into the destination's dtype. */
void oracle_store_total(int32_t to, void *dst, int32_t accumulator, const void *total,
                        bool saturate);

typedef struct reduction_rule {
    int32_t to, from, weight; /* dtypes; the last may be 0 */
    int32_t reduction;        /* 0 to assign */
    ndm_options options;
} reduction_rule;

/* What has become of one destination element. Starts as all zeros. */
typedef struct oracle_total {
    char *element;  /* NULL until an update names it */
    int64_t values; /* that have taken part */
    char value[16]; /* in the accumulator's dtype */
} oracle_total;

/* Applies one update. For a min or max, returns whether that is now the first to give the result.
 */
bool oracle_apply(const reduction_rule *rule, oracle_total *total, char *element,
                  const char *update, const char *weight);

/* Stores the result, if there is one. */
void oracle_finish(const reduction_rule *rule, const oracle_total *total);

typedef struct oracle_verdict {
    ndm_status status;
    int64_t bad_position; /* with NDM_ERR_INDEX */
    char bad_value[24];
} oracle_verdict;

/* Carries out a well-formed call on host views. No input may overlap the destination. */
oracle_verdict oracle_run(const op_call *call);

/* Its parts for OP_MOVE, for OP_INDEX_DOT, for OP_GROUP and OP_NONZERO, and for scaled casts. */
oracle_verdict oracle_move(const op_call *call);
oracle_verdict oracle_dot(const op_call *call);
oracle_verdict oracle_list_positions(const op_call *call);
void oracle_scaled_cast(const op_call *call);

/* Restates a window as a copy between its two boxes. False if it copies nothing: it is empty, or a
 * start is skipped or, as the verdict then says, bad. */
bool oracle_place_window(const op_call *window, op_call *copy, oracle_verdict *verdict);

/* An element of src, and the element of dst that an indexed write takes it to. */
typedef struct oracle_update {
    char *from, *to;
    int64_t target; /* the place of `to` in dst, in row-major order */
} oracle_update;

typedef void oracle_visitor(void *state, oracle_update update);

/* Goes through an indexed write's updates in order, leaving out padding and bad indices. */
void oracle_visit_updates(const op_call *call, oracle_visitor *visit, void *state);

/* All of the result but its text, for host views. */
ndm_difference oracle_compare(const ndm_view *a, const ndm_view *b, int32_t index_base);

#endif
