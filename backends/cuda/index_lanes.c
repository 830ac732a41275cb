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
    SUMS_FOR_A_PICK = 16, /* the same for a tally, which leaves a cell alone if no pick names it */
    /* One block gets through this many picks in the time that a sort takes to start. */
    QUICK_PICKS = 16384
};

/* Finds the one axis along which picks meet, and the fastest of the others. */
static bool find_axes(ndmi_lane_groups *groups, ndmi_layout *rest, const ndmi_cuda_write *write)
{
    const ndmi_layout *loop = &write->plan->loop;
    int meeting = -1;
    for (int k = 0; k < loop->rank; k++) {
        if (loop->axis[k].stride[NDMI_DST] != 0)
            continue;
        if (meeting >= 0)
            return false;
        meeting = k;
    }
    if (meeting < 0 || write->row_count > 1 || write->plan->io.far_table)
        return false;
    ndmi_layout_copy(rest, loop);
    groups->picks = rest->axis[meeting];
    ndmi_layout_remove(rest, meeting);
    groups->lanes = (ndmi_axis){.extent = 1};
    if (rest->rank > 0) {
        groups->lanes = rest->axis[0];
        ndmi_layout_remove(rest, 0);
    }
    groups->lanes_first = meeting > 0;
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

static bool offsets_fit(const ndmi_lane_groups *groups, const ndmi_hop *hop)
{
    for (int role = NDMI_DST; role <= NDMI_INDEX; role++) {
        int64_t along = role == NDMI_DST ? (hop->index.rule.extent - 1) * hop->table_stride
                                         : (groups->picks.extent - 1) * groups->picks.stride[role];
        if (ndmi_abs(along) + ndmi_abs((groups->group - 1) * groups->lanes.stride[role]) >
            INT32_MAX)
            return false;
    }
    return true;
}

/* Fills in the rest of the groups, but for their hop. False if they are too large. */
static bool settle_groups(ndmi_lane_groups *groups, ndmi_layout *rest, const ndmi_hop *hop,
                          int64_t group, int64_t most_picks)
{
    int64_t picks = group * groups->picks.extent;
    groups->group = (int32_t)group;
    ndmi_layout_count_parts(rest, groups->lanes, group);
    if (picks > most_picks || !offsets_fit(groups, hop) || rest->rank > NDMI_CUDA_MAX_AXES)
        return false;
    groups->fast_picks = ndmi_divisor_of(groups->lanes_first ? group : groups->picks.extent);
    groups->fast_cells = ndmi_divisor_of(groups->lanes_first ? group : hop->index.rule.extent);
    return ndmi_cuda_index_nest(&groups->nest, rest) == NDM_OK;
}

bool ndmi_cuda_plan_lanes(ndmi_lanes_job *job, const ndmi_cuda_write *write)
{
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)write->queue;
    ndmi_lane_groups *groups = &job->groups;
    ndmi_layout rest;
    int64_t extent = write->hop.index.rule.extent;
    job->fold = write->fold;
    if (write->plan->loop.rank == 1 || !choose_fold(&job->fold, &write->hop) ||
        !find_axes(groups, &rest, write) || extent / CELLS_FOR_A_PICK > groups->picks.extent)
        return false;
    int64_t group = ndmi_min(GROUP_CELLS / extent, GROUP_PICKS / groups->picks.extent);
    if (groups->lanes_first) /* whole sectors, or as near as fits */
        group = ndmi_max(group, ndmi_min(NDMI_SECTOR / ndmi_width(job->fold.cast.to),
                                         2 * (int64_t)GROUP_CELLS / extent));
    group = ndmi_max(ndmi_min(group, groups->lanes.extent), 1);
    while (group > 1 &&
           ndmi_lanes_shared_bytes(job->fold.kind, group * extent) > (size_t)cuda->shared_limit)
        group /= 2;
    return group * groups->picks.extent >= LEAST_PICKS &&
           settle_groups(groups, &rest, &write->hop, group, MOST_PICKS) &&
           (group * groups->picks.extent <= QUICK_PICKS ||
            groups->nest.count >= cuda->multiprocessors) &&
           ndmi_lanes_shared_bytes(job->fold.kind, group * extent) <= (size_t)cuda->shared_limit;
}

/* The lanes of a group, given how many fit in shared memory; 0 if too few do. Where lanes lie side
 * by side, a block reads a run of them, and leaves room for other blocks if it can. */
static int64_t choose_tally_group(const ndmi_lane_groups *groups, int64_t extent, int64_t fitting)
{
    enum { SHORT_RUN = 4, GOOD_RUN = 32, RESIDENT_BLOCKS = 4 };
    int64_t lanes = groups->lanes.extent;
    int64_t group = GROUP_CELLS / ndmi_max(extent, groups->picks.extent);
    if (fitting < (groups->lanes_first ? ndmi_min(lanes, SHORT_RUN) : 1))
        return 0;
    if (groups->lanes_first) {
        group = ndmi_max(group, ndmi_max(SHORT_RUN, ndmi_min(fitting / RESIDENT_BLOCKS, GOOD_RUN)));
        group -= group < lanes ? group % SHORT_RUN : 0;
    }
    return ndmi_max(ndmi_min(ndmi_min(group, fitting), lanes), 1);
}

/* Few groups would leave the card idle, so several blocks take each, as long as a block's picks
 * outnumber the cells that it must clear and add. */
static int64_t count_shares(const ndmi_lane_groups *groups, int64_t extent, int64_t multiprocessors)
{
    enum { BLOCKS_FOR_A_MULTIPROCESSOR = 8, LEAST_SHARE = 4096 };
    int64_t picks = groups->group * groups->picks.extent;
    return ndmi_min(
        ndmi_ceil_div(BLOCKS_FOR_A_MULTIPROCESSOR * multiprocessors, groups->nest.count),
        ndmi_max(picks / ndmi_max(2 * extent * groups->group, LEAST_SHARE), 1));
}

bool ndmi_cuda_plan_lane_tally(ndmi_lane_tally_job *job, const ndmi_cuda_write *write)
{
    const ndmi_cuda_queue *cuda = (const ndmi_cuda_queue *)write->queue;
    ndmi_lane_groups *groups = &job->groups;
    ndmi_layout rest;
    int64_t extent = write->hop.index.rule.extent, width = ndmi_width(write->fold.cast.to);
    if (write->hop.index.few_values || !find_axes(groups, &rest, write) ||
        extent / SUMS_FOR_A_PICK > groups->picks.extent)
        return false;
    int64_t group =
        choose_tally_group(groups, extent, cuda->shared_limit / ndmi_max(width, 4) / extent);
    int64_t picks = group * groups->picks.extent;
    if (picks < LEAST_PICKS / 2 || !settle_groups(groups, &rest, &write->hop, group, INT32_MAX / 2))
        return false;
    int64_t shares = width < 4 ? 1 : count_shares(groups, extent, cuda->multiprocessors);
    job->share = (int32_t)ndmi_round_up(ndmi_ceil_div(picks, shares), 32); /* whole warps */
    job->shares = (int32_t)ndmi_ceil_div(picks, job->share);
    int64_t blocks = groups->nest.count * job->shares;
    return blocks <= INT32_MAX &&
           (job->share <= QUICK_PICKS || blocks >= cuda->multiprocessors / 2);
}
