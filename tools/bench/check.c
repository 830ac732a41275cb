/* The oracle is too slow for a whole case, so it checks lattices: evenly spaced positions along
 * every axis of the destination. check_writes.c has the indexed writes. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"
#include "tools/verify/oracle/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LATTICE_POINTS = 1 << 14 };

typedef enum anchor { AT_THE_END, AT_THE_START, ANYWHERE, ANCHORS } anchor;

/* Keeps every step-th position on one axis of the destination, and the inputs that lead there. */
static bool narrow_axis(bench_rig *rig, op_call *call, int axis, int64_t start, int64_t step)
{
    bool indexed_axis = op_has_index(call->kind) && axis == call->axis;
    const bool follows[OPERANDS] = {[DST] = true,
                                    [SRC] = call->kind != OP_FILL && !indexed_axis,
                                    [INDEX] = op_per_element(call->kind) || indexed_axis};
    for (int k = 0; k < OPERANDS; k++) {
        ndm_view *view = &call->view[k];
        int own_axis = k == INDEX && !op_per_element(call->kind) ? 0 : axis;
        if (follows[k] &&
            !bench_ok(rig, ndm_view_slice(view, view, own_axis, start, NDM_OPEN_END, step)))
            return false;
    }
    return true;
}

static bool narrow(bench_rig *rig, op_call *call, anchor where)
{
    const ndm_view *dst = &call->view[DST];
    double points = LATTICE_POINTS;
    rng r = rng_stream(0, where);
    for (int axis = 0; axis < dst->rank; axis++) {
        int64_t extent = dst->shape[axis];
        int64_t wanted = (int64_t)fmax(pow(points, 1.0 / (dst->rank - axis)), 1);
        /* Odd, so as not to keep step with vectors and tiles. */
        int64_t step = (extent / wanted) | 1;
        int64_t start = where == AT_THE_END ? (extent - 1) % step : 0;
        if (where == ANYWHERE)
            start = rng_between(&r, 0, (step < extent ? step : extent) - 1);
        if (!narrow_axis(rig, call, axis, start, step))
            return false;
        points /= (double)dst->shape[axis];
    }
    return true;
}

static size_t dense_bytes(const ndm_view *view)
{
    return (size_t)ndm_view_count(view) * ndm_dtype_size(view->dtype);
}

bool bench_compare(bench_rig *rig, const ndm_view *result, const ndm_view *want)
{
    ndm_view got = *want;
    got.data = malloc(dense_bytes(want));
    if (!got.data)
        return BENCH_FAIL(rig, "out of host memory for the check");
    bool fetched = bench_copy(rig, got, *result);
    rig->wrong_result = fetched && memcmp(got.data, want->data, dense_bytes(want)) != 0;
    free(got.data);
    return rig->wrong_result ? BENCH_FAIL(rig, "the result differs from the oracle's") : fetched;
}

/* `call` has the mirror's inputs, and the real destination. */
static bool check_lattice(bench_rig *rig, op_call *call)
{
    ndm_view result = call->view[DST], *want = &call->view[DST];
    void *memory = malloc(dense_bytes(&result));
    if (!memory)
        return BENCH_FAIL(rig, "out of host memory for the check");
    bool right = bench_ok(
        rig, ndm_view_wrap(want, memory, result.dtype, result.rank, result.shape, NDM_ROW_MAJOR));
    if (right) {
        oracle_run(call);
        right = bench_compare(rig, &result, want);
    }
    free(memory);
    return right;
}

bool bench_check(bench_rig *rig, const bench_case *c, const bench_setup *setup)
{
    if (bench_writes_table(c->op))
        return bench_check_writes(rig, c, setup);
    for (anchor where = 0; where < ANCHORS; where++) {
        op_call call = setup->mirror;
        call.view[DST] = setup->call.view[DST];
        if (!narrow(rig, &call, where) || !check_lattice(rig, &call))
            return false;
    }
    return true;
}
