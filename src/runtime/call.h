/* The life of one operation: check, choose who works, run, complete. */
#ifndef NDMI_CALL_H
#define NDMI_CALL_H

#include "src/core/overlap.h"
#include "src/runtime/context.h"

/* A move may copy each of its indices three times. */
enum { NDMI_MAX_OPERANDS = 5, NDMI_MAX_TEMPORARIES = 16 + 6 * NDM_MAX_INDICES };

typedef struct ndmi_call ndmi_call;

/* What differs from one operation to the next. */
typedef struct ndmi_operation {
    const char *function;
    int operand_count;
    const char *names[NDMI_MAX_OPERANDS]; /* in the order NDMI_DST, NDMI_SRC, NDMI_INDEX */
    bool has_two_outputs;                 /* its first two operands */
    bool takes_storage;                   /* it checks the storage dtypes itself */
    bool always_waits;                    /* it answers into the caller's own memory */
    int32_t last_start;                   /* the highest opt->start that it takes */
    ndm_status (*check_arguments)(ndmi_call *call); /* optional; the views are not NULL */
    ndm_status (*check_dtypes)(ndmi_call *call);    /* optional; the dtypes are known ones */
    ndm_status (*check_shapes)(ndmi_call *call);
    ndm_status (*check_overlap)(ndmi_call *call, ndmi_inquiry *inquiry); /* optional */
    ndm_status (*run)(ndmi_call *call);
} ndmi_operation;

/* A call's operands, with its destinations first. */
typedef struct ndmi_operand_list {
    int64_t count, dst_count;
    const ndm_view *const *views;
    const char *const *names;
    ndmi_operand *operands; /* room for what the checks find */
} ndmi_operand_list;

struct ndmi_call {
    const ndmi_operation *operation;
    void *detail; /* the operation's own */
    ndm_context *ctx;
    const ndm_options *options; /* never NULL */
    int64_t operand_count, dst_count;
    const ndm_view *const *views;
    const char *const *names;
    ndmi_operand *operands;
    /* Bit k: operand k is a single element, which is read during the call if it is on the host, so
     * that the call need not wait for its work. check_shapes may set them. */
    uint32_t values;

    ndmi_queue *worker;
    bool must_wait; /* for the worker, before returning */
    int temporary_count;
    struct {
        ndmi_queue *owner;
        void *memory;
        int64_t bytes;
    } temporaries[NDMI_MAX_TEMPORARIES];
    char *staging_buffers[NDMI_RINGS]; /* temporaries for transfers, as large as a ring's buffers */
};

ndm_status ndmi_call_operation(const ndmi_operation *operation, ndm_context *ctx,
                               const ndm_view *const *views, const ndm_options *options,
                               void *detail);

/* For an operation whose operands are not fixed. */
ndm_status ndmi_call_with_list(const ndmi_operation *operation, ndm_context *ctx,
                               const ndmi_operand_list *list, const ndm_options *options,
                               void *detail);

/* The check_overlap of an operation that has one output or two. */
ndm_status ndmi_check_outputs_apart(ndmi_call *call, ndmi_inquiry *inquiry);

/* Memory that lasts until the call's work is done. */
ndm_status ndmi_call_scratch(ndmi_call *call, ndmi_queue *owner, int64_t bytes, char **memory);

static inline bool ndmi_is_value(const ndmi_call *call, const ndmi_operand *operand)
{
    for (uint32_t left = call->values; left; left &= left - 1)
        if (operand == &call->operands[__builtin_ctz(left)])
            return true;
    return false;
}

/* Makes a value of an input, if there is one, and it is a single pageable element. Pinned memory is
 * read in stream order. */
static inline void ndmi_offer_value(ndmi_call *call, const ndmi_operand *input)
{
    if (input && input->count == 1 && input->place == NDMI_PAGEABLE)
        call->values |= UINT32_C(1) << (input - call->operands);
}

static inline bool ndmi_call_has(const ndmi_call *call, uint32_t flag)
{
    return (call->options->flags & flag) != 0;
}

#endif
