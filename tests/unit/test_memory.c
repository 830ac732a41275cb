/* Pinning, allocator hooks, ndm_trim and ndm_query: what holds on every backend. */
#include "tests/unit/suite.h"

static const int32_t counting[] = {1, 2, 3, 4, 5, 6};

START_TEST(pinned_memory_is_a_dense_host_array)
{
    ndm_view pinned;
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_I32, SHAPE(2, 3)));
    ck_assert(pinned.memory == NDM_HOST && pinned.strides[0] == 3 && pinned.strides[1] == 1);
    OK(ndm_copy(ctx, &pinned, own_array(counting, NDM_I32, SHAPE(2, 3)), NULL));
    ck_assert_mem_eq(pinned.data, counting, sizeof counting);
    ndm_free_pinned(ctx, &pinned);
    ck_assert_ptr_null(pinned.data);
    ndm_free_pinned(ctx, &pinned);
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_I32, SHAPE(0)));
    ck_assert_int_eq(ndm_view_count(&pinned), 0);
    ndm_free_pinned(ctx, &pinned);
}
END_TEST

START_TEST(unpinning_waits_for_the_work_on_a_users_memory)
{
    ndm_view *src = own_array(counting, NDM_I32, SHAPE(6));
    void *mine = scratch(sizeof counting);
    OK(ndm_pin(ctx, mine, sizeof counting));
    if (ctx_is_gpu())
        FAILS(ndm_pin(ctx, mine, sizeof counting), NDM_ERR_ARGUMENT, "ndm_pin");
    OK(ndm_copy(ctx, host_array(mine, NDM_I32, SHAPE(6)), src, &(ndm_options){.flags = NDM_ASYNC}));
    OK(ndm_unpin(ctx, mine));
    ck_assert_mem_eq(mine, counting, sizeof counting);
    if (ctx_is_gpu())
        FAILS(ndm_unpin(ctx, mine), NDM_ERR_ARGUMENT, "ndm_unpin");
    HOLDS(src, counting);
}
END_TEST

START_TEST(malformed_pinning)
{
    ndm_view view = {0};
    FAILS(ndm_alloc_pinned(NULL, &view, NDM_U8, SHAPE(1)), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_alloc_pinned(ctx, NULL, NDM_U8, SHAPE(1)), NDM_ERR_ARGUMENT, "out is NULL");
    FAILS(ndm_alloc_pinned(ctx, &view, NDM_U8, 1, NULL), NDM_ERR_ARGUMENT, "shape is NULL");
    FAILS(ndm_alloc_pinned(ctx, &view, 0, SHAPE(1)), NDM_ERR_DTYPE, "dtype 0");
    FAILS(ndm_alloc_pinned(ctx, &view, NDM_U8, SHAPE(-1)), NDM_ERR_SHAPE, "negative extent");
    FAILS(ndm_alloc_pinned(ctx, &view, NDM_U8, SHAPE(INT64_C(1) << 60)), NDM_ERR_MEMORY,
          "1152921504606846976");
    ck_assert_ptr_null(view.data);
    FAILS(ndm_pin(NULL, &view, sizeof view), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_pin(ctx, NULL, 1), NDM_ERR_ARGUMENT, "memory is NULL");
    FAILS(ndm_pin(ctx, &view, 0), NDM_ERR_ARGUMENT, "bytes is 0");
    FAILS(ndm_pin(ctx, &view, SIZE_MAX), NDM_ERR_ARGUMENT, "bytes is");
    FAILS(ndm_unpin(NULL, &view), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_unpin(ctx, NULL), NDM_ERR_ARGUMENT, "memory is NULL");
    ndm_free_pinned(ctx, NULL);
    ndm_free_pinned(NULL, &view);
}
END_TEST

/* Gives `memory`, whatever is asked for. */
typedef struct fixed_pool {
    void *memory;
    int allocs, frees;
} fixed_pool;

static void *take_fixed(void *user, size_t bytes, void *stream)
{
    fixed_pool *pool = user;
    (void)bytes, (void)stream;
    pool->allocs++;
    return pool->memory;
}

static void return_fixed(void *user, void *memory, size_t bytes, void *stream)
{
    fixed_pool *pool = user;
    (void)bytes, (void)stream;
    pool->frees += memory == pool->memory;
}

/* Needs scratch. */
static ndm_status reverse(const ndm_view *vector)
{
    return ndm_copy(ctx, vector, sliced(vector, 0, NDM_OPEN_END, NDM_OPEN_END, -1), NULL);
}

START_TEST(an_allocator_that_fails_leaves_the_destination_alone)
{
    fixed_pool pool = {0};
    OK(ndm_set_allocator(ctx, &(ndm_allocator){take_fixed, return_fixed, &pool}));
    ndm_view *vector = own_array(counting, NDM_I32, SHAPE(6));
    char *room = own_array(NULL, NDM_U8, SHAPE(1024))->data;
    FAILS(reverse(vector), NDM_ERR_MEMORY, "allocator");
    pool.memory = room + 256 - (uintptr_t)room % 256 + 16;
    FAILS(reverse(vector), NDM_ERR_MEMORY, "not aligned");
    HOLDS(vector, counting);
    pool.memory = (char *)pool.memory - 16;
    OK(reverse(vector));
    HOLDS(vector, ((int32_t[]){6, 5, 4, 3, 2, 1}));
    OK(ndm_set_allocator(ctx, NULL));
    OK(reverse(vector));
    HOLDS(vector, counting);
    ck_assert_int_eq(pool.allocs, 3);
    ck_assert_int_eq(pool.frees, 2);
}
END_TEST

START_TEST(malformed_allocators_trims_and_queries)
{
    int32_t done = 0;
    FAILS(ndm_set_allocator(NULL, NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_set_allocator(ctx, &(ndm_allocator){.alloc = take_fixed}), NDM_ERR_ARGUMENT,
          "free is NULL");
    FAILS(ndm_set_allocator(ctx, &(ndm_allocator){.free = return_fixed}), NDM_ERR_ARGUMENT,
          "alloc is NULL");
    FAILS(ndm_trim(NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_query(NULL, &done), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_query(ctx, NULL), NDM_ERR_ARGUMENT, "done is NULL");
}
END_TEST

START_TEST(trim_and_query_leave_a_bad_index_for_sync)
{
    ndm_view *vector = own_array(counting, NDM_I32, SHAPE(6)),
             *one = own_array(NULL, NDM_I32, SHAPE(1));
    int32_t done = 0;
    OK(ndm_index_select(ctx, one, vector, 0, sliced(vector, 0, 5, 6, 1),
                        &(ndm_options){.flags = NDM_ASYNC}));
    OK(ndm_trim(ctx));
    OK(ndm_query(ctx, &done));
    ck_assert_int_eq(done, 1);
    FAILS(ndm_sync(ctx), NDM_ERR_INDEX, "value 6 at position 0");
    OK(reverse(vector));
    HOLDS(vector, ((int32_t[]){6, 5, 4, 3, 2, 1}));
}
END_TEST

void memory_tests(void)
{
    run_on_each_backend(pinned_memory_is_a_dense_host_array);
    run_on_each_backend(unpinning_waits_for_the_work_on_a_users_memory);
    run_on_each_backend(malformed_pinning);
    run_on_each_backend(an_allocator_that_fails_leaves_the_destination_alone);
    run_on_each_backend(malformed_allocators_trims_and_queries);
    run_on_each_backend(trim_and_query_leave_a_bad_index_for_sync);
}
