// From a fused move's places to its entries, their keys and their source rows; and the check of
// them all.
#pragma once

#include "kernels/cuda/common/dynamic.cuh"
#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/fused/params.h"

constexpr int64_t NO_SOURCE = INT64_MIN;

// An entry that takes no part is loaded from here. With a condition on the load itself, the
// compiler would wait for it before it starts the next.
static __device__ const uint4 NOTHING = {};

NDMI_DEVICE_INLINE const char *or_nothing(bool takes_part, const char *address)
{
    return takes_part ? address : reinterpret_cast<const char *>(&NOTHING);
}

NDMI_DEVICE_INLINE int64_t map_number(const ndmi_fusion &fusion, const ndmi_map &map,
                                      int64_t number)
{
    return map.count ? ndmi_map_number(&fusion, map, number) : number * map.stride;
}

static __device__ __noinline__ int64_t resolve_outlier(const ndmi_fusion &fusion, int k,
                                                       uint64_t value)
{
    ndmi_index_rule rule = ndmi_rule_of(&fusion, k);
    return ndmi_resolve_index(&rule, value);
}

// U entries, whose loads are in flight together. The move must have some entry.
template <int U> struct Entries {
    const ndmi_fusion &fusion;
    int64_t entry[U];
    uint32_t live = 0, bad = 0; // a bit for each

    NDMI_DEVICE_INLINE explicit Entries(const ndmi_fusion &fusion) : fusion(fusion) {}
    NDMI_DEVICE_INLINE bool is_live(int u) const { return live >> u & 1; }

    // One that takes no part becomes entry 0, so that loads need no test.
    NDMI_DEVICE_INLINE void set(int u, int64_t number, bool takes_part)
    {
        entry[u] = takes_part ? number : 0;
        live |= uint32_t{takes_part} << u;
    }

    // Takes the entry at a place of `order`.
    NDMI_DEVICE_INLINE void set_from_order(int u, int64_t place, bool exists, int64_t counted)
    {
        uint64_t number = exists ? ndmi_position_at(&fusion, &fusion.order, place) : 0;
        bad |= uint32_t{number >= static_cast<uint64_t>(fusion.entries)} << u;
        set(u, static_cast<int64_t>(number), exists && number < static_cast<uint64_t>(counted));
    }

    NDMI_DEVICE_INLINE void add_terms(int first, int end, int64_t (&number)[U])
    {
#pragma unroll 1
        for (int k = first; k < end; k++) {
            const ndmi_term &term = fusion.term[k];
            int64_t offset[U];
            uint64_t value[U];
            map(entry, offset, [&](int64_t e) { return map_number(fusion, term.offset, e); });
            load_integers(term.data, term.dtype, value, [&](int u) { return offset[u]; });
#pragma unroll
            for (int u = 0; u < U; u++) {
                int64_t coordinate = static_cast<int64_t>(value[u]) - fusion.base;
                if (static_cast<uint64_t>(coordinate) >= static_cast<uint64_t>(term.extent)) {
                    coordinate = is_live(u) ? resolve_outlier(fusion, k, value[u]) : NDMI_SKIPPED;
                    bad |= uint32_t{coordinate == NDMI_BAD} << u;
                    live &= ~(uint32_t{coordinate < 0} << u);
                }
                number[u] += coordinate * term.multiplier;
            }
        }
    }

    // NO_SOURCE for an entry that takes no part.
    NDMI_DEVICE_INLINE void find_sources(int64_t (&src)[U])
    {
        int64_t row[U] = {};
        add_terms(fusion.dst_terms, fusion.term_count, row);
#pragma unroll
        for (int u = 0; u < U; u++)
            src[u] = is_live(u) ? source_of(u, row[u]) : NO_SOURCE;
    }

    NDMI_DEVICE_INLINE int64_t source_of(int u, int64_t row) const
    {
        return map_number(fusion, fusion.src_row, row) + map_number(fusion, fusion.src, entry[u]);
    }

    // Looks at every index. The key is negative for an entry that takes no part. `row` is the
    // number that the source's terms give.
    NDMI_DEVICE_INLINE void find_keys(int64_t (&key)[U], int64_t (&row)[U])
    {
        map(entry, row, [](int64_t) { return int64_t{0}; });
        map(entry, key, [&](int64_t e) { return map_number(fusion, fusion.key, e); });
        add_terms(0, fusion.dst_terms, key);
        add_terms(fusion.dst_terms, fusion.term_count, row);
#pragma unroll
        for (int u = 0; u < U; u++)
            key[u] = is_live(u) ? key[u] : NDMI_SKIPPED;
    }
};

NDMI_DEVICE_INLINE int64_t offset_at(const ndmi_fusion &fusion, int64_t k)
{
    return static_cast<int64_t>(ndmi_position_at(&fusion, &fusion.offsets, k));
}

NDMI_DEVICE_INLINE bool offset_is_bad(const ndmi_fusion &fusion, int64_t k)
{
    uint64_t offset = offset_at(fusion, k);
    return offset > static_cast<uint64_t>(fusion.entries) ||
           (k > 0 && offset < static_cast<uint64_t>(offset_at(fusion, k - 1)));
}

// The places that are checked. If the offsets are bad, these are still within the entries.
struct CheckedPlaces {
    int64_t first = 0, end;

    NDMI_DEVICE_INLINE explicit CheckedPlaces(const ndmi_fusion &fusion) : end(fusion.entries)
    {
        if (fusion.grouping == NDMI_BY_OFFSETS) {
            first = max(offset_at(fusion, 0), int64_t{0});
            end = min(offset_at(fusion, fusion.rows), end);
        }
    }

    template <int U>
    NDMI_DEVICE_INLINE void take(Entries<U> &entries, int u, int64_t place, int64_t counted) const
    {
        bool exists = place >= first && place < end;
        if (entries.fusion.grouping == NDMI_BY_OFFSETS && entries.fusion.order.data)
            entries.set_from_order(u, place, exists, counted);
        else
            entries.set(u, place, exists && place < counted);
    }
};

// A bad offset is reported before any place.
NDMI_DEVICE_INLINE int64_t rank_of_place(const ndmi_fusion &fusion, int64_t place)
{
    return place + (fusion.grouping == NDMI_BY_OFFSETS ? fusion.rows + 1 : 0);
}

static __device__ __noinline__ ndmi_index_fault fault_of_rank(const ndmi_fusion &fusion,
                                                              int64_t rank)
{
    ndmi_index_fault fault;
    int64_t place = rank - rank_of_place(fusion, 0);
    if (place < 0)
        ndmi_offset_is_bad(&fusion, rank, &fault);
    else
        ndmi_place_is_bad(&fusion, place, &fault);
    return fault;
}

static __device__ __noinline__ void report_rank(const ndmi_fused_params &params, int64_t rank)
{
    ndmi_index_fault fault = fault_of_rank(params.fusion, rank);
    if (!params.is_small) {
        params.counters[rank < rank_of_place(params.fusion, 0) ? NDMI_BAD_OFFSETS : NDMI_ANY_BAD] =
            1;
        report_fault(params.log, rank, fault);
    } else if (claim_whole_report(params.log)) {
        seal_report(params.log, fault);
    }
}

// What is bad in a move.
struct Verdict {
    bool offsets = false, entries = false;

    NDMI_DEVICE_INLINE bool stops(const ndmi_fusion &fusion) const
    {
        return (offsets || entries) && !fusion.reads;
    }
};

// For all threads of a block. In a small move, thread e checks offset e and place e, and gets that
// entry's key. A larger one has been checked.
NDMI_DEVICE_INLINE Verdict judge(const ndmi_fused_params &params, int64_t counted,
                                 int64_t (&key)[1])
{
    const ndmi_fusion &fusion = params.fusion;
    __shared__ unsigned first_bad;
    key[0] = NDMI_SKIPPED;
    if (!params.is_small)
        return params.counters ? Verdict{params.counters[NDMI_BAD_OFFSETS] != 0,
                                         params.counters[NDMI_ANY_BAD] != 0}
                               : Verdict{};
    int64_t mine = threadIdx.x;
    bool bad_offset =
        fusion.grouping == NDMI_BY_OFFSETS && mine <= fusion.rows && offset_is_bad(fusion, mine);
    Entries<1> entries(fusion);
    if (mine < fusion.entries && (fusion.can_fail || fusion.grouping == NDMI_BY_KEYS)) {
        CheckedPlaces(fusion).take(entries, 0, mine, counted);
        int64_t unused[1];
        entries.find_keys(key, unused);
    }
    if (!fusion.can_fail)
        return {};
    if (mine == 0)
        first_bad = UINT32_MAX;
    if (!__syncthreads_or(bad_offset || entries.bad))
        return {};
    if (bad_offset || entries.bad)
        atomicMin(&first_bad,
                  static_cast<unsigned>(bad_offset ? mine : rank_of_place(fusion, mine)));
    __syncthreads();
    if (blockIdx.x == 0 && mine == 0)
        report_rank(params, first_bad);
    return {first_bad < rank_of_place(fusion, 0), true};
}

// Pinned memory may lie at any address.
static __device__ __noinline__ Bits128 load_anywhere(int32_t dtype, const char *address)
{
    if (reinterpret_cast<uintptr_t>(address) % ndmi_width(ndmi_part(dtype)) == 0)
        return load_any(dtype, address);
    Bits128 bits = {};
    for (int k = 0; k < ndmi_width(dtype); k++)
        (k < 8 ? bits.real : bits.imaginary) |= uint64_t{load_aligned<1>(address + k)} << k % 8 * 8;
    return bits;
}

static __device__ __noinline__ void store_anywhere(int32_t dtype, char *address, Bits128 bits)
{
    if (reinterpret_cast<uintptr_t>(address) % ndmi_width(ndmi_part(dtype)) == 0)
        return store_any(dtype, address, bits);
    for (int k = 0; k < ndmi_width(dtype); k++)
        store_aligned<1>(address + k,
                         static_cast<uint32_t>((k < 8 ? bits.real : bits.imaginary) >> k % 8 * 8));
}

NDMI_DEVICE_INLINE void store_position(char *address, int32_t dtype, int64_t position)
{
    if (dtype == NDM_I32)
        store_aligned<4>(address, static_cast<uint32_t>(position));
    else
        store_aligned<8>(address, position);
}
