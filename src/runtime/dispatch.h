/* Hands plans to a backend, and with NDM_LOG=1 tells standard error what became of each. */
#ifndef NDMI_DISPATCH_H
#define NDMI_DISPATCH_H

#include "src/runtime/backend.h"

ndm_status ndmi_dispatch_transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes);
ndm_status ndmi_dispatch_copy(ndmi_queue *queue, ndmi_copy_plan *plan);
ndm_status ndmi_dispatch_copies(ndmi_queue *queue, ndmi_copy_plan *plans, int count);

/* Packs the plan's source first, if that pays. */
ndm_status ndmi_dispatch_index(ndmi_queue *queue, ndmi_index_plan *plan);

ndm_status ndmi_dispatch_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan);
ndm_status ndmi_dispatch_dot(ndmi_queue *queue, const ndmi_dot_plan *plan);
ndm_status ndmi_dispatch_scale(ndmi_queue *queue, ndmi_scale_plan *plan);
ndm_status ndmi_dispatch_inspection(ndmi_queue *queue, ndmi_inspection_plan *plan);

#endif
