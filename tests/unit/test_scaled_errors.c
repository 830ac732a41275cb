/* Bad input to scaled casts, and storage dtypes where they do not belong. */
#include "tests/unit/spoil.h"

#include <math.h>

enum { ROOM = 128 }; /* bytes for each operand: enough for any dtype */

static const uint8_t before[ROOM] = {1, 2, 3, 4, 5, 6, 7, 8, 9};

static ndm_view operand(int32_t dtype, int32_t rank, const int64_t *shape)
{
    ndm_view view = *host_array(before, dtype, rank, shape);
    const ndm_view *room = own_array(before, NDM_U8, SHAPE(ROOM));
    view.data = room->data;
    view.memory = room->memory;
    view.device = room->device;
    return view;
}

/* Values of shape (2, 4) in blocks of (1, 2), with i8 codes. */
static op_call good_call(op_kind kind, int32_t rule)
{
    op_call call = {kind, .scaling = {{1, 2}, .rule = rule}};
    call.view[DST] = operand(kind == OP_QUANTIZE ? NDM_I8 : NDM_F32, SHAPE(2, 4));
    call.view[SCALED_SRC] = operand(kind == OP_QUANTIZE ? NDM_F32 : NDM_I8, SHAPE(2, 4));
    call.view[SCALES] = operand(NDM_F32, SHAPE(2, 2));
    call.view[ZERO] = operand(NDM_I8, SHAPE(2));
    call.view[TENSOR_SCALE] = operand(NDM_F32, SHAPE(1));
    call.has_zero = call.has_tensor_scale = rule == NDM_SCALE_GIVEN;
    if (kind == OP_TENSOR_SCALE)
        call.view[DST].rank = 0;
    return call;
}

/* The spoiled call fails and writes nothing, and then the good one works. */
static void expect_refusal(const op_call *good, const op_call *bad, ndm_status status,
                           const char *words)
{
    ndm_view rooms[2];
    FAILS(op_invoke(ctx, bad), status, words);
    for (int k = 0; k < 2; k++) {
        const ndm_view *view = &good->view[k];
        rooms[k] = (ndm_view){view->data, NDM_U8,          view->memory,  view->device,
                              1,          .shape = {ROOM}, .strides = {1}};
        HOLDS(&rooms[k], before);
    }
    OK(op_invoke(ctx, good));
    for (int k = 0; k < 2; k++)
        OK(ndm_copy(ctx, &rooms[k], host_array(before, NDM_U8, SHAPE(ROOM)), NULL));
}

START_TEST(malformed_operands_of_scaled_casts)
{
    for (op_kind kind = OP_QUANTIZE; kind <= OP_TENSOR_SCALE; kind++) {
        const op_call good = good_call(kind, NDM_SCALE_GIVEN);
        for (int k = 0; k < op_operand_count(&good); k++) {
            operand_name name = op_operand_name(&good, k);
            SPOIL(bad.view[k].data = NULL, NDM_ERR_ARGUMENT, name.text);
            SPOIL(bad.view[k].reserved[0] = 1, NDM_ERR_ARGUMENT, name.text);
            SPOIL(bad.view[k].dtype = 20, NDM_ERR_DTYPE, name.text);
            SPOIL(bad.view[k].rank = 65, NDM_ERR_SHAPE, name.text);
        }
        SPOIL(bad.view[DST].flags = NDM_READ_ONLY, NDM_ERR_ARGUMENT, "dst is read-only");
        SPOIL(bad.options.flags = 8, NDM_ERR_ARGUMENT, "unknown flags");
        FAILS(op_invoke(NULL, &good), NDM_ERR_ARGUMENT, "ctx is NULL");
    }
    const ndm_view any = operand(NDM_F32, SHAPE(1));
    FAILS(ndm_quantize(ctx, &any, &any, &any, NULL, NULL), NDM_ERR_ARGUMENT, "scaling is NULL");
    FAILS(ndm_dequantize(ctx, &any, &any, NULL, &(ndm_scaling){{1}}, NULL), NDM_ERR_ARGUMENT,
          "scales is NULL");
    FAILS(ndm_tensor_scale(ctx, &any, NULL, NULL), NDM_ERR_ARGUMENT, "src is NULL");
}
END_TEST

START_TEST(bad_rules_of_scaled_casts)
{
    op_call good = good_call(OP_QUANTIZE, NDM_SCALE_DIVIDE);
    SPOIL(bad.scaling.rule = 5, NDM_ERR_ARGUMENT, "unknown rule 5");
    SPOIL(bad.scaling.apply = 2, NDM_ERR_ARGUMENT, "unknown apply 2");
    SPOIL(bad.scaling.least = -1, NDM_ERR_ARGUMENT, "least is -1");
    SPOIL(bad.scaling.least = -0x1p-149F, NDM_ERR_ARGUMENT, "least is -");
    SPOIL(bad.scaling.least = INFINITY, NDM_ERR_ARGUMENT, "least is inf");
    SPOIL(bad.scaling.least = NAN, NDM_ERR_ARGUMENT, "least is nan");
    SPOIL(bad.scaling.reserved0 = 1, NDM_ERR_ARGUMENT, "reserved");
    SPOIL(bad.scaling.reserved[7] = 1, NDM_ERR_ARGUMENT, "reserved");
    SPOIL(bad.has_zero = true, NDM_ERR_ARGUMENT, "zero needs given scales");
    SPOIL(bad.view[SCALES].flags = NDM_READ_ONLY, NDM_ERR_ARGUMENT, "scales is read-only");
    for (good.scaling.rule = NDM_SCALE_FLOOR; good.scaling.rule <= NDM_SCALE_CEIL;
         good.scaling.rule++)
        SPOIL(bad.has_tensor_scale = true, NDM_ERR_ARGUMENT, "take no tensor_scale");

    good = good_call(OP_DEQUANTIZE, NDM_SCALE_GIVEN);
    good.scaling.rule = good.scaling.apply = 9; /* these three are ignored */
    good.scaling.least = -1;
    SPOIL(bad.scaling.reserved[0] = 1, NDM_ERR_ARGUMENT, "reserved");
}
END_TEST

START_TEST(bad_dtypes_of_scaled_casts)
{
    op_call good = good_call(OP_QUANTIZE, NDM_SCALE_DIVIDE);
    SPOIL(bad.view[DST].dtype = NDM_F16, NDM_ERR_DTYPE, "dst has dtype f16, but codes are");
    SPOIL(bad.view[DST].dtype = NDM_U8, NDM_ERR_DTYPE, "u8 with given scales");
    SPOIL(bad.view[SCALED_SRC].dtype = NDM_C64, NDM_ERR_DTYPE, "src has dtype c64");
    SPOIL(bad.view[SCALED_SRC].dtype = NDM_F8E8M0, NDM_ERR_DTYPE, "src has dtype f8e8m0");
    SPOIL(bad.view[SCALES].dtype = NDM_F64, NDM_ERR_DTYPE, "scales has dtype f64");
    for (; good.scaling.rule <= NDM_SCALE_MULTIPLY; good.scaling.rule++)
        SPOIL(bad.view[SCALES].dtype = NDM_F8E8M0, NDM_ERR_DTYPE, "need the floor or ceil rule");

    good = good_call(OP_QUANTIZE, NDM_SCALE_GIVEN);
    SPOIL(bad.view[ZERO].dtype = NDM_F32, NDM_ERR_DTYPE, "zero has dtype f32");
    SPOIL(bad.view[ZERO].dtype = NDM_BOOL, NDM_ERR_DTYPE, "zero has dtype bool");
    SPOIL(bad.view[DST].dtype = NDM_F8E4M3, NDM_ERR_DTYPE, "zero needs integer codes");
    SPOIL(bad.view[TENSOR_SCALE].dtype = NDM_F64, NDM_ERR_DTYPE, "tensor_scale has dtype f64");

    good = good_call(OP_DEQUANTIZE, NDM_SCALE_GIVEN);
    SPOIL(bad.view[DST].dtype = NDM_F8E8M0, NDM_ERR_DTYPE, "dst has dtype f8e8m0");
    SPOIL(bad.view[SCALED_SRC].dtype = NDM_C64, NDM_ERR_DTYPE, "src has dtype c64");
    SPOIL(bad.view[SCALES].dtype = NDM_F8E5M2, NDM_ERR_DTYPE, "scales has dtype f8e5m2");
    SPOIL(bad.view[ZERO].dtype = NDM_F4E2M1X2, NDM_ERR_DTYPE, "zero has dtype f4e2m1x2");

    good = good_call(OP_TENSOR_SCALE, NDM_SCALE_DIVIDE);
    SPOIL(bad.view[DST].dtype = NDM_BF16, NDM_ERR_DTYPE, "dst has dtype bf16, but must be f32");
    SPOIL(bad.view[SRC].dtype = NDM_C64, NDM_ERR_DTYPE, "src has dtype c64");
}
END_TEST

START_TEST(bad_shapes_of_scaled_casts)
{
    for (op_kind kind = OP_QUANTIZE; kind <= OP_DEQUANTIZE; kind++) {
        int codes = kind == OP_QUANTIZE ? DST : SCALED_SRC, values = SCALED_SRC - codes;
        op_call good = good_call(kind, NDM_SCALE_GIVEN);
        SPOIL(bad.scaling.block[1] = 1, NDM_ERR_SHAPE,
              "scales has shape (2, 2), but blocks of (1, 1) in (2, 4) values need (2, 4)");
        SPOIL(bad.view[SCALES].rank = 1, NDM_ERR_SHAPE, "scales has shape (2)");
        SPOIL(bad.view[SCALES].rank = 0, NDM_ERR_SHAPE, "scales has shape ()");
        SPOIL(bad.scaling.block[1] = 0, NDM_ERR_SHAPE, "block has extent 0 on axis 1");
        SPOIL(bad.scaling.block[0] = -2, NDM_ERR_SHAPE, "block has extent -2 on axis 0");
        SPOIL(bad.view[codes].shape[0] = 1, NDM_ERR_SHAPE,
              "has shape (1, 4), but must have (2, 4)");
        SPOIL(bad.view[ZERO].shape[0] = 3, NDM_ERR_SHAPE, "zero");
        SPOIL(bad.view[TENSOR_SCALE].shape[0] = 2, NDM_ERR_SHAPE, "must be one element");
        SPOIL(bad.view[DST].strides[0] = 1, NDM_ERR_OVERLAP, "dst");

        good.has_zero = false;
        good.view[codes] = operand(NDM_F4E2M1X2, SHAPE(2, 2));
        SPOIL(bad.view[codes].shape[1] = 4, NDM_ERR_SHAPE, "f4e2m1x2 counts pairs");
        SPOIL(bad.view[values].shape[1] = 3, NDM_ERR_SHAPE, "a last axis of even extent");
        SPOIL(bad.view[values].rank = bad.view[codes].rank = 0, NDM_ERR_SHAPE, "even extent");
    }
    op_call good = good_call(OP_TENSOR_SCALE, NDM_SCALE_DIVIDE);
    SPOIL(bad.view[DST].rank = 1, NDM_ERR_SHAPE, "dst has shape (2), but must be one element");
}
END_TEST

START_TEST(computed_scales_share_no_byte)
{
    const op_call good = good_call(OP_QUANTIZE, NDM_SCALE_DIVIDE);
    SPOIL(bad.view[SCALES].strides[0] = 0, NDM_ERR_OVERLAP, "scales");
    SPOIL(bad.view[SCALES].data = (char *)bad.view[DST].data + 4, NDM_ERR_OVERLAP, "scales");
}
END_TEST

START_TEST(other_operations_neither_cast_nor_reduce_storage_dtypes)
{
    const ndm_view *index = own_array((int32_t[]){1, 0}, NDM_I32, SHAPE(2));
    const ndm_view bytes = operand(NDM_U8, SHAPE(2)), floats = operand(NDM_F32, SHAPE(2));
    for (int32_t dtype = NDM_F8E8M0; dtype <= NDM_F4E2M1X2; dtype++) {
        const char *name = ndm_dtype_name(dtype);
        const ndm_view a = operand(dtype, SHAPE(2)), b = operand(dtype, SHAPE(2)),
                       rows = operand(dtype, SHAPE(2, 2)),
                       other = operand(NDM_F8E8M0 + NDM_F4E2M1X2 - dtype, SHAPE(2));
        FAILS(ndm_copy(ctx, &floats, &a, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_copy(ctx, &a, &bytes, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_copy(ctx, &a, &other, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_fill(ctx, &a, sliced(&bytes, 0, 0, 1, 1), NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_copy_window(ctx, &bytes, NULL, &a, NULL, a.shape, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_copy_window(ctx, &a, sliced(&b, 0, 0, 1, 1), &b, NULL, a.shape, NULL),
              NDM_ERR_DTYPE, name);
        FAILS(ndm_copy_batch(ctx, 2, (ndm_view[]){a, bytes}, (ndm_view[]){bytes, b}, NULL),
              NDM_ERR_DTYPE, name);
        FAILS(ndm_gather(ctx, &floats, &a, 0, index, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_gather(ctx, &floats, &floats, 0, &a, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_scatter_add(ctx, &a, &b, 0, index, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_index_reduce(ctx, &a, &b, 0, index, NDM_MAX, NULL), NDM_ERR_DTYPE, name);
        FAILS(ndm_move(ctx, &a, &b, &(ndm_move_parts){{index}, .reduction = NDM_SUM}, NULL),
              NDM_ERR_DTYPE, name);
        FAILS(ndm_move(ctx, &a, &b, &(ndm_move_parts){{index}, .weight = &floats}, NULL),
              NDM_ERR_DTYPE, name);
        FAILS(ndm_move(ctx, &floats, &floats, &(ndm_move_parts){{index}, .weight = &a}, NULL),
              NDM_ERR_DTYPE, name);
        FAILS(ndm_nonzero(ctx, index, own_array(NULL, NDM_I32, 0, NULL), &a, NULL), NDM_ERR_DTYPE,
              name);
        FAILS(ndm_index_dot(ctx, &a, &rows, &rows, index, index, NULL), NDM_ERR_DTYPE, name);
        HOLDS(&a, before);
        OK(ndm_gather(ctx, &a, &b, 0, index, NULL));
        HOLDS(&a, ((uint8_t[]){2, 1}));
    }
}
END_TEST

void scaled_error_tests(void)
{
    run_on_each_backend(malformed_operands_of_scaled_casts);
    run_on_each_backend(bad_rules_of_scaled_casts);
    run_on_each_backend(bad_dtypes_of_scaled_casts);
    run_on_each_backend(bad_shapes_of_scaled_casts);
    run_on_each_backend(computed_scales_share_no_byte);
    run_on_each_backend(other_operations_neither_cast_nor_reduce_storage_dtypes);
}
