/* Indexed reads of whole rows, and the check of an index. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/lookup.h"

void ndmi_cpu_check(void *job, ndmi_share share)
{
    enum { BATCH = 1024 }; /* indices that are looked at again if one is off the axis */
    ndmi_index_job *check = job;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, check->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        walk.length = ndmi_min(walk.length, BATCH);
        if (!check->mover.simd->on_axis(check->io->index + walk.offset[NDMI_INDEX],
                                        walk.step[NDMI_INDEX], walk.length, &check->io->rule))
            ndmi_look_up_line(check, &walk);
    }
}

void ndmi_cpu_read_rows(void *job, ndmi_share share)
{
    static const char zeros[NDMI_WIDEST_CELL]; /* which stay zero bits through every cast */
    ndmi_index_job *read = job;
    const ndmi_indexing *io = read->io;
    ndmi_conveyor conveyor;
    ndmi_conveyor_start(&conveyor, &read->mover, read->layout, read->scale);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, read->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        int64_t coordinate = ndmi_look_up(read, &walk, 0);
        char *dst = io->dst + walk.offset[NDMI_DST];
        if (coordinate < 0)
            ndmi_move(&read->mover, dst, walk.step[NDMI_DST], zeros, 0, walk.length);
        else
            ndmi_conveyor_add(&conveyor, dst,
                              io->src + walk.offset[NDMI_SRC] + coordinate * read->table_stride,
                              walk.length);
    }
    ndmi_conveyor_finish(&conveyor);
}
