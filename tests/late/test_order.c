/* What NDM_ASYNC promises, and what the calls that wait must wait for. */
#include "tests/late/suite.h"

#include <string.h>

static const int32_t counting[] = {1, 2, 3, 4, 5, 6}, backwards[] = {6, 5, 4, 3, 2, 1};

static ndm_view *reversed(const ndm_view *vector)
{
    return sliced(vector, 0, NDM_OPEN_END, NDM_OPEN_END, -1);
}

/* Each pinned buffer gets its bytes from a copy that is queued just ahead of the call. */
static void delay_pinned_contents(const staged_case *s)
{
    ndm_view *contents[OPERANDS] = {0};
    for (int k = 0; k < OPERANDS; k++) {
        const ndm_view *buffer = &s->buffer[k];
        bool read_at_once = s->call.kind == OP_FILL && k == s->c.buffer_of[SRC];
        if (buffer->data && buffer->memory == NDM_HOST && !read_at_once) {
            contents[k] = own_array(buffer->data, NDM_U8, 1, buffer->shape);
            memset(buffer->data, 0x5A, (size_t)buffer->shape[0]);
        }
    }
    for (int k = 0; k < OPERANDS; k++)
        if (contents[k])
            OK(ndm_copy(ctx, &s->buffer[k], contents[k], ASYNC));
}

START_TEST(async_calls_never_wait_and_read_pinned_memory_in_order)
{
    for (int number = 0; number < 900; number++) {
        staged_case s;
        stage_case(&s, 22, number, true);
        delay_pinned_contents(&s);
        late_seen = (late_counts){0};
        s.call.options.flags |= NDM_ASYNC;
        OK(op_invoke(ctx, &s.call));
        ck_assert_msg(!s.on_device || late_seen.waits + late_seen.fence_waits + late_seen.pins == 0,
                      "case %d waited", number);
        ck_assert_int_eq(ndm_sync(ctx), s.c.verdict.status);
        ck_assert_msg(is_as_expected(&s), "case %d gave wrong bytes", number);
        unstage_case(&s);
    }
}
END_TEST

START_TEST(a_host_fill_value_is_read_during_the_call)
{
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(2));
    ndm_view *values[] = {host_array(&(int32_t){7}, NDM_I32, 0, NULL),
                          pinned_array(&(int32_t){7}, NDM_I32, 0, NULL)};
    for (int k = 0; k < LENGTH(values); k++) {
        late_seen.waits = 0;
        OK(ndm_fill(ctx, sliced(dst, 0, k, k + 1, 1), values[k], ASYNC));
        *(int32_t *)values[k]->data = 8;
        ck_assert_int_eq(late_seen.waits, 0);
    }
    HOLDS(dst, ((float[]){7, 7}));
}
END_TEST

START_TEST(pageable_memory_is_finished_with_on_return)
{
    int32_t pageable[] = {1, 2, 3, 4, 5, 6};
    ndm_view *host = host_array(pageable, NDM_I32, SHAPE(6)),
             *device = own_array(NULL, NDM_I32, SHAPE(6));
    OK(ndm_copy(ctx, device, reversed(host), ASYNC));
    memset(pageable, 0, sizeof pageable);
    OK(ndm_copy(ctx, host, device, ASYNC));
    ck_assert_mem_eq(pageable, backwards, sizeof pageable);
}
END_TEST

START_TEST(work_on_the_host_comes_after_the_streams)
{
    int32_t got[6] = {0};
    ndm_view *pinned = pinned_array(got, NDM_I32, SHAPE(6));
    OK(ndm_copy(ctx, pinned, own_array(counting, NDM_I32, SHAPE(6)), ASYNC));
    ck_assert_mem_eq(pinned->data, got, sizeof got);
    OK(ndm_copy(ctx, host_array(got, NDM_I32, SHAPE(6)), pinned, ASYNC));
    ck_assert_mem_eq(got, counting, sizeof got);
}
END_TEST

START_TEST(memory_may_be_freed_while_work_is_queued)
{
    ndm_view device, pinned, *result = own_array(NULL, NDM_I32, SHAPE(6));
    OK(ndm_alloc(ctx, &device, NDM_I32, SHAPE(6)));
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_I32, SHAPE(6)));
    memcpy(pinned.data, counting, sizeof counting);
    OK(ndm_copy(ctx, &device, &pinned, ASYNC));
    OK(ndm_copy(ctx, result, &device, ASYNC));
    ndm_free(ctx, &device);
    ck_assert(!late_is_idle(NULL));
    ndm_free_pinned(ctx, &pinned);
    HOLDS(result, counting);
}
END_TEST

START_TEST(query_tells_without_waiting)
{
    ndm_view *vector = own_array(counting, NDM_I32, SHAPE(6));
    int32_t done = 1;
    OK(ndm_copy(ctx, vector, reversed(vector), ASYNC));
    OK(ndm_query(ctx, &done));
    ck_assert(!done && !late_is_idle(NULL));
    OK(ndm_set_stream(ctx, late_stream(1)));
    OK(ndm_query(ctx, &done));
    ck_assert(done);
    OK(ndm_set_stream(ctx, NULL));
    OK(ndm_sync(ctx));
    OK(ndm_query(ctx, &done));
    ck_assert(done);
}
END_TEST

/* The second stream runs first, with scratch and the staging ring, while the first holds scratch.
 */
START_TEST(two_streams_share_no_scratch_and_no_waits)
{
    ndm_view *first = own_array(counting, NDM_I32, SHAPE(6)),
             *second = own_array(NULL, NDM_I32, SHAPE(6));
    OK(ndm_copy(ctx, first, reversed(first), ASYNC));
    OK(ndm_set_stream(ctx, late_stream(1)));
    OK(ndm_copy(ctx, second, reversed(host_array(counting, NDM_I32, SHAPE(6))), NULL));
    OK(ndm_copy(ctx, second, reversed(second), ASYNC));
    HOLDS(second, counting);
    ck_assert(!late_is_idle(NULL));
    OK(ndm_set_stream(ctx, NULL));
    HOLDS(first, backwards);
}
END_TEST

void order_tests(void)
{
    run_on_late(async_calls_never_wait_and_read_pinned_memory_in_order);
    run_on_late(a_host_fill_value_is_read_during_the_call);
    run_on_late(pageable_memory_is_finished_with_on_return);
    run_on_late(work_on_the_host_comes_after_the_streams);
    run_on_late(memory_may_be_freed_while_work_is_queued);
    run_on_late(query_tells_without_waiting);
    run_on_late(two_streams_share_no_scratch_and_no_waits);
}
