/* Runs conformance cases on a context, through the public API alone. */
#ifndef CONFORMANCE_RUN_H
#define CONFORMANCE_RUN_H

#include "tools/verify/oracle/case.h"

#include <stdio.h>

/* Starts as all zeros. */
typedef struct run_totals {
    int64_t cases, on_gpu;
    uint64_t digest; /* of the statuses and bytes that the backend gave */
    /* If set, host buffers that fit lie here, host_room bytes apart: a test's way to pin them. */
    char *host_arena;
    int64_t host_room;
    ndm_view pinned; /* otherwise, pinned buffers lie here: pinning for each case would be slow */
    char failure[1024]; /* what went wrong in the case that failed */
} run_totals;

#define FAIL(t, ...) (snprintf((t)->failure, sizeof(t)->failure, __VA_ARGS__), false)

/* Frees the pinned memory that cases on a GPU have left in the run_totals. So does ndm_close. */
void release_totals(ndm_context *ctx, run_totals *t);

/* Whether the backend did what the oracle did. */
bool case_run(ndm_context *ctx, const test_case *c, run_totals *t);

/* The same for a case of ndm_compare and ndm_digest. A full run has so many. */
enum { INSPECTIONS = 1000 };
bool inspection_run(ndm_context *ctx, uint64_t seed, int64_t number, run_totals *t);

/* Whether the call may leave these bytes in the destination's buffer. */
bool case_accepts(const test_case *c, const uint8_t *got, run_totals *t);

/* A kernel of the context's backend that it has never run, or NULL. */
const char *unused_kernel(const ndm_context *ctx);

/* How often the context has run kernels whose names start with `prefix`. */
uint64_t kernel_uses(const ndm_context *ctx, const char *prefix);

/* The call and its operands, for people. */
void case_print(FILE *out, const test_case *c);

/* Describes the first difference between a buffer that the call writes and what was expected. */
void case_explain(const test_case *c, int buffer, const uint8_t *got, char *text, size_t size);

#endif
