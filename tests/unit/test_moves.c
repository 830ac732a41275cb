/* Fused moves: values worked out by hand, and sizes that the generated cases do not reach. */
#include "tests/unit/suite.h"
#include "tools/verify/oracle/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

START_TEST(a_mean_without_self_leaves_unnamed_elements)
{
    ndm_view *src = own_array((float[]){1, 3, 5}, NDM_F32, SHAPE(3));
    ndm_view *index = own_array((int64_t[]){0, 0, 2}, NDM_I64, SHAPE(3));
    ndm_options without_self = {.start = NDM_EXCLUDE_SELF};
    ndm_view *dst[3];
    for (int k = 0; k < 3; k++)
        dst[k] = own_array((float[]){7, 7, 7}, NDM_F32, SHAPE(3));
    OK(ndm_move(ctx, dst[0], src, &(ndm_move_parts){{index}, .reduction = NDM_MEAN},
                &without_self));
    OK(ndm_index_reduce(ctx, dst[1], src, 0, index, NDM_MEAN, &without_self));
    OK(ndm_scatter_reduce(ctx, dst[2], src, 0, index, NDM_MEAN, &without_self));
    for (int k = 0; k < 3; k++)
        HOLDS(dst[k], ((float[]){2, 7, 5}));
}
END_TEST

/* A fused multiply-add would give 2^-11 + 2^-24. */
START_TEST(a_product_is_rounded_before_it_is_added)
{
    for (int64_t width = 1; width <= 64; width *= 8) {
        float old[64], want[64];
        for (int k = 0; k < width; k++)
            old[k] = -1, want[k] = 0x1p-11F;
        ndm_view *dst = own_array(old, NDM_F32, SHAPE(width));
        ndm_view *src = own_array(NULL, NDM_F32, SHAPE(width));
        ndm_view *factor = host_array(&(float){1 + 0x1p-12F}, NDM_F32, 0, NULL);
        OK(ndm_fill(ctx, src, factor, NULL));
        OK(ndm_move(ctx, dst, src, &(ndm_move_parts){.weight = factor, .reduction = NDM_SUM},
                    NULL));
        HOLDS(dst, want);
    }
}
END_TEST

START_TEST(arg_is_the_first_entry_that_gives_the_result)
{
    ndm_view *dst = own_array((float[]){0, 5, 0, 0}, NDM_F32, SHAPE(4));
    ndm_view *src = own_array((float[]){2, 5, 3, 3, NAN, 9, NAN}, NDM_F32, SHAPE(7));
    ndm_move_parts parts = {{own_array((int8_t[]){0, 1, 0, 0, 3, 3, 3}, NDM_I8, SHAPE(7))},
                            .arg = own_array(NULL, NDM_I32, SHAPE(4)),
                            .reduction = NDM_MAX};
    OK(ndm_move(ctx, dst, src, &parts, NULL));
    HOLDS(parts.arg, ((int32_t[]){2, 7, 7, 4}));
}
END_TEST

/* 33 * 2^59 wraps to 2^59, as if the source's rows were as wide as the destination's. */
START_TEST(a_row_of_a_vast_expanded_source_is_broadcast)
{
    uint8_t want[2][33];
    memset(want, 7, sizeof want);
    ndm_view *dst = own_array((uint8_t[2 * 33]){0}, NDM_U8, SHAPE(2, 33));
    ndm_view src = *own_array(&(uint8_t){7}, NDM_U8, SHAPE(1, 1));
    src.shape[0] = INT64_C(1) << 59;
    src.strides[0] = 0;
    ndm_move_parts parts = {.src_index = {own_array((int64_t[]){5, -1}, NDM_I64, SHAPE(2))}};
    OK(ndm_move(ctx, dst, &src, &parts, NULL));
    HOLDS(dst, want);
}
END_TEST

START_TEST(positions_are_padded_with_the_end)
{
    ndm_view *positions = own_array(NULL, NDM_I32, SHAPE(5)),
             *count = own_array(NULL, NDM_I64, 0, NULL);
    ndm_view *offsets = own_array(NULL, NDM_I64, SHAPE(4));
    OK(ndm_nonzero(ctx, positions, count,
                   own_array((float[]){0, NAN, -0.0F, 2}, NDM_F32, SHAPE(2, 2)), NULL));
    HOLDS(positions, ((int32_t[]){1, 3, 4, 4, 4}));
    HOLDS(count, &(int64_t){2});
    OK(ndm_group(ctx, positions, offsets, own_array((int16_t[]){3, 0, 1, 3, 1}, NDM_I16, SHAPE(5)),
                 &(ndm_options){.index_mode = NDM_INDEX_SKIP, .index_base = 1}));
    HOLDS(positions, ((int32_t[]){3, 5, 1, 4, 6}));
    HOLDS(offsets, ((int64_t[]){1, 3, 3, 5}));
}
END_TEST

enum { NODES = 3000, EDGES = 150000 };

/* Half of the edges go to three nodes. The loop's result is the one to match. */
static void expect_messages(int64_t width, rng *r)
{
    int32_t *to = scratch(EDGES * sizeof *to), *from = scratch(EDGES * sizeof *from);
    float *weight = scratch(EDGES * sizeof *weight);
    float *x = scratch(NODES * width * 4), *want = scratch(NODES * width * 4);
    for (int64_t k = 0; k < NODES * width; k++)
        x[k] = (float)rng_between(r, -99999, 99999) / 77, want[k] = 0;
    for (int e = 0; e < EDGES; e++) {
        to[e] = rng_one_in(r, 2) ? 1000 * rng_below(r, 3) : rng_below(r, NODES - 9);
        from[e] = rng_below(r, NODES);
        weight[e] = (float)rng_between(r, -999, 999) / 13;
        for (int64_t c = 0; c < width; c++)
            want[to[e] * width + c] += weight[e] * x[from[e] * width + c];
    }
    const ndm_view *targets = own_array(to, NDM_I32, SHAPE(EDGES));
    ndm_view *src = own_array(x, NDM_F32, SHAPE(NODES, width));
    ndm_move_parts parts = {{targets},
                            {own_array(from, NDM_I32, SHAPE(EDGES))},
                            .weight = own_array(weight, NDM_F32, SHAPE(EDGES, 1)),
                            .reduction = NDM_SUM};
    for (int grouped = 0; grouped < 2; grouped++) {
        ndm_view *dst = own_array(x, NDM_F32, SHAPE(NODES, width));
        OK(ndm_move(ctx, dst, src, &parts, &(ndm_options){.start = NDM_CLEAR}));
        HOLDS(dst, want);
        parts.dst_index[0] = NULL;
        parts.order = own_array(NULL, NDM_I64, SHAPE(EDGES));
        parts.offsets = own_array(NULL, NDM_I32, SHAPE(NODES + 1));
        OK(ndm_group(ctx, parts.order, parts.offsets, targets, NULL));
    }
}

START_TEST(long_segments_among_short_ones_keep_their_order)
{
    static const int64_t widths[] = {1, 3, 64, 132};
    rng r = rng_stream(18, 0);
    for (int k = 0; k < LENGTH(widths); k++)
        expect_messages(widths[k], &r);
}
END_TEST

/* A third of the entries go to one row. With `clear`, an entry whose place is bad is left out. */
static void expect_grouped_sums(int64_t rows, int64_t entries, int64_t width, rng *r)
{
    int32_t *to = scratch(entries * 4), *places = scratch(entries * 4);
    float *x = scratch(entries * width * 4), *want = scratch(rows * width * 4);
    for (int64_t k = 0; k < entries * width; k++)
        x[k] = (float)rng_between(r, -99999, 99999) / 77;
    for (int64_t e = 0; e < entries; e++)
        to[e] = (int32_t)(rng_one_in(r, 3)   ? rows / 2
                          : rng_one_in(r, 2) ? rng_between(r, 0, 29)
                                             : rng_between(r, 0, rows - 1));
    ndm_view *src = own_array(x, NDM_F32, SHAPE(entries, width));
    ndm_view *dst = own_array(want, NDM_F32, SHAPE(rows, width));
    ndm_view *on_host = host_array(places, NDM_I32, SHAPE(entries));
    ndm_move_parts parts = {.order = own_array(NULL, NDM_I32, SHAPE(entries)),
                            .offsets = own_array(NULL, NDM_I64, SHAPE(rows + 1)),
                            .reduction = NDM_SUM};
    OK(ndm_group(ctx, parts.order, parts.offsets, own_array(to, NDM_I32, SHAPE(entries)), NULL));
    for (int64_t k = 0; k < entries * width; k++)
        want[to[k / width] * width + k % width] += x[k];
    OK(ndm_move(ctx, dst, src, &parts, NULL));
    HOLDS(dst, want);

    OK(ndm_copy(ctx, on_host, parts.order, NULL));
    int64_t lost = places[entries / 2];
    places[entries / 2] = (int32_t)entries;
    OK(ndm_copy(ctx, parts.order, on_host, NULL));
    FAILS(ndm_move(ctx, dst, src, &parts, NULL), NDM_ERR_INDEX, "order");
    HOLDS(dst, want);
    for (int64_t k = 0; k < rows * width; k++)
        want[k] = 0;
    for (int64_t k = 0; k < entries * width; k++)
        want[to[k / width] * width + k % width] += k / width == lost ? 0 : x[k];
    FAILS(ndm_move(ctx, dst, src, &parts, &(ndm_options){.start = NDM_CLEAR}), NDM_ERR_INDEX,
          "order");
    HOLDS(dst, want);
}

START_TEST(grouped_sums_keep_their_order_among_crowded_and_empty_rows)
{
    static const int64_t widths[] = {1, 3, 64, 133};
    rng r = rng_stream(19, 0);
    for (int k = 0; k < LENGTH(widths); k++) {
        expect_grouped_sums(30, 2000, widths[k], &r);
        expect_grouped_sums(900, 20000, widths[k], &r);
        expect_grouped_sums(9000, 700, widths[k], &r);
        expect_grouped_sums(70001, 40000, widths[k] % 60, &r);
    }
}
END_TEST

/* Row 0 is long enough for all of a block's threads to share it, and row 2 is never named. */
START_TEST(a_long_max_without_self_takes_every_entry)
{
    enum { ENTRIES = 100003, ROWS = 3 };
    rng r = rng_stream(19, 1);
    for (int64_t width = 1; width <= 9; width += 4) {
        int8_t *to = scratch(ENTRIES);
        int32_t *x = scratch(ENTRIES * width * 4), old[ROWS * 9] = {0}, want[ROWS * 9] = {0};
        for (int64_t k = 0; k < 2 * width; k++)
            want[k] = INT32_MIN;
        for (int64_t k = 0; k < ENTRIES * width; k++) {
            to[k / width] = k / width % 1000 == 0 ? 1 : 0;
            int32_t *most = &want[to[k / width] * width + k % width];
            x[k] = -1 - rng_below(&r, 1 << 30);
            *most = x[k] > *most ? x[k] : *most;
        }
        for (int casts = 0; casts < 2; casts++) {
            ndm_view *dst = own_array(old, NDM_I32, SHAPE(ROWS, width));
            OK(ndm_index_reduce(ctx, dst,
                                own_array(x, casts ? NDM_U32 : NDM_I32, SHAPE(ENTRIES, width)), 0,
                                own_array(to, NDM_I8, SHAPE(ENTRIES)), NDM_MAX,
                                &(ndm_options){.start = NDM_EXCLUDE_SELF}));
            HOLDS(dst, want);
        }
    }
}
END_TEST

START_TEST(a_large_mask_is_listed_in_order)
{
    enum { COUNT = 5000011 };
    uint8_t *mask = scratch(COUNT);
    int32_t *want = scratch(COUNT * sizeof *want), total = 0;
    rng r = rng_stream(18, 1);
    for (int32_t k = 0; k < COUNT; k++) {
        want[k] = COUNT;
        mask[k] = rng_below(&r, 8) < k / 100000 % 9 ? (uint8_t)(1 + k % 255) : 0;
        if (mask[k])
            want[total++] = k;
    }
    ndm_view *positions = own_array(NULL, NDM_I32, SHAPE(COUNT)),
             *count = own_array(NULL, NDM_I32, SHAPE(1));
    OK(ndm_nonzero(ctx, positions, count, own_array(mask, NDM_BOOL, SHAPE(COUNT)), NULL));
    HOLDS(positions, want);
    HOLDS(count, &total);
}
END_TEST

static void *allocate_little(void *state, size_t bytes, void *stream)
{
    (void)state, (void)stream;
    return bytes < 100000 ? aligned_alloc(256, (bytes + 255) / 256 * 256) : NULL;
}

static void free_little(void *state, void *memory, size_t bytes, void *stream)
{
    (void)state, (void)bytes, (void)stream;
    free(memory);
}

/* An entry for each of its elements would take 8 MB to sort. */
START_TEST(an_expanded_index_takes_scratch_for_its_rows_alone)
{
    enum { ENTRIES = 500, WIDTH = 500 };
    float *means = scratch(sizeof(float[2][WIDTH]));
    int32_t *rows = scratch(ENTRIES * sizeof *rows), *values = scratch(ENTRIES * sizeof *values);
    for (int e = 0; e < ENTRIES; e++)
        rows[e] = e % 2, values[e] = e;
    for (int k = 0; k < 2 * WIDTH; k++)
        means[k] = k < WIDTH ? 249 : 250;
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(2, WIDTH)), index;
    ndm_view *src = host_array(values, NDM_I32, SHAPE(ENTRIES, 1));
    OK(ndm_view_broadcast(&index, host_array(rows, NDM_I32, SHAPE(ENTRIES, 1)),
                          SHAPE(ENTRIES, WIDTH)));
    OK(ndm_set_allocator(ctx, &(ndm_allocator){allocate_little, free_little}));
    ndm_options without_self = {.start = NDM_EXCLUDE_SELF};
    OK(ndm_scatter_reduce(ctx, dst, src, 0, &index, NDM_MEAN, &without_self));
    HOLDS(dst, means);
    rows[3] = 2;
    FAILS(ndm_scatter_reduce(ctx, dst, src, 0, &index, NDM_MEAN, &without_self), NDM_ERR_INDEX,
          "value 2 at position 1500, outside axis 0");
    HOLDS(dst, means);
}
END_TEST

/* In f32, 2^24 + 1 is 2^24. A plain loop would give 0, and a fused multiply-add 2^-11 + 2^-24. */
START_TEST(a_dot_product_has_its_documented_order)
{
    float rows[3][34] = {{[0] = 0x1p24F, [1] = 1, [32] = -0x1p24F, [33] = 1},
                         {[0] = -1, [32] = 1 + 0x1p-12F}};
    for (int c = 0; c < 34; c++)
        rows[2][c] = 1;
    ndm_view *table = own_array(rows, NDM_F32, SHAPE(3, 34)),
             *dst = own_array(NULL, NDM_F32, SHAPE(3));
    const ndm_view *one = own_array((int32_t[]){0, 1, 3}, NDM_I32, SHAPE(3));
    float signs[2][34] = {{[0] = 1, [32] = 1 + 0x1p-12F}};
    memcpy(signs[1], rows[2], sizeof signs[1]);
    FAILS(ndm_index_dot(ctx, dst, table, own_array(signs, NDM_F32, SHAPE(2, 34)), one,
                        own_array((int8_t[]){-1, 0, 0}, NDM_I8, SHAPE(3)), NULL),
          NDM_ERR_INDEX, "a_index has value 3 at position 2");
    HOLDS(dst, ((float[]){2, 0x1p-11F, 0}));
}
END_TEST

START_TEST(a_bad_index_can_be_seen_without_a_wait)
{
    ndm_view *dst = own_array(NULL, NDM_F32, SHAPE(1)),
             *src = own_array((float[]){3, 5}, NDM_F32, SHAPE(2));
    ndm_options async = {.flags = NDM_ASYNC};
    for (int32_t row = 1; row <= 2; row++) {
        OK(ndm_index_select(ctx, dst, src, 0, own_array(&row, NDM_I32, SHAPE(1)), &async));
        HOLDS(dst, (&(float){row == 1 ? 5 : 0})); /* which waits, but reports nothing */
        ck_assert_int_eq(ndm_has_bad_index(ctx), row == 2);
    }
    FAILS(ndm_sync(ctx), NDM_ERR_INDEX, "value 2");
    ck_assert(!ndm_has_bad_index(ctx) && !ndm_has_bad_index(NULL));
}
END_TEST

void move_tests(void)
{
    run_on_each_backend(a_dot_product_has_its_documented_order);
    run_on_each_backend(a_bad_index_can_be_seen_without_a_wait);
    run_on_each_backend(a_mean_without_self_leaves_unnamed_elements);
    run_on_each_backend(a_product_is_rounded_before_it_is_added);
    run_on_each_backend(arg_is_the_first_entry_that_gives_the_result);
    run_on_each_backend(a_row_of_a_vast_expanded_source_is_broadcast);
    run_on_each_backend(positions_are_padded_with_the_end);
    run_on_each_backend(long_segments_among_short_ones_keep_their_order);
    run_on_each_backend(a_long_max_without_self_takes_every_entry);
    run_on_each_backend(grouped_sums_keep_their_order_among_crowded_and_empty_rows);
    run_on_cpu(an_expanded_index_takes_scratch_for_its_rows_alone);
    run_on_each_backend(a_large_mask_is_listed_in_order);
}
