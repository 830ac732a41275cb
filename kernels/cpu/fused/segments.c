/* Gives each destination row its entries, in order:
 *
 *     dst[s, c] (op)= weight[e] * src[index[e], c] for e in segment s
 *                                         as in 65536 bags of a (4194304, 128) table
 *
 * A piece of the row stays in the first-level cache, in the accumulator's dtype, while its entries
 * pass. */
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/fused/fused.h"

enum { MAX_WINNERS = NDMI_CHUNK_BYTES / sizeof(int64_t) }; /* of a piece, for an arg */

static const char zeros[NDMI_MAX_WIDTH];

/* One thread's state. */
typedef struct worker {
    const ndmi_fused_params *params;
    const ndmi_fusion *fusion;
    const ndmi_axis *line;
    ndmi_fold fold;
    ndmi_mover plain, weigh; /* into dst; into the accumulator */
    int64_t piece;           /* the most elements at a time */
    int lead;                /* places to prefetch ahead */
    int64_t first, end;      /* the places in `batch` */
    ndmi_batch batch;
} worker;

/* Some elements of one destination row, and the places of its entries. */
typedef struct piece {
    int64_t key, first, end;
    int64_t offset[NDMI_ROLES], length;
    char *dst;
} piece;

static void start_worker(worker *w, const ndmi_fused_params *params)
{
    w->params = params;
    w->fusion = params->fusion;
    w->line = params->plan->loop.axis;
    w->fold = ndmi_make_fold(params->simd, params->plan, 1);
    w->plain = ndmi_make_mover(params->simd, params->plan->cast);
    w->weigh = ndmi_weight_mover(params);
    w->piece = ndmi_min(NDMI_CHUNK_BYTES / ndmi_wider_cell(&w->fold.term),
                        ndmi_ceil_div(w->line->extent, params->parts));
    if (params->fusion->arg)
        w->piece = ndmi_min(w->piece, MAX_WINNERS);
    int64_t bytes = ndmi_max(w->piece * w->fold.term.src_width, NDMI_CACHE_LINE);
    w->lead = params->prefetches && bytes < NDMI_BYTES_IN_FLIGHT
                  ? (int)ndmi_min(NDMI_BYTES_IN_FLIGHT / bytes, 16)
                  : 0;
    w->first = w->end = 0;
}

NDMI_INLINE void prefetch_entry(const worker *w, const piece *p, int at)
{
    const ndmi_fusion *fusion = w->fusion;
    ndmi_prefetch_cells(w->params->plan->src + w->batch.src[at] + p->offset[NDMI_SRC],
                        w->line->stride[NDMI_SRC], p->length, w->fold.term.src_width);
    if (fusion->weight)
        __builtin_prefetch(fusion->weight + p->offset[NDMI_WEIGHT] +
                           ndmi_map_number(fusion, fusion->weights, w->batch.entry[at]));
}

/* Makes the batch hold a place, and gives its number there. Batches run on past a segment's end, so
 * that the next segment's rows can be prefetched too. */
static int find_place(worker *w, const piece *p, int64_t place)
{
    int64_t entries = w->fusion->entries;
    if (place < w->first || ndmi_min(place + w->lead + 1, entries) > w->end) {
        w->first = place;
        w->end = ndmi_min(place + NDMI_BATCH, entries);
        ndmi_resolve_places(&w->batch, w->params, place, (int)(w->end - place));
    }
    int at = (int)(place - w->first);
    if (w->lead && place + w->lead < w->end && w->batch.src[at + w->lead] != NDMI_NOWHERE)
        prefetch_entry(w, p, at + w->lead);
    return at;
}

static void store_args(const worker *w, const piece *p, const int64_t *entries)
{
    const ndmi_fusion *fusion = w->fusion;
    char *arg =
        fusion->arg + ndmi_map_number(fusion, fusion->arg_row, p->key) + p->offset[NDMI_ARG];
    for (int64_t k = 0; k < p->length; k++)
        ndmi_store_position(arg + k * w->line->stride[NDMI_ARG], fusion->arg_dtype,
                            fusion->base + (entries ? entries[k] : fusion->entries));
}

static void finish_unnamed(const worker *w, const piece *p)
{
    const ndmi_fusion *fusion = w->fusion;
    if (fusion->start == NDM_CLEAR || (fusion->zeroes_skipped && p->key < w->params->counted))
        w->params->simd->move(p->dst, w->line->stride[NDMI_DST], zeros, 0, p->length,
                              w->plain.dst_width);
    if (fusion->arg)
        store_args(w, p, NULL);
}

/* With no weight, only the last entry matters, and its bits are kept. */
static void assign_piece(worker *w, const piece *p)
{
    int64_t src = NDMI_NOWHERE;
    for (int64_t place = p->first; place < p->end; place++) {
        int at = find_place(w, p, place);
        src = w->batch.src[at] == NDMI_NOWHERE ? src : w->batch.src[at];
    }
    if (src == NDMI_NOWHERE)
        finish_unnamed(w, p);
    else
        ndmi_move_cells(&w->plain, p->dst, w->line->stride[NDMI_DST],
                        w->params->plan->src + src + p->offset[NDMI_SRC], w->line->stride[NDMI_SRC],
                        p->length);
}

/* Applies the entry that is `at` in the batch. */
static void apply_entry(const worker *w, const piece *p, int at, char *sums)
{
    const ndmi_simd *simd = w->params->simd;
    const ndmi_fusion *fusion = w->fusion;
    const char *src = w->params->plan->src + w->batch.src[at] + p->offset[NDMI_SRC];
    int64_t src_step = w->line->stride[NDMI_SRC], weight_step = w->line->stride[NDMI_WEIGHT];
    int width = w->fold.term.dst_width;
    ndmi_chunk terms, weights;
    bool adds = w->fold.reduction == NDM_SUM && weight_step == 0;
    bool widens = adds && w->params->plan->cast.from == NDM_BF16 && w->fold.accumulator == NDM_F32;
    bool in_place = (widens || (!w->fold.term.cast && (adds || !fusion->weight))) &&
                    (src_step == w->fold.term.src_width || p->length == 1);
    int32_t dtype = ndmi_part(in_place && widens ? NDM_BF16 : w->fold.accumulator);
    if (!in_place) {
        ndmi_move_cells(&w->fold.term, terms.bytes, width, src, src_step, p->length);
        src = terms.bytes;
    }
    if (fusion->weight) {
        const char *weight = fusion->weight +
                             ndmi_map_number(fusion, fusion->weights, w->batch.entry[at]) +
                             p->offset[NDMI_WEIGHT];
        if (w->weigh.cast || !adds) {
            ndmi_move_cells(&w->weigh, weights.bytes, width, weight, weight_step,
                            adds ? 1 : p->length);
            weight = weights.bytes;
        }
        if (adds) {
            simd->add_weighted(dtype, sums, src, weight, p->length);
            return;
        }
        simd->reduce(NDM_PROD, dtype, terms.bytes, weight, p->length);
    }
    if (w->fold.reduction)
        simd->reduce(w->fold.reduction, dtype, sums, src, ndmi_fold_scalars(&w->fold, p->length));
    else
        memcpy(sums, src, (size_t)(p->length * width));
}

/* Whether a min or max has changed. A NaN that gives way to another has not. */
static bool is_beaten(const worker *w, const char *before, const char *after)
{
    int width = w->fold.load.dst_width;
    uint64_t old = load_bits(before, width);
    return !is_nan(w->fold.accumulator, old) && old != load_bits(after, width);
}

static void reduce_piece(worker *w, const piece *p)
{
    ndmi_chunk sums, before;
    int64_t winner[MAX_WINNERS], taken = 0, width = w->fold.load.dst_width;
    bool has_arg = w->fusion->arg;
    for (int64_t place = p->first; place < p->end; place++) {
        int at = find_place(w, p, place);
        if (w->batch.src[at] == NDMI_NOWHERE)
            continue;
        if (taken++ == 0) {
            ndmi_start_fold(&w->fold, sums.bytes, p->dst, w->line->stride[NDMI_DST], p->length);
            for (int64_t k = 0; has_arg && k < p->length; k++)
                winner[k] = w->fold.from_self ? w->fusion->entries : w->batch.entry[at];
        }
        if (has_arg)
            memcpy(before.bytes, sums.bytes, (size_t)(p->length * width));
        apply_entry(w, p, at, sums.bytes);
        for (int64_t k = 0; has_arg && k < p->length; k++)
            if (is_beaten(w, before.bytes + k * width, sums.bytes + k * width))
                winner[k] = w->batch.entry[at];
    }
    if (taken == 0) {
        finish_unnamed(w, p);
        return;
    }
    if (w->fold.averages)
        ndmi_average(&w->fold, sums.bytes, p->length, taken);
    ndmi_finish_fold(&w->fold, p->dst, w->line->stride[NDMI_DST], sums.bytes, p->length);
    if (has_arg)
        store_args(w, p, winner);
}

/* False if no segment has this number. */
static bool find_segment(piece *p, const ndmi_fused_params *params, int64_t number)
{
    const ndmi_fusion *fusion = params->fusion;
    p->key = number;
    if (params->all_empty) {
        p->first = p->end = 0;
    } else if (fusion->grouping != NDMI_BY_KEYS) {
        p->first = ndmi_first_place(fusion, number);
        p->end = ndmi_first_place(fusion, number + 1);
    } else {
        p->key = params->sorted[number].key;
        if (p->key == fusion->rows || (number > 0 && params->sorted[number - 1].key == p->key))
            return false;
        p->first = number;
        for (p->end = number + 1; p->end < fusion->entries && params->sorted[p->end].key == p->key;)
            p->end++;
    }
    return true;
}

void ndmi_cpu_move_segments(void *params, ndmi_share share)
{
    const ndmi_fused_params *move = params;
    const ndmi_fusion *fusion = move->fusion;
    worker w;
    start_worker(&w, move);
    int64_t extent = w.line->extent, lines = ndmi_layout_count(&move->plan->loop) / extent;
    int64_t in_a_line = ndmi_ceil_div(extent, w.piece), parts = move->parts;
    bool assigns = !w.fold.reduction && !fusion->weight;
    for (int64_t item = share.begin; item < share.end; item++) {
        piece p;
        if (!find_segment(&p, move, parts == 1 ? item : item / parts))
            continue;
        char *row = move->plan->dst + ndmi_map_number(fusion, fusion->dst_row, p.key);
        for (int64_t number = parts == 1 ? 0 : item % parts; number < lines * in_a_line;
             number += parts) {
            int64_t line = lines == 1 ? 0 : number / in_a_line,
                    column = (number - line * in_a_line) * w.piece;
            for (int role = 0; role < NDMI_ROLES; role++)
                p.offset[role] = ndmi_map_number(fusion, fusion->line[role], line) +
                                 column * w.line->stride[role];
            p.length = ndmi_min(w.piece, extent - column);
            p.dst = row + p.offset[NDMI_DST];
            (assigns ? assign_piece : reduce_piece)(&w, &p);
        }
    }
}
