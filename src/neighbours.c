/* Operands are swept by address. Those whose spans meet are often boxes of one array, and most of
 * those are told apart by where they lie within a plane or a row of it. */
#include "src/neighbours.h"

#include "src/arith.h"
#include "src/error.h"

#include <stdlib.h>

enum { PERIODS = 3 };

/* All of an operand's bytes, modulo a period, lie within `length` from `start` on. */
typedef struct arc {
    uint64_t start, length;
} arc;

typedef struct entry {
    uintptr_t low, end;
    int64_t number;
    arc arcs[PERIODS];
} entry;

static int by_address(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->low != y->low)
        return x->low < y->low ? -1 : 1;
    return (x->number > y->number) - (x->number < y->number);
}

/* The largest strides in a cluster, or 1. */
static void choose_periods(uint64_t periods[PERIODS], const ndmi_operand *operands,
                           const entry *first, const entry *end)
{
    for (int k = 0; k < PERIODS; k++) {
        periods[k] = 1;
        for (const entry *e = first; e < end; e++) {
            for (int axis = 0; axis < operands[e->number].rank; axis++) {
                uint64_t stride = (uint64_t)ndmi_abs(operands[e->number].strides[axis]);
                if (stride > periods[k] && (k == 0 || stride < periods[k - 1]))
                    periods[k] = stride;
            }
        }
    }
}

static arc arc_of(const ndmi_operand *operand, uintptr_t low, uint64_t period)
{
    arc found = {low % period, (uint64_t)ndmi_width(operand->dtype)};
    for (int axis = 0; axis < operand->rank; axis++) {
        uint64_t stride = (uint64_t)ndmi_abs(operand->strides[axis]);
        if (stride < period || stride % period != 0)
            found.length += stride * (uint64_t)(operand->shape[axis] - 1);
    }
    return found;
}

static bool arcs_meet(const entry *a, const entry *b, const uint64_t periods[PERIODS])
{
    for (int k = 0; k < PERIODS; k++) {
        uint64_t from = a->arcs[k].start, to = b->arcs[k].start;
        uint64_t ahead = to >= from ? to - from : to + periods[k] - from;
        if (ahead >= a->arcs[k].length && periods[k] - ahead >= b->arcs[k].length)
            return false;
    }
    return true;
}

typedef struct sweep {
    const ndmi_operand *operands;
    int64_t dst_count;
    ndm_status (*visit)(void *, int64_t, int64_t);
    void *argument;
} sweep;

/* A cluster's spans form a chain. */
static ndm_status visit_cluster(const sweep *s, entry *first, entry *end)
{
    uint64_t periods[PERIODS];
    choose_periods(periods, s->operands, first, end);
    for (entry *e = first; e < end; e++)
        for (int k = 0; k < PERIODS; k++)
            e->arcs[k] = arc_of(&s->operands[e->number], e->low, periods[k]);
    for (const entry *a = first; a < end; a++) {
        for (const entry *b = a + 1; b < end && b->low < a->end; b++) {
            int64_t lesser = ndmi_min(a->number, b->number);
            if (lesser < s->dst_count && arcs_meet(a, b, periods))
                NDMI_TRY(s->visit(s->argument, lesser, ndmi_max(a->number, b->number)));
        }
    }
    return NDM_OK;
}

static ndm_status visit_clusters(const sweep *s, entry *entries, int64_t count)
{
    for (entry *first = entries, *end = NULL; first < entries + count; first = end) {
        uintptr_t reach = first->end;
        bool has_dst = first->number < s->dst_count;
        for (end = first + 1; end < entries + count && end->low < reach; end++) {
            reach = end->end > reach ? end->end : reach;
            has_dst |= end->number < s->dst_count;
        }
        if (has_dst && end - first > 1)
            NDMI_TRY(visit_cluster(s, first, end));
    }
    return NDM_OK;
}

ndm_status ndmi_visit_neighbours(const ndmi_operand *operands, int64_t count, int64_t dst_count,
                                 ndm_status (*visit)(void *, int64_t, int64_t), void *argument)
{
    entry *entries = malloc((size_t)count * sizeof *entries + 1);
    int64_t listed = 0;
    if (!entries)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for %" PRId64 " views", count);
    for (int64_t k = 0; k < count; k++) {
        uintptr_t low = (uintptr_t)operands[k].data + (uintptr_t)operands[k].lowest;
        if (operands[k].count > 0)
            entries[listed++] = (entry){low, low + (uintptr_t)operands[k].span, k};
    }
    qsort(entries, (size_t)listed, sizeof *entries, by_address);
    ndm_status status =
        visit_clusters(&(sweep){operands, dst_count, visit, argument}, entries, listed);
    free(entries);
    return status;
}
