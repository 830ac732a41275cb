/* Timing on a machine whose cores all have other work. */
#include "tools/bench/bench.h"

#include <pthread.h>
#include <stdatomic.h>

static void *spin(void *done)
{
    while (!atomic_load((atomic_bool *)done))
        continue;
    return NULL;
}

bool bench_time_when_busy(bench_rig *rig, bench_step *step, const void *argument, double *us)
{
    pthread_t spinners[NDM_MAX_THREADS];
    atomic_bool done = false;
    int wanted = ndm_context_threads(rig->ctx), started = 0;
    while (started < wanted && pthread_create(&spinners[started], NULL, spin, &done) == 0)
        started++;
    rig->busy = true;
    bool timed = started == wanted ? bench_time(rig, step, argument, us)
                                   : BENCH_FAIL(rig, "cannot start the threads that keep it busy");
    rig->busy = false;
    done = true;
    while (started > 0)
        pthread_join(spinners[--started], NULL);
    return timed;
}
