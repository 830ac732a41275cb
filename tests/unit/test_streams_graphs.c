/* Every operation, captured in a graph and replayed. */
#include "tests/unit/stream_trial.h"
#include "tests/unit/test_streams.h"

#include <stdio.h>
#include <string.h>

#ifdef HAVE_CUDA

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

#endif

void stream_graph_tests(void)
{
    WITH_CUDA(graphs_replay_with_new_operands);
    WITH_CUDA(graphs_replay_with_new_pinned_inputs);
    WITH_CUDA(graphs_replay_into_pinned_outputs);
    WITH_CUDA(graphs_of_small_indexing_are_one_kernel);
    WITH_CUDA(graphs_report_the_earliest_failing_replay);
}
