// Reading an index, and reporting a bad one.
#pragma once

#include "kernels/cuda/nest.cuh"

NDMI_DEVICE_INLINE uint64_t load_index(const ndmi_index_source &index, int64_t offset)
{
    const char *address = index.data + offset;
    int32_t dtype = index.rule.dtype;
    if (dtype >= NDM_I64)
        return load_aligned<8>(address);
    if (dtype >= NDM_I32)
        return dtype == NDM_I32 ? int64_t{as_signed<4>(load_aligned<4>(address))}
                                : load_aligned<4>(address);
    if (dtype >= NDM_I16)
        return dtype == NDM_I16 ? int64_t{as_signed<2>(load_aligned<2>(address))}
                                : load_aligned<2>(address);
    return dtype == NDM_I8 ? int64_t{as_signed<1>(load_aligned<1>(address))}
                           : load_aligned<1>(address);
}

// The first call to get here owns the report until the host takes it. Of its threads, only those
// that lower the position take the lock, so an index full of bad values is not slow.
static __device__ __noinline__ void report_bad_index(const ndmi_index_source &index,
                                                     const ndmi_index_nest &nest, int64_t item)
{
    int64_t position = offset_of<NDMI_ROLES>(nest, item, NDMI_POSITION);
    unsigned long long inverted = ~static_cast<unsigned long long>(position);
    ndmi_fault_race *race = index.race;
    const volatile unsigned long long &best = race->inverted_position;
    if (best >= inverted)
        return;
    unsigned long long owner = atomicCAS(&race->call, 0ULL, index.call);
    if ((owner != 0 && owner != index.call) ||
        atomicMax(&race->inverted_position, inverted) >= inverted)
        return;
    while (atomicCAS(&race->lock, 0U, 1U) != 0)
        if (best != inverted)
            return;
    __threadfence_system();
    if (best == inverted) {
        uint64_t value = load_index(index, offset_of<NDMI_ROLES>(nest, item, NDMI_INDEX));
        *index.report = {1, {index.rule, position, value}};
    }
    __threadfence_system();
    atomicExch(&race->lock, 0U);
}

// Resolves the index of each of a thread's items; those past the end are skipped.
template <int U, int ROLES>
NDMI_DEVICE_INLINE void resolve_items(const ndmi_index_source &index, const ndmi_index_nest &nest,
                                      const Items<U, ROLES> &items, int64_t (&coordinate)[U])
{
    uint64_t value[U];
#pragma unroll
    for (int u = 0; u < U; u++)
        value[u] = load_index(index, items.offset[u][NDMI_INDEX]);
#pragma unroll
    for (int u = 0; u < U; u++) {
        coordinate[u] = items.exists(u) ? ndmi_resolve_index(&index.rule, value[u]) : NDMI_SKIPPED;
        if (coordinate[u] == NDMI_BAD)
            report_bad_index(index, nest, first_item<U>() + u * THREADS);
    }
}
