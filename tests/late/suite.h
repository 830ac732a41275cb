/* The tests that need the late backend. */
#ifndef LATE_SUITE_H
#define LATE_SUITE_H

#include "tests/late/late.h"
#include "tests/unit/suite.h"
#include "tools/verify/oracle/case.h"

/* After the test, the device must have no leak and no broken rule to report. */
void run_on_late(const TTest *test);

void capture_tests(void);
void case_tests(void);
void move_traffic_tests(void);
void order_tests(void);
void resource_tests(void);
void scaled_traffic_tests(void);
void transfer_tests(void);

/* A generated case, set up on the device and the host. Unstaging frees the test's memory. */
typedef struct staged_case {
    test_case c;
    op_call call;
    ndm_view buffer[OPERANDS];
    bool on_device; /* whether some operand is */
} staged_case;

/* With `only_pinned`, the host buffers are all pinned. */
void stage_case(staged_case *s, uint64_t seed, int64_t number, bool only_pinned);
void unstage_case(staged_case *s);

/* Whether the buffers hold what they did before the call, or what the oracle left in them. */
bool is_untouched(const staged_case *s);
bool is_as_expected(const staged_case *s);

#define ASYNC (&(const ndm_options){.flags = NDM_ASYNC})

#endif
