#include "src/plan/fused.h"

#include "src/core/arith.h"

/* The map of one role over a layout's axes from `first` on. If the pool is full, axis_count goes
 * past its end, and the map means nothing. */
static ndmi_map add_map(ndmi_fusion *fusion, const ndmi_layout *layout, int role, int first)
{
    ndmi_layout own;
    own.rank = 0;
    for (int k = first; k < layout->rank; k++)
        ndmi_layout_push(&own, (ndmi_axis){layout->axis[k].extent, {layout->axis[k].stride[role]}});
    ndmi_layout_merge(&own);
    ndmi_map map = {own.axis[own.rank - 1].stride[0], fusion->axis_count, own.rank - 1};
    fusion->axis_count += map.count;
    for (int k = 0; k < map.count && fusion->axis_count <= NDMI_MAP_AXES; k++)
        fusion->axis[map.first + k] = (ndmi_map_axis){own.axis[k].extent, own.axis[k].stride[0],
                                                      ndmi_magic_of(own.axis[k].extent)};
    return map;
}

/* The map of a row-major shape, whose axis k has strides[k + shift], or 0 if that is before the
 * start. */
static ndmi_map map_shape(ndmi_fusion *fusion, int rank, const int64_t *shape,
                          const int64_t *strides, int shift)
{
    ndmi_layout layout;
    layout.rank = 0;
    for (int k = rank - 1; k >= 0; k--) {
        if (shape[k] == 0)
            return (ndmi_map){0};
        ndmi_layout_push(&layout, (ndmi_axis){shape[k], {k + shift < 0 ? 0 : strides[k + shift]}});
    }
    return add_map(fusion, &layout, 0, 0);
}

static ndmi_map map_rows(ndmi_fusion *fusion, const ndmi_operand *array, int leading)
{
    return array->count ? map_shape(fusion, leading, array->shape, array->strides, 0)
                        : (ndmi_map){0};
}

static int64_t product_of(const int64_t *shape, int first, int end)
{
    int64_t product = 1;
    for (int k = first; k < end; k++)
        product = ndmi_product(product, shape[k]);
    return product;
}

static ndmi_vector vector_of(const ndmi_operand *operand)
{
    if (!operand)
        return (ndmi_vector){0};
    return (ndmi_vector){operand->data, operand->rank ? operand->strides[0] : 0, operand->dtype};
}

static void add_terms(ndmi_fusion *fusion, const ndmi_move_request *request,
                      const ndmi_move_side *side)
{
    const ndmi_operand *array = side->array;
    for (int k = 0; k < side->index_count; k++) {
        const ndmi_operand *index = side->index[k];
        int end = side->first_axis[k] + side->axes[k];
        ndmi_term *term = &fusion->term[fusion->term_count++];
        *term = (ndmi_term){
            .data = index->data,
            .extent = product_of(array->shape, side->first_axis[k], end),
            .multiplier = array->count ? product_of(array->shape, end, side->leading) : 0,
            .dtype = index->dtype,
            .axis = side->axes[k] > 1 ? NDMI_NO_AXIS : side->first_axis[k] + request->named_axis,
            .name = index->name};
        if (request->entries > 0)
            term->offset = map_shape(fusion, request->rank, request->shape, index->strides,
                                     index->rank - request->rank);
        fusion->can_fail |=
            request->entries > 0 &&
            ndmi_index_can_fail(&(ndmi_index_rule){term->extent, .mode = fusion->mode});
    }
}

/* Where dst has E's axes, its rows in order take the entries with their coordinates there. So
 * places go fastest along the axes on which dst has extent 1. */
static void map_bags(ndmi_fusion *fusion, const ndmi_move_request *request)
{
    const int64_t *dst_shape = request->side[NDMI_DST].array->shape;
    ndmi_layout places;
    places.rank = 0;
    for (int meet = 1; meet >= 0; meet--)
        for (int k = request->rank - 1; k >= 0; k--)
            if ((dst_shape[k] == 1) == meet)
                ndmi_layout_push(&places,
                                 (ndmi_axis){request->shape[k],
                                             {product_of(request->shape, k + 1, request->rank)}});
    fusion->entry_of_place = add_map(fusion, &places, 0, 0);
    fusion->bag = request->entries / fusion->rows;
}

/* The part of a key that comes from the leading axes with no index. */
static void map_keys(ndmi_fusion *fusion, const ndmi_move_request *request)
{
    const ndmi_move_side *dst = &request->side[NDMI_DST];
    int64_t steps[NDM_MAX_RANK];
    for (int k = 0; k < dst->leading; k++)
        steps[k] = product_of(dst->array->shape, k + 1, dst->leading);
    for (int k = 0; k < dst->index_count; k++)
        memset(steps + dst->first_axis[k], 0, (size_t)dst->axes[k] * sizeof *steps);
    fusion->key =
        map_shape(fusion, request->rank, request->shape, steps, dst->leading - request->rank);
}

static void map_entries(ndmi_fusion *fusion, const ndmi_move_request *request, int row_rank)
{
    const ndmi_move_side *side = &request->side[NDMI_SRC];
    const ndmi_operand *src = side->array, *weight = request->weight;
    if (fusion->grouping == NDMI_BY_BAGS)
        map_bags(fusion, request);
    else if (fusion->grouping == NDMI_BY_KEYS)
        map_keys(fusion, request);
    if (request->gathered)
        fusion->src.stride = request->gathered->strides[0];
    else if (side->index_count)
        fusion->src_row = map_rows(fusion, src, side->leading);
    else if (request->offsets)
        fusion->src.stride = src->strides[0];
    else
        fusion->src = map_shape(fusion, request->rank, request->shape, src->strides,
                                src->rank - row_rank - request->rank);
    if (weight && weight->count > 1)
        fusion->weights = map_shape(fusion, request->rank, request->shape, weight->strides, 0);
}

/* The stride of the axis that is `back` from an operand's last, unless that is one of its first
 * `leading`. */
static int64_t row_stride(const ndmi_operand *operand, int leading, int back)
{
    return operand && operand->rank - back >= leading ? operand->strides[operand->rank - back] : 0;
}

static void lay_out_row(ndmi_index_plan *plan, ndmi_fusion *fusion,
                        const ndmi_move_request *request, int row_rank)
{
    const ndmi_operand *dst = request->side[NDMI_DST].array;
    const ndmi_operand *src = request->gathered ? request->gathered : request->side[NDMI_SRC].array;
    int src_leading = request->gathered ? 1 : request->side[NDMI_SRC].leading;
    for (int back = 1; back <= row_rank && dst->count > 0; back++)
        ndmi_layout_push(
            &plan->loop,
            (ndmi_axis){dst->shape[dst->rank - back],
                        {row_stride(dst, 0, back), row_stride(src, src_leading, back),
                         row_stride(request->weight, 0, back), row_stride(request->arg, 0, back)}});
    ndmi_layout_sort(&plan->loop, NDMI_DST);
    ndmi_layout_merge(&plan->loop);
    for (int role = 0; role < NDMI_ROLES; role++)
        fusion->line[role] = add_map(fusion, &plan->loop, role, 1);
}

static void start_fusion(ndmi_fusion *fusion, const ndmi_move_request *request)
{
    const ndmi_move_side *dst = &request->side[NDMI_DST];
    memset(fusion, 0, offsetof(ndmi_fusion, term));
    fusion->grouping = dst->index_count   ? NDMI_BY_KEYS
                       : request->offsets ? NDMI_BY_OFFSETS
                                          : NDMI_BY_BAGS;
    fusion->start = request->options.start;
    fusion->mode = request->options.index_mode;
    fusion->base = request->options.index_base;
    fusion->can_fail = request->offsets != NULL;
    fusion->zeroes_skipped = fusion->grouping == NDMI_BY_BAGS && !request->reduction;
    fusion->reads = !dst->index_count &&
                    (fusion->start == NDM_CLEAR || (fusion->zeroes_skipped && !request->count));
    fusion->entries = request->entries;
    fusion->position.stride = 1;
    fusion->rows = product_of(dst->array->shape, 0, dst->leading);
    fusion->first_extent = request->rank ? request->shape[0] : 1;
    fusion->per_first = request->entries / ndmi_max(fusion->first_extent, 1);
    fusion->offsets = vector_of(request->offsets);
    fusion->order = vector_of(request->order);
    fusion->count = vector_of(request->count);
    fusion->weight = request->weight ? request->weight->data : NULL;
    fusion->weight_dtype = request->weight ? request->weight->dtype : 0;
    fusion->arg = request->arg ? request->arg->data : NULL;
    fusion->arg_dtype = request->arg ? request->arg->dtype : 0;
    fusion->function = request->function;
    fusion->offsets_name = "offsets";
    fusion->order_name = "order";
    fusion->entries_name = "entries";
    memcpy((void *)fusion->table_name, (const char *[]){"dst", "src", "rows that it can name"},
           sizeof fusion->table_name);
}

bool ndmi_plan_move(ndmi_index_plan *plan, ndmi_fusion *fusion, const ndmi_move_request *request)
{
    const ndmi_move_side *side = request->side;
    const ndmi_operand *dst = side[NDMI_DST].array,
                       *src = request->gathered ? request->gathered : side[NDMI_SRC].array;
    int row_rank = dst->rank - side[NDMI_DST].leading;
    ndmi_start_index_plan(plan);
    plan->dst = dst->count ? dst->data : NULL;
    plan->src = src->data;
    plan->cast = (ndmi_cast){src->dtype, dst->dtype, request->options.flags & NDM_SATURATE};
    plan->fusion = fusion;
    plan->reduction = request->reduction;
    plan->deferred = request->options.flags & NDM_ASYNC;

    start_fusion(fusion, request);
    add_terms(fusion, request, &side[NDMI_DST]);
    fusion->dst_terms = fusion->term_count;
    add_terms(fusion, request, &side[NDMI_SRC]);
    if (request->entries > 0 && dst->count > 0)
        map_entries(fusion, request, row_rank);
    if (request->positions)
        fusion->position = map_shape(fusion, request->rank, request->shape, request->positions, 0);
    fusion->dst_row = map_rows(fusion, dst, side[NDMI_DST].leading);
    if (request->arg)
        fusion->arg_row = map_rows(fusion, request->arg, side[NDMI_DST].leading);
    lay_out_row(plan, fusion, request, row_rank);
    return fusion->axis_count <= NDMI_MAP_AXES;
}

bool ndmi_plan_gathering(ndmi_index_plan *plan, ndmi_fusion *fusion,
                         const ndmi_move_request *request)
{
    /* It is planned as a move into a vector of rows, each of which takes one entry. */
    ndmi_move_request gather = *request;
    gather.side[NDMI_DST] = (ndmi_move_side){request->gathered, .leading = 1};
    gather.offsets = gather.order = gather.weight = gather.arg = gather.gathered = NULL;
    gather.reduction = gather.options.start = 0;
    const ndmi_move_side *src = &request->side[NDMI_SRC];
    ndmi_start_index_plan(plan);
    plan->dst = request->gathered->data;
    plan->src = src->array->data;
    plan->cast = (ndmi_cast){src->array->dtype, src->array->dtype, false};
    plan->fusion = fusion;
    start_fusion(fusion, &gather);
    add_terms(fusion, &gather, src);
    fusion->can_fail = false;
    fusion->bag = fusion->entry_of_place.stride = 1;
    fusion->dst_row.stride = request->gathered->strides[0];
    fusion->src_row = map_rows(fusion, src->array, src->leading);
    lay_out_row(plan, fusion, &gather, request->gathered->rank - 1);
    return fusion->axis_count <= NDMI_MAP_AXES;
}

void ndmi_plan_group(ndmi_index_plan *plan, ndmi_fusion *fusion, const ndmi_operand *order,
                     const ndmi_operand *offsets, const ndmi_operand *index,
                     const ndm_options *options)
{
    ndmi_operand rows = {.rank = 1, .shape = {offsets->count - 1}, .count = offsets->count - 1};
    ndmi_move_request request = {.side = {{&rows, 1, 1, {index}, .axes = {1}}},
                                 .rank = index->rank,
                                 .entries = index->count,
                                 .options = *options,
                                 .function = "ndm_group"};
    memcpy(request.shape, index->shape, (size_t)index->rank * sizeof *index->shape);
    ndmi_start_index_plan(plan);
    ndmi_layout_merge(&plan->loop);
    plan->cast = (ndmi_cast){index->dtype, order->dtype, false};
    plan->fusion = fusion;
    plan->deferred = options->flags & NDM_ASYNC;
    start_fusion(fusion, &request);
    add_terms(fusion, &request, request.side);
    fusion->dst_terms = 1;
    fusion->term->axis = NDMI_NO_AXIS;
    fusion->only_groups = true;
    fusion->offsets = vector_of(offsets);
    fusion->order = vector_of(order);
}

void ndmi_plan_nonzero(ndmi_nonzero_plan *plan, const ndmi_operand *positions,
                       const ndmi_operand *count, const ndmi_operand *mask, int32_t base)
{
    plan->positions = vector_of(positions);
    plan->count = vector_of(count);
    plan->room = positions->count;
    plan->base = base;
    plan->mask = mask->data;
    plan->width = ndmi_width(mask->dtype);
    /* A float is false with either sign of zero. */
    int part_bits = 8 * ndmi_width(ndmi_part(mask->dtype));
    uint64_t sign = (uint64_t)ndmi_is_float(mask->dtype) << (part_bits - 1);
    plan->true_bits = ~(mask->dtype == NDM_C64 ? sign | sign << 32 : sign);
    plan->layout.rank = 0;
    for (int k = mask->rank - 1; k >= 0 && mask->count > 0; k--)
        ndmi_layout_push(&plan->layout, (ndmi_axis){mask->shape[k], {0, mask->strides[k]}});
    ndmi_layout_merge(&plan->layout);
    if (mask->count == 0)
        plan->layout.axis[0].extent = 0;
}
