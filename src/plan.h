/* What the planner hands a backend. In a plan, all memory is within the backend's reach, no layout
 * is empty, the destination names no element twice, and no input shares a byte with it. */
#ifndef NDMI_PLAN_H
#define NDMI_PLAN_H

#include "src/index_rule.h"
#include "src/layout.h"
#include "src/operand.h"

typedef struct ndmi_copy_plan {
    char *dst;
    const char *src;
    ndmi_cast cast;
    bool host_value;    /* src is one element on the host, already cast: read it before returning */
    ndmi_layout layout; /* destination strides are positive and rising */
} ndmi_copy_plan;

/* What indexed reads and writes share. The table is the operand that the index points into. */
typedef struct ndmi_indexing {
    char *dst;
    const char *src, *index;
    ndmi_cast cast;
    ndmi_index_rule rule;
    bool deferred; /* a bad index waits for ndm_sync */
} ndmi_indexing;

/* Over the layout: dst[DST] = src[SRC + resolve(index[INDEX]) * table_stride]. With a NULL dst,
 * the index is only checked. */
typedef struct ndmi_read_plan {
    ndmi_indexing io;
    int64_t table_stride;
    ndmi_layout layout; /* by rising destination stride */
} ndmi_read_plan;

/* An update moves one row of src to one target in dst. Updates come in lanes that never share a
 * target: update u goes to target (u / lane_length) * rule.extent + resolve(its index). Within a
 * lane they are numbered in the order in which they must apply. */
typedef struct ndmi_write_plan {
    ndmi_indexing io;
    bool add;
    int64_t lane_length;
    ndmi_layout updates; /* SRC, INDEX, POSITION */
    ndmi_layout targets; /* DST */
    ndmi_layout row;     /* DST, SRC; by rising destination stride */
    /* The same work as one nest, in row-major order:
     * dst[DST + resolve(index[INDEX]) * table_stride] takes src[SRC]. */
    int64_t table_stride;
    ndmi_layout loop;
} ndmi_write_plan;

/* A checked indexing call. */
typedef struct ndmi_index_request {
    enum { NDMI_READ, NDMI_ASSIGN, NDMI_ADD } action;
    bool per_element; /* gather and scatter, as against whole slices */
    int32_t axis;
    const ndmi_operand *dst, *src, *index;
} ndmi_index_request;

static inline const ndmi_operand *ndmi_table_of(const ndmi_index_request *request)
{
    return request->action == NDMI_READ ? request->src : request->dst;
}

/* The shape that an indexing call loops over. It has up to 127 axes, before those of extent 1 go.
 */
typedef struct ndmi_loop_shape {
    int rank;
    int64_t shape[2 * NDM_MAX_RANK];
} ndmi_loop_shape;
void ndmi_index_loop_shape(ndmi_loop_shape *loop, const ndmi_index_request *request);

void ndmi_plan_copy(ndmi_copy_plan *plan, const ndmi_operand *dst, const ndmi_operand *src,
                    bool saturate);

/* These take plan->io as given, and fill in the rest. */
void ndmi_plan_check(ndmi_read_plan *plan, const ndmi_operand *index);
void ndmi_plan_read(ndmi_read_plan *plan, const ndmi_index_request *request);
void ndmi_plan_write(ndmi_write_plan *plan, const ndmi_index_request *request);

/* Whether a copy is one run of bytes on both sides, with no cast. */
bool ndmi_plan_is_plain(const ndmi_copy_plan *plan);

/* Whether every element of a copy comes from one source element. */
bool ndmi_plan_is_fill(const ndmi_copy_plan *plan);

/* The bytes that a copy may read: from its source's lowest to just past its highest. */
void ndmi_plan_source_span(const ndmi_copy_plan *plan, const char **begin, const char **end);

/* Restates a move without a cast in the widest unit, up to 16 bytes, that divides its contiguous
 * runs, its strides and `address_bits`. That unit may be narrower than a misaligned element. */
void ndmi_choose_unit(ndmi_layout *layout, ndmi_cast *cast, uint64_t address_bits);

#endif
