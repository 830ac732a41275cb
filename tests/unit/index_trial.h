/* For tests that build a large indexing case by hand. */
#ifndef TESTS_INDEX_TRIAL_H
#define TESTS_INDEX_TRIAL_H

#include "tests/unit/suite.h"
#include "tools/verify/generator/compose.h"

uint64_t uses_of(const char *kernel);

/* Replaces the test's GPU context with one that has these routes off. */
void reopen_without(const char *routes);
#define ALL_BUT_SORTS "cuda.box_bins,cuda.filter_bins,cuda.bucket_bins,cuda.histogram,cuda.atomics"

ndm_view *table_of(op_call *call);

/* Takes a call with the shape of what moves in view[INDEX]. */
void shape_operands(op_call *call, int32_t dtype, int64_t extent);

/* Draws a case of c->call.kind, with random bytes for values. Gives its call on its own buffers. */
op_call draw_indexing(rng *r, test_case *c, int32_t to, int32_t from);

/* Gives each operand a buffer of random bytes. */
void lay_out(rng *r, test_case *c, const int *features);

void expect_the_oracles_result(test_case *c, int number);

typedef struct lender {
    int64_t allowed, most; /* bytes: for one request, and of the largest so far */
} lender;

/* Makes a GPU context's scratch come from a lender. */
const lender *lend_scratch(int64_t allowed);

#endif
