/* Every operation behind slow work, in graphs and across streams, and the memory that this takes.
 * Operands are produced and read back by the CUDA runtime, and the CPU backend gives the answers.
 */
#include "tests/conformance/random.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <string.h>

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

static const ndm_options async = {.flags = NDM_ASYNC};

/* ---- Slow work ---- */

/* These last as long as the process: after a failure, the context still waits for its stream. */
static cudaStream_t streams[2];
static cudaEvent_t slow_work_ended;

static void use_own_stream(void)
{
    if (!slow_work_ended) {
        for (int k = 0; k < LENGTH(streams); k++)
            CUDA(cudaStreamCreateWithFlags(&streams[k], cudaStreamNonBlocking));
        CUDA(cudaEventCreateWithFlags(&slow_work_ended, cudaEventDisableTiming));
    }
    OK(ndm_set_stream(ctx, streams[0]));
}

static ndm_view *new_ballast(void) { return own_array(NULL, NDM_U8, SHAPE((int64_t)2 << 30)); }

/* 0.1 s at 4 TB/s, in few enough launches to leave room in the driver's queue. */
static void start_slow_work(const ndm_view *ballast, cudaStream_t stream)
{
    for (int pass = 0; pass < 200; pass++)
        CUDA(cudaMemsetAsync(ballast->data, pass, (size_t)ballast->shape[0], stream));
    CUDA(cudaEventRecord(slow_work_ended, stream));
}

static bool slow_work_goes_on(void) { return cudaEventQuery(slow_work_ended) == cudaErrorNotReady; }

static void copy_and_wait(void *dst, const void *src, size_t bytes)
{
    CUDA(cudaMemcpyAsync(dst, src, bytes, cudaMemcpyDefault, streams[0]));
    CUDA(cudaStreamSynchronize(streams[0]));
}

/* ---- Trials: one operation, on three arrays of one shape ---- */

enum { ARRAYS = 3, SMALL_ROWS = 12, SMALL_COLUMNS = 16, LARGE_ROWS = 1500, LARGE_COLUMNS = 48 };
enum { MOST_BOXES = 100, ARRAY_ROOM = 320 << 10, TRIAL_ROOM = ARRAYS * ARRAY_ROOM };

/* The starts are the first four entries of the index. */
static ndm_status invoke_window(ndm_context *context, const op_call *call)
{
    const ndm_view *view = call->view;
    const int64_t extent[] = {view[DST].shape[0] / 2, view[DST].shape[1] / 2};
    return ndm_copy_window(context, &view[DST], sliced(&view[INDEX], 0, 0, 2, 1), &view[SRC],
                           sliced(&view[INDEX], 0, 2, 4, 1), extent, &call->options);
}

/* Bands of rows in reverse order, of which every other one leaves out a column. */
static ndm_status invoke_batch(ndm_context *context, const op_call *call)
{
    static ndm_view boxes[2][MOST_BOXES];
    int64_t rows = call->view[DST].shape[0], count = rows == SMALL_ROWS ? 3 : MOST_BOXES;
    for (int role = DST; role <= SRC; role++)
        for (int64_t k = 0; k < count; k++) {
            ndm_view *box = &boxes[role][k];
            int64_t first = (role == DST ? k : count - 1 - k) * (rows / count);
            OK(ndm_view_slice(box, &call->view[role], 0, first, first + rows / count, 1));
            OK(ndm_view_slice(box, box, 1, k % 2, NDM_OPEN_END, 1));
        }
    return ndm_copy_batch(context, (size_t)count, boxes[DST], boxes[SRC], &call->options);
}

typedef struct subject {
    const char *name;
    op_kind kind;
    ndm_status (*invoke)(ndm_context *, const op_call *);
} subject;

static const subject subjects[] = {
    {"copy", OP_COPY, op_invoke},
    {"fill", OP_FILL, op_invoke},
    {"copy_window", OP_COPY, invoke_window},
    {"copy_batch", OP_COPY, invoke_batch},
    {"index_select", OP_INDEX_SELECT, op_invoke},
    {"gather", OP_GATHER, op_invoke},
    {"index_copy", OP_INDEX_COPY, op_invoke},
    {"scatter", OP_SCATTER, op_invoke},
    {"index_add", OP_INDEX_ADD, op_invoke},
    {"scatter_add", OP_SCATTER_ADD, op_invoke},
    {"index_reduce", OP_INDEX_REDUCE, op_invoke},
    {"scatter_reduce", OP_SCATTER_REDUCE, op_invoke},
};
enum { SUBJECTS = sizeof subjects / sizeof *subjects, MOST_TRIALS = 2 * SUBJECTS };

/* A small call has at most 256 indices. An overlapping one is large, and reads its destination. */
typedef enum trial_size { SMALL, LARGE, OVERLAPPING, TRIAL_SIZES } trial_size;
typedef enum placement { ON_DEVICE, PINNED_INPUTS, PINNED_OUTPUT, PLACEMENTS } placement;

typedef struct trial {
    const subject *subject;
    trial_size size;
    int64_t rows, columns;  /* of an operand; its array has one row more */
    ndm_view live[ARRAYS];  /* bytes, where the call finds its arrays */
    ndm_view image[ARRAYS]; /* the same on the host, for the CPU */
    char *staged;           /* a copy of the image on the GPU */
    char title[80];
} trial;

/* The memory for MOST_TRIALS trials at a time. */
typedef struct arena {
    ndm_view *device, *staged, *image, pinned;
} arena;

static arena *open_arena(void)
{
    arena *a = scratch(sizeof *a);
    use_own_stream();
    a->device = own_array(NULL, NDM_U8, SHAPE(MOST_TRIALS, ARRAYS, ARRAY_ROOM));
    a->staged = own_array(NULL, NDM_U8, a->device->rank, a->device->shape);
    a->image = host_array(scratch(ndm_view_count(a->device)), NDM_U8, 3, a->device->shape);
    OK(ndm_alloc_pinned(ctx, &a->pinned, NDM_U8, a->device->rank, a->device->shape));
    return a;
}

static void close_arena(arena *a) { ndm_free_pinned(ctx, &a->pinned); }

static ndm_view array_in(const ndm_view *memory, int slot, int role)
{
    ndm_view array;
    OK(ndm_view_select(&array, memory, 0, slot));
    OK(ndm_view_select(&array, &array, 0, role));
    return array;
}

/* Some operand must stay on the GPU, and a fill value on the host is not read in stream order. */
static bool is_pinned(const trial *t, placement where, int role)
{
    bool has_index = op_has_index(t->subject->kind) || t->subject->invoke == invoke_window;
    if (where == PINNED_OUTPUT)
        return role == DST && (t->size != OVERLAPPING || has_index);
    return where == PINNED_INPUTS && role != DST && t->subject->kind != OP_FILL;
}

static trial *new_trial(const arena *a, int slot, trial_size size, placement where)
{
    static const char *const sizes[] = {"small", "large", "overlapping"};
    static const char *const places[] = {"", " from pinned memory", " into pinned memory"};
    trial *t = scratch(sizeof *t);
    *t = (trial){&subjects[slot % SUBJECTS], size, size == SMALL ? SMALL_ROWS : LARGE_ROWS,
                 size == SMALL ? SMALL_COLUMNS : LARGE_COLUMNS};
    for (int role = 0; role < ARRAYS; role++) {
        t->live[role] = array_in(is_pinned(t, where, role) ? &a->pinned : a->device, slot, role);
        t->image[role] = array_in(a->image, slot, role);
    }
    t->staged = array_in(a->staged, slot, 0).data;
    snprintf(t->title, sizeof t->title, "%s %s%s", sizes[size], t->subject->name, places[where]);
    return t;
}

static size_t array_bytes(const trial *t) { return (size_t)((t->rows + 1) * t->columns * 4); }

/* Gives the image values and indices that no earlier trial had. */
static void draw(const trial *t)
{
    static rng r;
    int reach = t->subject->invoke == invoke_window ? SMALL_ROWS / 2 : (int)t->rows;
    for (size_t k = 0; k < array_bytes(t) / 4; k++) {
        for (int role = DST; role <= SRC; role++)
            ((float *)t->image[role].data)[k] = (float)rng_between(&r, 500000, 1500000) / 1e6F;
        ((int32_t *)t->image[INDEX].data)[k] = rng_below(&r, reach);
    }
}

static void stage(const trial *t) { copy_and_wait(t->staged, t->image[0].data, TRIAL_ROOM); }

/* The operands get what was staged only when the stream comes to it. */
static void produce(const trial *t, cudaStream_t stream)
{
    for (size_t role = 0; role < ARRAYS; role++)
        CUDA(cudaMemcpyAsync(t->live[role].data, t->staged + role * ARRAY_ROOM, array_bytes(t),
                             cudaMemcpyDefault, stream));
}

static ndm_view matrix_in(const trial *t, const ndm_view *array, int32_t dtype, int64_t first_row)
{
    ndm_view matrix = *array;
    matrix.data = (char *)array->data + first_row * t->columns * 4;
    matrix.dtype = dtype;
    matrix.rank = 2;
    matrix.shape[0] = t->rows;
    matrix.shape[1] = matrix.strides[0] = t->columns;
    matrix.strides[1] = 1;
    return matrix;
}

static ndm_status invoke(ndm_context *context, const trial *t, const ndm_view *arrays,
                         uint32_t flags)
{
    op_kind kind = t->subject->kind;
    op_call call = {.kind = kind,
                    .reduction = op_per_element(kind) ? NDM_PROD : NDM_MAX,
                    .options.flags = flags};
    call.view[DST] = matrix_in(t, &arrays[DST], NDM_F32, 0);
    call.view[SRC] = matrix_in(t, &arrays[t->size == OVERLAPPING ? DST : SRC], NDM_F32, 1);
    call.view[INDEX] = matrix_in(t, &arrays[INDEX], NDM_I32, 0);
    if (kind == OP_FILL)
        call.view[SRC].rank = 0;
    if (!op_per_element(kind)) {
        call.view[INDEX].rank = 1;
        call.view[INDEX].strides[0] = 1;
    }
    return t->subject->invoke(context, &call);
}

static void expect_trial_status(const trial *t, ndm_status got, ndm_status want)
{
    ck_assert_msg(got == want, "%s: expected \"%s\", got \"%s\": %s", t->title,
                  ndm_status_text(want), ndm_status_text(got), ndm_last_error());
}

static void enqueue(const trial *t)
{
    expect_trial_status(t, invoke(ctx, t, t->live, NDM_ASYNC), NDM_OK);
}

static void expect_image(const trial *t)
{
    static char got[ARRAY_ROOM];
    CUDA(cudaStreamSynchronize(streams[0]));
    for (int role = 0; role < ARRAYS; role++) {
        copy_and_wait(got, t->live[role].data, array_bytes(t));
        ck_assert_msg(memcmp(got, t->image[role].data, array_bytes(t)) == 0,
                      "%s: array %d differs from the CPU's", t->title, role);
    }
}

static void expect_what_the_cpu_gives(const trial *t, ndm_status status)
{
    expect_trial_status(t, invoke(ctx, t, t->image, 0), status);
    expect_image(t);
}

static void stage_trials(trial **trials, int count, const arena *a, trial_size size,
                         placement where)
{
    for (int slot = 0; slot < count; slot++) {
        trials[slot] = new_trial(a, slot, size, where);
        draw(trials[slot]);
        stage(trials[slot]);
    }
}

/* ---- Calls do not wait ---- */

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
        trial *trials[MOST_TRIALS];
        stage_trials(trials, MOST_TRIALS, a, size, ON_DEVICE);
        start_slow_work(ballast, streams[0]);
        CUDA(cudaStreamWaitEvent(streams[1], slow_work_ended, 0));
        for (int k = 0; k < MOST_TRIALS; k++) {
            const trial *t = trials[k % 2 * SUBJECTS + k / 2];
            produce(t, streams[k % 2]);
            OK(ndm_set_stream(ctx, streams[k % 2]));
            enqueue(t);
            ck_assert_msg(slow_work_goes_on(), "%s has waited", t->title);
        }
        OK(ndm_sync(ctx));
        OK(ndm_set_stream(ctx, streams[0]));
        for (int k = 0; k < MOST_TRIALS; k++)
            expect_what_the_cpu_gives(trials[k], NDM_OK);
    }
    close_arena(a);
}
END_TEST

/* ---- Graphs ---- */

typedef struct recording {
    ndm_context *context;
    cudaGraph_t graph;
    cudaGraphExec_t runnable;
} recording;

/* Captures a new context's first call. The capture ends before anything is asserted: left open, it
 * would fail all later tests. */
static recording record(const trial *t)
{
    recording r = {0};
    OK(ndm_open(&r.context, "cuda"));
    OK(ndm_set_stream(r.context, streams[0]));
    CUDA(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    ndm_status status = invoke(r.context, t, t->live, NDM_ASYNC);
    cudaError_t error = cudaStreamEndCapture(streams[0], &r.graph);
    expect_trial_status(t, status, NDM_OK);
    ck_assert_msg(error == cudaSuccess, "%s: %s", t->title, cudaGetErrorString(error));
    CUDA(cudaGraphInstantiate(&r.runnable, r.graph, 0));
    return r;
}

static void discard(const recording *r)
{
    CUDA(cudaGraphExecDestroy(r->runnable));
    CUDA(cudaGraphDestroy(r->graph));
    ndm_close(r->context);
}

/* Replays on what the image holds now. */
static void replay(const recording *r, const trial *t, ndm_status status)
{
    stage(t);
    produce(t, streams[0]);
    CUDA(cudaGraphLaunch(r->runnable, streams[0]));
    expect_what_the_cpu_gives(t, status);
}

static void replay_each_operation(placement where)
{
    arena *a = open_arena();
    for (trial_size size = 0; size < TRIAL_SIZES; size++)
        for (int slot = 0; slot < SUBJECTS; slot++) {
            const trial *t = new_trial(a, slot, size, where);
            recording r = record(t);
            for (int round = 0; round < 2; round++) {
                draw(t);
                replay(&r, t, NDM_OK);
            }
            expect_trial_status(t, ndm_sync(r.context), NDM_OK);
            discard(&r);
        }
    close_arena(a);
}

START_TEST(graphs_replay_with_new_operands) { replay_each_operation(ON_DEVICE); }
END_TEST

START_TEST(graphs_replay_with_new_pinned_inputs) { replay_each_operation(PINNED_INPUTS); }
END_TEST

START_TEST(graphs_replay_into_pinned_outputs) { replay_each_operation(PINNED_OUTPUT); }
END_TEST

static void expect_one_kernel(const trial *t, cudaGraph_t graph)
{
    cudaGraphNode_t node = NULL;
    enum cudaGraphNodeType type = cudaGraphNodeTypeEmpty;
    size_t count = 0;
    CUDA(cudaGraphGetNodes(graph, NULL, &count));
    ck_assert_msg(count == 1, "%s takes %zu nodes", t->title, count);
    CUDA(cudaGraphGetNodes(graph, &node, &count));
    CUDA(cudaGraphNodeGetType(node, &type));
    ck_assert_msg(type == cudaGraphNodeTypeKernel, "%s is no kernel", t->title);
}

START_TEST(graphs_of_small_indexing_are_one_kernel)
{
    arena *a = open_arena();
    for (int slot = 0; slot < SUBJECTS; slot++) {
        if (!op_has_index(subjects[slot].kind))
            continue;
        const trial *t = new_trial(a, slot, SMALL, ON_DEVICE);
        recording r = record(t);
        expect_one_kernel(t, r.graph);
        discard(&r);
    }
    close_arena(a);
}
END_TEST

/* The indices that a trial reads; of a window, those in the destination's start. */
static int index_count(const trial *t)
{
    if (t->subject->invoke == invoke_window)
        return 2;
    if (!op_has_index(t->subject->kind))
        return 0;
    return (int)(op_per_element(t->subject->kind) ? t->rows * t->columns : t->rows);
}

/* The last index is bad as well, and is not the one to report. */
static void replay_with_bad_index(const recording *r, const trial *t, int position, int32_t value)
{
    int32_t *index = t->image[INDEX].data;
    draw(t);
    index[index_count(t) - 1] = -9999;
    index[position] = value;
    replay(r, t, NDM_ERR_INDEX);
}

static void expect_report(const recording *r, const trial *t, int position, int32_t value)
{
    char words[64];
    snprintf(words, sizeof words, "value %d at position %d,", value, position);
    expect_trial_status(t, ndm_sync(r->context), NDM_ERR_INDEX);
    ck_assert_msg(strstr(ndm_last_error(), words), "%s: expected \"%s\" in: %s", t->title, words,
                  ndm_last_error());
    expect_trial_status(t, ndm_sync(r->context), NDM_OK);
}

static void fail_some_replays(const trial *t)
{
    recording r = record(t);
    int middle = index_count(t) / 2;
    replay_with_bad_index(&r, t, middle, 7001);
    replay_with_bad_index(&r, t, 0, 7002);
    draw(t);
    replay(&r, t, NDM_OK);
    expect_report(&r, t, middle, 7001);
    replay_with_bad_index(&r, t, middle, 7003);
    expect_report(&r, t, middle, 7003);
    discard(&r);
}

START_TEST(graphs_report_the_earliest_failing_replay)
{
    arena *a = open_arena();
    for (trial_size size = 0; size < TRIAL_SIZES; size++)
        for (int slot = 0; slot < SUBJECTS; slot++) {
            const trial *t = new_trial(a, slot, size, ON_DEVICE);
            if (index_count(t) > 0)
                fail_some_replays(t);
        }
    close_arena(a);
}
END_TEST

/* ---- Scratch, queries and pinning ---- */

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

/* ---- Pageable transfers, many times the size of a staging buffer ---- */

enum { SIDE = 5003, PITCH = 5200, PLANE_BYTES = PITCH * PITCH * 4 };

typedef struct planes {
    char *noise, *host, *want;
    const ndm_view *device, *ballast;
} planes;

static planes new_planes(void)
{
    use_own_stream();
    planes p = {scratch(PLANE_BYTES), scratch(PLANE_BYTES), scratch(PLANE_BYTES),
                own_array(NULL, NDM_U8, SHAPE(PLANE_BYTES)), new_ballast()};
    for (uint64_t k = 0; k < PLANE_BYTES / 8; k++)
        memcpy(p.noise + 8 * k, &(uint64_t){scramble(k)}, 8);
    return p;
}

/* The host's side has its rows reversed, and the GPU's side is transposed. Both have gaps. */
static ndm_view *host_side(void *plane, int32_t dtype)
{
    ndm_view *whole = host_array(plane, dtype, SHAPE(PITCH, PITCH));
    return sliced(sliced(whole, 0, SIDE, 0, -1), 1, 101, 101 + SIDE, 1);
}

static ndm_view *device_side(void *plane, int32_t dtype, int32_t memory)
{
    ndm_view *whole = host_array(plane, dtype, SHAPE(PITCH, PITCH));
    whole->memory = memory;
    whole->device = memory == NDM_CUDA ? ndm_context_device(ctx) : 0;
    OK(ndm_view_permute(whole, whole, (int32_t[]){1, 0}));
    return sliced(sliced(whole, 0, 3, 3 + SIDE, 1), 1, 50, 50 + SIDE, 1);
}

/* An upload that ran early would be erased, and one that read its source late would find zeros. */
static void upload_plane(const planes *p, int32_t from, int32_t to)
{
    memset(p->want, 0x5A, PLANE_BYTES);
    OK(ndm_copy(ctx, device_side(p->want, to, NDM_HOST), host_side(p->noise, from), NULL));
    memcpy(p->host, p->noise, PLANE_BYTES);
    start_slow_work(p->ballast, streams[0]);
    CUDA(cudaMemsetAsync(p->device->data, 0x5A, PLANE_BYTES, streams[0]));
    OK(ndm_copy(ctx, device_side(p->device->data, to, NDM_CUDA), host_side(p->host, from), &async));
    memset(p->host, 0, PLANE_BYTES);
    copy_and_wait(p->host, p->device->data, PLANE_BYTES);
    ck_assert_msg(memcmp(p->host, p->want, PLANE_BYTES) == 0, "%s to %s differs from the CPU's",
                  ndm_dtype_name(from), ndm_dtype_name(to));
}

/* The source is produced behind the slow work, and the result is read without a wait. */
static void download_plane(const planes *p, int32_t from, int32_t to)
{
    void *source = own_array(NULL, NDM_U8, SHAPE(PLANE_BYTES))->data;
    memset(p->want, 0x5A, PLANE_BYTES);
    memset(p->host, 0x5A, PLANE_BYTES);
    OK(ndm_copy(ctx, host_side(p->want, to), device_side(p->noise, from, NDM_HOST), NULL));
    copy_and_wait(p->device->data, p->noise, PLANE_BYTES);
    start_slow_work(p->ballast, streams[0]);
    CUDA(cudaMemcpyAsync(source, p->device->data, PLANE_BYTES, cudaMemcpyDefault, streams[0]));
    OK(ndm_copy(ctx, host_side(p->host, to), device_side(source, from, NDM_CUDA), &async));
    ck_assert_msg(memcmp(p->host, p->want, PLANE_BYTES) == 0, "%s to %s differs from the CPU's",
                  ndm_dtype_name(from), ndm_dtype_name(to));
}

START_TEST(pageable_uploads_follow_slow_work)
{
    planes p = new_planes();
    upload_plane(&p, NDM_F32, NDM_BF16);
    upload_plane(&p, NDM_F16, NDM_F32);
}
END_TEST

START_TEST(pageable_downloads_follow_slow_work)
{
    planes p = new_planes();
    download_plane(&p, NDM_F32, NDM_BF16);
    download_plane(&p, NDM_F16, NDM_F32);
}
END_TEST

START_TEST(pageable_uploads_on_two_streams_share_no_buffer)
{
    use_own_stream();
    const ndm_view *held_up = own_array(NULL, NDM_U8, SHAPE(4)),
                   *prompt = own_array(NULL, NDM_U8, SHAPE(4));
    start_slow_work(new_ballast(), streams[1]);
    OK(ndm_set_stream(ctx, streams[1]));
    OK(ndm_copy(ctx, held_up, host_array("abcd", NDM_U8, SHAPE(4)), &async));
    OK(ndm_set_stream(ctx, streams[0]));
    for (int round = 0; round < 16; round++)
        OK(ndm_copy(ctx, prompt, host_array("wxyz", NDM_U8, SHAPE(4)), &async));
    CUDA(cudaStreamSynchronize(streams[1]));
    HOLDS(held_up, "abcd");
    HOLDS(prompt, "wxyz");
}
END_TEST

#endif

void stream_tests(void)
{
    WITH_CUDA(device_calls_return_behind_slow_work);
    WITH_CUDA(pinned_inputs_are_read_behind_slow_work);
    WITH_CUDA(pinned_outputs_are_written_behind_slow_work);
    WITH_CUDA(calls_return_while_another_stream_is_busy);
    WITH_CUDA(calls_on_two_streams_share_no_scratch);
    WITH_CUDA(graphs_replay_with_new_operands);
    WITH_CUDA(graphs_replay_with_new_pinned_inputs);
    WITH_CUDA(graphs_replay_into_pinned_outputs);
    WITH_CUDA(graphs_of_small_indexing_are_one_kernel);
    WITH_CUDA(graphs_report_the_earliest_failing_replay);
    WITH_CUDA(scratch_comes_from_the_users_allocator);
    WITH_CUDA(trimming_gives_scratch_back);
    WITH_CUDA(a_query_neither_waits_nor_takes_a_bad_index);
    WITH_CUDA(the_users_memory_can_be_pinned_and_unpinned);
    WITH_CUDA(pinned_arrays_outlast_the_work_on_them);
    WITH_CUDA(pageable_uploads_follow_slow_work);
    WITH_CUDA(pageable_downloads_follow_slow_work);
    WITH_CUDA(pageable_uploads_on_two_streams_share_no_buffer);
}
