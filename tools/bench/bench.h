/* The benchmark behind `ndmove bench`. docs/performance.md gives the method. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "tools/verify/oracle/operation.h"

#include <stdio.h>

enum { BENCH_MAX_CASES = 4096, BENCH_HALO_DEPTH = 2 };

/* A view of a row-major array: sliced, then permuted. Shapes and axes are written as "3, 4", and
 * slices as in Python. */
typedef struct bench_layout {
    char shape[96], slices[48], axes[96];
} bench_layout;

/* How indices are drawn. In HOT, half of them are equal, and the rest are as in ZIPF; in HALF_ZERO
 * they are UNIFORM. MESH lists the 8 corners of each cell of a cubic grid. */
typedef enum bench_pattern { UNIFORM, UNIQUE, ZIPF, HOT, SORTED, MESH, HALF_ZERO } bench_pattern;

/* How the work is done: as it stands, by ndm_copy_window, on the viewed array's halo regions, or
 * without ndmove, by the loop that a user would write. The last three time ndm_digest of the
 * source, or ndm_compare of both sides: after the copy, or with every byte of the destination
 * changed. */
typedef enum bench_form {
    PLAIN,
    WINDOWED,
    HALO_CALLS,
    HALO_BATCH,
    SERIAL_LOOP,
    DIGESTED,
    COMPARED,
    DIFFERING
} bench_form;

/* The parts of a fused move. `viewed` is its destination, `values` its source, and `index_shape`
 * its entries. */
typedef struct bench_move {
    int indices[2]; /* of DST and SRC, each drawn by the case's pattern */
    enum {
        AS_INDEXED,
        BY_OFFSETS,
        GROUPED, /* ndm_group has turned the destination's index into offsets and an order */
        MASKED   /* ndm_nonzero makes the source's index, as part of the work */
    } entries;
    int32_t reduction, start; /* the first also serves the two reduce calls */
    bool weighted;
    bool in_place; /* the source is the destination */
} bench_move;

/* The parts of a scaled cast. `block` is written as a shape is, with -1 for a whole axis. To
 * dequantize, `rule` and `apply` say how the codes were made. */
typedef struct bench_scaling {
    char block[24];
    int32_t scales, rule, apply;
    bool tensor_scale, zero;
} bench_scaling;

typedef struct bench_case {
    char name[32];
    const char *group;
    op_kind op;
    int32_t from, to;
    int view_of; /* the operand that `viewed` describes; for indexing, the table */
    bench_layout viewed;
    int32_t axis;
    char index_shape[48];
    bench_pattern pattern;
    bench_layout values; /* the other of DST and SRC; dense if this is empty */
    bool i32_index, any_order, saturate;
    bool expanded;     /* a per-element call's index is a vector, repeated along the second axis */
    bool half_off;     /* half of the indices lie off the axis, where the mode still takes them */
    bool one_thread;   /* of the CPU backend */
    bool busy;         /* other threads spin on every core */
    bool launch_bound; /* on a GPU, its floor is an empty launch */
    bool replayed;     /* on a GPU, it is timed in a graph, so that no host time counts */
    bool huge_table;   /* which repeats one row, and has no host copy */
    int32_t index_mode;
    enum { NO_HOST, PAGEABLE, PINNED } host; /* in a transfer, where the viewed operand lies */
    bench_form form;
    bench_move move;
    bench_scaling scaling;
    /* It should take at most `allowance` times as long as the case named `original`, or without one
     * as an empty launch. 0 sets no limit. */
    const char *original;
    double allowance;
} bench_case;

static inline int64_t view_bytes(const ndm_view *view)
{
    return ndm_view_count(view) * (int64_t)ndm_dtype_size(view->dtype);
}

static inline bool bench_writes_table(op_kind op)
{
    return op_has_index(op) && !op_reads_table(op);
}

static inline const char *bench_op_name(const bench_case *c)
{
    return c->form == WINDOWED      ? "copy_window"
           : c->form == HALO_BATCH  ? "copy_batch"
           : c->form == SERIAL_LOOP ? "loop"
           : c->form == DIGESTED    ? "digest"
           : c->form >= COMPARED    ? "compare"
                                    : op_name(c->op);
}

static inline const char *bench_mode_name(int32_t index_mode)
{
    return (const char *[]){"check", "skip", "clamp", "wrap"}[index_mode];
}

/* These fill `cases`, group by group, and return how many there are. The seed picks the sweeps. */
int bench_list_cases(bench_case *cases, uint64_t seed);
int bench_list_any_order(bench_case *cases, const bench_case *originals, int count);
int bench_list_variants(bench_case *cases, const bench_case *originals, int count);
int bench_list_small_indexing(bench_case *cases);
int bench_list_sparse(bench_case *cases);
int bench_list_fused(bench_case *cases);
int bench_list_scaled(bench_case *cases);
int bench_list_ladders(bench_case *cases);
int bench_list_cpu_cases(bench_case *cases);
int bench_list_cliffs(bench_case *cases);
int bench_list_index_sweep(bench_case *cases, uint64_t seed);
int bench_list_mixed_sweep(bench_case *cases, uint64_t seed);

/* Between numbers and text such as "3, 4". Parsing returns their count. */
int bench_parse_numbers(const char *text, int64_t *numbers);
void bench_print_numbers(char *text, size_t size, const int64_t *numbers, int count);

/* A case's call on host arrays that all start at `base`, and the bytes of each whole array. Touches
 * no element. */
ndm_status bench_shape_call(const bench_case *c, void *base, op_call *call, int64_t *bytes);

/* The fewest bytes that the call must move. */
int64_t bench_floor_bytes(const bench_case *c, const op_call *call);

/* An index of `count` numbers below `extent`. */
typedef struct bench_draw {
    bench_pattern pattern;
    int32_t dtype;
    int64_t count, extent;
    int64_t off_by;       /* what is added to a random half of them */
    int64_t line, spread; /* SORTED ones rise along lines of so many, which lie so far apart */
} bench_draw;

/* The part of a call's index that aims at one line of the table, along the indexed axis. */
bench_draw bench_draw_of_line(const bench_case *c, const op_call *call);
void bench_draw_index(const bench_draw *draw, void *index);

/* The likeliest target; and on average, how often it is named, and how many targets are. */
int64_t bench_hottest_target(const bench_draw *draw);
double bench_hottest_updates(const bench_draw *draw);
double bench_distinct_targets(const bench_draw *draw);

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
    bench_draw drawn;        /* what the index pools hold */
    double floor_us[FLOORS]; /* for a byte, or a launch; 0 until measured */
    double measured_at[FLOORS];
    bool busy; /* a batch must then outlast many of the scheduler's turns */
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
    double allowed_us; /* 0 if there is no limit; the caller works it out */
    int64_t bytes;
    const char *kernel;
} bench_result;

/* Checks a case's result, and then times it. */
bool bench_measure(bench_rig *rig, const bench_case *c, bench_result *result);
void bench_close(bench_rig *rig);

/* A case made ready: the call, and the same on host copies of what its operands hold. */
typedef struct bench_setup {
    op_call call, mirror;
    int64_t bytes[OPERANDS]; /* of each whole array */
} bench_setup;
bool bench_prepare(bench_rig *rig, const bench_case *c, bench_setup *setup);

/* The rest of bench_measure, for the forms that are no op_call. */
bool bench_measure_window(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                          bench_result *result);
bool bench_measure_inspection(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                              bench_result *result);
bool bench_measure_halos(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                         bench_result *result);

/* The same for a fused move and a scaled cast, which prepare their own operands. */
bool bench_measure_move(bench_rig *rig, const bench_case *c, bench_result *result);
bool bench_measure_scaled(bench_rig *rig, const bench_case *c, bench_result *result);

/* After one call: compares samples of the destination with the oracle. */
bool bench_check(bench_rig *rig, const bench_case *c, const bench_setup *setup);
bool bench_check_writes(bench_rig *rig, const bench_case *c, const bench_setup *setup);

/* Whether a sample of the destination equals `want`, which is dense and on the host. */
bool bench_compare(bench_rig *rig, const ndm_view *result, const ndm_view *want);

typedef bool bench_step(bench_rig *rig, const void *argument);

/* Makes an op_call. */
bench_step bench_call;

/* Does an op_call without ndmove: a dense copy, or f64 assembly with an i32 index. */
bench_step bench_serial_loop;

/* bench_time, while a thread of its own spins for each one of the context's. */
bool bench_time_when_busy(bench_rig *rig, bench_step *step, const void *argument, double *us);

/* bench_time, or one of its kinds, as the case asks. */
bool bench_time_case(bench_rig *rig, const bench_case *c, bench_step *step, const void *argument,
                     double *us);

/* bench_time, for replays of a graph that holds the step ten times. */
bool bench_time_replayed(bench_rig *rig, bench_step *step, const void *argument, double *us);

/* Takes the step once, waits, and names the first-listed kernel that it ran. */
bool bench_first_step(bench_rig *rig, bench_step *step, const void *argument, const char **kernel);

/* Microseconds for one call of `step`: the median over batches that each end with ndm_sync. */
bool bench_time(bench_rig *rig, bench_step *step, const void *argument, double *us);

double bench_now_us(void);

/* Sorts the values. */
double bench_median(double *values, int count);

bool bench_floor_us(bench_rig *rig, bench_floor floor, double *us);

bool bench_reserve_own(bench_rig *rig, int operand, int64_t bytes);
bool bench_reserve_host(bench_rig *rig, bench_pool *pool, int64_t bytes);
bool bench_reserve_pinned(bench_rig *rig, int64_t bytes);

/* Makes rig->random and rig->own[SRC] hold at least this many bytes, the same in both. */
bool bench_reserve_random(bench_rig *rig, int64_t bytes);

/* Replaces the first bytes of both with floats of which one in `rarity` is 1 or -1 and the others
 * are 0, and puts the random data back. */
bool bench_use_whole_numbers(bench_rig *rig, int32_t dtype, int64_t rarity, int64_t bytes);
bool bench_use_random(bench_rig *rig, int64_t bytes);

/* Bytes as a view: of the host's memory, or of the context's. */
ndm_view bench_host_bytes(void *data, int64_t bytes);
ndm_view bench_own_bytes(const bench_rig *rig, void *data, int64_t bytes);
bool bench_copy(bench_rig *rig, ndm_view dst, ndm_view src);

/* Sets every byte, which no source does, so an element that is not written shows. */
bool bench_poison(bench_rig *rig, const ndm_view *memory);

#endif
