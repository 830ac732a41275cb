/* Runs a kernel on a team of threads, in the default floating-point mode. */
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>

/* Every thread has a mode of its own, which the user may have changed: rounding, flushing to zero,
 * traps. On x86-64 only MXCSR matters, and it is far cheaper to set than the whole environment. */
#ifdef __x86_64__
#include <xmmintrin.h>

static void run_in_default_mode(ndmi_cpu_kernel *kernel, void *params, ndmi_share share)
{
    unsigned int saved = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    kernel(params, share);
    _mm_setcsr(saved);
}
#else
#include <fenv.h>

static void run_in_default_mode(ndmi_cpu_kernel *kernel, void *params, ndmi_share share)
{
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    kernel(params, share);
    fesetenv(&saved);
}
#endif

enum { PIECES_PER_THREAD = 8 /* evens out items of unequal cost */ };

/* Where part `part` of `parts` nearly equal ones begins. */
static int64_t boundary(int64_t count, int64_t part, int64_t parts)
{
    return count / parts * part + ndmi_min(part, count % parts);
}

/* Range r is pieces r * each .. r * each + each - 1. There may be fewer threads than were asked
 * for, so a range need not have one of its own. */
static void run_pieces(ndmi_cpu_kernel *kernel, void *params, int64_t count, int ranges, int each)
{
    _Atomic int taken[NDM_MAX_THREADS];
    for (int range = 0; range < ranges; range++)
        atomic_init(&taken[range], 0);
    ndmi_cpu_team *reserved = ndmi_cpu_reserve_team(ranges);
#pragma omp parallel num_threads(reserved->size)
    {
        int worker = omp_get_thread_num(), team = omp_get_num_threads();
        ndmi_cpu_join_team(reserved);
        for (int turn = 0; turn < ranges; turn++) {
            int range = (worker + turn) % ranges;
            if (each == 1 && range % team != worker)
                continue;
            while (atomic_load(&taken[range]) < each) {
                int piece = atomic_fetch_add(&taken[range], 1);
                int64_t part = (int64_t)range * each + piece, parts = (int64_t)ranges * each;
                ndmi_share share = {boundary(count, part, parts), boundary(count, part + 1, parts),
                                    worker};
                if (piece < each && share.begin < share.end)
                    run_in_default_mode(kernel, params, share);
            }
        }
    }
}

static void run(ndmi_cpu_kernel *kernel, void *params, int64_t count, int threads, int pieces_each)
{
    if (threads == 1 || count == 1) {
        run_in_default_mode(kernel, params, (ndmi_share){0, count, 0});
        return;
    }
    /* With places, OpenMP binds any thread that starts a team. */
    cpu_set_t before, after;
    bool may_bind = omp_get_num_places() > 0 && sched_getaffinity(0, sizeof before, &before) == 0;
    run_pieces(kernel, params, count, threads, pieces_each);
    if (may_bind && sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&before, &after))
        sched_setaffinity(0, sizeof before, &before);
}

void ndmi_cpu_run(ndmi_cpu_kernel *kernel, void *params, int64_t count, int threads)
{
    run(kernel, params, count, threads, PIECES_PER_THREAD);
}

void ndmi_cpu_run_whole_shares(ndmi_cpu_kernel *kernel, void *params, int64_t count, int threads)
{
    run(kernel, params, count, threads, 1);
}
