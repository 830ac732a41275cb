/* Putting a case's operands into its buffers. */
#ifndef CONFORMANCE_COMPOSE_H
#define CONFORMANCE_COMPOSE_H

#include "tools/verify/generator/kinds.h"
#include "tools/verify/oracle/case.h"

enum { GUARD_BYTES = 256 };

/* These give an operand that has its shape some strides and a site, and grow the buffer to hold it:
 * after all that is there so far, or somewhere over it. `features` may be ANY_FEATURES. */
void lay_after(rng *r, test_case *c, int operand, int buffer, int features);
void lay_over(rng *r, test_case *c, int operand, int buffer, int features);

/* Takes a call whose arrays have the shape of its box. */
void compose_window(rng *r, test_case *c, const case_kind *kind);

/* Takes a call with the dtypes in view[DST] and view[SRC]. False if out of memory. */
bool compose_batch(rng *r, test_case *c, const case_kind *kind, int scale);
void draw_batch_values(rng *r, const op_call *call);

/* These take a call with the dtypes in view[DST] and view[SRC]. The first is
 * false if out of memory. */
bool compose_move(rng *r, test_case *c, const case_kind *kind, int scale);
void compose_positions(rng *r, test_case *c, int scale);
void draw_move_values(rng *r, const test_case *c);
void draw_position_values(rng *r, const op_call *call);

/* Takes a call with the rows' dtype in view[DST]. */
void compose_dot(rng *r, test_case *c, int scale);
void draw_dot_values(rng *r, const op_call *call);

/* Takes a call with a turn's dtypes in view[DST] and view[SRC]. */
void compose_scaled(rng *r, test_case *c, const case_kind *kind, int scale, bool full);

#endif
