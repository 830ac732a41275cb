/* How a reduction's totals begin and end. They are kept in the accumulator's dtype, contiguously,
 * and are rounded once, when they are stored. */
#ifndef NDMI_CPU_FOLD_H
#define NDMI_CPU_FOLD_H

#include "kernels/cpu/common/kernel.h"

typedef struct ndmi_fold {
    ndmi_mover load, term, store; /* into the accumulator from dst and from src, and out of it */
    int32_t reduction;            /* a mean's is NDM_SUM */
    int32_t accumulator, dst_dtype;
    bool from_self, averages;
} ndmi_fold;

/* For cells of so many elements. */
ndmi_fold ndmi_make_fold(const ndmi_simd *simd, const ndmi_index_plan *plan, int elements);

/* The cast of an update to the accumulator. */
static inline ndmi_cast ndmi_term_cast(ndmi_cast cast)
{
    return (ndmi_cast){cast.from, ndmi_accumulator(cast.to),
                       cast.saturate && !ndmi_is_float(cast.to)};
}

static inline int64_t ndmi_fold_scalars(const ndmi_fold *fold, int64_t cells)
{
    return cells * fold->load.elements * (ndmi_is_complex(fold->accumulator) ? 2 : 1);
}

void ndmi_start_fold(const ndmi_fold *fold, char *totals, const char *dst, int64_t step,
                     int64_t cells);

/* For a mean, divides totals that have each taken so many updates. */
void ndmi_average(const ndmi_fold *fold, char *totals, int64_t cells, int64_t updates);

/* Spoils the totals. */
void ndmi_finish_fold(const ndmi_fold *fold, char *dst, int64_t step, char *totals, int64_t cells);

#endif
