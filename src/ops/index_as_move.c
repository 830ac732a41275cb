/* A mean, or a reduction without the old values, restated as a move. A move indexes leading axes,
 * so the operands get new views. Those leave out axes of extent 1, which keeps their ranks
 * within 64. */
#include "src/ops/index.h"

static void append_axis(ndmi_operand *operand, int64_t extent, int64_t stride)
{
    operand->shape[operand->rank] = extent;
    operand->strides[operand->rank++] = extent > 1 ? stride : 0;
}

/* dst's axes are the indexed one and then the others, and src's are the index's and then those
 * others. */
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

ndm_status ndmi_reduce_as_move(ndmi_call *call, const ndmi_index_request *request)
{
    ndmi_operand dst = *request->dst, src = *request->src, index = *request->index;
    ndmi_move_request move = {.side = {{&dst, 1, 1, {&index}, .axes = {1}}, {&src}},
                              .entries = index.count,
                              .reduction = request->reduction,
                              .options = *call->options,
                              .function = call->operation->function};
    if (request->per_element) {
        /* Each element is a row, and its coordinates off the axis are its entry's. */
        move.side[NDMI_DST].leading = dst.rank;
        move.side[NDMI_DST].first_axis[0] = request->axis;
    } else {
        restate_rows(&dst, &src, &index, request);
        move.named_axis = request->axis;
    }
    move.rank = index.rank;
    memcpy(move.shape, index.shape, (size_t)index.rank * sizeof *index.shape);
    return ndmi_run_move(call, &move);
}
