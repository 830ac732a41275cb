/* A copy cut into tiles that have long runs in the source and in the destination. A tile is loaded
 * a slice at a time, in the source's order. Each slice is shuffled into its place in a buffer that
 * has the destination's order, and the full buffer is stored while the next tile is loaded. */
#ifndef NDMI_CPU_TILE_H
#define NDMI_CPU_TILE_H

#include "kernels/cpu/copy/copy.h"

enum {
    NDMI_TILE_BYTES = 128 << 10,
    NDMI_TILE_BUFFER = NDMI_TILE_BYTES * 5 / 4 + 256, /* with padding, and room to read past */
    NDMI_TILE_OFFSETS = 8192 + 3,
    NDMI_TILE_LINES = 4096,
    NDMI_TILE_SLICES = 64,
    NDMI_TILE_SHAPES = 4
};

typedef struct ndmi_tile_buffers {
    _Alignas(NDMI_CACHE_LINE) char in[NDMI_TILE_BUFFER], out[2][NDMI_TILE_BUFFER];
} ndmi_tile_buffers;

/* Evenly spaced cells, in an operand and in its buffer. */
typedef struct ndmi_run {
    int64_t far;
    int32_t near, count;
} ndmi_run;

/* The way of a slice into its buffer, or of a tile out of its own. */
typedef struct ndmi_run_list {
    ndmi_mover mover;
    int64_t far_step, near_step;
    bool plain; /* each run is contiguous on both sides, long enough for vectors, and not cast */
    int lead;   /* runs to ask for ahead */
    const ndmi_run *first, *end;
} ndmi_run_list;

/* Up to two axes are cut into pieces, of which the last may be short. Bit k of a shape's number
 * says that it is short on cut k. */
typedef struct ndmi_slice {
    int64_t src;
    int32_t out;
    uint8_t may_be_short; /* the cuts on which it is, in a tile that is */
    uint8_t may_be_empty; /* likewise */
} ndmi_slice;

typedef struct ndmi_tile_params {
    ndmi_copy_params copy;
    ndmi_tile_buffers *buffers; /* for each worker */
    bool streams;
    ndmi_layout grid;        /* the tiles' corners; role NDMI_INDEX + k counts pieces on cut k */
    int64_t whole_pieces[2]; /* on each cut */
    int slice_count;
    ndmi_slice slices[NDMI_TILE_SLICES];
    ndmi_run_list loads[NDMI_TILE_SHAPES], stores[NDMI_TILE_SHAPES];
    ndmi_shuffle shuffle;
    /* The tables, of which most copies touch only the start. */
    int32_t offsets[NDMI_TILE_OFFSETS];
    ndmi_run runs[2 * NDMI_TILE_SHAPES * 2 * NDMI_TILE_LINES];
} ndmi_tile_params;

/* Fills in what follows `buffers`. The kernel is the instruction set's `copy_tiles`. */
void ndmi_cpu_plan_tiles(ndmi_tile_params *params);

#endif
