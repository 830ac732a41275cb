/* What the parameters of all kernels are made of. This header and the others named params.h are
 * plain C with nothing of CUDA in them, so that routes can be chosen and tested without it. */
#ifndef NDMI_CUDA_PARAMS_H
#define NDMI_CUDA_PARAMS_H

#include "src/core/layout.h"

#include <stdbool.h>

/* Facts of every card. */
enum {
    NDMI_WARP = 32,              /* threads */
    NDMI_SECTOR = 32,            /* bytes: the least that the caches move */
    NDMI_LINE = 128,             /* bytes of a cache line */
    NDMI_MAX_THREADS = 1024,     /* in a block */
    NDMI_SHARED_LIMIT = 48 << 10 /* bytes of shared memory that a block gets without asking */
};

/* The threads of a block, unless a kernel says otherwise. */
enum { NDMI_THREADS = 256 };

/* One start of a kernel. */
typedef struct ndmi_launch {
    int32_t kernel; /* from kernel_list.h */
    void *params;
    int64_t blocks;
    int32_t threads, shared_bytes;
    int32_t unroll;       /* items for each thread, where the kernel offers a choice */
    bool may_start_early; /* its first blocks may prepare while the kernel before it drains */
} ndmi_launch;

/* For n < 2^31, n / value is (2 * n * magic) >> (32 + shift). */
typedef struct ndmi_divisor {
    uint32_t value, magic, shift;
} ndmi_divisor;

/* An offset calculator is a layout as kernels read it: it turns an item's number into offsets.
 * n / extent is (2 * n * magic) >> (64 + ceil(log2(extent))). */
enum { NDMI_CUDA_MAX_AXES = 40 }; /* more, none of extent 1, would make over 2^40 elements */

typedef struct ndmi_copy_calculator {
    int64_t count;
    int32_t rank;
    struct {
        int64_t extent;
        uint64_t magic;
        int64_t stride[2];
    } axis[NDMI_CUDA_MAX_AXES];
} ndmi_copy_calculator;

typedef struct ndmi_index_axis {
    int64_t extent;
    uint64_t magic;
    int64_t stride[NDMI_ROLES];
} ndmi_index_axis;

typedef struct ndmi_index_calculator {
    int64_t count;
    int32_t rank;
    ndmi_index_axis axis[NDMI_CUDA_MAX_AXES];
} ndmi_index_calculator;

/* A launch's cost grows with the bytes of its parameters. */
enum { NDMI_FEW_AXES = 6 };
typedef struct ndmi_short_calculator {
    int64_t count;
    int32_t rank;
    ndmi_index_axis axis[NDMI_FEW_AXES];
} ndmi_short_calculator;

/* Narrow elements need 32-bit arithmetic to keep up with memory, and small calls need parameters of
 * few bytes. */
enum { NDMI_MAX_AXES32 = 8 };
typedef struct ndmi_calculator32 {
    int32_t count, rank;
    struct {
        ndmi_divisor extent;
        int32_t stride[NDMI_ROLES];
    } axis[NDMI_MAX_AXES32];
} ndmi_calculator32;

#endif
