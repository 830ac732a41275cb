/* The shapes and blocks of scaled casts. */
#include "tools/verify/generator/kinds.h"

static int64_t draw_block_extent(rng *r, int64_t extent)
{
    switch (rng_below(r, 8)) {
    case 0: return NDM_WHOLE_AXIS;
    case 1: return extent;
    case 2: return rng_one_in(r, 4) ? INT64_MAX : extent + rng_between(r, 1, 3);
    case 3:
    case 4: return 1;
    case 5: return INT64_C(2) << rng_below(r, 5);
    default: return rng_between(r, 1, extent / 2 + 2);
    }
}

/* Nearly all axes of a tall shape go to the blocks, or to the grid, so that one has more than 8. */
static void draw_tall_blocks(rng *r, ndm_view *values, int64_t *block)
{
    bool spans = rng_one_in(r, 2);
    draw_tall_shape(r, values, 11);
    for (int k = 0; k < values->rank; k++)
        block[k] = spans != rng_one_in(r, 10) ? NDM_WHOLE_AXIS : 1;
}

static void draw_any_blocks(rng *r, ndm_view *values, int64_t *block, bool full, int64_t scale)
{
    if (rng_one_in(r, 12)) {
        draw_tall_blocks(r, values, block);
        return;
    }
    int rank = (int)rng_between(r, full, 5);
    int64_t count = full ? rng_between(r, 17000, 50000) : rng_between(r, 1, 600);
    draw_shape(r, values, rank, count * scale);
    if (!full && rank > 0 && rng_one_in(r, 12))
        values->shape[rng_below(r, rank)] = 0;
    bool is_one_block = rng_one_in(r, 10);
    for (int k = 0; k < rank; k++)
        block[k] = is_one_block ? NDM_WHOLE_AXIS : draw_block_extent(r, values->shape[k]);
}

/* Whole blocks, and now and then a short one, which mostly keeps the rows aligned. */
static int64_t draw_blocked_extent(rng *r, int64_t block, int64_t most)
{
    int64_t extent = block * rng_between(r, 1, most > block ? most / block : 1);
    if (block == 1 || !rng_one_in(r, 5))
        return extent;
    return extent + (rng_one_in(r, 3) ? rng_between(r, 1, block - 1) : block / 2);
}

static void draw_row_blocks(rng *r, int64_t *shape, int64_t *block, int64_t count)
{
    static const int64_t lengths[] = {16, 32, 128, 16, 32, 128, 8, 64, 256, 512};
    block[0] = 1;
    block[1] = ONE_AMONG(r, lengths);
    shape[1] = draw_blocked_extent(r, block[1], count / 16 < 8192 ? count / 16 : 8192);
    shape[0] = count / shape[1] + 1;
    if (rng_one_in(r, 2)) /* as aligned as a transpose wants */
        shape[0] = (shape[0] + 15) / 16 * 16;
}

static void draw_tiles(rng *r, int64_t *shape, int64_t *block, int64_t count)
{
    static const int64_t tiles[][2] = {{128, 128}, {128, 128}, {128, 128}, {64, 64}, {32, 32},
                                       {16, 16},   {128, 1},   {32, 1},    {16, 1},  {-1, 1}};
    const int64_t *tile = ONE_AMONG(r, tiles);
    block[0] = tile[0];
    block[1] = tile[1];
    shape[0] = draw_blocked_extent(r, tile[0] > 0 ? tile[0] : 16, count / 128);
    shape[1] = draw_blocked_extent(r, tile[1] > 1 ? tile[1] : 16, count / shape[0]);
}

static void draw_whole_rows(rng *r, int64_t *shape, int64_t *block, int64_t count, bool full)
{
    shape[1] = INT64_C(1) << (full ? rng_between(r, 12, 17) : rng_between(r, 5, 12));
    if (rng_one_in(r, 2))
        shape[1] += rng_one_in(r, 3) ? 8 : 8 * rng_between(r, 1, shape[1] / 16);
    else if (rng_one_in(r, 6))
        shape[1] += rng_between(r, -3, 3);
    shape[0] = count / shape[1] + 1;
    block[0] = rng_one_in(r, 4) ? NDM_WHOLE_AXIS : 1;
    block[1] = rng_one_in(r, 2) ? NDM_WHOLE_AXIS : shape[1];
}

/* Images, rows, columns and channels, with a block for each channel. */
static void draw_images(rng *r, ndm_view *values, int64_t *block, int64_t count)
{
    static const int64_t channels[] = {3, 3, 3, 3, 4, 4, 2, 1};
    int64_t *shape = values->shape;
    values->rank = 4;
    shape[3] = ONE_AMONG(r, channels);
    shape[2] = draw_blocked_extent(r, 16, 224);
    shape[0] = rng_between(r, 1, 3);
    shape[1] = count / (shape[0] * shape[2] * shape[3]) + 1;
    block[0] = block[1] = block[2] = NDM_WHOLE_AXIS;
    block[3] = 1;
}

void draw_blocked_shape(rng *r, ndm_view *values, int64_t *block, case_size size, bool full,
                        int scale)
{
    if (!aims_at_blocks(size)) {
        draw_any_blocks(r, values, block, full && size != SMALL, scale);
        return;
    }
    int64_t count = full ? rng_between(r, 40000, 200000) : rng_between(r, 500, 5000);
    if (size == IMAGES) {
        draw_images(r, values, block, count);
        return;
    }
    int batched = rng_one_in(r, 5);
    values->rank = 2 + batched;
    values->shape[0] = 2;
    block[0] = 1;
    if (size == ROW_BLOCKS)
        draw_row_blocks(r, values->shape + batched, block + batched, count >> batched);
    else if (size == TILES)
        draw_tiles(r, values->shape + batched, block + batched, count >> batched);
    else
        draw_whole_rows(r, values->shape + batched, block + batched, count >> batched, full);
}
