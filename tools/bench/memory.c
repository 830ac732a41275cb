/* The rig's pools, and the random data. */
#include "tools/bench/bench.h"
#include "tools/bench/gpu.h"
#include "tools/verify/oracle/oracle.h"
#include "tools/verify/oracle/random.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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

ndm_view bench_host_bytes(void *data, int64_t bytes)
{
    return (ndm_view){.data = data, .dtype = NDM_U8, .rank = 1, .shape = {bytes}, .strides = {1}};
}

ndm_view bench_own_bytes(const bench_rig *rig, void *data, int64_t bytes)
{
    ndm_view view = bench_host_bytes(data, bytes);
    view.memory = rig->on_gpu ? NDM_CUDA : NDM_HOST;
    view.device = ndm_context_device(rig->ctx);
    return view;
}

bool bench_copy(bench_rig *rig, ndm_view dst, ndm_view src)
{
    return bench_ok(rig, ndm_copy(rig->ctx, &dst, &src, NULL));
}

/* The data repeats, so that little of it is drawn or uploaded. Its period is a prime number of the
 * widest elements, and so lines up with no axis. */
enum { PERIOD = 16 * 2097169 };

static int64_t up_to_a_period(int64_t bytes) { return bytes < PERIOD ? bytes : PERIOD; }

/* Spreads the first period on the host over `bytes` of both pools. */
static bool repeat_period(bench_rig *rig, int64_t bytes)
{
    char *host = rig->random.data, *own = rig->own[SRC].data;
#pragma omp parallel for
    for (int64_t at = PERIOD; at < bytes; at += PERIOD)
        memcpy(host + at, host, (size_t)up_to_a_period(bytes - at));
    for (int64_t at = 0; at < bytes; at += PERIOD) {
        int64_t size = up_to_a_period(bytes - at);
        if (!bench_copy(rig, bench_own_bytes(rig, own + at, size),
                        at ? bench_own_bytes(rig, own, size) : bench_host_bytes(host, size)))
            return false;
    }
    return true;
}

/* Random but for 4 bits in 16, which keep every float of 16 bits or more finite and moderate. Sums
 * of NaNs would be right whatever was added. */
bool bench_use_random(bench_rig *rig, int64_t bytes)
{
    uint64_t *words = (void *)rig->random.data;
    int64_t count = (up_to_a_period(bytes) + 7) / 8;
#pragma omp parallel for
    for (int64_t k = 0; k < count; k++)
        words[k] = (scramble((uint64_t)k + 1) & UINT64_C(0x87FF87FF87FF87FF)) |
                   UINT64_C(0x3800380038003800);
    return repeat_period(rig, bytes);
}

bool bench_use_whole_numbers(bench_rig *rig, int32_t dtype, int64_t rarity, int64_t bytes)
{
    int64_t width = bytes_of(dtype), count = up_to_a_period(bytes) / width;
    char elements[3][16];
    for (int k = 0; k < 3; k++)
        oracle_cast(dtype, elements[k], NDM_I8, &(int8_t[]){1, -1, 0}[k], false);
#pragma omp parallel for
    for (int64_t k = 0; k < count; k++) {
        uint64_t choice = scramble((uint64_t)k + 1) % (2 * (uint64_t)rarity);
        memcpy(rig->random.data + k * width, elements[choice < 2 ? choice : 2], (size_t)width);
    }
    return repeat_period(rig, bytes);
}

bool bench_reserve_random(bench_rig *rig, int64_t bytes)
{
    return bytes <= rig->random.size || (bench_reserve_host(rig, &rig->random, bytes) &&
                                         bench_reserve_own(rig, SRC, rig->random.size) &&
                                         bench_use_random(rig, rig->random.size));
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
