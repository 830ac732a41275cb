/* ndm_move: its operands, and their checks. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/ops/index.h"

#include <inttypes.h>

enum { MAX_OPERANDS = 7 + NDMI_MAX_TERMS };

typedef struct move {
    const ndm_move_parts *parts;
    ndmi_move_request request;
    /* Outputs come first. */
    int count, first_integer;
    const ndm_view *views[MAX_OPERANDS];
    const char *names[MAX_OPERANDS];
    ndmi_operand operands[MAX_OPERANDS];
} move;

#define INDEX_NAMES(side)                                                                   \
    {                                                                                       \
        side "[0]", side "[1]", side "[2]", side "[3]", side "[4]", side "[5]", side "[6]", \
            side "[7]", side                                                                \
    }

/* The last name of each side is for an index that is alone. */
static const char *const index_names[2][NDM_MAX_INDICES + 1] = {INDEX_NAMES("dst_index"),
                                                                INDEX_NAMES("src_index")};

static const ndm_view *const *indices_of(const ndm_move_parts *parts, int side)
{
    return side == NDMI_DST ? parts->dst_index : parts->src_index;
}

static const int32_t *axes_of(const ndm_move_parts *parts, int side)
{
    return side == NDMI_DST ? parts->dst_axes : parts->src_axes;
}

static const ndmi_operand *add_operand(move *m, const char *name, const ndm_view *view)
{
    m->views[m->count] = view;
    m->names[m->count] = name;
    return &m->operands[m->count++];
}

static const ndmi_operand *add_optional(move *m, const char *name, const ndm_view *view)
{
    return view ? add_operand(m, name, view) : NULL;
}

static void list_operands(move *m, const ndm_view *dst, const ndm_view *src)
{
    const ndm_move_parts *parts = m->parts;
    ndmi_move_request *request = &m->request;
    request->side[NDMI_DST].array = add_operand(m, "dst", dst);
    request->arg = add_optional(m, "arg", parts->arg);
    request->side[NDMI_SRC].array = add_operand(m, "src", src);
    request->weight = add_optional(m, "weight", parts->weight);
    m->first_integer = m->count;
    request->offsets = add_optional(m, "offsets", parts->offsets);
    request->order = add_optional(m, "order", parts->order);
    request->count = add_optional(m, "count", parts->count);
    for (int side = NDMI_DST; side <= NDMI_SRC; side++) {
        const ndm_view *const *index = indices_of(parts, side);
        for (int k = 0; k < NDM_MAX_INDICES && index[k]; k++, request->side[side].index_count++)
            request->side[side].index[k] =
                add_operand(m, index_names[side][index[1] ? k : NDM_MAX_INDICES], index[k]);
    }
}

static ndm_status check_index_list(const move *m, int side)
{
    for (int k = 0; k < NDM_MAX_INDICES; k++) {
        bool is_past_the_end = k >= m->request.side[side].index_count;
        int32_t axes = axes_of(m->parts, side)[k];
        if (is_past_the_end && indices_of(m->parts, side)[k])
            return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s follows an index that is NULL",
                             index_names[side][k]);
        if (axes < 0 || axes > (is_past_the_end ? 0 : NDM_MAX_RANK))
            return NDMI_FAIL(
                NDM_ERR_ARGUMENT, "%s cannot stand for %d axes",
                index_names[side][k || indices_of(m->parts, side)[1] ? k : NDM_MAX_INDICES], axes);
    }
    return NDM_OK;
}

static ndm_status check_arguments(ndmi_call *call)
{
    const move *m = call->detail;
    const ndm_move_parts *parts = m->parts;
    uint64_t reserved = (uint32_t)parts->reserved0;
    for (int k = 0; k < NDMI_LENGTH(parts->reserved); k++)
        reserved |= parts->reserved[k];
    if (reserved)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "parts has reserved fields that are not 0");
    if (parts->reduction)
        NDMI_TRY(ndmi_check_reduction(parts->reduction));
    NDMI_TRY(check_index_list(m, NDMI_DST));
    NDMI_TRY(check_index_list(m, NDMI_SRC));
    if (parts->offsets && parts->dst_index[0])
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "offsets stand in place of dst_index, so give only one of the two");
    if (parts->order && !parts->offsets)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "order needs offsets");
    if (parts->arg && parts->reduction != NDM_MIN && parts->reduction != NDM_MAX)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "arg needs a reduction that is a min or a max");
    return NDM_OK;
}

static ndm_status check_dtypes(ndmi_call *call)
{
    const move *m = call->detail;
    int32_t dtype = m->views[0]->dtype;
    for (int k = m->first_integer; k < m->count; k++)
        NDMI_TRY(ndmi_check_integer(m->names[k], m->views[k]->dtype));
    if (m->parts->arg)
        NDMI_TRY(ndmi_check_position_dtype("arg", m->parts->arg->dtype));
    if (m->parts->weight && (dtype < NDM_F8E4M3 || dtype > NDM_F64))
        return NDMI_FAIL(NDM_ERR_DTYPE, "dst has dtype %s, but a weight needs real floats",
                         ndm_dtype_name(dtype));
    return ndmi_check_reduced_dtype(m->parts->reduction, dtype);
}

static const char *shape_text(ndmi_shape_text *text, int rank, const int64_t *shape)
{
    *text = ndmi_format_shape(rank, shape);
    return text->text;
}

/* Fails with "NAME has shape S, but NEED T". */
static ndm_status refuse_shape(const ndmi_operand *operand, const char *need, int rank,
                               const int64_t *shape)
{
    ndmi_shape_text own, other;
    return NDMI_FAIL(NDM_ERR_SHAPE, "%s has shape %s, but %s %s", operand->name,
                     shape_text(&own, operand->rank, operand->shape), need,
                     shape_text(&other, rank, shape));
}

static ndm_status broadcast_into_entries(ndmi_move_request *request, const ndmi_operand *index)
{
    int added = (int)ndmi_max(index->rank - request->rank, 0);
    memmove(request->shape + added, request->shape, (size_t)request->rank * sizeof *request->shape);
    for (int k = 0; k < added; k++)
        request->shape[k] = index->shape[k];
    request->rank += added;
    int64_t *shape = request->shape + request->rank - index->rank;
    for (int k = 0; k < index->rank; k++) {
        if (shape[k] != 1 && index->shape[k] != 1 && shape[k] != index->shape[k])
            return refuse_shape(index, "must broadcast with the indices before it, of shape",
                                request->rank - added, request->shape + added);
        shape[k] = shape[k] == 1 ? index->shape[k] : shape[k];
    }
    return NDM_OK;
}

/* Gives each index its axes, and finds the shape E that all broadcast to. */
static ndm_status find_entries(move *m)
{
    ndmi_move_request *request = &m->request;
    request->rank = 0;
    for (int role = NDMI_DST; role <= NDMI_SRC; role++) {
        ndmi_move_side *side = &request->side[role];
        side->leading = 0;
        for (int k = 0; k < side->index_count; k++) {
            side->first_axis[k] = side->leading;
            side->leading += side->axes[k] = (int)ndmi_max(axes_of(m->parts, role)[k], 1);
            NDMI_TRY(broadcast_into_entries(request, side->index[k]));
        }
        if (side->leading > side->array->rank)
            return NDMI_FAIL(NDM_ERR_SHAPE, "%s has rank %d, but its indices stand for %d axes",
                             side->array->name, side->array->rank, side->leading);
    }
    return NDM_OK;
}

static bool is_vector(const ndmi_operand *operand, int64_t length)
{
    return operand->rank == 1 && operand->shape[0] == length;
}

static ndm_status check_offsets(ndmi_move_request *request)
{
    ndmi_move_side *dst = &request->side[NDMI_DST], *src = &request->side[NDMI_SRC];
    if (!src->index_count && src->array->rank > 0) {
        request->rank = src->leading = 1;
        request->shape[0] = src->array->shape[0];
    }
    if (!src->index_count && src->array->rank == 0)
        return NDMI_FAIL(NDM_ERR_SHAPE, "src has no axis, but with offsets its first counts the "
                                        "entries: broadcast it to a vector");
    if (request->rank != 1)
        return refuse_shape(src->index[0], "with offsets the entries must be a vector, and not",
                            request->rank, request->shape);
    dst->leading = 1;
    if (dst->array->rank == 0 || request->offsets->rank != 1 ||
        request->offsets->shape[0] - 1 != dst->array->shape[0])
        return refuse_shape(
            request->offsets,
            "must be a vector that is one longer than the first axis of dst, of shape",
            dst->array->rank, dst->array->shape);
    if (request->order && !is_vector(request->order, request->shape[0]))
        return refuse_shape(request->order, "must have the entries' shape", 1, request->shape);
    return NDM_OK;
}

static ndm_status check_bags(ndmi_move_request *request)
{
    const ndmi_operand *dst = request->side[NDMI_DST].array;
    request->side[NDMI_DST].leading = request->rank;
    for (int k = 0; k < request->rank; k++)
        if (k >= dst->rank ||
            (dst->shape[k] != request->shape[k] && (dst->shape[k] != 1 || !request->reduction)))
            return refuse_shape(dst,
                                request->reduction
                                    ? "with no index it must start with these extents, or with 1 "
                                      "where entries meet:"
                                    : "with no index it must start with the entries' shape",
                                request->rank, request->shape);
    return NDM_OK;
}

static ndm_status check_source(const ndmi_move_request *request, const ndmi_loop_shape *whole)
{
    const ndmi_move_side *side = &request->side[NDMI_SRC];
    if (side->leading == 0)
        return ndmi_check_broadcast(side->array,
                                    request->rank
                                        ? "the entries and their row"
                                        : "dst, as no index makes entries that could meet,",
                                    whole->rank, whole->shape);
    ndmi_operand row;
    row.name = "the row of src";
    row.rank = side->array->rank - side->leading;
    memcpy(row.shape, side->array->shape + side->leading, (size_t)row.rank * sizeof *row.shape);
    return ndmi_check_broadcast(&row, "the row of dst", whole->rank - request->rank,
                                whole->shape + request->rank);
}

static ndm_status check_weight(const ndmi_operand *weight, const ndmi_loop_shape *whole)
{
    bool fits = weight->rank == whole->rank;
    for (int k = 0; fits && k < whole->rank; k++)
        fits = weight->shape[k] == 1 || weight->shape[k] == whole->shape[k];
    if (fits || weight->count == 1)
        return NDM_OK;
    return refuse_shape(
        weight, "must be one element, or have an axis, of extent 1 if it repeats, for each of",
        whole->rank, whole->shape);
}

static ndm_status count_entries(ndmi_move_request *request, const ndmi_loop_shape *whole)
{
    int64_t bytes = NDMI_MAX_WIDTH;
    request->entries = 1;
    for (int k = 0; k < whole->rank; k++) {
        request->entries = ndmi_product(request->entries, k < request->rank ? whole->shape[k] : 1);
        bytes = ndmi_product(bytes, whole->shape[k]);
    }
    if (bytes == INT64_MAX || request->entries > INT64_MAX / NDMI_MAX_WIDTH)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "the move is too large: its entries and their row have the shape %s",
                         ndmi_format_shape(whole->rank, whole->shape).text);
    return NDM_OK;
}

static ndm_status check_shapes(ndmi_call *call)
{
    move *m = call->detail;
    ndmi_move_request *request = &m->request;
    const ndmi_operand *dst = request->side[NDMI_DST].array, *arg = request->arg;
    NDMI_TRY(find_entries(m));
    if (!request->side[NDMI_DST].index_count)
        NDMI_TRY(request->offsets ? check_offsets(request) : check_bags(request));

    ndmi_loop_shape whole = {request->rank};
    memcpy(whole.shape, request->shape, (size_t)request->rank * sizeof *whole.shape);
    for (int k = request->side[NDMI_DST].leading; k < dst->rank; k++)
        whole.shape[whole.rank++] = dst->shape[k];
    NDMI_TRY(count_entries(request, &whole));
    if (arg)
        NDMI_TRY(ndmi_check_position_range(arg, request->entries, call->options->index_base));
    NDMI_TRY(check_source(request, &whole));
    if (request->weight)
        NDMI_TRY(check_weight(request->weight, &whole));
    if (request->count && request->rank == 0)
        return NDMI_FAIL(
            NDM_ERR_SHAPE,
            "count limits the first axis of the entries, but no index or offsets give them one");
    if (request->count && request->count->count != 1)
        return NDMI_FAIL(NDM_ERR_SHAPE, "count has %" PRId64 " elements, but must have one",
                         request->count->count);
    if (arg && !ndmi_has_shape(arg, dst->rank, dst->shape))
        return refuse_shape(arg, "must have the shape of dst,", dst->rank, dst->shape);
    ndmi_offer_value(call, request->side[NDMI_SRC].array);
    ndmi_offer_value(call, request->weight);
    return NDM_OK;
}

static ndm_status run(ndmi_call *call)
{
    move *m = call->detail;
    m->request.options = *call->options;
    return ndmi_run_move(call, &m->request);
}

ndm_status ndm_move(ndm_context *ctx, const ndm_view *dst, const ndm_view *src,
                    const ndm_move_parts *parts, const ndm_options *opt)
{
    static const ndm_move_parts none;
    static const ndmi_operation operation = {.function = "ndm_move",
                                             .last_start = NDM_CLEAR,
                                             .check_arguments = check_arguments,
                                             .check_dtypes = check_dtypes,
                                             .check_shapes = check_shapes,
                                             .check_overlap = ndmi_check_outputs_apart,
                                             .run = run};
    move m; /* its operands are not zeroed: small calls would feel that */
    m.parts = parts ? parts : &none;
    m.request =
        (ndmi_move_request){.reduction = m.parts->reduction, .function = operation.function};
    m.count = 0;
    list_operands(&m, dst, src);
    ndmi_operand_list list = {m.count, m.parts->arg ? 2 : 1, m.views, m.names, m.operands};
    return ndmi_call_with_list(&operation, ctx, &list, opt, &m);
}
