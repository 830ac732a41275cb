/* The one plan of all indexed operations. For each entry e, in row-major order:
 *
 *     dst[dst_index[e], row] (op)= weight[e] * src[src_index[e], row]
 *
 * An entry is one use of an index element, and its row is everything along which the index stands
 * still. A gather indexes the source, and a scatter the destination. The operand that an index
 * points into is its table. A batch slice is a part of the table that some entries have to
 * themselves, such as one line of a scatter along the last axis. */
#ifndef NDMI_PLAN_INDEX_H
#define NDMI_PLAN_INDEX_H

#include "src/core/fusion.h"
#include "src/core/operand.h"

#include <stddef.h>
#include <string.h>

/* Adds resolve(data[INDEX]) * stride to the offset in its table. */
typedef struct ndmi_index_term {
    const char *data; /* NULL on a side that has no index */
    ndmi_index_rule rule;
    int64_t stride;
} ndmi_index_term;

/* A plain plan has one index, in `index`, and `loop` covers its entries and its row. A fused plan
 * has whatever else a move can have, in `fusion`, and `loop` is its row alone. */
typedef struct ndmi_index_plan {
    char *dst; /* NULL if the indices are only to be checked */
    const char *src;
    ndmi_cast cast;
    ndmi_index_term index[2];  /* by NDMI_DST and NDMI_SRC */
    const ndmi_fusion *fusion; /* NULL in a plain plan */
    int32_t reduction;         /* 0 to assign */
    bool any_order;            /* the caller allows it, or the result cannot show the order */
    bool deferred;             /* a bad index waits for ndm_sync */
    bool far_table;            /* it is host memory, which a device reaches over a link */
    char *scratch; /* what the backend's index_scratch asks for; or NULL, for it to allocate */
    /* Shortest steps first, as far as the order of updates allows. Updates can meet only along axes
     * whose DST stride is 0. */
    ndmi_layout loop;
} ndmi_index_plan;

/* Makes a plan with no parts and no axes. Zeroing the whole loop would slow small calls. */
static inline void ndmi_start_index_plan(ndmi_index_plan *plan)
{
    memset(plan, 0, offsetof(ndmi_index_plan, loop.axis));
}

static inline void ndmi_copy_index_plan(ndmi_index_plan *to, const ndmi_index_plan *from)
{
    memcpy(to, from, offsetof(ndmi_index_plan, loop));
    ndmi_layout_copy(&to->loop, &from->loop);
}

static inline bool ndmi_scatters(const ndmi_index_plan *plan) { return plan->index[NDMI_DST].data; }

/* The index of a plain plan. */
static inline const ndmi_index_term *ndmi_index_of(const ndmi_index_plan *plan)
{
    return &plan->index[ndmi_scatters(plan) ? NDMI_DST : NDMI_SRC];
}

/* A checked call of an indexed operation. */
enum { NDMI_READ, NDMI_ASSIGN, NDMI_REDUCE };
typedef struct ndmi_index_request {
    int action;
    int32_t reduction;
    int32_t last_start; /* the highest opt->start that the function takes */
    bool per_element;   /* ndm_gather and ndm_scatter, as against whole rows */
    int32_t axis;
    const ndmi_operand *dst, *src, *index;
} ndmi_index_request;

static inline const ndmi_operand *ndmi_table_of(const ndmi_index_request *request)
{
    return request->action == NDMI_READ ? request->src : request->dst;
}

/* The shape that a call loops over. It has up to 127 axes, before those of extent 1 go. */
typedef struct ndmi_loop_shape {
    int rank;
    int64_t shape[2 * NDM_MAX_RANK];
} ndmi_loop_shape;
void ndmi_index_loop_shape(ndmi_loop_shape *loop, const ndmi_index_request *request);

/* These two take the rest of the plan as given, and fill in its loop. */
void ndmi_plan_index_loop(ndmi_index_plan *plan, const ndmi_index_request *request);
void ndmi_plan_check_loop(ndmi_index_plan *plan, const ndmi_operand *index);

/* Sorts and merges a loop whose axes are in the order of the updates, fastest first. */
void ndmi_settle_index_loop(ndmi_index_plan *plan);

/* The part of a loop that reads each stored element of the index once. */
void ndmi_index_axes(ndmi_layout *axes, const ndmi_layout *loop);

static inline bool ndmi_is_row_axis(const ndmi_axis *axis)
{
    return axis->stride[NDMI_INDEX] == 0 && axis->stride[NDMI_DST] != 0;
}

/* Splits a loop into its entries, in order, and its row, by rising destination stride. */
void ndmi_split_rows(ndmi_layout *entries, ndmi_layout *row, const ndmi_layout *loop);

/* Numbers from 0 to count - 1 for a set of byte offsets: number k is offset origin + k * unit. */
typedef struct ndmi_numbering {
    int64_t origin, unit, count;
    int64_t first; /* the number of offset 0 */
    int64_t step;  /* in numbers, along the indexed axis */
} ndmi_numbering;

/* Numbers the rows that the entries can name on one side, and restates that side's strides in
 * those numbers. A destination row's number is its key in a sort. */
ndmi_numbering ndmi_number_rows(ndmi_layout *entries, const ndmi_index_plan *plan, int side);

#endif
