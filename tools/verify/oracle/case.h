/* Conformance cases. A seed and a number give one case, the same on every machine. */
#ifndef CONFORMANCE_CASE_H
#define CONFORMANCE_CASE_H

#include "tools/verify/oracle/oracle.h"

enum { DEFAULT_SEED = 1, MAX_PAIRS = 80 };

typedef struct case_buffer {
    uint8_t *bytes; /* before the call; NULL for a buffer that is not used */
    int64_t size;
    bool on_host;      /* even when the backend is a GPU */
    bool pinned;       /* if it is on the host */
    uint8_t *expected; /* afterwards; NULL for a buffer that holds inputs only */
} case_buffer;

/* An operand mostly lies in the buffer of its own number, or else in the destination's. Starts, and
 * the boxes of a batch, lie in any. */
typedef struct test_case {
    op_call call; /* its views have no data yet */
    case_buffer buffer[OPERANDS];
    int buffer_of[2 * MAX_PAIRS];
    int64_t offset[2 * MAX_PAIRS]; /* of view.data in that buffer */
    oracle_verdict verdict;
} test_case;

/* How many cases it takes to cross every kind of case with every pair of dtypes. */
int64_t case_cycle(void);

/* False if out of memory. Either way, case_free must follow. */
bool case_generate(test_case *c, uint64_t seed, int64_t number);
void case_free(test_case *c);

/* With `scale` times as many elements, or its square for the small kinds of case. The kinds that
 * aim at one way of indexing only come at their full size. */
bool case_generate_scaled(test_case *c, uint64_t seed, int64_t number, int scale);

/* The case's call, on copies of its buffers at these addresses. A case has one set of a batch's
 * views, so each of these three functions replaces the call that any gave before. */
op_call case_call(const test_case *c, void *const base[OPERANDS]);

/* The call on the buffers' own `bytes`. */
op_call case_own_call(const test_case *c);

/* The call that writes to the buffers' `expected`. Its inputs stay in their untouched `bytes`: that
 * is what "read first" means. */
op_call case_oracle_call(const test_case *c);

/* Sets the buffers' `expected`, and the verdict. False if out of memory. */
bool case_work_out_expected(test_case *c);

#endif
