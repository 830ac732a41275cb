#include "tests/unit/stream_trial.h"

#include "tools/verify/oracle/random.h"

#include <stdio.h>
#include <string.h>

#ifdef HAVE_CUDA

enum { SMALL_ROWS = 12, SMALL_COLUMNS = 16, LARGE_ROWS = 1500, LARGE_COLUMNS = 48 };
enum { MAX_BOXES = 100, ARRAY_ROOM = 320 << 10, TRIAL_ROOM = ARRAYS * ARRAY_ROOM };

ndm_status invoke_window(ndm_context *context, const op_call *call)
{
    const ndm_view *view = call->view;
    const int64_t extent[] = {view[DST].shape[0] / 2, view[DST].shape[1] / 2};
    return ndm_copy_window(context, &view[DST], sliced(&view[INDEX], 0, 0, 2, 1), &view[SRC],
                           sliced(&view[INDEX], 0, 2, 4, 1), extent, &call->options);
}

/* Bands of rows in reverse order, of which every other one leaves out a column. */
static ndm_status invoke_batch(ndm_context *context, const op_call *call)
{
    static ndm_view boxes[2][MAX_BOXES];
    int64_t rows = call->view[DST].shape[0], count = rows == SMALL_ROWS ? 3 : MAX_BOXES;
    for (int role = DST; role <= SRC; role++)
        for (int64_t k = 0; k < count; k++) {
            ndm_view *box = &boxes[role][k];
            int64_t first = (role == DST ? k : count - 1 - k) * (rows / count);
            OK(ndm_view_slice(box, &call->view[role], 0, first, first + rows / count, 1));
            OK(ndm_view_slice(box, box, 1, k % 2, NDM_OPEN_END, 1));
        }
    return ndm_copy_batch(context, (size_t)count, boxes[DST], boxes[SRC], &call->options);
}

const subject subjects[] = {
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
_Static_assert(LENGTH(subjects) == SUBJECTS, "SUBJECTS counts the table");

arena *open_arena(void)
{
    arena *a = scratch(sizeof *a);
    use_own_stream();
    a->device = own_array(NULL, NDM_U8, SHAPE(MAX_TRIALS, ARRAYS, ARRAY_ROOM));
    a->staged = own_array(NULL, NDM_U8, a->device->rank, a->device->shape);
    a->image = host_array(scratch(ndm_view_count(a->device)), NDM_U8, 3, a->device->shape);
    OK(ndm_alloc_pinned(ctx, &a->pinned, NDM_U8, a->device->rank, a->device->shape));
    return a;
}

void close_arena(arena *a) { ndm_free_pinned(ctx, &a->pinned); }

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

trial *new_trial(const arena *a, int slot, trial_size size, placement where)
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

void draw(const trial *t)
{
    static rng r;
    int reach = t->subject->invoke == invoke_window ? SMALL_ROWS / 2 : (int)t->rows;
    for (size_t k = 0; k < array_bytes(t) / 4; k++) {
        for (int role = DST; role <= SRC; role++)
            ((float *)t->image[role].data)[k] = (float)rng_between(&r, 500000, 1500000) / 1e6F;
        ((int32_t *)t->image[INDEX].data)[k] = rng_below(&r, reach);
    }
}

void stage(const trial *t) { copy_and_wait(t->staged, t->image[0].data, TRIAL_ROOM); }

void produce(const trial *t, cudaStream_t stream)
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

ndm_status invoke(ndm_context *context, const trial *t, const ndm_view *arrays, uint32_t flags)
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

void expect_trial_status(const trial *t, ndm_status got, ndm_status want)
{
    ck_assert_msg(got == want, "%s: expected \"%s\", got \"%s\": %s", t->title,
                  ndm_status_text(want), ndm_status_text(got), ndm_last_error());
}

void enqueue(const trial *t) { expect_trial_status(t, invoke(ctx, t, t->live, NDM_ASYNC), NDM_OK); }

void expect_image(const trial *t)
{
    static char got[ARRAY_ROOM];
    CUDA(cudaStreamSynchronize(streams[0]));
    for (int role = 0; role < ARRAYS; role++) {
        copy_and_wait(got, t->live[role].data, array_bytes(t));
        ck_assert_msg(memcmp(got, t->image[role].data, array_bytes(t)) == 0,
                      "%s: array %d differs from the CPU's", t->title, role);
    }
}

void expect_what_the_cpu_gives(const trial *t, ndm_status status)
{
    expect_trial_status(t, invoke(ctx, t, t->image, 0), status);
    expect_image(t);
}

void stage_trials(trial **trials, int count, const arena *a, trial_size size, placement where)
{
    for (int slot = 0; slot < count; slot++) {
        trials[slot] = new_trial(a, slot, size, where);
        draw(trials[slot]);
        stage(trials[slot]);
    }
}

#endif
