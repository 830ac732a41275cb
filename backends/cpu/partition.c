/* Lets every thread work on ordered updates that may all meet. In each round, the threads first
 * partition a part of the updates each, and then apply those for their own rows from every part. */
#include "backends/cpu/index.h"
#include "src/core/arith.h"

enum {
    PART_BYTES = 256 << 10, /* stays in a core's cache, and outweighs the round's two barriers */
    MIN_RUN_BYTES = 128,    /* of rows with one owner, or threads contend for cache lines */
    MAX_RUN_BYTES = 4096,
    MIN_OWNERS = 4,        /* fewer would not make up for the partition */
    RUNS_FOR_AN_OWNER = 16 /* even out their shares */
};

bool ndmi_cpu_apply_partitioned(ndmi_queue *queue, ndmi_update_params *params, int64_t count,
                                int threads)
{
    const ndmi_row_table *table = &params->table;
    int64_t stride = ndmi_abs(table->line.table_stride), span = table->rows * stride;
    params->owners = (int)ndmi_min(threads, span / MIN_RUN_BYTES);
    if (count < threads || table->rows > INT32_MAX || params->owners < MIN_OWNERS)
        return false;
    int64_t run = ndmi_min(span / params->owners / RUNS_FOR_AN_OWNER, MAX_RUN_BYTES);
    params->shift =
        ndmi_bit_length((uint64_t)ndmi_ceil_div(ndmi_max(run, MIN_RUN_BYTES), stride) - 1);
    int64_t longest =
        ndmi_min(PART_BYTES / (table->line.width + (int64_t)sizeof(uint32_t)), NDMI_LONGEST_PART);
    int64_t rounds = ndmi_ceil_div(count, longest * threads);
    params->part_length = ndmi_ceil_div(count, rounds * threads);
    int64_t bytes = threads * ndmi_part_bytes(params);
    if (!(params->parts = ndmi_try_scratch(queue, bytes)))
        return false;
    for (params->first = 0; params->first < count; params->first = params->end) {
        params->end = ndmi_min(params->first + threads * params->part_length, count);
        /* On busy cores, each of the round's barriers would take milliseconds. */
        if (ndmi_cpu_threads_for(queue, (int64_t)2 * PART_BYTES) == 1) {
            ndmi_cpu_run(queue, ndmi_cpu_apply_in_order, params, params->end - params->first, 1);
            continue;
        }
        ndmi_cpu_run_whole_shares(queue, ndmi_cpu_partition, params,
                                  ndmi_ceil_div(params->end - params->first, params->part_length),
                                  threads);
        ndmi_cpu_run_whole_shares(queue, ndmi_cpu_apply_owned, params, params->owners,
                                  params->owners);
    }
    ndmi_return_scratch(queue, params->parts, bytes);
    return true;
}
