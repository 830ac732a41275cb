#include "src/core/dtype.h"

#include <string.h>

static const char *const names[] = {
    [NDM_BOOL] = "bool",         [NDM_I8] = "i8",         [NDM_U8] = "u8",
    [NDM_I16] = "i16",           [NDM_U16] = "u16",       [NDM_I32] = "i32",
    [NDM_U32] = "u32",           [NDM_I64] = "i64",       [NDM_U64] = "u64",
    [NDM_F8E4M3] = "f8e4m3",     [NDM_F8E5M2] = "f8e5m2", [NDM_F16] = "f16",
    [NDM_BF16] = "bf16",         [NDM_F32] = "f32",       [NDM_F64] = "f64",
    [NDM_C64] = "c64",           [NDM_C128] = "c128",     [NDM_F8E8M0] = "f8e8m0",
    [NDM_F4E2M1X2] = "f4e2m1x2",
};

size_t ndm_dtype_size(int32_t dtype)
{
    return ndmi_is_dtype(dtype) ? (size_t)ndmi_width(dtype) : 0;
}

const char *ndm_dtype_name(int32_t dtype)
{
    return ndmi_is_dtype(dtype) ? names[dtype] : "unknown";
}

int32_t ndm_dtype_from_name(const char *name)
{
    for (int32_t dtype = NDM_BOOL; name && ndmi_is_dtype(dtype); dtype++)
        if (strcmp(name, names[dtype]) == 0)
            return dtype;
    return 0;
}
