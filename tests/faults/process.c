/* What a process may do around the library: unload it, fork before loading it, or run out of room
 * for threads. Each test is this program run afresh, which has neither the library nor OpenMP yet.
 */
#include <dlfcn.h>
#include <ndmove/ndmove.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 16 << 20, SKIPPED = 77 };

static char array[BYTES];
static void *library;

#define FUNCTION(name) (__extension__(__typeof__(&(name))) dlsym(library, #name))

static bool fills_on_threads(int32_t threads, char value)
{
    ndm_view dst = {array, NDM_U8, .rank = 1, .shape = {BYTES}, .strides = {1}},
             src = {&value, NDM_U8};
    ndm_context *ctx = NULL;
    library = library ? library : dlopen(LIBRARY, RTLD_NOW);
    if (!library || FUNCTION(ndm_open)(&ctx, "cpu") || FUNCTION(ndm_set_threads)(ctx, threads) ||
        FUNCTION(ndm_fill)(ctx, &dst, &src, NULL))
        return false;
    FUNCTION(ndm_close)(ctx);
    return array[0] == value && memcmp(array, array + 1, BYTES - 1) == 0;
}

static int status_of(pid_t child)
{
    int status = 0;
    return child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status)
               ? WEXITSTATUS(status)
               : 1;
}

static int unloading_after_a_threaded_call(void)
{
    for (char round = 1; round <= 3; round++) {
        if (!fills_on_threads(2, round) || dlclose(library) != 0)
            return 1;
        library = NULL;
        usleep(50000); /* OpenMP's threads are still spinning */
    }
    return 0;
}

static void do_nothing(void *unused) { (void)unused; }

/* As another library would. */
static bool run_openmp_team(unsigned threads)
{
    void *openmp = dlopen("libgomp.so.1", RTLD_NOW);
    if (openmp)
        (__extension__(void (*)(void (*)(void *), void *, unsigned, unsigned))
             dlsym(openmp, "GOMP_parallel"))(do_nothing, NULL, threads, 0);
    return openmp;
}

static int loading_in_a_child_whose_parent_used_openmp(void)
{
    if (!run_openmp_team(4))
        return SKIPPED;
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        _exit(!fills_on_threads(4, 1));
    }
    return status_of(child);
}

/* Leaves room for this many more stacks of a gigabyte. */
static bool limit_address_space(int stacks)
{
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    bool read = file && fgets(line, sizeof line, file);
    if (file)
        fclose(file);
    rlim_t now = strtoull(line, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE);
    return read && setrlimit(RLIMIT_AS, &(struct rlimit){now + ((rlim_t)(2 * stacks + 1) << 29),
                                                         RLIM_INFINITY}) == 0;
}

static int a_call_with_room_for_few_stacks(void)
{
    setenv("OMP_STACKSIZE", "1G", 1);
    return !(fills_on_threads(1, 1) && limit_address_space(0) && fills_on_threads(16, 2) &&
             limit_address_space(4) && fills_on_threads(16, 3) && fills_on_threads(2, 4) &&
             fills_on_threads(64, 5));
}

static int a_call_after_another_library_ended_the_threads(void)
{
    setenv("OMP_STACKSIZE", "1G", 1);
    if (!fills_on_threads(8, 1) || !run_openmp_team(2))
        return SKIPPED;
    usleep(200000); /* for them to end */
    return !(limit_address_space(0) && fills_on_threads(8, 2));
}

static int a_call_with_room_for_no_process(void)
{
    if (!fills_on_threads(1, 1) || (getuid() == 0 && setuid(65534) != 0)) /* root has no limit */
        return SKIPPED;
    return setrlimit(RLIMIT_NPROC, &(struct rlimit){1, 1}) != 0 || !fills_on_threads(16, 2);
}

#define TEST(name)  \
    {               \
#name, name \
    }

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } tests[] = {
        TEST(unloading_after_a_threaded_call), TEST(loading_in_a_child_whose_parent_used_openmp),
        TEST(a_call_with_room_for_few_stacks), TEST(a_call_after_another_library_ended_the_threads),
        TEST(a_call_with_room_for_no_process)};
    int count = sizeof tests / sizeof *tests, failures = 0;
    for (int k = 0; k < count; k++) {
        if (argc > 1 && strcmp(argv[1], tests[k].name) == 0)
            return tests[k].run();
        if (argc > 1)
            continue;
        fflush(stdout);
        pid_t child = access(LIBRARY, R_OK) == 0 ? fork() : -1;
        if (child == 0)
            _exit(execl("/proc/self/exe", argv[0], tests[k].name, (char *)NULL));
        int status = access(LIBRARY, R_OK) == 0 ? status_of(child) : SKIPPED; /* a static build */
        failures += status != 0 && status != SKIPPED;
        printf("%s %d - %s%s\n", status == 0 || status == SKIPPED ? "ok" : "not ok", k + 1,
               tests[k].name, status == SKIPPED ? " # SKIP" : "");
    }
    printf("1..%d\n", count);
    return argc > 1 || failures;
}
