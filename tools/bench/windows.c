/* A copy between two boxes, made by ndm_copy_window with its starts in the context's memory. */
#include "tools/bench/bench.h"
#include "tools/verify/oracle/oracle.h"

typedef struct window_call {
    ndm_view array[2], start[2]; /* for DST and SRC */
    const op_call *boxes;
} window_call;

static bool copy_window(bench_rig *rig, const void *argument)
{
    const window_call *w = argument;
    return bench_ok(rig,
                    ndm_copy_window(rig->ctx, &w->array[DST], &w->start[DST], &w->array[SRC],
                                    &w->start[SRC], w->boxes->view[DST].shape, &w->boxes->options));
}

/* The case's arrays without their slices. */
static bool find_arrays(bench_rig *rig, const bench_case *c, window_call *w)
{
    bench_case whole = *c;
    op_call call;
    int64_t bytes[OPERANDS];
    *whole.viewed.slices = *whole.values.slices = '\0';
    if (!bench_ok(rig, bench_shape_call(&whole, rig->random.data, &call, bytes)))
        return false;
    for (int role = DST; role <= SRC; role++) {
        w->array[role] = call.view[role];
        w->array[role].data = rig->own[role].data;
        w->array[role].memory = w->boxes->view[role].memory;
        w->array[role].device = w->boxes->view[role].device;
    }
    return true;
}

/* The array is dense, so a box's address gives its coordinates. */
static bool place_start(bench_rig *rig, window_call *w, int role)
{
    const ndm_view *array = &w->array[role];
    int64_t start[NDM_MAX_RANK];
    int64_t offset =
        ((char *)w->boxes->view[role].data - (char *)array->data) / bytes_of(array->dtype);
    for (int k = 0; k < array->rank; k++)
        start[k] = offset / array->strides[k] % array->shape[k];
    ndm_view host = bench_host_bytes(start, array->rank);
    w->start[role] =
        bench_own_bytes(rig, rig->own[INDEX].data + (size_t)role * sizeof start, array->rank);
    host.dtype = w->start[role].dtype = NDM_I64;
    return bench_copy(rig, w->start[role], host);
}

bool bench_measure_window(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                          bench_result *result)
{
    window_call w = {.boxes = &setup->call};
    rig->drawn = (bench_draw){0}; /* the starts take the index's place */
    return bench_reserve_own(rig, INDEX, sizeof(int64_t[2][NDM_MAX_RANK])) &&
           find_arrays(rig, c, &w) && place_start(rig, &w, DST) && place_start(rig, &w, SRC) &&
           bench_first_step(rig, copy_window, &w, &result->kernel) && bench_check(rig, c, setup) &&
           bench_time(rig, copy_window, &w, &result->us);
}
