/* How a kernel's blocks divide a copy into boxes of one shape. */
#ifndef NDMI_CUDA_GRID_H
#define NDMI_CUDA_GRID_H

#include <stdint.h>

enum {
    NDMI_GRID_AXES = 31,
    NDMI_SHARED_LIMIT = 48 << 10 /* what every card gives a block without being asked */
};

/* For n < 2^31, n / value is (2 * n * magic) >> (32 + shift). */
typedef struct ndmi_divisor {
    uint32_t value, magic, shift;
} ndmi_divisor;

/* Along an axis, box k starts at the lesser of k * step and last_start. */
typedef struct ndmi_grid {
    uint32_t count;
    int32_t rank;
    struct {
        ndmi_divisor boxes;
        int32_t step;
        int64_t last_start;
        int64_t stride[2];
    } axis[NDMI_GRID_AXES];
} ndmi_grid;

#endif
