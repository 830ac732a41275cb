/* The benchmark behind `ndmove bench`. docs/performance.md gives the method. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "tests/conformance/operation.h"

#include <stdio.h>

enum { BENCH_MAX_CASES = 640 };

/* Shapes and axes are written as "3, 4", and slices as in Python. */
typedef struct bench_case {
    char name[32];
    const char *group;
    op_kind op;
    int32_t from, to;
    /* One operand is a view of a row-major array: sliced, then permuted. For indexing that is the
     * table. The other operands are dense. */
    int view_of;
    char shape[96], slices[48], axes[96];
    int32_t axis;
    char index_shape[24];
    enum { UNIFORM, UNIQUE, ZIPF } pattern;
    enum { NO_HOST, PAGEABLE, PINNED } host; /* in a transfer, where the viewed operand lies */
    bool launch_bound;                       /* on a GPU, its floor is an empty launch */
} bench_case;

/* Fills `cases`, group by group, and returns how many there are. The seed picks the sweep. */
int bench_list_cases(bench_case *cases, uint64_t seed);

/* What a floor is measured by. None of them uses ndmove. */
typedef enum bench_floor {
    FLOOR_COPY,
    FLOOR_FILL,
    FLOOR_UPLOAD,
    FLOOR_DOWNLOAD,
    FLOOR_LAUNCH,
    FLOORS
} bench_floor;

/* Memory that grows on demand, and is kept from case to case. */
typedef struct bench_pool {
    char *data;
    int64_t size;
} bench_pool;

/* Starts as zeros, but for ctx and on_gpu. */
typedef struct bench_rig {
    ndm_context *ctx;
    bool on_gpu;
    bench_pool random;         /* on the host: every case's source data */
    bench_pool own[OPERANDS];  /* in the context's memory */
    bench_pool host[OPERANDS]; /* a transfer's pageable destination, and the index */
    bench_pool pinned;
    double floor_us[FLOORS]; /* for a byte, or a launch; 0 until measured */
    bool wrong_result;
    char failure[768];
} bench_rig;

#define BENCH_FAIL(rig, ...) (snprintf((rig)->failure, sizeof(rig)->failure, __VA_ARGS__), false)

/* Functions that return bool have set rig->failure when it is false. */
static inline bool bench_ok(bench_rig *rig, ndm_status status)
{
    return status == NDM_OK || BENCH_FAIL(rig, "%s", ndm_last_error());
}

typedef struct bench_result {
    double us, floor_us;
    int64_t bytes;
    const char *kernel;
} bench_result;

/* Checks a case's result, and then times it. */
bool bench_measure(bench_rig *rig, const bench_case *c, bench_result *result);
void bench_close(bench_rig *rig);

/* A case made ready: the call, and the same on host copies of what its operands hold. */
typedef struct bench_setup {
    op_call call, mirror;
    int64_t floor_bytes;
} bench_setup;
bool bench_prepare(bench_rig *rig, const bench_case *c, bench_setup *setup);

/* After one call: compares samples of the destination with the oracle. */
bool bench_check(bench_rig *rig, const bench_setup *setup);

/* Microseconds for one call of `step`: the median over batches that each end with ndm_sync. */
bool bench_time(bench_rig *rig, bool (*step)(bench_rig *, const void *), const void *argument,
                double *us);

/* Sorts the values. */
double bench_median(double *values, int count);

bool bench_floor_us(bench_rig *rig, bench_floor floor, double *us);

bool bench_reserve_own(bench_rig *rig, int operand, int64_t bytes);
bool bench_reserve_host(bench_rig *rig, bench_pool *pool, int64_t bytes);
bool bench_reserve_pinned(bench_rig *rig, int64_t bytes);

/* Makes rig->random and rig->own[SRC] hold at least this many bytes, the same in both. */
bool bench_reserve_random(bench_rig *rig, int64_t bytes);

/* Copies bytes from the host to the context's memory, or to the host. */
bool bench_move(bench_rig *rig, void *dst, bool dst_on_host, void *src, int64_t bytes);

#endif
