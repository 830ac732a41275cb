#include "tests/unit/suite.h"
#include "tools/verify/generator/kinds.h"
#include "tools/verify/run.h"

#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

static void expect_opens(const char *spec, const char *backend)
{
    ndm_context *opened = NULL;
    OK(ndm_open(&opened, spec));
    ck_assert_str_eq(ndm_context_backend(opened), backend);
    ndm_close(opened);
}

START_TEST(backend_strings)
{
    ndm_context *opened = NULL;
    bool has_gpu = ndm_open(&opened, "cuda") == NDM_OK;
    ndm_close(opened);
    if (!has_gpu)
        FAILS(ndm_open(&opened, "cuda"), NDM_ERR_DEVICE, "");
    expect_opens("auto", has_gpu ? "cuda" : "cpu");
    expect_opens("cpu", "cpu");
    FAILS(ndm_open(&opened, "cuda:999"), NDM_ERR_DEVICE, "");
    ck_assert_ptr_null(opened);
    static const char *const malformed[] = {
        "",       "gpu",      "cud",        "cuda:", "cuda:-1", "cuda:1x", "cuda:99999999999",
        "auto:0", "cpu:near", "cuda:nearby"};
    for (int k = 0; k < LENGTH(malformed); k++)
        FAILS(ndm_open(&opened, malformed[k]), NDM_ERR_ARGUMENT, malformed[k]);
    FAILS(ndm_open(NULL, "cpu"), NDM_ERR_ARGUMENT, "ctx is NULL");

    setenv("NDM_BACKEND", "nonsense", 1);
    FAILS(ndm_open(&opened, NULL), NDM_ERR_ARGUMENT, "nonsense");
    setenv("NDM_BACKEND", "cpu", 1);
    expect_opens(NULL, "cpu");
    unsetenv("NDM_BACKEND");
    expect_opens(NULL, has_gpu ? "cuda" : "cpu");
    ck_assert_ptr_nonnull(strstr(ndm_last_error(), "nonsense")); /* still the latest failure */
}
END_TEST

START_TEST(alloc_gives_dense_own_memory)
{
    ndm_view view;
    OK(ndm_alloc(ctx, &view, NDM_F16, SHAPE(3, 5)));
    ck_assert(view.memory == (ctx_is_gpu() ? NDM_CUDA : NDM_HOST) && view.strides[0] == 5 &&
              view.strides[1] == 1);
    ndm_free(ctx, &view);
    ck_assert_ptr_null(view.data);
    ndm_free(ctx, &view);
    OK(ndm_alloc(ctx, &view, NDM_F16, SHAPE(3, 0)));
    ck_assert_int_eq(ndm_view_count(&view), 0);
}
END_TEST

static ndm_status select_one(int64_t position, uint32_t flags, bool on_host)
{
    ndm_view *(*make)(const void *, int32_t, int32_t, const int64_t *) =
        on_host ? host_array : own_array;
    return ndm_index_select(ctx, make(scratch(4), NDM_F32, SHAPE(1)),
                            make(scratch(40), NDM_F32, SHAPE(10)), 0,
                            make(&position, NDM_I64, SHAPE(1)), &(ndm_options){.flags = flags});
}

START_TEST(only_sync_reports_the_earliest_deferred_error)
{
    for (int host_first = 0; host_first < 2; host_first++) {
        OK(select_one(11, NDM_ASYNC, host_first));
        OK(select_one(12, NDM_ASYNC, !host_first));
        OK(select_one(13, NDM_ASYNC, false));
        OK(select_one(1, 0, false));
        FAILS(select_one(14, 0, false), NDM_ERR_INDEX, "value 14");
        FAILS(select_one(15, 0, true), NDM_ERR_INDEX, "value 15");
        FAILS(ndm_sync(ctx), NDM_ERR_INDEX, "ndm_index_select: index has value 11");
        OK(ndm_sync(ctx));
    }
}
END_TEST

static void disturb_floating_point_mode(bool disturbed)
{
    fesetround(disturbed ? FE_UPWARD : FE_TONEAREST);
#ifdef __x86_64__
    enum { FLUSH_BOTH_WAYS = 0x8040 };
    _mm_setcsr(disturbed ? _mm_getcsr() | FLUSH_BOTH_WAYS
                         : _mm_getcsr() & ~(unsigned)FLUSH_BOTH_WAYS);
#endif
}

/* OpenMP's threads too, which the library shares with its caller. */
static void disturb_all_threads(bool disturbed)
{
#pragma omp parallel
    disturb_floating_point_mode(disturbed);
    disturb_floating_point_mode(disturbed); /* Clang's runtime has put this thread's mode back */
}

START_TEST(floating_point_mode_neither_matters_nor_changes)
{
    run_totals t = {0};
    for (int64_t number = 0; number < 3000; number++) {
        test_case c;
        if (number >= 300 && !op_is_scaled(kind_of_case(number)->op)) /* these compute the most */
            continue;
        ck_assert(case_generate(&c, 3, number));
        disturb_all_threads(true);
        bool passed = case_run(ctx, &c, &t);
        volatile float one = 1, tiny = 0x1p-60F, sum = one + tiny;
        disturb_all_threads(false);
        case_free(&c);
        ck_assert_msg(passed, "case %d: %s", (int)number, t.failure);
        ck_assert(sum > 1);
    }
}
END_TEST

static void *run_cases_alone(void *result)
{
    run_totals *t = result;
    ndm_context *own = NULL;
    bool going = ndm_open(&own, ndm_context_backend(ctx)) == NDM_OK;
    for (int64_t number = 0; going && number < 100; number++) {
        test_case c;
        going = case_generate(&c, 5, number) && case_run(own, &c, t);
        case_free(&c);
    }
    ndm_close(own);
    return NULL;
}

START_TEST(contexts_work_side_by_side)
{
    pthread_t threads[3];
    run_totals totals[3] = {0};
    for (int k = 0; k < 3; k++)
        ck_assert_int_eq(pthread_create(&threads[k], NULL, run_cases_alone, &totals[k]), 0);
    for (int k = 0; k < 3; k++)
        pthread_join(threads[k], NULL);
    for (int k = 0; k < 3; k++)
        ck_assert_msg(totals[k].cases == 100 && totals[k].digest == totals[0].digest, "%s",
                      totals[k].failure);
}
END_TEST

void context_tests(void)
{
    run_once(backend_strings);
    run_on_each_backend(alloc_gives_dense_own_memory);
    run_on_each_backend(only_sync_reports_the_earliest_deferred_error);
    run_on_each_backend(floating_point_mode_neither_matters_nor_changes);
    run_on_each_backend(contexts_work_side_by_side);
}
