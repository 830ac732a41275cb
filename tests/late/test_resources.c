/* Running out of memory, giving it back, and taking it from the user. */
#include "src/runtime/context.h"
#include "tests/late/suite.h"

/* Fails the call's first allocation or pin, then its second, and so on until it has none left to
 * fail. Gives how many there were. */
static int64_t starve(staged_case *s, int number)
{
    s->call.options.flags &= ~(uint32_t)NDM_ASYNC;
    for (int64_t failures = 0;; failures++) {
        OK(ndm_trim(ctx));
        int64_t device_bytes = late_device_bytes();
        late_countdown = failures + 1;
        ndm_status status = op_invoke(ctx, &s->call);
        bool starved = late_countdown == 0;
        late_countdown = 0;
        ck_assert_msg(late_device_bytes() == device_bytes, "case %d leaked", number);
        ck_assert_int_eq(status, starved ? NDM_ERR_MEMORY : s->c.verdict.status);
        if (!starved)
            return failures;
        ck_assert_msg(is_untouched(s), "case %d wrote before allocation %d failed", number,
                      (int)failures);
    }
}

START_TEST(each_allocation_may_fail_without_harm)
{
    int64_t failures[OP_KINDS] = {0};
    ctx->own->packing.line_bytes = 0; /* its scratch is the only one that a call can do without */
    for (int number = 0; number < 1200; number++) {
        staged_case s;
        stage_case(&s, 24, number, false);
        failures[s.call.kind] += starve(&s, number);
        ck_assert_msg(is_as_expected(&s), "case %d gave wrong bytes", number);
        unstage_case(&s);
    }
    for (op_kind kind = 0; kind < OP_KINDS; kind++) /* few fills need any memory */
        ck_assert_msg(failures[kind] > 0 || kind == OP_FILL, "no %s ever allocated", op_name(kind));
}
END_TEST

START_TEST(a_call_goes_unpacked_without_memory_for_a_strip)
{
    int unpacked = 0;
    for (int number = 0; number < 1200; number++) {
        staged_case s;
        stage_case(&s, 24, number, false);
        s.call.options.flags &= ~(uint32_t)NDM_ASYNC;
        late_countdown = 1;
        ndm_status status = op_invoke(ctx, &s.call);
        unpacked += late_countdown == 0 && status == NDM_OK;
        late_countdown = 0;
        ck_assert_msg(status == NDM_ERR_MEMORY ? is_untouched(&s) : is_as_expected(&s),
                      "case %d gave wrong bytes", number);
        unstage_case(&s);
    }
    ck_assert_int_gt(unpacked, 0);
}
END_TEST

START_TEST(a_failed_allocation_leaves_the_view_alone)
{
    ndm_view view = {0};
    late_countdown = 1;
    FAILS(ndm_alloc(ctx, &view, NDM_U8, SHAPE(9)), NDM_ERR_MEMORY, "9 bytes");
    late_countdown = 1;
    FAILS(ndm_alloc_pinned(ctx, &view, NDM_U8, SHAPE(9)), NDM_ERR_MEMORY, "9 bytes");
    late_countdown = 1;
    FAILS(ndm_pin(ctx, &view, 9), NDM_ERR_MEMORY, "9 bytes");
    ck_assert(!view.data && view.dtype == 0);
    ck_assert_int_eq(late_device_bytes() + late_pinned_bytes(), 0);
}
END_TEST

START_TEST(staging_buffers_are_kept_until_a_trim)
{
    enum { LARGE = 5 << 20 };
    ndm_view *device = own_array(NULL, NDM_U8, SHAPE(LARGE)),
             *pinned = pinned_array(NULL, NDM_U8, SHAPE(1));
    ndm_view *pageable = host_array(scratch(LARGE), NDM_U8, SHAPE(LARGE));
    for (int round = 0; round < 2; round++) {
        late_seen = (late_counts){0};
        for (int repeat = 0; repeat < 2; repeat++) {
            OK(ndm_copy(ctx, device, pageable, NULL));
            OK(ndm_copy(ctx, sliced(pageable, 0, 0, 9, 1), sliced(device, 0, 0, 9, 1), NULL));
        }
        ck_assert_int_eq(late_seen.pins, 2); /* the large ring and the small */
        OK(ndm_copy(ctx, device, pinned, ASYNC));
        OK(ndm_trim(ctx));
        ck_assert(late_seen.trims == 1 && late_is_idle(NULL));
        ck_assert_int_eq(late_pinned_bytes(), 1);
    }
}
END_TEST

typedef struct engine_pool {
    int64_t allocations, bytes_out;
    bool wrong_stream;
} engine_pool;

static void *pool_alloc(void *user, size_t bytes, void *stream)
{
    engine_pool *pool = user;
    pool->allocations++;
    pool->bytes_out += (int64_t)bytes;
    pool->wrong_stream |= stream != late_stream(1);
    return late_alloc_on(stream, (int64_t)bytes);
}

static void pool_free(void *user, void *memory, size_t bytes, void *stream)
{
    engine_pool *pool = user;
    pool->bytes_out -= (int64_t)bytes;
    pool->wrong_stream |= stream != late_stream(1);
    late_free_on(stream, memory);
}

START_TEST(all_scratch_comes_from_the_hooks_and_goes_back_within_the_call)
{
    static engine_pool pool; /* the context may outlive this function's frame */
    int64_t in_all = 0;
    OK(ndm_set_stream(ctx, late_stream(1)));
    OK(ndm_set_allocator(ctx, &(ndm_allocator){pool_alloc, pool_free, &pool}));
    for (int number = 0; number < 400; number++) {
        staged_case s;
        stage_case(&s, 25, number, false);
        late_seen.allocations = pool.allocations = 0;
        s.call.options.flags |= NDM_ASYNC;
        OK(op_invoke(ctx, &s.call));
        ck_assert_int_eq(pool.allocations, late_seen.allocations);
        ck_assert(pool.bytes_out == 0 && !pool.wrong_stream);
        in_all += pool.allocations;
        ck_assert_int_eq(ndm_sync(ctx), s.c.verdict.status);
        ck_assert_msg(is_as_expected(&s), "case %d gave wrong bytes", number);
        unstage_case(&s);
    }
    ck_assert_int_gt(in_all, 50);
}
END_TEST

START_TEST(boxes_that_only_interleave_need_no_scratch)
{
    ndm_view *matrix = own_array(NULL, NDM_F64, SHAPE(40, 40)), ghosts[4], faces[4];
    for (int k = 0; k < 4; k++) {
        int64_t ghost = k < 2 ? 0 : 38, face = k < 2 ? 36 : 2;
        const ndm_view *band = sliced(matrix, !(k % 2), 2, 38, 1);
        ghosts[k] = *sliced(band, k % 2, ghost, ghost + 2, 1);
        faces[k] = *sliced(band, k % 2, face, face + 2, 1);
    }
    late_seen.allocations = 0;
    OK(ndm_copy_batch(ctx, LENGTH(ghosts), ghosts, faces, ASYNC));
    ck_assert_int_eq(late_seen.allocations, 0);
}
END_TEST

void resource_tests(void)
{
    run_on_late(each_allocation_may_fail_without_harm);
    run_on_late(a_call_goes_unpacked_without_memory_for_a_strip);
    run_on_late(a_failed_allocation_leaves_the_view_alone);
    run_on_late(staging_buffers_are_kept_until_a_trim);
    run_on_late(all_scratch_comes_from_the_hooks_and_goes_back_within_the_call);
    run_on_late(boxes_that_only_interleave_need_no_scratch);
}
