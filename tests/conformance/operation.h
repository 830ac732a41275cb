/* One call of any operation, as data. */
#ifndef CONFORMANCE_OPERATION_H
#define CONFORMANCE_OPERATION_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

typedef enum op_kind {
    OP_COPY,
    OP_FILL,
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

typedef struct op_call {
    op_kind kind;
    int32_t axis;
    int32_t reduction; /* for the operations that take one */
    ndm_options options;
    ndm_view view[OPERANDS];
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
static inline int op_operand_count(op_kind kind) { return op_has_index(kind) ? 3 : 2; }

/* Whether the index names single elements, as against whole slices. */
static inline bool op_per_element(op_kind kind)
{
    return kind == OP_GATHER || kind == OP_SCATTER || kind == OP_SCATTER_ADD ||
           kind == OP_SCATTER_REDUCE;
}

/* NDM_SUM and so on, or 0 if the call does not reduce. */
static inline int32_t op_reduction(const op_call *call)
{
    return op_takes_reduction(call->kind) ? call->reduction : op_adds(call->kind) ? NDM_SUM : 0;
}

/* "index_add" and so on. */
const char *op_name(op_kind kind);

/* Makes the call through the library. */
ndm_status op_invoke(ndm_context *ctx, const op_call *call);

#endif
