/* What only a GPU has: kinds of memory, labels, streams and capture. */
#include "tests/unit/suite.h"
#include "tools/verify/run.h"

#include <string.h>
#include <time.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

static const int32_t twelve[12] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

START_TEST(labels_and_alignment_are_checked)
{
    ndm_view *device = own_array(twelve, NDM_I32, SHAPE(12)),
             *host = host_array(scratch(48), NDM_I32, SHAPE(12));
    ndm_view wrong = *device;
    wrong.memory = NDM_HOST;
    FAILS(ndm_copy(ctx, host, &wrong, NULL), NDM_ERR_ARGUMENT, "src is labelled NDM_HOST");
    wrong = *host;
    wrong.memory = NDM_CUDA;
    FAILS(ndm_copy(ctx, &wrong, device, NULL), NDM_ERR_ARGUMENT, "dst is labelled NDM_CUDA");
    wrong = *sliced(device, 0, 0, 1, 1);
    wrong.data = (char *)wrong.data + 2;
    FAILS(ndm_copy(ctx, host, &wrong, NULL), NDM_ERR_ARGUMENT, "aligned to 4 bytes");
    HOLDS(device, twelve);
}
END_TEST

static void send_rows_up_and_down(const ndm_view *host)
{
    ndm_view *rows = sliced(host, 0, 100, 300, 1);
    ndm_view *device = own_array(NULL, NDM_F32, SHAPE(200, 1024));
    OK(ndm_copy(ctx, device, rows, NULL));
    OK(ndm_copy(ctx, rows, device, NULL));
}

START_TEST(a_contiguous_part_of_a_pinned_array_is_one_transfer)
{
    ndm_view pinned;
    OK(ndm_alloc_pinned(ctx, &pinned, NDM_F32, SHAPE(1024, 1024)));
    send_rows_up_and_down(&pinned);
    ndm_free_pinned(ctx, &pinned);
    ck_assert_uint_eq(kernel_uses(ctx, "cuda.transfer"), 2);
    ck_assert_uint_eq(kernel_uses(ctx, ""), 2);
}
END_TEST

START_TEST(a_pageable_array_is_packed_by_the_cpu)
{
    send_rows_up_and_down(host_array(scratch(4 << 20), NDM_F32, SHAPE(1024, 1024)));
    ck_assert_uint_ge(kernel_uses(ctx, "cpu"), 2);
    ck_assert_uint_ge(kernel_uses(ctx, "cuda"), 2);
}
END_TEST

START_TEST(host_operands_alone_go_to_the_cpu)
{
    int32_t out[12];
    OK(ndm_copy(ctx, host_array(out, NDM_I32, SHAPE(12)), host_array(twelve, NDM_I32, SHAPE(12)),
                NULL));
    ck_assert_mem_eq(out, twelve, sizeof out);
    ck_assert(kernel_uses(ctx, "cpu") == 1 && kernel_uses(ctx, "cuda") == 0);
}
END_TEST

/* Runs generated cases with their host buffers in memory from `allocate`. */
static void run_cases_in(cudaError_t (*allocate)(void **, size_t))
{
    enum { ROOM = 16 << 20 };
    char *arena = NULL;
    CUDA(allocate((void **)&arena, (size_t)OPERANDS * ROOM));
    run_totals t = {.host_arena = arena, .host_room = ROOM};
    for (int64_t number = 0; number < 1500; number++) {
        test_case c;
        ck_assert(case_generate(&c, 9, number));
        bool matters = c.buffer[DST].on_host || c.buffer[SRC].on_host || c.buffer[INDEX].on_host;
        bool passed = !matters || case_run(ctx, &c, &t);
        case_free(&c);
        ck_assert_msg(passed, "case %d: %s", (int)number, t.failure);
    }
    ck_assert_int_gt(t.on_gpu, 150);
    CUDA(allocate == cudaMallocHost ? cudaFreeHost(arena) : cudaFree(arena));
}

static cudaError_t allocate_managed(void **memory, size_t bytes)
{
    return cudaMallocManaged(memory, bytes, cudaMemAttachGlobal);
}

START_TEST(pinned_operands_match_the_oracle) { run_cases_in(cudaMallocHost); }
END_TEST

START_TEST(managed_operands_match_the_oracle) { run_cases_in(allocate_managed); }
END_TEST

static void CUDART_CB write_late(void *values)
{
    nanosleep(&(struct timespec){.tv_nsec = 30000000}, NULL);
    memcpy(values, twelve, sizeof twelve);
}

START_TEST(calls_follow_earlier_work_on_the_stream)
{
    cudaStream_t stream = NULL;
    int32_t *pinned = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CUDA(cudaMallocHost((void **)&pinned, sizeof twelve));
    OK(ndm_set_stream(ctx, stream));
    int32_t *sources[] = {pinned, scratch(sizeof twelve)};
    ndm_view *targets[] = {own_array(NULL, NDM_F32, SHAPE(3)),
                           host_array(scratch(12), NDM_F32, SHAPE(3))};
    for (int k = 0; k < 4; k++) {
        memset(sources[k % 2], 0, sizeof twelve);
        CUDA(cudaLaunchHostFunc(stream, write_late, sources[k % 2]));
        OK(ndm_copy(ctx, targets[k / 2],
                    sliced(host_array(sources[k % 2], NDM_I32, SHAPE(12)), 0, 1, 12, 4),
                    &(ndm_options){.flags = NDM_ASYNC}));
        HOLDS(targets[k / 2], ((float[]){1, 5, 9}));
    }
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaFreeHost(pinned));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

START_TEST(refusals_leave_a_capture_intact)
{
    const ndm_options async = {.flags = NDM_ASYNC};
    ndm_view *dst = own_array(twelve, NDM_I32, SHAPE(4)),
             *index = own_array((int32_t[]){3, 3}, NDM_I32, SHAPE(2)), spare;
    cudaStream_t stream = NULL;
    ndm_view doomed;
    OK(ndm_alloc(ctx, &doomed, NDM_I32, SHAPE(4)));
    cudaGraph_t graph = NULL;
    cudaGraphExec_t replay = NULL;
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(ndm_set_stream(ctx, stream));
    CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    FAILS(ndm_sync(ctx), NDM_ERR_UNSUPPORTED, "captured");
    FAILS(ndm_alloc(ctx, &spare, NDM_I32, SHAPE(4)), NDM_ERR_UNSUPPORTED, "captured");
    FAILS(ndm_index_add(ctx, dst, index, 0, index, NULL), NDM_ERR_UNSUPPORTED, "without NDM_ASYNC");
    FAILS(ndm_digest(ctx, &(uint64_t){0}, dst, &async), NDM_ERR_UNSUPPORTED, "returns an answer");
    FAILS(ndm_copy(ctx, dst, host_array(twelve, NDM_I32, SHAPE(4)), &async), NDM_ERR_UNSUPPORTED,
          "pageable");
    OK(ndm_index_add(ctx, dst, index, 0, index, &async));
    ndm_free(ctx, &doomed);
    CUDA(cudaStreamEndCapture(stream, &graph));
    CUDA(cudaGraphInstantiate(&replay, graph, 0));
    CUDA(cudaGraphLaunch(replay, stream));
    CUDA(cudaGraphLaunch(replay, stream));
    HOLDS(dst, ((int32_t[]){0, 1, 2, 15}));
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaGraphExecDestroy(replay));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

START_TEST(a_capture_survives_calls_on_another_stream_and_an_empty_batch)
{
    const ndm_options async = {.flags = NDM_ASYNC};
    ndm_view *array = own_array(twelve, NDM_I32, SHAPE(4));
    cudaStream_t captured = NULL, other = NULL;
    cudaGraph_t graph = NULL;
    int32_t done = 0;
    CUDA(cudaStreamCreateWithFlags(&captured, cudaStreamNonBlocking));
    CUDA(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    CUDA(cudaStreamBeginCapture(captured, cudaStreamCaptureModeGlobal));
    OK(ndm_set_stream(ctx, captured));
    OK(ndm_copy_batch(ctx, 0, NULL, NULL, &async));
    OK(ndm_set_stream(ctx, other));
    OK(ndm_copy(ctx, array, sliced(array, 0, NDM_OPEN_END, NDM_OPEN_END, -1), NULL));
    OK(ndm_query(ctx, &done));
    HOLDS(array, ((int32_t[]){3, 2, 1, 0}));
    CUDA(cudaStreamEndCapture(captured, &graph));
    OK(ndm_set_stream(ctx, NULL));
    CUDA(cudaGraphDestroy(graph));
    CUDA(cudaStreamDestroy(captured));
    CUDA(cudaStreamDestroy(other));
}
END_TEST

START_TEST(the_threads_capture_mode_is_put_back)
{
    enum cudaStreamCaptureMode mode = cudaStreamCaptureModeThreadLocal;
    ndm_context *other = NULL;
    CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    OK(ndm_open(&other, "cuda"));
    OK(ndm_sync(other));
    ndm_close(other);
    CUDA(cudaThreadExchangeStreamCaptureMode(&mode));
    ck_assert_int_eq(mode, cudaStreamCaptureModeThreadLocal);
}
END_TEST

START_TEST(partly_registered_memory_counts_as_pageable)
{
    enum { PAGE = 4096, BYTES = 8 * PAGE };
    char *room = scratch(BYTES + PAGE), *memory = room + (PAGE - (uintptr_t)room % PAGE),
         *want = scratch(BYTES);
    ndm_view *host = host_array(memory, NDM_U8, SHAPE(BYTES)),
             *device = own_array(NULL, NDM_U8, SHAPE(BYTES));
    for (int k = 0; k < BYTES; k++)
        want[k] = (char)(k % 251);
    CUDA(cudaHostRegister(memory, PAGE, cudaHostRegisterDefault));
    CUDA(cudaHostRegister(memory + BYTES - PAGE, PAGE, cudaHostRegisterDefault));
    for (int round = 0; round < 4; round++) {
        int64_t start = round / 2 * (int64_t)PAGE, step = round % 2 + 1;
        memcpy(memory, want, BYTES);
        OK(ndm_copy(ctx, sliced(device, 0, start, BYTES, step), sliced(host, 0, start, BYTES, step),
                    NULL));
        for (int64_t k = start; k < BYTES; k += step)
            memory[k] = 0;
        OK(ndm_copy(ctx, sliced(host, 0, start, BYTES, step), sliced(device, 0, start, BYTES, step),
                    NULL));
        ck_assert(memcmp(memory, want, BYTES) == 0);
    }
    CUDA(cudaHostUnregister(memory));
    CUDA(cudaHostUnregister(memory + BYTES - PAGE));
}
END_TEST

START_TEST(a_fault_on_another_stream_is_reported_whole_and_once)
{
    ndm_view *index = own_array(NULL, NDM_I8, SHAPE(1 << 28)),
             *dst = own_array(NULL, NDM_I8, SHAPE(1 << 28));
    ndm_view *table = own_array(twelve, NDM_I8, SHAPE(2));
    cudaStream_t stream = NULL;
    int reports = 0;
    OK(ndm_fill(ctx, index, host_array(&twelve[9], NDM_I32, 0, NULL), NULL));
    CUDA(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(ndm_set_stream(ctx, stream));
    OK(ndm_index_select(ctx, dst, table, 0, index, &(ndm_options){.flags = NDM_ASYNC}));
    OK(ndm_set_stream(ctx, NULL));
    for (bool running = true; running;) {
        running = cudaStreamQuery(stream) == cudaErrorNotReady;
        reports += ndm_sync(ctx) == NDM_ERR_INDEX;
    }
    ck_assert_int_eq(reports, 1);
    ck_assert_ptr_nonnull(strstr(ndm_last_error(), "value 9 at position 0,"));
    CUDA(cudaStreamDestroy(stream));
}
END_TEST

#endif

void cuda_tests(void)
{
    WITH_CUDA(labels_and_alignment_are_checked);
    WITH_CUDA(a_contiguous_part_of_a_pinned_array_is_one_transfer);
    WITH_CUDA(a_pageable_array_is_packed_by_the_cpu);
    WITH_CUDA(host_operands_alone_go_to_the_cpu);
    WITH_CUDA(pinned_operands_match_the_oracle);
    WITH_CUDA(managed_operands_match_the_oracle);
    WITH_CUDA(calls_follow_earlier_work_on_the_stream);
    WITH_CUDA(refusals_leave_a_capture_intact);
    WITH_CUDA(a_capture_survives_calls_on_another_stream_and_an_empty_batch);
    WITH_CUDA(the_threads_capture_mode_is_put_back);
    WITH_CUDA(partly_registered_memory_counts_as_pageable);
    WITH_CUDA(a_fault_on_another_stream_is_reported_whole_and_once);
}
