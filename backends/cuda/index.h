/* What the CUDA backend's indexing files share. docs/gpu-indexing.md explains their choices. */
#ifndef NDMI_CUDA_INDEX_H
#define NDMI_CUDA_INDEX_H

#include "backends/cuda/queue.h"

/* Starts a call's jobs. */
ndmi_hop ndmi_cuda_start_hop(ndmi_queue *queue, const ndmi_indexing *io, const ndmi_layout *loop,
                             int64_t table_stride, bool writes_table);

/* After its last kernel. */
ndm_status ndmi_cuda_end_indexing(ndmi_queue *queue, const ndmi_index_source *index);

/* Moves over a loop whose picks do not meet, or may meet in any order. */
ndm_status ndmi_cuda_hop(ndmi_queue *queue, const ndmi_hop *hop, ndmi_layout *loop);

/* A read through a packed copy of its table. Leaves `done` false, with nothing queued, if that
 * would not gain or there is no memory for it. */
ndm_status ndmi_cuda_read_packed(ndmi_queue *queue, const ndmi_hop *hop, const ndmi_layout *loop,
                                 bool *done);

/* Whether the indexed axis suits a job with a compact nest. */
bool ndmi_cuda_has_compact_table(const ndmi_hop *hop);

/* The bytes of the table over which the picks spread at any one time: the indexed axis, by the
 * loop's axes that are faster than they are. */
int64_t ndmi_cuda_live_table_bytes(const ndmi_hop *hop, const ndmi_layout *loop);

/* Whether a read's cache would lose a sector of the table before the loop takes its next step along
 * the axis at `place`. */
bool ndmi_cuda_loses_sectors(const ndmi_hop *hop, const ndmi_layout *loop, int place,
                             int64_t cache_bytes);

/* The bytes that a read stores without a gap. */
int64_t ndmi_cuda_dense_run(const ndmi_hop *hop, const ndmi_layout *loop);

/* Whether gaps between a read's runs of stores leave sectors partly filled. */
bool ndmi_cuda_has_ragged_runs(const ndmi_hop *hop, const ndmi_layout *loop);

/* In bytes. A warp's picks of a short axis share cache lines, and a multiprocessor's own cache
 * holds a near table. */
enum { NDMI_SHORT_AXIS = 2 << 10, NDMI_NEAR_TABLE = 64 << 10 };

/* The index elements that a loop reads. */
int64_t ndmi_cuda_count_index_values(const ndmi_layout *loop);

/* Elements of a select's loads. A panel does not turn shorter runs, which the cache joins. */
enum { NDMI_LEAST_TURNED_RUN = 6 };

/* Fills in the job. False if the move is not one for panels. */
bool ndmi_cuda_plan_panels(ndmi_panel_job *job, const ndmi_hop *hop, const ndmi_layout *loop,
                           int64_t cache_bytes);

ndm_status ndmi_cuda_check(ndmi_queue *queue, const ndmi_index_source *index,
                           const ndmi_layout *loop);

/* A write on its way to the kernels. */
typedef struct ndmi_cuda_write {
    ndmi_queue *queue;
    ndmi_write_plan *plan;
    ndmi_hop hop;
    ndmi_fold fold;
    ndmi_layout picks, row;
    int64_t pick_count, row_count;
    void *scratch; /* released when the work has been queued */
    int64_t scratch_bytes;
} ndmi_cuda_write;

ndmi_fold_kind ndmi_cuda_fold_kind(ndmi_cast cast);

/* Scratch starts with this many bytes of counters, of which the first is the flag for a bad index.
 */
enum { NDMI_SCRATCH_HEAD = 256 };

/* Allocates write->scratch, with no head. */
ndm_status ndmi_cuda_take_raw_scratch(ndmi_cuda_write *write, int64_t bytes);

/* Allocates write->scratch, with `bytes` after its head, and zeroes the head and `zeroed` of them.
 */
ndm_status ndmi_cuda_take_scratch(ndmi_cuda_write *write, int64_t bytes, int64_t zeroed);

/* For kernels that write as they read the index. */
ndm_status ndmi_cuda_check_first(ndmi_cuda_write *write);

/* Restates the picks' NDMI_DST strides as numbers of targets. */
ndmi_numbering ndmi_cuda_number_targets(ndmi_cuda_write *write);
ndm_status ndmi_cuda_list_targets(ndmi_targets *targets, const ndmi_cuda_write *write,
                                  ndmi_numbering numbering);

/* These fill in a job but for its hop. False if the write is not one for that kernel. */
bool ndmi_cuda_plan_lanes(ndmi_lanes_job *job, const ndmi_cuda_write *write);
bool ndmi_cuda_plan_lane_tally(ndmi_lane_tally_job *job, const ndmi_cuda_write *write);

/* Whether a write is a sum of integers that ndmi_cuda_tally can do. */
bool ndmi_cuda_can_tally(const ndmi_cuda_write *write);
ndm_status ndmi_cuda_tally(ndmi_cuda_write *write);

ndm_status ndmi_cuda_reduce_sorted(ndmi_cuda_write *write);

#endif
