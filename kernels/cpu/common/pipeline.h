/* Moves lines of cells between places that are not in the cache. It cuts them into pieces, asks for
 * each piece's memory at once, and moves it a few pieces later. Lines are moved in order. */
#ifndef NDMI_CPU_PIPELINE_H
#define NDMI_CPU_PIPELINE_H

#include "kernels/cpu/common/kernel.h"
#include "kernels/cpu/common/nontemporal.h"

enum { NDMI_PIPELINE_SLOTS = 32 };

typedef struct ndmi_pipeline {
    ndmi_nt_writer writer;
    ndmi_mover mover;
    int64_t dst_step, src_step;
    enum {
        NDMI_AT_ONCE, /* the cache has the lines, or the processor's own prefetcher gets them */
        NDMI_PREFETCHED,
        NDMI_STREAMED
    } way;
    int64_t piece; /* the most cells in one */
    unsigned lag, added, moved;
    const char *dst_end; /* of the last piece added */
    struct ndmi_piece {
        char *dst;
        const char *src;
        int64_t count;
    } slots[NDMI_PIPELINE_SLOTS];
} ndmi_pipeline;

/* Whether stores past the cache pay for a layout's destination: its runs must be long enough. */
bool ndmi_should_stream(const ndmi_mover *mover, const ndmi_layout *layout, ndmi_scale scale);

/* For lines along the layout's fastest axis. */
void ndmi_pipeline_start(ndmi_pipeline *pipeline, const ndmi_mover *mover,
                         const ndmi_layout *layout, ndmi_scale scale);
void ndmi_pipeline_add(ndmi_pipeline *pipeline, char *dst, const char *src, int64_t count);

/* Afterwards everything is written. */
void ndmi_pipeline_finish(ndmi_pipeline *pipeline);

#endif
