/* Sums whose order is free, in a table for each thread. */
#include "kernels/cpu/index.h"
#include "kernels/cpu/simd/fold.h"

/* Adding it changes no number: -0 for floats. */
static uint64_t identity_of(int32_t scalar)
{
    return (uint64_t)ndmi_is_float(scalar) << (8 * ndmi_width(scalar) - 1);
}

void ndmi_cpu_clear_tables(void *job, ndmi_share share)
{
    const ndmi_direct_job *write = job;
    int32_t scalar = ndmi_part(write->index.io->cast.to);
    int width = ndmi_width(scalar);
    char identity[sizeof(uint64_t)];
    store_bits(identity, width, identity_of(scalar));
    for (int worker = 0; worker < write->workers; worker++)
        write->index.mover.simd->move(write->own_tables + worker * write->table_bytes +
                                          share.begin * width,
                                      width, identity, 0, share.end - share.begin, width);
}

/* Passing over the identity keeps the bits of a NaN that no index names. */
NDMI_INLINE void merge(const ndmi_direct_job *write, ndmi_share share, int32_t scalar)
{
    int width = ndmi_width(scalar);
    for (int worker = 0; worker < write->workers; worker++) {
        const char *table = write->own_tables + worker * write->table_bytes;
        for (int64_t at = share.begin * width; at < share.end * width; at += width)
            if (load_bits(table + at, width) != identity_of(scalar))
                fold_and_settle(NDM_SUM, scalar, write->index.io->dst + at, table + at, 1);
    }
}

void ndmi_cpu_merge_tables(void *job, ndmi_share share)
{
    const ndmi_direct_job *write = job;
#define MERGE(reduction, scalar) merge(write, share, scalar)
    FOR_ARITHMETIC(NDM_SUM, ndmi_part(write->index.io->cast.to), MERGE)
}
