/* What the files for sorted reductions share. */
#ifndef NDMI_CUDA_INDEX_SORTED_H
#define NDMI_CUDA_INDEX_SORTED_H

#include "backends/cuda/index.h"
#include "backends/cuda/packing.h"

/* In bytes, over a row's axes. */
int64_t ndmi_cuda_shortest_source_step(const ndmi_layout *row);

/* ---- The fold. Each of these takes a job that has its pointers, units and list's count. ---- */

/* Whether the order of the work should suit the source alone, which is then most of the traffic. */
bool ndmi_cuda_source_dominates(const ndmi_fold_job *job);

/* Cuts a row into pieces, all of which go to neighbouring threads. */
ndm_status ndmi_cuda_cut_row(ndmi_fold_job *job, const ndmi_layout *row);

/* The same for the write's own row, in an order that suits its source. */
ndm_status ndmi_cuda_cut_source_row(ndmi_fold_job *job, const ndmi_cuda_write *write);

/* For a launch that folds so many elements of each row, in lines of up to `line`. */
uint32_t ndmi_cuda_least_long_run(const ndmi_fold_job *job, int64_t elements, int64_t line);

ndm_status ndmi_cuda_fold(ndmi_queue *queue, const ndmi_fold_job *job);

/* ---- A source that is packed for the fold, a strip of its rows at a time ---- */

bool ndmi_cuda_gains_from_packing(const ndmi_fold_job *job, const ndmi_cuda_write *write);

/* Takes packing->rows as given: all that the list's values can number. False if most are not named,
 * or if scratch has no room for them. */
bool ndmi_cuda_plan_packing(ndmi_packing *packing, const ndmi_fold_job *job,
                            const ndmi_layout *row);

/* Gives the job for one strip, and the copy that must come before it. */
ndm_status ndmi_cuda_plan_strip(ndmi_fold_job *job, ndmi_copy_plan *copy,
                                const ndmi_packing *packing, const ndmi_fold_job *whole,
                                int64_t number);

ndm_status ndmi_cuda_fold_packed(ndmi_queue *queue, const ndmi_packing *packing,
                                 const ndmi_fold_job *whole);

#endif
