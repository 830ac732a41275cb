#include "tools/cli/cli.h"
#include "tools/verify/run.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

typedef struct selection {
    int64_t seed, first, count;
} selection;

static int run_case(ndm_context *ctx, int64_t seed, int64_t number, run_totals *t)
{
    test_case c;
    int status = 0;
    if (!case_generate(&c, (uint64_t)seed, number)) {
        fprintf(stderr, "ndmove: out of memory for case %" PRId64 "\n", number);
        status = EXIT_CANNOT_RUN;
    } else if (!case_run(ctx, &c, t)) {
        cli_progress(NULL, 0, 0);
        printf("FAILED case %" PRId64 ": %s\n", number, t->failure);
        case_print(stdout, &c);
        printf("replay: ndmove verify --backend %s:%d --seed %" PRId64 " --case %" PRId64 "\n",
               ndm_context_backend(ctx), ndm_context_device(ctx), seed, number);
        status = EXIT_MISMATCH;
    }
    case_free(&c);
    return status;
}

static int verify(ndm_context *ctx, const selection *cases)
{
    run_totals t = {0};
    printf("backend: %s\nseed: %" PRId64 "\n", cli_describe(ctx), cases->seed);
    fflush(stdout);
    for (int64_t done = 0; done < cases->count; done++) {
        if (done % 64 == 0)
            cli_progress("cases", done, cases->count);
        int status = run_case(ctx, cases->seed, cases->first + done, &t);
        if (status)
            return status;
    }
    cli_progress(NULL, 0, 0);
    for (int64_t number = 0; number < INSPECTIONS && cases->count >= case_cycle(); number++) {
        if (!inspection_run(ctx, (uint64_t)cases->seed, number, &t)) {
            printf("FAILED comparison or digest %" PRId64 ": %s\n", number, t.failure);
            return EXIT_MISMATCH;
        }
    }
    /* A route that is off leaves its kernel unused, and perhaps others. */
    if (cases->count >= case_cycle() && !getenv("NDM_ROUTES_OFF") && unused_kernel(ctx)) {
        printf("FAILED: no case reached the kernel %s\n", unused_kernel(ctx));
        return EXIT_MISMATCH;
    }
    printf("cases: %" PRId64 " passed, %" PRId64 " ran on the GPU\ndigest: %016" PRIx64 "\n",
           t.cases, t.on_gpu, t.digest);
    return 0;
}

int cli_verify(int argc, char **argv)
{
    static const struct option options[] = {
        {"backend", required_argument, NULL, 'b'}, {"seed", required_argument, NULL, 's'},
        {"cases", required_argument, NULL, 'n'},   {"case", required_argument, NULL, 'c'},
        {"help", no_argument, NULL, 'h'},          {0}};
    selection cases = {DEFAULT_SEED, -1, case_cycle()};
    const char *backend = NULL;
    for (int option = 0; (option = getopt_long(argc, argv, ":h", options, NULL)) != -1;) {
        switch (option) {
        case 'b': backend = optarg; break;
        case 's':
        case 'c':
            if (!cli_parse_count(optarg, 0, option == 's' ? &cases.seed : &cases.first))
                return cli_misuse("expected a number from 0 up, not", optarg);
            break;
        case 'n':
            if (!cli_parse_count(optarg, 1, &cases.count))
                return cli_misuse("expected a number from 1 up, not", optarg);
            break;
        default: return cli_other_option(option, argv);
        }
    }
    if (optind < argc)
        return cli_misuse("unexpected argument", argv[optind]);
    if (cases.first < 0)
        cases.first = 0;
    else
        cases.count = 1;

    ndm_context *ctx = NULL;
    int status = cli_open(&ctx, backend);
    if (status == 0)
        status = verify(ctx, &cases);
    ndm_close(ctx);
    return status;
}
