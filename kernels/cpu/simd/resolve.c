/* Turns indices into coordinates, without a branch for each. The loops that move cells then need no
 * variants for index dtypes and modes.
 *
 *     at[e] = index[e] < 0 ? index[e] + n : index[e]      as in a batch of 256 i32 */
#include "kernels/cpu/common/convert.h"
#include "kernels/cpu/simd/level.h"

enum { PROBED = 8 };

/* Its top bit is set if the coordinate is off the axis. */
NDMI_INLINE uint64_t off_axis(uint64_t coordinate, uint64_t last)
{
    return coordinate | (last - coordinate);
}

/* Returns whether every index lies on the axis. Unless `out` is NULL, it gets them less the base.
 */
NDMI_INLINE bool widen(int64_t *restrict out, const char *restrict index, int64_t step,
                       int64_t count, const ndmi_index_rule *rule, int32_t dtype)
{
    uint64_t base = (uint64_t)rule->base, last = (uint64_t)rule->extent - 1, signs = 0;
    for (int64_t k = 0; k < count; k++) {
        uint64_t coordinate = load_integer(index + k * step, dtype) - base;
        signs |= off_axis(coordinate, last);
        if (out)
            out[k] = (int64_t)coordinate;
    }
    return signs >> 63 == 0;
}

NDMI_INLINE bool is_dense(const ndmi_index_rule *rule, int64_t step, int32_t dtype)
{
    return rule->dtype == dtype && step == ndmi_width(dtype);
}

bool LEVEL(on_axis)(const char *index, int64_t step, int64_t count, const ndmi_index_rule *rule)
{
    if (is_dense(rule, step, NDM_I64))
        return widen(NULL, index, sizeof(int64_t), count, rule, NDM_I64);
    if (!is_dense(rule, step, NDM_I32))
        return widen(NULL, index, step, count, rule, rule->dtype);
    int32_t least = INT32_MAX, most = INT32_MIN;
    for (int64_t k = 0; k < count; k++) {
        int32_t value = (int32_t)load_bits(index + k * step, sizeof value);
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    return least >= rule->base && (int64_t)most - rule->base < rule->extent;
}

/* Widens, and does what the mode says, as far as one step of the axis's length or less settles it.
 * Returns whether all are then on the axis. */
NDMI_INLINE bool apply_mode(int64_t *restrict at, const char *restrict index, int64_t step,
                            int count, const ndmi_index_rule *rule, int32_t dtype, int32_t mode)
{
    uint64_t base = (uint64_t)rule->base, extent = (uint64_t)rule->extent, last = extent - 1;
    uint64_t signs = 0;
    for (int k = 0; k < count; k++) {
        uint64_t value = load_integer(index + k * step, dtype), coordinate = value - base;
        bool below = (int64_t)value < (int64_t)base;
        bool off = (int64_t)off_axis(coordinate, last) < 0;
        if (mode == NDM_INDEX_SKIP)
            coordinate = off ? (uint64_t)NDMI_NOWHERE : coordinate;
        else if (mode == NDM_INDEX_CLAMP)
            coordinate =
                (coordinate ^ ((coordinate ^ last) & -(uint64_t)off)) & ((uint64_t)below - 1);
        else
            coordinate += below ? extent : mode == NDM_INDEX_WRAP && off ? -extent : 0;
        signs |= mode == NDM_INDEX_SKIP ? coordinate : off_axis(coordinate, last);
        at[k] = (int64_t)coordinate;
    }
    return signs >> 63 == 0;
}

NDMI_INLINE bool apply_rule(ndmi_coordinates *out, const char *index, int64_t step,
                            const ndmi_index_rule *rule, int32_t dtype)
{
#define APPLY(mode) apply_mode(out->buffer, index, step, out->count, rule, dtype, mode)
    if (rule->mode == NDM_INDEX_SKIP) {
        out->has_gaps = !APPLY(NDM_INDEX_SKIP);
        return true;
    }
    return dtype != NDM_U64 && /* whose top bit is no sign */
           (rule->mode == NDM_INDEX_CLAMP ? APPLY(NDM_INDEX_CLAMP)
            : rule->mode == NDM_INDEX_WRAP
                ? APPLY(NDM_INDEX_WRAP)
                : rule->mode == NDM_INDEX_CHECK && rule->base == 0 && APPLY(NDM_INDEX_CHECK));
}

static void resolve_off_axis(ndmi_coordinates *out, const char *index, int64_t step,
                             const ndmi_index_rule *rule)
{
    if (is_dense(rule, step, NDM_I64)   ? apply_rule(out, index, sizeof(int64_t), rule, NDM_I64)
        : is_dense(rule, step, NDM_I32) ? apply_rule(out, index, sizeof(int32_t), rule, NDM_I32)
                                        : apply_rule(out, index, step, rule, rule->dtype))
        return;
    for (int k = 0; k < out->count; k++) {
        int64_t coordinate = ndmi_resolve_index(rule, load_integer(index + k * step, rule->dtype));
        out->has_bad |= coordinate < 0;
        out->buffer[k] = coordinate < 0 ? NDMI_NOWHERE : coordinate;
    }
    out->has_gaps = out->has_bad;
}

/* Gives the coordinates only if all lie on the axis. */
static bool resolve_on_axis(ndmi_coordinates *out, const char *index, int64_t step, int count,
                            const ndmi_index_rule *rule)
{
    if (is_dense(rule, step, NDM_I32))
        return widen(out->buffer, index, sizeof(int32_t), count, rule, NDM_I32);
    if (!is_dense(rule, step, NDM_I64))
        return widen(out->buffer, index, step, count, rule, rule->dtype);
    if (rule->base != 0 || (uintptr_t)index % sizeof(int64_t) != 0)
        return widen(out->buffer, index, sizeof(int64_t), count, rule, NDM_I64);
    out->at = (const void *)index;
    return LEVEL(on_axis)(index, step, count, rule);
}

void LEVEL(resolve)(ndmi_coordinates *out, const char *index, int64_t step, int count,
                    const ndmi_index_rule *rule)
{
    out->count = count;
    out->has_gaps = out->has_bad = false;
    out->at = out->buffer;
    /* Where many are off the axis, the first few spare the whole batch a pass. */
    if ((count <= PROBED || LEVEL(on_axis)(index, step, PROBED, rule)) &&
        resolve_on_axis(out, index, step, count, rule))
        return;
    out->at = out->buffer;
    resolve_off_axis(out, index, step, rule);
}
