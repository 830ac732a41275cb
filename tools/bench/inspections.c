/* ndm_digest and ndm_compare, on the two sides of a copy. */
#include "tools/bench/bench.h"

static bool digest(bench_rig *rig, const void *view)
{
    uint64_t value = 0;
    return bench_ok(rig, ndm_digest(rig->ctx, &value, view, NULL));
}

static bool compare(bench_rig *rig, const void *argument)
{
    const ndm_view *view = argument;
    ndm_difference found;
    return bench_ok(rig, ndm_compare(rig->ctx, &found, &view[DST], &view[SRC], NULL));
}

/* Both must tell a copy from a destination that has not been written. */
static bool check_answers(bench_rig *rig, const ndm_view *view, bool are_equal)
{
    uint64_t digests[2];
    ndm_difference found;
    if (!bench_ok(rig, ndm_digest(rig->ctx, &digests[DST], &view[DST], NULL)) ||
        !bench_ok(rig, ndm_digest(rig->ctx, &digests[SRC], &view[SRC], NULL)) ||
        !bench_ok(rig, ndm_compare(rig->ctx, &found, &view[DST], &view[SRC], NULL)))
        return false;
    rig->wrong_result = (digests[DST] == digests[SRC]) != are_equal ||
                        (are_equal ? found.count > 0 : found.count < ndm_view_count(view) / 2);
    return !rig->wrong_result ||
           BENCH_FAIL(rig, "a digest or the comparison is wrong: %s", found.text);
}

bool bench_measure_inspection(bench_rig *rig, const bench_case *c, const bench_setup *setup,
                              bench_result *result)
{
    const ndm_view *view = setup->call.view;
    bench_step *step = c->form == DIGESTED ? digest : compare;
    const void *argument = c->form == DIGESTED ? &view[SRC] : view;
    result->bytes = view_bytes(&view[SRC]) * (c->form == DIGESTED ? 1 : 2);
    return check_answers(rig, view, false) &&
           (c->form == DIFFERING ||
            (bench_call(rig, &setup->call) && check_answers(rig, view, true))) &&
           bench_first_step(rig, step, argument, &result->kernel) &&
           bench_time(rig, step, argument, &result->us);
}
