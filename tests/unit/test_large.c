/* Sizes past 32 bits. These need about 14 GB of host memory, and as much on a GPU. */
#include "tests/unit/suite.h"

#include <string.h>

/* Does not repeat at any power of two, so an offset that wraps reads the wrong byte. */
static uint8_t byte_at(int64_t position)
{
    return (uint8_t)(position + (position >> 8) + (position >> 31) * 37);
}

static uint8_t *patterned(int64_t count)
{
    uint8_t *bytes = scratch(count);
#pragma omp parallel for
    for (int64_t k = 0; k < count; k++)
        bytes[k] = byte_at(k);
    return bytes;
}

START_TEST(a_row_past_two_to_the_31_elements)
{
    enum { ROW = 239674, WIDTH = 8960 };
    ndm_view *table = own_array(NULL, NDM_F32, SHAPE(262144, WIDTH)),
             *index = own_array(&(int64_t){ROW}, NDM_I64, SHAPE(1));
    const uint8_t *values = patterned((int64_t)4 * WIDTH);
    ndm_view *row = own_array(NULL, NDM_F32, SHAPE(1, WIDTH)),
             *place = sliced(table, 0, ROW, ROW + 1, 1);
    OK(ndm_copy(ctx, place, host_array(values, NDM_F32, SHAPE(WIDTH)), NULL));
    OK(ndm_index_select(ctx, row, table, 0, index, NULL));
    HOLDS(row, values);
    OK(ndm_fill(ctx, place, index, NULL));
    OK(ndm_index_copy(ctx, table, row, 0, index, NULL));
    HOLDS(place, values);
}
END_TEST

/* Element (row, column) of dst came from position first + row * row_step + column * column_step. */
static void expect_pattern(const ndm_view *dst, uint8_t *room, int64_t first, int64_t row_step,
                           int64_t column_step)
{
    int64_t rows = dst->shape[0], columns = dst->shape[1], wrong = 0;
    memset(room, 0, (size_t)(rows * columns));
    OK(ndm_copy(ctx, host_array(room, dst->dtype, 2, dst->shape), dst, NULL));
#pragma omp parallel for collapse(2) reduction(+ : wrong)
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++)
            wrong += room[row * columns + column] !=
                     byte_at(first + row * row_step + column * column_step);
    ck_assert_int_eq(wrong, 0);
}

START_TEST(copies_past_two_to_the_32_elements)
{
    const int64_t count = (INT64_C(1) << 32) + 5, rows = 65539, columns = 65537,
                  total = rows * columns;
    uint8_t *room = patterned(total);
    ndm_view *src = own_array(room, NDM_U8, SHAPE(1, total)),
             *dst = own_array(NULL, NDM_U8, SHAPE(1, total));
    for (int64_t start = 0; start < 2; start++) {
        OK(ndm_copy(ctx, sliced(dst, 1, 0, count, 1), sliced(src, 1, start, start + count, 1),
                    NULL));
        expect_pattern(sliced(dst, 1, 0, count, 1), room, start, 0, 1);
    }
    OK(ndm_copy(ctx, dst, sliced(src, 1, NDM_OPEN_END, NDM_OPEN_END, -1), NULL));
    expect_pattern(dst, room, total - 1, 0, -1);

    OK(ndm_view_reshape(src, src, SHAPE(columns, rows)));
    OK(ndm_view_permute(src, src, (int32_t[]){1, 0}));
    OK(ndm_view_reshape(dst, dst, SHAPE(rows, columns)));
    OK(ndm_copy(ctx, dst, src, NULL));
    expect_pattern(dst, room, 0, 1, rows);

    OK(ndm_fill(ctx, dst, host_array(&(uint8_t){byte_at(77)}, NDM_U8, 0, NULL), NULL));
    expect_pattern(dst, room, 77, 0, 0);
}
END_TEST

enum { TARGETS = 1000, UPDATES = 5000, BACKGROUND = 40 };

/* Neighbouring targets are 2^32 apart, so they would meet if a target were cut to 32 bits. */
static int64_t place_of(int64_t target) { return target / 2 * 2003 + ((target % 2) << 32); }
static int64_t target_of(int64_t update) { return update * update / 7 % TARGETS; }

/* Each is a positive finite number in fp8 too, where such numbers are in the order of their bits.
 */
static uint8_t value_of(int64_t update) { return (uint8_t)(update * 37 % 101); }

static void expect_updates(const ndm_view *table, int32_t reduction, uint8_t *room)
{
    uint8_t want[TARGETS];
    memset(want, BACKGROUND, sizeof want);
    for (int64_t k = 0; k < UPDATES; k++) {
        uint8_t *old = &want[target_of(k)];
        if (reduction != NDM_MAX || value_of(k) > *old)
            *old = (uint8_t)(value_of(k) + (reduction == NDM_SUM ? *old : 0));
    }
    OK(ndm_copy(ctx, host_array(room, table->dtype, 1, table->shape), table, NULL));
    for (int64_t target = 0; target < TARGETS; target++) {
        ck_assert_uint_eq(room[place_of(target)], want[target]);
        room[place_of(target)] = BACKGROUND;
    }
    int64_t strays = 0;
#pragma omp parallel for reduction(+ : strays)
    for (int64_t k = 0; k < table->shape[0]; k++)
        strays += room[k] != BACKGROUND;
    ck_assert_int_eq(strays, 0);
}

/* The fp8 maximum is there because the CPU sorts its updates, and not those of u8. */
START_TEST(writes_to_targets_past_two_to_the_32)
{
    const int32_t reductions[] = {0, NDM_SUM, NDM_MAX};
    int64_t places[UPDATES], count = place_of(TARGETS - 1) + 1;
    uint8_t values[UPDATES], *room = scratch(count);
    for (int64_t k = 0; k < UPDATES; k++) {
        places[k] = place_of(target_of(k));
        values[k] = value_of(k);
    }
    ndm_view *table = own_array(NULL, NDM_U8, SHAPE(count)),
             *src = own_array(values, NDM_U8, SHAPE(UPDATES)),
             *index = own_array(places, NDM_I64, SHAPE(UPDATES));
    for (int k = 0; k < LENGTH(reductions); k++) {
        table->dtype = src->dtype = reductions[k] == NDM_MAX ? NDM_F8E4M3 : NDM_U8;
        OK(ndm_fill(ctx, table, host_array(&(uint8_t){BACKGROUND}, table->dtype, 0, NULL), NULL));
        OK(reductions[k] ? ndm_scatter_reduce(ctx, table, src, 0, index, reductions[k], NULL)
                         : ndm_scatter(ctx, table, src, 0, index, NULL));
        expect_updates(table, reductions[k], room);
    }
}
END_TEST

/* The period is no power of two, so an offset that wraps finds other values. */
enum { PERIOD = 7, COLUMNS = 4096, PERIODS = 75000, FETCHED = 1000 };

static ndm_view *tiled(int64_t periods, const ndm_view *tile)
{
    return own_array(NULL, tile->dtype, SHAPE(periods, tile->shape[1], tile->shape[2]));
}

static void expect_tiles(const ndm_view *array, const ndm_view *tile, uint8_t *room)
{
    int64_t bytes = ndm_view_count(tile) * bytes_of(tile->dtype), wrong = 0;
    for (int64_t first = 0; first < array->shape[0]; first += FETCHED) {
        const ndm_view *part = sliced(array, 0, first, first + FETCHED, 1);
        OK(ndm_copy(ctx, host_array(room, part->dtype, 3, part->shape), part, NULL));
        for (int64_t k = 0; k < part->shape[0]; k++)
            wrong += memcmp(room + k * bytes, tile->data, (size_t)bytes) != 0;
    }
    ck_assert_int_eq(wrong, 0);
}

START_TEST(scaled_casts_past_two_to_the_31_values)
{
    static const int64_t blocks[][3] = {
        {1, 1, 32}, {1, 1, COLUMNS}, {1, PERIOD, 128}, {NDM_WHOLE_AXIS, PERIOD, COLUMNS}};
    uint16_t *bits = scratch(sizeof(uint16_t[PERIOD][COLUMNS]));
    uint8_t *room = scratch(sizeof(uint16_t[FETCHED][PERIOD][COLUMNS]));
    for (int k = 0; k < PERIOD * COLUMNS; k++)
        bits[k] = (uint16_t)(0x3C00 + k / COLUMNS * 100 + k * 37 % 509);
    const ndm_view *tile = host_array(bits, NDM_BF16, SHAPE(1, PERIOD, COLUMNS));
    ndm_view back = *tile, *values = tiled(PERIODS, tile);
    op_call one = {OP_QUANTIZE, .view = {*tile, *tile, *tile}};
    back.data = scratch(sizeof(uint16_t[PERIOD][COLUMNS]));
    one.view[DST].dtype = NDM_F8E4M3;
    one.view[DST].data = scratch(sizeof(uint8_t[PERIOD][COLUMNS]));
    const ndm_view *codes = tiled(PERIODS, &one.view[DST]);
    for (const int64_t(*block)[3] = blocks; block < blocks + LENGTH(blocks); block++) {
        memcpy(one.scaling.block, *block, sizeof *block);
        one.view[SCALES] = *host_array(scratch(sizeof(float[PERIOD][COLUMNS])), NDM_F32,
                                       SHAPE(1, PERIOD / (*block)[1], COLUMNS / (*block)[2]));
        const ndm_view *scales = tiled((*block)[0] == 1 ? PERIODS : 1, &one.view[SCALES]);
        oracle_run(&one);
        oracle_run(&(op_call){OP_DEQUANTIZE, .view = {back, one.view[SCALES], one.view[DST]},
                              .scaling = one.scaling});
        OK(ndm_copy(ctx, values, own_array(bits, NDM_BF16, 3, tile->shape), NULL));
        OK(ndm_quantize(ctx, codes, scales, values, &one.scaling, NULL));
        expect_tiles(scales, &one.view[SCALES], room);
        expect_tiles(codes, &one.view[DST], room);
        OK(ndm_dequantize(ctx, values, codes, scales, &one.scaling, NULL));
        expect_tiles(values, &back, room);
    }
}
END_TEST

void large_tests(void)
{
    run_on_each_backend(a_row_past_two_to_the_31_elements);
    run_on_each_backend(copies_past_two_to_the_32_elements);
    run_on_each_backend(writes_to_targets_past_two_to_the_32);
    run_on_each_backend(scaled_casts_past_two_to_the_31_values);
}
