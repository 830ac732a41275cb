/* Both questions come down to one: can steps of given sizes, each taken a bounded number of times,
 * add up to a given distance? That is NP-hard, so the search has a budget. */
#include "src/core/overlap.h"

#include "src/core/arith.h"
#include "src/core/error.h"

/* An undecided destination is refused, so it gets a long search. An undecided input only costs a
 * temporary. A batch has a search for each pair, so the long ones share a budget. */
enum { DISTINCT_BUDGET = 1 << 20, CALL_BUDGET = 1 << 23, SHARING_BUDGET = 1 << 12 };

typedef enum answer { NO, YES, UNDECIDED } answer;

/* Reaches are sums over at most two spans of 63 bits each, so they fit in 64 unsigned bits. */
typedef struct term {
    uint64_t step, most; /* the step is taken 0 .. most times */
    uint64_t reach, gcd; /* of this term and all smaller ones */
} term;

typedef struct search {
    term terms[2 * NDM_MAX_RANK]; /* by rising step */
    int count;
    uint64_t slack; /* a sum may fall this much short of the distance */
    int budget;
} search;

static void add_terms(search *s, const ndmi_operand *operand)
{
    for (int axis = 0; axis < operand->rank; axis++) {
        term added = {.step = (uint64_t)ndmi_abs(operand->strides[axis]),
                      .most = (uint64_t)operand->shape[axis] - 1};
        if (added.step == 0)
            continue;
        int place = s->count++;
        for (; place > 0 && s->terms[place - 1].step > added.step; place--)
            s->terms[place] = s->terms[place - 1];
        s->terms[place] = added;
    }
}

/* Joins equal steps, and fills in what the search prunes by. */
static void summarise(search *s)
{
    int kept = 0;
    uint64_t reach = 0, divisor = 0;
    for (int k = 0; k < s->count; k++) {
        term next = s->terms[k];
        reach += next.step * next.most;
        divisor = ndmi_gcd(next.step, divisor);
        if (kept > 0 && s->terms[kept - 1].step == next.step)
            next.most += s->terms[--kept].most;
        s->terms[kept++] = (term){next.step, next.most, reach, divisor};
    }
    s->count = kept;
}

/* Can the `count` smallest terms cover `distance`? Recurses once for each term. */
static answer reaches(search *s, int count, uint64_t distance) /* NOLINT(misc-no-recursion) */
{
    if (distance <= s->slack)
        return YES;
    if (count == 0)
        return NO;
    const term *top = &s->terms[count - 1];
    if (distance - s->slack > top->reach || distance % top->gcd > s->slack)
        return NO;
    uint64_t below = (count > 1 ? top[-1].reach : 0) + s->slack;
    uint64_t times = distance > below ? (distance - below - 1) / top->step + 1 : 0;
    for (; times <= top->most && times <= distance / top->step; times++) {
        if (--s->budget < 0)
            return UNDECIDED;
        answer found = reaches(s, count - 1, distance - times * top->step);
        if (found != NO)
            return found;
    }
    return NO;
}

static bool is_nested(const search *s)
{
    uint64_t reach = 0;
    for (int k = 0; k < s->count; k++) {
        if (s->terms[k].step <= reach)
            return false;
        reach += s->terms[k].step * s->terms[k].most;
    }
    return true;
}

/* Two elements coincide if some steps forward on one axis are undone by the smaller axes. Those may
 * go either way, so they start from their far end and get twice the range. */
static answer repeats(search *s)
{
    for (int k = 0; k < s->count; k++) {
        if (k > 0 && s->terms[k].step == s->terms[k - 1].step)
            return YES;
        s->terms[k].most *= 2;
    }
    summarise(s);
    for (int k = 1; k < s->count; k++) {
        const term *axis = &s->terms[k];
        uint64_t below = axis[-1].reach / 2;
        uint64_t stride = axis[-1].gcd / axis->gcd; /* no other count can be undone */
        for (uint64_t times = stride; times <= axis->most / 2 && times <= below / axis->step;
             times += stride) {
            if (--s->budget < 0)
                return UNDECIDED;
            answer found = reaches(s, k, below - times * axis->step);
            if (found != NO)
                return found;
        }
    }
    return NO;
}

/* Steps that cost the call nothing, and are enough for two boxes of one array. Their search can
 * leave the path of equal coordinates once on each axis, either way, and has no choice after that.
 */
static int free_steps(int rank) { return 2 * (rank + 2) * (rank + 2); }

static int steps_left(const ndmi_inquiry *inquiry)
{
    return (int)ndmi_min(DISTINCT_BUDGET, CALL_BUDGET - inquiry->spent);
}

static void charge(ndmi_inquiry *inquiry, int granted, int unused)
{
    inquiry->spent += granted - (int)ndmi_min(ndmi_max(unused, 0), granted);
}

/* Whether an answer needs no message. Of the searches that give up, the first gets one. */
static bool passes_quietly(ndmi_inquiry *inquiry, answer found)
{
    bool quiet = found == NO || (found == UNDECIDED && inquiry->undecided);
    inquiry->undecided |= found == UNDECIDED;
    return quiet;
}

static answer names_twice(ndmi_inquiry *inquiry, const ndmi_operand *dst)
{
    if (dst->count > dst->span / ndmi_width(dst->dtype))
        return YES;
    for (int axis = 0; axis < dst->rank; axis++)
        if (dst->shape[axis] > 1 && dst->strides[axis] == 0)
            return YES;
    search s;
    s.count = 0;
    s.slack = 0;
    add_terms(&s, dst);
    if (is_nested(&s))
        return NO;
    int granted = steps_left(inquiry);
    s.budget = granted + free_steps(dst->rank);
    answer found = repeats(&s);
    charge(inquiry, granted, s.budget);
    return found;
}

ndm_status ndmi_check_distinct(ndmi_inquiry *inquiry, const ndmi_operand *dst)
{
    answer found = dst->count > 1 ? names_twice(inquiry, dst) : NO;
    if (passes_quietly(inquiry, found))
        return NDM_OK;
    int64_t strides[NDM_MAX_RANK];
    for (int axis = 0; axis < dst->rank; axis++)
        strides[axis] = dst->strides[axis] / ndmi_width(dst->dtype);
    return NDMI_FAIL(found == YES ? NDM_ERR_OVERLAP : NDM_OK, "%s of shape %s and strides %s %s",
                     dst->name, ndmi_format_shape(dst->rank, dst->shape).text,
                     ndmi_format_shape(dst->rank, strides).text,
                     found == YES ? "names an element twice"
                                  : "is too tangled to show that it names no element twice");
}

static answer share_bytes(const ndmi_operand *a, const ndmi_operand *b, int *budget)
{
    if (a->count == 0 || b->count == 0)
        return NO;
    uintptr_t a_low = (uintptr_t)(a->data + a->lowest), a_high = a_low + (uintptr_t)a->span - 1;
    uintptr_t b_low = (uintptr_t)(b->data + b->lowest), b_high = b_low + (uintptr_t)b->span - 1;
    if (a_high < b_low || b_high < a_low)
        return NO;
    /* Walk up from a's lowest byte and down from b's highest: they overlap if the walks meet. */
    search s;
    s.count = 0;
    s.slack = (uint64_t)(ndmi_width(a->dtype) + ndmi_width(b->dtype) - 2);
    s.budget = *budget;
    add_terms(&s, a);
    add_terms(&s, b);
    summarise(&s);
    answer found = reaches(&s, s.count, b_high - a_low);
    *budget = s.budget;
    return found;
}

bool ndmi_may_overlap(const ndmi_operand *a, const ndmi_operand *b)
{
    return share_bytes(a, b, &(int){SHARING_BUDGET}) != NO;
}

ndm_status ndmi_check_apart(ndmi_inquiry *inquiry, const ndmi_operand *a, const ndmi_operand *b)
{
    int granted = steps_left(inquiry);
    int budget = granted + free_steps((int)ndmi_max(a->rank, b->rank));
    answer found = share_bytes(a, b, &budget);
    charge(inquiry, granted, budget);
    if (passes_quietly(inquiry, found))
        return NDM_OK;
    return NDMI_FAIL(found == YES ? NDM_ERR_OVERLAP : NDM_OK, "%s and %s %s", a->name, b->name,
                     found == YES ? "share an element"
                                  : "are too tangled to show that they share no element");
}
