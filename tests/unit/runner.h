/* What a test program's main needs. */
#ifndef TESTS_RUNNER_H
#define TESTS_RUNNER_H

#include "tests/unit/suite.h"

/* Gives the exit status. Only the tests whose line contains each of the words run, or lacks it if
 * it starts with "-". The list ends with NULL. */
int run_tests(void (*all_tests)(void), char **wanted_words);

/* Runs one test with `ctx` open on a backend, or on none, and NDM_CPU_ISA set to `level`. Once the
 * context is closed, `audit`, if there is one, may give a reason to fail the test after all. */
void run_on(const TTest *test, const char *backend, const char *level, const char *(*audit)(void));

#endif
