/* The generated cases. `ndmove verify` runs the same ones. */
#include "kernels/cuda/common/kernel_list.h"
#include "tests/unit/suite.h"
#include "tools/verify/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
    for (int64_t number = 0; number < INSPECTIONS; number++)
        ck_assert_msg(inspection_run(ctx, DEFAULT_SEED, number, &ours),
                      "inspection %" PRId64 ": %s", number, ours.failure);
    release_totals(ctx, &ours);
    ndm_close(cpu);
    ck_assert_pstr_eq(unused_kernel(ctx), NULL);
    ck_assert(ctx_is_gpu() ? ours.on_gpu > ours.cases * 9 / 10 : ours.on_gpu == 0);
}
END_TEST

static ndm_status open_without(ndm_context **opened, const char *backend, const char *routes)
{
    setenv("NDM_ROUTES_OFF", routes, 1);
    ndm_status status = ndm_open(opened, backend);
    unsetenv("NDM_ROUTES_OFF");
    return status;
}

/* The context that lacks one kernel; NULL if no other route can do that kernel's work. */
typedef struct detour {
    ndm_context *ctx;
    run_totals totals;
    uint64_t uses; /* of the kernel, by the context that has it */
} detour;

/* Turning a kernel off changes only the cases that would use it, so only those run again. */
START_TEST(all_cases_match_the_oracle_with_each_route_off)
{
    int32_t kernels = 0;
    while (strncmp(ndm_kernel_name(ctx, kernels), "cuda.", strlen("cuda.")) ==
           0) /* the host's follow */
        kernels++;
    detour *detours = scratch(kernels * (int64_t)sizeof *detours);
    for (int32_t k = 0; k < kernels; k++)
        open_without(&detours[k].ctx, "cuda", ndm_kernel_name(ctx, k));
#define IS_OPTIONAL(constant, name, launcher, is_optional) is_optional,
    static const bool listed[] = {NDMI_CUDA_KERNEL_LIST(IS_OPTIONAL)};
    for (int k = 0; k < LENGTH(listed); k++)
        ck_assert((detours[k].ctx != NULL) == listed[k]);

    run_totals totals = {0};
    for (int64_t number = 0; number < case_cycle(); number++) {
        test_case c;
        ck_assert(case_generate(&c, DEFAULT_SEED, number) && case_run(ctx, &c, &totals));
        for (int32_t k = 0; k < kernels; k++) {
            detour *d = &detours[k];
            if (d->ctx && ndm_kernel_uses(ctx, k) > d->uses)
                ck_assert_msg(case_run(d->ctx, &c, &d->totals),
                              "%s; replay with: NDM_ROUTES_OFF=%s ndmove verify --case %" PRId64,
                              d->totals.failure, ndm_kernel_name(ctx, k), number);
            d->uses = ndm_kernel_uses(ctx, k);
        }
        case_free(&c);
    }
    release_totals(ctx, &totals);
    for (int32_t k = 0; k < kernels; k++) {
        if (detours[k].ctx)
            ck_assert(detours[k].totals.cases > 0 && ndm_kernel_uses(detours[k].ctx, k) == 0);
        ndm_close(detours[k].ctx);
    }
}
END_TEST

/* Packing a column-major table shows as a permuting copy. */
static bool packs_a_select(const char *routes_off)
{
    enum { ROWS = 4096, COLUMNS = 512 };
    ndm_context *cpu = NULL;
    ndm_view table;
    OK(open_without(&cpu, "cpu", routes_off));
    OK(ndm_view_permute(
        &table, host_array(scratch(sizeof(float[COLUMNS][ROWS])), NDM_F32, SHAPE(COLUMNS, ROWS)),
        (int32_t[]){1, 0}));
    OK(ndm_index_select(
        cpu, host_array(scratch(sizeof(float[ROWS][COLUMNS])), NDM_F32, SHAPE(ROWS, COLUMNS)),
        &table, 0, host_array(scratch(sizeof(int32_t[ROWS])), NDM_I32, SHAPE(ROWS)), NULL));
    bool packed = kernel_uses(cpu, "cpu.tiles") + kernel_uses(cpu, "cpu.bands") > 0;
    ndm_close(cpu);
    return packed;
}

START_TEST(only_optional_routes_can_be_turned_off)
{
    ndm_context *opened = NULL;
    ck_assert(packs_a_select("") && !packs_a_select(" packing, packing"));
    FAILS(open_without(&opened, "cpu", "packing,pack"), NDM_ERR_ARGUMENT, "\"pack\"");
    FAILS(open_without(&opened, "cpu", "cuda.sort"), NDM_ERR_ARGUMENT, "\"cuda.sort\"");
    ck_assert_ptr_null(opened);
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
    run_once(only_optional_routes_can_be_turned_off);
    run_on_gpu(all_cases_match_the_oracle_with_each_route_off);
}
