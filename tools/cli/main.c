#include "tools/cli/cli.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int cli_help(void)
{
    fputs("Usage: ndmove COMMAND [OPTION...]\n"
          "\n"
          "  info      List the backends and devices, and why one is unavailable.\n"
          "\n"
          "  verify    Check a backend, bit for bit, against an independent oracle.\n"
          "    --backend B   auto, cpu, cuda, cuda:N or cuda:near\n"
          "                  (default: $NDM_BACKEND, else auto)\n"
          "    --seed N      which cases to draw (default: 1)\n"
          "    --cases N     how many (default: each kind of case with each pair of dtypes)\n"
          "    --case N      only this one, to replay a failure\n"
          "\n"
          "  bench [CASE...]   Time cases or groups of cases against the memory floor.\n"
          "    --backend B   as above\n"
          "    --json        print JSON instead of a table\n"
          "    --list        print the cases and their groups, and run none\n"
          "    --sweep       run 200 random permutations\n"
          "    --seed N      which cases the groups sweep and index_sweep draw (default: 1)\n"
          "    Groups: copies, indexing, fused, scaled, transfers (these five by default),\n"
          "    layouts, casts, fills, sweep, small, any_order, variants (name indexing too, to\n"
          "    see each against its allowance), index_sweep, sparse (takes 10 GB), offload,\n"
          "    fused_more, scaled_more, checks, checks_more, windows, batches, ladder,\n"
          "    grouped_ladder, mixed, cliffs, cpu_ladder, cpu_forms, images and assembly.\n"
          "\n"
          "  --help, --version\n"
          "\n"
          "Exit status: 0 success, 1 a wrong result, 2 bad usage, 3 could not run.\n",
          stdout);
    return 0;
}

int cli_misuse(const char *complaint, const char *argument)
{
    fprintf(stderr, "ndmove: %s '%s'\nTry 'ndmove --help'.\n", complaint, argument);
    return EXIT_USAGE;
}

int cli_other_option(int option, char **argv)
{
    if (option == 'h')
        return cli_help();
    if (option == ':')
        return cli_misuse("a value is missing after", argv[optind - 1]);
    return cli_misuse("unknown option",
                      optopt ? (char[]){'-', (char)optopt, '\0'} : argv[optind - 1]);
}

bool cli_parse_count(const char *text, int64_t least, int64_t *value)
{
    char *end = NULL;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return errno == 0 && end != text && *end == '\0' && *value >= least;
}

int cli_open(ndm_context **ctx, const char *backend)
{
    ndm_status status = ndm_open(ctx, backend);
    if (status == NDM_OK)
        return 0;
    fprintf(stderr, "ndmove: %s\n", ndm_last_error());
    return status == NDM_ERR_ARGUMENT ? EXIT_USAGE : EXIT_CANNOT_RUN;
}

const char *cli_describe(const ndm_context *ctx)
{
    static char text[320];
    char device[256] = "";
    ndm_device_describe(ndm_context_backend(ctx), ndm_context_device(ctx), device, sizeof device);
    snprintf(text, sizeof text, "%s:%d (%s)", ndm_context_backend(ctx), ndm_context_device(ctx),
             device);
    return text;
}

void cli_progress(const char *what, int64_t done, int64_t total)
{
    if (!isatty(STDERR_FILENO))
        return;
    fputs("\r\033[K", stderr);
    if (what)
        fprintf(stderr, "[%" PRId64 "/%" PRId64 "] %s", done, total, what);
}

static int run(int argc, char **argv)
{
    if (argc < 2) {
        cli_help();
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        return cli_help();
    if (strcmp(argv[1], "--version") == 0)
        return printf("ndmove %s\n", ndm_version()) < 0;
    if (strcmp(argv[1], "info") == 0)
        return cli_info(argc - 1, argv + 1);
    if (strcmp(argv[1], "verify") == 0)
        return cli_verify(argc - 1, argv + 1);
    if (strcmp(argv[1], "bench") == 0)
        return cli_bench(argc - 1, argv + 1);
    return cli_misuse("unknown command", argv[1]);
}

int main(int argc, char **argv)
{
    int status = run(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("ndmove: standard output");
    return EXIT_CANNOT_RUN;
}
