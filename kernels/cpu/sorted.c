/* Indexed writes whose updates are sorted by target. Each target's row is then written once, and
 * its sum can be kept in a wider dtype. */
#include "kernels/cpu/conveyor.h"
#include "kernels/cpu/lookup.h"
#include "kernels/cpu/prefetch.h"

void ndmi_cpu_list_updates(void *job, ndmi_share share)
{
    ndmi_sorted_job *write = job;
    const ndmi_numbering *targets = &write->targets;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, write->index.layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        for (int64_t k = 0; k < walk.length; k++) {
            int64_t coordinate = ndmi_look_up(&write->index, &walk, k);
            int64_t lane = targets->first + walk.offset[NDMI_DST] + k * walk.step[NDMI_DST];
            write->updates[walk.number + k] = (ndmi_sorted_update){
                coordinate < 0 ? targets->count : lane + coordinate * targets->step,
                walk.offset[NDMI_SRC] + k * walk.step[NDMI_SRC]};
        }
    }
}

/* One target's row, and all the updates to it, in order. */
typedef struct target {
    char *dst;
    const ndmi_sorted_update *first, *end;
} target;

static char *row_of(const ndmi_sorted_job *job, const ndmi_sorted_update *update)
{
    return job->plan->io.dst + job->targets.origin + update->target * job->targets.unit;
}

/* What to pass to next_target first. It skips a target that began in an earlier share. */
static target before_share(const ndmi_sorted_job *job, ndmi_share share)
{
    const ndmi_sorted_update *first = job->updates + share.begin, *end = job->updates + share.end;
    while (share.begin > 0 && first < end && first[-1].target == first->target)
        first++;
    return (target){.end = first};
}

static bool next_target(const ndmi_sorted_job *job, ndmi_share share, target *t)
{
    t->first = t->end;
    if (t->first >= job->updates + share.end || t->first->target == job->targets.count)
        return false;
    while (t->end < job->updates + job->update_count && t->end->target == t->first->target)
        t->end++;
    t->dst = row_of(job, t->first);
    return true;
}

void ndmi_cpu_assign_sorted(void *job, ndmi_share share)
{
    const ndmi_sorted_job *write = job;
    const ndmi_layout *row = write->row;
    int64_t row_length = ndmi_layout_count(row);
    ndmi_conveyor conveyor;
    ndmi_conveyor_start(&conveyor, &write->index.mover, row, write->index.scale);
    for (target t = before_share(write, share); next_target(write, share, &t);) {
        const char *src = write->plan->io.src + t.end[-1].src_offset;
        ndmi_walk walk;
        for (ndmi_walk_start(&walk, row, 0, row_length); walk.length; ndmi_walk_next(&walk))
            ndmi_conveyor_add(&conveyor, t.dst + walk.offset[NDMI_DST], src + walk.offset[NDMI_SRC],
                              walk.length);
    }
    ndmi_conveyor_finish(&conveyor);
}

typedef struct adder {
    const ndmi_sorted_job *job;
    ndmi_mover load, term, store; /* into the accumulator's dtype, twice, and out of it */
    int32_t accumulator;
    int64_t piece; /* the most elements that are summed at a time */
    int64_t lead;  /* pieces to ask for ahead; 0 for none */
} adder;

static adder make_adder(const ndmi_sorted_job *job)
{
    const ndmi_simd *simd = job->index.mover.simd;
    ndmi_cast cast = job->plan->io.cast;
    int32_t wide = ndmi_accumulator(cast.to);
    adder a = {
        job, ndmi_make_mover(simd, (ndmi_cast){cast.to, wide, false}),
        ndmi_make_mover(simd, (ndmi_cast){cast.from, wide, cast.saturate && !ndmi_is_float(wide)}),
        ndmi_make_mover(simd, (ndmi_cast){wide, cast.to, cast.saturate}), wide};
    a.piece =
        ndmi_min(ndmi_min(NDMI_PIECE_BYTES / a.term.src_width, NDMI_CHUNK_BYTES / a.term.dst_width),
                 job->row->axis[0].extent);
    if (job->index.scale != NDMI_SMALL)
        a.lead = ndmi_ceil_div(NDMI_BYTES_IN_FLIGHT,
                               ndmi_max(a.piece * a.term.src_width, NDMI_CACHE_LINE));
    return a;
}

/* Asks for what will be added `lead` pieces after this update's. Pieces follow each other by
 * update, then along the line, then by target. */
static void scout_terms(const adder *a, const target *t, const ndmi_walk *walk,
                        const ndmi_sorted_update *update)
{
    const ndmi_sorted_job *job = a->job;
    int64_t ahead = update - t->first + a->lead, updates = t->end - t->first;
    int64_t pieces = ahead < updates ? 0 : ahead / updates, along = pieces * a->piece;
    int64_t src = walk->offset[NDMI_SRC] + along * walk->step[NDMI_SRC];
    if (walk->coordinate[0] + along < walk->layout->axis[0].extent) {
        ahead -= pieces * updates;
        if (pieces > 0 && ahead == 0)
            ndmi_prefetch_cells(t->dst + walk->offset[NDMI_DST] + along * walk->step[NDMI_DST],
                                walk->step[NDMI_DST], a->piece, a->load.src_width);
    } else {
        if (ahead >= job->updates + job->update_count - t->first)
            return;
        src = 0;
        if (t->first[ahead].target != t->first[ahead - 1].target)
            ndmi_prefetch_cells(row_of(job, t->first + ahead), walk->step[NDMI_DST], a->piece,
                                a->load.src_width);
    }
    ndmi_prefetch_cells(job->plan->io.src + t->first[ahead].src_offset + src, walk->step[NDMI_SRC],
                        a->piece, a->term.src_width);
}

static void add_piece(const adder *a, const target *t, const ndmi_walk *walk)
{
    const ndmi_simd *simd = a->load.simd;
    const ndmi_indexing *io = &a->job->plan->io;
    int width = a->load.dst_width;
    int64_t length = walk->length, dst_step = walk->step[NDMI_DST], src_step = walk->step[NDMI_SRC];
    int64_t scalars = ndmi_is_complex(a->accumulator) ? 2 * length : length;
    int32_t reduction = a->job->plan->reduction;
    bool widens = reduction == NDM_SUM && io->cast.from == NDM_BF16 && a->accumulator == NDM_F32;
    bool ready = (!a->term.cast || widens) && (src_step == a->term.src_width || length == 1);
    char *dst = t->dst + walk->offset[NDMI_DST];
    ndmi_chunk sums, terms;

    ndmi_move(&a->load, sums.bytes, width, dst, dst_step, length);
    for (const ndmi_sorted_update *update = t->first; update < t->end; update++) {
        const char *src = io->src + update->src_offset + walk->offset[NDMI_SRC];
        if (a->lead)
            scout_terms(a, t, walk, update);
        if (!ready)
            ndmi_move(&a->term, terms.bytes, width, src, src_step, length);
        simd->fold(reduction, ndmi_part(ready ? io->cast.from : a->accumulator), sums.bytes,
                   ready ? src : terms.bytes, scalars);
    }
    if (ndmi_is_float(a->accumulator))
        simd->settle(io->cast.to, sums.bytes, scalars, io->cast.saturate);
    ndmi_move(&a->store, dst, dst_step, sums.bytes, width, length);
}

void ndmi_cpu_reduce_sorted(void *job, ndmi_share share)
{
    const ndmi_sorted_job *write = job;
    const ndmi_layout *row = write->row;
    const adder a = make_adder(write);
    int64_t row_length = ndmi_layout_count(row);
    for (target t = before_share(write, share); next_target(write, share, &t);) {
        ndmi_walk walk;
        for (ndmi_walk_start(&walk, row, 0, row_length); walk.length; ndmi_walk_next(&walk)) {
            walk.length = ndmi_min(walk.length, a.piece);
            add_piece(&a, &t, &walk);
        }
    }
}
