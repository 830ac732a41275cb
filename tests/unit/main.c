/* Runs the suite and reports in TAP.
 *
 *     suite [--large] [WORD...]
 *
 * WORD keeps the tests whose line contains it, such as "cuda", and -WORD drops them. All run in one
 * process, since CUDA does not survive a fork. With NDM_REQUIRE_GPU set, a missing GPU fails its
 * tests. */
#include "tests/unit/suite.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ndm_context *ctx;

static char **words; /* ends with NULL */
static int count, failures;

static void report(const char *title, const char *problem)
{
    printf("%s %d - %s\n", problem ? "not ok" : "ok", ++count, title);
    if (problem)
        printf("# %s\n", problem);
    failures += problem != NULL;
}

static void run_with_check(const TTest *test, const char *title)
{
    Suite *suite = suite_create("ndmove");
    TCase *only = tcase_create(title);
    tcase_add_test(only, test);
    suite_add_tcase(suite, only);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_SILENT);

    char problem[4096] = "the test did not run";
    TestResult **failed = srunner_failures(runner);
    if (srunner_ntests_failed(runner))
        snprintf(problem, sizeof problem, "%s:%d: %s", tr_lfile(failed[0]), tr_lno(failed[0]),
                 tr_msg(failed[0]));
    report(title, srunner_ntests_failed(runner) || !srunner_ntests_run(runner) ? problem : NULL);
    free(failed);
    srunner_free(runner);
}

static void run_on(const TTest *test, const char *backend, const char *level)
{
    char title[128];
    snprintf(title, sizeof title, "%s%s%s: %s", backend ? backend : "host", *level ? " " : "",
             level, test->name);
    for (char **word = words; *word; word++)
        if (**word == '-' ? strstr(title, *word + 1) != NULL : strstr(title, *word) == NULL)
            return;
    ctx = NULL;
    setenv("NDM_CPU_ISA", level, 1);
    ndm_status status = backend ? ndm_open(&ctx, backend) : NDM_OK;
    if (status == NDM_OK)
        run_with_check(test, title);
    else if (*level ? status == NDM_ERR_UNSUPPORTED : !getenv("NDM_REQUIRE_GPU"))
        printf("ok %d - %s # SKIP %s\n", ++count, title, ndm_last_error());
    else
        report(title, ndm_last_error());
    free_test_memory();
    ndm_close(ctx);
    fflush(stdout);
}

void run_once(const TTest *test) { run_on(test, NULL, ""); }
void run_on_gpu(const TTest *test) { run_on(test, "cuda", ""); }

void run_on_cpu(const TTest *test)
{
    run_on(test, "cpu", "portable");
    run_on(test, "cpu", "avx2");
}

void run_on_each_backend(const TTest *test)
{
    run_on_cpu(test);
    run_on_gpu(test);
}

int main(int argc, char **argv)
{
    bool large = argc > 1 && strcmp(argv[1], "--large") == 0;
    words = argv + 1 + large;
    if (large) {
        large_tests();
    } else {
        view_tests();
        context_tests();
        error_tests();
        overlap_tests();
        contract_tests();
        reduction_tests();
        free_order_tests();
        cast_tests();
        cpu_tests();
        topology_tests();
        cuda_tests();
        stream_tests();
        dlpack_tests();
        conformance_tests();
    }
    printf("1..%d\n", count);
    return failures || count == 0;
}
