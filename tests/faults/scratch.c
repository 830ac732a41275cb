/* Fails each allocation of scratch in turn, through ndm_set_allocator. */
#include "tests/faults/device.h"
#include "tests/faults/shortage.h"
#include "tests/faults/tap.h"
#include "tools/verify/generator/kinds.h"

#include <inttypes.h>
#include <stdio.h>

/* Of each kind of case. A GPU has many more ways to use scratch. */
enum { CPU_TURNS = 4, GPU_TURNS = 40 };

typedef struct pool {
    ndm_context *ctx;
    int64_t blocks, bytes; /* not yet freed */
    int64_t failed;
} pool;

static void *take(void *user, size_t bytes, void *stream)
{
    pool *p = user;
    void *memory = shortage_strikes() ? NULL : device_alloc(p->ctx, bytes, stream);
    p->failed += !memory;
    p->blocks += memory != NULL;
    p->bytes += memory ? (int64_t)bytes : 0;
    return memory;
}

static void give_back(void *user, void *memory, size_t bytes, void *stream)
{
    pool *p = user;
    p->blocks--;
    p->bytes -= (int64_t)bytes;
    device_free(p->ctx, memory, stream);
}

static const char *fail_each_in_turn(const pool *p, int64_t number)
{
    test_case c;
    const char *found = case_generate(&c, DEFAULT_SEED, number) ? NULL : "no memory to generate it";
    bool struck = true;
    for (int granted = 0; struck && !found; granted++) {
        found = run_case_short(p->ctx, &c, granted, &struck);
        if (!found && (p->blocks || p->bytes))
            found = problem("failing allocation %d left %" PRId64 " blocks of %" PRId64 " bytes",
                            granted, p->blocks, p->bytes);
    }
    case_free(&c);
    return found ? problem("case %" PRId64 ": %s", number, found) : NULL;
}

static void test_backend(const char *backend)
{
    const char *title = "each allocation of scratch may fail", *found = NULL;
    pool p = {tap_open(backend, title)};
    if (!p.ctx)
        return;
    ndm_set_allocator(p.ctx, &(ndm_allocator){take, give_back, &p});
    int cases = case_kind_count * (is_on_gpu(p.ctx) ? GPU_TURNS : CPU_TURNS);
    for (int number = 0; number < cases && !found; number++)
        found = fail_each_in_turn(&p, number);
    printf("# failed %" PRId64 " allocations\n", p.failed);
    tap_report(backend, title, found || p.failed ? found : "no case asked for scratch");
    ndm_close(p.ctx);
}

int main(void)
{
    test_backend("cpu");
    test_backend("cuda");
    return tap_finish();
}
