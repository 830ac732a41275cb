/* The innermost loops of gathers and scatters of cells.
 *
 *     dst[e] = src[at[e]]                 as in a batch of 256 entries
 *     dst[at[e]] (op)= src[e] */
#include "kernels/cpu/common/cell.h"
#include "kernels/cpu/common/prefetch.h"
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/simd/float_row.h"

enum { MIN_PREFETCHED = 32 }; /* bytes; the processor runs far enough ahead of narrower cells */

static const char zeros[NDMI_WIDEST_CELL];

/* Which entries of a line take part, if not all do. */
typedef struct listing {
    int count;
    uint16_t k[NDMI_LONGEST_BATCH];
} listing;

/* The last part may overlap another, so it is computed first. */
NDMI_INLINE void add_float_row(char *cell, const char *value, int32_t dtype, int width, int unit)
{
#define ADD_ROW(scalar, integer, bytes, quiet_nan)                                   \
    do {                                                                             \
        DECLARE_VECTORS(scalar, integer, bytes);                                     \
        int64_t last = width - (bytes);                                              \
        numbers tail = *(numbers *)(cell + last) + *(const numbers *)(value + last); \
        for (int64_t at = 0; at < last && (at == 0 || unit > 16); at += (bytes)) {   \
            numbers sums = *(numbers *)(cell + at) + *(const numbers *)(value + at); \
            *(bits *)(cell + at) = SETTLED(sums, integer, quiet_nan);                \
        }                                                                            \
        *(bits *)(cell + last) = SETTLED(tail, integer, quiet_nan);                  \
    } while (0)
    FOR_FLOAT_VECTOR(dtype, unit, ADD_ROW);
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
    else if (unit > 0)
        add_float_row(cell, value, dtype, width, unit);
    else
        reduce_and_settle(action, dtype, cell, value, width / ndmi_width(dtype));
}

/* In unsigned arithmetic, which is defined for any coordinate. */
NDMI_INLINE char *cell_at(const char *table, uint64_t at, int64_t stride)
{
    return (char *)((uintptr_t)table + at * (uint64_t)stride); // NOLINT(performance-no-int-to-ptr)
}

/* A gap gives zeros, without a branch. */
NDMI_INLINE char *cell_or_zeros(const char *table, int64_t at, int64_t stride)
{
    uintptr_t to_zeros =
        (uintptr_t)zeros - (uintptr_t)cell_at(table, (uint64_t)NDMI_NOWHERE, stride);
    /* The sign is quicker to test, but byte offsets, whose stride is 1, may be negative. */
    bool is_gap = __builtin_constant_p(stride) && stride > 1 ? at < 0 : at == NDMI_NOWHERE;
    return cell_at(cell_at(table, (uint64_t)at, stride), to_zeros & -(uintptr_t)is_gap, 1);
}

/* As many requests for each cell, wherever it lies, or their number could not be foreseen. */
NDMI_INLINE void prefetch_cell(const char *cell, int width)
{
    for (int at = 0; at < width; at += NDMI_CACHE_LINE)
        __builtin_prefetch(cell + at);
    __builtin_prefetch(cell + width - 1);
}

NDMI_INLINE void prefetch_next_batch(const ndmi_indexed_line *line, int64_t k)
{
    __builtin_prefetch(cell_at(line->next_index, (uint64_t)k, line->index_step));
}

NDMI_INLINE int lead_of(const ndmi_indexed_line *line, int width, int unit)
{
    return width >= MIN_PREFETCHED && (unit == 0 || unit >= MIN_PREFETCHED) ? line->lead : 0;
}

/* The loops take the line by value, so that no store can alias it. */

/* For coordinates with gaps, or of which only those on a list take part. */
NDMI_INLINE int move_some(const ndmi_indexed_line h, const listing *list, int action, int32_t dtype,
                          int width, int unit)
{
    const int64_t *at = h.coordinates->at;
    const uint16_t *listed = action != NDMI_GATHER && list ? list->k : NULL;
    int64_t begin = listed ? 0 : h.first, end = listed ? list->count : h.end;
    int64_t known = listed ? end : h.coordinates->count, lead = lead_of(&h, width, unit);
    for (int64_t turn = begin, asked = begin ? begin + lead : 0; turn < end; turn++) {
        for (; lead && asked <= turn + lead && asked < known; asked++) {
            int64_t k = listed ? listed[asked] : asked;
            prefetch_cell(cell_or_zeros(h.table + k * h.slice_step, at[k], h.table_stride), width);
            if (listed) /* the processor cannot foresee which values */
                prefetch_cell(h.values + (k - h.first) * h.value_step, width);
        }
        int64_t k = listed ? listed[turn] : turn;
        char *slice = h.table + k * h.slice_step;
        meet(action == NDMI_GATHER ? cell_or_zeros(slice, at[k], h.table_stride)
                                   : slice + at[k] * h.table_stride,
             h.values + (k - h.first) * h.value_step, action, dtype, width, unit);
    }
    return h.end;
}

NDMI_INLINE uint64_t coordinate_at(const ndmi_plain_index *index, int64_t k, int32_t index_dtype)
{
    return load_integer(index->data + k * index->step, index_dtype) - (uint64_t)index->base;
}

NDMI_INLINE int move_plain(const ndmi_indexed_line h, const ndmi_plain_index index,
                           int32_t index_dtype, int action, int32_t dtype, int width, int unit)
{
    int64_t lead = lead_of(&h, width, unit), prefetch_end = lead ? index.count - lead : 0;
    for (int64_t k = 0; h.first == 0 && k < ndmi_min(lead, index.count); k++)
        prefetch_cell(cell_at(h.table + k * h.slice_step, coordinate_at(&index, k, index_dtype),
                              h.table_stride),
                      width);
    char *slice = h.table + h.first * h.slice_step, *value = h.values;
    _Pragma("GCC unroll 4") for (int64_t k = h.first; k < h.end; k++)
    {
        if (lead && k < prefetch_end)
            prefetch_cell(cell_at(slice + lead * h.slice_step,
                                  coordinate_at(&index, k + lead, index_dtype), h.table_stride),
                          width);
        uint64_t at = coordinate_at(&index, k, index_dtype);
        if (__builtin_expect(at > index.last, false))
            return (int)k;
        meet(slice + (int64_t)at * h.table_stride, value, action, dtype, width, unit);
        slice += h.slice_step;
        value += h.value_step;
    }
    return h.end;
}

/* The same for scalars along the fastest axis of all three operands. */
NDMI_INLINE int move_dense(const ndmi_indexed_line h, ndmi_plain_index index, int32_t index_dtype,
                           int action, int32_t dtype, int width, int unit)
{
    enum { GROUP = 4 };
    int64_t k = h.first;
    char *value = h.values;
    index.step = ndmi_width(index_dtype);
    for (; k + GROUP <= h.end; k += GROUP, value += (int64_t)GROUP * width) {
        prefetch_next_batch(&h, k);
        /* Some processors hold a load back until they know where each earlier store goes. */
        uint64_t at[GROUP];
        _Pragma("GCC unroll 4") for (int64_t j = 0; j < GROUP; j++)
        {
            at[j] = coordinate_at(&index, k + j, index_dtype);
            if (__builtin_expect(at[j] > index.last, false))
                return (int)k;
        }
        _Pragma("GCC unroll 4") for (int64_t j = 0; j < GROUP; j++)
            meet(h.table + at[j] * (uint64_t)width, value + j * width, action, dtype, width, unit);
    }
    _Pragma("GCC unroll 1") for (; k < h.end; k++, value += width)
    {
        uint64_t at = coordinate_at(&index, k, index_dtype);
        if (at > index.last)
            break;
        meet(h.table + at * (uint64_t)width, value, action, dtype, width, unit);
    }
    return (int)k;
}

NDMI_INLINE int gather_dense_with_gaps(const ndmi_indexed_line h, int width, int unit)
{
    const int64_t *at = h.coordinates->at;
    for (int64_t k = h.first; k < h.end; k += NDMI_CACHE_LINE / (int)sizeof *at)
        prefetch_next_batch(&h, k);
    _Pragma("GCC unroll 8") for (int64_t k = h.first; k < h.end; k++) ndmi_copy_cell(
        h.values + (k - h.first) * width, cell_or_zeros(h.table, at[k], width), width, unit);
    return h.end;
}

/* `index` is NULL if some entries take no part: their coordinates have gaps, or `list` omits them.
 */
NDMI_INLINE int move_cells(const ndmi_indexed_line *line, const ndmi_plain_index *index,
                           const listing *list, int action, int32_t dtype, int width, int unit)
{
    bool is_dense = is_scalar(width) && line->table_stride == width && line->value_step == width &&
                    line->slice_step == 0;
    if (!index)
        return is_dense && action == NDMI_GATHER
                   ? gather_dense_with_gaps(*line, width, unit)
                   : move_some(*line, list, action, dtype, width, unit);
    if (index->dtype == NDM_I32)
        return is_dense && index->step == sizeof(int32_t)
                   ? move_dense(*line, *index, NDM_I32, action, dtype, width, unit)
                   : move_plain(*line, *index, NDM_I32, action, dtype, width, unit);
    return is_dense && index->step == sizeof(int64_t)
               ? move_dense(*line, *index, NDM_I64, action, dtype, width, unit)
               : move_plain(*line, *index, NDM_I64, action, dtype, width, unit);
}

#define PARAMETERS const ndmi_indexed_line *line, const ndmi_plain_index *index, const listing *list

static __attribute__((noinline)) int gather(PARAMETERS)
{
#define GATHER(width, unit) return move_cells(line, index, list, NDMI_GATHER, NDM_U8, width, unit)
    NDMI_FOR_WIDTH(line->width, GATHER);
}

static __attribute__((noinline)) int scatter(PARAMETERS)
{
#define SCATTER(width, unit) return move_cells(line, index, list, NDMI_SCATTER, NDM_U8, width, unit)
    NDMI_FOR_WIDTH(line->width, SCATTER);
}

NDMI_INLINE int reduce_dtype(PARAMETERS, int32_t reduction, int32_t dtype)
{
    int width = line->width;
    if (width == ndmi_width(dtype))
        return move_cells(line, index, list, reduction, dtype, ndmi_width(dtype), 0);
    if (reduction != NDM_SUM || !ndmi_is_float(dtype))
        return line->coordinates ? move_some(*line, list, reduction, dtype, width, 0) : line->first;
    if (width < 16 && dtype == NDM_F32)
        return move_cells(line, index, list, reduction, dtype, width, 8);
    if (width < NDMI_WIDEST_UNIT)
        return move_cells(line, index, list, reduction, dtype, width, 16);
    return move_cells(line, index, list, reduction, dtype, width, NDMI_WIDEST_UNIT);
}

#define REDUCE(reduction, dtype) return reduce_dtype(line, index, list, reduction, dtype)

static __attribute__((noinline)) int add(PARAMETERS)
{
    FOR_ARITHMETIC(NDM_SUM, line->dtype, REDUCE);
}

static __attribute__((noinline)) int reduce(PARAMETERS)
{
    FOR_OTHER_REDUCTION(line->action, line->dtype, REDUCE);
}

NDMI_INLINE int act(PARAMETERS)
{
    switch (line->action) {
    case NDMI_GATHER: return gather(line, index, list);
    case NDMI_SCATTER: return scatter(line, index, list);
    case NDM_SUM: return add(line, index, list);
    default: return reduce(line, index, list);
    }
}

/* A branch for each entry would be guessed wrong every other time. */
static void list_own(listing *list, const ndmi_indexed_line *line)
{
    const int64_t *at = line->coordinates->at;
    uint64_t first = (uint64_t)line->own_first;
    uint64_t own = line->own_count ? (uint64_t)line->own_count : INT64_MAX;
    int64_t count = 0, end = line->end;
    _Pragma("GCC unroll 4") for (int64_t k = line->first; k < end; k++)
    {
        list->k[count] = (uint16_t)k;
        count += (uint64_t)at[k] - first < own;
    }
    list->count = (int)count;
}

void LEVEL(move_indexed)(const ndmi_indexed_line *line)
{
    const ndmi_coordinates *coordinates = line->coordinates;
    if (!coordinates->has_gaps && !line->own_count) {
        const ndmi_plain_index all = {.data = (const char *)coordinates->at,
                                      .step = sizeof(int64_t),
                                      .dtype = NDM_I64,
                                      .count = coordinates->count,
                                      .last = UINT64_MAX}; /* offsets may be negative */
        act(line, &all, NULL);
    } else if (line->action == NDMI_GATHER) {
        gather(line, NULL, NULL);
    } else {
        listing list;
        list_own(&list, line);
        act(line, NULL, &list);
    }
}

int LEVEL(move_while_on_axis)(const ndmi_indexed_line *line, const ndmi_plain_index *index)
{
    return act(line, index, NULL);
}
