/* Bad input to ndm_move, ndm_group, ndm_nonzero and ndm_index_dot. */
#include "tests/unit/suite.h"

static const float before[6] = {1, 2, 3, 4, 5, 6};
static const int32_t untouched[6] = {-7, -7, -7, -7, -7, -7};

#define INTEGERS(...) \
    own_array((int32_t[]){__VA_ARGS__}, NDM_I32, SHAPE(LENGTH(((int32_t[]){__VA_ARGS__}))))

/* For a dst of (2, 3) and a src of (4, 3). */
static void expect_refusal(ndm_status status, const char *words, ndm_move_parts parts)
{
    ndm_view *dst = own_array(before, NDM_F32, SHAPE(2, 3));
    ndm_view *src = own_array((float[12]){9, 9, 9}, NDM_F32, SHAPE(4, 3));
    FAILS(ndm_move(ctx, dst, src, &parts, NULL), status, words);
    HOLDS(dst, before);
}

#define REFUSES(status, words, ...) expect_refusal(status, words, (ndm_move_parts){__VA_ARGS__})

START_TEST(parts_that_do_not_go_together)
{
    const ndm_view *index = INTEGERS(0, 1, 0, 1), *offsets = INTEGERS(0, 2, 4);
    REFUSES(NDM_ERR_ARGUMENT, "reserved", .dst_index = {index}, .reserved[7] = 1);
    REFUSES(NDM_ERR_ARGUMENT, "reduction 6", .dst_index = {index}, .reduction = 6);
    REFUSES(NDM_ERR_ARGUMENT, "src_index[1] follows", .src_index = {NULL, index});
    REFUSES(NDM_ERR_ARGUMENT, "cannot stand for -1", .dst_index = {index}, .dst_axes = {-1});
    REFUSES(NDM_ERR_ARGUMENT, "cannot stand for 2", .dst_index = {index}, .src_axes = {2});
    REFUSES(NDM_ERR_ARGUMENT, "only one", .dst_index = {index}, .offsets = offsets);
    REFUSES(NDM_ERR_ARGUMENT, "order needs offsets", .dst_index = {index}, .order = index);
    REFUSES(NDM_ERR_ARGUMENT, "arg needs", .dst_index = {index}, .reduction = NDM_SUM,
            .arg = own_array(NULL, NDM_I32, SHAPE(2, 3)));
    FAILS(ndm_index_add(ctx, index, index, 0, index, &(ndm_options){.start = NDM_EXCLUDE_SELF}),
          NDM_ERR_ARGUMENT, "start 1");
    FAILS(ndm_move(ctx, NULL, index, NULL, NULL), NDM_ERR_ARGUMENT, "dst is NULL");
    FAILS(ndm_move(ctx, index, NULL, NULL, NULL), NDM_ERR_ARGUMENT, "src is NULL");
}
END_TEST

START_TEST(parts_of_the_wrong_dtype)
{
    const ndm_view *index = INTEGERS(0, 1, 0, 1), *real = own_array(before, NDM_F32, SHAPE(4));
    REFUSES(NDM_ERR_DTYPE, "dst_index has dtype f32", .dst_index = {real});
    REFUSES(NDM_ERR_DTYPE, "src_index[1] has dtype f32", .src_index = {index, real});
    REFUSES(NDM_ERR_DTYPE, "offsets has dtype f32", .offsets = real);
    REFUSES(NDM_ERR_DTYPE, "count has dtype f32", .dst_index = {index}, .count = real);
    REFUSES(NDM_ERR_DTYPE, "arg has dtype i16", .dst_index = {index}, .reduction = NDM_MAX,
            .arg = own_array(NULL, NDM_I16, SHAPE(2, 3)));
    FAILS(ndm_move(ctx, index, real, &(ndm_move_parts){.weight = real}, NULL), NDM_ERR_DTYPE,
          "a weight needs real floats");
    FAILS(ndm_move(ctx, index, real, &(ndm_move_parts){.reduction = NDM_MEAN}, NULL), NDM_ERR_DTYPE,
          "dst has dtype i32");
}
END_TEST

START_TEST(parts_of_the_wrong_shape)
{
    const ndm_view *index = INTEGERS(0, 1, 0, 1), *offsets = INTEGERS(0, 2, 4);
    REFUSES(NDM_ERR_SHAPE, "src of shape (4, 3)", .dst_index = {INTEGERS(0, 1)});
    REFUSES(NDM_ERR_SHAPE, "must broadcast with", .dst_index = {index}, .src_index = {offsets});
    REFUSES(NDM_ERR_SHAPE, "stand for 3 axes", .dst_index = {index}, .dst_axes = {3});
    REFUSES(NDM_ERR_SHAPE, "the entries' shape", .src_index = {index});
    REFUSES(NDM_ERR_SHAPE, "one longer", .offsets = index);
    REFUSES(NDM_ERR_SHAPE, "order has shape (3", .offsets = offsets, .order = offsets);
    REFUSES(NDM_ERR_SHAPE, "weight has shape (4", .dst_index = {index}, .weight = index);
    REFUSES(NDM_ERR_SHAPE, "count has 3 elements", .dst_index = {index}, .count = offsets);
    REFUSES(NDM_ERR_SHAPE, "arg has shape (3", .dst_index = {index}, .reduction = NDM_MIN,
            .arg = offsets);
}
END_TEST

START_TEST(bad_positions_are_named_and_write_nothing)
{
    const ndm_view *index = INTEGERS(0, 1, 0, 1), *offsets = INTEGERS(0, 2, 4);
    REFUSES(NDM_ERR_INDEX, "dst_index has value 2 at position 3",
            .dst_index = {INTEGERS(0, 1, 0, 2)});
    REFUSES(NDM_ERR_INDEX, "src_index has value -5 at position 1", .dst_index = {index},
            .src_index = {INTEGERS(0, -5, 0, 4)}, .reduction = NDM_SUM);
    REFUSES(NDM_ERR_INDEX, "offsets has value 1 at position 2", .offsets = INTEGERS(0, 2, 1),
            .src_index = {INTEGERS(9, 9, 9)});
    REFUSES(NDM_ERR_INDEX, "offsets has value 5 at position 2", .offsets = INTEGERS(0, 2, 5));
    REFUSES(NDM_ERR_INDEX, "order has value 4 at position 2", .offsets = offsets,
            .order = INTEGERS(0, 1, 4, 3));
}
END_TEST

START_TEST(outputs_must_lie_apart)
{
    ndm_view *both = own_array(untouched, NDM_I32, SHAPE(6)), *index = INTEGERS(0, 1, 1, 0);
    ndm_move_parts parts = {.dst_index = {index}, .reduction = NDM_MAX, .arg = both};
    FAILS(ndm_move(ctx, both, index, &parts, NULL), NDM_ERR_OVERLAP, "arg");
    FAILS(ndm_group(ctx, sliced(both, 0, 0, 4, 1), sliced(both, 0, 3, 6, 1), index, NULL),
          NDM_ERR_OVERLAP, "offsets");
    FAILS(ndm_nonzero(ctx, both, sliced(both, 0, 5, 6, 1), index, NULL), NDM_ERR_OVERLAP, "count");
    HOLDS(both, untouched);
}
END_TEST

START_TEST(malformed_lists_of_positions)
{
    ndm_view *order = own_array(untouched, NDM_I32, SHAPE(4)),
             *offsets = own_array(untouched, NDM_I32, SHAPE(3));
    ndm_view *index = INTEGERS(0, 1, 2, 0), *real = own_array(before, NDM_F32, SHAPE(4));
    FAILS(ndm_group(ctx, order, offsets, index, NULL), NDM_ERR_INDEX, "value 2 at position 2");
    FAILS(ndm_group(ctx, order, NULL, index, NULL), NDM_ERR_ARGUMENT, "offsets is NULL");
    FAILS(ndm_group(ctx, order, offsets, real, NULL), NDM_ERR_DTYPE, "index has dtype f32");
    FAILS(ndm_group(ctx, real, offsets, index, NULL), NDM_ERR_DTYPE, "order has dtype f32");
    FAILS(ndm_group(ctx, offsets, order, index, NULL), NDM_ERR_SHAPE, "order has shape (3");
    FAILS(ndm_group(ctx, order, sliced(offsets, 0, 0, 0, 1), index, NULL), NDM_ERR_SHAPE,
          "offsets");
    FAILS(ndm_nonzero(ctx, order, offsets, real, NULL), NDM_ERR_SHAPE, "count has shape (3");
    FAILS(ndm_nonzero(ctx, real, offsets, index, NULL), NDM_ERR_DTYPE, "positions has dtype f32");
    real->shape[0] = INT64_C(1) << 31;
    real->strides[0] = 0;
    FAILS(ndm_nonzero(ctx, order, sliced(offsets, 0, 0, 1, 1), real, NULL), NDM_ERR_DTYPE, "i32");
    HOLDS(order, untouched);
    HOLDS(offsets, untouched);
}
END_TEST

START_TEST(malformed_dot_products)
{
    ndm_view *dst = own_array(before, NDM_F32, SHAPE(2, 3));
    const ndm_view *rows = own_array(NULL, NDM_F32, SHAPE(4, 3, 5)), *index = INTEGERS(0, 1),
                   *doubles = own_array(NULL, NDM_F64, SHAPE(4, 3, 5)),
                   *flat = own_array(NULL, NDM_F32, SHAPE(4, 5));
    FAILS(ndm_index_dot(ctx, dst, rows, rows, index, NULL, NULL), NDM_ERR_ARGUMENT,
          "b_index is NULL");
    FAILS(ndm_index_dot(ctx, dst, index, index, index, index, NULL), NDM_ERR_DTYPE,
          "a has dtype i32");
    FAILS(ndm_index_dot(ctx, dst, rows, doubles, index, index, NULL), NDM_ERR_DTYPE,
          "must be the same");
    FAILS(ndm_index_dot(ctx, dst, doubles, doubles, index, index, NULL), NDM_ERR_DTYPE,
          "both or neither");
    FAILS(ndm_index_dot(ctx, dst, rows, rows, flat, index, NULL), NDM_ERR_DTYPE, "a_index");
    FAILS(ndm_index_dot(ctx, dst, rows, flat, index, index, NULL), NDM_ERR_SHAPE, "differ only");
    FAILS(ndm_index_dot(ctx, dst, flat, flat, index, index, NULL), NDM_ERR_SHAPE, "middle axis");
    FAILS(ndm_index_dot(ctx, dst, rows, rows, index, INTEGERS(0), NULL), NDM_ERR_SHAPE,
          "b_index has shape");
    HOLDS(dst, before);
}
END_TEST

void move_error_tests(void)
{
    run_on_each_backend(malformed_dot_products);
    run_on_each_backend(parts_that_do_not_go_together);
    run_on_each_backend(parts_of_the_wrong_dtype);
    run_on_each_backend(parts_of_the_wrong_shape);
    run_on_each_backend(bad_positions_are_named_and_write_nothing);
    run_on_each_backend(outputs_must_lie_apart);
    run_on_each_backend(malformed_lists_of_positions);
}
