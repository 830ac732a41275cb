/* Scratch, queries and pinning, on a stream of the test's own. */
#include "tests/unit/stream_trial.h"
#include "tests/unit/test_streams.h"

#ifdef HAVE_CUDA

static const ndm_options async = {.flags = NDM_ASYNC};

typedef struct loans {
    int allowed, granted, refused, returned, on_wrong_stream;
    size_t bytes_out;
} loans;

static void *lend(void *user, size_t bytes, void *stream)
{
    loans *book = user;
    void *memory = NULL;
    book->on_wrong_stream += stream != streams[0];
    if (book->granted == book->allowed || cudaMallocAsync(&memory, bytes, stream) != cudaSuccess) {
        book->refused++;
        return NULL;
    }
    book->granted++;
    book->bytes_out += bytes;
    return memory;
}

static void take_back(void *user, void *memory, size_t bytes, void *stream)
{
    loans *book = user;
    book->on_wrong_stream += stream != streams[0];
    book->returned += cudaFreeAsync(memory, stream) == cudaSuccess;
    book->bytes_out -= bytes;
}

/* Refuses each of the call's allocations in turn, and returns how many it makes. */
static int run_on_loans(const trial *t, loans *book)
{
    produce(t, streams[0]);
    for (int allowed = 0;; allowed++) {
        *book = (loans){.allowed = allowed};
        ndm_status status = invoke(ctx, t, t->live, NDM_ASYNC);
        expect_trial_status(t, status, book->refused ? NDM_ERR_MEMORY : NDM_OK);
        ck_assert_msg(book->returned == book->granted && book->bytes_out == 0,
                      "%s returns %d of %d allocations, and keeps %zu bytes", t->title,
                      book->returned, book->granted, book->bytes_out);
        ck_assert_msg(!book->on_wrong_stream, "%s names another stream", t->title);
        if (status == NDM_OK)
            break;
        expect_image(t);
    }
    expect_what_the_cpu_gives(t, NDM_OK);
    return book->granted;
}

START_TEST(scratch_comes_from_the_users_allocator)
{
    arena *a = open_arena();
    loans *book = scratch(sizeof *book);
    trial *trials[SUBJECTS];
    OK(ndm_set_allocator(ctx, &(ndm_allocator){lend, take_back, book}));
    for (trial_size size = 0; size < TRIAL_SIZES; size++) {
        stage_trials(trials, SUBJECTS, a, size, ON_DEVICE);
        for (int k = 0; k < SUBJECTS; k++) {
            int granted = run_on_loans(trials[k], book);
            if (op_has_index(subjects[k].kind) && size != LARGE)
                ck_assert_msg((granted > 0) == (size == OVERLAPPING), "%s makes %d allocations",
                              trials[k]->title, granted);
        }
    }
    *book = (loans){0};
    OK(ndm_set_allocator(ctx, NULL));
    enqueue(trials[SUBJECTS - 1]);
    expect_what_the_cpu_gives(trials[SUBJECTS - 1], NDM_OK);
    ck_assert_int_eq(book->refused, 0);
    close_arena(a);
}
END_TEST

static size_t free_device_bytes(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    return free_bytes;
}

START_TEST(trimming_gives_scratch_back)
{
    enum { BYTES = 512 << 20 };
    use_own_stream();
    ndm_view *array = own_array(NULL, NDM_U8, SHAPE(BYTES)), *head = sliced(array, 0, 0, 4, 1);
    const ndm_view *reversed = sliced(array, 0, NDM_OPEN_END, NDM_OPEN_END, -1);
    OK(ndm_copy(ctx, head, host_array("abcd", NDM_U8, SHAPE(4)), NULL));
    OK(ndm_copy(ctx, array, reversed, NULL));
    size_t before = free_device_bytes();
    OK(ndm_trim(ctx));
    ck_assert_uint_gt(free_device_bytes(), before + BYTES / 2);
    OK(ndm_copy(ctx, array, reversed, NULL));
    HOLDS(head, "abcd");
}
END_TEST

START_TEST(a_query_neither_waits_nor_takes_a_bad_index)
{
    use_own_stream();
    ndm_view *index = own_array((int32_t[]){0, 5}, NDM_I32, SHAPE(2)),
             *dst = own_array(NULL, NDM_I32, SHAPE(2));
    int32_t done = 1;
    start_slow_work(new_ballast(), streams[0]);
    OK(ndm_index_select(ctx, dst, index, 0, index, &async));
    OK(ndm_query(ctx, &done));
    ck_assert(!done && slow_work_goes_on());
    CUDA(cudaStreamSynchronize(streams[0]));
    OK(ndm_query(ctx, &done));
    ck_assert(done);
    FAILS(ndm_sync(ctx), NDM_ERR_INDEX, "value 5 at position 1,");
}
END_TEST

static bool cuda_takes_for_pinned(const void *address)
{
    struct cudaPointerAttributes attributes;
    CUDA(cudaPointerGetAttributes(&attributes, address));
    return attributes.type == cudaMemoryTypeHost;
}

static void download_behind_slow_work(const ndm_view *pinned, const void *bytes)
{
    const ndm_view *device = own_array(bytes, pinned->dtype, pinned->rank, pinned->shape);
    ck_assert(cuda_takes_for_pinned(pinned->data));
    start_slow_work(new_ballast(), streams[0]);
    OK(ndm_copy(ctx, pinned, device, &async));
    ck_assert(slow_work_goes_on());
}

START_TEST(the_users_memory_can_be_pinned_and_unpinned)
{
    enum { PAGE = 4096 };
    char *room = scratch((int64_t)3 * PAGE), *page = room + (PAGE - (uintptr_t)room % PAGE);
    use_own_stream();
    FAILS(ndm_unpin(ctx, page), NDM_ERR_ARGUMENT, "ndm_unpin");
    OK(ndm_pin(ctx, page, PAGE));
    download_behind_slow_work(host_array(page, NDM_U8, SHAPE(4)), "abcd");
    OK(ndm_unpin(ctx, page));
    ck_assert_str_eq(page, "abcd");
    ck_assert(!cuda_takes_for_pinned(page));
    FAILS(ndm_unpin(ctx, page), NDM_ERR_ARGUMENT, "ndm_unpin");
}
END_TEST

START_TEST(pinned_arrays_outlast_the_work_on_them)
{
    ndm_view pinned;
    use_own_stream();
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_U8, SHAPE(2, 2)));
    ck_assert(pinned.memory == NDM_HOST && pinned.strides[0] == 2 && pinned.strides[1] == 1);
    download_behind_slow_work(&pinned, "abcd");
    ndm_free_pinned(ctx, &pinned);
    ck_assert(!pinned.data && !slow_work_goes_on());
    OK(ndm_sync(ctx));
}
END_TEST

#endif

void stream_memory_tests(void)
{
    WITH_CUDA(scratch_comes_from_the_users_allocator);
    WITH_CUDA(trimming_gives_scratch_back);
    WITH_CUDA(a_query_neither_waits_nor_takes_a_bad_index);
    WITH_CUDA(the_users_memory_can_be_pinned_and_unpinned);
    WITH_CUDA(pinned_arrays_outlast_the_work_on_them);
}
