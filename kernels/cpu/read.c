/* Indexed reads, and the check of an index. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/lookup.h"

void ndmi_cpu_check(void *job, ndmi_share share)
{
    ndmi_index_job *check = job;
    int64_t offsets[NDMI_BATCH];
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, check->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk))
        ndmi_look_up_batch(check, &walk, NDMI_DST, offsets);
}

void ndmi_cpu_read_rows(void *job, ndmi_share share)
{
    static const char zeros[NDMI_WIDEST_CELL]; /* which stay zero bits through every cast */
    ndmi_index_job *read = job;
    const ndmi_indexing *io = read->io;
    ndmi_conveyor conveyor;
    ndmi_conveyor_start_lines(&conveyor, &read->mover, read->layout, read->scale);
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

static void pick_and_cast(const ndmi_mover *mover, char *dst, int64_t dst_step, const char *table,
                          const int64_t *offsets, int64_t count)
{
    ndmi_chunk picked;
    if (!mover->cast) {
        mover->simd->pick(dst, dst_step, table, offsets, count, mover->src_width);
        return;
    }
    mover->simd->pick(picked.bytes, mover->src_width, table, offsets, count, mover->src_width);
    ndmi_move(mover, dst, dst_step, picked.bytes, mover->src_width, count);
}

void ndmi_cpu_read_cells(void *job, ndmi_share share)
{
    ndmi_index_job *read = job;
    const ndmi_mover *mover = &read->mover;
    const ndmi_scout scout = ndmi_make_scout(read, NDMI_SRC);
    int64_t step = read->layout->axis[0].stride[NDMI_DST], offsets[NDMI_BATCH];
    bool streams = step == mover->dst_width && ndmi_should_stream(mover, read->layout, read->scale);
    ndmi_outlet outlet;
    ndmi_outlet_start(&outlet, mover->simd);
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, read->layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        const char *table = read->io->src + walk.offset[NDMI_SRC];
        ndmi_look_up_batch(read, &walk, NDMI_SRC, offsets);
        for (int64_t first = 0; first < walk.length; first += scout.piece) {
            int64_t count = ndmi_min(scout.piece, walk.length - first);
            char *dst = read->io->dst + walk.offset[NDMI_DST] + first * step;
            ndmi_scout_piece(&scout, &walk, table, offsets, first, walk.length);
            pick_and_cast(mover, streams ? ndmi_outlet_open(&outlet, dst) : dst, step, table,
                          offsets + first, count);
            if (streams)
                ndmi_outlet_close(&outlet, count * step);
        }
    }
    if (streams)
        ndmi_outlet_finish(&outlet);
}
