/* What a fused move sends over the link, and when it waits. */
#include "tests/late/suite.h"

#include <string.h>

enum { ROWS = 4096, WIDTH = 256, NAMED = 8, NAMED_BYTES = NAMED * WIDTH * 4, INDEX_BYTES = 1024 };

static ndm_view *some_rows(void)
{
    return own_array((int64_t[NAMED]){4000, 7, 300, 9, 2048, 1, 0, 77}, NDM_I64, SHAPE(NAMED));
}

static void expect_traffic(const ndm_view *dst, const ndm_view *src, int32_t reduction, int passes)
{
    ndm_move_parts parts = {{some_rows()}, {some_rows()}, .reduction = reduction};
    late_seen = (late_counts){0};
    OK(ndm_move(ctx, dst, src, &parts, NULL));
    ck_assert_int_ge(late_seen.bytes_up + late_seen.bytes_down, NAMED_BYTES);
    ck_assert_int_le(late_seen.bytes_up + late_seen.bytes_down, passes * NAMED_BYTES + INDEX_BYTES);
}

START_TEST(of_a_host_table_only_the_named_rows_cross)
{
    float *zeros = scratch(sizeof *zeros * ROWS * WIDTH);
    memset(zeros, 0, sizeof *zeros * ROWS * WIDTH);
    ndm_view *device = own_array(zeros, NDM_F32, SHAPE(ROWS, WIDTH));
    ndm_view *tables[] = {host_array(zeros, NDM_F32, SHAPE(ROWS, WIDTH)),
                          pinned_array(zeros, NDM_F32, SHAPE(ROWS, WIDTH))};
    for (int k = 0; k < LENGTH(tables); k++) {
        expect_traffic(device, tables[k], NDM_SUM, 1);
        expect_traffic(tables[k], device, 0, 1);
        expect_traffic(tables[k], device, NDM_SUM, 2);
    }
}
END_TEST

START_TEST(single_values_on_the_host_travel_with_a_captured_move)
{
    float weight = 3, value = 2;
    ndm_view *dst = own_array((float[]){1, 1, 1}, NDM_F32, SHAPE(3));
    ndm_move_parts parts = {{own_array((int32_t[]){2, 0, 2}, NDM_I32, SHAPE(3))},
                            .weight = host_array(&weight, NDM_F32, 0, NULL),
                            .reduction = NDM_SUM};
    late_begin_capture(NULL);
    OK(ndm_move(ctx, dst, host_array(&value, NDM_F32, 0, NULL), &parts, ASYNC));
    late_end_capture();
    weight = value = 0;
    late_replay(NULL);
    HOLDS(dst, ((float[]){7, 1, 13}));
}
END_TEST

void move_traffic_tests(void)
{
    run_on_late(of_a_host_table_only_the_named_rows_cross);
    run_on_late(single_values_on_the_host_travel_with_a_captured_move);
}
