#include "tests/faults/tap.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int count, failures;

const char *problem(const char *format, ...)
{
    static _Thread_local char text[2048];
    char fresh[sizeof text]; /* an argument may be the last problem */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh, sizeof fresh, format, arguments);
    va_end(arguments);
    return memcpy(text, fresh, strlen(fresh) + 1);
}

void tap_report(const char *backend, const char *title, const char *found)
{
    printf("%s %d - %s: %s\n", found ? "not ok" : "ok", ++count, backend, title);
    if (found)
        printf("# %s\n", found);
    failures += found != NULL;
    fflush(stdout);
}

void tap_skip(const char *backend, const char *title, const char *reason)
{
    printf("ok %d - %s: %s # SKIP %s\n", ++count, backend, title, reason);
}

ndm_context *tap_open(const char *backend, const char *title)
{
    ndm_context *ctx = NULL;
    ndm_status status = ndm_open(&ctx, backend);
    if (status == NDM_ERR_DEVICE && !getenv("NDM_REQUIRE_GPU"))
        tap_skip(backend, title, ndm_last_error());
    else if (status != NDM_OK)
        tap_report(backend, title, ndm_last_error());
    return ctx;
}

int tap_finish(void)
{
    printf("1..%d\n", count);
    return failures > 0;
}
