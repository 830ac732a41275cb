/* The oracle is too slow for a whole case, so it checks lattices: evenly spaced positions along
 * every axis but the indexed one. */
#include "bench/bench.h"
#include "tests/conformance/box.h"
#include "tests/conformance/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { LATTICE_POINTS = 1 << 14 };

typedef enum anchor { AT_THE_END, AT_THE_START, ANYWHERE, ANCHORS } anchor;

/* Narrows the mirrored call, and the real destination with it, to a lattice. */
static bool narrow(bench_rig *rig, op_call *call, ndm_view *result, anchor where)
{
    bool indexed = op_has_index(call->kind);
    int rank = result->rank;
    double points =
        LATTICE_POINTS /
        (indexed ? (double)call->view[INDEX].shape[op_per_element(call->kind) ? call->axis : 0]
                 : 1);
    ndm_view *views[] = {result, &call->view[DST], call->kind == OP_FILL ? NULL : &call->view[SRC],
                         op_per_element(call->kind) ? &call->view[INDEX] : NULL};
    rng r = rng_stream(0, where);
    for (int axis = 0; axis < rank; axis++) {
        if (indexed && axis == call->axis)
            continue;
        int64_t extent = result->shape[axis];
        int64_t wanted =
            (int64_t)fmax(pow(points, 1.0 / (indexed ? 1 : rank - axis)), indexed ? 2 : 1);
        int64_t step =
            (extent / wanted) | 1; /* odd, so as not to keep step with vectors and tiles */
        int64_t start = where == AT_THE_END ? (extent - 1) % step : 0;
        if (where == ANYWHERE)
            start = rng_between(&r, 0, (step < extent ? step : extent) - 1);
        for (size_t k = 0; k < sizeof views / sizeof(ndm_view *); k++)
            if (views[k] &&
                !bench_ok(rig, ndm_view_slice(views[k], views[k], axis, start, extent, step)))
                return false;
        points /= (double)result->shape[axis];
    }
    return true;
}

/* `memory` has room for the lattice twice: what the library gave, and what the oracle gives. */
static bool compare(bench_rig *rig, op_call *call, const ndm_view *result, char *memory,
                    size_t bytes)
{
    ndm_view got, want;
    if (!bench_ok(rig, ndm_view_wrap(&got, memory, result->dtype, result->rank, result->shape,
                                     NDM_ROW_MAJOR)) ||
        !bench_ok(rig, ndm_copy(rig->ctx, &got, result, NULL)))
        return false;
    want = got;
    want.data = memory + bytes;
    oracle_run(&(op_call){.kind = OP_COPY, .view = {want, call->view[DST]}});
    call->view[DST] = want;
    if (oracle_run(call).status != NDM_OK)
        return BENCH_FAIL(rig, "out of host memory for the check");
    rig->wrong_result = memcmp(got.data, want.data, bytes) != 0;
    return !rig->wrong_result || BENCH_FAIL(rig, "the result differs from the oracle's");
}

bool bench_check(bench_rig *rig, const bench_setup *setup)
{
    /* An indexed lattice holds every update, so one is enough. */
    anchor anchors = op_has_index(setup->call.kind) ? AT_THE_START : ANCHORS;
    for (anchor where = 0; where < anchors; where++) {
        op_call call = setup->mirror;
        ndm_view result = setup->call.view[DST];
        if (!narrow(rig, &call, &result, where))
            return false;
        size_t bytes = (size_t)ndm_view_count(&result) * ndm_dtype_size(result.dtype);
        char *memory = malloc(2 * bytes);
        bool right = memory ? compare(rig, &call, &result, memory, bytes)
                            : BENCH_FAIL(rig, "out of host memory for the check");
        free(memory);
        if (!right)
            return false;
    }
    return true;
}
