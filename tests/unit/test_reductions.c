/* Known values of each reduction. The expectations are literals, so they hold the oracle too. */
#include "tests/unit/suite.h"

#include <math.h>
#include <string.h>

/* The most passes through the vector paths, and is odd, to leave a tail. */
static const int64_t lane_counts[] = {1, 5, 1031};

/* One element's story. `terms` is its old value, and then `updates` updates. */
typedef struct reduction_case {
    int32_t reduction, dtype;
    uint32_t flags;
    const void *terms, *want;
    int64_t updates;
} reduction_case;

/* Turns a vector into a matrix that has it in every column. */
static char *in_lanes(const void *vector, int32_t dtype, int64_t count, int64_t lanes)
{
    int64_t width = bytes_of(dtype);
    char *matrix = scratch(count * lanes * width);
    for (int64_t k = 0; k < count * lanes; k++)
        memcpy(matrix + k * width, (const char *)vector + k / lanes * width, (size_t)width);
    return matrix;
}

static op_call call_in(ndm_view *(*array)(const void *, int32_t, int32_t, const int64_t *),
                       const reduction_case *c, op_kind kind, int64_t lanes)
{
    const char *updates = (const char *)c->terms + bytes_of(c->dtype);
    op_call call = {.kind = kind, .reduction = c->reduction, .options.flags = c->flags};
    call.view[DST] = *array(in_lanes(c->terms, c->dtype, 1, lanes), c->dtype, SHAPE(1, lanes));
    call.view[SRC] =
        *array(in_lanes(updates, c->dtype, c->updates, lanes), c->dtype, SHAPE(c->updates, lanes));
    call.view[INDEX] = *array(scratch(c->updates * lanes), NDM_U8, op_per_element(kind) ? 2 : 1,
                              (int64_t[]){c->updates, lanes});
    return call;
}

static void expect_reduction(const reduction_case *c, int line)
{
    op_call oracle = call_in(host_array, c, OP_INDEX_REDUCE, 1);
    OK(oracle_run(&oracle).status);
    expect_bytes(&oracle.view[DST], c->want, "the oracle, for " __FILE__, line);
    for (op_kind kind = OP_INDEX_REDUCE; kind <= OP_SCATTER_REDUCE; kind++) {
        for (int k = 0; k < LENGTH(lane_counts); k++) {
            op_call call = call_in(own_array, c, kind, lane_counts[k]);
            OK(op_invoke(ctx, &call));
            expect_bytes(&call.view[DST], in_lanes(c->want, c->dtype, 1, lane_counts[k]), __FILE__,
                         line);
        }
    }
}

/* The arguments after `want` are the old value, and then the updates. */
#define WITH_FLAGS(flags, reduction, dtype, type, want, ...)                                \
    expect_reduction(&(reduction_case){reduction, dtype, flags, (type[]){__VA_ARGS__},      \
                                       &(type){want}, LENGTH(((type[]){__VA_ARGS__})) - 1}, \
                     __LINE__)
#define GIVES(...) WITH_FLAGS(0, __VA_ARGS__)
#define SATURATES(...) WITH_FLAGS(NDM_SATURATE, __VA_ARGS__)

/* For the results that NDM_ANY_ORDER must not change. */
#define ALWAYS_GIVES(...) (GIVES(__VA_ARGS__), WITH_FLAGS(NDM_ANY_ORDER, __VA_ARGS__))

START_TEST(the_old_value_takes_part)
{
    ALWAYS_GIVES(NDM_SUM, NDM_F32, float, 12, 7, 2, 3);
    ALWAYS_GIVES(NDM_PROD, NDM_F64, double, -42, 7, -2, 3);
    ALWAYS_GIVES(NDM_MIN, NDM_F32, float, -7, -7, 2, -3);
    ALWAYS_GIVES(NDM_MAX, NDM_I16, int16_t, 7, 7, 2, -3);
    ALWAYS_GIVES(NDM_MAX, NDM_F64, double, -2, -7, -2, -3);
}
END_TEST

START_TEST(min_and_max_propagate_nan_as_the_positive_quiet_one)
{
    for (int32_t op = NDM_MIN; op <= NDM_MAX; op++) {
        ALWAYS_GIVES(op, NDM_F32, uint32_t, 0x7FC00000, 0xFF800001, 0x7F800000, 0xFF800000);
        ALWAYS_GIVES(op, NDM_F32, uint32_t, 0x7FC00000, 0, 0x7FC00123, 0x3F800000);
        ALWAYS_GIVES(op, NDM_F64, uint64_t, 0x7FF8000000000000, 0, 1, UINT64_MAX);
        ALWAYS_GIVES(op, NDM_F16, uint16_t, 0x7E00, 0x3C00, 0xFC01, 0x4000);
        ALWAYS_GIVES(op, NDM_BF16, uint16_t, 0x7FC0, 0x3F80, 0xFFFF, 0x4000);
        ALWAYS_GIVES(op, NDM_F8E4M3, uint8_t, 0x7F, 0x38, 0xFF, 0x40);
        ALWAYS_GIVES(op, NDM_F8E5M2, uint8_t, 0x7E, 0xFD, 0x3C);
    }
}
END_TEST

START_TEST(min_and_max_rank_zeros_and_subnormals)
{
    ALWAYS_GIVES(NDM_MIN, NDM_F32, float, -0.0F, 0, -0.0F, 0);
    ALWAYS_GIVES(NDM_MAX, NDM_F32, float, 0, -0.0F, 0, -0.0F);
    ALWAYS_GIVES(NDM_MIN, NDM_F64, double, -0.0, -0.0, 0);
    ALWAYS_GIVES(NDM_MAX, NDM_F64, double, 0, 0, -0.0);
    ALWAYS_GIVES(NDM_MIN, NDM_F16, uint16_t, 0x8000, 0, 0x8000, 0);
    ALWAYS_GIVES(NDM_MAX, NDM_BF16, uint16_t, 0, 0x8000, 0, 0x8000);
    ALWAYS_GIVES(NDM_MAX, NDM_F32, uint32_t, 2, 0, 2, 1);
    ALWAYS_GIVES(NDM_MIN, NDM_F32, uint32_t, 0x80000002, 0, 0x80000002, 0x80000001);
}
END_TEST

START_TEST(integers_wrap_and_compare_by_their_sign)
{
    ALWAYS_GIVES(NDM_SUM, NDM_I32, int32_t, INT32_MIN + 1, INT32_MAX, 1, 1);
    ALWAYS_GIVES(NDM_PROD, NDM_I8, int8_t, 88, 100, 2, 3);
    ALWAYS_GIVES(NDM_PROD, NDM_U16, uint16_t, 1, 65535, 65535);
    ALWAYS_GIVES(NDM_PROD, NDM_I64, int64_t, INT64_MIN, INT64_MIN, -1, 3);
    ALWAYS_GIVES(NDM_MIN, NDM_I8, int8_t, -128, 1, -128, 127);
    ALWAYS_GIVES(NDM_MIN, NDM_U32, uint32_t, 1, UINT32_MAX, 1, 0x80000000);
    ALWAYS_GIVES(NDM_MAX, NDM_U64, uint64_t, UINT64_MAX, 1, UINT64_MAX, UINT64_MAX - 1);
    ALWAYS_GIVES(NDM_MAX, NDM_I64, int64_t, INT64_MAX, -1, INT64_MAX - 1, INT64_MAX);
}
END_TEST

START_TEST(bool_reduces_to_zero_or_one)
{
    const int32_t ors[] = {NDM_SUM, NDM_MAX}, ands[] = {NDM_PROD, NDM_MIN};
    for (int k = 0; k < 2; k++) {
        ALWAYS_GIVES(ors[k], NDM_BOOL, uint8_t, 0, 0, 0, 0);
        ALWAYS_GIVES(ors[k], NDM_BOOL, uint8_t, 1, 0, 128, 128);
        ALWAYS_GIVES(ors[k], NDM_BOOL, uint8_t, 1, 254, 0);
        ALWAYS_GIVES(ands[k], NDM_BOOL, uint8_t, 1, 2, 4, 128);
        ALWAYS_GIVES(ands[k], NDM_BOOL, uint8_t, 0, 1, 0, 255);
    }
}
END_TEST

START_TEST(products_keep_order_and_subnormals_and_round_once)
{
    GIVES(NDM_PROD, NDM_F32, float, INFINITY, 0x1p100F, 0x1p100F, 0x1p-100F);
    GIVES(NDM_PROD, NDM_F32, float, 0x1p-148F, 0x1p-100F, 0x1p-49F, 2);
    GIVES(NDM_PROD, NDM_F32, float, -0.0F, 0, -3);
    GIVES(NDM_PROD, NDM_F32, uint32_t, 0x7FC00000, 0, 0xFF800000);
    /* 17 * 17 * 3 = 867 rounds to 868. With 289 rounded to 288 first, it would be 864. */
    GIVES(NDM_PROD, NDM_BF16, uint16_t, 0x4459, 0x4188, 0x4188, 0x4040);
    /* 1024 * 1024 / 1024 passes the largest f16 on the way. */
    GIVES(NDM_PROD, NDM_F16, uint16_t, 0x6400, 0x6400, 0x6400, 0x1400);
    GIVES(NDM_PROD, NDM_F8E4M3, uint8_t, 0x7F, 0xFE, 0x40);
}
END_TEST

START_TEST(a_float_reduction_saturates_only_its_store)
{
    SATURATES(NDM_PROD, NDM_F32, uint32_t, 0xFF7FFFFF, 0x7F000000, 0x7F000000, 0x80800000);
    SATURATES(NDM_PROD, NDM_F8E4M3, uint8_t, 0xFE, 0xFE, 0x40);
    SATURATES(NDM_MAX, NDM_F16, uint16_t, 0x7BFF, 0x7C00, 0x3C00);
    SATURATES(NDM_MIN, NDM_F64, uint64_t, 0xFFEFFFFFFFFFFFFF, 0, 0xFFF0000000000000);
    SATURATES(NDM_MAX, NDM_F32, uint32_t, 0x7FC00000, 0, 0xFFC00000);
}
END_TEST

START_TEST(an_integer_reduction_saturates_only_its_updates)
{
    const struct {
        int32_t reduction;
        int8_t wrapped, saturated;
    } cases[] = {{NDM_SUM, 47, -126}, {NDM_PROD, -124, 125}, {NDM_MIN, 3, 3}, {NDM_MAX, 44, 127}};
    ndm_view *src = own_array(&(int32_t){300}, NDM_I32, SHAPE(1));
    ndm_view *index = own_array(&(uint8_t){0}, NDM_U8, SHAPE(1));
    for (int k = 0; k < LENGTH(cases); k++) {
        for (int saturate = 0; saturate < 2; saturate++) {
            ndm_view *dst = own_array(&(int8_t){3}, NDM_I8, SHAPE(1));
            OK(ndm_index_reduce(ctx, dst, src, 0, index, cases[k].reduction,
                                &(ndm_options){.flags = saturate ? NDM_SATURATE : 0}));
            HOLDS(dst, saturate ? &cases[k].saturated : &cases[k].wrapped);
        }
    }
}
END_TEST

START_TEST(an_element_that_no_index_names_keeps_its_bits)
{
    const uint16_t before[] = {0xFE01, 0x4000, 0xFC00, 0x8000};
    const uint16_t results[] = {
        [NDM_SUM] = 0x4500, [NDM_PROD] = 0x4600, [NDM_MIN] = 0x4000, [NDM_MAX] = 0x4200};
    ndm_view *three = own_array(&(uint16_t){0x4200}, NDM_F16, SHAPE(1));
    ndm_view *index = own_array(&(uint8_t){1}, NDM_U8, SHAPE(1));
    for (int32_t op = NDM_SUM; op <= NDM_MAX; op++) {
        const uint16_t want[] = {before[0], results[op], before[2], before[3]};
        const uint32_t flags[] = {0, NDM_SATURATE, NDM_ANY_ORDER};
        for (int k = 0; k < LENGTH(flags); k++) {
            ndm_view *dst = own_array(before, NDM_F16, SHAPE(4));
            OK(ndm_scatter_reduce(ctx, dst, three, 0, index, op,
                                  &(ndm_options){.flags = flags[k]}));
            HOLDS(dst, want);
        }
    }
}
END_TEST

void reduction_tests(void)
{
    run_on_each_backend(the_old_value_takes_part);
    run_on_each_backend(min_and_max_propagate_nan_as_the_positive_quiet_one);
    run_on_each_backend(min_and_max_rank_zeros_and_subnormals);
    run_on_each_backend(integers_wrap_and_compare_by_their_sign);
    run_on_each_backend(bool_reduces_to_zero_or_one);
    run_on_each_backend(products_keep_order_and_subnormals_and_round_once);
    run_on_each_backend(a_float_reduction_saturates_only_its_store);
    run_on_each_backend(an_integer_reduction_saturates_only_its_updates);
    run_on_each_backend(an_element_that_no_index_names_keeps_its_bits);
}
