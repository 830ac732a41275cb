/* The innermost loops of gathers and scatters of cells.
 *
 *     dst[e] = src[index[e]]              as in one line of 4096 entries
 *     dst[index[e]] (op)= src[e] */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/simd/level.h"

/* Stands for an index dtype that has no loop of its own. */
enum { ANY_INDEX = -1 };

NDMI_INLINE uint64_t index_at(const ndmi_indexed_line *h, const char *address, int32_t dtype)
{
    return load_integer(address, dtype == ANY_INDEX ? h->rule->dtype : dtype);
}

NDMI_INLINE bool is_scalar(int width)
{
    return __builtin_constant_p(width) && width <= (int)sizeof(uint64_t);
}

NDMI_INLINE void meet(char *cell, char *value, int action, int32_t dtype, int width, int unit)
{
    if (action == NDMI_GATHER)
        ndmi_copy_cell(value, cell, width, unit);
    else if (action == NDMI_SCATTER)
        ndmi_copy_cell(cell, value, width, unit);
    else
        reduce_and_settle(action, dtype, cell, value, width / ndmi_width(dtype));
}

/* Out of line, to leave the loops their registers. */
static __attribute__((noinline, cold)) int64_t resolve(const ndmi_index_rule *rule, uint64_t value)
{
    return ndmi_resolve_index(rule, value);
}

/* One comparison passes the common index, which is on the axis as it is and is this thread's. */
NDMI_INLINE bool move_each(const ndmi_indexed_line h, int32_t index_dtype, int action,
                           int32_t dtype, int width, int unit)
{
    const uint64_t base = (uint64_t)h.rule->base, extent = (uint64_t)h.rule->extent;
    const uint64_t first = base + (uint64_t)h.own_first, own = (uint64_t)h.own_count;
    const bool prefetches = !is_scalar(width); /* the processor runs far enough ahead of scalars */
    char *table = h.table + h.own_first * h.table_stride;
    bool fine = true;
    _Pragma("GCC unroll 4") for (int64_t k = 0; k < h.count; k++)
    {
        const char *index = h.index + k * h.index_step;
        char *value = h.values + k * h.value_step, *slice = table + k * h.slice_step;
        if (prefetches && k < h.prefetch_end) {
            uint64_t ahead = index_at(&h, index + h.lead * h.index_step, index_dtype) - first;
            if (ahead < own)
                ndmi_prefetch_bytes(slice + h.lead * h.slice_step + (int64_t)ahead * h.table_stride,
                                    width);
            if (ahead < own && own < extent)
                ndmi_prefetch_bytes(value + h.lead * h.value_step, width);
        }
        uint64_t given = index_at(&h, index, index_dtype), place = given - first;
        if (__builtin_expect(place >= own, false)) {
            int64_t coordinate =
                given - base < extent ? (int64_t)(given - base) : resolve(h.rule, given);
            fine &= coordinate != NDMI_BAD;
            place = (uint64_t)(coordinate - h.own_first);
            if (action == NDMI_GATHER && coordinate < 0)
                memset(value, 0, (size_t)width);
            if (place >= own)
                continue;
        }
        meet(slice + (int64_t)place * h.table_stride, value, action, dtype, width, unit);
    }
    return fine;
}

/* Scalars along the fastest axis of all three operands get a loop whose steps are constants. */
NDMI_INLINE bool move_with_index_dtype(const ndmi_indexed_line *line, int32_t index_dtype,
                                       int action, int32_t dtype, int width, int unit)
{
    ndmi_indexed_line h = *line; /* a copy, which no store can alias */
    if (!is_scalar(width) || h.table_stride != width || h.value_step != width ||
        h.slice_step != 0 || h.index_step != ndmi_width(index_dtype) || h.own_first != 0)
        return move_each(h, index_dtype, action, dtype, width, unit);
    h.table_stride = h.value_step = width;
    h.slice_step = h.own_first = 0;
    h.index_step = ndmi_width(index_dtype);
    return move_each(h, index_dtype, action, dtype, width, unit);
}

NDMI_INLINE bool move_with_any_index(const ndmi_indexed_line *h, int action, int32_t dtype,
                                     int width, int unit)
{
    if (h->rule->dtype == NDM_I64)
        return move_with_index_dtype(h, NDM_I64, action, dtype, width, unit);
    if (h->rule->dtype == NDM_I32)
        return move_with_index_dtype(h, NDM_I32, action, dtype, width, unit);
    return move_each(*h, ANY_INDEX, action, dtype, width, unit);
}

static bool gather(const ndmi_indexed_line *h)
{
#define GATHER(width, unit) return move_with_any_index(h, NDMI_GATHER, NDM_U8, width, unit)
    NDMI_FOR_WIDTH(h->width, GATHER);
}

static bool scatter(const ndmi_indexed_line *h)
{
#define SCATTER(width, unit) return move_with_any_index(h, NDMI_SCATTER, NDM_U8, width, unit)
    NDMI_FOR_WIDTH(h->width, SCATTER);
}

NDMI_INLINE bool add_dtype(const ndmi_indexed_line *h, int32_t dtype)
{
    return h->width == ndmi_width(dtype)
               ? move_with_any_index(h, NDM_SUM, dtype, ndmi_width(dtype), 0)
               : move_each(*h, ANY_INDEX, NDM_SUM, dtype, h->width, 0);
}

static bool add(const ndmi_indexed_line *h){
#define ADD(reduction, dtype) return add_dtype(h, dtype)
    FOR_ARITHMETIC(NDM_SUM, h->dtype, ADD)}

NDMI_INLINE bool reduce_dtype(const ndmi_indexed_line *h, int32_t reduction, int32_t dtype)
{
    return h->width == ndmi_width(dtype)
               ? move_each(*h, ANY_INDEX, reduction, dtype, ndmi_width(dtype), 0)
               : move_each(*h, ANY_INDEX, reduction, dtype, h->width, 0);
}

static bool reduce(const ndmi_indexed_line *h)
{
#define REDUCE(reduction, dtype) return reduce_dtype(h, reduction, dtype)
    FOR_OTHER_REDUCTION(h->action, h->dtype, REDUCE)
}

bool LEVEL(move_indexed)(const ndmi_indexed_line *line)
{
    switch (line->action) {
    case NDMI_GATHER: return gather(line);
    case NDMI_SCATTER: return scatter(line);
    case NDM_SUM: return add(line);
    default: return reduce(line);
    }
}

/* A coordinate is on the axis if neither it nor last - coordinate has its top bit set. */
NDMI_INLINE bool each_on_axis(const char *index, int64_t step, int64_t count,
                              const ndmi_index_rule *rule, int32_t dtype)
{
    uint64_t base = (uint64_t)rule->base, last = (uint64_t)rule->extent - 1, signs = 0;
    for (int64_t k = 0; k < count; k++) {
        uint64_t coordinate = load_integer(index + k * step, dtype) - base;
        signs |= coordinate | (last - coordinate);
    }
    return signs >> 63 == 0;
}

bool LEVEL(on_axis)(const char *index, int64_t step, int64_t count, const ndmi_index_rule *rule)
{
    if (rule->dtype == NDM_I64 && step == sizeof(int64_t))
        return each_on_axis(index, sizeof(int64_t), count, rule, NDM_I64);
    if (rule->dtype == NDM_I32 && step == sizeof(int32_t))
        return each_on_axis(index, sizeof(int32_t), count, rule, NDM_I32);
    return each_on_axis(index, step, count, rule, rule->dtype);
}
