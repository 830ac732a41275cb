/* Usage: threads [SECONDS [BACKEND]]
 *
 * Eight threads, with a context and a stream each, run conformance cases. Each goes once through
 * its own cases, which brings every pool to its full size. It then repeats them for the time given,
 * so memory that is taken from there on is a leak. */
#include "tests/faults/device.h"
#include "tests/faults/tap.h"
#include "tools/verify/generator/kinds.h"
#include "tools/verify/run.h"

#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum {
    THREADS = 8,
    HOST_SLACK = 4 << 20,
    DRIVER_SLACK = 16 << 20, /* for the CUDA driver's own pools on the host */
    DEVICE_SLACK = 32 << 20  /* the step by which a pool on the GPU grows */
};

static const char right_results[] = "eight threads get right results";

typedef struct worker {
    pthread_t thread;
    ndm_context *ctx;
    void *stream;
    int64_t first_case;
    run_totals run_totals;
    int64_t failed_case; /* or -1 */
} worker;

static double seconds = 2;
static int64_t cases_each;
static pthread_barrier_t all_threads;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void run_case(worker *w, int64_t turn)
{
    test_case c;
    int64_t number = w->first_case + turn % cases_each;
    if (!case_generate(&c, DEFAULT_SEED, number) || !case_run(w->ctx, &c, &w->run_totals))
        w->failed_case = number;
    case_free(&c);
}

static void wait_to_be_measured(void)
{
    pthread_barrier_wait(&all_threads);
    pthread_barrier_wait(&all_threads);
}

static void *work(void *argument)
{
    worker *w = argument;
    int64_t turn = 0;
    while (w->failed_case < 0 && turn < cases_each)
        run_case(w, turn++);
    wait_to_be_measured();
    for (double end = now() + seconds; w->failed_case < 0 && now() < end;)
        run_case(w, turn++);
    wait_to_be_measured();
    return NULL;
}

/* -1 where it cannot be read. */
static int64_t resident_bytes(void)
{
    char line[128] = "", *second = NULL;
    FILE *file = fopen("/proc/self/statm", "r");
    if (!file)
        return -1;
    malloc_trim(0);
    bool read = fgets(line, sizeof line, file) && strtoll(line, &second, 10) > 0;
    fclose(file);
    return read ? strtoll(second, NULL, 10) * sysconf(_SC_PAGESIZE) : -1;
}

typedef struct usage {
    int64_t host, device;
} usage;

static usage measure_when_all_wait(const ndm_context *ctx)
{
    pthread_barrier_wait(&all_threads);
    int64_t device = is_on_gpu(ctx) ? device_bytes_in_use(ctx) : 0;
    usage found = {resident_bytes(), device};
    pthread_barrier_wait(&all_threads);
    return found;
}

static const char *check_flat(const char *memory, int64_t early, int64_t late, int64_t slack)
{
    printf("# %s: %" PRId64 " KiB early, %" PRId64 " KiB late\n", memory, early >> 10, late >> 10);
    if (early < 0 || late < 0)
        return "it cannot be measured";
    return late - early > slack ? problem("it grew by more than %" PRId64 " KiB", slack >> 10)
                                : NULL;
}

/* A sanitizer has a heap of its own, which holds freed memory back, and finds leaks itself. */
static void report_memory(const char *backend, bool on_gpu, bool libc_heap, usage early, usage late)
{
    const char *host = "resident memory stays flat";
    if (libc_heap)
        tap_report(backend, host,
                   check_flat("resident", early.host, late.host,
                              HOST_SLACK + (on_gpu ? DRIVER_SLACK : 0)));
    else
        tap_skip(backend, host, "malloc is not the C library's");
    if (on_gpu)
        tap_report(backend, "device memory stays flat",
                   check_flat("device", early.device, late.device, DEVICE_SLACK));
}

static void start(worker *w, const char *backend, int number)
{
    *w = (worker){.first_case = number * cases_each, .failed_case = -1};
    bool ready = ndm_open(&w->ctx, backend) == NDM_OK;
    if (ready && is_on_gpu(w->ctx)) {
        w->stream = device_new_stream(w->ctx);
        ready = w->stream && ndm_set_stream(w->ctx, w->stream) == NDM_OK;
    }
    if (!ready || pthread_create(&w->thread, NULL, work, w) != 0) {
        printf("Bail out! Cannot start thread %d. %s\n", number, ndm_last_error());
        exit(1);
    }
}

static const char *finish(worker workers[THREADS])
{
    const char *found = NULL;
    int64_t cases = 0, on_gpu = 0;
    for (worker *w = workers; w < workers + THREADS; w++) {
        pthread_join(w->thread, NULL);
        if (w->failed_case >= 0)
            found = problem("case %" PRId64 ": %s", w->failed_case,
                            *w->run_totals.failure ? w->run_totals.failure
                                                   : "no memory to generate it");
        cases += w->run_totals.cases;
        on_gpu += w->run_totals.on_gpu;
        release_totals(w->ctx, &w->run_totals);
        ndm_close(w->ctx);
        if (w->stream)
            device_delete_stream(w->stream);
    }
    printf("# %" PRId64 " cases passed, %" PRId64 " ran on the GPU\n", cases, on_gpu);
    return found;
}

static void test_backend(const char *backend, bool libc_heap)
{
    static worker workers[THREADS];
    ndm_context *ctx = tap_open(backend, right_results);
    if (!ctx)
        return;
    for (int k = 0; k < THREADS; k++)
        start(&workers[k], backend, k);
    usage early = measure_when_all_wait(ctx);
    usage late = measure_when_all_wait(ctx);
    tap_report(backend, right_results, finish(workers));
    report_memory(backend, is_on_gpu(ctx), libc_heap, early, late);
    ndm_close(ctx);
}

int main(int argc, char **argv)
{
    char *rest = "";
    if (argc > 1)
        seconds = strtod(argv[1], &rest);
    if (argc > 3 || *rest || !(seconds > 0 && seconds < 1e6)) {
        fprintf(stderr, "usage: %s [SECONDS [BACKEND]]\n", argv[0]);
        return 2;
    }
    /* Only so does malloc_trim give back all that is free. */
    bool libc_heap = mallopt(M_ARENA_MAX, 1) == 1 && mallopt(M_MMAP_THRESHOLD, 1 << 20) == 1;
    /* Every kind of case comes up, and a longer run has more cases of each. */
    cases_each = (int64_t)(case_kind_count * (1 + seconds) / THREADS) + 1;
    pthread_barrier_init(&all_threads, NULL, THREADS + 1);
    test_backend(argc > 2 ? argv[2] : "cpu", libc_heap);
    if (argc <= 2)
        test_backend("cuda", libc_heap);
    return tap_finish();
}
