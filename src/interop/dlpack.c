/* Between DLPack's structs and ours. */
#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/core/operand.h"
#include "src/core/view.h"
#include "src/interop/dlpack_abi.h"
#include "src/runtime/tensor.h"

#include <stdlib.h>
#include <string.h>

static const uint8_t type_codes[] = {
    [NDM_BOOL] = NDMI_DL_BOOL,     [NDM_I8] = NDMI_DL_INT,       [NDM_U8] = NDMI_DL_UINT,
    [NDM_I16] = NDMI_DL_INT,       [NDM_U16] = NDMI_DL_UINT,     [NDM_I32] = NDMI_DL_INT,
    [NDM_U32] = NDMI_DL_UINT,      [NDM_I64] = NDMI_DL_INT,      [NDM_U64] = NDMI_DL_UINT,
    [NDM_F8E4M3] = NDMI_DL_E4M3FN, [NDM_F8E5M2] = NDMI_DL_E5M2,  [NDM_F16] = NDMI_DL_FLOAT,
    [NDM_BF16] = NDMI_DL_BFLOAT,   [NDM_F32] = NDMI_DL_FLOAT,    [NDM_F64] = NDMI_DL_FLOAT,
    [NDM_C64] = NDMI_DL_COMPLEX,   [NDM_C128] = NDMI_DL_COMPLEX, [NDM_F8E8M0] = NDMI_DL_E8M0,
    [NDM_F4E2M1X2] = NDMI_DL_E2M1,
};

/* The lanes of DLPack's type that make one element. Other lanes become a last axis. */
static int lanes_of(int32_t dtype) { return dtype == NDM_F4E2M1X2 ? 2 : 1; }

static ndm_status find_dtype(const ndmi_dl_tensor *dl, int32_t *dtype)
{
    static const char *const kinds[] = {"int",
                                        "uint",
                                        "float",
                                        "opaque handle",
                                        "bfloat",
                                        "complex",
                                        "bool",
                                        "float8_e3m4",
                                        "float8_e4m3",
                                        "float8_e4m3b11fnuz",
                                        "float8_e4m3fn",
                                        "float8_e4m3fnuz",
                                        "float8_e5m2",
                                        "float8_e5m2fnuz",
                                        "float8_e8m0fnu",
                                        "float6_e2m3fn",
                                        "float6_e3m2fn",
                                        "float4_e2m1fn"};
    for (*dtype = NDM_BOOL; ndmi_is_dtype(*dtype); ++*dtype)
        if (type_codes[*dtype] == dl->code &&
            8 * ndmi_width(*dtype) == dl->bits * lanes_of(*dtype) && dl->lanes > 0 &&
            dl->lanes % lanes_of(*dtype) == 0)
            return NDM_OK;
    return NDMI_FAIL(NDM_ERR_DTYPE,
                     "ndmove has no dtype for DLPack's %s (code %d, bits %d, lanes %d)",
                     dl->code < NDMI_LENGTH(kinds) ? kinds[dl->code] : "unknown type", dl->code,
                     dl->bits, dl->lanes);
}

static ndm_status find_memory(const ndmi_dl_tensor *dl, ndm_view *view)
{
    static const char *const foreign[] = {
        [4] = "OpenCL",  [7] = "Vulkan",     [8] = "Metal",      [9] = "VPI",
        [10] = "ROCm",   [11] = "ROCm host", [12] = "extension", [14] = "oneAPI",
        [15] = "WebGPU", [16] = "Hexagon",   [17] = "MAIA",      [18] = "Trainium"};
    int32_t type = dl->device_type;
    if (type == NDMI_DL_CPU || type == NDMI_DL_PINNED)
        return NDM_OK;
    if (type != NDMI_DL_CUDA && type != NDMI_DL_MANAGED)
        return NDMI_FAIL(
            NDM_ERR_UNSUPPORTED,
            "the tensor is on DLPack device type %d (%s), not on the CPU or CUDA", type,
            type >= 0 && type < NDMI_LENGTH(foreign) && foreign[type] ? foreign[type] : "unknown");
    if (dl->device_id < 0)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "the tensor is on GPU %d", dl->device_id);
    view->memory = NDM_CUDA;
    view->device = dl->device_id;
    return NDM_OK;
}

/* Some CuPy releases divide a negative byte stride as an unsigned number. No real stride is that
 * large, and multiplying back gives the right one. */
static int64_t mend_stride(int64_t stride, int64_t width)
{
    uint64_t bytes = 0;
    bool wrapped =
        stride > 0 && !__builtin_mul_overflow(stride, width, &bytes) && bytes > INT64_MAX;
    return wrapped ? (int64_t)bytes / width : stride;
}

/* NULL strides mean the dense view. Small calls would feel the clearing of unused axes. */
static ndm_status read_shape(const ndmi_dl_tensor *dl, ndm_view *view)
{
    int64_t shape[NDM_MAX_RANK], bytes = 0;
    int32_t dtype = 0;
    if (dl->ndim > 0 && !dl->shape)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "the tensor has rank %d and a NULL shape", dl->ndim);
    NDMI_TRY(find_dtype(dl, &dtype));
    int32_t lanes = dl->lanes / lanes_of(dtype), lane_axes = lanes > 1;
    if (dl->ndim < 0 || dl->ndim > NDM_MAX_RANK - lane_axes)
        return NDMI_FAIL(NDM_ERR_SHAPE, "the tensor has rank %d, outside 0 .. %d", dl->ndim,
                         NDM_MAX_RANK - lane_axes);
    for (int axis = 0; axis < dl->ndim + lane_axes; axis++)
        shape[axis] = axis < dl->ndim ? dl->shape[axis] : lanes;
    if (!dl->strides)
        return ndmi_dense_view(view, dtype, dl->ndim + lane_axes, shape, NDM_ROW_MAJOR, &bytes);
    memset(view, 0, offsetof(ndm_view, shape));
    view->dtype = dtype;
    view->rank = dl->ndim + lane_axes;
    for (int axis = 0; axis < view->rank; axis++) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = 1;
    }
    for (int axis = 0; axis < dl->ndim; axis++)
        if (__builtin_mul_overflow(mend_stride(dl->strides[axis], ndmi_width(dtype)), lanes,
                                   &view->strides[axis]))
            view->strides[axis] = INT64_MAX; /* refused later, if the stride matters */
    return NDM_OK;
}

static ndm_status borrow(ndm_view *out, const ndmi_dl_tensor *dl)
{
    ndm_view view;
    ndmi_operand checked;
    if (!out || !dl)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", out ? "the tensor" : "out");
    NDMI_TRY(read_shape(dl, &view));
    NDMI_TRY(find_memory(dl, &view));
    if (dl->byte_offset > INT64_MAX || dl->byte_offset > UINTPTR_MAX - (uintptr_t)dl->data)
        return NDMI_FAIL(NDM_ERR_SHAPE,
                         "the tensor's byte_offset %" PRIu64 " runs out of the address space",
                         dl->byte_offset);
    view.data = dl->data ? (char *)dl->data + dl->byte_offset : NULL;
    NDMI_TRY(ndmi_check_view("the tensor", &view, &checked));
    memcpy(out, &view, offsetof(ndm_view, shape));
    for (int axis = 0; axis < view.rank; axis++) {
        out->shape[axis] = view.shape[axis];
        out->strides[axis] = view.strides[axis];
    }
    return NDM_OK;
}

static ndm_status borrow_versioned(ndm_view *out, const ndmi_dl_versioned *managed)
{
    if (managed && managed->major != NDMI_DL_MAJOR)
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "the tensor has DLPack version %u.%u, and ndmove knows only %d.x",
                         managed->major, managed->minor, NDMI_DL_MAJOR);
    if (!managed)
        return borrow(out, NULL);
    if (managed->flags & NDMI_DL_PADDED && managed->tensor.bits < 8)
        return NDMI_FAIL(
            NDM_ERR_DTYPE,
            "the tensor pads each value of %d bits to a byte, and ndmove has no such dtype",
            managed->tensor.bits);
    NDMI_TRY(borrow(out, &managed->tensor));
    out->flags = managed->flags & NDMI_DL_READ_ONLY ? NDM_READ_ONLY : 0;
    return NDM_OK;
}

ndm_status ndm_view_from_dlpack(ndm_view *out, const void *dl_tensor)
{
    return ndmi_blame(__func__, borrow(out, dl_tensor));
}

ndm_status ndm_view_from_dlpack_versioned(ndm_view *out,
                                          const struct DLManagedTensorVersioned *managed)
{
    return ndmi_blame(__func__, borrow_versioned(out, (const void *)managed));
}

static void give_back_plain(void *owner)
{
    ndmi_dl_managed *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static void give_back_versioned(void *owner)
{
    ndmi_dl_versioned *managed = owner;
    if (managed->deleter)
        managed->deleter(managed);
}

static ndm_status import(ndm_tensor **out, void *managed, bool versioned)
{
    ndm_view view = {0};
    if (out)
        *out = NULL;
    if (!out || !managed)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", out ? "managed" : "out");
    const ndmi_dl_tensor *dl =
        versioned ? &((ndmi_dl_versioned *)managed)->tensor : &((ndmi_dl_managed *)managed)->tensor;
    NDMI_TRY(versioned ? borrow_versioned(&view, managed) : borrow(&view, dl));
    if (view.memory != NDM_HOST)
        ndmi_bound_deferred_tensors();
    NDMI_TRY(ndmi_tensor_new(out, &view));
    (*out)->give_back = versioned ? give_back_versioned : give_back_plain;
    (*out)->owner = managed;
    (*out)->dl_device_type = dl->device_type;
    (*out)->is_managed = dl->device_type == NDMI_DL_MANAGED;
    (*out)->dl_device_id = dl->device_id;
    return NDM_OK;
}

ndm_status ndm_tensor_from_dlpack(ndm_tensor **out, struct DLManagedTensor *managed)
{
    return ndmi_blame(__func__, import(out, managed, false));
}

ndm_status ndm_tensor_from_dlpack_versioned(ndm_tensor **out,
                                            struct DLManagedTensorVersioned *managed)
{
    return ndmi_blame(__func__, import(out, managed, true));
}

/* An export has its own shape and strides, since DLPack does not make them const. */
typedef struct exported {
    union {
        ndmi_dl_managed plain;
        ndmi_dl_versioned versioned;
    };
    int64_t shape_and_strides[];
} exported;

static void delete_plain(ndmi_dl_managed *managed)
{
    ndm_tensor_release(managed->manager);
    free(managed);
}

static void delete_versioned(ndmi_dl_versioned *managed)
{
    ndm_tensor_release(managed->manager);
    free(managed);
}

static ndmi_dl_tensor describe(const ndm_tensor *tensor, int64_t *room)
{
    const ndm_view *view = &tensor->view;
    int32_t own_type = view->memory == NDM_HOST ? NDMI_DL_CPU : NDMI_DL_CUDA;
    memcpy(room, view->shape, (size_t)view->rank * sizeof *room);
    memcpy(room + view->rank, view->strides, (size_t)view->rank * sizeof *room);
    return (ndmi_dl_tensor){.data = view->data,
                            .device_type = tensor->give_back ? tensor->dl_device_type : own_type,
                            .device_id = tensor->give_back ? tensor->dl_device_id : view->device,
                            .ndim = view->rank,
                            .code = type_codes[view->dtype],
                            .bits = (uint8_t)(8 * ndmi_width(view->dtype) / lanes_of(view->dtype)),
                            .lanes = (uint16_t)lanes_of(view->dtype),
                            .shape = room,
                            .strides = room + view->rank};
}

static ndm_status export(ndm_tensor *tensor, void **out, bool versioned)
{
    if (!tensor || !out)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s is NULL", tensor ? "out" : "tensor");
    bool read_only = (tensor->view.flags & NDM_READ_ONLY) != 0;
    if (read_only && !versioned)
        return NDMI_FAIL(NDM_ERR_UNSUPPORTED,
                         "the tensor is read-only, which only a DLManagedTensorVersioned can say");
    exported *result = malloc(sizeof *result + 2 * (size_t)tensor->view.rank * sizeof(int64_t));
    if (!result)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for an export");
    ndmi_dl_tensor dl = describe(tensor, result->shape_and_strides);
    if (versioned)
        result->versioned = (ndmi_dl_versioned){NDMI_DL_MAJOR,
                                                NDMI_DL_MINOR,
                                                tensor,
                                                delete_versioned,
                                                read_only ? NDMI_DL_READ_ONLY : 0,
                                                dl};
    else
        result->plain = (ndmi_dl_managed){dl, tensor, delete_plain};
    ndm_tensor_retain(tensor)->exported = true;
    *out = result;
    return NDM_OK;
}

ndm_status ndm_tensor_to_dlpack(ndm_tensor *tensor, struct DLManagedTensor **out)
{
    void *result = NULL;
    ndm_status status = export(tensor, out ? &result : NULL, false);
    if (out)
        *out = result;
    return ndmi_blame(__func__, status);
}

ndm_status ndm_tensor_to_dlpack_versioned(ndm_tensor *tensor, struct DLManagedTensorVersioned **out)
{
    void *result = NULL;
    ndm_status status = export(tensor, out ? &result : NULL, true);
    if (out)
        *out = result;
    return ndmi_blame(__func__, status);
}
