/* What the planner hands a backend. In a plan, all memory is within the backend's reach, no layout
 * is empty, the destination names no element twice, and no input shares a byte with it. */
#ifndef NDMI_PLAN_H
#define NDMI_PLAN_H

#include "src/index_rule.h"
#include "src/layout.h"
#include "src/operand.h"
#include "src/window_rule.h"

typedef struct ndmi_copy_plan {
    char *dst;
    const char *src;
    ndmi_cast cast;
    bool host_value;    /* src is one element on the host, already cast: read it before returning */
    ndmi_layout layout; /* destination strides are positive and rising */
    /* Only for a device: where the box lies is read when the work runs. Otherwise NULL. */
    const ndmi_window *window;
    ndmi_shift *shift; /* with a window: scratch on the device, for what its starts come to */
    int64_t siblings;  /* other copies like this one, with which it shares the cache */
} ndmi_copy_plan;

/* The address bits that a role's base may have when the copy runs. */
static inline uint64_t ndmi_base_bits(const ndmi_copy_plan *plan, int role, const void *base)
{
    return (uintptr_t)base | (plan->window ? plan->window->drift[role] : 0);
}

/* What indexed reads and writes share. The table is the operand that the index points into. */
typedef struct ndmi_indexing {
    char *dst;
    const char *src, *index;
    ndmi_cast cast;
    ndmi_index_rule rule;
    bool deferred;  /* a bad index waits for ndm_sync */
    bool far_table; /* it is host memory, which a device reaches over a link */
} ndmi_indexing;

/* Over the layout: dst[DST] = src[SRC + resolve(index[INDEX]) * table_stride]. With a NULL dst,
 * the index is only checked, over the layout's ndmi_index_axes. */
typedef struct ndmi_read_plan {
    ndmi_indexing io;
    int64_t table_stride;
    ndmi_layout layout; /* by rising destination stride */
} ndmi_read_plan;

/* Over the loop, in order: dst[DST + resolve(index[INDEX]) * table_stride] takes src[SRC]. Updates
 * can meet only along axes whose DST stride is 0. The others are rows, along which the index stands
 * still, and lanes. */
typedef struct ndmi_write_plan {
    ndmi_indexing io;
    int32_t reduction; /* 0 to assign */
    bool any_order;    /* the caller allows it, or a sum's result cannot show the order */
    int64_t table_stride;
    ndmi_layout loop; /* shortest steps first, as far as the order of updates allows */
} ndmi_write_plan;

/* Numbers from 0 to count - 1 for a set of byte offsets: number k is offset origin + k * unit. */
typedef struct ndmi_numbering {
    int64_t origin, unit, count;
    int64_t first; /* the number of offset 0 */
    int64_t step;  /* in numbers, along the indexed axis */
} ndmi_numbering;

/* A checked indexing call. */
typedef struct ndmi_index_request {
    enum { NDMI_READ, NDMI_ASSIGN, NDMI_REDUCE } action;
    int32_t reduction;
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

/* Between these two, push axes in any order, pointing either way. */
static inline void ndmi_start_copy(ndmi_copy_plan *plan, char *dst, const char *src, ndmi_cast cast)
{
    plan->dst = dst;
    plan->src = src;
    plan->cast = cast;
    plan->host_value = false;
    plan->layout.rank = 0;
    plan->window = NULL;
    plan->siblings = 0;
}
void ndmi_settle_copy(ndmi_copy_plan *plan);

/* These take plan->io as given, and fill in the rest. */
void ndmi_plan_check(ndmi_read_plan *plan, const ndmi_operand *index);
void ndmi_plan_read(ndmi_read_plan *plan, const ndmi_index_request *request);
void ndmi_plan_write(ndmi_write_plan *plan, const ndmi_index_request *request, bool any_order);

/* The part of an indexing loop that reads each stored element of the index once. */
void ndmi_index_axes(ndmi_layout *axes, const ndmi_layout *loop);

static inline bool ndmi_is_row_axis(const ndmi_axis *axis)
{
    return axis->stride[NDMI_INDEX] == 0 && axis->stride[NDMI_DST] != 0;
}

/* Splits an indexing loop into its row, by rising destination stride, and the rest, in order. */
void ndmi_split_rows(ndmi_layout *picks, ndmi_layout *row, const ndmi_layout *loop);

/* Numbers the offsets that one role can have over `picks` and over an indexed axis, and restates
 * the role's strides in those numbers. */
ndmi_numbering ndmi_number_offsets(ndmi_layout *picks, int role, int64_t extent, int64_t stride);

/* Whether a copy puts every element back where it is. */
bool ndmi_plan_is_idle(const ndmi_copy_plan *plan);

/* Whether a copy is one run of bytes on both sides, with no cast. */
bool ndmi_plan_is_plain(const ndmi_copy_plan *plan);

/* Whether every element of a copy comes from one source element. */
bool ndmi_plan_is_fill(const ndmi_copy_plan *plan);

/* The bytes that a move may read: from its source's lowest to just past its highest. */
void ndmi_source_span(const ndmi_layout *layout, const char *src, int width, const char **begin,
                      const char **end);

static inline void ndmi_plan_source_span(const ndmi_copy_plan *plan, const char **begin,
                                         const char **end)
{
    ndmi_source_span(&plan->layout, plan->src, ndmi_width(plan->cast.from), begin, end);
    if (plan->window) {
        *begin += plan->window->least_src_shift;
        *end += plan->window->most_src_shift;
    }
}

/* The dtype that stands for all of a width, where only bits are moved. */
int32_t ndmi_unit_dtype(int width);

/* Restates a move without a cast in the widest unit, up to 16 bytes, that divides its contiguous
 * runs, its strides and `address_bits`. That unit may be narrower than a misaligned element. */
void ndmi_choose_unit(ndmi_layout *layout, ndmi_cast *cast, uint64_t address_bits);

#endif
