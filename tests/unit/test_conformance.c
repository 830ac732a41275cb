/* The generated cases. `ndmove verify` runs the same ones. */
#include "tests/unit/suite.h"
#include "tools/verify/run.h"

#include <inttypes.h>

/* A GPU's cases run on the CPU too, and the two must have given the same bytes after each. */
START_TEST(all_cases_match_the_oracle_and_reach_every_kernel)
{
    ndm_context *cpu = NULL;
    run_totals ours = {0}, cpus = {0};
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
    release_totals(ctx, &ours);
    ndm_close(cpu);
    ck_assert_pstr_eq(unused_kernel(ctx), NULL);
    ck_assert(ctx_is_gpu() ? ours.on_gpu > ours.cases * 9 / 10 : ours.on_gpu == 0);
}
END_TEST

/* Element 0 of a complex vector takes two updates, and element 1 takes none. */
static bool accepts(uint32_t flags, const float *result)
{
    float before[] = {7, 7, 8, 8}, updates[] = {1, 2, 3, 4}, ordered[] = {3, 4, 8, 8};
    uint8_t index[] = {0, 0};
    test_case c = {.call = {.kind = OP_SCATTER, .options.flags = flags},
                   .buffer = {{(uint8_t *)before, sizeof before, .expected = (uint8_t *)ordered},
                              {(uint8_t *)updates, sizeof updates},
                              {index, sizeof index}},
                   .buffer_of = {DST, SRC, INDEX}};
    for (int k = 0; k < OPERANDS; k++)
        c.call.view[k] = *host_array(c.buffer[k].bytes, k == INDEX ? NDM_U8 : NDM_C64, SHAPE(2));
    return case_accepts(&c, (const uint8_t *)result, &(run_totals){0});
}

START_TEST(any_order_admits_one_whole_update_and_nothing_else)
{
    ck_assert(accepts(0, (float[]){3, 4, 8, 8}));
    ck_assert(!accepts(0, (float[]){1, 2, 8, 8}));
    ck_assert(accepts(NDM_ANY_ORDER, (float[]){3, 4, 8, 8}));
    ck_assert(accepts(NDM_ANY_ORDER, (float[]){1, 2, 8, 8}));
    ck_assert_msg(!accepts(NDM_ANY_ORDER, (float[]){1, 4, 8, 8}), "a torn element passes");
    ck_assert_msg(!accepts(NDM_ANY_ORDER, (float[]){7, 7, 8, 8}), "the old value passes");
    ck_assert_msg(!accepts(NDM_ANY_ORDER, (float[]){3, 4, 1, 2}), "a stray write passes");
}
END_TEST

void conformance_tests(void)
{
    run_once(any_order_admits_one_whole_update_and_nothing_else);
    run_on_each_backend(all_cases_match_the_oracle_and_reach_every_kernel);
}
