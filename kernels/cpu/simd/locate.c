/* Turns indices into offsets, in the common case that none needs its mode. */
#include "kernels/cpu/convert.h"
#include "kernels/cpu/simd/level.h"

/* Unsigned throughout, since a bad index may overflow. A coordinate is on the axis if neither it
 * nor last - coordinate has its top bit set. */
NDMI_INLINE bool locate_each(int64_t *restrict offsets, const char *restrict index,
                             int64_t index_step, int64_t count, const ndmi_index_rule *rule,
                             int32_t dtype, uint64_t stride, uint64_t lane_step, bool shifts)
{
    uint64_t base = (uint64_t)rule->base, last = (uint64_t)rule->extent - 1, signs = 0, lane = 0;
    for (int64_t k = 0; k < count; k++, lane += lane_step) {
        uint64_t coordinate =
            integer_value(dtype, load_bits(index + k * index_step, ndmi_width(dtype))) - base;
        signs |= coordinate | (last - coordinate);
        offsets[k] = (int64_t)(lane + (shifts ? coordinate << __builtin_ctzll(stride)
                                              : coordinate * stride));
    }
    return signs >> 63 == 0;
}

NDMI_INLINE bool locate_dtype(int64_t *offsets, const char *index, int64_t index_step,
                              int64_t count, const ndmi_index_rule *rule, int32_t dtype,
                              uint64_t stride, uint64_t lane_step)
{
    /* Vectors have a 64-bit shift, but no such multiplication. */
    if (index_step == ndmi_width(dtype) && stride && !(stride & (stride - 1)))
        return locate_each(offsets, index, ndmi_width(dtype), count, rule, dtype, stride, lane_step,
                           true);
    return locate_each(offsets, index, index_step, count, rule, dtype, stride, lane_step, false);
}

bool LEVEL(locate)(int64_t *offsets, const char *index, int64_t index_step, int64_t count,
                   const ndmi_index_rule *rule, int64_t stride, int64_t lane_step)
{
#define LOCATE(dtype)                                                              \
    locate_dtype(offsets, index, index_step, count, rule, dtype, (uint64_t)stride, \
                 (uint64_t)lane_step)
    switch (rule->dtype) {
    case NDM_I8: return LOCATE(NDM_I8);
    case NDM_U8: return LOCATE(NDM_U8);
    case NDM_I16: return LOCATE(NDM_I16);
    case NDM_U16: return LOCATE(NDM_U16);
    case NDM_I32: return LOCATE(NDM_I32);
    case NDM_U32: return LOCATE(NDM_U32);
    default: return LOCATE(NDM_I64);
    }
}
