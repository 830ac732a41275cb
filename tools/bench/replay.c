/* Timing in a CUDA graph. */
#include "tools/bench/bench.h"
#include "tools/bench/gpu.h"

enum { STEPS = 10 };

static bool went_well(bench_rig *rig, const char *complaint)
{
    return !complaint || BENCH_FAIL(rig, "timing a graph: %s", complaint);
}

static bool replay(bench_rig *rig, const void *recording)
{
    return went_well(rig, gpu_replay(recording));
}

bool bench_time_replayed(bench_rig *rig, bench_step *step, const void *argument, double *us)
{
    gpu_recording recording = {0};
    bool timed = went_well(rig, gpu_start_recording(&recording)) &&
                 bench_ok(rig, ndm_set_stream(rig->ctx, recording.stream));
    for (int k = 0; k < STEPS && timed; k++)
        timed = step(rig, argument);
    const char *complaint = gpu_end_recording(&recording);
    timed = timed && went_well(rig, complaint) && bench_time(rig, replay, &recording, us);
    ndm_set_stream(rig->ctx, NULL);
    gpu_drop_recording(&recording);
    if (timed)
        *us /= STEPS;
    return timed;
}
