/* The kernels of ndm_compare and ndm_digest. */
#ifndef NDMI_CPU_INSPECT_H
#define NDMI_CPU_INSPECT_H

#include "kernels/cpu/common/simd.h"
#include "src/core/inspection.h"

typedef struct ndmi_cpu_inspection {
    const ndmi_inspection_plan *plan;
    const ndmi_simd *simd;
    int64_t first; /* the position of the plan's first element, or the number of its first leaf */
} ndmi_cpu_inspection;

ndmi_cpu_kernel ndmi_cpu_compare; /* Item: an element. */
ndmi_cpu_kernel ndmi_cpu_digest;  /* Item: a leaf. */

#endif
