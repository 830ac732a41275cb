/* What the files that plan panels share. */
#ifndef NDMI_CUDA_PANEL_SHAPE_H
#define NDMI_CUDA_PANEL_SHAPE_H

#include "backends/cuda/index.h"
#include "src/arith.h"

enum { LONGEST_EDGE = 1024 };

/* A panel's sides, in the job's order. A straight panel's loads go along side 0 as well. */
enum { STORES, LOADS };

typedef struct panelling {
    const ndmi_hop *hop;
    const ndmi_layout *loop;
    int64_t width;
    bool per_element;
    int64_t cache_bytes;
    ndmi_layout by_stores; /* the loop, in their order */
    int64_t live_bytes;    /* of the table, in that order */
    /* The loop's axes, by the rising steps of stores and of loads. */
    int order[2][NDMI_COMPACT_AXES];

    /* The shape so far. */
    bool taken[NDMI_COMPACT_AXES];
    ndmi_layout side[2];
    int64_t size[2];
} panelling;

static inline const ndmi_axis *axis_at(const panelling *p, int side, int place)
{
    return &p->loop->axis[p->order[side][place]];
}

static inline bool has_gaps(const panelling *p)
{
    return ndmi_abs(axis_at(p, STORES, 0)->stride[NDMI_DST]) > p->width;
}

static inline bool beyond_cache(const panelling *p) { return p->live_bytes > p->cache_bytes / 2; }

/* Sets all but the shape. */
void ndmi_start_panelling(panelling *p, const ndmi_hop *hop, const ndmi_layout *loop,
                          int64_t cache_bytes);

/* Whether neighbouring loads along an axis do. */
bool ndmi_shares_sectors(const panelling *p, const ndmi_axis *axis);

/* The place in the loads' order of an axis that shares sectors, but along which a warp that stores
 * does not move; or -1. */
int ndmi_find_missed_sharing(const panelling *p);

/* The axis of a read's picks, or -1. Gives the items that are stored from one pick to the next. */
int ndmi_find_picks(const panelling *p, int64_t *lanes);

/* Side 1 starts with the first `loaded` axes in the loads' order, and side 0 gets about `edge` of
 * the `area`. False if the loads' run is too short. */
bool ndmi_shape_turning(ndmi_panel_job *job, panelling *p, int loaded, int64_t area, int64_t edge);

/* Side 0 has up to `edge` elements, and side 1 starts with axis `first`, unless that is -1. False
 * if a side is too short. */
bool ndmi_shape_straight(ndmi_panel_job *job, panelling *p, int first, int64_t edge);

/* Puts the shape into the job. False if no kernel takes it. */
bool ndmi_describe_sides(ndmi_panel_job *job, panelling *p);

#endif
