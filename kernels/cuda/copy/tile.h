/* The parameters of the tiled copy.
 *
 * A block moves one tile: a box that is long in the source's fastest axes and in the destination's.
 * It reads the tile as runs of the source into shared memory, and writes it as runs of the
 * destination. All tiles have one shape: the last along an axis steps back to fit, and writes some
 * of its neighbour's elements again, with the same bits. */
#ifndef NDMI_CUDA_TILE_H
#define NDMI_CUDA_TILE_H

#include "kernels/cuda/copy/params.h"

enum {
    NDMI_TILE_AXES = 11,
    NDMI_TILE_MAX_ROWS = 1 << (NDMI_TILE_AXES - 1),
    NDMI_TILE_CHUNK = 16, /* bytes that one cp.async.cg moves */
    NDMI_NO_SKEW = 31
};

/* Elements in one store. A macro, since kernels need it as a constant. */
#define NDMI_TILE_VECTOR(dst_width) ((dst_width) == 1 ? 8 : 16 / (dst_width))

/* Some of a tile's axes, which number its rows or its columns. Coordinate c lies at c * stride in
 * global memory, and at c * shared_stride + (c >> skew_shift) * 16 in shared memory. The skew moves
 * rows that a warp reads together into different banks. */
typedef struct ndmi_tile_axes {
    int32_t rank, count;
    int32_t shared_origin; /* keeps offsets positive where strides are not */
    struct {
        ndmi_divisor extent;
        int32_t shared_stride;
        int32_t skew_shift;
        int64_t stride;
    } axis[NDMI_TILE_AXES];
} ndmi_tile_axes;

typedef struct ndmi_tile_params {
    char *dst;
    const char *src;                 /* the lowest byte of the first tile's first run */
    const char *src_begin, *src_end; /* no chunk may reach outside these */
    const ndmi_shift *shift;
    ndmi_cast cast;

    /* Where the parts of shared memory start, and its size. The column table starts at 16. */
    uint32_t src_table_at, dst_table_at, data_at, shared_bytes;

    /* With a src_step of 0, a run is src_run_bytes, read in the aligned chunks that cover it; it
     * keeps its address modulo 16 in shared memory. Otherwise it is read an element at a time. */
    int64_t src_step;
    int32_t src_run_bytes;
    bool in_bulk; /* by the bulk copy engine, on a card that has one */
    ndmi_divisor loads_per_run;

    /* A run of the destination is columns.count elements, dst_step apart. Vectors are counted from
     * the start of its first sector, so many of each run in a pass, and whole ones go in one store
     * each. The rest of the elements go singly. Either count may be 0. */
    int64_t dst_step;
    ndmi_divisor vectors_per_pass, singles_per_run, dst_row_count;
    int32_t passes;

    /* Columns repeat their pattern in shared memory, so the table holds one period of them. */
    ndmi_divisor period;
    int32_t period_stride;

    ndmi_tile_axes src_rows, dst_rows, columns;

    /* If set, neighbours along grid axis 0 share a sector's length of each run, and a tile leaves
     * the sector that its run starts or ends in to the neighbour that holds all of it. */
    bool shares_sectors;
    ndmi_grid grid;
} ndmi_tile_params;

#endif
