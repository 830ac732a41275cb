/* ndm_copy_batch by known values, and its bad input. */
#include "tests/unit/suite.h"

#include <time.h>

static const int32_t counting[8] = {1, 2, 3, 4, 5, 6, 7, 8};

START_TEST(pairs_may_differ_in_dtype_rank_and_place)
{
    const ndm_view dsts[] = {
        *own_array(NULL, NDM_F32, SHAPE(2, 3)),      *own_array(NULL, NDM_U8, 0, NULL),
        *host_array(scratch(16), NDM_I64, SHAPE(2)), *pinned_array(NULL, NDM_I16, SHAPE(2)),
        *own_array(NULL, NDM_F64, SHAPE(0, 5)),      *host_array(scratch(8), NDM_F32, SHAPE(2))};
    const ndm_view srcs[] = {*own_array(counting, NDM_I32, SHAPE(3)),
                             *host_array((int32_t[]){300}, NDM_I32, SHAPE(1)),
                             *own_array(counting + 2, NDM_I32, SHAPE(2)),
                             *own_array(counting + 4, NDM_I32, SHAPE(2)),
                             *own_array(counting, NDM_I32, SHAPE(5)),
                             *pinned_array(counting + 6, NDM_I32, SHAPE(2))};
    OK(ndm_copy_batch(ctx, LENGTH(dsts), dsts, srcs, &(ndm_options){.flags = NDM_SATURATE}));
    HOLDS(&dsts[0], ((float[]){1, 2, 3, 1, 2, 3}));
    HOLDS(&dsts[1], (uint8_t[]){255});
    HOLDS(&dsts[2], ((int64_t[]){3, 4}));
    HOLDS(&dsts[3], ((int16_t[]){5, 6}));
    HOLDS(&dsts[5], ((float[]){7, 8}));
}
END_TEST

/* A rotation through memory of every place leaves no pair that could go first. */
START_TEST(all_sources_are_read_before_any_write)
{
    int32_t pageable[] = {5, 6};
    const ndm_view ring[] = {
        *own_array(counting, NDM_I32, SHAPE(2)), *pinned_array(counting + 2, NDM_I32, SHAPE(2)),
        *host_array(pageable, NDM_I32, SHAPE(2)), *own_array(counting + 6, NDM_I32, SHAPE(2))};
    const ndm_view turned[] = {ring[1], ring[2], ring[3], ring[0]};
    OK(ndm_copy_batch(ctx, LENGTH(ring), ring, turned, NULL));
    for (int64_t k = 0; k < LENGTH(ring); k++)
        HOLDS(&ring[k], counting + (2 * k + 2) % 8);
}
END_TEST

/* Three good pairs, into the first six elements of `array`. */
typedef struct batch {
    ndm_view array, dsts[3], srcs[3];
    ndm_options options;
} batch;

static batch good_batch(void)
{
    batch b = {*own_array(counting, NDM_I32, SHAPE(8))};
    for (int64_t k = 0; k < LENGTH(b.dsts); k++) {
        b.dsts[k] = *sliced(&b.array, 0, 2 * k, 2 * k + 2, 1);
        b.srcs[k] = *own_array((int32_t[]){9, 9}, NDM_I32, SHAPE(2));
    }
    return b;
}

static void expect_refusal(const batch *b, ndm_status status, const char *words)
{
    FAILS(ndm_copy_batch(ctx, LENGTH(b->dsts), b->dsts, b->srcs, &b->options), status, words);
    HOLDS(&b->array, counting);
}

#define SPOIL(change, status, words)         \
    do {                                     \
        batch bad = good_batch();            \
        (change);                            \
        expect_refusal(&bad, status, words); \
    } while (0)

START_TEST(a_fault_in_the_last_pair_stops_them_all)
{
    SPOIL(bad.dsts[2].data = NULL, NDM_ERR_ARGUMENT, "ndm_copy_batch: dsts[2] has shape");
    SPOIL(bad.srcs[2].data = NULL, NDM_ERR_ARGUMENT, "ndm_copy_batch: srcs[2] has shape");
    SPOIL(bad.dsts[2].flags = NDM_READ_ONLY, NDM_ERR_ARGUMENT, "dsts[2] is read-only");
    SPOIL(bad.srcs[2].reserved[0] = 1, NDM_ERR_ARGUMENT, "srcs[2] has reserved[0] = 1");
    SPOIL((bad.srcs[2].memory = NDM_CUDA, bad.srcs[2].device = 99), NDM_ERR_ARGUMENT,
          "srcs[2] is ");
    SPOIL(bad.options.flags = 8, NDM_ERR_ARGUMENT, "opt has unknown flags 0x8");
    SPOIL(bad.dsts[2].dtype = 0, NDM_ERR_DTYPE, "dsts[2] has unknown dtype 0");
    SPOIL(bad.srcs[2].dtype = 20, NDM_ERR_DTYPE, "srcs[2] has unknown dtype 20");
    SPOIL(bad.dsts[2].rank = 65, NDM_ERR_SHAPE, "dsts[2] has rank 65");
    SPOIL(bad.srcs[2].shape[0] = -1, NDM_ERR_SHAPE, "srcs[2] has negative extent -1");
    SPOIL(bad.dsts[2].shape[0] = 3, NDM_ERR_SHAPE, "srcs[2]");
    SPOIL(bad.dsts[2].strides[0] = 0, NDM_ERR_OVERLAP, "dsts[2]");
}
END_TEST

/* Each fault lies in a later pair than the one that it outranks, as far as three pairs go. */
START_TEST(a_batch_with_several_faults_gives_the_first_status)
{
    batch bad = good_batch();
    bad.dsts[0].strides[0] = 0;
    expect_refusal(&bad, NDM_ERR_OVERLAP, "dsts[0]");
    bad.dsts[1].shape[0] = 3;
    expect_refusal(&bad, NDM_ERR_SHAPE, "srcs[1]");
    bad.dsts[2].dtype = 99;
    expect_refusal(&bad, NDM_ERR_DTYPE, "dsts[2]");
    bad.srcs[2].data = NULL;
    expect_refusal(&bad, NDM_ERR_ARGUMENT, "srcs[2]");
}
END_TEST

START_TEST(only_an_empty_batch_may_have_null_lists)
{
    batch b = good_batch();
    OK(ndm_copy_batch(ctx, 0, NULL, NULL, NULL));
    OK(ndm_copy_batch(ctx, 0, b.dsts, b.srcs, NULL));
    FAILS(ndm_copy_batch(ctx, 3, NULL, b.srcs, NULL), NDM_ERR_ARGUMENT, "dsts is NULL");
    FAILS(ndm_copy_batch(ctx, 3, b.dsts, NULL, NULL), NDM_ERR_ARGUMENT, "srcs is NULL");
    FAILS(ndm_copy_batch(ctx, SIZE_MAX, b.dsts, b.srcs, NULL), NDM_ERR_ARGUMENT, "count is");
    FAILS(ndm_copy_batch(NULL, 3, b.dsts, b.srcs, NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_copy_batch(ctx, 0, NULL, NULL, &(ndm_options){.index_base = 2}), NDM_ERR_ARGUMENT,
          "index_base 2");
    HOLDS(&b.array, counting);
}
END_TEST

/* Two bytes of the array, `step` apart. */
static ndm_view two_bytes(const ndm_view *array, int64_t first, int64_t step)
{
    ndm_view bytes;
    OK(ndm_view_reinterpret(&bytes, array, NDM_U8));
    return *sliced(&bytes, 0, first, first + step + 1, step);
}

START_TEST(destinations_may_not_share_a_byte)
{
    SPOIL(bad.dsts[2] = bad.dsts[0], NDM_ERR_OVERLAP, "dsts[2]");
    SPOIL(bad.dsts[2] = *sliced(&bad.array, 0, 7, 2, -4), NDM_ERR_OVERLAP, "dsts[1]");
    SPOIL(bad.dsts[2] = two_bytes(&bad.array, 15, 1), NDM_ERR_OVERLAP, "dsts[1]");

    batch b = good_batch();
    b.dsts[1] = *sliced(&b.array, 0, 2, 5, 2);
    b.dsts[2] = two_bytes(&b.array, 12, 8);
    OK(ndm_copy_batch(ctx, LENGTH(b.dsts), b.dsts, b.srcs, NULL));
    HOLDS(&b.array, ((int32_t[]){9, 9, 9, 9, 9, 9, 7, 8}));
}
END_TEST

/* A search for shared bytes between each two boxes would take many times this long. */
static void expect_quick_batch(size_t count, const ndm_view *dsts, const ndm_view *srcs)
{
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    OK(ndm_copy_batch(ctx, count, dsts, srcs, NULL));
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    ck_assert_double_lt(
        difftime(end.tv_sec, start.tv_sec) + (double)(end.tv_nsec - start.tv_nsec) / 1e9, 2);
}

enum { INNER = 60, DEPTH = 2, SIDE = INNER + 2 * DEPTH, REGIONS = 26 };

/* A region's number has a digit in base 3 for each axis: inside, below, above. */
static ndm_view region_of(const ndm_view *grid, int region, const int64_t corner[3])
{
    for (int axis = 0; axis < 3; axis++, region /= 3)
        grid = sliced(grid, axis, corner[region % 3],
                      corner[region % 3] + (region % 3 ? DEPTH : INNER), 1);
    return *grid;
}

START_TEST(a_periodic_halo_is_filled_in_place)
{
    int32_t(*cells)[SIDE][SIDE] = scratch(sizeof(int32_t[SIDE][SIDE][SIDE]));
    int32_t(*want)[SIDE][SIDE] = scratch(sizeof(int32_t[SIDE][SIDE][SIDE]));
    int inside[SIDE];
    for (int k = 0; k < SIDE; k++)
        inside[k] = (k - DEPTH + INNER) % INNER + DEPTH;
    for (int k = 0; k < SIDE * SIDE * SIDE; k++) {
        int z = k / SIDE / SIDE, y = k / SIDE % SIDE, x = k % SIDE;
        cells[z][y][x] = k;
        want[z][y][x] = (inside[z] * SIDE + inside[y]) * SIDE + inside[x];
    }
    ndm_view *grid = own_array(cells, NDM_I32, SHAPE(SIDE, SIDE, SIDE)), ghosts[REGIONS],
             faces[REGIONS];
    for (int k = 0; k < REGIONS; k++) {
        ghosts[k] = region_of(grid, k + 1, (int64_t[]){DEPTH, 0, DEPTH + INNER});
        faces[k] = region_of(grid, k + 1, (int64_t[]){DEPTH, INNER, DEPTH});
    }
    expect_quick_batch(REGIONS, ghosts, faces);
    HOLDS(grid, want);
}
END_TEST

START_TEST(thousands_of_interleaved_columns_are_told_apart)
{
    enum { ROWS = 8, COLUMNS = 4000 };
    int32_t *cells = scratch(sizeof(int32_t[ROWS][COLUMNS])),
            *want = scratch(sizeof(int32_t[ROWS][COLUMNS]));
    for (int k = 0; k < ROWS * COLUMNS; k++) {
        cells[k] = k;
        want[k] = k | 1;
    }
    ndm_view *matrix = own_array(cells, NDM_I32, SHAPE(ROWS, COLUMNS));
    ndm_view *even = scratch(COLUMNS * sizeof *even), *odd = even + COLUMNS / 2;
    for (int k = 0; k < COLUMNS; k++)
        OK(ndm_view_select(k % 2 ? &odd[k / 2] : &even[k / 2], matrix, 1, k));
    expect_quick_batch(COLUMNS / 2, even, odd);
    HOLDS(matrix, want);
    even[1234] = even[77];
    FAILS(ndm_copy_batch(ctx, COLUMNS / 2, even, odd, NULL), NDM_ERR_OVERLAP, "dsts[1234]");
}
END_TEST

void batch_tests(void)
{
    run_on_each_backend(pairs_may_differ_in_dtype_rank_and_place);
    run_on_each_backend(all_sources_are_read_before_any_write);
    run_on_each_backend(a_fault_in_the_last_pair_stops_them_all);
    run_on_each_backend(a_batch_with_several_faults_gives_the_first_status);
    run_on_each_backend(only_an_empty_batch_may_have_null_lists);
    run_on_each_backend(destinations_may_not_share_a_byte);
    run_on_each_backend(a_periodic_halo_is_filled_in_place);
    run_on_each_backend(thousands_of_interleaved_columns_are_told_apart);
}
