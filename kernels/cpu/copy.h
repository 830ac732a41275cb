/* The copy kernels. docs/cpu.md says which layouts each is for. */
#ifndef NDMI_CPU_COPY_H
#define NDMI_CPU_COPY_H

#include "kernels/cpu/kernel.h"

typedef struct ndmi_copy_job {
    const ndmi_copy_plan *plan; /* its layout counts cells */
    ndmi_mover mover;
    ndmi_scale scale;
} ndmi_copy_job;

/* Item: a cell. */
ndmi_cpu_kernel ndmi_cpu_copy_lines;

/* Whether a copy is one small matrix to transpose, with nothing to plan. */
bool ndmi_cpu_is_square(const ndmi_copy_job *job);

/* One item: the matrix. */
ndmi_cpu_kernel ndmi_cpu_copy_square;

enum {
    NDMI_TILE_BYTES = 64 << 10,
    NDMI_TILE_BUFFER = NDMI_TILE_BYTES * 5 / 4 + 256, /* with padding, and room to read past */
    NDMI_TILE_OFFSETS = 8192 + 3,
    NDMI_TILE_RANK = 16 /* no axis of a tile is shorter than 2 */
};

typedef struct ndmi_tile_buffers {
    _Alignas(NDMI_CACHE_LINE) char in[NDMI_TILE_BUFFER], out[NDMI_TILE_BUFFER];
} ndmi_tile_buffers;

/* The way between one operand and its buffer. */
typedef struct ndmi_tile_side {
    ndmi_mover mover;
    ndmi_layout layout; /* of a whole tile, not yet merged */
    int64_t dst_origin, src_origin;
    int place_of_cut[2]; /* in `layout`, or -1 */
} ndmi_tile_side;

/* A copy cut into tiles that have long runs in the source and in the destination. Each is loaded
 * in the source's order, shuffled into the destination's, and stored. */
typedef struct ndmi_tile_job {
    ndmi_copy_job copy;
    ndmi_tile_buffers *buffers; /* for each worker */
    bool streams;
    /* The tiles' corners. Up to two axes are cut into pieces, of which the last may be short. For
     * cut k, role NDMI_INDEX + k counts the corner's coordinate. */
    ndmi_layout grid;
    int64_t cut_extent[2];
    ndmi_tile_side load, store;
    ndmi_shuffle shuffle;
    int32_t offsets[NDMI_TILE_OFFSETS]; /* the shuffle's tables */
} ndmi_tile_job;

/* Fills in what follows `buffers`. */
void ndmi_cpu_plan_tiles(ndmi_tile_job *job);

/* Item: a tile. */
ndmi_cpu_kernel ndmi_cpu_copy_tiles;

#endif
