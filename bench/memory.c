/* The rig's pools, and the random data. */
#include "bench/bench.h"
#include "bench/gpu.h"
#include "tests/conformance/random.h"

#include <inttypes.h>
#include <stdlib.h>

/* Pools grow in steps of this, so that a run of similar cases allocates once. */
static int64_t pool_size(int64_t bytes)
{
    int64_t step = bytes < (1 << 20) ? 1 << 20 : 256 << 20;
    return (bytes + step - 1) / step * step;
}

bool bench_reserve_own(bench_rig *rig, int operand, int64_t bytes)
{
    bench_pool *pool = &rig->own[operand];
    if (bytes <= pool->size)
        return true;
    ndm_view view = {.data = pool->data};
    ndm_free(rig->ctx, &view);
    *pool = (bench_pool){0};
    bytes = pool_size(bytes);
    if (!bench_ok(rig, ndm_alloc(rig->ctx, &view, NDM_U8, 1, &bytes)))
        return false;
    *pool = (bench_pool){view.data, bytes};
    return true;
}

bool bench_reserve_host(bench_rig *rig, bench_pool *pool, int64_t bytes)
{
    if (bytes <= pool->size)
        return true;
    free(pool->data);
    pool->data = aligned_alloc(4096, (size_t)pool_size(bytes));
    pool->size = pool->data ? pool_size(bytes) : 0;
    return pool->data || BENCH_FAIL(rig, "out of host memory for %" PRId64 " bytes", bytes);
}

bool bench_reserve_pinned(bench_rig *rig, int64_t bytes)
{
    void *memory = NULL;
    if (bytes <= rig->pinned.size)
        return true;
    gpu_free_pinned(rig->pinned.data);
    const char *complaint = gpu_alloc_pinned(&memory, (size_t)pool_size(bytes));
    rig->pinned = (bench_pool){memory, complaint ? 0 : pool_size(bytes)};
    return !complaint || BENCH_FAIL(rig, "cannot pin memory: %s", complaint);
}

bool bench_move(bench_rig *rig, void *dst, bool dst_on_host, void *src, int64_t bytes)
{
    ndm_view from = {.data = src, .dtype = NDM_U8, .rank = 1, .shape = {bytes}, .strides = {1}},
             to = from;
    to.data = dst;
    to.memory = rig->on_gpu && !dst_on_host ? NDM_CUDA : NDM_HOST;
    to.device = ndm_context_device(rig->ctx);
    return bench_ok(rig, ndm_copy(rig->ctx, &to, &from, NULL));
}

/* Random but for 4 bits in 16, which keep every float of 16 bits or more finite and moderate. Sums
 * of NaNs would be right whatever was added. */
static void randomise(uint64_t *words, int64_t count)
{
#pragma omp parallel for
    for (int64_t k = 0; k < count; k++)
        words[k] = (scramble((uint64_t)k + 1) & UINT64_C(0x87FF87FF87FF87FF)) |
                   UINT64_C(0x3800380038003800);
}

bool bench_reserve_random(bench_rig *rig, int64_t bytes)
{
    if (bytes <= rig->random.size)
        return true;
    if (!bench_reserve_host(rig, &rig->random, bytes) ||
        !bench_reserve_own(rig, SRC, rig->random.size))
        return false;
    randomise((void *)rig->random.data, rig->random.size / 8);
    return bench_move(rig, rig->own[SRC].data, false, rig->random.data, rig->random.size);
}

void bench_close(bench_rig *rig)
{
    for (int k = 0; k < OPERANDS; k++) {
        ndm_free(rig->ctx, &(ndm_view){.data = rig->own[k].data});
        free(rig->host[k].data);
    }
    free(rig->random.data);
    if (rig->pinned.data)
        gpu_free_pinned(rig->pinned.data);
}
