/* Every indexed operation becomes one loop, whose axes are told apart by who moves along them: the
 * table, the index, or both. */
#include "src/plan/index.h"

#include "src/core/arith.h"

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

/* The loop in row-major order. */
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

void ndmi_plan_check_loop(ndmi_index_plan *plan, const ndmi_operand *index)
{
    int64_t position_stride = 1;
    for (int k = index->rank - 1; k >= 0; k--) {
        ndmi_layout_push(&plan->loop,
                         (ndmi_axis){index->shape[k], {0, 0, index->strides[k], position_stride}});
        position_stride *= index->shape[k];
    }
}

/* How far a step along an axis goes in memory, in all operands together. */
static uint64_t step_cost(const ndmi_axis *axis, int64_t table_stride)
{
    int64_t dst = axis->stride[NDMI_DST] ? axis->stride[NDMI_DST] : table_stride;
    return (uint64_t)ndmi_abs(dst) + (uint64_t)ndmi_abs(axis->stride[NDMI_SRC]) +
           (uint64_t)ndmi_abs(axis->stride[NDMI_INDEX]);
}

/* Puts the axes with the shortest steps first. Those along which updates can meet keep their order
 * among themselves, since it is the order of the updates. */
static void follow_memory(ndmi_layout *loop, int64_t table_stride)
{
    for (int k = 1; k < loop->rank; k++) {
        ndmi_axis axis = loop->axis[k];
        int place = k;
        for (; place > 0; place--) {
            const ndmi_axis *faster = &loop->axis[place - 1];
            if (step_cost(faster, table_stride) <= step_cost(&axis, table_stride) ||
                (faster->stride[NDMI_DST] == 0 && axis.stride[NDMI_DST] == 0))
                break;
            loop->axis[place] = *faster;
        }
        loop->axis[place] = axis;
    }
}

/* Along an axis where neither the index nor the table moves, an assignment keeps the last update.
 */
static void skip_to_last_updates(ndmi_index_plan *plan)
{
    for (ndmi_axis *axis = plan->loop.axis; axis < plan->loop.axis + plan->loop.rank; axis++) {
        if (axis->stride[NDMI_DST] == 0 && axis->stride[NDMI_INDEX] == 0) {
            plan->src += (axis->extent - 1) * axis->stride[NDMI_SRC];
            axis->extent = 1;
        }
    }
    ndmi_layout_merge(&plan->loop);
}

void ndmi_settle_index_loop(ndmi_index_plan *plan)
{
    if (ndmi_scatters(plan))
        follow_memory(&plan->loop, plan->index[NDMI_DST].stride);
    else
        ndmi_layout_sort(&plan->loop, NDMI_DST);
    ndmi_layout_merge(&plan->loop);
}

void ndmi_plan_index_loop(ndmi_index_plan *plan, const ndmi_index_request *request)
{
    build_loop(&plan->loop, request);
    if (request->action == NDMI_ASSIGN)
        skip_to_last_updates(plan);
    ndmi_settle_index_loop(plan);
}

void ndmi_index_axes(ndmi_layout *axes, const ndmi_layout *loop)
{
    axes->rank = 0;
    for (const ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++)
        if (axis->stride[NDMI_INDEX] != 0)
            ndmi_layout_push(
                axes, (ndmi_axis){axis->extent,
                                  {0, 0, axis->stride[NDMI_INDEX], axis->stride[NDMI_POSITION]}});
    ndmi_layout_sort(axes, NDMI_INDEX);
    ndmi_layout_merge(axes);
}

void ndmi_split_rows(ndmi_layout *entries, ndmi_layout *row, const ndmi_layout *loop)
{
    entries->rank = row->rank = 0;
    for (const ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++)
        ndmi_layout_push(ndmi_is_row_axis(axis) ? row : entries, *axis);
    ndmi_layout_sort(row, NDMI_DST);
    ndmi_layout_merge(row);
    ndmi_layout_merge(entries);
}

ndmi_numbering ndmi_number_rows(ndmi_layout *entries, const ndmi_index_plan *plan, int side)
{
    int64_t stride = plan->index[side].stride, unit = ndmi_abs(stride);
    int64_t reach = (plan->index[side].rule.extent - 1) * stride;
    int64_t origin = ndmi_min(reach, 0), span = ndmi_abs(reach);
    for (const ndmi_axis *axis = entries->axis; axis < entries->axis + entries->rank; axis++) {
        reach = (axis->extent - 1) * axis->stride[side];
        origin += ndmi_min(reach, 0);
        span += ndmi_abs(reach);
        unit = (int64_t)ndmi_gcd((uint64_t)ndmi_abs(axis->stride[side]), (uint64_t)unit);
    }
    unit = ndmi_max(unit, 1);
    for (int k = 0; k < entries->rank; k++)
        entries->axis[k].stride[side] /= unit;
    return (ndmi_numbering){origin, unit, span / unit + 1, -origin / unit, stride / unit};
}
