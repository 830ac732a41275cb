#include "tests/unit/index_trial.h"

#include "tools/verify/run.h"

#include <string.h>

uint64_t uses_of(const char *kernel)
{
    for (int32_t k = 0; ndm_kernel_name(ctx, k); k++)
        if (strcmp(ndm_kernel_name(ctx, k), kernel) == 0)
            return ndm_kernel_uses(ctx, k);
    ck_abort_msg("no kernel is called %s", kernel);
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
