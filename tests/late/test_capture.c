/* Capture and replay. The audit fails a test in which a wait would have spoiled a capture. */
#include "tests/late/suite.h"

static const int32_t counting[] = {1, 2, 3, 4, 5, 6};

START_TEST(every_operation_does_its_work_in_the_replay)
{
    for (int number = 0; number < 600; number++) {
        staged_case s;
        stage_case(&s, 23, number, true);
        s.call.options.flags |= NDM_ASYNC;
        late_begin_capture(NULL);
        ndm_status status = op_invoke(ctx, &s.call);
        late_end_capture();
        bool is_empty_batch = op_operand_count(&s.call) == 0;
        ck_assert_msg(status == (s.on_device || is_empty_batch ? NDM_OK : NDM_ERR_UNSUPPORTED),
                      "case %d of %s gave status %d", number, op_name(s.call.kind), status);
        ck_assert_msg(is_untouched(&s), "case %d wrote during the capture", number);
        late_replay(NULL);
        ck_assert_int_eq(ndm_sync(ctx), s.on_device ? s.c.verdict.status : NDM_OK);
        ck_assert_msg(!s.on_device || is_as_expected(&s), "case %d gave wrong bytes", number);
        unstage_case(&s);
    }
}
END_TEST

/* The window moves within one array, so the graph has scratch of its own. */
START_TEST(each_replay_reads_the_start_afresh_and_fails_alone)
{
    ndm_view *array = own_array(counting, NDM_I32, SHAPE(6));
    ndm_view *start = pinned_array(NULL, NDM_I32, SHAPE(1));
    late_begin_capture(NULL);
    OK(ndm_copy_window(ctx, array, start, array, NULL, (int64_t[]){3}, ASYNC));
    late_end_capture();
    static const struct {
        int32_t start;
        ndm_status status;
        int32_t array[6];
    } replays[] = {{1, NDM_OK, {1, 1, 2, 3, 5, 6}},
                   {4, NDM_ERR_INDEX, {1, 1, 2, 3, 5, 6}},
                   {3, NDM_OK, {1, 1, 2, 1, 1, 2}}};
    for (int k = 0; k < LENGTH(replays); k++) {
        *(int32_t *)start->data = replays[k].start;
        late_replay(NULL);
        ck_assert_int_eq(ndm_sync(ctx), replays[k].status);
        HOLDS(array, replays[k].array);
    }
}
END_TEST

#define REFUSED(call) FAILS(call, NDM_ERR_UNSUPPORTED, "captured")

static void expect_refusals(const ndm_view *device, const ndm_view *pinned)
{
    ndm_view fresh, *pageable = host_array(scratch(sizeof counting), NDM_I32, SHAPE(6));
    int32_t done = 0;
    REFUSED(ndm_copy(ctx, device, pinned, NULL));
    REFUSED(ndm_copy(ctx, device, pageable, ASYNC));
    REFUSED(ndm_copy(ctx, pageable, device, ASYNC));
    REFUSED(ndm_copy(ctx, pinned, pinned, ASYNC));
    REFUSED(ndm_index_add(ctx, device, pinned, 0, pageable, ASYNC));
    REFUSED(ndm_copy_window(ctx, device, sliced(pageable, 0, 0, 1, 1), pinned, NULL, (int64_t[]){1},
                            ASYNC));
    REFUSED(ndm_copy_batch(ctx, 2, (ndm_view[]){*pinned, *pageable}, (ndm_view[]){*device, *device},
                           ASYNC));
    REFUSED(ndm_sync(ctx));
    REFUSED(ndm_query(ctx, &done));
    REFUSED(ndm_trim(ctx));
    REFUSED(ndm_alloc(ctx, &fresh, NDM_U8, SHAPE(1)));
    REFUSED(ndm_alloc_pinned(ctx, &fresh, NDM_U8, SHAPE(1)));
    REFUSED(ndm_unpin(ctx, pinned->data));
}

START_TEST(refusals_leave_the_capture_intact)
{
    ndm_view *device = own_array(NULL, NDM_I32, SHAPE(6)),
             *pinned = pinned_array(counting, NDM_I32, SHAPE(6));
    late_begin_capture(NULL);
    OK(ndm_copy(ctx, device, pinned, ASYNC));
    expect_refusals(device, pinned);
    ck_assert_int_eq(late_end_capture(), 1);
    late_replay(NULL);
    HOLDS(device, counting);
}
END_TEST

START_TEST(memory_freed_under_capture_serves_the_replays)
{
    ndm_view device, pinned, *result = own_array(NULL, NDM_I32, SHAPE(2));
    OK(ndm_alloc(ctx, &device, NDM_I32, SHAPE(1)));
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_I32, SHAPE(1)));
    *(int32_t *)pinned.data = 7;
    late_begin_capture(NULL);
    OK(ndm_copy(ctx, &device, &pinned, ASYNC));
    OK(ndm_copy(ctx, result, &device, ASYNC));
    ndm_free(ctx, &device);
    ndm_free_pinned(ctx, &pinned);
    late_end_capture();
    late_replay(NULL);
    HOLDS(result, ((int32_t[]){7, 7}));
}
END_TEST

START_TEST(the_other_stream_works_during_a_capture)
{
    ndm_view *device = own_array(NULL, NDM_I32, SHAPE(6));
    late_begin_capture(NULL);
    OK(ndm_set_stream(ctx, late_stream(1)));
    OK(ndm_copy(ctx, device, host_array(counting, NDM_I32, SHAPE(6)), NULL));
    HOLDS(device, counting);
    ck_assert_int_eq(late_end_capture(), 0);
}
END_TEST

void capture_tests(void)
{
    run_on_late(every_operation_does_its_work_in_the_replay);
    run_on_late(each_replay_reads_the_start_afresh_and_fails_alone);
    run_on_late(refusals_leave_the_capture_intact);
    run_on_late(memory_freed_under_capture_serves_the_replays);
    run_on_late(the_other_stream_works_during_a_capture);
}
