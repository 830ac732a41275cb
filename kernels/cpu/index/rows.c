/* Gathers of whole rows, and the check of an index.
 *
 *     dst[e, c] = src[index[e], c]        as in 4096 rows of a (50000, 1024) embedding table */
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/index/lookup.h"

/* A rule whose axis has only good values, and as many of them as one range holds. */
static ndmi_index_rule good_range(ndmi_index_rule rule)
{
    if (rule.mode == NDM_INDEX_CHECK && rule.base == 0 && ndmi_is_signed(rule.dtype) &&
        rule.extent <= INT32_MAX) {
        rule.base = (int32_t)-rule.extent;
        rule.extent *= 2;
    }
    return rule;
}

void ndmi_cpu_check(void *params, ndmi_share share)
{
    ndmi_index_params *check = params;
    int64_t buffer[NDMI_LONGEST_BATCH];
    ndmi_coordinates coordinates = {.buffer = buffer};
    const ndmi_index_rule good = good_range(check->term.rule);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, check->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        walk.length = ndmi_min(walk.length, NDMI_LONGEST_BATCH);
        if (!check->mover.simd->on_axis(check->term.data + walk.offset[NDMI_INDEX],
                                        walk.step[NDMI_INDEX], walk.length, &good))
            ndmi_resolve_line(check, &walk, &coordinates);
    }
}

void ndmi_cpu_gather_rows(void *params, ndmi_share share)
{
    static const char zeros[NDMI_WIDEST_CELL]; /* which stay zero bits through every cast */
    ndmi_index_params *gather = params;
    const ndmi_index_plan *plan = gather->plan;
    ndmi_pipeline pipeline;
    ndmi_pipeline_start(&pipeline, &gather->mover, gather->layout, gather->scale);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, gather->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        int64_t coordinate = ndmi_look_up(gather, &walk, 0);
        char *dst = plan->dst + walk.offset[NDMI_DST];
        if (coordinate < 0)
            ndmi_move_cells(&gather->mover, dst, walk.step[NDMI_DST], zeros, 0, walk.length);
        else
            ndmi_pipeline_add(&pipeline, dst,
                              plan->src + walk.offset[NDMI_SRC] + coordinate * gather->term.stride,
                              walk.length);
    }
    ndmi_pipeline_finish(&pipeline);
}
