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

typedef struct job {
    ndmi_cpu_kernel *kernel;
    void *params;
    int64_t count;
    int ranges, each; /* range r is pieces r * each .. r * each + each - 1 */
    _Atomic int64_t worked_ns;
    _Atomic int taken[NDM_MAX_THREADS];
} job;

/* There may be fewer workers than were asked for, so a range need not have one of its own. */
static void work(job *j, int worker, int workers)
{
    int64_t start = ndmi_cpu_now_ns(), parts = (int64_t)j->ranges * j->each;
    for (int turn = 0; turn < j->ranges; turn++) {
        int range = (worker + turn) % j->ranges;
        if (j->each == 1 && range % workers != worker)
            continue;
        while (atomic_load(&j->taken[range]) < j->each) {
            int piece = atomic_fetch_add(&j->taken[range], 1);
            int64_t part = (int64_t)range * j->each + piece;
            ndmi_share share = {boundary(j->count, part, parts),
                                boundary(j->count, part + 1, parts), worker};
            if (piece < j->each && share.begin < share.end)
                run_in_default_mode(j->kernel, j->params, share);
        }
    }
    atomic_fetch_add(&j->worked_ns, ndmi_cpu_now_ns() - start);
}

/* The team is always the whole one. libgomp ends the threads that a smaller team leaves out, and
 * the next large team, ours or PyTorch's, would have to start them again. */
static void run_in_team(job *j, int size)
{
    atomic_init(&j->worked_ns, 0);
    for (int range = 0; range < j->ranges; range++)
        atomic_init(&j->taken[range], 0);
    ndmi_cpu_team *reserved = ndmi_cpu_reserve_team(size);
    int64_t start = ndmi_cpu_now_ns();
#pragma omp parallel num_threads(reserved->size)
    {
        int workers = (int)ndmi_min(omp_get_num_threads(), j->ranges);
        ndmi_cpu_join_team(reserved);
        if (omp_get_thread_num() < workers)
            work(j, omp_get_thread_num(), workers);
    }
    ndmi_cpu_note_team_time(start, j->worked_ns);
}

static void run(const ndmi_queue *queue, ndmi_cpu_kernel *kernel, void *params, int64_t count,
                int threads, int pieces_each)
{
    if (threads == 1 || count == 1) {
        run_in_default_mode(kernel, params, (ndmi_share){0, count, 0});
        return;
    }
    job j;
    j.kernel = kernel;
    j.params = params;
    j.count = count;
    j.ranges = threads;
    j.each = pieces_each;
    /* With places, OpenMP binds any thread that starts a team. */
    cpu_set_t before, after;
    bool may_bind = omp_get_num_places() > 0 && sched_getaffinity(0, sizeof before, &before) == 0;
    run_in_team(&j, ndmi_cpu_max_threads(queue));
    if (may_bind && sched_getaffinity(0, sizeof after, &after) == 0 && !CPU_EQUAL(&before, &after))
        sched_setaffinity(0, sizeof before, &before);
}

void ndmi_cpu_run(const ndmi_queue *queue, ndmi_cpu_kernel *kernel, void *params, int64_t count,
                  int threads)
{
    run(queue, kernel, params, count, threads, PIECES_PER_THREAD);
}

void ndmi_cpu_run_whole_shares(const ndmi_queue *queue, ndmi_cpu_kernel *kernel, void *params,
                               int64_t count, int threads)
{
    run(queue, kernel, params, count, threads, 1);
}
