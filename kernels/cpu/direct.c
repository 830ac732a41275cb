/* Indexed writes with no sort. Each place in the destination has one owner, who applies its updates
 * in the order in which they come. */
#include "kernels/cpu/lookup.h"
#include "kernels/cpu/prefetch.h"

/* Offsets begin .. begin+size-1 of the destination. */
typedef struct territory {
    int64_t begin, size;
} territory;

static territory whole_destination(const ndmi_index_job *job)
{
    int64_t reach = ndmi_max(job->io->rule.extent - 1, 0) * job->table_stride;
    territory whole = {ndmi_min(reach, 0), ndmi_abs(reach) + 1};
    for (int k = 0; k < job->layout->rank; k++) {
        reach = (job->layout->axis[k].extent - 1) * job->layout->axis[k].stride[NDMI_DST];
        whole.begin += ndmi_min(reach, 0);
        whole.size += ndmi_abs(reach);
    }
    return whole;
}

int64_t ndmi_cpu_direct_items(const ndmi_direct_job *job)
{
    return job->lane_axis >= 0 ? job->index.layout->axis[job->lane_axis].extent
                               : whole_destination(&job->index).size;
}

/* Keeps the batch's updates that fall in the territory, and returns how many. No branch, since it
 * could not be predicted. */
static int64_t keep_own(territory own, const ndmi_walk *walk, int64_t *offsets, int64_t *kept)
{
    int64_t count = 0, length = walk->length, step = walk->step[NDMI_SRC];
    uint64_t begin = (uint64_t)(own.begin - walk->offset[NDMI_DST]);
    for (int64_t k = 0; k < length; k++) {
        int64_t offset = offsets[count] = offsets[k];
        kept[count] = k * step;
        count += (offset != NDMI_NOWHERE) & ((uint64_t)offset - begin < (uint64_t)own.size);
    }
    return count;
}

static void apply(const ndmi_direct_job *job, ndmi_updates updates)
{
    const ndmi_mover *mover = &job->index.mover;
    int32_t dtype = job->index.io->cast.to;
    ndmi_chunk picked, cast;
    int64_t dense[NDMI_BATCH];
    if (mover->cast) {
        mover->simd->pick(picked.bytes, mover->src_width, updates.values, updates.value_offsets,
                          updates.count, mover->src_width);
        mover->cast(cast.bytes, picked.bytes, updates.count * mover->elements, mover->saturate);
        for (int64_t k = 0; k < updates.count; k++)
            dense[k] = k * mover->dst_width;
        updates.values = cast.bytes;
        updates.value_offsets = dense;
    }
    if (job->add)
        mover->simd->add_at(&updates, ndmi_part(dtype),
                            mover->elements * (ndmi_is_complex(dtype) ? 2 : 1));
    else
        mover->simd->put(&updates, mover->dst_width);
}

/* Asks for the values of the piece after next. */
static void scout_values(const ndmi_scout *scout, const ndmi_updates *batch, int64_t first,
                         int64_t step, bool all)
{
    int width = scout->job->mover.src_width;
    int64_t ahead = first + 2 * scout->piece;
    if (scout->job->scale == NDMI_SMALL)
        return;
    if (all) {
        ndmi_prefetch_cells(batch->values + ahead * step, step, scout->piece, width);
        return;
    }
    for (int64_t k = first ? ahead : 0; k < ndmi_min(ahead + scout->piece, batch->count); k++)
        ndmi_prefetch_bytes(batch->values + batch->value_offsets[k], width);
}

/* With no territory, every update of the walk is this thread's. */
static void write_walk(ndmi_direct_job *job, ndmi_walk *walk, const territory *own)
{
    const ndmi_scout scout = ndmi_make_scout(&job->index, NDMI_DST);
    const territory whole = whole_destination(&job->index);
    int64_t offsets[NDMI_BATCH], each[NDMI_BATCH], kept[NDMI_BATCH], step = walk->step[NDMI_SRC];
    for (int64_t k = 0; k < ndmi_min(walk->layout->axis[0].extent, NDMI_BATCH); k++)
        each[k] = k * step;
    for (; walk->length; ndmi_walk_next(walk)) {
        bool all = ndmi_look_up_batch(&job->index, walk, NDMI_DST, offsets) && !own;
        const ndmi_updates batch = {
            job->index.io->dst + walk->offset[NDMI_DST],
            job->index.io->src + walk->offset[NDMI_SRC], offsets, all ? each : kept,
            all ? walk->length : keep_own(own ? *own : whole, walk, offsets, kept)};
        for (int64_t first = 0; first < batch.count; first += scout.piece) {
            ndmi_scout_piece(&scout, walk, batch.table, offsets, first, batch.count);
            scout_values(&scout, &batch, first, step, all);
            apply(job, (ndmi_updates){batch.table, batch.values, offsets + first,
                                      batch.value_offsets + first,
                                      ndmi_min(scout.piece, batch.count - first)});
        }
    }
}

void ndmi_cpu_write_direct(void *job, ndmi_share share)
{
    ndmi_direct_job *write = job;
    ndmi_layout layout;
    ndmi_walk walk;
    ndmi_layout_copy(&layout, write->index.layout);
    if (write->lane_axis < 0) {
        const territory whole = whole_destination(&write->index);
        const territory own = {whole.begin + share.begin, share.end - share.begin};
        ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
        write_walk(write, &walk, own.size < whole.size ? &own : NULL);
        return;
    }
    ndmi_axis *lanes = &layout.axis[write->lane_axis];
    lanes->extent = share.end - share.begin;
    ndmi_walk_start(&walk, &layout, 0, ndmi_layout_count(&layout));
    for (int role = 0; role < NDMI_ROLES; role++)
        walk.offset[role] += share.begin * lanes->stride[role];
    write_walk(write, &walk, NULL);
}
