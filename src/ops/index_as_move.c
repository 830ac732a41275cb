/* A mean, or a reduction without the old values, restated as a move. A move indexes leading axes,
 * so the operands get new views. */
#include "src/ops/index.h"

static void append_axis(ndmi_operand *operand, int64_t extent, int64_t stride)
{
    operand->shape[operand->rank] = extent;
    operand->strides[operand->rank++] = extent > 1 ? stride : 0;
}

/* dst's axes are the indexed one and then the others, and src's are the index's and then those
 * others. Axes of extent 1 are left out, which keeps the ranks within 64. */
static void restate_rows(ndmi_operand *dst, ndmi_operand *src, ndmi_operand *index,
                         const ndmi_index_request *request)
{
    const ndmi_operand *table = request->dst, *given = request->index;
    int rank = table->rank - 1 + given->rank, axis = request->axis;
    dst->rank = src->rank = index->rank = 0;
    append_axis(dst, table->shape[axis], table->strides[axis]);
    for (int k = 0; k < given->rank; k++) {
        if (given->shape[k] == 1)
            continue;
        append_axis(index, given->shape[k], given->strides[k]);
        append_axis(src, given->shape[k], ndmi_broadcast_stride(request->src, rank, axis + k));
    }
    for (int k = 0; k < table->rank; k++) {
        if (k == axis || table->shape[k] == 1)
            continue;
        append_axis(dst, table->shape[k], table->strides[k]);
        append_axis(src, table->shape[k],
                    ndmi_broadcast_stride(request->src, rank, k < axis ? k : k - 1 + given->rank));
    }
}

/* The axes along which the index is expanded become the row. Along the others, an entry's
 * coordinates are its element's. `positions` gets the entries' steps in the index as it was given.
 */
static void restate_elements(ndmi_move_request *move, ndmi_operand *dst, ndmi_operand *src,
                             ndmi_operand *index, int64_t *positions,
                             const ndmi_index_request *request)
{
    const ndmi_operand *table = request->dst, *given = request->index;
    int64_t step = given->count;
    dst->rank = src->rank = index->rank = 0;
    index->count = 1;
    for (int in_row = 0; in_row <= 1; in_row++) {
        for (int k = 0; k < given->rank; k++) {
            int64_t extent = given->shape[k];
            step /= in_row ? 1 : extent;
            if (in_row != (k != request->axis && extent > 1 && given->strides[k] == 0))
                continue;
            if (k == request->axis)
                move->side[NDMI_DST].first_axis[0] = dst->rank;
            append_axis(dst, in_row ? extent : table->shape[k], table->strides[k]);
            append_axis(src, extent, ndmi_broadcast_stride(request->src, given->rank, k));
            if (in_row)
                continue;
            positions[index->rank] = step;
            append_axis(index, extent, given->strides[k]);
            index->count *= extent;
        }
    }
    move->side[NDMI_DST].leading = index->rank;
    move->positions = positions;
}

ndm_status ndmi_reduce_as_move(ndmi_call *call, const ndmi_index_request *request)
{
    ndmi_operand dst = *request->dst, src = *request->src, index = *request->index;
    int64_t positions[NDM_MAX_RANK];
    ndmi_move_request move = {.side = {{&dst, 1, 1, {&index}, .axes = {1}}, {&src}},
                              .reduction = request->reduction,
                              .options = *call->options,
                              .function = call->operation->function};
    if (request->per_element)
        restate_elements(&move, &dst, &src, &index, positions, request);
    else
        restate_rows(&dst, &src, &index, request);
    move.named_axis = request->axis - move.side[NDMI_DST].first_axis[0];
    move.entries = index.count;
    move.rank = index.rank;
    memcpy(move.shape, index.shape, (size_t)index.rank * sizeof *index.shape);
    return ndmi_run_move(call, &move);
}
