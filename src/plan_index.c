/* All six indexing operations become one loop nest, whose axes are told apart by who moves along
 * them: the table, the index, or both. */
#include "src/plan.h"

void ndmi_index_loop_shape(ndmi_loop_shape *loop, const ndmi_index_request *request)
{
    const ndmi_operand *table = ndmi_table_of(request), *index = request->index;
    loop->rank = 0;
    for (int k = 0; !request->per_element && k < request->axis; k++)
        loop->shape[loop->rank++] = table->shape[k];
    for (int k = 0; k < index->rank; k++)
        loop->shape[loop->rank++] = index->shape[k];
    for (int k = request->axis + 1; !request->per_element && k < table->rank; k++)
        loop->shape[loop->rank++] = table->shape[k];
}

/* The table's stride on axis k of the loop; 0 where the index stands in for the table's axis. */
static int64_t table_stride(const ndmi_index_request *request, int k)
{
    const ndmi_operand *table = ndmi_table_of(request);
    int indexed_axes = request->per_element ? 1 : request->index->rank;
    if (k < request->axis)
        return table->strides[k];
    return k < request->axis + indexed_axes ? 0 : table->strides[k - indexed_axes + 1];
}

/* The loop nest in row-major order. */
static void build_loop(ndmi_layout *layout, const ndmi_index_request *request)
{
    const ndmi_operand *index = request->index;
    bool reads = request->action == NDMI_READ;
    const ndmi_operand *values = reads ? request->dst : request->src;
    ndmi_loop_shape loop;
    ndmi_index_loop_shape(&loop, request);

    int64_t position_stride = 1;
    layout->rank = 0;
    for (int k = loop.rank - 1; k >= 0; k--) {
        ndmi_axis axis = {.extent = loop.shape[k]};
        axis.stride[reads ? NDMI_SRC : NDMI_DST] = table_stride(request, k);
        axis.stride[reads ? NDMI_DST : NDMI_SRC] = ndmi_broadcast_stride(values, loop.rank, k);
        int own = request->per_element ? k : k - request->axis;
        if (own >= 0 && own < index->rank) {
            axis.stride[NDMI_INDEX] = index->strides[own];
            /* Of the positions that repeat one value, only the first is ever reported. */
            axis.stride[NDMI_POSITION] = index->strides[own] ? position_stride : 0;
            position_stride *= axis.extent;
        }
        ndmi_layout_push(layout, axis);
    }
}

void ndmi_plan_check(ndmi_read_plan *plan, const ndmi_operand *index)
{
    int64_t position_stride = 1;
    plan->io.dst = NULL;
    plan->table_stride = 0;
    plan->layout.rank = 0;
    for (int k = index->rank - 1; k >= 0; k--) {
        if (index->strides[k])
            ndmi_layout_push(
                &plan->layout,
                (ndmi_axis){index->shape[k], {0, 0, index->strides[k], position_stride}});
        position_stride *= index->shape[k];
    }
    ndmi_layout_merge(&plan->layout);
}

void ndmi_plan_read(ndmi_read_plan *plan, const ndmi_index_request *request)
{
    plan->table_stride = request->src->strides[request->axis];
    build_loop(&plan->layout, request);
    ndmi_layout_sort(&plan->layout, NDMI_DST);
    ndmi_layout_merge(&plan->layout);
}

void ndmi_plan_write(ndmi_write_plan *plan, const ndmi_index_request *request)
{
    const ndmi_layout *loop = &plan->loop;
    build_loop(&plan->loop, request);
    plan->table_stride = request->dst->strides[request->axis];
    plan->add = request->action == NDMI_ADD;
    plan->updates.rank = plan->targets.rank = plan->row.rank = 0;

    /* Updates can meet only along axes on which the destination stands still. */
    for (int k = 0; k < loop->rank; k++)
        if (loop->axis[k].stride[NDMI_DST] == 0)
            ndmi_layout_push(&plan->updates, loop->axis[k]);
    plan->lane_length = ndmi_layout_count(&plan->updates);

    ndmi_layout_push(&plan->targets, (ndmi_axis){plan->io.rule.extent, {plan->table_stride}});
    for (int k = 0; k < loop->rank; k++) {
        ndmi_axis axis = loop->axis[k];
        if (axis.stride[NDMI_DST] == 0)
            continue;
        if (axis.stride[NDMI_INDEX] == 0) {
            ndmi_layout_push(&plan->row, axis);
            continue;
        }
        ndmi_layout_push(&plan->targets, (ndmi_axis){axis.extent, {axis.stride[NDMI_DST]}});
        axis.stride[NDMI_DST] = 0;
        ndmi_layout_push(&plan->updates, axis);
    }
    ndmi_layout_sort(&plan->row, NDMI_DST);
    ndmi_layout_merge(&plan->row);
    ndmi_layout_merge(&plan->updates);
    ndmi_layout_merge(&plan->targets);
}
