/* The generated cases. `ndmove verify` runs the same ones. */
#include "tests/conformance/run.h"
#include "tests/unit/suite.h"

#include <inttypes.h>

/* A GPU's cases run on the CPU too, and the two must have given the same bytes after each. */
START_TEST(all_cases_match_the_oracle_and_reach_every_kernel)
{
    ndm_context *cpu = NULL;
    tally ours = {0}, cpus = {0};
    if (ctx_is_gpu())
        OK(ndm_open(&cpu, "cpu"));
    for (int64_t number = 0; number < case_cycle(); number++) {
        test_case c;
        ck_assert(case_generate(&c, DEFAULT_SEED, number));
        bool passed = case_run(ctx, &c, &ours) &&
                      (!cpu || (case_run(cpu, &c, &cpus) && cpus.digest == ours.digest));
        case_free(&c);
        ck_assert_msg(passed, "%s%s; replay with: ndmove verify --backend %s --case %" PRId64,
                      ours.failure, cpus.failure, ndm_context_backend(*cpus.failure ? cpu : ctx),
                      number);
    }
    ndm_close(cpu);
    ck_assert_pstr_eq(unused_kernel(ctx), NULL);
    ck_assert(ctx_is_gpu() ? ours.on_gpu > ours.cases * 9 / 10 : ours.on_gpu == 0);
}
END_TEST

void conformance_tests(void)
{
    run_on_each_backend(all_cases_match_the_oracle_and_reach_every_kernel);
}
