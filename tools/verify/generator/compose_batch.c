/* A batch's boxes, cut from the case's buffers. */
#include "tools/verify/generator/compose.h"
#include "tools/verify/oracle/box.h"

#include <stdlib.h>

/* An array with a rim of ghost cells. */
typedef struct halo {
    ndm_view array;
    int buffer;
    int64_t offset, depth;
} halo;

/* A region's number has a digit in base 3 for each axis: inside, below, above. Its mirror is the
 * part of the interior that fills it in a periodic array. */
static void cut_region(test_case *c, int operand, const halo *h, int region, bool mirror)
{
    ndm_view *part = op_operand(&c->call, operand);
    int64_t corner[NDM_MAX_RANK] = {0};
    *part = h->array;
    for (int axis = 0; axis < part->rank; axis++, region /= 3) {
        int64_t inner = h->array.shape[axis] - 2 * h->depth;
        const int64_t ghost[] = {h->depth, 0, h->depth + inner};
        const int64_t mirrored[] = {h->depth, inner, h->depth};
        corner[axis] = (mirror ? mirrored : ghost)[region % 3];
        part->shape[axis] = region % 3 ? h->depth : inner;
    }
    c->buffer_of[operand] = h->buffer;
    c->offset[operand] = h->offset + offset_at(&h->array, corner, part->rank);
}

/* A message for the region that operand `like` is. */
static void lay_message(rng *r, test_case *c, int operand, int like)
{
    int side = operand < c->call.pairs ? DST : SRC;
    ndm_view *message = op_operand(&c->call, operand);
    *message = *op_operand(&c->call, like);
    message->dtype = c->call.view[side].dtype;
    lay_after(r, c, operand, side, DENSE);
}

/* The array is laid out as operand 0, which makes it a valid destination. */
static halo draw_halo(rng *r, test_case *c, int rank, int side, int scale)
{
    halo h = {.buffer = side, .depth = rng_between(r, 1, rank < 4 ? 3 : 2)};
    ndm_view *array = op_operand(&c->call, 0);
    array->dtype = c->call.view[side].dtype;
    draw_shape(r, array, rank, rng_between(r, 1, rank < 4 ? 6000 : 300) * scale);
    for (int axis = 0; axis < rank; axis++)
        array->shape[axis] += 3 * h.depth - 1;
    lay_after(r, c, 0, side, rng_one_in(r, 2) ? DENSE : ANY_FEATURES);
    h.array = *array;
    h.offset = c->offset[0];
    return h;
}

static void compose_halo(rng *r, test_case *c, int rank, int scale)
{
    enum { PACK, UNPACK, PERIODIC };
    bool casts = c->call.view[DST].dtype != c->call.view[SRC].dtype;
    int way = rng_below(r, casts ? PERIODIC : PERIODIC + 1), pairs = c->call.pairs;
    c->buffer[way == PERIODIC ? DST : rng_below(r, 2)].on_host = false;
    halo h = draw_halo(r, c, rank, way == PACK ? SRC : DST, scale);
    for (int k = 0; k < pairs; k++) {
        cut_region(c, k, &h, k + 1, false);
        cut_region(c, pairs + k, &h, k + 1, true);
        if (way == PACK)
            lay_message(r, c, k, pairs + k);
        if (way == UNPACK)
            lay_message(r, c, pairs + k, k);
    }
}

static void draw_pair(rng *r, ndm_view *dst, ndm_view *src, int64_t count)
{
    int32_t from = src->dtype;
    draw_shape(r, dst, (int)rng_between(r, count > 1000, 6), count);
    if (dst->rank > 0 && rng_one_in(r, 40))
        dst->shape[rng_below(r, dst->rank)] = 0;
    *src = *dst;
    src->dtype = from;
    if (rng_one_in(r, 6))
        draw_broadcast_shape(r, src);
}

static void draw_pairs(rng *r, op_call *call, int scale)
{
    bool mixes_dtypes = rng_one_in(r, 3);
    int large = rng_one_in(r, 5) ? rng_below(r, call->pairs) : -1;
    int64_t most = (rng_one_in(r, 2) ? 40 : 400) * (int64_t)scale;
    for (int k = 0; k < call->pairs; k++) {
        ndm_view *dst = op_operand(call, k), *src = op_operand(call, call->pairs + k);
        dst->dtype = call->view[DST].dtype;
        src->dtype = call->view[SRC].dtype;
        if (mixes_dtypes && rng_one_in(r, 2)) {
            dst->dtype = (int32_t)rng_between(r, NDM_BOOL, NDM_C128);
            src->dtype =
                rng_one_in(r, 2) ? dst->dtype : (int32_t)rng_between(r, NDM_BOOL, NDM_C128);
        }
        draw_pair(r, dst, src,
                  k == large ? rng_between(r, 17000, 50000) * scale : rng_between(r, 1, most));
    }
}

/* Destinations come first, so that a source can lie over any of them. */
static void compose_boxes(rng *r, test_case *c, const case_kind *kind, int scale)
{
    int pairs = c->call.pairs;
    bool mixes_places = rng_one_in(r, 3), dense = rng_one_in(r, 4);
    c->buffer[rng_below(r, 2)].on_host = false;
    draw_pairs(r, &c->call, scale);
    for (int k = 0; k < 2 * pairs; k++) {
        int buffer = mixes_places ? rng_below(r, OPERANDS) : k < pairs ? DST : SRC;
        int features = dense ? DENSE : k < pairs ? kind->dst_features : kind->src_features;
        if (k >= pairs && kind->overlapping && rng_one_in(r, 3))
            lay_over(r, c, k, c->buffer_of[k - pairs], features);
        else
            lay_after(r, c, k, buffer, features);
    }
}

bool compose_batch(rng *r, test_case *c, const case_kind *kind, int scale)
{
    static const int regions[] = {0, 2, 8, 26, MAX_PAIRS}; /* by rank */
    int rank = rng_one_in(r, 3) ? 3 : (int)rng_between(r, 1, 4);
    int most = rng_one_in(r, 2) ? 12 : MAX_PAIRS;
    c->call.pairs = kind->size == HALO ? regions[rank] : rng_below(r, most + 1);
    if (c->call.pairs == 0)
        return true;
    c->call.boxes = calloc(2 * (size_t)c->call.pairs, sizeof *c->call.boxes);
    if (!c->call.boxes)
        return false;
    if (kind->size == HALO)
        compose_halo(r, c, rank, scale);
    else
        compose_boxes(r, c, kind, scale);
    return true;
}

/* Random bytes are good enough for a pair without a cast. */
void draw_batch_values(rng *r, const op_call *call)
{
    for (int k = 0; k < call->pairs; k++) {
        const ndm_view *src = op_operand(call, call->pairs + k);
        if (src->dtype == op_operand(call, k)->dtype)
            continue;
        box b = box_of(src);
        for (int64_t left = box_count(&b); left > 0; left--, box_step(&b))
            draw_values(r, (uint8_t *)element_at(src, b.at, b.rank), 1, src->dtype);
    }
}
