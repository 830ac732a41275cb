/* The copy kernels. docs/cpu.md says which layouts each is for. */
#ifndef NDMI_CPU_COPY_H
#define NDMI_CPU_COPY_H

#include "kernels/cpu/common/kernel.h"

typedef struct ndmi_copy_params {
    const ndmi_copy_plan *plan; /* its layout counts cells */
    ndmi_mover mover;
    ndmi_scale scale;
} ndmi_copy_params;

/* Item: a cell. */
ndmi_cpu_kernel ndmi_cpu_copy_lines;

typedef struct ndmi_swizzle_params {
    char *dst;
    const char *src;
    ndmi_layout layout; /* counts the swizzle's cells */
    const ndmi_simd *simd;
    ndmi_swizzle swizzle;
} ndmi_swizzle_params;

/* False unless a copy makes long lines of tiny cells, whose bytes lie close in the source. */
bool ndmi_cpu_plan_swizzle(ndmi_swizzle_params *params, const ndmi_copy_params *copy);

/* Item: a cell. */
ndmi_cpu_kernel ndmi_cpu_copy_swizzled;

/* Whether a copy is one small matrix to transpose, with nothing to plan. */
bool ndmi_cpu_is_square(const ndmi_copy_params *params);

/* One item: the matrix. */
ndmi_cpu_kernel ndmi_cpu_copy_square;

#endif
