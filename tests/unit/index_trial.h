/* For tests that build a large indexing case by hand. */
#ifndef TESTS_INDEX_TRIAL_H
#define TESTS_INDEX_TRIAL_H

#include "tests/unit/suite.h"
#include "tools/verify/generator/compose.h"

uint64_t uses_of(const char *kernel);

/* Gives each operand a buffer of random bytes. */
void lay_out(rng *r, test_case *c, const int *features);

void expect_the_oracles_result(test_case *c, int number);

typedef struct lender {
    int64_t allowed, most; /* bytes: for one request, and of the largest so far */
} lender;

/* Makes a GPU context's scratch come from a lender. */
const lender *lend_scratch(int64_t allowed);

#endif
