/* Named recipes of scaled casts, and the tiled layout of their scales. */
#include "tests/unit/suite.h"
#include "tools/verify/oracle/box.h"

#include <string.h>

static void expect_dense(const ndm_view *view, int32_t dtype, const int64_t *shape)
{
    ck_assert(!view->data && view->memory == NDM_HOST && view->dtype == dtype && view->rank == 3);
    ck_assert_mem_eq(view->shape, shape, 3 * sizeof *shape);
    for (int64_t axis = 2, stride = 1; axis >= 0; stride *= shape[axis--])
        ck_assert(shape[axis] == 1 || view->strides[axis] == stride);
}

START_TEST(each_recipe_has_its_parameters)
{
    static const struct {
        const char *name;
        int32_t codes, scales;
        int64_t block[3], grid[3];
        int32_t rule, apply;
    } recipes[] = {
        {"fp8_per_tensor", NDM_F8E4M3, NDM_F32, {-1, -1, -1}, {1, 1, 1}},
        {"fp8_per_token", NDM_F8E4M3, NDM_F32, {1, 1, -1}, {2, 130, 1}},
        {"fp8_1x128", NDM_F8E4M3, NDM_F32, {1, 1, 128}, {2, 130, 3}},
        {"fp8_128x128", NDM_F8E4M3, NDM_F32, {1, 128, 128}, {2, 2, 3}},
        {"int8_per_token", NDM_I8, NDM_F32, {1, 1, -1}, {2, 130, 1}},
        {"mxfp8", NDM_F8E4M3, NDM_F8E8M0, {1, 1, 32}, {2, 130, 9}, NDM_SCALE_FLOOR},
        {"mxfp4", NDM_F4E2M1X2, NDM_F8E8M0, {1, 1, 32}, {2, 130, 9}, NDM_SCALE_FLOOR},
        {"nvfp4",
         NDM_F4E2M1X2,
         NDM_F8E4M3,
         {1, 1, 16},
         {2, 130, 17},
         NDM_SCALE_DIVIDE,
         NDM_APPLY_RECIPROCAL},
    };
    for (int k = 0; k < LENGTH(recipes); k++) {
        ndm_scaling scaling;
        ndm_view codes, scales;
        memset(&scaling, 0xFF, sizeof scaling);
        ck_assert_pstr_eq(ndm_recipe_name(k), recipes[k].name);
        OK(ndm_recipe(&scaling, &codes, &scales, recipes[k].name, SHAPE(2, 130, 260)));
        ck_assert_mem_eq(scaling.block, recipes[k].block, sizeof recipes[k].block);
        ck_assert(scaling.rule == recipes[k].rule && scaling.apply == recipes[k].apply);
        ck_assert(!scaling.zero && !scaling.tensor_scale && scaling.least == 0);
        expect_dense(&codes, recipes[k].codes,
                     (int64_t[]){2, 130, recipes[k].codes == NDM_F4E2M1X2 ? 130 : 260});
        expect_dense(&scales, recipes[k].scales, recipes[k].grid);
    }
    ck_assert(!ndm_recipe_name(LENGTH(recipes)) && !ndm_recipe_name(-1));
}
END_TEST

/* In every recipe, a block of sixes comes back within the rounding of bf16. */
START_TEST(each_recipe_fits_quantize_and_dequantize)
{
    ndm_view *sixes = own_array(NULL, NDM_BF16, SHAPE(130, 260));
    uint16_t *want = scratch(sizeof(uint16_t[130][260]));
    for (int k = 0; k < 130 * 260; k++)
        want[k] = 0x40C0;
    OK(ndm_copy(ctx, sixes, host_array(want, NDM_BF16, 2, sixes->shape), NULL));
    for (int k = 0; ndm_recipe_name(k); k++) {
        ndm_scaling scaling;
        ndm_view codes, scales, *back = own_array(NULL, NDM_BF16, 2, sixes->shape);
        OK(ndm_recipe(&scaling, &codes, &scales, ndm_recipe_name(k), 2, sixes->shape));
        codes = *own_array(NULL, codes.dtype, codes.rank, codes.shape);
        scales = *own_array(NULL, scales.dtype, scales.rank, scales.shape);
        OK(ndm_quantize(ctx, &codes, &scales, sixes, &scaling, NULL));
        OK(ndm_dequantize(ctx, back, &codes, &scales, &scaling, NULL));
        HOLDS(back, want);
    }
}
END_TEST

START_TEST(a_recipe_refuses_what_it_cannot_describe)
{
    ndm_scaling scaling = {{7}};
    ndm_view codes = {0}, scales = {0};
    FAILS(ndm_recipe(&scaling, &codes, &scales, "fp6", SHAPE(4)), NDM_ERR_ARGUMENT,
          "\"fp6\", only fp8_per_tensor");
    FAILS(ndm_recipe(&scaling, &codes, &scales, NULL, SHAPE(4)), NDM_ERR_ARGUMENT, "name is NULL");
    FAILS(ndm_recipe(&scaling, NULL, &scales, "mxfp8", SHAPE(4)), NDM_ERR_ARGUMENT, "NULL");
    FAILS(ndm_recipe(&scaling, &codes, &scales, "mxfp4", SHAPE(4, 33)), NDM_ERR_SHAPE,
          "even extent");
    FAILS(ndm_recipe(&scaling, &codes, &scales, "fp8_128x128", SHAPE(4)), NDM_ERR_SHAPE,
          "rank of 2");
    FAILS(ndm_recipe(&scaling, &codes, &scales, "nvfp4", 0, NULL), NDM_ERR_SHAPE, "rank of 1");
    FAILS(ndm_recipe(&scaling, &codes, &scales, "mxfp8", SHAPE(-1)), NDM_ERR_SHAPE, "negative");
    ck_assert(scaling.block[0] == 7 && codes.dtype == 0 && scales.dtype == 0);
}
END_TEST

static int64_t tiled_place(int64_t r, int64_t c, int64_t columns)
{
    return (r / 128 * ((columns + 3) / 4) + c / 4) * 512 + r % 32 * 16 + r % 128 / 32 * 4 + c % 4;
}

START_TEST(tiled_scales_lie_where_blackwell_wants_them)
{
    static const int64_t sizes[][2] = {{1, 1}, {128, 4}, {129, 5}, {300, 14}};
    for (int k = 0; k < LENGTH(sizes); k++) {
        int64_t rows = sizes[k][0], columns = sizes[k][1], down = (rows + 127) / 128,
                across = (columns + 3) / 4;
        ndm_view tiles = {0}, *buffer = own_array(NULL, NDM_F8E8M0, SHAPE(down * across * 512));
        OK(ndm_view_tiled_scales(&tiles, buffer, rows, columns));
        ck_assert(tiles.rank == 5 && tiles.data == buffer->data && tiles.dtype == NDM_F8E8M0);
        const int64_t shape[] = {down, 4, 32, across, 4};
        ck_assert(memcmp(tiles.shape, shape, sizeof shape) == 0);
        for (int64_t r = 0; r < rows; r++) {
            for (int64_t c = 0; c < columns; c++) {
                int64_t at[] = {r / 128, r % 128 / 32, r % 32, c / 4, c % 4};
                ck_assert_int_eq(offset_at(&tiles, at, 5), tiled_place(r, c, columns));
            }
        }
        FAILS(ndm_view_tiled_scales(&tiles, buffer, rows + 128, columns), NDM_ERR_SHAPE,
              "whole tiles");
        FAILS(ndm_view_tiled_scales(&tiles, buffer, rows, -1), NDM_ERR_SHAPE, "negative");
        FAILS(ndm_view_tiled_scales(NULL, buffer, rows, columns), NDM_ERR_ARGUMENT, "NULL");
    }
}
END_TEST

START_TEST(quantize_writes_tiled_scales_in_place)
{
    enum { ROWS = 256, COLUMNS = 8, BLOCK = 32, SCALE_COUNT = ROWS * COLUMNS };
    uint16_t *values = scratch(sizeof(uint16_t[SCALE_COUNT][BLOCK]));
    uint8_t want[SCALE_COUNT];
    for (int64_t k = 0; k < SCALE_COUNT; k++) {
        int exponent = (int)(20 + k % 211);
        values[k * BLOCK + k % BLOCK] = (uint16_t)(exponent << 7);
        want[tiled_place(k / COLUMNS, k % COLUMNS, COLUMNS)] = (uint8_t)(exponent - 8);
    }
    const int64_t shape[] = {ROWS / 128, 4, 32, COLUMNS / 4, INT64_C(4) * BLOCK};
    ndm_view tiles, *buffer = own_array(NULL, NDM_F8E8M0, SHAPE(SCALE_COUNT));
    OK(ndm_view_tiled_scales(&tiles, buffer, ROWS, COLUMNS));
    OK(ndm_quantize(ctx, own_array(NULL, NDM_F8E4M3, 5, shape), &tiles,
                    own_array(values, NDM_BF16, 5, shape),
                    &(ndm_scaling){{1, 1, 1, 1, BLOCK}, .rule = NDM_SCALE_FLOOR}, NULL));
    HOLDS(buffer, want);
}
END_TEST

void recipe_tests(void)
{
    run_once(each_recipe_has_its_parameters);
    run_on_each_backend(each_recipe_fits_quantize_and_dequantize);
    run_once(a_recipe_refuses_what_it_cannot_describe);
    run_on_cpu(tiled_scales_lie_where_blackwell_wants_them);
    run_on_each_backend(quantize_writes_tiled_scales_in_place);
}
