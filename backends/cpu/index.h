/* What the CPU backend's indexed operations share. Every way to write gives each place in the
 * destination one owner, so the number of threads never changes a bit. */
#ifndef NDMI_CPU_BACKEND_INDEX_H
#define NDMI_CPU_BACKEND_INDEX_H

#include "backends/cpu/cpu.h"
#include "kernels/cpu/fused/fused.h"

/* In bytes. Wider rows pay for a sort, which writes each once. */
enum { NDMI_WIDEST_DIRECT_ROW = 256 };

/* Keeps a bad index for take_fault, unless it has an earlier one. */
void ndmi_cpu_keep_fault(ndmi_queue *queue, bool deferred, const ndmi_index_fault *fault);

void ndmi_cpu_start_params(ndmi_index_params *params, const ndmi_queue *queue,
                           const ndmi_index_plan *plan, const ndmi_layout *layout);

/* Makes cells of up to `widest` bytes, sets the scale, and takes too short an axis out of the
 * loop, which is the params' layout. Returns how many threads the move is worth. */
int ndmi_cpu_shape_cells(ndmi_index_params *params, const ndmi_queue *queue, ndmi_layout *loop,
                         int widest);

/* The elements of a scatter's destination, by rising stride and not merged. */
void ndmi_cpu_table_layout(ndmi_layout *table, const ndmi_index_plan *plan);

/* Whether a reduction's result is more than what folding in the destination's dtype would leave. */
static inline bool ndmi_cpu_rounds_once(const ndmi_index_plan *plan)
{
    return plan->reduction && ndmi_is_float(plan->cast.to) &&
           (plan->cast.saturate || ndmi_accumulator(plan->cast.to) != plan->cast.to);
}

/* These take a plain plan whose index has been checked. The second is for
 * one that rounds once, and returns false, with nothing written, if its totals would take more than
 * `room` bytes or there is no memory for them. */
void ndmi_cpu_scatter_in_place(ndmi_queue *queue, const ndmi_index_plan *plan);
bool ndmi_cpu_scatter_rounded(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t room);

/* Applies `count` updates on several threads. Returns false, with nothing written, if the table
 * does not suit that or there is no memory. */
bool ndmi_cpu_apply_partitioned(ndmi_queue *queue, ndmi_update_params *params, int64_t count,
                                int threads);

/* Sorts updates that lie at the start of ndmi_cpu_sort_bytes, and returns where they then lie. */
int ndmi_cpu_count_sorters(const ndmi_queue *queue, int64_t updates);
int64_t ndmi_cpu_sort_bytes(const ndmi_queue *queue, int64_t updates);
ndmi_sorted_update *ndmi_cpu_sort(const ndmi_queue *queue, ndmi_sorted_update *updates,
                                  int64_t count, int64_t largest_key);

ndm_status ndmi_cpu_fused(ndmi_queue *queue, const ndmi_index_plan *plan);

/* Whether a fused move can go a batch of entries at a time. The second does so, once the move has
 * been checked. It returns false, with nothing written, if there is no memory. */
bool ndmi_cpu_is_narrow(const ndmi_queue *queue, const ndmi_index_plan *plan);
bool ndmi_cpu_move_narrow_rows(ndmi_queue *queue, ndmi_fused_params *params);

#endif
