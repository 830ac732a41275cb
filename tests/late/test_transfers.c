/* Transfers long enough to go round the staging rings, and how many bytes cross for them. The
 * reference is the same copy on the host alone, which the generated cases hold to the oracle. */
#include "tests/late/suite.h"
#include "tools/verify/generator/draw.h"

#include <string.h>

enum {
    COLUMNS = 1021, /* no buffer holds a whole number of rows */
    FOR_THE_SMALL_RING = 3 << 20,
    FOR_THE_LARGE_RING = 6 << 20, /* it is cut into more chunks than the ring has buffers */
    STAGING_LIMIT = 128 << 20
};

typedef enum form { PLAIN, WINDOWED, TRANSPOSED, BACKWARDS, ONE_COLUMN, FORMS } form;

/* A matrix in a buffer of random bytes on the host. */
typedef struct matrix {
    ndm_view bytes, view;
} matrix;

static matrix make_matrix(rng *r, int32_t dtype, int64_t rows, form shape)
{
    int64_t pitch = shape == WINDOWED ? COLUMNS + 3 : COLUMNS,
            size = rows * pitch * bytes_of(dtype);
    matrix m = {.bytes = *host_array(scratch(size), NDM_U8, 1, &size)};
    draw_bytes(r, m.bytes.data, size);
    OK(ndm_view_wrap(&m.view, m.bytes.data, dtype, SHAPE(rows, pitch),
                     shape == TRANSPOSED ? NDM_COLUMN_MAJOR : NDM_ROW_MAJOR));
    if (shape == WINDOWED)
        m.view = *sliced(&m.view, 1, 1, COLUMNS + 1, 1);
    for (int axis = 0; axis < 2 && shape == BACKWARDS; axis++)
        m.view = *sliced(&m.view, axis, NDM_OPEN_END, NDM_OPEN_END, -1);
    if (shape == ONE_COLUMN)
        m.view.shape[1] = 1;
    return m;
}

/* The same matrix in a copy of its buffer. */
static matrix moved_to(const ndm_view *buffer, const matrix *m)
{
    matrix moved = {*buffer, m->view};
    OK(ndm_copy(ctx, buffer, &m->bytes, NULL));
    moved.view.data = (char *)buffer->data + ((char *)m->view.data - (char *)m->bytes.data);
    moved.view.memory = buffer->memory;
    return moved;
}

static ndm_view *host_bytes_like(const matrix *m)
{
    return host_array(scratch(m->bytes.shape[0]), NDM_U8, 1, m->bytes.shape);
}

/* Makes the copy with one side on the device, and compares whole buffers, gaps included. */
static void expect_crossing(const matrix *dst, const matrix *src, bool up, int64_t bytes_sent)
{
    const matrix *near = up ? dst : src;
    matrix want = moved_to(host_bytes_like(dst), dst);
    matrix device = moved_to(own_array(NULL, NDM_U8, 1, near->bytes.shape), near);
    OK(ndm_copy(ctx, &want.view, &src->view, NULL));
    late_seen = (late_counts){0};
    OK(ndm_copy(ctx, up ? &device.view : &dst->view, up ? &src->view : &device.view, NULL));
    ck_assert_int_eq(late_seen.bytes_up, up ? bytes_sent : 0);
    ck_assert_int_eq(late_seen.bytes_down, up ? 0 : bytes_sent);
    ck_assert_int_le(late_seen.waits, 2); /* between the first and the last, fences must do */
    if (up)
        OK(ndm_copy(ctx, &dst->bytes, &device.bytes, NULL));
    ck_assert(memcmp(dst->bytes.data, want.bytes.data, (size_t)dst->bytes.shape[0]) == 0);
}

static void cross_in_every_form(int64_t bytes)
{
    static const int32_t casts[][2] = {{NDM_F32, NDM_F32}, {NDM_F32, NDM_F64}, {NDM_F64, NDM_F32}};
    int64_t rows = bytes / COLUMNS / (int64_t)sizeof(float);
    rng r = rng_stream(26, 0);
    for (int turn = 0; turn < ONE_COLUMN * FORMS * 2; turn++) {
        form to = (form)(turn / 2 % ONE_COLUMN), from = (form)(turn / 2 / ONE_COLUMN);
        const int32_t *cast = casts[turn % LENGTH(casts)];
        matrix dst = make_matrix(&r, cast[DST], rows, to),
               src = make_matrix(&r, cast[SRC], rows, from);
        expect_crossing(&dst, &src, turn % 2, ndm_view_count(&src.view) * (int64_t)sizeof(float));
        ck_assert_int_ge(late_seen.fence_waits, from == ONE_COLUMN ? 1 : 5);
        free_test_memory();
    }
}

START_TEST(every_form_goes_round_the_small_ring) { cross_in_every_form(FOR_THE_SMALL_RING); }
END_TEST

START_TEST(every_form_goes_round_the_large_ring) { cross_in_every_form(FOR_THE_LARGE_RING); }
END_TEST

START_TEST(a_long_source_is_sent_once_however_often_it_is_broadcast)
{
    rng r = rng_stream(27, 0);
    for (int up = 0; up < 2; up++) {
        matrix dst = make_matrix(&r, NDM_F32, 1500, PLAIN),
               src = make_matrix(&r, NDM_I16, 750, WINDOWED);
        OK(ndm_view_reshape(&dst.view, &dst.view, SHAPE(2, 750, COLUMNS)));
        expect_crossing(&dst, &src, up, ndm_view_count(&src.view) * (int64_t)sizeof(int16_t));
    }
}
END_TEST

START_TEST(staging_is_bounded_whatever_the_size)
{
    rng r = rng_stream(28, 0);
    int64_t rows = (STAGING_LIMIT + (8 << 20)) / COLUMNS / (int64_t)sizeof(double);
    for (int up = 0; up < 2; up++) {
        matrix dst = make_matrix(&r, NDM_F64, rows, TRANSPOSED),
               src = make_matrix(&r, NDM_F64, rows, PLAIN);
        expect_crossing(&dst, &src, up, src.bytes.shape[0]);
        ck_assert_int_gt(late_seen.most_bytes_held, src.bytes.shape[0]);
        ck_assert_int_lt(late_seen.most_bytes_held, src.bytes.shape[0] + STAGING_LIMIT / 2);
        free_test_memory();
    }
}
END_TEST

enum { TABLE_ROWS = 5000, ROW = 64, ENTRIES = 3 };
static const int32_t entries[ENTRIES] = {4999, 0, 77};

static void expect_only_named_rows_to_move(const ndm_view *table)
{
    ndm_view *rows = own_array(NULL, NDM_I32, SHAPE(ENTRIES, ROW));
    ndm_view *index = own_array(entries, NDM_I32, SHAPE(ENTRIES));
    int32_t(*cells)[ROW] = table->data;
    for (int k = 0; k < TABLE_ROWS * ROW; k++)
        cells[k / ROW][k % ROW] = k;
    late_seen = (late_counts){0};
    OK(ndm_index_select(ctx, rows, table, 0, index, NULL));
    OK(ndm_index_copy(ctx, table, sliced(rows, 0, NDM_OPEN_END, NDM_OPEN_END, -1), 0, index, NULL));
    OK(ndm_index_add(ctx, table, rows, 0, index, NULL));
    ck_assert_int_le(late_seen.bytes_up + late_seen.bytes_down,
                     3 * (sizeof *cells * ENTRIES + sizeof entries));
    ck_assert_int_eq(cells[77][5], (4999 + 77) * ROW + 2 * 5);
    ck_assert_int_eq(cells[78][5], 78 * ROW + 5);
}

START_TEST(a_host_table_moves_only_the_rows_named)
{
    void *pageable = scratch(sizeof(int32_t[TABLE_ROWS][ROW]));
    expect_only_named_rows_to_move(host_array(pageable, NDM_I32, SHAPE(TABLE_ROWS, ROW)));
    expect_only_named_rows_to_move(pinned_array(NULL, NDM_I32, SHAPE(TABLE_ROWS, ROW)));
}
END_TEST

START_TEST(a_window_of_a_host_array_moves_only_its_box)
{
    int32_t(*cells)[ROW] = scratch(sizeof(int32_t[TABLE_ROWS][ROW]));
    cells[70][8] = 1;
    cells[71][9] = 2;
    const ndm_view *arrays[] = {host_array(cells, NDM_I32, SHAPE(TABLE_ROWS, ROW)),
                                pinned_array(cells, NDM_I32, SHAPE(TABLE_ROWS, ROW))};
    for (int k = 0; k < LENGTH(arrays); k++) {
        ndm_view *dst = own_array(NULL, NDM_I32, SHAPE(2, 2));
        ndm_view *start = own_array((int32_t[]){70, 8}, NDM_I32, SHAPE(2));
        late_seen = (late_counts){0};
        OK(ndm_copy_window(ctx, dst, NULL, arrays[k], start, dst->shape, NULL));
        ck_assert_int_eq(late_seen.bytes_up, sizeof(int32_t[2][2]));
        HOLDS(dst, ((int32_t[]){1, 0, 0, 2}));
    }
}
END_TEST

START_TEST(memory_that_is_pinned_in_part_counts_as_pageable)
{
    int32_t values[] = {1, 2, 3, 4};
    ndm_view *device = own_array(NULL, NDM_I32, SHAPE(4));
    OK(ndm_pin(ctx, values, sizeof values / 2));
    OK(ndm_copy(ctx, device, host_array(values, NDM_I32, SHAPE(4)), ASYNC));
    values[0] = 9;
    OK(ndm_unpin(ctx, values));
    HOLDS(device, ((int32_t[]){1, 2, 3, 4}));
}
END_TEST

void transfer_tests(void)
{
    run_on_late(every_form_goes_round_the_small_ring);
    run_on_late(every_form_goes_round_the_large_ring);
    run_on_late(a_long_source_is_sent_once_however_often_it_is_broadcast);
    run_on_late(staging_is_bounded_whatever_the_size);
    run_on_late(a_host_table_moves_only_the_rows_named);
    run_on_late(a_window_of_a_host_array_moves_only_its_box);
    run_on_late(memory_that_is_pinned_in_part_counts_as_pageable);
}
