/* When a GPU's memory is given up, how much is kept, and events. */
#include "src/interop/dlpack_abi.h"
#include "tests/unit/stream_work.h"

#include <ndmove/dlpack.h>

static const ndm_options async = {.flags = NDM_ASYNC};

START_TEST(an_event_follows_its_stream)
{
    ndm_event *event = NULL;
    ndm_view *array = own_array(NULL, NDM_U8, SHAPE(2));
    int32_t device = -1;
    OK(ndm_fill(ctx, array, host_array("x", NDM_U8, 0, NULL), &async));
    OK(ndm_event_record(ctx, &event));
    ck_assert((event != NULL) == ctx_is_gpu());
    OK(ndm_event_order(ctx, event));
    OK(ndm_event_wait(event));
    ck_assert(ndm_event_is_done(event));
    ndm_event_free(event);
    OK(ndm_wait_device(ctx));
    HOLDS(array, "xx");
    OK(ndm_current_device(ndm_context_backend(ctx), &device));
    ck_assert_int_eq(device, ndm_context_device(ctx));
    FAILS(ndm_event_record(ctx, NULL), NDM_ERR_ARGUMENT, "out is NULL");
    FAILS(ndm_event_record(NULL, &event), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_wait_device(NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_current_device("tpu", &device), NDM_ERR_ARGUMENT, "unknown backend");
}
END_TEST

#ifdef HAVE_CUDA

static const int64_t MIB = 1 << 20;

static int64_t used_bytes(void)
{
    size_t free_bytes = 0, total_bytes = 0;
    CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    return (int64_t)(total_bytes - free_bytes);
}

static ndm_tensor *new_bytes(ndm_context *on, int64_t bytes, bool exported)
{
    ndm_tensor *tensor = NULL;
    struct DLManagedTensor *managed = NULL;
    OK(ndm_tensor_empty(on, &tensor, NDM_U8, 1, &bytes));
    if (exported) {
        OK(ndm_tensor_to_dlpack(tensor, &managed));
        ((ndmi_dl_managed *)managed)->deleter((ndmi_dl_managed *)managed);
    }
    return tensor;
}

START_TEST(an_event_orders_another_stream_and_outlives_its_context)
{
    ndm_context *other = NULL;
    ndm_event *event = NULL;
    use_own_stream();
    OK(ndm_open(&other, "cuda"));
    OK(ndm_set_stream(other, streams[1]));
    start_slow_work(new_ballast(), streams[1]);
    OK(ndm_event_record(other, &event));
    OK(ndm_event_order(ctx, event));
    ck_assert(!ndm_event_is_done(event) && slow_work_goes_on());
    OK(ndm_sync(ctx));
    ck_assert(!slow_work_goes_on());
    ndm_close(other);
    ck_assert(ndm_event_is_done(event));
    ndm_event_free(event);
}
END_TEST

START_TEST(tensors_that_outlive_many_contexts_take_flat_memory)
{
    ndm_tensor *latest = NULL;
    ndm_view *index = own_array(NULL, NDM_I32, SHAPE(1000));
    OK(ndm_fill(ctx, index, host_array(&(int32_t){3}, NDM_I32, 0, NULL), NULL));
    int64_t before = used_bytes();
    for (int round = 0; round < 1500; round++) {
        ndm_context *brief = NULL;
        OK(ndm_open(&brief, "cuda"));
        ndm_tensor *tensor = new_bytes(brief, 4096, round % 2);
        OK(ndm_scatter(brief, ndm_tensor_view(tensor), index, 0, index, &async));
        ndm_close(brief);
        ndm_tensor_release(latest);
        latest = tensor;
    }
    ck_assert_int_le(used_bytes(), before + 64 * MIB);
    HOLDS(sliced(ndm_tensor_view(latest), 0, 3, 4, 1), "\3");
    ndm_tensor_release(latest);
}
END_TEST

START_TEST(a_dropped_tensor_goes_back_to_the_driver)
{
    OK(ndm_trim(ctx));
    int64_t before = used_bytes();
    for (int exported = 0; exported < 2; exported++) {
        ndm_tensor_release(new_bytes(ctx, 4096 * MIB, exported));
        OK(ndm_sync(ctx));
        ck_assert_int_le(used_bytes(), before + 1088 * MIB);
        ndm_tensor_release(new_bytes(ctx, 100 * MIB, exported));
        OK(ndm_trim(ctx));
        ck_assert_int_le(used_bytes(), before + 32 * MIB);
    }
}
END_TEST

START_TEST(results_of_a_host_that_runs_ahead_are_reused)
{
    use_own_stream();
    const ndm_view *src = own_array(NULL, NDM_U8, SHAPE(64 * MIB)), *ballast = new_ballast();
    OK(ndm_trim(ctx));
    int64_t before = used_bytes();
    start_slow_work(ballast, streams[0]);
    for (int round = 0; round < 100; round++) {
        ndm_tensor *result = NULL;
        OK(ndm_to_device(ctx, &result, src, 0, &async));
        ndm_tensor_release(result);
    }
    ck_assert(slow_work_goes_on());
    ck_assert_int_le(used_bytes(), before + 512 * MIB);
}
END_TEST

static void note_deletion(ndmi_dl_managed *managed)
{
    *(int *)managed->manager = slow_work_goes_on() ? -1 : 1;
}

START_TEST(an_export_is_freed_after_unknown_streams_but_dropped_at_once)
{
    int *deleted = scratch(sizeof *deleted);
    ndm_tensor *tensor = NULL;
    struct DLManagedTensor *exported = NULL;
    use_own_stream();
    const ndm_view *ballast = new_ballast();
    ndmi_dl_managed given = {{ballast->data, NDMI_DL_CUDA, ballast->device, 0, NDMI_DL_UINT, 8, 1},
                             deleted,
                             note_deletion};
    OK(ndm_tensor_from_dlpack(&tensor, (void *)&given));
    OK(ndm_tensor_to_dlpack(tensor, &exported));
    ndm_tensor_release(tensor);
    start_slow_work(ballast, streams[1]);
    ((ndmi_dl_managed *)exported)->deleter((ndmi_dl_managed *)exported);
    bool at_once = slow_work_goes_on() && !*deleted;
    OK(ndm_sync(ctx));
    ck_assert(at_once && *deleted == 1);
}
END_TEST

START_TEST(dropping_and_freeing_exports_leaves_a_capture_intact)
{
    cudaGraph_t graph = NULL;
    use_own_stream();
    const ndm_view *ballast = new_ballast();
    ndm_tensor *large = new_bytes(ctx, 300 * MIB, true);
    start_slow_work(ballast, NULL);
    CUDA(cudaStreamBeginCapture(streams[1], cudaStreamCaptureModeGlobal));
    ndm_tensor_release(large);
    ndm_tensor_release(new_bytes(ctx, 1, true)); /* which is past the bound */
    OK(ndm_sync(ctx));
    OK(ndm_wait_device(ctx));
    OK(ndm_trim(ctx));
    CUDA(cudaStreamEndCapture(streams[1], &graph));
    CUDA(cudaGraphDestroy(graph));
    ck_assert(!slow_work_goes_on());
}
END_TEST

START_TEST(a_dropped_export_makes_room_for_an_array)
{
    size_t free_bytes = 0, total_bytes = 0;
    CUDA(cudaMemGetInfo(&free_bytes, &total_bytes));
    int64_t most = (int64_t)free_bytes / 5 * 3;
    ndm_tensor_release(new_bytes(ctx, most, true));
    ck_assert_ptr_nonnull(own_array(NULL, NDM_U8, 1, &most)->data);
}
END_TEST

/* On another GPU, DLPack's device 0 would differ from the context's in the same way. */
START_TEST(managed_memory_suits_a_context_whatever_gpu_it_names)
{
    ndm_view view;
    void *managed = NULL;
    CUDA(cudaMallocManaged(&managed, 2, cudaMemAttachGlobal));
    OK(ndm_view_wrap_cuda(&view, managed, NDM_U8, SHAPE(2), NDM_ROW_MAJOR,
                          ndm_context_device(ctx) + 1));
    OK(ndm_copy(ctx, &view, own_array("ab", NDM_U8, SHAPE(2)), NULL));
    ck_assert_mem_eq(managed, "ab", 2);
    CUDA(cudaFree(managed));
}
END_TEST

#endif

void lifetime_tests(void)
{
    run_on_each_backend(an_event_follows_its_stream);
    WITH_CUDA(an_event_orders_another_stream_and_outlives_its_context);
    WITH_CUDA(tensors_that_outlive_many_contexts_take_flat_memory);
    WITH_CUDA(a_dropped_tensor_goes_back_to_the_driver);
    WITH_CUDA(results_of_a_host_that_runs_ahead_are_reused);
    WITH_CUDA(an_export_is_freed_after_unknown_streams_but_dropped_at_once);
    WITH_CUDA(dropping_and_freeing_exports_leaves_a_capture_intact);
    WITH_CUDA(a_dropped_export_makes_room_for_an_array);
    WITH_CUDA(managed_memory_suits_a_context_whatever_gpu_it_names);
}
