/* Plans writes whose lanes fit in shared memory. */
#include "backends/cuda/index.h"
#include "backends/cuda/tile_plan.h"
#include "src/arith.h"

enum {
    GROUP_CELLS = 8192,
    GROUP_PICKS = 16384,
    LEAST_PICKS = 1024,   /* for a block */
    MOST_PICKS = 1 << 24, /* likewise: a block counts its rounds in 22 bits */
    CELLS_FOR_A_PICK = 4, /* with more, the time would grow with the table */
    /* One block gets through this many picks in the time that a sort takes to start. */
    QUICK_PICKS = 16384
};

/* Finds the one axis along which picks meet, and the fastest of the others. */
static bool find_axes(ndmi_lanes_job *job, ndmi_layout *groups, const ndmi_layout *loop)
{
    int meeting = -1;
    for (int k = 0; k < loop->rank; k++) {
        if (loop->axis[k].stride[NDMI_DST] != 0)
            continue;
        if (meeting >= 0)
            return false;
        meeting = k;
    }
    if (meeting < 0 || loop->rank == 1)
        return false;
    ndmi_layout_copy(groups, loop);
    job->picks = groups->axis[meeting];
    ndmi_layout_remove(groups, meeting);
    job->lanes = groups->axis[0];
    ndmi_layout_remove(groups, 0);
    job->lanes_first = meeting > 0;
    return true;
}

/* An assignment moves bits, so one dtype stands for each width. */
static bool choose_fold(ndmi_fold *fold, const ndmi_hop *hop)
{
    if (fold->reduction)
        return fold->kind != NDMI_FOLD_ANY;
    int width = ndmi_width(fold->cast.to);
    if (fold->cast.from != fold->cast.to || width == 16 ||
        ((uintptr_t)hop->dst | (uintptr_t)hop->src) % (uintptr_t)width != 0)
        return false;
    fold->cast.from = fold->cast.to = ndmi_unit_dtype(width);
    fold->kind = ndmi_cuda_fold_kind(fold->cast);
    return true;
}

static bool offsets_fit(const ndmi_lanes_job *job, const ndmi_hop *hop, int64_t group)
{
    for (int role = NDMI_DST; role <= NDMI_INDEX; role++) {
        int64_t along = role == NDMI_DST ? (hop->index.rule.extent - 1) * hop->table_stride
                                         : (job->picks.extent - 1) * job->picks.stride[role];
        if (ndmi_abs(along) + ndmi_abs((group - 1) * job->lanes.stride[role]) > INT32_MAX)
            return false;
    }
    return true;
}

bool ndmi_cuda_plan_lanes(ndmi_lanes_job *job, ndmi_layout *groups, const ndmi_cuda_write *write)
{
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)write->queue;
    int64_t extent = write->hop.index.rule.extent;
    job->fold = write->fold;
    if (write->row_count > 1 || write->plan->io.far_table ||
        !choose_fold(&job->fold, &write->hop) || !find_axes(job, groups, &write->plan->loop) ||
        extent / CELLS_FOR_A_PICK > job->picks.extent || job->picks.extent > MOST_PICKS)
        return false;
    int64_t group = ndmi_min(GROUP_CELLS / extent, GROUP_PICKS / job->picks.extent);
    if (job->lanes_first) /* whole sectors, or as near as fits */
        group = ndmi_max(group, ndmi_min(NDMI_SECTOR / ndmi_width(job->fold.cast.to),
                                         2 * (int64_t)GROUP_CELLS / extent));
    group = ndmi_max(ndmi_min(group, job->lanes.extent), 1);
    while (group > 1 &&
           ndmi_lanes_shared_bytes(job->fold.kind, group * extent) > (size_t)cuda->shared_limit)
        group /= 2;
    ndmi_layout_count_parts(groups, job->lanes, group);
    int64_t picks = group * job->picks.extent;
    if (picks < LEAST_PICKS || picks > MOST_PICKS || !offsets_fit(job, &write->hop, group) ||
        (picks > QUICK_PICKS && ndmi_layout_count(groups) < cuda->multiprocessors) ||
        ndmi_lanes_shared_bytes(job->fold.kind, group * extent) > (size_t)cuda->shared_limit)
        return false;
    job->group = (int32_t)group;
    job->fast_picks = ndmi_divisor_of(job->lanes_first ? group : job->picks.extent);
    job->fast_cells = ndmi_divisor_of(job->lanes_first ? group : extent);
    return true;
}
