/* A table's totals: a dense copy in the accumulator's dtype, which takes updates as they come. It
 * serves the reductions that cannot run in the destination itself, such as those that round once.
 */
#ifndef NDMI_CPU_TOTALS_H
#define NDMI_CPU_TOTALS_H

#include "kernels/cpu/common/fold.h"

#include <stdatomic.h>

typedef struct ndmi_totals_params {
    ndmi_fold fold;
    char *dst;
    ndmi_layout table; /* the destination's cells, in the order of their totals */
    char *totals;
    /* One of these two tells which cells were named. The first has the updates that each has taken.
     * The second saves counting, for single f32 totals that start from the old values: it keeps
     * those values, since another call may write the elements that this one does not name. */
    uint32_t *counts;
    char *old;
} ndmi_totals_params;

/* Item: a cell. The second writes only the cells that were named. */
ndmi_cpu_kernel ndmi_cpu_start_totals, ndmi_cpu_store_totals;

typedef struct ndmi_finite_params {
    const char *data;
    int32_t dtype;     /* f32 or f64 */
    ndmi_layout table; /* by its NDMI_DST strides */
    atomic_bool all_finite;
} ndmi_finite_params;

/* Item: a scalar. It can only clear all_finite. */
ndmi_cpu_kernel ndmi_cpu_check_finite;

#endif
