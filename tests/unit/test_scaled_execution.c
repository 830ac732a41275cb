/* Scaled casts give the same bits however they run: on any threads, in a graph, on any backend. */
#include "tests/unit/stream_work.h"
#include "tools/verify/generator/kinds.h"
#include "tools/verify/oracle/blocks.h"
#include "tools/verify/oracle/scaled.h"
#include "tools/verify/run.h"

#include <pthread.h>

static ndm_view *on_host(int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view *view = host_array(&(char){0}, dtype, rank, shape);
    view->data = scratch(ndm_view_count(view) * bytes_of(dtype));
    return view;
}

/* The same call, on copies of its dense host operands in the context's own memory. */
static op_call in_own_memory(const op_call *call)
{
    op_call own = *call;
    for (int k = 0; k < op_operand_count(call); k++) {
        const ndm_view *view = &call->view[k];
        if (!op_omits(call, k))
            own.view[k] = *own_array(view->data, view->dtype, view->rank, view->shape);
    }
    return own;
}

/* Positive and negative bf16 numbers under 2, and one larger at `peak`. */
static void draw_bf16(rng *r, const ndm_view *values, int64_t peak)
{
    uint16_t *bits = values->data;
    for (int64_t k = 0; k < count_of(values); k++)
        bits[k] = (uint16_t)((rng_bits(r) & 0x83FF) + 0x3C00);
    bits[peak] = (uint16_t)(0x4000 + rng_below(r, 256));
}

START_TEST(a_large_block_has_the_same_bits_at_any_thread_count)
{
    enum { ROWS = 1021, COLUMNS = 2050 };
    static const int32_t threads[] = {1, 2, 3, 7, 16};
    rng r = rng_stream(31, 0);
    op_call call = {OP_QUANTIZE, .scaling.block = {NDM_WHOLE_AXIS, NDM_WHOLE_AXIS}};
    call.view[DST] = *on_host(NDM_F8E4M3, SHAPE(ROWS, COLUMNS));
    call.view[SCALES] = *on_host(NDM_F32, 0, NULL);
    call.view[SCALED_SRC] = *on_host(NDM_BF16, SHAPE(ROWS, COLUMNS));
    draw_bf16(&r, &call.view[SCALED_SRC], ROWS * COLUMNS - 1);
    op_call blank = call;
    call.view[DST] = *on_host(NDM_F8E4M3, SHAPE(ROWS, COLUMNS));
    call.view[SCALES] = *on_host(NDM_F32, 0, NULL);
    oracle_run(&call);
    for (int k = 0; k < LENGTH(threads); k++) {
        op_call own = in_own_memory(&blank);
        OK(ndm_set_threads(ctx, threads[k]));
        OK(op_invoke(ctx, &own));
        HOLDS(&own.view[SCALES], call.view[SCALES].data);
        HOLDS(&own.view[DST], call.view[DST].data);
    }
}
END_TEST

/* The source's first axis is its fastest. On a GPU, a thread then loads several blocks at once. */
static void check_transposed_source(rng *r, op_call call, int32_t from, int32_t to, int64_t rows,
                                    int64_t columns)
{
    const int64_t *block = call.scaling.block;
    ndm_view *source = &call.view[SCALED_SRC];
    int64_t scales = blocks_along(block[0], rows) * blocks_along(block[1], columns);
    call.view[DST] = *on_host(to, SHAPE(rows, columns >> (to == NDM_F4E2M1X2)));
    call.view[SCALES] =
        *on_host(NDM_F32, SHAPE(blocks_along(block[0], rows), blocks_along(block[1], columns)));
    *source = *on_host(from, SHAPE(columns >> (from == NDM_F4E2M1X2), rows));
    for (int64_t k = 0; k < count_of(source) * bytes_of(from); k++)
        ((uint8_t *)source->data)[k] = (uint8_t)(rng_bits(r) & 0xBF); /* finite as any float */
    for (int64_t k = 0; k < scales; k++)
        ((float *)call.view[SCALES].data)[k] = (float)rng_between(r, 1, 999) / 1024;
    op_call own = in_own_memory(&call);
    OK(ndm_view_permute(source, source, (int32_t[]){1, 0}));
    OK(ndm_view_permute(&own.view[SCALED_SRC], &own.view[SCALED_SRC], (int32_t[]){1, 0}));
    OK(oracle_run(&call).status);
    OK(op_invoke(ctx, &own));
    HOLDS(&own.view[SCALES], call.view[SCALES].data);
    HOLDS(&own.view[DST], call.view[DST].data);
    free_test_memory();
}

START_TEST(transposed_sources_meet_the_oracle_in_every_shape_of_block)
{
    static const int64_t blocks[][2] = {
        {1, 128}, {1, 16}, {1, NDM_WHOLE_AXIS}, {128, 128}, {NDM_WHOLE_AXIS, 32}};
    static const int32_t wide[] = {NDM_BF16, NDM_F32}, codes[] = {NDM_F8E4M3, NDM_F4E2M1X2};
    rng r = rng_stream(35, 0);
    for (int number = 0; number < LENGTH(blocks) * 3 * 4 * 2; number++) {
        int way = number % 3, pair = number / 3 % 4;
        const int64_t *block = blocks[number / 12 % LENGTH(blocks)];
        op_call call = {way ? OP_QUANTIZE : OP_DEQUANTIZE,
                        .scaling = {{block[0], block[1]},
                                    .rule = way == 1 ? NDM_SCALE_GIVEN : NDM_SCALE_DIVIDE}};
        int32_t value = wide[pair % 2], code = codes[pair / 2];
        check_transposed_source(&r, call, way ? value : code, way ? code : value,
                                4 * rng_between(&r, 1, 70), 32 * rng_between(&r, 1, 17));
    }
}
END_TEST

#ifndef __has_feature
#define __has_feature(feature) 0 /* NOLINT(bugprone-reserved-identifier) */
#endif

/* What musl gives a thread. AddressSanitizer makes frames several times larger. */
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
enum { SMALL_STACK = 512 << 10 };
#else
enum { SMALL_STACK = 128 << 10 };
#endif

static void *invoke_alone(void *call) { return op_invoke(ctx, call) == NDM_OK ? call : NULL; }

/* The guard is too wide for a frame to step over. */
START_TEST(scaled_casts_fit_a_small_stack)
{
    enum { TURNS = 12, GUARD = 1 << 20 };
    pthread_attr_t small;
    ck_assert(!pthread_attr_init(&small) && !pthread_attr_setguardsize(&small, GUARD) &&
              !pthread_attr_setstacksize(&small, SMALL_STACK));
    for (int number = 0; number < TURNS * case_kind_count; number++) {
        if (!op_is_scaled(kind_of_case(number)->op))
            continue;
        test_case c;
        pthread_t thread;
        void *passed = NULL;
        ck_assert(case_generate(&c, 32, number));
        op_call call = case_own_call(&c);
        ck_assert(!pthread_create(&thread, &small, invoke_alone, &call) &&
                  !pthread_join(thread, &passed));
        bool is_right = passed && case_accepts(&c, c.buffer[DST].bytes, &(run_totals){0});
        case_free(&c);
        ck_assert_msg(is_right, "case %d went wrong", number);
    }
    pthread_attr_destroy(&small);
}
END_TEST

enum { PATTERNS_16 = 1 << 16, SWEPT_SCALES = 192 };

/* Special values, the ends of the range and 2^+-60; then scales that take some 8-bit value to a tie
 * of some code, or to beside one; then any. */
static float swept_scale(rng *r, int number)
{
    static const uint32_t edges[] = {0x3F800000, 0xBF800000, 0x00000000, 0x80000000, 0x7F800000,
                                     0x7FC00000, 0x00000001, 0x00400000, 0x007FFFFF, 0x00800000,
                                     0x7E800000, 0x7F000000, 0x7F7FFFFF, 0x21800000, 0x217FFFFF,
                                     0x5D800000, 0x5D800001, 0x3FFFFFFF};
    uint32_t bits = (uint32_t)rng_bits(r);
    if (number < LENGTH(edges)) {
        bits = edges[number];
    } else if (number < SWEPT_SCALES * 3 / 4) {
        float value = (float)rng_between(r, 128, 255);
        float tie = (float)(2 * rng_between(r, 1, number % 2 ? 15 : 127) + 1);
        bits = (uint32_t)read_bits(&(float){value / tie}, sizeof bits) + (uint32_t)(number % 3 - 1);
        bits += (uint32_t)rng_between(r, -20, 4) << 23;
    }
    return oracle_load(NDM_F32, &bits);
}

/* Each row has every pattern, and one scale in all its blocks. The CPU backend is held to the
 * oracle on every `step`-th scale, and a GPU to the CPU backend on all. */
static void sweep(int32_t from, int32_t to, int32_t apply, int64_t block, int step)
{
    ndm_context *cpu = NULL;
    rng r = rng_stream(33, (uint64_t)from * 64 + (uint64_t)to * 2 + (uint64_t)apply);
    int64_t rows = SWEPT_SCALES / step, blocks = PATTERNS_16 / block;
    op_call call = {OP_QUANTIZE, .scaling = {{1, block}, .rule = NDM_SCALE_GIVEN, .apply = apply}};
    call.view[DST] = *on_host(to, SHAPE(rows, PATTERNS_16 >> (to == NDM_F4E2M1X2)));
    call.view[SCALES] = *on_host(NDM_F32, SHAPE(rows, blocks));
    call.view[SCALED_SRC] = *on_host(from, SHAPE(rows, PATTERNS_16));
    for (int64_t row = 0; row < rows; row++) {
        float scale = swept_scale(&r, (int)row * step + rng_below(&r, step));
        for (int64_t k = 0; k < blocks; k++)
            ((float *)call.view[SCALES].data)[row * blocks + k] = scale;
        for (int64_t k = 0; k < PATTERNS_16; k++)
            ((uint16_t *)call.view[SCALED_SRC].data)[row * PATTERNS_16 + k] = (uint16_t)k;
    }
    op_call own = in_own_memory(&call);
    OK(op_invoke(ctx, &own));
    OK(ndm_open(&cpu, "cpu"));
    ndm_status status = ctx_is_gpu() ? op_invoke(cpu, &call) : oracle_run(&call).status;
    ndm_close(cpu);
    OK(status);
    HOLDS(&own.view[DST], call.view[DST].data);
    free_test_memory();
}

START_TEST(every_16_bit_pattern_meets_many_given_scales)
{
    static const int32_t codes[] = {NDM_F8E4M3, NDM_F8E5M2, NDM_I8, NDM_U8, NDM_F4E2M1X2};
    static const int64_t blocks[] = {32, 128, PATTERNS_16};
    for (int32_t from = NDM_F16; from <= NDM_BF16; from++)
        for (int k = 0; k < LENGTH(codes); k++)
            for (int32_t apply = NDM_APPLY_DIVIDE; apply <= NDM_APPLY_RECIPROCAL; apply++)
                for (int b = 0; b < (ctx_is_gpu() ? LENGTH(blocks) : 1); b++)
                    sweep(from, codes[k], apply, blocks[b], ctx_is_gpu() ? 1 : 16);
}
END_TEST

#ifdef HAVE_CUDA
enum { TENSOR, THERE, BACK, STEPS };

static void describe_quantize(op_call *there, const char *recipe, const ndm_view *values)
{
    ndm_view codes, scales;
    *there = (op_call){OP_QUANTIZE, .options.flags = NDM_ASYNC};
    OK(ndm_recipe(&there->scaling, &codes, &scales, recipe, values->rank, values->shape));
    there->view[DST] = *on_host(codes.dtype, codes.rank, codes.shape);
    there->view[SCALES] = *on_host(scales.dtype, scales.rank, scales.shape);
    there->view[SCALED_SRC] = *values;
    there->view[TENSOR_SCALE] = *on_host(NDM_F32, 0, NULL);
    there->has_tensor_scale = there->scaling.rule == NDM_SCALE_DIVIDE;
}

/* Puts the finding of a tensor scale before THERE, and the way back after it. */
static void link_round_trip(op_call *steps, const ndm_view *g, const ndm_view *back)
{
    steps[THERE].view[TENSOR_SCALE] = *g;
    steps[TENSOR] = steps[BACK] = steps[THERE];
    steps[TENSOR].kind = OP_TENSOR_SCALE;
    steps[TENSOR].view[DST] = *g;
    steps[TENSOR].view[SRC] = steps[THERE].view[SCALED_SRC];
    steps[BACK].kind = OP_DEQUANTIZE;
    steps[BACK].view[DST] = *back;
    steps[BACK].view[SCALED_SRC] = steps[THERE].view[DST];
}

/* The capture ends before anything is asserted: left open, it would fail all later tests. */
static cudaGraphExec_t capture(const op_call *steps, cudaGraph_t *graph)
{
    cudaGraphExec_t runnable = NULL;
    ndm_status status = NDM_OK;
    CUDA(cudaStreamBeginCapture(streams[0], cudaStreamCaptureModeGlobal));
    for (int step = 0; step < STEPS && status == NDM_OK; step++)
        status = op_invoke(ctx, &steps[step]);
    cudaError_t error = cudaStreamEndCapture(streams[0], graph);
    OK(status);
    CUDA(error);
    CUDA(cudaGraphInstantiate(&runnable, *graph, 0));
    return runnable;
}

START_TEST(graphs_replay_scaled_casts_with_new_values)
{
    rng r = rng_stream(34, 0);
    const ndm_view *values = on_host(NDM_BF16, SHAPE(200, 1056));
    use_own_stream();
    for (int k = 0; ndm_recipe_name(k); k++) {
        op_call host[STEPS], live[STEPS];
        cudaGraph_t graph = NULL;
        describe_quantize(&host[THERE], ndm_recipe_name(k), values);
        live[THERE] = in_own_memory(&host[THERE]);
        link_round_trip(host, on_host(NDM_F32, 0, NULL), on_host(NDM_BF16, 2, values->shape));
        link_round_trip(live, own_array(NULL, NDM_F32, 0, NULL),
                        own_array(NULL, NDM_BF16, 2, values->shape));
        cudaGraphExec_t runnable = capture(live, &graph);
        for (int round = 0; round < 3; round++) {
            draw_bf16(&r, values, round);
            ((uint16_t *)values->data)[round] +=
                (uint16_t)((2 - round) << 8); /* a stale maximum would show */
            OK(ndm_copy(ctx, &live[THERE].view[SCALED_SRC], values, NULL));
            CUDA(cudaGraphLaunch(runnable, streams[0]));
            for (int step = 0; step < STEPS; step++) {
                oracle_run(&host[step]);
                HOLDS(&live[step].view[DST], host[step].view[DST].data);
            }
            HOLDS(&live[THERE].view[SCALES], host[THERE].view[SCALES].data);
        }
        CUDA(cudaGraphExecDestroy(runnable));
        CUDA(cudaGraphDestroy(graph));
    }
}
END_TEST
#endif

void scaled_execution_tests(void)
{
    run_on_each_backend(a_large_block_has_the_same_bits_at_any_thread_count);
    run_on_each_backend(transposed_sources_meet_the_oracle_in_every_shape_of_block);
    run_on_cpu(scaled_casts_fit_a_small_stack);
    run_on_each_backend(every_16_bit_pattern_meets_many_given_scales);
    WITH_CUDA(graphs_replay_scaled_casts_with_new_values);
}
