/* Bad input: each fault, in each operand of each operation. A batch's are in test_batches.c, those
 * of move, group and nonzero in test_move_errors.c, and those of scaled casts in
 * test_scaled_errors.c. */
#include "tests/unit/spoil.h"

#include <stdio.h>

static const float before[6] = {1, 2, 3, 4, 5, 6};

/* A good call that would change dst. */
static op_call good_call(op_kind kind)
{
    op_call call = {.kind = kind, .reduction = NDM_MAX};
    call.view[DST] = *own_array(before, NDM_F32, SHAPE(2, 3));
    call.view[SRC] = *own_array((float[]){9, 9, 9, 9, 9, 9}, NDM_F32, SHAPE(2, 3));
    call.view[INDEX] = *own_array((int32_t[]){1, 1, 1, 0, 0, 0}, NDM_I32, SHAPE(2, 3));
    if (kind == OP_FILL)
        call.view[SRC].shape[0] = call.view[SRC].shape[1] = 1;
    if (!op_per_element(kind))
        call.view[INDEX].rank = 1;
    if (kind == OP_COPY_WINDOW) {
        call.view[DST_START] = *own_array((int32_t[]){1, 0}, NDM_I32, SHAPE(2));
        call.view[SRC_START] = call.view[DST_START];
        call.extent[0] = 1;
        call.extent[1] = 3;
    }
    return call;
}

/* The spoiled call fails and writes nothing, and then the good one works. */
static void expect_refusal(const op_call *good, const op_call *bad, ndm_status status,
                           const char *words)
{
    FAILS(op_invoke(ctx, bad), status, words);
    HOLDS(&good->view[DST], before);
    OK(op_invoke(ctx, good));
    OK(ndm_copy(ctx, &good->view[DST], host_array(before, NDM_F32, SHAPE(2, 3)), NULL));
}

static const char *about(op_kind kind, int operand, const char *words)
{
    static char text[128];
    snprintf(text, sizeof text, "ndm_%s: %s %s", op_name(kind),
             op_operand_name(&(op_call){.kind = kind}, operand).text, words);
    return text;
}

static void spoil_view(op_kind kind, int k)
{
    op_call good = good_call(kind);
    SPOIL(bad.view[k].data = NULL, NDM_ERR_ARGUMENT, about(kind, k, "has shape"));
    SPOIL(bad.view[k].flags = 6, NDM_ERR_ARGUMENT, about(kind, k, "has unknown flags 0x6"));
    SPOIL(bad.view[k].reserved[3] = 9, NDM_ERR_ARGUMENT, about(kind, k, "has reserved[3] = 9"));
    SPOIL(bad.view[k].memory = 2, NDM_ERR_ARGUMENT, about(kind, k, "has memory 2"));
    SPOIL((bad.view[k].memory = NDM_CUDA, bad.view[k].device = 99), NDM_ERR_ARGUMENT,
          about(kind, k, "is "));
    SPOIL(bad.view[k].dtype = 0, NDM_ERR_DTYPE, about(kind, k, "has unknown dtype 0"));
    SPOIL(bad.view[k].dtype = 20, NDM_ERR_DTYPE, about(kind, k, "has unknown dtype 20"));
    SPOIL(bad.view[k].rank = 65, NDM_ERR_SHAPE, about(kind, k, "has rank 65"));
    SPOIL(bad.view[k].rank = -1, NDM_ERR_SHAPE, about(kind, k, "has rank -1"));
    SPOIL(bad.view[k].shape[0] = -4, NDM_ERR_SHAPE,
          about(kind, k, "has negative extent -4 on axis 0"));
    SPOIL(bad.view[k].shape[0] = INT64_MAX, NDM_ERR_SHAPE, about(kind, k, "is too large"));
    SPOIL((bad.view[k].shape[0] = 2, bad.view[k].strides[0] = INT64_MIN), NDM_ERR_SHAPE,
          about(kind, k, "is too large"));
    SPOIL((bad.view[k].shape[0] = 2, bad.view[k].strides[0] = -(INT64_C(1) << 60)), NDM_ERR_SHAPE,
          "address space");
}

static bool is_tested_here(op_kind kind)
{
    return kind != OP_COPY_BATCH && kind != OP_MOVE && kind != OP_INDEX_DOT &&
           !op_lists_positions(kind) && !op_is_scaled(kind);
}

START_TEST(malformed_views)
{
    for (op_kind kind = 0; kind < OP_KINDS; kind++)
        for (int k = 0; is_tested_here(kind) && k < op_operand_count(&(op_call){.kind = kind}); k++)
            spoil_view(kind, k);
}
END_TEST

START_TEST(malformed_calls)
{
    for (op_kind kind = 0; kind < OP_KINDS; kind++) {
        if (!is_tested_here(kind))
            continue;
        op_call good = good_call(kind);
        SPOIL(bad.options.flags = 8, NDM_ERR_ARGUMENT, "opt has unknown flags 0x8");
        SPOIL(bad.options.index_mode = 5, NDM_ERR_ARGUMENT, "index_mode 5");
        SPOIL(bad.options.index_base = 2, NDM_ERR_ARGUMENT, "index_base 2");
        SPOIL(bad.options.start = 3, NDM_ERR_ARGUMENT, "start 3");
        SPOIL(bad.options.reserved[13] = 1, NDM_ERR_ARGUMENT, "reserved");
        SPOIL(bad.view[DST].flags = NDM_READ_ONLY, NDM_ERR_ARGUMENT, "dst is read-only");
        SPOIL(bad.view[SRC].shape[1] = 2, NDM_ERR_SHAPE,
              kind == OP_FILL ? "value has shape (1, 2)" : "src");
        SPOIL(bad.view[DST].strides[0] = 2, NDM_ERR_OVERLAP,
              "dst of shape (2, 3) and strides (2, 1)");
        FAILS(op_invoke(NULL, &good), NDM_ERR_ARGUMENT, "ctx is NULL");
    }
}
END_TEST

START_TEST(null_pointers)
{
    ndm_view *view = own_array(before, NDM_I32, SHAPE(6));
    FAILS(ndm_copy(ctx, NULL, view, NULL), NDM_ERR_ARGUMENT, "dst is NULL");
    FAILS(ndm_copy(ctx, view, NULL, NULL), NDM_ERR_ARGUMENT, "src is NULL");
    FAILS(ndm_fill(ctx, view, NULL, NULL), NDM_ERR_ARGUMENT, "value is NULL");
    FAILS(ndm_gather(ctx, view, view, 0, NULL, NULL), NDM_ERR_ARGUMENT, "index is NULL");
    FAILS(ndm_alloc(ctx, NULL, NDM_F32, SHAPE(1)), NDM_ERR_ARGUMENT, "out is NULL");
    FAILS(ndm_sync(NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    FAILS(ndm_set_stream(NULL, NULL), NDM_ERR_ARGUMENT, "ctx is NULL");
    ndm_free(ctx, NULL);
    ndm_close(NULL);
}
END_TEST

START_TEST(malformed_indexing)
{
    for (op_kind kind = OP_INDEX_SELECT; kind < OP_KINDS; kind++) {
        op_call good = good_call(kind);
        SPOIL(bad.axis = 2, NDM_ERR_ARGUMENT,
              op_reads_table(kind) ? "axis 2 is not an axis of src"
                                   : "axis 2 is not an axis of dst");
        SPOIL(bad.axis = -3, NDM_ERR_ARGUMENT, "axis -3");
        SPOIL(bad.view[INDEX].dtype = NDM_BOOL, NDM_ERR_DTYPE, "index has dtype bool");
        SPOIL(bad.view[INDEX].dtype = NDM_F32, NDM_ERR_DTYPE, "index has dtype f32");
        SPOIL(bad.view[INDEX].shape[0] = 3, NDM_ERR_SHAPE, "(3, 3)");
        if (op_per_element(kind))
            SPOIL(bad.view[INDEX].rank = 1, NDM_ERR_SHAPE, "index has rank 1");
        if (!op_reads_table(kind))
            SPOIL(bad.options.index_base = 1, NDM_ERR_INDEX, "index has value 0 at position");
    }
}
END_TEST

START_TEST(several_faults_give_the_first_status)
{
    op_call good = good_call(OP_SCATTER), bad = good;
    bad.options.index_base = 1;
    expect_refusal(&good, &bad, NDM_ERR_INDEX, "");
    bad.view[DST].strides[1] = 0;
    expect_refusal(&good, &bad, NDM_ERR_OVERLAP, "");
    bad.view[DST].shape[0] = -1;
    expect_refusal(&good, &bad, NDM_ERR_SHAPE, "");
    bad.view[SRC].dtype = 99;
    expect_refusal(&good, &bad, NDM_ERR_DTYPE, "");
    bad.view[INDEX].data = NULL;
    expect_refusal(&good, &bad, NDM_ERR_ARGUMENT, "");
}
END_TEST

START_TEST(malformed_reductions)
{
    for (op_kind kind = OP_INDEX_REDUCE; kind <= OP_SCATTER_REDUCE; kind++) {
        op_call good = good_call(kind);
        SPOIL(bad.reduction = 0, NDM_ERR_ARGUMENT, "reduction 0 is none of");
        SPOIL(bad.reduction = NDM_MEAN + 1, NDM_ERR_ARGUMENT, "reduction 6 is none of");
        SPOIL(bad.options.start = NDM_CLEAR, NDM_ERR_ARGUMENT, "start 2");
        SPOIL(bad.reduction = -1, NDM_ERR_ARGUMENT, "reduction -1 is none of");
        SPOIL((bad.reduction = 0, bad.view[SRC].dtype = 99), NDM_ERR_ARGUMENT, "reduction 0");
        SPOIL((bad.reduction = 0, bad.view[INDEX].shape[0] = 0), NDM_ERR_ARGUMENT, "reduction 0");
    }
}
END_TEST

static void expect_only_sums(op_kind kind, int32_t dtype)
{
    const double old[12] = {1, 2, 3};
    op_call call = good_call(kind);
    call.view[DST] = *own_array(old, dtype, SHAPE(2, 3));
    for (call.reduction = NDM_PROD; call.reduction <= NDM_MAX; call.reduction++) {
        op_call misshapen = call, empty = call, off_axis = call;
        misshapen.view[SRC].shape[1] = 2;
        empty.view[INDEX].shape[0] = empty.view[SRC].shape[0] = 0;
        off_axis.axis = 2;
        FAILS(op_invoke(ctx, &call), NDM_ERR_DTYPE, "only reduction is NDM_SUM");
        FAILS(op_invoke(ctx, &misshapen), NDM_ERR_DTYPE, ndm_dtype_name(dtype));
        FAILS(op_invoke(ctx, &empty), NDM_ERR_DTYPE, ndm_dtype_name(dtype));
        FAILS(op_invoke(ctx, &off_axis), NDM_ERR_ARGUMENT, "axis 2");
        HOLDS(&call.view[DST], old);
    }
    call.reduction = NDM_SUM;
    OK(op_invoke(ctx, &call));
}

START_TEST(a_complex_destination_has_only_sums)
{
    for (op_kind kind = OP_INDEX_REDUCE; kind <= OP_SCATTER_REDUCE; kind++) {
        expect_only_sums(kind, NDM_C64);
        expect_only_sums(kind, NDM_C128);

        op_call from_complex = good_call(kind);
        from_complex.view[SRC] = *own_array((float[]){4.5F, 100}, NDM_C64, SHAPE(1));
        OK(op_invoke(ctx, &from_complex));
        HOLDS(&from_complex.view[DST], ((float[]){4.5F, 4.5F, 4.5F, 4.5F, 5, 6}));
    }
}
END_TEST

START_TEST(out_of_memory)
{
    ndm_view huge;
    FAILS(ndm_alloc(ctx, &huge, NDM_F32, SHAPE(INT64_C(1) << 58)), NDM_ERR_MEMORY,
          "1152921504606846976 bytes");
    /* A broadcast index names more updates than any memory could sort, and a GPU sorts a
     * saturating float sum. The CPU sorts only wide rows, which test_cpu_index.c tries. */
    op_call good = good_call(OP_INDEX_ADD);
    good.options.flags = NDM_SATURATE;
    if (ctx_is_gpu())
        SPOIL((bad.view[INDEX].shape[0] = INT64_C(1) << 56, bad.view[INDEX].strides[0] = 0,
               bad.view[SRC].shape[0] = 1),
              NDM_ERR_MEMORY, "index");
    SPOIL((bad.view[INDEX].shape[0] = INT64_C(1) << 60, bad.view[INDEX].strides[0] = 0,
           bad.view[SRC].shape[0] = 1),
          NDM_ERR_SHAPE, "too large");
}
END_TEST

void error_tests(void)
{
    run_on_each_backend(malformed_views);
    run_on_each_backend(malformed_calls);
    run_on_each_backend(null_pointers);
    run_on_each_backend(malformed_indexing);
    run_on_each_backend(several_faults_give_the_first_status);
    run_on_each_backend(malformed_reductions);
    run_on_each_backend(a_complex_destination_has_only_sums);
    run_on_each_backend(out_of_memory);
}
