/* Runs tests of staging, ordering and allocation failure on the late backend, and reports in TAP.
 *
 *     suite [WORD...]
 *
 * WORD keeps the tests whose line contains it, and -WORD drops them. */
#include "tests/late/suite.h"
#include "tests/unit/runner.h"

#include <stdlib.h>

void run_on_late(const TTest *test) { run_on(test, "late", "", late_audit); }

/* For the files that this program shares with tests/suite. */
void run_on_each_backend(const TTest *test) { run_on_late(test); }
void run_on_cpu(const TTest *test) { (void)test; } /* tests/suite runs those */

static void all_tests(void)
{
    memory_tests();
    named_element_tests();
    window_tests();
    batch_tests();
    move_tests();
    move_error_tests();
    move_traffic_tests();
    scaled_tests();
    scaled_error_tests();
    scaled_traffic_tests();
    order_tests();
    capture_tests();
    resource_tests();
    transfer_tests();
    case_tests();
}

int main(int argc, char **argv)
{
    (void)argc;
    setenv("NDM_REQUIRE_GPU", "1", 1); /* this device is never missing, so nothing is skipped */
    return run_tests(all_tests, argv + 1);
}
