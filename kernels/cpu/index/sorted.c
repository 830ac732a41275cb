/* Scatters whose updates are sorted by destination row. Each row is then written once, and its sum
 * can be kept in a wider dtype.
 *
 *     dst[index[e], c] (op)= src[e, c]    as in 65536 bf16 rows of 1024, summed into 32000 */
#include "kernels/cpu/common/fold.h"
#include "kernels/cpu/common/pipeline.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/index/lookup.h"

void ndmi_cpu_list_updates(void *params, ndmi_share share)
{
    ndmi_sorted_params *scatter = params;
    const ndmi_numbering *keys = &scatter->keys;
    ndmi_walk walk;
    for (ndmi_walk_start(&walk, scatter->index.layout, share.begin, share.end); walk.length;
         ndmi_walk_next(&walk)) {
        for (int64_t k = 0; k < walk.length; k++) {
            int64_t coordinate = ndmi_look_up(&scatter->index, &walk, k);
            int64_t slice = keys->first + walk.offset[NDMI_DST] + k * walk.step[NDMI_DST];
            scatter->updates[walk.number + k] =
                (ndmi_sorted_update){coordinate < 0 ? keys->count : slice + coordinate * keys->step,
                                     walk.offset[NDMI_SRC] + k * walk.step[NDMI_SRC]};
        }
    }
}

/* One destination row, and all the updates to it, in order. */
typedef struct segment {
    char *dst;
    const ndmi_sorted_update *first, *end;
} segment;

static char *row_of(const ndmi_sorted_params *params, const ndmi_sorted_update *update)
{
    return params->index.plan->dst + params->keys.origin + update->key * params->keys.unit;
}

/* What to pass to next_segment first. It skips a segment that began in an earlier share. */
static segment before_share(const ndmi_sorted_params *params, ndmi_share share)
{
    const ndmi_sorted_update *first = params->updates + share.begin,
                             *end = params->updates + share.end;
    while (share.begin > 0 && first < end && first[-1].key == first->key)
        first++;
    return (segment){.end = first};
}

static bool next_segment(const ndmi_sorted_params *params, ndmi_share share, segment *s)
{
    s->first = s->end;
    if (s->first >= params->updates + share.end || s->first->key == params->keys.count)
        return false;
    while (s->end < params->updates + params->update_count && s->end->key == s->first->key)
        s->end++;
    s->dst = row_of(params, s->first);
    return true;
}

void ndmi_cpu_assign_sorted(void *params, ndmi_share share)
{
    const ndmi_sorted_params *scatter = params;
    const ndmi_layout *row = scatter->row;
    int64_t row_length = ndmi_layout_count(row);
    ndmi_pipeline pipeline;
    ndmi_pipeline_start(&pipeline, &scatter->index.mover, row, scatter->index.scale);
    for (segment s = before_share(scatter, share); next_segment(scatter, share, &s);) {
        const char *src = scatter->index.plan->src + s.end[-1].src_offset;
        ndmi_walk walk;
        for (ndmi_walk_start(&walk, row, 0, row_length); walk.length; ndmi_walk_next(&walk))
            ndmi_pipeline_add(&pipeline, s.dst + walk.offset[NDMI_DST], src + walk.offset[NDMI_SRC],
                              walk.length);
    }
    ndmi_pipeline_finish(&pipeline);
}

typedef struct adder {
    const ndmi_sorted_params *params;
    ndmi_fold fold;
    int64_t piece; /* the most elements that are summed at a time */
    int64_t lead;  /* pieces to ask for ahead; 0 for none */
} adder;

static adder make_adder(const ndmi_sorted_params *params)
{
    adder a = {params, ndmi_make_fold(params->index.mover.simd, params->index.plan, 1)};
    const ndmi_mover *term = &a.fold.term;
    a.piece =
        ndmi_min(ndmi_min(NDMI_PIECE_BYTES / term->src_width, NDMI_CHUNK_BYTES / term->dst_width),
                 params->row->axis[0].extent);
    if (params->index.scale != NDMI_SMALL)
        a.lead = ndmi_ceil_div(NDMI_BYTES_IN_FLIGHT,
                               ndmi_max(a.piece * term->src_width, NDMI_CACHE_LINE));
    return a;
}

/* Asks for what will be added `lead` pieces after this update's. Pieces follow each other by
 * update, then along the line, then by segment. */
static void prefetch_terms(const adder *a, const segment *s, const ndmi_walk *walk,
                           const ndmi_sorted_update *update)
{
    const ndmi_sorted_params *params = a->params;
    int64_t ahead = update - s->first + a->lead, updates = s->end - s->first;
    int64_t pieces = ahead < updates ? 0 : ahead / updates, along = pieces * a->piece;
    int64_t src = walk->offset[NDMI_SRC] + along * walk->step[NDMI_SRC];
    if (walk->coordinate[0] + along < walk->layout->axis[0].extent) {
        ahead -= pieces * updates;
        if (pieces > 0 && ahead == 0)
            ndmi_prefetch_cells(s->dst + walk->offset[NDMI_DST] + along * walk->step[NDMI_DST],
                                walk->step[NDMI_DST], a->piece, a->fold.load.src_width);
    } else {
        if (ahead >= params->updates + params->update_count - s->first)
            return;
        src = 0;
        if (s->first[ahead].key != s->first[ahead - 1].key)
            ndmi_prefetch_cells(row_of(params, s->first + ahead), walk->step[NDMI_DST], a->piece,
                                a->fold.load.src_width);
    }
    ndmi_prefetch_cells(params->index.plan->src + s->first[ahead].src_offset + src,
                        walk->step[NDMI_SRC], a->piece, a->fold.term.src_width);
}

static void add_piece(const adder *a, const segment *s, const ndmi_walk *walk)
{
    const ndmi_simd *simd = a->fold.load.simd;
    const ndmi_index_plan *plan = a->params->index.plan;
    int width = a->fold.load.dst_width;
    int64_t length = walk->length, dst_step = walk->step[NDMI_DST], src_step = walk->step[NDMI_SRC];
    int64_t scalars = ndmi_fold_scalars(&a->fold, length);
    int32_t reduction = plan->reduction;
    bool widens =
        reduction == NDM_SUM && plan->cast.from == NDM_BF16 && a->fold.accumulator == NDM_F32;
    bool ready =
        (!a->fold.term.cast || widens) && (src_step == a->fold.term.src_width || length == 1);
    char *dst = s->dst + walk->offset[NDMI_DST];
    ndmi_chunk sums, terms;

    ndmi_start_fold(&a->fold, sums.bytes, dst, dst_step, length);
    for (const ndmi_sorted_update *update = s->first; update < s->end; update++) {
        const char *src = plan->src + update->src_offset + walk->offset[NDMI_SRC];
        if (a->lead)
            prefetch_terms(a, s, walk, update);
        if (!ready)
            ndmi_move_cells(&a->fold.term, terms.bytes, width, src, src_step, length);
        simd->reduce(reduction, ndmi_part(ready ? plan->cast.from : a->fold.accumulator),
                     sums.bytes, ready ? src : terms.bytes, scalars);
    }
    ndmi_finish_fold(&a->fold, dst, dst_step, sums.bytes, length);
}

void ndmi_cpu_reduce_sorted(void *params, ndmi_share share)
{
    const ndmi_sorted_params *scatter = params;
    const ndmi_layout *row = scatter->row;
    const adder a = make_adder(scatter);
    int64_t row_length = ndmi_layout_count(row);
    for (segment s = before_share(scatter, share); next_segment(scatter, share, &s);) {
        ndmi_walk walk;
        for (ndmi_walk_start(&walk, row, 0, row_length); walk.length; ndmi_walk_next(&walk)) {
            walk.length = ndmi_min(walk.length, a.piece);
            add_piece(&a, &s, &walk);
        }
    }
}
