/* Operands are swept by address. Those whose spans meet are often boxes of one array, and most of
 * those are told apart by where they lie within a plane or a row of it. */
#include "src/core/overlap.h"

#include "src/core/arith.h"
#include "src/core/error.h"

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
    arc swept; /* its span from the cluster's start, or the arc that meets the fewest others */
} entry;

static int by_start(const void *a, const void *b)
{
    const entry *x = a, *y = b;
    if (x->swept.start != y->swept.start)
        return x->swept.start < y->swept.start ? -1 : 1;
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

/* The mean part of a circle that the entries' arcs cover, in 2^-20; with PERIODS, their spans. */
static uint64_t crowding(const entry *first, const entry *end, int k, uint64_t circle)
{
    __extension__ unsigned __int128 covered = 0;
    for (const entry *e = first; e < end; e++) {
        uint64_t length = k < PERIODS ? e->arcs[k].length : e->end - e->low;
        covered += length < circle ? length : circle;
    }
    return (uint64_t)((covered << 20) / circle / (uint64_t)(end - first));
}

/* Sorts a cluster round the least crowded circle, and returns its length. */
static uint64_t choose_circle(entry *first, entry *end, const uint64_t periods[PERIODS],
                              uint64_t span)
{
    int best = PERIODS;
    uint64_t least = crowding(first, end, PERIODS, span);
    uintptr_t origin = first->low;
    for (int k = 0; k < PERIODS; k++) {
        uint64_t crowded = crowding(first, end, k, periods[k]);
        best = crowded < least ? k : best;
        least = crowded < least ? crowded : least;
    }
    for (entry *e = first; e < end; e++)
        e->swept = best < PERIODS ? e->arcs[best] : (arc){e->low - origin, e->end - e->low};
    qsort(first, (size_t)(end - first), sizeof *first, by_start);
    return best < PERIODS ? periods[best] : span;
}

/* A cluster's spans form a chain, `span` bytes long. Of two arcs that meet, one holds the other's
 * start. */
static ndm_status visit_cluster(const sweep *s, entry *first, entry *end, uint64_t span)
{
    uint64_t periods[PERIODS];
    choose_periods(periods, s->operands, first, end);
    for (entry *e = first; e < end; e++)
        for (int k = 0; k < PERIODS; k++)
            e->arcs[k] = arc_of(&s->operands[e->number], e->low, periods[k]);
    uint64_t circle = choose_circle(first, end, periods, span);
    for (const entry *a = first; a < end; a++) {
        for (const entry *b = a + 1 < end ? a + 1 : first; b != a;
             b = b + 1 < end ? b + 1 : first) {
            uint64_t ahead = b->swept.start - a->swept.start + (b < a ? circle : 0);
            if (ahead >= a->swept.length)
                break;
            int64_t lesser = ndmi_min(a->number, b->number);
            bool visited = b < a && a->swept.start - b->swept.start < b->swept.length;
            if (!visited && lesser < s->dst_count && a->low < b->end && b->low < a->end &&
                arcs_meet(a, b, periods))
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
            NDMI_TRY(visit_cluster(s, first, end, reach - first->low));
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
            entries[listed++] = (entry){low, low + (uintptr_t)operands[k].span, k, .swept = {low}};
    }
    qsort(entries, (size_t)listed, sizeof *entries, by_start);
    ndm_status status =
        visit_clusters(&(sweep){operands, dst_count, visit, argument}, entries, listed);
    free(entries);
    return status;
}
