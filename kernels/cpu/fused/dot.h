/* The kernel of ndm_index_dot. */
#ifndef NDMI_CPU_DOT_H
#define NDMI_CPU_DOT_H

#include "kernels/cpu/index/index.h"
#include "src/core/dot.h"

typedef struct ndmi_cpu_dot_params {
    const ndmi_dot_plan *plan;
    const ndmi_simd *simd;
    _Atomic int64_t first_bad;
} ndmi_cpu_dot_params;

/* Item: an entry. */
ndmi_cpu_kernel ndmi_cpu_dot_rows;

#endif
