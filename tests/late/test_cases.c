/* The generated cases on the late backend, and that the backend is as strict as it says. */
#include "tests/late/device.h"
#include "tests/late/suite.h"
#include "tools/verify/run.h"

#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static void run_cases(uint64_t seed, int count, bool mostly_on_host)
{
    ndm_context *cpu = NULL;
    run_totals ours = {0}, cpus = {0};
    OK(ndm_open(&cpu, "cpu"));
    for (int number = 0; number < count; number++) {
        test_case c;
        ck_assert(case_generate(&c, seed, number));
        if (mostly_on_host)
            c.buffer[number % OPERANDS].on_host = true;
        bool passed =
            case_run(ctx, &c, &ours) && case_run(cpu, &c, &cpus) && cpus.digest == ours.digest;
        if (!passed)
            case_print(stderr, &c);
        case_free(&c);
        ck_assert_msg(passed, "case %d: %s%s", number, ours.failure, cpus.failure);
    }
    for (int number = 0; number < count / 20; number++)
        ck_assert_msg(inspection_run(ctx, seed, number, &ours), "inspection %d: %s", number,
                      ours.failure);
    release_totals(ctx, &ours);
    ndm_close(cpu);
    ck_assert_pstr_eq(unused_kernel(ctx), NULL);
    ck_assert_int_gt(ours.on_gpu, mostly_on_host ? count * 2 / 3 : count * 9 / 10);
}

START_TEST(cases_match_the_oracle_and_the_cpus_digest) { run_cases(DEFAULT_SEED, 1500, false); }
END_TEST

START_TEST(cases_with_more_operands_on_the_host_do_too) { run_cases(21, 1500, true); }
END_TEST

START_TEST(the_host_cannot_touch_the_devices_memory)
{
    const volatile char *memory = own_array(NULL, NDM_U8, SHAPE(1))->data;
    int status = 0;
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        signal(SIGSEGV, SIG_DFL);
        _exit(*memory != 0);
    }
    ck_assert(child > 0 && waitpid(child, &status, 0) == child);
    ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGSEGV);
}
END_TEST

static const char *verdict_on_a_cast_from(const char *src)
{
    late_step step = {
        .kind = STEP_COPY,
        .copy = {late_alloc_on(NULL, 4), src, {NDM_I32, NDM_F32}, .layout = {1, {{1}}}}};
    late_check(&step);
    return late_audit();
}

START_TEST(the_device_notices_what_a_gpu_would_not_survive)
{
    _Alignas(4) char host[8] = {0};
    ck_assert_pstr_eq(verdict_on_a_cast_from(host),
                      "the device was handed pageable or freed memory");
    OK(late_pin(host, sizeof host));
    ck_assert_pstr_eq(verdict_on_a_cast_from(host + 1),
                      "the device was to compute with misaligned elements");
    OK(late_pin(host, sizeof host));
    ck_assert_pstr_eq(verdict_on_a_cast_from(host), "device or pinned memory has leaked");
}
END_TEST

void case_tests(void)
{
    run_on_late(the_host_cannot_touch_the_devices_memory);
    run_on_late(the_device_notices_what_a_gpu_would_not_survive);
    run_on_late(cases_match_the_oracle_and_the_cpus_digest);
    run_on_late(cases_with_more_operands_on_the_host_do_too);
}
