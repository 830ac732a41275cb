#include "tools/verify/effort.h"

#include "tools/verify/oracle/box.h"

typedef enum place { PAGEABLE, PINNED, DEVICE } place;

/* To the CPU backend, all memory is its own. An empty operand is within anyone's reach. */
static place place_of(const test_case *c, int operand, bool on_gpu)
{
    const case_buffer *buffer = &c->buffer[c->buffer_of[operand]];
    if (on_gpu && (op_omits(&c->call, operand) || count_of(op_operand(&c->call, operand)) == 0))
        return PINNED;
    return !on_gpu || !buffer->on_host ? DEVICE : buffer->pinned ? PINNED : PAGEABLE;
}

static bool has_operand_in(const test_case *c, place wanted, bool on_gpu)
{
    for (int k = 0; k < op_operand_count(&c->call); k++)
        if (place_of(c, k, on_gpu) == wanted)
            return true;
    return false;
}

static effort effort_of_copy(const ndm_view *dst, place to, const ndm_view *src, place from)
{
    if (count_of(dst) == 0 || dst->data == src->data) /* perhaps onto itself */
        return NO_EFFORT;
    if (to != DEVICE && from != DEVICE && (to == PAGEABLE || from == PAGEABLE))
        return NO_EFFORT;
    /* The host may cast, unless more bytes would then cross. */
    int growth = bytes_of(dst->dtype) - bytes_of(src->dtype);
    bool host_casts = (from == PAGEABLE && growth <= 0) || (to == PAGEABLE && growth >= 0);
    return dst->dtype == src->dtype || host_casts ? A_TRANSFER : A_KERNEL;
}

static effort effort_of_copies(const test_case *c, const op_call *call, bool on_gpu)
{
    effort most = NO_EFFORT;
    for (int k = 0, pairs = op_output_count(call); k < pairs; k++) {
        effort one = effort_of_copy(op_operand(call, k), place_of(c, k, on_gpu),
                                    op_operand(call, pairs + k), place_of(c, pairs + k, on_gpu));
        most = one > most ? one : most;
    }
    return most;
}

/* With a pageable operand, the host reads the starts and makes a plain copy of it. So it does where
 * there are none: at rank 0, or if both are NULL. */
static effort effort_of_window(const test_case *c, const op_call *call, bool on_gpu)
{
    op_call copy;
    if (!oracle_place_window(call, &copy, &(oracle_verdict){NDM_OK}))
        return NO_EFFORT;
    effort plain = effort_of_copies(c, &copy, on_gpu);
    bool is_plain = has_operand_in(c, PAGEABLE, on_gpu) || call->view[DST].rank == 0 ||
                    (call->at_origin[DST] && call->at_origin[SRC]);
    return plain == NO_EFFORT || is_plain ? plain : A_KERNEL;
}

/* The host does a move into pageable memory. */
static effort effort_of_move(const test_case *c, const op_call *call, bool on_gpu)
{
    const ndm_view *index =
        call->kind == OP_MOVE ? move_view(call, MOVE_DST_INDEX) : &call->view[INDEX];
    bool is_idle = count_of(op_operand(call, DST)) == 0 || (index && count_of(index) == 0);
    return is_idle || place_of(c, DST, on_gpu) == PAGEABLE ? NO_EFFORT : A_KERNEL;
}

/* The host works on a pageable table, unless bringing it over, and back, would move less. */
static effort effort_of_indexing(const test_case *c, const op_call *call, bool on_gpu)
{
    int64_t dst = count_of(&call->view[DST]), src = count_of(&call->view[SRC]);
    if (dst == 0 || count_of(&call->view[INDEX]) == 0)
        return NO_EFFORT;
    bool stays = op_reads_table(call->kind)
                     ? place_of(c, SRC, on_gpu) == PAGEABLE && dst <= src
                     : place_of(c, DST, on_gpu) == PAGEABLE && src / 2 <= dst;
    return stays ? A_TRANSFER : A_KERNEL;
}

/* The work is done beside the wider array, unless the call must not wait. */
static effort effort_of_scaled_cast(const test_case *c, const op_call *call, bool on_gpu)
{
    int wider = call->kind == OP_TENSOR_SCALE ? SRC : SCALED_SRC;
    if (count_of(&call->view[op_computes_scales(call) ? SCALES : DST]) == 0)
        return NO_EFFORT;
    if (call->kind == OP_DEQUANTIZE &&
        bytes_of(call->view[DST].dtype) >= bytes_of(call->view[wider].dtype))
        wider = DST;
    bool must_not_wait = (call->options.flags & NDM_ASYNC) && !has_operand_in(c, PAGEABLE, on_gpu);
    return must_not_wait || place_of(c, wider, on_gpu) == DEVICE ? A_KERNEL : A_TRANSFER;
}

effort least_effort(const test_case *c, bool on_gpu)
{
    op_call call = case_call(
        c, (void *[]){c->buffer[DST].bytes, c->buffer[SRC].bytes, c->buffer[INDEX].bytes});
    if (!has_operand_in(c, DEVICE, on_gpu))
        return NO_EFFORT;
    if (op_lists_positions(call.kind))
        return A_KERNEL;
    if (op_is_scaled(call.kind))
        return effort_of_scaled_cast(c, &call, on_gpu);
    if (call.kind == OP_INDEX_DOT)
        return call.view[DST].shape[0] > 0 ? A_KERNEL : NO_EFFORT;
    if (call.kind == OP_MOVE || call.reduction == NDM_MEAN || call.options.start)
        return effort_of_move(c, &call, on_gpu);
    if (op_has_index(call.kind))
        return effort_of_indexing(c, &call, on_gpu);
    if (call.kind == OP_COPY_WINDOW)
        return effort_of_window(c, &call, on_gpu);
    return effort_of_copies(c, &call, on_gpu);
}
