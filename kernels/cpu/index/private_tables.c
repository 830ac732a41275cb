/* Sums whose order is free, in a table for each thread.
 *
 *     dst[index[e]] += src[e]             as in 8 million integers counted into 256 bins */
#include "kernels/cpu/common/reduce.h"
#include "kernels/cpu/index/index.h"

/* Adding it changes no number: -0 for floats. */
static uint64_t identity_of(int32_t scalar)
{
    return (uint64_t)ndmi_is_float(scalar) << (8 * ndmi_width(scalar) - 1);
}

void ndmi_cpu_clear_tables(void *params, ndmi_share share)
{
    const ndmi_direct_params *scatter = params;
    int32_t scalar = ndmi_part(scatter->index.plan->cast.to);
    int width = ndmi_width(scalar);
    char identity[sizeof(uint64_t)];
    store_bits(identity, width, identity_of(scalar));
    for (int worker = 0; worker < scatter->workers; worker++)
        scatter->index.mover.simd->move(scatter->private_tables + worker * scatter->table_bytes +
                                            share.begin * width,
                                        width, identity, 0, share.end - share.begin, width);
}

/* Passing over the identity keeps the bits of a NaN that no index names. */
NDMI_INLINE void merge(const ndmi_direct_params *scatter, ndmi_share share, int32_t scalar)
{
    int width = ndmi_width(scalar);
    for (int worker = 0; worker < scatter->workers; worker++) {
        const char *table = scatter->private_tables + worker * scatter->table_bytes;
        for (int64_t at = share.begin * width; at < share.end * width; at += width)
            if (load_bits(table + at, width) != identity_of(scalar))
                reduce_and_settle(NDM_SUM, scalar, scatter->index.plan->dst + at, table + at, 1);
    }
}

void ndmi_cpu_merge_tables(void *params, ndmi_share share)
{
    const ndmi_direct_params *scatter = params;
#define MERGE(reduction, scalar) merge(scatter, share, scalar)
    FOR_ARITHMETIC(NDM_SUM, ndmi_part(scatter->index.plan->cast.to), MERGE)
}
