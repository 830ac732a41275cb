/* `ndmove bench`: which cases to run, and how to print them. bench/ does the measuring. */
#include "tools/bench/bench.h"

#include "tools/cli/cli.h"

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
    return r->list || is_named(c, "copies") || is_named(c, "indexing") || is_named(c, "fused") ||
           is_named(c, "scaled") || (on_gpu && is_named(c, "transfers"));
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

static const char *const pattern_names[] = {"uniform", "unique", "zipf",     "hot",
                                            "sorted",  "mesh",   "half-zero"};
static const char *const rule_names[] = {"divide", "multiply", "floor", "ceil", "given"};
static const char *const apply_names[] = {"divide", "reciprocal"};
static const char *const host_names[] = {"", "pageable", "pinned"};

static const char *json_bool(bool value) { return value ? "true" : "false"; }

/* bench/peers.py builds its cases from the JSON form. */
static void list_case_as_json(const bench_case *c, bool first)
{
    open_json_object(c, first);
    printf(", \"op\": \"%s\", \"from\": \"%s\", \"to\": \"%s\"", bench_op_name(c),
           ndm_dtype_name(c->from), ndm_dtype_name(c->to));
    printf(", \"shape\": [%s], \"slices\": \"%s\", \"axes\": [%s], \"view_of\": \"%s\"",
           c->viewed.shape, c->viewed.slices, c->viewed.axes, c->view_of == DST ? "dst" : "src");
    printf(", \"axis\": %d, \"index_shape\": [%s], \"pattern\": \"%s\", \"host\": \"%s\"", c->axis,
           c->index_shape, pattern_names[c->pattern], host_names[c->host]);
    printf(", \"values_shape\": [%s], \"values_slices\": \"%s\", \"values_axes\": [%s]",
           c->values.shape, c->values.slices, c->values.axes);
    if (c->scaling.scales)
        printf(", \"block\": [%s], \"scales\": \"%s\", \"rule\": \"%s\", \"apply\": \"%s\", "
               "\"tensor_scale\": %s, \"zero\": %s",
               c->scaling.block, ndm_dtype_name(c->scaling.scales), rule_names[c->scaling.rule],
               apply_names[c->scaling.apply], json_bool(c->scaling.tensor_scale),
               json_bool(c->scaling.zero));
    printf(", \"expanded\": %s, \"only_from_c\": %s", json_bool(c->expanded),
           json_bool(c->form != PLAIN || c->half_off || c->saturate || c->one_thread || c->busy ||
                     c->pattern == MESH || (c->host != NO_HOST && op_has_index(c->op))));
    printf(", \"index_dtype\": \"%s\", \"index_mode\": \"%s\", \"any_order\": %s, "
           "\"huge_table\": %s}",
           c->i32_index ? "i32" : "i64", bench_mode_name(c->index_mode), json_bool(c->any_order),
           json_bool(c->huge_table));
}

static void print_layout(const char *lead, const bench_layout *layout)
{
    printf("%s(%s)", lead, layout->shape);
    if (*layout->slices)
        printf(" [%s]", layout->slices);
    if (*layout->axes)
        printf(" axes %s", layout->axes);
}

static void list_case(const bench_case *c)
{
    printf("%-11s %-28s %s %s to %s", c->group, c->name, bench_op_name(c), ndm_dtype_name(c->from),
           ndm_dtype_name(c->to));
    print_layout(op_has_index(c->op) ? ", table " : ", ", &c->viewed);
    if (c->op == OP_MOVE) {
        print_layout(" from ", &c->values);
        printf("; %s entries (%s)", pattern_names[c->pattern], c->index_shape);
    }
    if (c->scaling.scales)
        printf("; %s scales%s for blocks (%s)%s", ndm_dtype_name(c->scaling.scales),
               c->scaling.zero ? " and zeros" : "", c->scaling.block,
               c->scaling.tensor_scale ? ", and a tensor scale" : "");
    if (op_has_index(c->op))
        printf("; axis %d, %s%s index (%s)", c->axis, pattern_names[c->pattern],
               c->i32_index ? " i32" : "", c->index_shape);
    if (*c->values.slices || *c->values.axes)
        print_layout("; values ", &c->values);
    if (c->form == HALO_CALLS || c->form == HALO_BATCH)
        printf("; its 26 halo regions, %d deep", BENCH_HALO_DEPTH);
    if (c->host != NO_HOST)
        printf("; %s is %s", c->view_of == DST ? "dst" : "src", host_names[c->host]);
    if (c->index_mode != NDM_INDEX_CHECK)
        printf("; %s", bench_mode_name(c->index_mode));
    printf("%s%s%s%s%s%s\n", c->expanded ? "; expanded" : "",
           c->half_off ? "; half off the axis" : "", c->saturate ? "; saturating" : "",
           c->one_thread ? "; one thread" : "", c->busy ? "; busy cores" : "",
           c->any_order ? "; any order" : "");
}

static void list_cases(const bench_case *cases, int count, bool json)
{
    fputs(json ? "[\n" : "", stdout);
    for (int k = 0; k < count; k++)
        if (json)
            list_case_as_json(&cases[k], k == 0);
        else
            list_case(&cases[k]);
    fputs(json ? "\n]\n" : "", stdout);
}

/* The most that case `number` should take, or 0 if this run gives nothing to hold it against. */
static double allowed_us(const bench_case *cases, const bench_result *results, int number,
                         bool on_gpu)
{
    const bench_case *c = &cases[number];
    if (c->form == HALO_BATCH && !on_gpu) /* a CPU has no launches to save */
        return 0;
    if (!c->original)
        return on_gpu ? c->allowance * results[number].floor_us : 0;
    for (int k = 0; k < number; k++)
        if (strcmp(cases[k].name, c->original) == 0)
            return c->allowance * results[k].us *
                   fmax(1, (double)results[number].bytes / (double)results[k].bytes);
    return 0;
}

static void print_result(const bench_case *c, const bench_result *result, bool json, bool first)
{
    double rate = (double)result->bytes / result->us / 1e3, share = result->floor_us / result->us;
    if (json) {
        open_json_object(c, first);
        printf(", \"us\": %.3f, \"floor_us\": %.3f, \"gb_per_s\": %.1f, \"share\": %.4f, "
               "\"kernel\": \"%s\"",
               result->us, result->floor_us, rate, share, result->kernel);
        if (result->allowed_us > 0)
            printf(", \"allowed_us\": %.3f", result->allowed_us);
        putchar('}');
    } else {
        printf("%-28s %12.2f %12.2f %8.1f %6.1f%%  %s", c->name, result->us, result->floor_us, rate,
               100 * share, result->kernel);
        if (result->allowed_us > 0)
            printf("  %.2f of the %.2f us allowed%s", result->us / result->allowed_us,
                   result->allowed_us, result->us > result->allowed_us ? ": OVER" : "");
        putchar('\n');
    }
    fflush(stdout);
}

static void print_summary(const char *group, const bench_result *results, int count)
{
    double shares[BENCH_MAX_CASES], log_sum = 0;
    int limited = 0, over = 0;
    for (int k = 0; k < count; k++) {
        shares[k] = results[k].floor_us / results[k].us;
        log_sum += log(shares[k]);
        limited += results[k].allowed_us > 0;
        over += results[k].allowed_us > 0 && results[k].us > results[k].allowed_us;
    }
    double median = bench_median(shares, count);
    printf("%s: %d cases, geometric mean %.1f%%, median %.1f%%, worst %.1f%%", group, count,
           100 * exp(log_sum / count), 100 * median, 100 * shares[0]);
    if (limited)
        printf("; %d of %d over their allowance", over, limited);
    putchar('\n');
}

static void print_summaries(const bench_case *cases, const bench_result *results, int count)
{
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(cases[end].group, cases[first].group) == 0)
            end++;
        if (end - first > 1)
            print_summary(cases[first].group, results + first, end - first);
    }
}

static int run_cases(ndm_context *ctx, const bench_case *cases, int count, bool json)
{
    static bench_result results[BENCH_MAX_CASES];
    bench_rig rig = {.ctx = ctx, .on_gpu = strcmp(ndm_context_backend(ctx), "cpu") != 0};
    int done = 0;
    if (json)
        puts("[");
    else
        printf("backend: %s\n%-28s %12s %12s %8s %7s  %s\n", cli_describe(ctx), "case", "us",
               "floor us", "GB/s", "share", "kernel");
    for (; done < count; done++) {
        cli_progress(cases[done].name, done, count);
        bool measured = bench_measure(&rig, &cases[done], &results[done]);
        cli_progress(NULL, 0, 0);
        if (!measured)
            break;
        results[done].allowed_us = allowed_us(cases, results, done, rig.on_gpu);
        print_result(&cases[done], &results[done], json, done == 0);
    }
    if (json)
        puts("\n]");
    else
        print_summaries(cases, results, done);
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
        list_cases(cases, keep_wanted(cases, count, r, true), r->json);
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
