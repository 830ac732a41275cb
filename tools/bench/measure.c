/* Timing. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

double bench_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double bench_median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

bool bench_time(bench_rig *rig, bench_step *step, const void *argument, double *us)
{
    /* Two batches warm up and find how many calls hide the cost of the one wait. */
    enum { WARM_UP = 2, BATCHES = 5, BATCH_US = 6000, BUSY_BATCH_US = 300000 };
    double times[WARM_UP + BATCHES];
    int calls = 1;
    for (int batch = 0; batch < WARM_UP + BATCHES; batch++) {
        double start = bench_now_us();
        for (int call = 0; call < calls; call++)
            if (!step(rig, argument))
                return false;
        if (!bench_ok(rig, ndm_sync(rig->ctx)))
            return false;
        times[batch] = (bench_now_us() - start) / calls;
        if (batch < WARM_UP)
            calls = (int)((rig->busy ? BUSY_BATCH_US : BATCH_US) / (times[batch] + 0.1)) + 1;
    }
    *us = bench_median(times + WARM_UP, BATCHES);
    return true;
}

bool bench_time_case(bench_rig *rig, const bench_case *c, bench_step *step, const void *argument,
                     double *us)
{
    if (c->replayed && rig->on_gpu)
        return bench_time_replayed(rig, step, argument, us);
    return (c->busy ? bench_time_when_busy : bench_time)(rig, step, argument, us);
}

bool bench_call(bench_rig *rig, const void *call)
{
    return bench_ok(rig, op_invoke(rig->ctx, call));
}

bool bench_first_step(bench_rig *rig, bench_step *step, const void *argument, const char **kernel)
{
    enum { MAX_KERNELS = 128 };
    uint64_t before[MAX_KERNELS];
    for (int k = 0; k < MAX_KERNELS; k++)
        before[k] = ndm_kernel_uses(rig->ctx, k);
    if (!step(rig, argument) || !bench_ok(rig, ndm_sync(rig->ctx)))
        return false;
    *kernel = "";
    for (int k = MAX_KERNELS - 1; k >= 0; k--)
        if (ndm_kernel_uses(rig->ctx, k) > before[k])
            *kernel = ndm_kernel_name(rig->ctx, k);
    return true;
}

static bench_floor floor_of(const bench_case *c, bool on_gpu)
{
    if (c->host != NO_HOST)
        return c->view_of == SRC ? FLOOR_UPLOAD : FLOOR_DOWNLOAD;
    if (c->launch_bound && on_gpu)
        return FLOOR_LAUNCH;
    return c->op == OP_FILL ? FLOOR_FILL : FLOOR_COPY;
}

static bool order_changes_bits(const bench_case *c)
{
    return c->any_order && op_adds(c->op) && facts_of(c->to)->class == CLASS_FLOAT;
}

/* Sums of 1, -1 and 0 are exact in any order, as long as neither sign alone passes the last whole
 * number before the dtype's first gap. Zeros hold the hottest target to about a quarter of that. */
static bool check_on_whole_numbers(bench_rig *rig, const bench_case *c, bench_setup *setup,
                                   const char **kernel)
{
    bench_draw line = bench_draw_of_line(c, &setup->call);
    double exact_up_to = ldexp(2, facts_of(c->to)->mantissa_bits);
    int64_t rarity = (int64_t)ceil(2 * bench_hottest_updates(&line) / exact_up_to);
    int64_t bytes = setup->bytes[setup->bytes[SRC] > setup->bytes[DST] ? SRC : DST];
    return bench_use_whole_numbers(rig, c->to, rarity, bytes) && bench_prepare(rig, c, setup) &&
           bench_first_step(rig, bench_call, &setup->call, kernel) && bench_check(rig, c, setup) &&
           bench_use_random(rig, bytes) && bench_prepare(rig, c, setup);
}

static bench_step *step_of(const bench_case *c)
{
    return c->form == SERIAL_LOOP ? bench_serial_loop : bench_call;
}

static bool check(bench_rig *rig, const bench_case *c, bench_setup *setup, const char **kernel)
{
    if (order_changes_bits(c))
        return check_on_whole_numbers(rig, c, setup, kernel);
    return bench_first_step(rig, step_of(c), &setup->call, kernel) && bench_check(rig, c, setup);
}

static bool check_and_time(bench_rig *rig, const bench_case *c, bench_setup *setup,
                           bench_result *result)
{
    if (c->op == OP_MOVE)
        return bench_measure_move(rig, c, result);
    if (c->scaling.scales)
        return bench_measure_scaled(rig, c, result);
    if (!bench_prepare(rig, c, setup))
        return false;
    if (c->form == HALO_CALLS || c->form == HALO_BATCH)
        return bench_measure_halos(rig, c, setup, result);
    result->bytes = bench_floor_bytes(c, &setup->call);
    if (c->form >= DIGESTED)
        return bench_measure_inspection(rig, c, setup, result);
    if (c->form == WINDOWED)
        return bench_measure_window(rig, c, setup, result);
    return check(rig, c, setup, &result->kernel) &&
           bench_time_case(rig, c, step_of(c), &setup->call, &result->us);
}

bool bench_measure(bench_rig *rig, const bench_case *c, bench_result *result)
{
    bench_setup setup;
    bench_floor floor = floor_of(c, rig->on_gpu);
    if (c->host != NO_HOST && !rig->on_gpu)
        return BENCH_FAIL(rig, "this case needs a GPU");
    if (c->form == SERIAL_LOOP && rig->on_gpu)
        return BENCH_FAIL(rig, "this case needs --backend cpu");
    if (!bench_floor_us(rig, floor, &result->floor_us) ||
        !bench_ok(rig, ndm_set_threads(rig->ctx, c->one_thread)) ||
        !check_and_time(rig, c, &setup, result) || !bench_ok(rig, ndm_set_threads(rig->ctx, 0)))
        return false;
    if (floor != FLOOR_LAUNCH)
        result->floor_us *= (double)result->bytes;
    return true;
}
