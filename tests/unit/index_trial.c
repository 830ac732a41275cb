#include "tests/unit/index_trial.h"

#include "tools/verify/run.h"

#include <stdlib.h>
#include <string.h>

uint64_t uses_of(const char *kernel)
{
    for (int32_t k = 0; ndm_kernel_name(ctx, k); k++)
        if (strcmp(ndm_kernel_name(ctx, k), kernel) == 0)
            return ndm_kernel_uses(ctx, k);
    ck_abort_msg("no kernel is called %s", kernel);
}

void reopen_without(const char *routes)
{
    free_test_memory();
    ndm_close(ctx);
    setenv("NDM_ROUTES_OFF", routes, 1);
    ndm_status status = ndm_open(&ctx, "cuda");
    unsetenv("NDM_ROUTES_OFF");
    OK(status);
}

void lay_out(rng *r, test_case *c, const int *features)
{
    c->buffer[DST].size = GUARD_BYTES;
    for (int k = 0; k < OPERANDS; k++) {
        case_buffer *buffer = &c->buffer[k];
        lay_after(r, c, k, k, features[k]);
        buffer->size += k == DST ? GUARD_BYTES : 0;
        buffer->bytes = scratch(buffer->size);
        draw_bytes(r, buffer->bytes, buffer->size);
    }
    c->buffer[DST].expected = scratch(c->buffer[DST].size);
}

ndm_view *table_of(op_call *call) { return &call->view[op_reads_table(call->kind) ? SRC : DST]; }

void shape_operands(op_call *call, int32_t dtype, int64_t extent)
{
    ndm_view *index = &call->view[INDEX];
    call->view[DST] = call->view[SRC] = *index;
    call->view[DST].dtype = call->view[SRC].dtype = dtype;
    table_of(call)->shape[call->axis] = extent;
    if (!op_per_element(call->kind)) {
        index->shape[0] = index->shape[call->axis];
        index->rank = 1;
    }
}

/* Tables range from a few bins to four times the indices. */
static void draw_call(rng *r, op_call *call, int32_t dtype)
{
    ndm_view *index = &call->view[INDEX];
    int rank = (int)rng_between(r, 1, 4);
    draw_shape(r, index, rank, rng_one_in(r, 3) ? 300000 : 50000);
    call->axis = rng_below(r, rank);
    call->options.index_mode = rng_one_in(r, 2) ? NDM_INDEX_CHECK : rng_below(r, 4);
    call->options.index_base = rng_one_in(r, 4);
    call->options.flags = rng_one_in(r, 2) ? NDM_ASYNC : 0;
    index->dtype = rng_one_in(r, 2) ? NDM_I64 : (int32_t)rng_between(r, NDM_I16, NDM_U64);
    int64_t most = 4 * index->shape[call->axis] >> rng_below(r, 10);
    shape_operands(call, dtype, rng_between(r, most / 2 + 1, most + 2));
}

op_call draw_indexing(rng *r, test_case *c, int32_t to, int32_t from)
{
    static const int layouts[] = {DENSE,    DENSE,    OFFSET | PADDED,     STEPPED,
                                  PERMUTED, PERMUTED, PERMUTED | REVERSED, ANY_FEATURES};
    int features[OPERANDS];
    for (int k = 0; k < OPERANDS; k++)
        features[k] = layouts[rng_below(r, LENGTH(layouts))];
    draw_call(r, &c->call, to);
    c->call.view[SRC].dtype = from;
    lay_out(r, c, features);
    op_call call = case_own_call(c);
    index_pattern pattern = (index_pattern)rng_below(r, PATTERNS);
    draw_indices(r, &call.view[INDEX], table_of(&call)->shape[call.axis], pattern, &call.options);
    return call;
}

void expect_the_oracles_result(test_case *c, int number)
{
    run_totals counts = {0};
    ck_assert(case_work_out_expected(c));
    bool passed = case_run(ctx, c, &counts);
    if (!passed)
        case_print(stderr, c);
    ck_assert_msg(passed, "case %d: %s", number, counts.failure);
}

#ifdef HAVE_CUDA
#include <cuda_runtime_api.h>

static void *lend(void *state, size_t bytes, void *stream)
{
    lender *book = state;
    void *memory = NULL;
    book->most = (int64_t)bytes > book->most ? (int64_t)bytes : book->most;
    return (int64_t)bytes <= book->allowed && cudaMallocAsync(&memory, bytes, stream) == cudaSuccess
               ? memory
               : NULL;
}

static void release(void *state, void *memory, size_t bytes, void *stream)
{
    (void)state, (void)bytes;
    CUDA(cudaFreeAsync(memory, stream));
}

const lender *lend_scratch(int64_t allowed)
{
    static lender book;
    book = (lender){allowed};
    OK(ndm_set_allocator(ctx, &(ndm_allocator){lend, release, &book}));
    return &book;
}

#endif
