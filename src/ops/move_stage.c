/* Brings a checked move's operands within its worker's reach, and runs it.
 *
 * The destination never moves, so that only the elements named are written. The host works if that
 * is pageable, and otherwise the device does. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/ops/index.h"
#include "src/runtime/dispatch.h"
#include "src/runtime/stage.h"

#include <stdlib.h>

/* An index may be staged and flattened, and one of the source for its gathering too. */
enum { MAX_COPIES = 6 * NDM_MAX_INDICES + 8, USUAL_COPIES = 4 };

/* A request whose operands are its own, so that temporaries can take their places. */
typedef struct staging {
    ndmi_call *call;
    ndmi_move_request request;
    int count;
    ndmi_operand copies[USUAL_COPIES], *more_copies; /* all would not fit on a small stack */
} staging;

/* Gives a place in the request a copy of its operand, which may then be changed. */
static ndm_status own(staging *s, const ndmi_operand **place, ndmi_operand **copy)
{
    if (s->count == USUAL_COPIES && !(s->more_copies = malloc(MAX_COPIES * sizeof **copy)))
        return NDMI_FAIL(NDM_ERR_MEMORY, "no host memory to stage the operands");
    *copy = s->count < USUAL_COPIES ? &s->copies[s->count] : &s->more_copies[s->count];
    s->count++;
    **copy = **place;
    *place = *copy;
    return NDM_OK;
}

static bool overlaps_an_output(const ndmi_call *call, const ndmi_operand *input)
{
    for (int k = 0; k < call->dst_count; k++)
        if (ndmi_may_overlap(input, &call->operands[k]))
            return true;
    return false;
}

/* Kernels read an index many times, so even a pinned one is brought over. */
static ndm_status stage(staging *s, const ndmi_operand **input, bool may_stay)
{
    if (!*input ||
        ((may_stay || !ndmi_is_remote(s->call, *input)) && !overlaps_an_output(s->call, *input)))
        return NDM_OK;
    ndmi_operand *copy = NULL;
    NDMI_TRY(own(s, input, &copy));
    return ndmi_set_aside(s->call, copy);
}

static ndm_status stage_value(staging *s, const ndmi_operand **input)
{
    const ndmi_operand *value = *input;
    if (!value || !ndmi_is_value(s->call, value) || !ndmi_is_remote(s->call, value))
        return NDM_OK;
    ndmi_operand *copy = NULL;
    NDMI_TRY(own(s, input, &copy));
    return ndmi_stage_value(s->call, copy);
}

static ndm_status stage_indices(staging *s, ndmi_move_side *side)
{
    for (int k = 0; k < side->index_count; k++)
        NDMI_TRY(stage(s, &side->index[k], false));
    return NDM_OK;
}

/* Makes an operand's layout dense and row-major, for a shape that it has been given. */
static void make_row_major(ndmi_operand *operand)
{
    operand->lowest = 0;
    operand->span = ndmi_width(operand->dtype);
    for (int k = operand->rank - 1; k >= 0; k--) {
        operand->strides[k] = operand->shape[k] > 1 ? operand->span : 0;
        operand->span = ndmi_product(operand->span, operand->shape[k]);
    }
    operand->count = operand->span / ndmi_width(operand->dtype);
}

/* Replaces each index by a dense one of the entries' shape, whose map needs no axis of the pool. */
static ndm_status flatten_indices(staging *s, ndmi_move_request *request)
{
    for (ndmi_move_side *side = request->side; side <= request->side + NDMI_SRC; side++) {
        for (int k = 0; k < side->index_count; k++) {
            ndmi_operand index = *side->index[k], dense = index;
            dense.rank = request->rank;
            memcpy(dense.shape, request->shape, sizeof dense.shape);
            make_row_major(&dense);
            ndmi_operand *flat = NULL;
            NDMI_TRY(own(s, &side->index[k], &flat));
            NDMI_TRY(ndmi_make_temporary(s->call, flat, &dense, dense.dtype));
            NDMI_TRY(ndmi_move(s->call, flat, &index));
        }
    }
    return NDM_OK;
}

typedef bool planner(ndmi_index_plan *, ndmi_fusion *, const ndmi_move_request *);

static ndm_status plan_and_dispatch(staging *s, ndmi_move_request *request, planner *make_plan)
{
    ndmi_index_plan plan;
    ndmi_fusion fusion;
    if (!make_plan(&plan, &fusion, request)) {
        if (request->entries > 0)
            NDMI_TRY(flatten_indices(s, request));
        if (!make_plan(&plan, &fusion, request))
            return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                             "the operands' layouts have over %d axes that do not merge",
                             NDMI_MAP_AXES);
    }
    return ndmi_dispatch_index(s->call->worker, &plan);
}

/* Lays out a temporary with the source's row for each entry. */
static void lay_out_gathered(ndmi_operand *rows, const ndmi_move_request *request)
{
    const ndmi_move_side *side = &request->side[NDMI_SRC];
    *rows = *side->array;
    rows->rank = 1;
    rows->shape[0] = request->entries;
    for (int k = side->leading; k < side->array->rank; k++)
        rows->shape[rows->rank++] = side->array->strides[k] ? side->array->shape[k] : 1;
    make_row_major(rows);
}

/* Whoever can reach the source gathers the rows named, and those go to the worker. */
static ndm_status gather_source(staging *s, const ndmi_operand *rows)
{
    ndmi_call *call = s->call;
    ndmi_queue *worker = call->worker;
    ndmi_move_request gather = s->request;
    gather.side[NDMI_DST].index_count = 0;
    gather.gathered = rows;
    ndmi_operand *gathered = NULL;
    NDMI_TRY(own(s, &gather.gathered, &gathered));
    ndmi_place place = gather.side[NDMI_SRC].array->place;
    if (place == NDMI_PAGEABLE || place == NDMI_DEVICE)
        call->worker = place == NDMI_DEVICE ? call->ctx->own : call->ctx->host;
    ndm_status status = stage_indices(s, &gather.side[NDMI_SRC]);
    if (status == NDM_OK)
        status = stage(s, &gather.count, false);
    if (status == NDM_OK)
        status = ndmi_make_temporary(call, gathered, rows, rows->dtype);
    if (status == NDM_OK)
        status = plan_and_dispatch(s, &gather, ndmi_plan_gathering);
    call->worker = worker;
    s->request.gathered = gathered;
    return status == NDM_OK && ndmi_is_remote(call, gathered) ? ndmi_set_aside(call, gathered)
                                                              : status;
}

/* A device reads pinned rows where they lie, unless it would fetch most of them several times. Of a
 * source that has to move, the rows named do if they are fewer bytes than all of it. */
static ndm_status stage_source(staging *s)
{
    ndmi_move_request *request = &s->request;
    const ndmi_operand *src = request->side[NDMI_SRC].array;
    bool is_remote = ndmi_is_remote(s->call, src);
    if (src->count == 0 || request->entries == 0 ||
        (!is_remote && !overlaps_an_output(s->call, src)))
        return NDM_OK;
    ndmi_operand rows, whole;
    bool names_few = false;
    if (request->side[NDMI_SRC].index_count) {
        lay_out_gathered(&rows, request);
        ndmi_lay_out_temporary(&whole, src, src->dtype);
        names_few = rows.span <= whole.span;
    }
    bool may_stay = ndmi_is_reachable(src) && (names_few || !request->side[NDMI_SRC].index_count);
    if (names_few && (!may_stay || overlaps_an_output(s->call, src)))
        return gather_source(s, &rows);
    return stage(s, &request->side[NDMI_SRC].array, may_stay);
}

/* Whether a move is one of the operations that a plain plan describes, whose kernels are more
 * finely tuned. */
static bool is_plain(const ndmi_call *call, const ndmi_move_request *request)
{
    const ndmi_move_side *dst = &request->side[NDMI_DST], *src = &request->side[NDMI_SRC];
    bool has_one_index =
        dst->index_count + src->index_count == 1 && dst->axes[0] + src->axes[0] == 1;
    bool gathers_whole_rows = !request->reduction &&
                              dst->array->rank - dst->leading == src->array->rank - 1 &&
                              dst->array->count / ndmi_max(request->entries, 1) ==
                                  src->array->count / ndmi_max(src->array->shape[0], 1);
    return has_one_index && (dst->index_count || gathers_whole_rows) &&
           dst->leading == (dst->index_count ? 1 : request->rank) && !request->offsets &&
           !request->weight && !request->count && !request->arg && !request->gathered &&
           request->reduction != NDM_MEAN && !request->options.start && request->entries > 0 &&
           src->array->count > 0 && dst->array->count > 0 && !ndmi_is_remote(call, dst->array) &&
           !ndmi_is_remote(call, src->array);
}

static ndm_status run_plain(ndmi_call *call, const ndmi_move_request *request)
{
    const ndmi_move_side *dst = &request->side[NDMI_DST], *src = &request->side[NDMI_SRC];
    ndmi_index_request plain = {.action = src->index_count     ? NDMI_READ
                                          : request->reduction ? NDMI_REDUCE
                                                               : NDMI_ASSIGN,
                                .reduction = request->reduction,
                                .dst = dst->array,
                                .src = src->array,
                                .index = src->index_count ? src->index[0] : dst->index[0]};
    ndmi_index_plan plan;
    ndmi_plan_request(&plan, call, &plain);
    return ndmi_dispatch_index(call->worker, &plan);
}

static ndm_status stage_and_run(staging *s)
{
    ndmi_call *call = s->call;
    ndmi_move_request *request = &s->request;
    const ndmi_operand *dst = request->side[NDMI_DST].array;
    if (dst->place == NDMI_PAGEABLE)
        call->worker = call->ctx->host;
    if (dst->count > 0) {
        NDMI_TRY(stage_value(s, &request->side[NDMI_SRC].array));
        NDMI_TRY(stage_value(s, &request->weight));
        NDMI_TRY(stage_source(s));
        NDMI_TRY(stage(s, &request->weight, false));
    }
    NDMI_TRY(stage_indices(s, &request->side[NDMI_DST]));
    NDMI_TRY(stage_indices(s, &request->side[NDMI_SRC]));
    NDMI_TRY(stage(s, &request->offsets, false));
    NDMI_TRY(stage(s, &request->order, false));
    NDMI_TRY(stage(s, &request->count, false));
    if (is_plain(call, request))
        return run_plain(call, request);
    const ndmi_operand *arg = request->arg;
    ndmi_operand *staged_arg = NULL;
    if (arg) {
        NDMI_TRY(own(s, &request->arg, &staged_arg));
        NDMI_TRY(ndmi_stage_output(call, staged_arg, arg, true));
    }
    NDMI_TRY(plan_and_dispatch(s, request, ndmi_plan_move));
    return arg ? ndmi_return_output(call, arg, staged_arg) : NDM_OK;
}

ndm_status ndmi_run_move(ndmi_call *call, const ndmi_move_request *given)
{
    staging s; /* its operands are not zeroed: small calls would feel that */
    s.call = call;
    s.request = *given;
    s.count = 0;
    s.more_copies = NULL;
    ndm_status status = stage_and_run(&s);
    free(s.more_copies);
    return status;
}
