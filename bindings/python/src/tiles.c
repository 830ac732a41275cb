/* tile_scales: a matrix goes box by box into the rank-5 view of its tiles. */
#include "binding.h"

enum { TILE_RANK = 5, ROW_AXES = 3, MAX_BOXES = 6 };

/* A run of rows or columns, as a box on their axes of the tiled view. */
typedef struct run {
    int64_t first; /* in the matrix */
    int64_t start[ROW_AXES], shape[ROW_AXES];
} run;

/* Gives false for a box with no elements. */
static bool cut_box(ndm_view *box, const ndm_view *tiles, const run *rows, const run *columns)
{
    int64_t offset = 0;
    *box = *tiles;
    for (int k = 0; k < TILE_RANK; k++) {
        const run *along = k < ROW_AXES ? rows : columns;
        if ((box->shape[k] = along->shape[k % ROW_AXES]) == 0)
            return false;
        offset += along->start[k % ROW_AXES] * tiles->strides[k];
    }
    box->data = (char *)box->data + offset * (int64_t)ndm_dtype_size(box->dtype);
    return true;
}

/* The elements of the matrix that go into a box, in its shape. */
static void cut_source(ndm_view *part, const ndm_view *matrix, const ndm_view *box, int64_t row,
                       int64_t column)
{
    static const int64_t steps[TILE_RANK] = {128, 32, 1, 4, 1};
    int64_t offset = row * matrix->strides[0] + column * matrix->strides[1];
    *part = *matrix;
    part->data = (char *)part->data + offset * (int64_t)ndm_dtype_size(part->dtype);
    part->rank = TILE_RANK;
    for (int k = 0; k < TILE_RANK; k++) {
        part->shape[k] = box->shape[k];
        part->strides[k] = box->shape[k] > 1 ? steps[k] * matrix->strides[k >= ROW_AXES] : 0;
    }
}

/* Whole tiles, then whole groups of 32 rows, then the rest. One batch reads all before it writes.
 */
static ndm_status copy_matrix(ndm_context *ctx, const ndm_view *tiles, const ndm_view *matrix,
                              const ndm_options *options)
{
    int64_t r = matrix->shape[0], c = matrix->shape[1];
    const run rows[] = {{0, {0}, {r / 128, 4, 32}},
                        {r - r % 128, {r / 128}, {1, r % 128 / 32, 32}},
                        {r - r % 32, {r / 128, r % 128 / 32}, {1, 1, r % 32}}};
    const run columns[] = {{0, {0}, {c / 4, 4}}, {c - c % 4, {c / 4}, {1, c % 4}}};
    ndm_view dsts[MAX_BOXES], srcs[MAX_BOXES];
    size_t count = 0;
    for (int k = 0; k < MAX_BOXES; k++) {
        if (!cut_box(&dsts[count], tiles, &rows[k / 2], &columns[k % 2]))
            continue;
        cut_source(&srcs[count], matrix, &dsts[count], rows[k / 2].first, columns[k % 2].first);
        count++;
    }
    return count == 1 ? ndm_copy(ctx, dsts, srcs, options)
                      : ndm_copy_batch(ctx, count, dsts, srcs, options);
}

static ndm_status clear_padding(ndm_context *ctx, const ndm_view *tiles, int64_t r, int64_t c,
                                const ndm_options *options)
{
    int64_t groups = (r % 128 + 31) / 32, zero_bits[2] = {0};
    const run all_rows = {0, {0}, {tiles->shape[0], 4, 32}};
    const run all_columns = {0, {0}, {tiles->shape[3], 4}};
    const run boxes[][2] = {
        {all_rows, {0, {c / 4, c % 4}, {1, -c & 3}}},
        {{0, {r / 128, r % 128 / 32, r % 32}, {1, 1, -r & 31}}, all_columns},
        {{0, {r / 128, groups}, {1, -groups & 3, 32}}, all_columns},
    };
    ndm_view zero, box;
    ndm_status status = ndm_view_wrap(&zero, zero_bits, tiles->dtype, 0, NULL, NDM_ROW_MAJOR);
    for (size_t k = 0; k < sizeof boxes / sizeof *boxes && status == NDM_OK; k++)
        if (cut_box(&box, tiles, &boxes[k][0], &boxes[k][1]))
            status = ndm_fill(ctx, &box, &zero, options);
    return status;
}

static ndm_status run_tiling(ndm_context *ctx, call *c)
{
    const ndm_view *matrix = &c->views[1];
    int64_t rows = matrix->shape[0], columns = matrix->shape[1];
    ndm_view tiles;
    ndm_status status = ndm_view_tiled_scales(&tiles, &c->views[0], rows, columns);
    if (status == NDM_OK)
        status = copy_matrix(ctx, &tiles, matrix, &c->options);
    return status == NDM_OK ? clear_padding(ctx, &tiles, rows, columns, &c->options) : status;
}

static bool check_matrix(const ndm_view *scales)
{
    return scales->rank == 2 ||
           PyErr_Format(PyExc_ValueError, "scales has %d axes, but must be a matrix", scales->rank);
}

/* A cast would change the scales that the codes were made with. */
static bool check_dtypes(const ndm_view *dst, const ndm_view *scales)
{
    return dst->dtype == scales->dtype ||
           PyErr_Format(PyExc_TypeError,
                        "dst has dtype %s and scales has %s: view dst as the scales' dtype, or use "
                        "ndmove.Bits",
                        ndm_dtype_name(dst->dtype), ndm_dtype_name(scales->dtype));
}

PyObject *call_tile_scales(arguments args)
{
    static const signature expected = {2, 2, {P_DST, P_SCALES, COMMON_PARAMETERS}};
    DECLARE_CALL(c);
    if (!begin_call(&c, args, &expected))
        return NULL;
    add_operand(&c, c.given[P_DST], DESTINATION, "dst", -1);
    add_operand(&c, c.given[P_SCALES], SOURCE, "scales", -1);
    return end_call(&c, locate_operands(&c) && take_operands(&c) && check_matrix(&c.views[1]) &&
                            check_dtypes(&c.views[0], &c.views[1]) && run_call(&c, run_tiling));
}
