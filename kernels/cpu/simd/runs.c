/* Sums runs of entries into narrow rows, which stay in registers meanwhile.
 *
 *     dst[s, c] += src[at[e], c] for e in run s       as in 8 element corners for each mesh node */
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/simd/float_row.h"

enum { LEAD = 32 }; /* entries to ask for ahead */

/* `parts` is a constant. Those past the row's end repeat its last. */
#define ADD_RUN(scalar, integer, bytes, quiet_nan)                                           \
    do {                                                                                     \
        DECLARE_VECTORS(scalar, integer, bytes);                                             \
        numbers sums[NDMI_NARROW_ROW / 16];                                                  \
        int64_t offset[NDMI_NARROW_ROW / 16];                                                \
        for (int part = 0; part < parts; part++) {                                           \
            offset[part] = ndmi_min((int64_t)part * (bytes), runs->width - (bytes));         \
            sums[part] = *(numbers *)(cell + offset[part]);                                  \
        }                                                                                    \
        for (; k < end; k++) {                                                               \
            __builtin_prefetch(runs->values + runs->at[ndmi_min(k + LEAD, last)]);           \
            for (int part = 0; part < parts; part++)                                         \
                sums[part] += *(const numbers *)(runs->values + runs->at[k] + offset[part]); \
        }                                                                                    \
        for (int part = 0; part < parts; part++)                                             \
            *(bits *)(cell + offset[part]) = SETTLED(sums[part], integer, quiet_nan);        \
    } while (0)

NDMI_INLINE void add_run(const ndmi_runs *runs, char *cell, int64_t k, int64_t end, int64_t last,
                         int32_t dtype, int unit)
{
    int width = ndmi_width(dtype), parts = unit > 16 ? NDMI_NARROW_ROW / VECTOR_BYTES : 2;
    if (unit > width) {
        FOR_FLOAT_VECTOR(dtype, unit, ADD_RUN);
        return;
    }
    uint64_t sum = load_bits(cell, width);
    for (; k < end; k++)
        sum = reduce_bits(NDM_SUM, dtype, sum, load_bits(runs->values + runs->at[k], width));
    store_bits(cell, width, !is_nan(dtype, sum) ? sum : dtype == NDM_F32 ? F32_NAN : F64_NAN);
}

/* It takes a copy, which no store can alias. */
NDMI_INLINE void add_each(const ndmi_runs runs, int32_t dtype, int unit)
{
    int64_t first = 0, last = runs.end[runs.count - 1] - 1;
    for (int r = 0; r < runs.count; first = runs.end[r++])
        add_run(&runs, runs.table + runs.row[r] * runs.table_stride, first, runs.end[r], last,
                dtype, unit);
}

NDMI_INLINE void add_dtype(const ndmi_runs *runs, int32_t dtype)
{
    if (runs->width >= 32)
        add_each(*runs, dtype, 32);
    else if (runs->width >= 16)
        add_each(*runs, dtype, 16);
    else if (runs->width >= 8 || dtype == NDM_F64)
        add_each(*runs, dtype, 8);
    else
        add_each(*runs, dtype, 4);
}

void LEVEL(add_runs)(const ndmi_runs *runs)
{
    if (runs->dtype == NDM_F32)
        add_dtype(runs, NDM_F32);
    else
        add_dtype(runs, NDM_F64);
}
