/* Cases of ndm_compare and ndm_digest: two arrays in layouts of their own, which differ in some
 * elements or in none. */
#include "tools/verify/generator/draw.h"
#include "tools/verify/oracle/box.h"
#include "tools/verify/run.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* An array on the host, and the same in the context's memory. */
typedef struct array {
    ndm_view bytes, own_bytes, host, own;
} array;

static bool draw_array(rng *r, array *made, ndm_view view, int features)
{
    int64_t span = 0, origin = 0, width = bytes_of(view.dtype);
    draw_strides(r, &view, features, &span, &origin);
    int64_t start =
        features & OFFSET ? rng_between(r, 1, 15) * facts_of(view.dtype)->part_bytes : 0;
    int64_t size = start + span + width;
    uint8_t *bytes = calloc((size_t)size, 1);
    if (!bytes)
        return false;
    if (facts_of(view.dtype)->class == CLASS_STORAGE)
        draw_bytes(r, bytes, size);
    else
        draw_values(r, bytes + start, span / width, view.dtype);
    made->bytes = (ndm_view){bytes, NDM_U8, .rank = 1, .shape = {size}, .strides = {1}};
    made->host = view;
    made->host.data = bytes + start + origin;
    return true;
}

static ndm_status upload(ndm_context *ctx, array *a)
{
    ndm_status status = ndm_alloc(ctx, &a->own_bytes, NDM_U8, 1, a->bytes.shape);
    if (status)
        return status;
    a->own = a->host;
    a->own.data = (char *)a->own_bytes.data + ((char *)a->host.data - (char *)a->bytes.data);
    a->own.memory = a->own_bytes.memory;
    a->own.device = a->own_bytes.device;
    return ndm_copy(ctx, &a->own_bytes, &a->bytes, NULL);
}

/* Gives `to` the elements of `from`, but for one in `rarity`, which keeps its own or has a bit
 * flipped. With a rarity of 0 there is none. */
static void copy_most(rng *r, const ndm_view *to, const ndm_view *from, int rarity)
{
    box b = box_of(from);
    for (int64_t left = box_count(&b); left > 0; left--, box_step(&b)) {
        uint8_t *element = (uint8_t *)element_at(to, b.at, b.rank);
        bool differs = rarity && rng_below(r, rarity) == 0;
        if (differs && rng_one_in(r, 4))
            continue;
        memcpy(element, element_at(from, b.at, b.rank), (size_t)bytes_of(to->dtype));
        if (differs)
            element[rng_below(r, bytes_of(to->dtype))] ^= (uint8_t)(1 << rng_below(r, 8));
    }
}

static bool check_comparison(ndm_context *ctx, const ndm_view *a, const ndm_view *b,
                             const ndm_difference *expected, const ndm_options *options,
                             run_totals *t)
{
    ndm_difference got;
    if (ndm_compare(ctx, &got, a, b, options))
        return FAIL(t, "%s", ndm_last_error());
    return memcmp(&got, expected, offsetof(ndm_difference, text)) == 0 ||
           FAIL(t, "expected %" PRId64 " differences of at most %" PRIu64 ", but: %s",
                expected->count, expected->max_ulps, got.text);
}

/* The digest's own value goes into the run's, which is the same on every backend. */
static bool check_digest(ndm_context *ctx, const ndm_view *own, const ndm_view *packed,
                         run_totals *t)
{
    uint64_t got = 0, expected = 0;
    if (ndm_digest(ctx, &got, own, NULL) || ndm_digest(ctx, &expected, packed, NULL))
        return FAIL(t, "%s", ndm_last_error());
    t->digest = scramble(t->digest ^ got);
    return got == expected ||
           FAIL(t, "the digest is not that of the same elements in a dense array on the host");
}

/* Such a case has a transposed matrix of narrow elements, for which a GPU has kernels of its own.
 */
static bool is_narrow_transpose(int64_t number) { return number % 25 == 12; }

static ndm_view draw_narrow_matrix(rng *r, int64_t number)
{
    ndm_view view = {.dtype = number % 2 ? NDM_U8 : NDM_BF16, .rank = 2};
    view.shape[0] = rng_one_in(r, 3) ? rng_between(r, 2, 8) : rng_between(r, 32, 300);
    view.shape[1] = rng_between(r, 512, 1024) * (view.shape[0] < 32 ? 16 : 1);
    return view;
}

static void make_column_major(ndm_view *matrix)
{
    matrix->strides[0] = 1;
    matrix->strides[1] = matrix->shape[0];
}

static ndm_view draw_dtype_and_shape(rng *r, int64_t number)
{
    ndm_view view = {.dtype = (int32_t)(NDM_BOOL + number % NDM_F4E2M1X2)};
    int64_t count = INT64_C(1) << rng_below(r, number % 8 ? 13 : 19);
    if (number % 100 == 99)
        draw_shape(r, &view, 1, 1 << 19);
    else if (rng_one_in(r, 20))
        draw_tall_shape(r, &view, 12);
    else
        draw_shape(r, &view, (int)rng_below(r, 5), count);
    if (view.rank > 0 && rng_one_in(r, 50))
        view.shape[rng_below(r, view.rank)] = 0;
    return view;
}

bool inspection_run(ndm_context *ctx, uint64_t seed, int64_t number, run_totals *t)
{
    rng r = rng_stream(~seed, (uint64_t)number);
    const ndm_view view =
        (is_narrow_transpose(number) ? draw_narrow_matrix : draw_dtype_and_shape)(&r, number);
    const ndm_options options = {.index_base = rng_one_in(&r, 4)};
    array a = {0}, b = {0}, packed = {0};
    int features[2];
    for (int k = 0; k < 2; k++)
        features[k] = rng_one_in(&r, 3) || number % 100 == 99 || is_narrow_transpose(number) ? DENSE
                      : rng_one_in(&r, 2) ? PERMUTED
                                          : (int)rng_below(&r, k ? REPEATED : ALL_FEATURES + 1);
    bool passed = (draw_array(&r, &a, view, features[0]) && draw_array(&r, &b, view, features[1]) &&
                   draw_array(&r, &packed, view, DENSE)) ||
                  FAIL(t, "out of memory");
    if (passed) {
        if (is_narrow_transpose(number))
            make_column_major(&a.host);
        const int rarities[] = {0, 1, 100, (int)count_of(&view)};
        copy_most(&r, &b.host, &a.host, ONE_AMONG(&r, rarities));
        copy_most(&r, &packed.host, &a.host, 0);
        const ndm_difference expected = oracle_compare(&a.host, &b.host, options.index_base);
        passed = ((!upload(ctx, &a) && !upload(ctx, &b)) || FAIL(t, "%s", ndm_last_error())) &&
                 check_comparison(ctx, &a.own, rng_one_in(&r, 8) ? &b.host : &b.own, &expected,
                                  &options, t) &&
                 check_digest(ctx, &a.own, &packed.host, t);
    }
    ndm_free(ctx, &a.own_bytes);
    ndm_free(ctx, &b.own_bytes);
    free(a.bytes.data);
    free(b.bytes.data);
    free(packed.bytes.data);
    return passed;
}
