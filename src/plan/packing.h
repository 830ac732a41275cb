/* Packing a transposed source. If its rows are interleaved in memory, as in a column-major table,
 * an indexed move pays a whole cache line for each element. It is then faster to transpose the
 * source into scratch first. To bound that scratch, the work goes in strips: a strip is some
 * columns of every row, and is one copy and one indexed move. */
#ifndef NDMI_PLAN_PACKING_H
#define NDMI_PLAN_PACKING_H

#include "src/plan/copy.h"
#include "src/plan/index.h"

/* What a backend says of its memory. */
typedef struct ndmi_packing_limits {
    int64_t line_bytes;   /* the least that a read costs; 0 never to pack */
    int64_t min_elements; /* of a move that repays the further steps */
    int64_t strip_bytes;  /* a strip may take so many, and NDMI_STRIP_BYTES_PER_ENTRY more */
    /* If the backend can gather whole rows into a result that is transposed itself, the bytes of an
     * indexed axis from which that beats reading the table where it lies. Otherwise 0. */
    int64_t long_axis_bytes;
    /* Whether the backend scatters into a column-major table a column at a time. A row-major source
     * is then the transposed one, and is packed by columns. */
    bool scatters_by_columns;
} ndmi_packing_limits;

enum { NDMI_STRIP_BYTES_PER_ENTRY = 12 };

typedef struct ndmi_packing {
    const ndmi_index_plan *whole;
    ndmi_numbering rows; /* of the source */
    ndmi_layout entries; /* whose source strides count those rows */
    /* A strip's last axis is a part of one of the row's. Axis 0 of `strips` counts those parts. */
    ndmi_layout strip, strips;
    int64_t last_part;
    int64_t bytes; /* of a packed strip */
    bool by_columns;
} ndmi_packing;

/* False if the plan is better run as it is. */
bool ndmi_plan_packing(ndmi_packing *packing, const ndmi_index_plan *plan,
                       const ndmi_packing_limits *limits);

/* Gives the copy that packs a strip into `memory`, and the move that follows it. */
void ndmi_plan_strip(ndmi_copy_plan *copy, ndmi_index_plan *move, const ndmi_packing *packing,
                     int64_t number, char *memory);

#endif
