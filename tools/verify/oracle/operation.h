/* One call of any operation, as data. */
#ifndef CONFORMANCE_OPERATION_H
#define CONFORMANCE_OPERATION_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

typedef enum op_kind {
    OP_COPY,
    OP_FILL,
    OP_COPY_WINDOW,
    OP_COPY_BATCH,
    OP_MOVE,
    OP_GROUP,
    OP_NONZERO,
    OP_INDEX_DOT,
    OP_QUANTIZE,
    OP_DEQUANTIZE,
    OP_TENSOR_SCALE,
    OP_INDEX_SELECT,
    OP_GATHER,
    OP_INDEX_COPY,
    OP_SCATTER,
    OP_INDEX_ADD,
    OP_SCATTER_ADD,
    OP_INDEX_REDUCE,
    OP_SCATTER_REDUCE,
    OP_KINDS
} op_kind;

enum { DST, SRC, INDEX, OPERANDS };
enum { DST_START = INDEX, SRC_START, WINDOW_OPERANDS }; /* in place of an index */

enum { POSITIONS, TOTALS, INPUT }; /* order, offsets and index; or positions, count and mask */

enum { DOT_A = SRC, DOT_B, DOT_A_INDEX, DOT_B_INDEX, DOT_OPERANDS };

/* Of ndm_quantize and ndm_dequantize. ndm_tensor_scale has just DST and SRC. */
enum { SCALES = DST + 1, SCALED_SRC, ZERO, TENSOR_SCALE, SCALED_OPERANDS };

enum { MOST_VIEWS = 5 }; /* of a call that is neither a batch nor a move */

/* A move's operands, in the order in which those that it has are numbered. */
typedef enum move_part {
    MOVE_DST,
    MOVE_ARG,
    MOVE_SRC,
    MOVE_WEIGHT,
    MOVE_OFFSETS,
    MOVE_ORDER,
    MOVE_COUNT,
    MOVE_DST_INDEX,
    MOVE_SRC_INDEX = MOVE_DST_INDEX + NDM_MAX_INDICES,
    MOVE_PARTS = MOVE_SRC_INDEX + NDM_MAX_INDICES
} move_part;

typedef struct op_call {
    op_kind kind;
    int32_t axis;
    int32_t reduction; /* for the operations that take one */
    ndm_options options;
    ndm_view view[MOST_VIEWS];

    int64_t extent[NDM_MAX_RANK]; /* a window's */
    bool at_origin[2];            /* whether the start of DST, or of SRC, is passed as NULL */

    int pairs;       /* a batch's */
    ndm_view *boxes; /* its destinations, and then its sources; or a move's operands. Borrowed */

    uint32_t parts;           /* a move's: a bit for each that it has */
    int32_t axes[MOVE_PARTS]; /* that each of its indices stands for */

    ndm_scaling scaling;             /* a scaled cast's, with its two pointers left NULL */
    bool has_zero, has_tensor_scale; /* whether view[ZERO], and view[TENSOR_SCALE], are passed */
} op_call;

static inline bool op_has_index(op_kind kind) { return kind >= OP_INDEX_SELECT; }
static inline bool op_reads_table(op_kind kind)
{
    return kind == OP_INDEX_SELECT || kind == OP_GATHER;
}
static inline bool op_adds(op_kind kind) { return kind == OP_INDEX_ADD || kind == OP_SCATTER_ADD; }
static inline bool op_takes_reduction(op_kind kind)
{
    return kind == OP_INDEX_REDUCE || kind == OP_SCATTER_REDUCE;
}

static inline bool op_lists_positions(op_kind kind)
{
    return kind == OP_GROUP || kind == OP_NONZERO;
}

static inline bool op_has_blocks(op_kind kind)
{
    return kind == OP_QUANTIZE || kind == OP_DEQUANTIZE;
}

static inline bool op_is_scaled(op_kind kind)
{
    return op_has_blocks(kind) || kind == OP_TENSOR_SCALE;
}

static inline bool op_computes_scales(const op_call *call)
{
    return call->kind == OP_QUANTIZE && call->scaling.rule != NDM_SCALE_GIVEN;
}

static inline int move_operand(const op_call *call, int part)
{
    return __builtin_popcount(call->parts & ((1U << part) - 1));
}

/* NULL if the move lacks that part. */
static inline ndm_view *move_view(const op_call *call, int part)
{
    return call->parts >> part & 1 ? &call->boxes[move_operand(call, part)] : NULL;
}

/* A call's operands are numbered with the destinations first. */
static inline int op_output_count(const op_call *call)
{
    if (call->kind == OP_MOVE)
        return move_operand(call, MOVE_SRC);
    if (call->kind == OP_COPY_BATCH)
        return call->pairs;
    return op_lists_positions(call->kind) || op_computes_scales(call) ? 2 : 1;
}

static inline int op_operand_count(const op_call *call)
{
    if (call->kind == OP_COPY_WINDOW)
        return WINDOW_OPERANDS;
    if (call->kind == OP_INDEX_DOT)
        return DOT_OPERANDS;
    if (op_has_blocks(call->kind))
        return SCALED_OPERANDS;
    if (call->kind == OP_MOVE)
        return move_operand(call, MOVE_PARTS);
    return op_has_index(call->kind) || op_lists_positions(call->kind) ? OPERANDS
                                                                      : 2 * op_output_count(call);
}

static inline ndm_view *op_operand(const op_call *call, int operand)
{
    return call->kind == OP_COPY_BATCH || call->kind == OP_MOVE ? &call->boxes[operand]
                                                                : (ndm_view *)&call->view[operand];
}

static inline bool op_omits(const op_call *call, int operand)
{
    if (op_has_blocks(call->kind))
        return operand == ZERO ? !call->has_zero
                               : operand == TENSOR_SCALE && !call->has_tensor_scale;
    return call->kind == OP_COPY_WINDOW && operand >= DST_START &&
           call->at_origin[operand - DST_START];
}

/* Whether the index names single elements, as against whole slices. */
static inline bool op_per_element(op_kind kind)
{
    return kind == OP_GATHER || kind == OP_SCATTER || kind == OP_SCATTER_ADD ||
           kind == OP_SCATTER_REDUCE;
}

/* NDM_SUM and so on, or 0 if the call does not reduce. */
static inline int32_t op_reduction(const op_call *call)
{
    return op_takes_reduction(call->kind) || call->kind == OP_MOVE ? call->reduction
           : op_adds(call->kind)                                   ? NDM_SUM
                                                                   : 0;
}

/* "index_add" and so on. */
const char *op_name(op_kind kind);

/* What the library calls an operand: "src", "dsts[3]" and so on. */
typedef struct operand_name {
    char text[24];
} operand_name;
operand_name op_operand_name(const op_call *call, int operand);

/* Makes the call through the library. */
ndm_status op_invoke(ndm_context *ctx, const op_call *call);

#endif
