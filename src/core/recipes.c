/* Named recipes of scaled casts, and the tiled layout of their scales. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/operand.h"
#include "src/core/view.h"

#include <stdio.h>

enum { WHOLE = NDM_WHOLE_AXIS };

static const struct recipe {
    const char *name;
    int32_t codes, scales;
    int64_t block[3]; /* on the last axis, on the one before, and on all others */
    int32_t rule, apply;
} recipes[] = {
    {"fp8_per_tensor", NDM_F8E4M3, NDM_F32, {WHOLE, WHOLE, WHOLE}},
    {"fp8_per_token", NDM_F8E4M3, NDM_F32, {WHOLE, 1, 1}},
    {"fp8_1x128", NDM_F8E4M3, NDM_F32, {128, 1, 1}},
    {"fp8_128x128", NDM_F8E4M3, NDM_F32, {128, 128, 1}},
    {"int8_per_token", NDM_I8, NDM_F32, {WHOLE, 1, 1}},
    {"mxfp8", NDM_F8E4M3, NDM_F8E8M0, {32, 1, 1}, NDM_SCALE_FLOOR},
    {"mxfp4", NDM_F4E2M1X2, NDM_F8E8M0, {32, 1, 1}, NDM_SCALE_FLOOR},
    {"nvfp4", NDM_F4E2M1X2, NDM_F8E4M3, {16, 1, 1}, NDM_SCALE_DIVIDE, NDM_APPLY_RECIPROCAL},
};

const char *ndm_recipe_name(int32_t number)
{
    return number >= 0 && number < NDMI_LENGTH(recipes) ? recipes[number].name : NULL;
}

static ndm_status find_recipe(const char *name, const struct recipe **found)
{
    char known[256] = "";
    for (*found = recipes; *found < recipes + NDMI_LENGTH(recipes); ++*found)
        if (strcmp(name, (*found)->name) == 0)
            return NDM_OK;
    for (int k = 0, at = 0; k < NDMI_LENGTH(recipes); k++)
        at +=
            snprintf(known + at, sizeof known - (size_t)at, "%s%s", k ? ", " : "", recipes[k].name);
    return NDMI_FAIL(NDM_ERR_ARGUMENT, "there is no recipe \"%.64s\", only %s", name, known);
}

static ndm_status follow_recipe(ndm_scaling *scaling, ndm_view *codes, ndm_view *scales,
                                const char *name, int32_t rank, const int64_t *shape)
{
    const struct recipe *recipe = NULL;
    int64_t bytes = 0, grid[NDM_MAX_RANK];
    ndm_view made[2];
    if (!scaling || !codes || !scales || !name)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", name ? "an output" : "name");
    NDMI_TRY(find_recipe(name, &recipe));
    NDMI_TRY(ndmi_dense_view(&made[0], recipe->codes, rank, shape, NDM_ROW_MAJOR, &bytes));
    int least_rank = (recipe->block[2] == 1) + (recipe->block[1] > 1);
    if (rank < least_rank)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "the values have shape %s, but %s needs a rank of %d or more",
                         ndmi_format_shape(rank, shape).text, name, least_rank);
    if (recipe->codes == NDM_F4E2M1X2) {
        if (shape[rank - 1] % 2)
            return NDMI_FAIL(NDM_ERR_SHAPE,
                             "the values have shape %s, but %s needs a last axis of even extent",
                             ndmi_format_shape(rank, shape).text, name);
        memcpy(grid, shape, (size_t)rank * sizeof *shape);
        grid[rank - 1] /= 2;
        NDMI_TRY(ndmi_dense_view(&made[0], recipe->codes, rank, grid, NDM_ROW_MAJOR, &bytes));
    }
    ndm_scaling chosen = {.rule = recipe->rule, .apply = recipe->apply};
    for (int k = 0; k < rank; k++) {
        chosen.block[k] = recipe->block[ndmi_min(rank - 1 - k, 2)];
        grid[k] = chosen.block[k] == WHOLE ? 1 : ndmi_ceil_div(shape[k], chosen.block[k]);
    }
    NDMI_TRY(ndmi_dense_view(&made[1], recipe->scales, rank, grid, NDM_ROW_MAJOR, &bytes));
    *scaling = chosen;
    *codes = made[0];
    *scales = made[1];
    return NDM_OK;
}

ndm_status ndm_recipe(ndm_scaling *scaling, ndm_view *codes, ndm_view *scales, const char *name,
                      int32_t rank, const int64_t *shape)
{
    return ndmi_blame(__func__, follow_recipe(scaling, codes, scales, name, rank, shape));
}

static ndm_status view_tiles(ndm_view *out, const ndm_view *buffer, int64_t rows, int64_t columns)
{
    ndmi_operand checked;
    ndm_view tiles;
    NDMI_TRY(ndmi_check_view("buffer", buffer, &checked));
    if (rows < 0 || columns < 0)
        return NDMI_FAIL(NDM_ERR_SHAPE, "the matrix has a negative extent");
    const int64_t shape[] = {ndmi_ceil_div(rows, 128), ndmi_ceil_div(columns, 4), 32, 4, 4};
    int64_t count = ndmi_product(ndmi_product(shape[0], shape[1]), 512);
    if (checked.count != count)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "buffer has %" PRId64 " elements, but %" PRId64 " x %" PRId64
                         " scales in whole tiles are %" PRId64,
                         checked.count, rows, columns, count);
    NDMI_TRY(ndm_view_reshape(&tiles, buffer, NDMI_LENGTH(shape), shape));
    return ndm_view_permute(out, &tiles, (const int32_t[]){0, 3, 2, 1, 4});
}

ndm_status ndm_view_tiled_scales(ndm_view *out, const ndm_view *buffer, int64_t rows,
                                 int64_t columns)
{
    return ndmi_blame(__func__, view_tiles(out, buffer, rows, columns));
}
