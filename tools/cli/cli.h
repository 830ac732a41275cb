/* The ndmove command. It uses the library through the public header alone. */
#ifndef NDMOVE_CLI_H
#define NDMOVE_CLI_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

enum { EXIT_MISMATCH = 1, EXIT_USAGE = 2, EXIT_CANNOT_RUN = 3 };

/* Each takes the arguments from its own name on, and returns the exit status. */
int cli_info(int argc, char **argv);
int cli_verify(int argc, char **argv);
int cli_bench(int argc, char **argv);

/* Prints the usage: on request (returns 0), or after a mistake (returns EXIT_USAGE). */
int cli_help(void);
int cli_misuse(const char *complaint, const char *argument);

/* What to do when getopt_long, with ":h" for its short options, returns none of a command's own. */
int cli_other_option(int option, char **argv);

/* A whole number from `least` to INT64_MAX, in decimal. */
bool cli_parse_count(const char *text, int64_t least, int64_t *value);

/* Opens a context, or says why not and returns the exit status. */
int cli_open(ndm_context **ctx, const char *backend);

/* "cuda:0 (NVIDIA ...)". The text lasts until the next call. */
const char *cli_describe(const ndm_context *ctx);

/* One line on standard error, if that is a terminal. NULL erases it. */
void cli_progress(const char *what, int64_t done, int64_t total);

#endif
