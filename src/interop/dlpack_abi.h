/* DLPack's binary layout, declared here because clusters often have no header for it, or an old
 * one. tests/dlpack/headers.sh holds it against real ones. */
#ifndef NDMI_DLPACK_ABI_H
#define NDMI_DLPACK_ABI_H

#include <stdint.h>

/* 1.1 is the first version with fp8. */
enum { NDMI_DL_MAJOR = 1, NDMI_DL_MINOR = 1 };
enum { NDMI_DL_CPU = 1, NDMI_DL_CUDA = 2, NDMI_DL_PINNED = 3, NDMI_DL_MANAGED = 13 };
enum {
    NDMI_DL_INT = 0,
    NDMI_DL_UINT = 1,
    NDMI_DL_FLOAT = 2,
    NDMI_DL_BFLOAT = 4,
    NDMI_DL_COMPLEX = 5,
    NDMI_DL_BOOL = 6,
    NDMI_DL_E4M3FN = 10,
    NDMI_DL_E5M2 = 12,
    NDMI_DL_E8M0 = 14,
    NDMI_DL_E2M1 = 17
};
enum { NDMI_DL_READ_ONLY = 1, NDMI_DL_PADDED = 4 };

typedef struct ndmi_dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} ndmi_dl_tensor;

typedef struct ndmi_dl_managed {
    ndmi_dl_tensor tensor;
    void *manager;
    void (*deleter)(struct ndmi_dl_managed *);
} ndmi_dl_managed;

/* Only the fields up to the deleter are the same in every major version. */
typedef struct ndmi_dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(struct ndmi_dl_versioned *);
    uint64_t flags;
    ndmi_dl_tensor tensor;
} ndmi_dl_versioned;

#endif
