/* A user of a real DLPack header, which comes before ours or after it. Compiles as C11 and C++11.
 */
#include "src/interop/dlpack_abi.h"

#include <assert.h>
#include <dlpack/dlpack.h>
#include <ndmove/dlpack.h>
#include <stddef.h>

#define SAME_FIELD(theirs, their_field, ours, our_field)                                    \
    static_assert(offsetof(theirs, their_field) == offsetof(ours, our_field) &&             \
                      sizeof(((theirs *)0)->their_field) == sizeof(((ours *)0)->our_field), \
                  #their_field)
#define SAME_VALUE(theirs, ours) static_assert((long)(theirs) == (long)(ours), #theirs)

SAME_VALUE(sizeof(DLTensor), sizeof(ndmi_dl_tensor));
SAME_FIELD(DLTensor, data, ndmi_dl_tensor, data);
SAME_FIELD(DLTensor, device.device_type, ndmi_dl_tensor, device_type);
SAME_FIELD(DLTensor, device.device_id, ndmi_dl_tensor, device_id);
SAME_FIELD(DLTensor, ndim, ndmi_dl_tensor, ndim);
SAME_FIELD(DLTensor, dtype.code, ndmi_dl_tensor, code);
SAME_FIELD(DLTensor, dtype.bits, ndmi_dl_tensor, bits);
SAME_FIELD(DLTensor, dtype.lanes, ndmi_dl_tensor, lanes);
SAME_FIELD(DLTensor, shape, ndmi_dl_tensor, shape);
SAME_FIELD(DLTensor, strides, ndmi_dl_tensor, strides);
SAME_FIELD(DLTensor, byte_offset, ndmi_dl_tensor, byte_offset);
SAME_VALUE(sizeof(DLManagedTensor), sizeof(ndmi_dl_managed));
SAME_FIELD(DLManagedTensor, dl_tensor, ndmi_dl_managed, tensor);
SAME_FIELD(DLManagedTensor, manager_ctx, ndmi_dl_managed, manager);
SAME_FIELD(DLManagedTensor, deleter, ndmi_dl_managed, deleter);
SAME_VALUE(kDLCPU, NDMI_DL_CPU);
SAME_VALUE(kDLCUDA, NDMI_DL_CUDA);
SAME_VALUE(kDLCUDAHost, NDMI_DL_PINNED);
SAME_VALUE(kDLCUDAManaged, NDMI_DL_MANAGED);
SAME_VALUE(kDLInt, NDMI_DL_INT);
SAME_VALUE(kDLUInt, NDMI_DL_UINT);
SAME_VALUE(kDLFloat, NDMI_DL_FLOAT);
SAME_VALUE(kDLBfloat, NDMI_DL_BFLOAT);
SAME_VALUE(kDLComplex, NDMI_DL_COMPLEX);

#ifdef DLPACK_MAJOR_VERSION
SAME_VALUE(DLPACK_MAJOR_VERSION, NDMI_DL_MAJOR);
SAME_VALUE(sizeof(DLManagedTensorVersioned), sizeof(ndmi_dl_versioned));
SAME_FIELD(DLManagedTensorVersioned, version.major, ndmi_dl_versioned, major);
SAME_FIELD(DLManagedTensorVersioned, version.minor, ndmi_dl_versioned, minor);
SAME_FIELD(DLManagedTensorVersioned, manager_ctx, ndmi_dl_versioned, manager);
SAME_FIELD(DLManagedTensorVersioned, deleter, ndmi_dl_versioned, deleter);
SAME_FIELD(DLManagedTensorVersioned, flags, ndmi_dl_versioned, flags);
SAME_FIELD(DLManagedTensorVersioned, dl_tensor, ndmi_dl_versioned, tensor);
SAME_VALUE(DLPACK_FLAG_BITMASK_READ_ONLY, NDMI_DL_READ_ONLY);
SAME_VALUE(kDLBool, NDMI_DL_BOOL);
#if DLPACK_MINOR_VERSION >= 1
SAME_VALUE(kDLFloat8_e4m3fn, NDMI_DL_E4M3FN);
SAME_VALUE(kDLFloat8_e5m2, NDMI_DL_E5M2);
SAME_VALUE(kDLFloat8_e8m0fnu, NDMI_DL_E8M0);
SAME_VALUE(kDLFloat4_e2m1fn, NDMI_DL_E2M1);
#endif
#endif

/* Their types pass to our functions without a cast. */
int main(void)
{
    const int64_t shape[] = {2, 3};
    ndm_context *ctx = NULL;
    ndm_tensor *tensor = NULL;
    DLManagedTensor *managed = NULL;
    ndm_view view;
    if (ndm_open(&ctx, "cpu") || ndm_tensor_empty(ctx, &tensor, NDM_BF16, 2, shape) ||
        ndm_tensor_to_dlpack(tensor, &managed) || ndm_view_from_dlpack(&view, &managed->dl_tensor))
        return 2;
    int right = managed->dl_tensor.dtype.code == kDLBfloat && managed->dl_tensor.strides[0] == 3 &&
                view.shape[1] == 3;
    managed->deleter(managed);
    ndm_tensor_release(tensor);
    ndm_close(ctx);
    return !right;
}
