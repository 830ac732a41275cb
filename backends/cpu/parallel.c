/* Threads, and the floating-point mode that they work in. */
#include "backends/cpu/cpu.h"
#include "src/arith.h"
#include "src/topology.h"

#include <omp.h>
#include <pthread.h>
#include <stdlib.h>

/* Every thread has a mode of its own, which the user may have changed: rounding, flushing to zero,
 * traps. On x86-64 only MXCSR matters, and it is far cheaper to set than the whole environment. */
#ifdef __x86_64__
#include <xmmintrin.h>

static void run_in_default_mode(ndmi_cpu_kernel *kernel, void *job, int64_t begin, int64_t end)
{
    unsigned int saved = _mm_getcsr();
    _mm_setcsr(_MM_MASK_MASK);
    kernel(job, begin, end);
    _mm_setcsr(saved);
}
#else
#include <fenv.h>

static void run_in_default_mode(ndmi_cpu_kernel *kernel, void *job, int64_t begin, int64_t end)
{
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    kernel(job, begin, end);
    fesetenv(&saved);
}
#endif

enum {
    BYTES_PER_THREAD = 128 << 10, /* less takes about as long as waking a thread */
    PIECES_PER_THREAD = 4         /* evens out items of unequal cost */
};

/* OpenMP's threads do not survive a fork, and libgomp would wait for them for ever. */
static bool forked;

static void note_fork(void) { forked = true; }
static void register_fork_handler(void) { pthread_atfork(NULL, NULL, note_fork); }

void ndmi_cpu_watch_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handler);
}

/* With places, OpenMP has bound this thread to one of them, and the affinity mask shows only that.
 */
int ndmi_cpu_max_threads(void)
{
    if (forked)
        return 1;
    return getenv("OMP_NUM_THREADS") || omp_get_num_places() > 0 ? omp_get_max_threads()
                                                                 : ndmi_host_topology()->cores;
}

int ndmi_cpu_threads_for(int64_t bytes)
{
    int64_t useful = bytes / BYTES_PER_THREAD;
    return useful < 2 || omp_in_parallel() ? 1 : (int)ndmi_min(useful, ndmi_cpu_max_threads());
}

void ndmi_cpu_run(ndmi_cpu_kernel *kernel, void *job, int64_t count, int threads)
{
    if (threads == 1) {
        run_in_default_mode(kernel, job, 0, count);
        return;
    }
    int64_t piece = ndmi_ceil_div(count, (int64_t)threads * PIECES_PER_THREAD);
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (int64_t begin = 0; begin < count; begin += piece)
        run_in_default_mode(kernel, job, begin, ndmi_min(begin + piece, count));
}
