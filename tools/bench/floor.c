/* The rates that cases are held against, measured without ndmove. */
#include "tools/bench/bench.h"
#include "tools/bench/gpu.h"

#include <string.h>

typedef struct plain_move {
    bench_floor floor;
    char *dst;
    const char *src;
    size_t bytes;
} plain_move;

static bool move_on_gpu(bench_rig *rig, const void *argument)
{
    const plain_move *move = argument;
    const char *complaint = move->floor == FLOOR_LAUNCH ? gpu_launch_nothing()
                            : move->floor == FLOOR_FILL
                                ? gpu_fill(move->dst, move->bytes)
                                : gpu_copy(move->dst, move->src, move->bytes);
    return !complaint || BENCH_FAIL(rig, "cannot measure the floor: %s", complaint);
}

/* One piece for each thread: the C library is at its fastest on the largest. */
static bool move_on_cpu(bench_rig *rig, const void *argument)
{
    const plain_move *move = argument;
    size_t threads = (size_t)ndm_context_threads(rig->ctx);
#pragma omp parallel for num_threads((int)threads) schedule(static)
    for (size_t k = 0; k < threads; k++) {
        size_t at = move->bytes * k / threads, piece = move->bytes * (k + 1) / threads - at;
        if (move->floor == FLOOR_FILL)
            memset(move->dst + at, 0x5A, piece);
        else
            memcpy(move->dst + at, move->src + at, piece);
    }
    return true;
}

static bool measure(bench_rig *rig, bench_floor floor)
{
    static const int64_t sizes[FLOORS] = {[FLOOR_COPY] = 1 << 30,
                                          [FLOOR_FILL] = 1 << 29,
                                          [FLOOR_UPLOAD] = 1 << 28,
                                          [FLOOR_DOWNLOAD] = 1 << 28,
                                          [FLOOR_LAUNCH] = 1};
    int64_t bytes = sizes[floor];
    const char *complaint = rig->on_gpu ? gpu_select(ndm_context_device(rig->ctx)) : NULL;
    if (complaint)
        return BENCH_FAIL(rig, "cannot measure the floor: %s", complaint);
    if (!bench_reserve_random(rig, bytes) || !bench_reserve_own(rig, DST, bytes) ||
        ((floor == FLOOR_UPLOAD || floor == FLOOR_DOWNLOAD) && !bench_reserve_pinned(rig, bytes)))
        return false;
    plain_move move = {floor, floor == FLOOR_DOWNLOAD ? rig->pinned.data : rig->own[DST].data,
                       floor == FLOOR_UPLOAD ? rig->pinned.data : rig->own[SRC].data,
                       (size_t)bytes};
    double us = 0;
    if (!bench_time(rig, rig->on_gpu ? move_on_gpu : move_on_cpu, &move, &us))
        return false;
    rig->floor_us[floor] = us / (double)(floor == FLOOR_COPY ? 2 * bytes : bytes);
    return true;
}

bool bench_floor_us(bench_rig *rig, bench_floor floor, double *us)
{
    /* A host is shared with other work, so its memory and its launches drift from case to case. */
    enum { FRESH_US = 1000000 };
    bool has_drifted = !rig->on_gpu && bench_now_us() > rig->measured_at[floor] + FRESH_US;
    if (rig->floor_us[floor] == 0 || has_drifted || floor == FLOOR_LAUNCH) {
        if (!measure(rig, floor))
            return false;
        rig->measured_at[floor] = bench_now_us();
    }
    *us = rig->floor_us[floor];
    return true;
}
