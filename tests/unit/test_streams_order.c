/* Every operation keeps stream order behind slow work, and does not wait for it. */
#include "tests/unit/stream_trial.h"
#include "tests/unit/test_streams.h"

#ifdef HAVE_CUDA

static void run_during_slow_work(placement where, bool on_same_stream)
{
    arena *a = open_arena();
    const ndm_view *ballast = new_ballast();
    for (trial_size size = 0; size < TRIAL_SIZES; size++) {
        trial *trials[SUBJECTS];
        stage_trials(trials, SUBJECTS, a, size, where);
        start_slow_work(ballast, on_same_stream ? streams[0] : cudaStreamLegacy);
        for (int k = 0; k < SUBJECTS; k++) {
            produce(trials[k], streams[0]);
            enqueue(trials[k]);
            ck_assert_msg(slow_work_goes_on(), "%s has waited", trials[k]->title);
        }
        OK(ndm_sync(ctx));
        CUDA(cudaEventSynchronize(slow_work_ended));
        for (int k = 0; k < SUBJECTS; k++)
            expect_what_the_cpu_gives(trials[k], NDM_OK);
    }
    close_arena(a);
}

/* Loading a kernel can wait for the device. Nothing here runs one before the calls do, so that
 * shows if this is the first test in its process. */
START_TEST(device_calls_return_behind_slow_work) { run_during_slow_work(ON_DEVICE, true); }
END_TEST

START_TEST(pinned_inputs_are_read_behind_slow_work) { run_during_slow_work(PINNED_INPUTS, true); }
END_TEST

START_TEST(pinned_outputs_are_written_behind_slow_work)
{
    run_during_slow_work(PINNED_OUTPUT, true);
}
END_TEST

START_TEST(calls_return_while_another_stream_is_busy) { run_during_slow_work(ON_DEVICE, false); }
END_TEST

/* Both streams are let go at once, so that calls which shared scratch would race for it. */
START_TEST(calls_on_two_streams_share_no_scratch)
{
    arena *a = open_arena();
    const ndm_view *ballast = new_ballast();
    for (trial_size size = LARGE; size < TRIAL_SIZES; size++) {
        trial *trials[MAX_TRIALS];
        stage_trials(trials, MAX_TRIALS, a, size, ON_DEVICE);
        start_slow_work(ballast, streams[0]);
        CUDA(cudaStreamWaitEvent(streams[1], slow_work_ended, 0));
        for (int k = 0; k < MAX_TRIALS; k++) {
            const trial *t = trials[k % 2 * SUBJECTS + k / 2];
            produce(t, streams[k % 2]);
            OK(ndm_set_stream(ctx, streams[k % 2]));
            enqueue(t);
            ck_assert_msg(slow_work_goes_on(), "%s has waited", t->title);
        }
        OK(ndm_sync(ctx));
        OK(ndm_set_stream(ctx, streams[0]));
        for (int k = 0; k < MAX_TRIALS; k++)
            expect_what_the_cpu_gives(trials[k], NDM_OK);
    }
    close_arena(a);
}
END_TEST

#endif

void stream_order_tests(void)
{
    WITH_CUDA(device_calls_return_behind_slow_work);
    WITH_CUDA(pinned_inputs_are_read_behind_slow_work);
    WITH_CUDA(pinned_outputs_are_written_behind_slow_work);
    WITH_CUDA(calls_return_while_another_stream_is_busy);
    WITH_CUDA(calls_on_two_streams_share_no_scratch);
}
