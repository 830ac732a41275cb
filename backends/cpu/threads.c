/* How many threads a call may take: what the user wants, and what the process can have. */
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"

#include <ctype.h>
#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    BYTES_PER_THREAD = 128 << 10, /* less takes about as long as waking a thread */
    LONG_CALL_BYTES = 48 << 20    /* take longer than a busy core keeps a thread waiting */
};

/* OpenMP's threads do not survive a fork, and libgomp would wait for them for ever. Anything in the
 * parent may have started them, also before this library was loaded. */
static bool forked;

static void note_fork(void) { forked = true; }

/* The process's flags are the seventh field after its name, which may itself hold spaces. */
static bool was_forked_without_exec(void)
{
    enum { PF_FORKNOEXEC = 0x40 };
    char line[512] = "";
    FILE *file = fopen("/proc/self/stat", "re");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    const char *field = strrchr(line, ')');
    for (int k = 0; k < 7 && field; k++)
        field = strchr(field + 1, ' ');
    return field && (strtoul(field, NULL, 10) & PF_FORKNOEXEC);
}

static void start_watching(void)
{
    forked = was_forked_without_exec();
    pthread_atfork(NULL, NULL, note_fork);
}

void ndmi_cpu_watch_for_forks(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_watching);
}

/* What omp_get_max_threads gives on a thread that has not called omp_set_num_threads. */
static int openmp_default;

static void *read_openmp_default(void *unused)
{
    openmp_default = omp_get_max_threads();
    return unused;
}

static void ask_a_new_thread(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, read_openmp_default, NULL) == 0)
        pthread_join(thread, NULL);
}

static int64_t default_threads(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask_a_new_thread);
    /* Libraries call omp_set_num_threads too, with a count of cores that ignores the quota. */
    if (omp_get_max_threads() != openmp_default)
        return ndmi_min(omp_get_max_threads(), ndmi_cpu_get_host()->quota_cores);
    const char *given = getenv("OMP_NUM_THREADS");
    long long first = given ? strtoll(given, NULL, 10) : 0; /* OpenMP read it only at load */
    return first > 0 ? first
                     : ndmi_min(ndmi_cpu_get_host()->mask.cores, ndmi_cpu_get_host()->quota_cores);
}

int ndmi_cpu_max_threads(const ndmi_queue *queue)
{
    ndmi_cpu_watch_for_forks();
    if (forked)
        return 1;
    int64_t wanted = queue && queue->threads ? queue->threads : default_threads();
    return (int)ndmi_min(ndmi_min(wanted, omp_get_thread_limit()), NDM_MAX_THREADS);
}

int ndmi_cpu_most_threads_for(const ndmi_queue *queue, int64_t bytes)
{
    int64_t useful = bytes / BYTES_PER_THREAD;
    return useful < 2 || omp_in_parallel() ? 1 : (int)ndmi_min(useful, ndmi_cpu_max_threads(queue));
}

int ndmi_cpu_threads_for(const ndmi_queue *queue, int64_t bytes)
{
    int most = ndmi_cpu_most_threads_for(queue, bytes);
    bool may_yield = most > 1 && !queue->threads && bytes < LONG_CALL_BYTES;
    return may_yield && ndmi_cpu_teams_are_paused() ? 1 : most;
}

/* libgomp ends the process if the system refuses it a thread. So before a team grows, we try out
 * the new threads ourselves. One team grows at a time, lest two count on the same room. */
static pthread_mutex_t growth = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_growing;
static _Thread_local ndmi_cpu_team last_team = {1};

static bool is_alive(long thread_id) { return syscall(SYS_tgkill, getpid(), thread_id, 0) == 0; }

typedef struct trial_thread {
    pthread_t thread;
    pthread_mutex_t *gate;
    long id;
} trial_thread;

static void *wait_at_gate(void *argument)
{
    trial_thread *trial = argument;
    trial->id = syscall(SYS_gettid);
    pthread_mutex_lock(trial->gate);
    pthread_mutex_unlock(trial->gate);
    return NULL;
}

/* As in "512M"; kilobytes without a letter. */
static void use_openmp_stack_size(pthread_attr_t *attributes)
{
    static const char units[] = "BKMG";
    const char *text = getenv("OMP_STACKSIZE") ? getenv("OMP_STACKSIZE") : getenv("GOMP_STACKSIZE");
    char *rest = NULL;
    if (!text)
        return;
    size_t size = strtoull(text, &rest, 10);
    rest += strspn(rest, " ");
    const char *unit = strchr(units, *rest ? toupper((unsigned char)*rest) : 'K');
    if (unit)
        pthread_attr_setstacksize(attributes, size << 10 * (unit - units));
}

static int count_startable_threads(int wanted)
{
    trial_thread trials[NDM_MAX_THREADS];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    pthread_attr_t attributes;
    int started = 0;
    pthread_attr_init(&attributes);
    use_openmp_stack_size(&attributes);
    pthread_mutex_lock(&gate);
    for (; started < wanted; started++) {
        trials[started].gate = &gate;
        if (pthread_create(&trials[started].thread, &attributes, wait_at_gate, &trials[started]))
            break;
    }
    pthread_mutex_unlock(&gate);
    pthread_attr_destroy(&attributes);
    for (int k = 0; k < started; k++)
        pthread_join(trials[k].thread, NULL);
    /* A joined thread counts against the limits until the kernel has forgotten it. */
    for (int k = 0; k < started; k++)
        while (is_alive(trials[k].id))
            sched_yield();
    return started;
}

ndmi_cpu_team *ndmi_cpu_reserve_team(int wanted)
{
    /* OpenMP keeps a team's threads for the next. A smaller one, ours or another library's, ends
     * those with the highest numbers. */
    int kept = (int)ndmi_min(wanted, last_team.size);
    while (kept > 1 && !is_alive(last_team.thread_ids[kept - 1]))
        kept--;
    last_team.size = kept;
    if (kept < wanted) {
        pthread_mutex_lock(&growth);
        is_growing = true;
        /* One more than the team needs, so that it never takes the last of the room. */
        last_team.size += (int)ndmi_max(count_startable_threads(wanted - kept + 1) - 1, 0);
    }
    return &last_team;
}

void ndmi_cpu_join_team(ndmi_cpu_team *team)
{
    static _Thread_local int32_t thread_id;
    if (!thread_id)
        thread_id = (int32_t)syscall(SYS_gettid);
    team->thread_ids[omp_get_thread_num()] = thread_id;
    if (omp_get_thread_num() != 0)
        return;
    team->size = omp_get_num_threads();
    if (is_growing)
        pthread_mutex_unlock(&growth);
    is_growing = false;
}
