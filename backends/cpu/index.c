/* Indexed reads and writes. A write sorts its updates by target, which gives each target one
 * owner, so the number of threads never changes a bit. */
#include "kernels/cpu/index.h"

#include "backends/cpu/cpu.h"
#include "src/error.h"

#include <stdlib.h>

static void keep_fault(ndmi_queue *queue, const ndmi_indexing *io, const ndmi_layout *layout,
                       int64_t position)
{
    ndmi_cpu_queue *cpu = (ndmi_cpu_queue *)queue;
    int64_t offset = 0;
    for (int k = 0; k < layout->rank; k++) {
        const ndmi_axis *axis = &layout->axis[k];
        if (axis->stride[NDMI_POSITION])
            offset +=
                position / axis->stride[NDMI_POSITION] % axis->extent * axis->stride[NDMI_INDEX];
    }
    if (!cpu->has_fault[io->deferred])
        cpu->fault[io->deferred] =
            (ndmi_index_fault){io->rule, position, ndmi_cpu_load_index(io, offset)};
    cpu->has_fault[io->deferred] = true;
}

ndm_status ndmi_cpu_index_read(ndmi_queue *queue, ndmi_read_plan *plan)
{
    ndmi_cpu_read_job job = {plan, NDMI_NO_POSITION};
    int64_t count = ndmi_layout_count(&plan->layout);
    ndmi_note_kernel(queue, plan->io.dst ? NDMI_CPU_READ : NDMI_CPU_CHECK);
    ndmi_cpu_run(ndmi_cpu_read, &job, count,
                 ndmi_cpu_threads_for(ndmi_product(count, sizeof(int64_t))));
    if (job.first_bad != NDMI_NO_POSITION)
        keep_fault(queue, &plan->io, &plan->layout, job.first_bad);
    return NDM_OK;
}

/* Returns whichever of the two buffers holds the result. */
static ndmi_cpu_update *sort_updates(ndmi_cpu_sort_job *sort, int64_t largest_target)
{
    int bits = ndmi_bit_length((uint64_t)largest_target);
    /* A few updates do not pay for a large table of digits. */
    sort->bits = (int)ndmi_min(NDMI_RADIX_BITS, ndmi_bit_length((uint64_t)sort->count) + 2);
    for (sort->shift = 0; sort->shift < bits; sort->shift += sort->bits) {
        ndmi_cpu_run(ndmi_cpu_count_digits, sort, sort->parts, (int)sort->parts);
        ndmi_cpu_place_digits(sort);
        ndmi_cpu_run(ndmi_cpu_move_digits, sort, sort->parts, (int)sort->parts);
        ndmi_cpu_update *sorted = sort->to;
        sort->to = sort->from;
        sort->from = sorted;
    }
    return sort->from;
}

ndm_status ndmi_cpu_index_write(ndmi_queue *queue, ndmi_write_plan *plan)
{
    int64_t count = ndmi_layout_count(&plan->updates);
    int64_t list_bytes = ndmi_product(count, 2 * sizeof(ndmi_cpu_update));
    int threads = ndmi_cpu_threads_for(list_bytes);
    int64_t table_bytes = threads * (int64_t)sizeof(int64_t[NDMI_RADIX]);
    void *scratch = NULL;
    NDMI_TRY(ndmi_blame("sorting index",
                        ndmi_cpu_alloc(queue,
                                       ndmi_min(list_bytes, INT64_MAX - table_bytes) + table_bytes,
                                       &scratch)));

    ndmi_cpu_write_job job = {plan, scratch, count, ndmi_layout_count(&plan->targets),
                              NDMI_NO_POSITION};
    ndmi_note_kernel(queue, plan->add ? NDMI_CPU_ADD : NDMI_CPU_ASSIGN);
    ndmi_cpu_run(ndmi_cpu_list_updates, &job, count, threads);
    if (job.first_bad != NDMI_NO_POSITION) {
        keep_fault(queue, &plan->io, &plan->updates, job.first_bad);
    } else {
        ndmi_cpu_sort_job sort = {.from = job.updates,
                                  .to = job.updates + count,
                                  .count = count,
                                  .parts = threads,
                                  .places = (void *)(job.updates + 2 * count)};
        job.updates = sort_updates(&sort, job.target_count);
        int64_t moved =
            ndmi_product(count * ndmi_layout_count(&plan->row), ndmi_width(plan->io.cast.to));
        ndmi_cpu_run(plan->add ? ndmi_cpu_add : ndmi_cpu_assign, &job, count,
                     ndmi_cpu_threads_for(ndmi_max(moved, list_bytes)));
    }
    free(scratch);
    return NDM_OK;
}
