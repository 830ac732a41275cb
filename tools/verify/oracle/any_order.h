/* What NDM_ANY_ORDER leaves open, and how cases stay checkable in spite of it. */
#ifndef CONFORMANCE_ANY_ORDER_H
#define CONFORMANCE_ANY_ORDER_H

#include "tools/verify/oracle/oracle.h"
#include "tools/verify/oracle/random.h"

/* Whether the call is a float sum or product, whose roundings depend on the order. */
bool order_affects_rounding(const op_call *call);

/* Takes such a call, on host views that do not overlap, with whole numbers in src. Changes src and
 * the named elements of dst so that every partial result, in any order, is a whole number that
 * dst's dtype holds. False if out of memory. */
bool make_exact_in_any_order(rng *r, const op_call *call);

/* Takes an indexed assignment whose dst holds the ordered result. `got` is the data of a backend's
 * result, in the same layout. Each of its elements that is one of that element's updates, whole,
 * is copied to dst. */
void adopt_other_winners(const op_call *call, const void *got);

#endif
