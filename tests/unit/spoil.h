/* Tests of bad input that change one thing in a good call. */
#ifndef TESTS_SPOIL_H
#define TESTS_SPOIL_H

#include "tests/unit/suite.h"

/* Needs an op_call named `good`, and the file's own expect_refusal. */
#define SPOIL(change, status, words)                \
    do {                                            \
        op_call bad = good;                         \
        (change);                                   \
        expect_refusal(&good, &bad, status, words); \
    } while (0)

#endif
