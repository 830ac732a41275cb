/* Runs the suite and reports in TAP.
 *
 *     suite [--large] [WORD...]
 *
 * WORD keeps the tests whose line contains it, such as "cuda", and -WORD drops them. All run in one
 * process, since CUDA does not survive a fork. With NDM_REQUIRE_GPU set, a missing GPU fails its
 * tests. */
#include "tests/unit/runner.h"

#include <string.h>

void run_once(const TTest *test) { run_on(test, NULL, "", NULL); }
void run_on_gpu(const TTest *test) { run_on(test, "cuda", "", NULL); }

void run_on_cpu(const TTest *test)
{
    run_on(test, "cpu", "portable", NULL);
    run_on(test, "cpu", "avx2", NULL);
}

void run_on_each_backend(const TTest *test)
{
    run_on_cpu(test);
    run_on_gpu(test);
}

static void usual_tests(void)
{
    view_tests();
    context_tests();
    memory_tests();
    error_tests();
    overlap_tests();
    contract_tests();
    window_tests();
    batch_tests();
    move_tests();
    move_error_tests();
    reduction_tests();
    free_order_tests();
    index_layout_tests();
    scatter_route_tests();
    packed_select_tests();
    packed_sum_tests();
    cast_tests();
    scaled_tests();
    scaled_error_tests();
    scaled_execution_tests();
    recipe_tests();
    inspection_tests();
    cpu_index_tests();
    cpu_tests();
    topology_tests();
    cuda_tests();
    stream_tests();
    dlpack_tests();
    lifetime_tests();
    named_element_tests();
    sharing_tests();
    conformance_tests();
}

int main(int argc, char **argv)
{
    bool large = argc > 1 && strcmp(argv[1], "--large") == 0;
    return run_tests(large ? large_tests : usual_tests, argv + 1 + large);
}
