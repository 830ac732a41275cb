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

void large_tests(void)
{
    run_on_each_backend(a_row_past_two_to_the_31_elements);
    run_on_each_backend(copies_past_two_to_the_32_elements);
}
