/* Runs tests one by one, all in one process, and reports in TAP. */
#include "tests/unit/runner.h"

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

/* Gives what went wrong, or NULL. */
static const char *run_with_check(const TTest *test, const char *title)
{
    Suite *suite = suite_create("ndmove");
    TCase *only = tcase_create(title);
    tcase_add_test(only, test);
    suite_add_tcase(suite, only);
    SRunner *runner = srunner_create(suite);
    srunner_set_fork_status(runner, CK_NOFORK);
    srunner_run_all(runner, CK_SILENT);

    static char problem[4096];
    TestResult **failed = srunner_failures(runner);
    if (srunner_ntests_failed(runner))
        snprintf(problem, sizeof problem, "%s:%d: %s", tr_lfile(failed[0]), tr_lno(failed[0]),
                 tr_msg(failed[0]));
    const char *outcome = !srunner_ntests_run(runner)     ? "the test did not run"
                          : srunner_ntests_failed(runner) ? problem
                                                          : NULL;
    free(failed);
    srunner_free(runner);
    return outcome;
}

static bool is_wanted(const char *title)
{
    for (char **word = words; *word; word++)
        if (**word == '-' ? strstr(title, *word + 1) != NULL : strstr(title, *word) == NULL)
            return false;
    return true;
}

void run_on(const TTest *test, const char *backend, const char *level, const char *(*audit)(void))
{
    char title[128];
    snprintf(title, sizeof title, "%s%s%s: %s", backend ? backend : "host", *level ? " " : "",
             level, test->name);
    if (!is_wanted(title))
        return;
    ctx = NULL;
    setenv("NDM_CPU_ISA", level, 1);
    ndm_status status = backend ? ndm_open(&ctx, backend) : NDM_OK;
    const char *problem = status == NDM_OK ? run_with_check(test, title) : ndm_last_error();
    free_test_memory();
    ndm_close(ctx);
    const char *afterwards = audit ? audit() : NULL;
    if (status != NDM_OK && (*level ? status == NDM_ERR_UNSUPPORTED : !getenv("NDM_REQUIRE_GPU")))
        printf("ok %d - %s # SKIP %s\n", ++count, title, problem);
    else
        report(title, problem ? problem : afterwards);
    fflush(stdout);
}

int run_tests(void (*all_tests)(void), char **wanted_words)
{
    words = wanted_words;
    all_tests();
    printf("1..%d\n", count);
    return failures || count == 0;
}
