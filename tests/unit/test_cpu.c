/* The CPU backend gives the oracle's bits however it is set up, and wherever it is called from. */
#include "backends/cpu/cpu.h"
#include "tests/unit/suite.h"
#include "tools/verify/oracle/random.h"
#include "tools/verify/run.h"

#include <inttypes.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static ndm_context *open_cpu(const char *cache, int32_t threads)
{
    ndm_context *opened = NULL;
    setenv("NDM_CPU_CACHE", cache, 1);
    OK(ndm_open(&opened, "cpu"));
    unsetenv("NDM_CPU_CACHE");
    OK(ndm_set_threads(opened, threads));
    return opened;
}

/* The step is a prime, so that few cases still meet every kind and many dtypes. */
static void expect_in_every_setting(uint64_t seed, int64_t cases, int64_t step, int scale)
{
    ndm_context *settings[] = {open_cpu("", 1), open_cpu("0", 1), open_cpu("0", 3),
                               open_cpu("1000000000", 16)};
    for (int64_t number = 0; number < cases * step; number += step) {
        test_case c;
        ck_assert(case_generate_scaled(&c, seed, number, scale));
        for (int k = 0; k < LENGTH(settings); k++) {
            run_totals t = {0};
            ck_assert_msg(case_run(settings[k], &c, &t), "case %" PRId64 ", setting %d: %s", number,
                          k, t.failure);
        }
        case_free(&c);
    }
    for (int k = 0; k < LENGTH(settings); k++)
        ndm_close(settings[k]);
}

START_TEST(threads_and_cache_size_change_no_bit) { expect_in_every_setting(11, 1400, 5, 1); }
END_TEST

START_TEST(cases_of_many_tiles_match_the_oracle) { expect_in_every_setting(12, 168, 41, 16); }
END_TEST

/* Mostly long enough for bands: whole cache lines, or ragged, or a little over a strip. */
static int64_t draw_long_side(rng *r)
{
    return rng_one_in(r, 3)   ? 32 * rng_between(r, 4, 20)
           : rng_one_in(r, 4) ? rng_between(r, 1025, 1060)
                              : rng_between(r, 128, 700);
}

/* The destination lies in a larger buffer, whose other bytes must stay as they are. */
static void check_permutation(rng *r, ndm_context *used, int32_t dtype)
{
    int64_t width = bytes_of(dtype), shape[] = {rng_between(r, 1, 3), 0, 0}, count = shape[0];
    int32_t order[] = {0, 2, 1};
    for (int k = 1; k < LENGTH(shape); k++)
        count *= shape[k] = draw_long_side(r);
    if (rng_one_in(r, 2)) { /* the short axis continues a run instead */
        order[0] = 2;
        order[1] = rng_below(r, 2);
        order[2] = 1 - order[1];
    }
    int64_t bytes = count * width, room = bytes + (int64_t)3 * NDMI_CACHE_LINE;
    uint8_t *data = scratch(bytes), *got = scratch(room), *expected = scratch(room);
    for (int64_t k = 0; k < bytes; k++)
        data[k] = (uint8_t)rng_bits(r);
    op_call call = {OP_COPY};
    ndm_view *src = &call.view[SRC], *dst = &call.view[DST];
    OK(ndm_view_wrap(src, data, dtype, 3, shape, NDM_ROW_MAJOR));
    if (rng_one_in(r, 4))
        *src = *sliced(src, 1, shape[1] - 1, 0, -1);
    OK(ndm_view_permute(src, src, order));
    int64_t start = (int64_t)((0 - (uintptr_t)got) % NDMI_CACHE_LINE) +
                    (rng_one_in(r, 2) ? width * rng_below(r, 8) : 0);
    OK(ndm_view_wrap(dst, expected + start, dtype, 3, src->shape, NDM_ROW_MAJOR));
    OK(oracle_run(&call).status);
    dst->data = got + start;
    OK(op_invoke(used, &call));
    ck_assert(memcmp(got, expected, (size_t)room) == 0);
    free_test_memory();
}

START_TEST(permutations_in_bands_match_the_oracle_at_any_alignment)
{
    enum { CASES = 48 };
    static const int32_t dtypes[] = {NDM_BF16, NDM_F32, NDM_F64};
    rng r = rng_stream(14, 0);
    ndm_context *used = open_cpu("0", 1);
    for (int number = 0; number < CASES; number++) {
        OK(ndm_set_threads(used, 1 + number % 4 * 2));
        check_permutation(&r, used, dtypes[number % LENGTH(dtypes)]);
    }
#ifdef __x86_64__
    ck_assert_uint_gt(kernel_uses(used, "cpu.bands"), CASES / 3);
#endif
    ndm_close(used);
}
END_TEST

/* Without Check's assertions, which only the test's own thread and process may make. */
static bool passes_large_cases(ndm_context *used)
{
    run_totals t = {0};
    bool passed = ndm_set_threads(used, 4) == NDM_OK;
    for (int64_t number = 0; passed && number < 24; number++) {
        test_case c;
        passed = case_generate_scaled(&c, 13, number, 8) && case_run(used, &c, &t);
        case_free(&c);
    }
    return passed;
}

static bool a_new_context_passes(void)
{
    ndm_context *own = NULL;
    bool passed = ndm_open(&own, "cpu") == NDM_OK && passes_large_cases(own);
    ndm_close(own);
    return passed;
}

START_TEST(a_call_inside_a_parallel_region_works)
{
    int passes = 0, team = 0;
#pragma omp parallel num_threads(3) reduction(+ : passes, team)
    {
        passes += a_new_context_passes();
        team++;
    }
    ck_assert_int_eq(passes, team);
}
END_TEST

START_TEST(a_forked_child_works)
{
    int status = 0;
    ck_assert(passes_large_cases(ctx));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        _exit(!passes_large_cases(ctx) || !a_new_context_passes() || ndm_context_threads(ctx) != 1);
    }
    ck_assert(child > 0 && waitpid(child, &status, 0) == child);
    ck_assert_int_eq(status, 0);
}
END_TEST

START_TEST(each_context_has_its_own_threads)
{
    int32_t usual = ndm_context_threads(ctx);
    ndm_context *other = open_cpu("", usual + 1);
    ck_assert_int_eq(ndm_context_threads(other), usual + 1);
    ck_assert_int_eq(ndm_context_threads(ctx), usual);
    FAILS(ndm_set_threads(other, -1), NDM_ERR_ARGUMENT, "threads is -1");
    FAILS(ndm_set_threads(other, NDM_MAX_THREADS + 1), NDM_ERR_ARGUMENT, "threads is 1025");
    FAILS(ndm_set_threads(NULL, 1), NDM_ERR_ARGUMENT, "ctx is NULL");
    ck_assert_int_eq(ndm_context_threads(other), usual + 1);
    OK(ndm_set_threads(other, 0));
    ck_assert_int_eq(ndm_context_threads(other), usual);
    ndm_close(other);
}
END_TEST

static void *copy_and_compare_masks(void *kept)
{
    cpu_set_t before, after;
    memset(&before, 0xFF, sizeof before);
    sched_setaffinity(0, sizeof before, &before);
    sched_getaffinity(0, sizeof before, &before);
    ndm_view *array = host_array(scratch(4 << 20), NDM_U8, SHAPE(4 << 20));
    ndm_status status = ndm_fill(ctx, array, host_array("x", NDM_U8, 0, NULL), NULL);
    sched_getaffinity(0, sizeof after, &after);
    *(bool *)kept = status == NDM_OK && CPU_EQUAL(&before, &after);
    return NULL;
}

/* cli.sh runs this again with OMP_PROC_BIND set. */
START_TEST(a_thread_keeps_its_affinity)
{
    pthread_t thread;
    bool kept = false;
    OK(ndm_set_threads(ctx, 2));
    ck_assert_int_eq(pthread_create(&thread, NULL, copy_and_compare_masks, &kept), 0);
    pthread_join(thread, NULL);
    ck_assert(kept);
}
END_TEST

START_TEST(omp_num_threads_counts_when_set_after_loading)
{
    char saved[64] = "";
    snprintf(saved, sizeof saved, "%s", getenv("OMP_NUM_THREADS") ? getenv("OMP_NUM_THREADS") : "");
    setenv("OMP_NUM_THREADS", "37,2", 1);
    int32_t threads = ndm_context_threads(ctx);
    if (*saved)
        setenv("OMP_NUM_THREADS", saved, 1);
    else
        unsetenv("OMP_NUM_THREADS");
    ck_assert_int_eq(threads, 37);
}
END_TEST

START_TEST(omp_set_num_threads_is_honoured)
{
    int saved = omp_get_max_threads();
    int32_t usual = ndm_context_threads(ctx);
    omp_set_num_threads(1);
    int32_t lowered = ndm_context_threads(ctx);
    OK(ndm_set_threads(ctx, 5));
    int32_t own = ndm_context_threads(ctx);
    OK(ndm_set_threads(ctx, 0));
    omp_set_num_threads(saved);
    ck_assert(lowered == 1 && own == 5 && ndm_context_threads(ctx) == usual);
}
END_TEST

static void *count_and_allocate(void *loans, size_t bytes, void *stream)
{
    (void)stream;
    ((int *)loans)[0]++;
    return aligned_alloc(256, (bytes + 255) / 256 * 256);
}

static void count_and_free(void *loans, void *memory, size_t bytes, void *stream)
{
    (void)bytes, (void)stream;
    ((int *)loans)[1]++;
    free(memory);
}

START_TEST(sums_and_transposes_take_their_scratch_from_the_allocator)
{
    enum { SIDE = 512 };
    int *loans = scratch(2 * sizeof *loans);
    ndm_view *zeros = host_array(scratch(sizeof(int32_t[SIDE][SIDE])), NDM_I32, SHAPE(SIDE, SIDE));
    ndm_view *bins = own_array((int32_t[]){0, 0}, NDM_I32, SHAPE(2)), transposed;
    OK(ndm_set_threads(ctx, 2));
    OK(ndm_set_allocator(ctx, &(ndm_allocator){count_and_allocate, count_and_free, loans}));
    OK(ndm_index_add(ctx, bins, host_array(&(int32_t){1}, NDM_I32, 0, NULL), 0, zeros, NULL));
    HOLDS(bins, ((int32_t[]){SIDE * SIDE, 0}));
    ck_assert(loans[0] == 1 && loans[1] == 1);
    OK(ndm_view_permute(&transposed, zeros, (int32_t[]){1, 0}));
    OK(ndm_copy(ctx, own_array(NULL, NDM_I32, SHAPE(SIDE, SIDE)), &transposed, NULL));
    ck_assert(loans[0] == 2 && loans[1] == 2);
}
END_TEST

/* On a thread of its own, whose account is fresh. */
static void *keep_account(void *pauses)
{
    const int64_t MS = 1000000;
    bool *paused = pauses;
    ndmi_cpu_note_team_time(ndmi_cpu_now_ns() - 500 * MS, 2000 * MS);
    paused[0] = ndmi_cpu_teams_are_paused();
    ndmi_cpu_note_team_time(ndmi_cpu_now_ns() - 500 * MS, MS);
    paused[1] = ndmi_cpu_teams_are_paused();
    usleep(400000);
    paused[2] = ndmi_cpu_teams_are_paused();
    return NULL;
}

START_TEST(teams_pause_for_a_while_once_they_lose_time)
{
    pthread_t thread;
    bool paused[3];
    ck_assert_int_eq(pthread_create(&thread, NULL, keep_account, paused), 0);
    pthread_join(thread, NULL);
    ck_assert(!paused[0] && paused[1] && !paused[2]);
}
END_TEST

/* The source has just the bytes that its view spans, so that a sanitizer sees any other read. */
static void expect_pixels(int64_t pixels, int64_t channels, int64_t pixel_step,
                          int64_t channel_step)
{
    int64_t reach[] = {(pixels - 1) * pixel_step, (channels - 1) * channel_step};
    int64_t span = llabs(reach[0]) + llabs(reach[1]) + 1;
    uint8_t *bytes = calloc((size_t)span, 1), *want = scratch(pixels * channels + 16);
    ck_assert_ptr_nonnull(bytes);
    const uint8_t *first = bytes + (reach[0] < 0 ? -reach[0] : 0) + (reach[1] < 0 ? -reach[1] : 0);
    for (int64_t k = 0; k < span; k++)
        bytes[k] = (uint8_t)(k % 251 + 1);
    for (int64_t k = 0; k < pixels * channels; k++)
        want[k] = first[k / channels * pixel_step + k % channels * channel_step];
    ndm_view *src = host_array(first, NDM_U8, SHAPE(pixels, channels));
    src->strides[0] = pixel_step;
    src->strides[1] = channel_step;
    void *got = scratch(pixels * channels + 16);
    OK(ndm_copy(ctx, host_array(got, NDM_U8, SHAPE(pixels, channels)), src, NULL));
    free(bytes);
    HOLDS(host_array(got, NDM_U8, SHAPE(pixels * channels + 16)), want);
    free_test_memory();
}

START_TEST(pixels_can_be_mirrored_reordered_repeated_and_thinned)
{
    for (int64_t channels = 1; channels <= 9; channels++)
        for (int64_t pixel_step = -16; pixel_step <= 16; pixel_step++)
            for (int64_t channel_step = -2; channel_step <= 2; channel_step++)
                for (int64_t pixels = 128; pixels < 144; pixels += 3)
                    expect_pixels(pixels, channels, pixel_step, channel_step);
}
END_TEST

void cpu_tests(void)
{
    run_once(teams_pause_for_a_while_once_they_lose_time);
    run_on_cpu(pixels_can_be_mirrored_reordered_repeated_and_thinned);
    run_on_cpu(omp_set_num_threads_is_honoured);
    run_on_cpu(sums_and_transposes_take_their_scratch_from_the_allocator);
    run_on_cpu(a_thread_keeps_its_affinity);
    run_on_cpu(omp_num_threads_counts_when_set_after_loading);
    run_on_cpu(threads_and_cache_size_change_no_bit);
    run_on_cpu(cases_of_many_tiles_match_the_oracle);
    run_on_cpu(permutations_in_bands_match_the_oracle_at_any_alignment);
    run_on_cpu(a_call_inside_a_parallel_region_works);
    run_on_cpu(a_forked_child_works);
    run_on_cpu(each_context_has_its_own_threads);
}
