#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/oracle.h"

/* About the n-th root of `count`. */
static int64_t fair_extent(int64_t count, int n)
{
    int bits = 64 - __builtin_clzll((uint64_t)count | 1);
    return INT64_C(1) << (bits / n);
}

void draw_shape(rng *r, ndm_view *view, int rank, int64_t count)
{
    int32_t order[NDM_MAX_RANK] = {0};
    bool round = rng_one_in(r, 3);
    rng_permutation(r, order, rank);
    view->rank = rank;
    for (int k = 0; k < rank; k++) {
        int64_t fair = fair_extent(count, rank - k), extent = count;
        if (k < rank - 1)
            extent =
                rng_one_in(r, 4) ? rng_between(r, 1, 4) : rng_between(r, fair / 2 + 1, 2 * fair);
        if (round && extent > 4) {
            int64_t multiple = extent > 32 ? 16 : 4;
            extent = (extent + multiple - 1) / multiple * multiple;
        }
        view->shape[order[k]] = extent;
        count = (count + extent - 1) / extent;
    }
}

void draw_tall_shape(rng *r, ndm_view *view, int twos)
{
    int32_t order[NDM_MAX_RANK] = {0};
    view->rank = rng_one_in(r, 4) ? NDM_MAX_RANK : (int32_t)rng_between(r, 9, 24);
    rng_permutation(r, order, view->rank);
    for (int k = 0; k < view->rank; k++)
        view->shape[order[k]] = k < twos ? 2 : 1;
}

void draw_broadcast_shape(rng *r, ndm_view *view)
{
    int dropped = rng_one_in(r, 2) ? rng_below(r, view->rank + 1) : 0;
    int added = rng_one_in(r, 4) && view->rank + 2 <= NDM_MAX_RANK ? 2 : 0;
    ndm_view full = *view;
    view->rank += added - dropped;
    for (int k = 0; k < view->rank; k++)
        view->shape[k] = k < added || rng_one_in(r, 3) ? 1 : full.shape[k - added + dropped];
}

/* Gaps go on few axes, or the span of a tall shape would explode. */
static void lay_out(rng *r, ndm_view *view, int features)
{
    int32_t order[NDM_MAX_RANK] = {0};
    int gaps_left = 2;
    int64_t stride = 1;
    rng_permutation(r, order, view->rank);
    for (int k = view->rank - 1; k >= 0; k--) {
        int axis = features & PERMUTED ? order[k] : k;
        int64_t extent = view->shape[axis];
        if (extent <= 1) {
            view->strides[axis] =
                rng_one_in(r, 2) ? stride : (int64_t)rng_bits(r); /* means nothing */
            continue;
        }
        if ((features & REPEATED) && rng_one_in(r, 3)) {
            view->strides[axis] = rng_one_in(r, 4);
            continue;
        }
        if ((features & STEPPED) && gaps_left > 0 && (gaps_left == 2 || rng_one_in(r, 3))) {
            stride *= gaps_left == 2 && rng_one_in(r, 6) ? 5 : 2;
            gaps_left--;
        }
        view->strides[axis] = (features & REVERSED) && !rng_one_in(r, 3) ? -stride : stride;
        if ((features & PADDED) && gaps_left > 0) {
            extent += extent > 16 && rng_one_in(r, 3) ? 16 : rng_between(r, 1, 3);
            gaps_left--;
        }
        stride *= extent;
    }
}

void draw_strides(rng *r, ndm_view *view, int features, int64_t *span, int64_t *origin)
{
    int64_t width = bytes_of(view->dtype);
    bool empty = false;
    lay_out(r, view, features);
    *span = width;
    *origin = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t reach =
            view->shape[axis] > 1 ? (view->shape[axis] - 1) * view->strides[axis] * width : 0;
        *span += reach < 0 ? -reach : reach;
        *origin -= reach < 0 ? reach : 0;
        empty |= view->shape[axis] == 0;
    }
    if (empty)
        *span = *origin = 0;
    for (int axis = view->rank; axis < NDM_MAX_RANK; axis++) /* never to be read */
        view->shape[axis] = view->strides[axis] = INT64_MIN;
}
