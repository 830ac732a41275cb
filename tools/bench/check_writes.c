/* An indexed write is checked by probes. A probe is a window of neighbouring targets on one line of
 * the table, along the indexed axis. The oracle gets all the updates that fall there, in their
 * order, and no others. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/index_value.h"
#include "tools/verify/oracle/random.h"

#include <stdlib.h>
#include <string.h>

enum {
    FEWEST_PROBES = 4,
    MAX_PROBES = 32,
    INDICES_SCANNED = 1 << 25, /* by all probes together, unless there would be too few */
    WINDOW = 1 << 13           /* the most targets in one, and updates on average */
};

typedef struct probe {
    ndm_view line[OPERANDS]; /* of the mirror; the table's is cut to the window */
    ndm_view result;         /* the window in the real table */
    const op_call *whole;
    int64_t first_target;
    ndm_view want; /* its data is NULL if memory ran out */
} probe;

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
    return value < least ? least : value > most ? most : value;
}

/* The `count` elements from `at` onwards along an axis. */
static ndm_view line_of(const ndm_view *view, const int64_t *at, int axis, int64_t count)
{
    ndm_view line = *view;
    line.data = element_at(view, at, view->rank);
    line.rank = 1;
    line.shape[0] = count;
    line.strides[0] = view->strides[axis];
    return line;
}

/* Negative for an update that is skipped. */
static int64_t target_at(const probe *p, int64_t position)
{
    const ndm_view *index = &p->line[INDEX];
    int64_t offset = position * index->strides[0];
    int64_t value = index->dtype == NDM_I32 ? ((const int32_t *)index->data)[offset]
                                            : ((const int64_t *)index->data)[offset];
    return coordinate_among(p->whole->view[DST].shape[p->whole->axis], value, &p->whole->options);
}

/* The first probe takes the table's first corner and the second its last. Of the others, some go to
 * the hottest target, and the rest to the target of a random update. */
static probe aim_probe(const bench_setup *setup, const bench_draw *draw, int number)
{
    const ndm_view *view = setup->mirror.view;
    int axis = setup->mirror.axis;
    rng r = rng_stream(1, (uint64_t)number);
    int64_t at[NDM_MAX_RANK] = {0};
    for (int k = 0; k < view[DST].rank && number > 0; k++)
        if (k != axis)
            at[k] = view[DST].shape[k] - 1 -
                    (number == 1 ? 0 : rng_between(&r, 0, view[DST].shape[k] - 1));
    probe p = {.line[SRC] = line_of(&view[SRC], at, axis, draw->count),
               .line[INDEX] = view[INDEX],
               .whole = &setup->mirror};
    if (op_per_element(setup->mirror.kind))
        p.line[INDEX] = line_of(&view[INDEX], at, axis, draw->count);
    int64_t middle = number < 2        ? number * draw->extent
                     : number % 4 == 2 ? bench_hottest_target(draw)
                                       : target_at(&p, rng_between(&r, 0, draw->count - 1));
    int64_t width = clamp(WINDOW * draw->extent / draw->count, 1, clamp(draw->extent, 1, WINDOW));
    at[axis] = p.first_target = clamp(middle - width / 2, 0, draw->extent - width);
    p.line[DST] = line_of(&view[DST], at, axis, width);
    p.result = line_of(&setup->call.view[DST], at, axis, width);
    return p;
}

/* A host vector with room for `count` elements; its data is NULL if memory ran out. */
static ndm_view new_vector(int32_t dtype, int64_t count)
{
    ndm_view vector = bench_host_bytes(malloc((size_t)(count * bytes_of(dtype))), count);
    vector.dtype = dtype;
    return vector;
}

static void keep_updates_in_window(const probe *p, ndm_view *values, ndm_view *index)
{
    int64_t kept = 0;
    for (int64_t k = 0; k < p->line[INDEX].shape[0]; k++) {
        int64_t target = target_at(p, k) - p->first_target;
        if ((uint64_t)target >= (uint64_t)p->line[DST].shape[0])
            continue;
        memcpy(element_at(values, &kept, 1), element_at(&p->line[SRC], &k, 1),
               (size_t)bytes_of(values->dtype));
        ((int64_t *)index->data)[kept++] = target;
    }
    values->shape[0] = index->shape[0] = kept;
}

static void ask_oracle(probe *p)
{
    int64_t count = p->line[INDEX].shape[0];
    p->want = new_vector(p->result.dtype, p->result.shape[0]);
    op_call call = {
        .kind = p->whole->kind,
        .reduction = p->whole->reduction,
        .options = p->whole->options,
        .view = {p->want, new_vector(p->line[SRC].dtype, count), new_vector(NDM_I64, count)}};
    bool answered = p->want.data && call.view[SRC].data && call.view[INDEX].data;
    if (answered) {
        oracle_run(&(op_call){.kind = OP_COPY, .view = {p->want, p->line[DST]}});
        keep_updates_in_window(p, &call.view[SRC], &call.view[INDEX]);
        answered = oracle_run(&call).status == NDM_OK;
    }
    free(call.view[SRC].data);
    free(call.view[INDEX].data);
    if (!answered) {
        free(p->want.data);
        p->want.data = NULL;
    }
}

bool bench_check_writes(bench_rig *rig, const bench_case *c, const bench_setup *setup)
{
    bench_draw draw = bench_draw_of_line(c, &setup->mirror);
    int count = (int)clamp(INDICES_SCANNED / draw.count, FEWEST_PROBES, MAX_PROBES);
    probe probes[MAX_PROBES];
#pragma omp parallel for schedule(dynamic)
    for (int k = 0; k < count; k++) {
        probes[k] = aim_probe(setup, &draw, k);
        ask_oracle(&probes[k]);
    }
    bool right = true;
    for (int k = 0; k < count; k++) {
        if (right)
            right = probes[k].want.data ? bench_compare(rig, &probes[k].result, &probes[k].want)
                                        : BENCH_FAIL(rig, "out of host memory for the check");
        free(probes[k].want.data);
    }
    return right;
}
