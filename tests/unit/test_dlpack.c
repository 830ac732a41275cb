#include "src/interop/dlpack_abi.h"
#include "tests/unit/suite.h"

#include <malloc.h>
#include <ndmove/dlpack.h>
#include <pthread.h>
#include <string.h>
#include <time.h>

static float twelve[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
static int64_t three_by_two[2];
static int deletions;

static void count_plain(ndmi_dl_managed *managed) { deletions += managed != NULL; }
static void count_versioned(ndmi_dl_versioned *managed) { deletions += managed != NULL; }

static ndmi_dl_tensor matrix(void)
{
    three_by_two[0] = 3;
    three_by_two[1] = 2;
    deletions = 0;
    return (ndmi_dl_tensor){twelve, NDMI_DL_CPU, 0, 2, NDMI_DL_FLOAT, 32, 1, three_by_two, NULL, 0};
}

START_TEST(borrowing_reads_every_field)
{
    ndm_view view;
    ndmi_dl_tensor dl = matrix();
    dl.byte_offset = 8;
    OK(ndm_view_from_dlpack(&view, &dl));
    HOLDS(&view, twelve + 2);

    dl.lanes = 2;
    dl.byte_offset = 32;
    dl.strides = (int64_t[]){-2, 1};
    OK(ndm_view_from_dlpack(&view, &dl));
    ck_assert(view.rank == 3 && view.shape[2] == 2);
    HOLDS(&view, ((float[]){8, 9, 10, 11, 4, 5, 6, 7, 0, 1, 2, 3}));

    dl = matrix();
    dl.byte_offset = 16;
    dl.strides = (int64_t[]){(int64_t)((uint64_t)-8 / 4), 1}; /* -2, as CuPy writes it */
    OK(ndm_view_from_dlpack(&view, &dl));
    HOLDS(&view, ((float[]){4, 5, 2, 3, 0, 1}));

    dl = (ndmi_dl_tensor){twelve + 5, NDMI_DL_PINNED, 0, 0, NDMI_DL_FLOAT, 32, 1};
    OK(ndm_view_from_dlpack(&view, &dl));
    ck_assert(view.rank == 0 && view.memory == NDM_HOST);
    HOLDS(&view, twelve + 5);

    dl = (ndmi_dl_tensor){NULL, NDMI_DL_MANAGED, 3, 2, NDMI_DL_E4M3FN, 8, 1, (int64_t[]){4, 0}};
    OK(ndm_view_from_dlpack(&view, &dl));
    ck_assert(view.dtype == NDM_F8E4M3 && view.memory == NDM_CUDA && view.device == 3 &&
              ndm_view_count(&view) == 0);
}
END_TEST

START_TEST(storage_dtypes_come_and_go_as_pytorch_has_them)
{
    static const struct {
        uint8_t code, bits;
        uint16_t lanes;
        int32_t dtype;
    } types[] = {{14, 8, 1, NDM_F8E8M0}, {17, 4, 2, NDM_F4E2M1X2}};
    for (int k = 0; k < LENGTH(types); k++) {
        uint8_t bytes[] = {1, 2, 3, 4, 5, 6};
        ndmi_dl_managed given = {matrix()}, *out = NULL;
        struct DLManagedTensor *exported = NULL;
        ndm_tensor *tensor = NULL;
        given.tensor.data = bytes;
        given.tensor.code = types[k].code;
        given.tensor.bits = types[k].bits;
        given.tensor.lanes = types[k].lanes;
        given.tensor.strides = (int64_t[]){1, 3};
        OK(ndm_tensor_from_dlpack(&tensor, (void *)&given));
        const ndm_view *view = ndm_tensor_view(tensor);
        ck_assert(view->dtype == types[k].dtype && view->rank == 2 && view->shape[1] == 2);
        HOLDS(view, ((uint8_t[]){1, 4, 2, 5, 3, 6}));

        OK(ndm_tensor_to_dlpack(tensor, &exported));
        ndm_tensor_release(tensor);
        out = (void *)exported;
        ck_assert(out->tensor.code == types[k].code && out->tensor.bits == types[k].bits &&
                  out->tensor.lanes == types[k].lanes);
        ck_assert(out->tensor.shape[1] == 2 && out->tensor.strides[1] == 3);
        out->deleter(out);
    }
}
END_TEST

#define REFUSED(change, status, words)                                                 \
    do {                                                                               \
        ndmi_dl_versioned bad = {1, 0, NULL, count_versioned, 0, matrix()};            \
        ndm_tensor *tensor = NULL;                                                     \
        (change);                                                                      \
        FAILS(ndm_tensor_from_dlpack_versioned(&tensor, (void *)&bad), status, words); \
        ck_assert(!tensor && deletions == 0);                                          \
    } while (0)

START_TEST(a_refusal_names_the_cause_and_takes_nothing)
{
    REFUSED(bad.major = 2, NDM_ERR_UNSUPPORTED, "version 2.0");
    REFUSED(bad.tensor.device_type = 10, NDM_ERR_UNSUPPORTED, "10 (ROCm)");
    REFUSED(bad.tensor.device_type = -7, NDM_ERR_UNSUPPORTED, "-7 (unknown)");
    REFUSED((bad.tensor.code = 11, bad.tensor.bits = 8), NDM_ERR_DTYPE, "float8_e4m3fnuz");
    REFUSED((bad.tensor.code = 17, bad.tensor.bits = 4), NDM_ERR_DTYPE, "bits 4, lanes 1");
    REFUSED((bad.tensor.code = 17, bad.tensor.bits = 4, bad.tensor.lanes = 2,
             bad.flags = NDMI_DL_PADDED),
            NDM_ERR_DTYPE, "pads each value");
    REFUSED(bad.tensor.bits = 128, NDM_ERR_DTYPE, "float (code 2, bits 128");
    REFUSED(bad.tensor.lanes = 0, NDM_ERR_DTYPE, "lanes 0");
    REFUSED(bad.tensor.ndim = 65, NDM_ERR_SHAPE, "rank 65");
    REFUSED((bad.tensor.ndim = 64, bad.tensor.lanes = 2), NDM_ERR_SHAPE, "rank 64");
    REFUSED(bad.tensor.shape = NULL, NDM_ERR_ARGUMENT, "NULL shape");
    REFUSED(bad.tensor.shape[1] = -1, NDM_ERR_SHAPE, "negative extent");
    REFUSED((bad.tensor.data = NULL, bad.tensor.byte_offset = 8), NDM_ERR_ARGUMENT, "NULL data");
    REFUSED(bad.tensor.byte_offset = UINT64_MAX, NDM_ERR_SHAPE, "byte_offset");
    REFUSED((bad.tensor.lanes = 4, bad.tensor.strides = (int64_t[]){INT64_C(1) << 62, 1}),
            NDM_ERR_SHAPE, "too large");
}
END_TEST

START_TEST(the_deleter_runs_once_after_the_last_reference)
{
    ndmi_dl_managed given = {matrix(), NULL, count_plain};
    struct DLManagedTensorVersioned *exported = NULL;
    ndm_tensor *tensor = NULL;
    given.tensor.device_type = NDMI_DL_PINNED;
    OK(ndm_tensor_from_dlpack(&tensor, (void *)&given));
    three_by_two[0] = 99;
    OK(ndm_tensor_to_dlpack_versioned(tensor, &exported));
    ndm_tensor_release(ndm_tensor_retain(tensor));
    ndm_tensor_release(tensor);
    ck_assert_int_eq(deletions, 0);

    ndmi_dl_versioned *out = (void *)exported;
    ck_assert(out->major == 1 && out->flags == 0 && out->tensor.device_type == NDMI_DL_PINNED);
    ck_assert(out->tensor.data == twelve && out->tensor.shape[0] == 3 &&
              out->tensor.strides[0] == 2);
    out->deleter(out);
    ck_assert_int_eq(deletions, 1);

    given = (ndmi_dl_managed){matrix(), NULL, NULL};
    OK(ndm_tensor_from_dlpack(&tensor, (void *)&given));
    ndm_tensor_release(tensor);
}
END_TEST

START_TEST(read_only_stays_read_only)
{
    ndmi_dl_versioned given = {1, 9, NULL, NULL, NDMI_DL_READ_ONLY, matrix()};
    struct DLManagedTensor *plain = NULL;
    struct DLManagedTensorVersioned *versioned = NULL;
    ndm_tensor *tensor = NULL, *again = NULL;
    OK(ndm_tensor_from_dlpack_versioned(&tensor, (void *)&given));
    FAILS(ndm_tensor_to_dlpack(tensor, &plain), NDM_ERR_UNSUPPORTED, "read-only");
    OK(ndm_tensor_to_dlpack_versioned(tensor, &versioned));
    OK(ndm_tensor_from_dlpack_versioned(&again, versioned));
    FAILS(ndm_fill(ctx, ndm_tensor_view(again), host_array(twelve, NDM_F32, 0, NULL), NULL),
          NDM_ERR_ARGUMENT, "read-only");
    ndm_tensor_release(tensor);
    ndm_tensor_release(again);
}
END_TEST

static void *release_tensor(void *tensor)
{
    ndm_tensor_release(tensor);
    return NULL;
}

START_TEST(a_tensor_outlives_its_context_and_its_thread)
{
    ndm_context *maker = NULL;
    ndm_tensor *there = NULL, *back = NULL, *nothing = NULL;
    pthread_t thread;
    OK(ndm_open(&maker, ndm_context_backend(ctx)));
    OK(ndm_to_device(maker, &there, sliced(host_array(twelve, NDM_F32, SHAPE(12)), 0, 9, 0, -4),
                     NDM_I16, NULL));
    OK(ndm_tensor_empty(maker, &nothing, NDM_C64, SHAPE(0, 3)));
    FAILS(ndm_to_device(maker, &back, ndm_tensor_view(there), 77, NULL), NDM_ERR_DTYPE, "77");
    FAILS(ndm_to_host(maker, &back, ndm_tensor_view(there), 0, &(ndm_options){.flags = 64}),
          NDM_ERR_ARGUMENT, "flags");
    ck_assert_ptr_null(back);
    ndm_close(maker);

    ck_assert_int_eq(ndm_tensor_view(there)->memory, ctx_is_gpu() ? NDM_CUDA : NDM_HOST);
    OK(ndm_to_host(ctx, &back, ndm_tensor_view(there), 0, NULL));
    HOLDS(ndm_tensor_view(back), ((int16_t[]){9, 5, 1}));
    ck_assert(ndm_tensor_view(back)->memory == NDM_HOST && ndm_tensor_view(back)->dtype == NDM_I16);
    ck_assert(pthread_create(&thread, NULL, release_tensor, there) == 0 &&
              pthread_join(thread, NULL) == 0);
    ndm_tensor_release(back);
    ndm_tensor_release(nothing);
    OK(ndm_sync(ctx));
}
END_TEST

static void round_trips(int count)
{
    for (int round = 0; round < count; round++) {
        ndmi_dl_versioned given = {1, 0, NULL, count_versioned, 0, matrix()};
        struct DLManagedTensor *plain = NULL;
        ndm_tensor *first = NULL, *second = NULL;
        if (ndm_tensor_from_dlpack_versioned(&first, (void *)&given) ||
            ndm_tensor_to_dlpack(first, &plain) || ndm_tensor_from_dlpack(&second, plain))
            ck_abort_msg("%s", ndm_last_error());
        ndm_tensor_release(first);
        ndm_tensor_release(second);
        if (deletions != 1)
            ck_abort_msg("%d deletions in round %d", deletions, round);
    }
}

START_TEST(many_round_trips_leak_nothing)
{
    round_trips(100);
    size_t before = mallinfo2().uordblks;
    round_trips(100000);
    ck_assert_uint_le(mallinfo2().uordblks, before + 50000); /* half a byte a round */
}
END_TEST

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

static _Atomic bool stall_over;

static void CUDART_CB stall(void *unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 200000000}, NULL);
    stall_over = true;
}

/* Queues a copy behind a stall, on a stream that is gone by the time that this returns. */
static void copy_late(const ndm_view *dst, const ndm_view *src)
{
    cudaStream_t stream = NULL;
    OK(ndm_copy(ctx, own_array(NULL, NDM_F32, SHAPE(3, 2)), src,
                NULL)); /* loading a kernel may wait */
    stall_over = false;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA(cudaLaunchHostFunc(stream, stall, NULL));
    OK(ndm_set_stream(ctx, stream));
    OK(ndm_copy(ctx, dst, src, &(ndm_options){.flags = NDM_ASYNC}));
    CUDA(cudaStreamDestroy(stream));
    OK(ndm_set_stream(ctx, NULL));
}

static void count_if_late(ndmi_dl_managed *managed) { deletions += managed && stall_over; }

START_TEST(the_deleter_waits_for_queued_work)
{
    ndmi_dl_managed given = {matrix(), NULL, count_if_late};
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(3, 2)),
             *other = own_array(twelve, NDM_F32, SHAPE(3, 2));
    ndm_tensor *tensor = NULL;
    given.tensor.data = own_array(twelve, NDM_F32, SHAPE(3, 2))->data;
    given.tensor.device_type = NDMI_DL_CUDA;
    OK(ndm_tensor_from_dlpack(&tensor, (void *)&given));
    copy_late(dst, ndm_tensor_view(tensor));
    OK(ndm_copy(ctx, other, ndm_tensor_view(tensor), &(ndm_options){.flags = NDM_ASYNC}));
    ck_assert(!ndm_tensor_is_idle(tensor) || stall_over);
    ndm_tensor_release(tensor);
    ck_assert_int_eq(deletions, 1);
    HOLDS(dst, twelve);
}
END_TEST

START_TEST(pool_memory_is_not_reused_under_queued_work)
{
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(3, 2));
    ndm_tensor *tensor = NULL;
    OK(ndm_to_device(ctx, &tensor, host_array(twelve, NDM_F32, SHAPE(3, 2)), 0, NULL));
    copy_late(dst, ndm_tensor_view(tensor));
    ndm_tensor_release(tensor);
    OK(ndm_to_device(ctx, &tensor, host_array(twelve + 6, NDM_F32, SHAPE(3, 2)), 0, NULL));
    OK(ndm_tensor_order_stream(tensor, NULL));
    HOLDS(dst, twelve);
    ndm_tensor_release(tensor);
}
END_TEST
#endif

void dlpack_tests(void)
{
    run_on_cpu(borrowing_reads_every_field);
    run_on_cpu(storage_dtypes_come_and_go_as_pytorch_has_them);
    run_once(a_refusal_names_the_cause_and_takes_nothing);
    run_once(the_deleter_runs_once_after_the_last_reference);
    run_on_cpu(read_only_stays_read_only);
    run_on_each_backend(a_tensor_outlives_its_context_and_its_thread);
    run_once(many_round_trips_leak_nothing);
    WITH_CUDA(the_deleter_waits_for_queued_work);
    WITH_CUDA(pool_memory_is_not_reused_under_queued_work);
}
