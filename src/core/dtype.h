/* Facts about dtypes, for host and device code alike. They fold away for a constant dtype. */
#ifndef NDMI_DTYPE_H
#define NDMI_DTYPE_H

#include <ndmove/ndmove.h>
#include <stdbool.h>

#ifdef __CUDACC__
#define NDMI_INLINE static __host__ __device__ __forceinline__
#elif defined __OPTIMIZE__
#define NDMI_INLINE static inline __attribute__((always_inline))
#else /* nothing would fold away, and the casts would take gigabytes to compile */
#define NDMI_INLINE static inline
#endif

enum { NDMI_MAX_WIDTH = 16 };

NDMI_INLINE bool ndmi_is_dtype(int32_t dtype) { return dtype >= NDM_BOOL && dtype <= NDM_F4E2M1X2; }

/* Only scaled casts compute with these. To all other plans they are u8. */
NDMI_INLINE bool ndmi_is_storage(int32_t dtype) { return dtype > NDM_C128; }

NDMI_INLINE bool ndmi_is_integer(int32_t dtype) { return dtype >= NDM_I8 && dtype <= NDM_U64; }
NDMI_INLINE bool ndmi_is_complex(int32_t dtype) { return dtype == NDM_C64 || dtype == NDM_C128; }

/* Complex dtypes included. Not for storage dtypes. */
NDMI_INLINE bool ndmi_is_float(int32_t dtype) { return dtype >= NDM_F8E4M3; }

NDMI_INLINE bool ndmi_is_signed(int32_t dtype)
{
    return dtype == NDM_I8 || dtype == NDM_I16 || dtype == NDM_I32 || dtype == NDM_I64;
}

/* The dtype of one part of a complex number; any other dtype is its own part. */
NDMI_INLINE int32_t ndmi_part(int32_t dtype)
{
    if (!ndmi_is_complex(dtype))
        return dtype;
    return dtype == NDM_C64 ? NDM_F32 : NDM_F64;
}

/* Bytes in an element of a known dtype. */
NDMI_INLINE int ndmi_width(int32_t dtype)
{
    switch (dtype) {
    case NDM_I16:
    case NDM_U16:
    case NDM_F16:
    case NDM_BF16: return 2;
    case NDM_I32:
    case NDM_U32:
    case NDM_F32: return 4;
    case NDM_I64:
    case NDM_U64:
    case NDM_F64:
    case NDM_C64: return 8;
    case NDM_C128: return 16;
    default: return 1;
    }
}

/* The dtype in which sums into `dtype` are kept. */
NDMI_INLINE int32_t ndmi_accumulator(int32_t dtype)
{
    return dtype >= NDM_F8E4M3 && dtype <= NDM_F32 ? NDM_F32 : dtype;
}

/* With from == to, a plain move of bits. */
typedef struct ndmi_cast {
    int32_t from, to;
    bool saturate;
} ndmi_cast;

#endif
