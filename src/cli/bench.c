/* `ndmove bench`: which cases to run, and how to print them. bench/ does the measuring. */
#include "bench/bench.h"

#include "src/cli/cli.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct request {
    const char *backend;
    bool json, list, sweep;
    int64_t seed;
    char **names;
    int name_count;
} request;

static bool is_named(const bench_case *c, const char *name)
{
    return strcmp(c->name, name) == 0 || strcmp(c->group, name) == 0;
}

static bool is_wanted(const bench_case *c, const request *r, bool on_gpu)
{
    for (int k = 0; k < r->name_count; k++)
        if (is_named(c, r->names[k]))
            return true;
    if (r->sweep || r->name_count)
        return r->sweep && is_named(c, "sweep");
    return r->list || is_named(c, "copies") || is_named(c, "indexing") ||
           (on_gpu && is_named(c, "transfers"));
}

static const char *unknown_name(const bench_case *cases, int count, const request *r)
{
    for (int k = 0; k < r->name_count; k++) {
        int found = 0;
        while (found < count && !is_named(&cases[found], r->names[k]))
            found++;
        if (found == count)
            return r->names[k];
    }
    return NULL;
}

static int keep_wanted(bench_case *cases, int count, const request *r, bool on_gpu)
{
    int kept = 0;
    for (int k = 0; k < count; k++)
        if (is_wanted(&cases[k], r, on_gpu))
            cases[kept++] = cases[k];
    return kept;
}

static void open_json_object(const bench_case *c, bool first)
{
    printf("%s  {\"case\": \"%s\", \"group\": \"%s\"", first ? "" : ",\n", c->name, c->group);
}

/* The JSON form is complete: bench/peers.py builds its cases from it. */
static void list_case(const bench_case *c, bool json, bool first)
{
    static const char *const patterns[] = {"uniform", "unique", "zipf"};
    static const char *const hosts[] = {"", "pageable", "pinned"};
    if (!json) {
        printf("%-10s %-24s %s %s to %s, (%s)%s%s%s%s%s\n", c->group, c->name, op_name(c->op),
               ndm_dtype_name(c->from), ndm_dtype_name(c->to), c->shape, *c->slices ? " [" : "",
               c->slices, *c->slices ? "]" : "", *c->axes ? " axes " : "", c->axes);
        return;
    }
    open_json_object(c, first);
    printf(", \"op\": \"%s\", \"from\": \"%s\", \"to\": \"%s\", \"shape\": [%s], \"slices\": "
           "\"%s\", \"axes\": [%s], "
           "\"view_of\": \"%s\", \"axis\": %d, \"index_shape\": [%s], \"pattern\": \"%s\", "
           "\"host\": \"%s\"}",
           op_name(c->op), ndm_dtype_name(c->from), ndm_dtype_name(c->to), c->shape, c->slices,
           c->axes, c->view_of == DST ? "dst" : "src", c->axis, c->index_shape,
           patterns[c->pattern], hosts[c->host]);
}

static void print_result(const bench_case *c, const bench_result *result, bool json, bool first)
{
    double rate = (double)result->bytes / result->us / 1e3, share = result->floor_us / result->us;
    if (json) {
        open_json_object(c, first);
        printf(", \"us\": %.3f, \"floor_us\": %.3f, \"gb_per_s\": %.1f, \"share\": %.4f, "
               "\"kernel\": \"%s\"}",
               result->us, result->floor_us, rate, share, result->kernel);
    } else {
        printf("%-24s %12.2f %12.2f %8.1f %6.1f%%  %s\n", c->name, result->us, result->floor_us,
               rate, 100 * share, result->kernel);
    }
    fflush(stdout);
}

static void print_summaries(const bench_case *cases, double *shares, int count)
{
    for (int first = 0, end = 0; first < count; first = end) {
        double log_sum = 0;
        for (; end < count && strcmp(cases[end].group, cases[first].group) == 0; end++)
            log_sum += log(shares[end]);
        int size = end - first;
        if (size < 2)
            continue;
        double median = bench_median(shares + first, size);
        printf("%s: %d cases, geometric mean %.1f%%, median %.1f%%, worst %.1f%%\n",
               cases[first].group, size, 100 * exp(log_sum / size), 100 * median,
               100 * shares[first]);
    }
}

static int run_cases(ndm_context *ctx, const bench_case *cases, int count, bool json)
{
    static double shares[BENCH_MAX_CASES];
    bench_rig rig = {.ctx = ctx, .on_gpu = strcmp(ndm_context_backend(ctx), "cpu") != 0};
    int done = 0;
    if (json)
        puts("[");
    else
        printf("backend: %s\n%-24s %12s %12s %8s %7s  %s\n", cli_describe(ctx), "case", "us",
               "floor us", "GB/s", "share", "kernel");
    for (; done < count; done++) {
        bench_result result;
        cli_progress(cases[done].name, done, count);
        bool measured = bench_measure(&rig, &cases[done], &result);
        cli_progress(NULL, 0, 0);
        if (!measured)
            break;
        print_result(&cases[done], &result, json, done == 0);
        shares[done] = result.floor_us / result.us;
    }
    if (json)
        puts("\n]");
    else
        print_summaries(cases, shares, done);
    bench_close(&rig);
    if (done == count)
        return 0;
    fprintf(stderr, "ndmove: %s: %s\n", cases[done].name, rig.failure);
    return rig.wrong_result ? EXIT_MISMATCH : EXIT_CANNOT_RUN;
}

static int bench(const request *r)
{
    static bench_case cases[BENCH_MAX_CASES];
    int count = bench_list_cases(cases, (uint64_t)r->seed);
    if (unknown_name(cases, count, r))
        return cli_misuse("'ndmove bench --list' has no case or group",
                          unknown_name(cases, count, r));
    if (r->list) {
        count = keep_wanted(cases, count, r, true);
        fputs(r->json ? "[\n" : "", stdout);
        for (int k = 0; k < count; k++)
            list_case(&cases[k], r->json, k == 0);
        fputs(r->json ? "\n]\n" : "", stdout);
        return 0;
    }
    ndm_context *ctx = NULL;
    int status = cli_open(&ctx, r->backend);
    if (status == 0)
        status = run_cases(
            ctx, cases, keep_wanted(cases, count, r, strcmp(ndm_context_backend(ctx), "cpu") != 0),
            r->json);
    ndm_close(ctx);
    return status;
}

int cli_bench(int argc, char **argv)
{
    static const struct option options[] = {{"backend", required_argument, NULL, 'b'},
                                            {"json", no_argument, NULL, 'j'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"sweep", no_argument, NULL, 'w'},
                                            {"seed", required_argument, NULL, 's'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    request r = {.seed = 1};
    for (int option = 0; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'b': r.backend = optarg; break;
        case 'j': r.json = true; break;
        case 'l': r.list = true; break;
        case 'w': r.sweep = true; break;
        case 's':
            if (!cli_parse_count(optarg, 0, &r.seed))
                return cli_misuse("expected a number from 0 up, not", optarg);
            break;
        default: return cli_other_option(option, argv);
        }
    }
    r.names = argv + optind;
    r.name_count = argc - optind;
    return bench(&r);
}
