/* The parts of DLPack 1.3's binary layout that the extension reads itself. */
#ifndef NDMOVE_DLPACK_ABI_H
#define NDMOVE_DLPACK_ABI_H

#include <stdint.h>

#define PLAIN_CAPSULE "dltensor"
#define VERSIONED_CAPSULE "dltensor_versioned"
#define EXCHANGE_CAPSULE "dlpack_exchange_api"

enum { DL_MAJOR = 1, DL_MINOR = 1 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_MANAGED = 13 };
enum { DL_INT, DL_UINT, DL_COMPLEX = 5 };
enum { DL_IS_COPIED = 2, DL_IS_PADDED = 4 };

typedef struct dl_tensor {
    void *data;
    int32_t device_type, device_id;
    int32_t rank;
    uint8_t type_code, type_bits;
    uint16_t type_lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_managed {
    dl_tensor tensor;
    void *manager;
    void (*deleter)(void *);
} dl_managed;

typedef struct dl_versioned {
    uint32_t major, minor;
    void *manager;
    void (*deleter)(void *);
    uint64_t flags;
    dl_tensor tensor;
} dl_versioned;

/* Its functions give 0, or -1 with a Python exception. */
typedef struct dl_exchange_api {
    uint32_t major, minor;
    const struct dl_exchange_api *older;
    /* This one needs no GIL, and tells `fail` in place of raising. */
    int (*allocate)(dl_tensor *like, dl_versioned **out, void *user,
                    void (*fail)(void *user, const char *kind, const char *message));
    int (*export_managed)(void *object, dl_versioned **out);
    void (*import_managed)(void);
    int (*borrow)(void *object, dl_tensor *out); /* may be NULL */
    int (*current_stream)(int32_t device_type, int32_t device_id, void **stream);
} dl_exchange_api;

#endif
