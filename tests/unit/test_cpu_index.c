/* Indexed writes that are large enough for each way in which the CPU's threads share them out. */
#include "tests/unit/index_trial.h"
#include "tools/verify/run.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* The table is (slices, extent, row), and is indexed on axis 1. */
typedef struct write_shape {
    int64_t slices, extent, row, entries;
    bool per_element, column_major;
} write_shape;

static const write_shape shapes[] = {
    {1, 5000, 1, 280000},                       /* a partition of several rounds */
    {1, 70, 1, 140000},                         /* a table too small for one */
    {1, 230, 1, 280000},                        /* fewer owners than threads */
    {1, 90000, 2, 120000},                      /* a partition of rows */
    {2, 3000, 1, 70000, .per_element = true},   /* too few slices to share out */
    {1, 9000, 7, 24000},                        /* ranges of rows, with many threads */
    {1, 300, 31, 5000},                         /* and with few */
    {150, 1100, 1, 1000, .per_element = true},  /* strips of totals, the last short */
    {1, 500, 300, 500, .per_element = true},    /* strips across the fastest axis */
    {1, 700, 150, 1000, .column_major = true}}; /* a source that is packed by columns */

static const int32_t casts[][2] = {{NDM_F32, NDM_F32}, {NDM_BF16, NDM_BF16}, {NDM_F64, NDM_F64},
                                   {NDM_F32, NDM_F16}, {NDM_I32, NDM_I32},   {NDM_BF16, NDM_F32},
                                   {NDM_C64, NDM_C64}, {NDM_F16, NDM_F8E4M3}};

static void draw_call(rng *r, op_call *call, const write_shape *shape, const int32_t cast[2])
{
    int32_t most = cast[1] == NDM_C64 ? NDM_SUM : cast[1] == NDM_I32 ? NDM_MAX : NDM_MEAN;
    int32_t reduction = rng_one_in(r, 2) ? NDM_SUM : (int32_t)rng_between(r, 0, most);
    op_kind reducing = shape->per_element ? OP_SCATTER_REDUCE : OP_INDEX_REDUCE;
    op_kind assigning = shape->per_element ? OP_SCATTER : OP_INDEX_COPY;
    *call = (op_call){reduction ? reducing : assigning, .axis = 1, reduction};
    call->options.flags = rng_one_in(r, 3) ? NDM_SATURATE : 0;
    call->options.index_mode = (int32_t)rng_between(r, NDM_INDEX_CHECK, NDM_INDEX_WRAP);
    call->options.start = reduction && rng_one_in(r, 4) ? NDM_EXCLUDE_SELF : NDM_INCLUDE_SELF;
    ndm_view *view = call->view;
    view[DST] = (ndm_view){
        .dtype = cast[1], .rank = 3, .shape = {shape->slices, shape->extent, shape->row}};
    view[SRC] = (ndm_view){
        .dtype = cast[0], .rank = 3, .shape = {shape->slices, shape->entries, shape->row}};
    view[INDEX] = shape->per_element ? view[SRC] : (ndm_view){.rank = 1, .shape = {shape->entries}};
    view[INDEX].dtype = rng_one_in(r, 2) ? NDM_I32 : NDM_I64;
}

static void draw_write(test_case *c, int number)
{
    const write_shape *shape = &shapes[number % LENGTH(shapes)];
    rng r = rng_stream(21, (uint64_t)number);
    *c = (test_case){0};
    draw_call(&r, &c->call, shape, casts[number / LENGTH(shapes) % LENGTH(casts)]);
    bool is_dense = shape->column_major || rng_one_in(&r, 2);
    lay_out(&r, c, (int[]){is_dense ? DENSE : PADDED | REVERSED, DENSE, DENSE});
    if (shape->column_major) {
        c->call.view[DST].strides[1] = 1;
        c->call.view[DST].strides[2] = shape->extent;
    }
    op_call call = case_own_call(c);
    for (int k = DST; k <= SRC; k++)
        draw_terms(&r, c->buffer[k].bytes, c->buffer[k].size / bytes_of(call.view[k].dtype),
                   call.view[k].dtype, (term_recipe){call.reduction, call.view[DST].dtype});
    draw_indices(&r, &call.view[INDEX], shape->extent,
                 rng_one_in(&r, 2) ? UNIFORM : (index_pattern)rng_below(&r, PATTERNS),
                 &call.options);
}

static void expect_with_threads(const int32_t *threads, int settings, int cases)
{
    for (int number = 0; number < cases; number++) {
        test_case c;
        run_totals totals = {0};
        draw_write(&c, number);
        ck_assert(case_work_out_expected(&c));
        for (int k = 0; k < settings; k++) {
            OK(ndm_set_threads(ctx, threads[k]));
            bool passed = case_run(ctx, &c, &totals);
            if (!passed)
                case_print(stderr, &c);
            ck_assert_msg(passed, "case %d on %d threads: %s", number, threads[k], totals.failure);
        }
        free_test_memory();
    }
}

START_TEST(large_writes_match_the_oracle_on_any_number_of_threads)
{
    expect_with_threads((int32_t[]){1, 2, 7, 16}, 4, LENGTH(shapes) * LENGTH(casts));
}
END_TEST

static void *spin(void *done)
{
    while (!atomic_load((atomic_bool *)done))
        continue;
    return NULL;
}

/* Calls then go on with fewer threads than they began with. */
START_TEST(busy_cores_change_no_bit)
{
    pthread_t spinners[4];
    atomic_bool done = false;
    char saved[64] = "";
    snprintf(saved, sizeof saved, "%s", getenv("OMP_NUM_THREADS") ? getenv("OMP_NUM_THREADS") : "");
    setenv("OMP_NUM_THREADS", "6", 1);
    for (int k = 0; k < LENGTH(spinners); k++)
        ck_assert_int_eq(pthread_create(&spinners[k], NULL, spin, &done), 0);
    expect_with_threads((int32_t[]){0, 0, 0}, 3, LENGTH(shapes));
    done = true;
    for (int k = 0; k < LENGTH(spinners); k++)
        pthread_join(spinners[k], NULL);
    if (*saved)
        setenv("OMP_NUM_THREADS", saved, 1);
    else
        unsetenv("OMP_NUM_THREADS");
}
END_TEST

static void *allocate_and_note(void *most, size_t bytes, void *stream)
{
    (void)stream;
    *(size_t *)most = bytes > *(size_t *)most ? bytes : *(size_t *)most;
    return aligned_alloc(256, (bytes + 255) / 256 * 256);
}

static void release(void *most, void *memory, size_t bytes, void *stream)
{
    (void)most, (void)bytes, (void)stream;
    free(memory);
}

/* The largest scratch of a sum of zeros along the last axis. */
static size_t scratch_of_sum(int32_t dtype, int64_t lines, int64_t extent, int64_t entries,
                             uint32_t flags)
{
    size_t most = 0;
    const void *zeros = scratch(lines * entries * (int64_t)sizeof(int32_t));
    OK(ndm_set_allocator(ctx, &(ndm_allocator){allocate_and_note, release, &most}));
    OK(ndm_scatter_add(ctx, host_array(scratch(lines * extent * 4), dtype, SHAPE(lines, extent)),
                       host_array(zeros, dtype, SHAPE(lines, entries)), 1,
                       host_array(zeros, NDM_I32, SHAPE(lines, entries)),
                       &(ndm_options){.flags = flags}));
    OK(ndm_set_allocator(ctx, NULL));
    return most;
}

START_TEST(sums_of_elements_take_scratch_for_threads_and_not_for_entries)
{
    const int64_t MIB = 1 << 20;
    OK(ndm_set_threads(ctx, 2));
    ck_assert_uint_eq(scratch_of_sum(NDM_F32, 1, 4096, 4 * MIB, 0), 0);
    ck_assert_uint_eq(scratch_of_sum(NDM_F32, 1024, 4096, 4096, NDM_SATURATE), 0);
    ck_assert_uint_eq(scratch_of_sum(NDM_BF16, 1, 4096, 4 * MIB, 0),
                      4096 * (sizeof(float) + sizeof(uint16_t)));
    ck_assert_uint_le(scratch_of_sum(NDM_BF16, 1024, 4096, 4096, 0), MIB / 2);
    OK(ndm_set_threads(ctx, 8));
    size_t partition = scratch_of_sum(NDM_F32, 1, 4096, 4 * MIB, 0);
    ck_assert(partition > 0 && partition <= 8 * (size_t)MIB);
}
END_TEST

/* Element 0 is not named. Totals tell the named ones by their changed bits, which these try. */
START_TEST(an_update_that_changes_no_total_still_settles_its_element)
{
    enum { ODD_NAN = 0x7FC1, NAN_BITS = 0x7FC0, INFINITY_BITS = 0x7F80, LARGEST = 0x7F7F };
    ndm_view *zero = host_array(&(uint16_t){0}, NDM_BF16, 0, NULL);
    ndm_view *index = host_array((int32_t[]){1, 2}, NDM_I32, SHAPE(2));
    ndm_view *nans = own_array((uint16_t[]){ODD_NAN, ODD_NAN, 0xFFC0}, NDM_BF16, SHAPE(3));
    OK(ndm_index_add(ctx, nans, zero, 0, index, NULL));
    HOLDS(nans, ((uint16_t[]){ODD_NAN, NAN_BITS, NAN_BITS}));
    ndm_view *infinities = own_array(
        (uint16_t[]){INFINITY_BITS, INFINITY_BITS, 0x8000 | INFINITY_BITS}, NDM_BF16, SHAPE(3));
    OK(ndm_index_add(ctx, infinities, zero, 0, index, &(ndm_options){.flags = NDM_SATURATE}));
    HOLDS(infinities, ((uint16_t[]){INFINITY_BITS, LARGEST, 0x8000 | LARGEST}));
}
END_TEST

START_TEST(a_sort_that_no_memory_could_hold_writes_nothing)
{
    enum { ROW = 128 };
    ndm_view *table = own_array(scratch(sizeof(float[2][ROW])), NDM_F32, SHAPE(2, ROW));
    ndm_view *index = host_array(&(int32_t){1}, NDM_I32, SHAPE(INT64_C(1) << 52));
    index->strides[0] = 0;
    FAILS(ndm_index_add(ctx, table, host_array(&(float){1}, NDM_F32, 0, NULL), 0, index, NULL),
          NDM_ERR_MEMORY, "index");
    HOLDS(table, scratch(sizeof(float[2][ROW])));
}
END_TEST

void cpu_index_tests(void)
{
    run_on_cpu(a_sort_that_no_memory_could_hold_writes_nothing);
    run_on_cpu(large_writes_match_the_oracle_on_any_number_of_threads);
    run_on_cpu(busy_cores_change_no_bit);
    run_on_cpu(sums_of_elements_take_scratch_for_threads_and_not_for_entries);
    run_on_cpu(an_update_that_changes_no_total_still_settles_its_element);
}
