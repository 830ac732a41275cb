// Finds a fused move's segments, and resolves their entries into source rows and weights.
#pragma once

#include "kernels/cuda/fused/total.cuh"

struct Segment {
    int64_t key = 0, first = 0, length = 0;
    bool exists = false;
};

// A small move's entries, sorted by key. Segment e is that of entry e if it is the first with its
// key.
struct SortedFew {
    int64_t key[NDMI_FEW_ENTRIES];
    uint16_t first[NDMI_FEW_ENTRIES], length[NDMI_FEW_ENTRIES];
    uint8_t entry[NDMI_FEW_ENTRIES];

    NDMI_DEVICE_INLINE void sort(int count, int64_t own)
    {
        int mine = threadIdx.x, place = 0, equal = 0;
        bool is_first = own >= 0;
        key[mine] = own;
        __syncthreads();
        for (int other = 0; other < count && mine < count; other++) {
            bool precedes = key[other] == own && other < mine;
            place += key[other] < own || precedes;
            equal += key[other] == own;
            is_first &= !precedes;
        }
        if (mine < count)
            entry[place] = static_cast<uint8_t>(mine);
        first[mine] = static_cast<uint16_t>(place);
        length[mine] = static_cast<uint16_t>(is_first ? equal : 0);
        __syncthreads();
    }
};

static __shared__ SortedFew few;

NDMI_DEVICE_INLINE int64_t word_at(const void *array, int bytes, int64_t k)
{
    return bytes == 4 ? static_cast<const uint32_t *>(array)[k]
                      : static_cast<const int64_t *>(array)[k];
}

// U entries, as the threads that apply them need them.
template <class A, int U> struct Resolved {
    int64_t src[U], entry[U];
    typename A::Weight weight[U];
};

struct Move {
    const ndmi_fused_params &params;
    const ndmi_fusion &fusion;
    int64_t counted;
    bool all_empty;

    NDMI_DEVICE_INLINE bool by_keys() const
    {
        return fusion.grouping == NDMI_BY_KEYS && !all_empty;
    }

    NDMI_DEVICE_INLINE Segment of_row(int64_t row) const
    {
        if (all_empty)
            return {row, 0, 0, true};
        if (fusion.grouping == NDMI_BY_BAGS)
            return {row, row * fusion.bag, fusion.bag, true};
        uint64_t ends[2];
        load_integers(fusion.offsets.data, fusion.offsets.dtype, ends,
                      [&](int u) { return (row + u) * fusion.offsets.step; });
        return {row, static_cast<int64_t>(ends[0]) - fusion.base,
                static_cast<int64_t>(ends[1] - ends[0]), true};
    }

    NDMI_DEVICE_INLINE Segment of_list(ndmi_segment listed) const
    {
        const ndmi_entry_list &list = params.segments.list;
        return {word_at(list.keys, list.key_bytes, listed.start), listed.start, listed.length,
                listed.length > 0};
    }

    NDMI_DEVICE_INLINE int64_t short_count() const
    {
        return !by_keys()        ? fusion.rows
               : params.is_small ? fusion.entries
                                 : params.counters[NDMI_SHORT_COUNT];
    }

    NDMI_DEVICE_INLINE Segment short_segment(int64_t number) const
    {
        if (by_keys() && params.is_small)
            return {few.key[number], few.first[number], few.length[number], few.length[number] > 0};
        if (by_keys())
            return of_list(params.segments.short_segments[number]);
        Segment segment = of_row(number);
        return params.long_blocks && segment.length >= params.segments.min_long ? Segment{}
                                                                                : segment;
    }

    // Bags are all long, or none is.
    NDMI_DEVICE_INLINE int64_t long_count() const
    {
        return all_empty                         ? 0
               : fusion.grouping == NDMI_BY_BAGS ? fusion.rows
                                                 : params.counters[NDMI_LONG_COUNT];
    }

    NDMI_DEVICE_INLINE Segment long_segment(int64_t number) const
    {
        if (by_keys())
            return of_list(params.segments.long_segments[number]);
        return of_row(fusion.grouping == NDMI_BY_BAGS ? number : params.long_rows[number]);
    }

    // Gives each of U places its entry; or by keys, whatever the list has for it.
    template <int U>
    NDMI_DEVICE_INLINE void find_entries(Entries<U> &entries, const int64_t (&place)[U],
                                         uint32_t exists) const
    {
        const ndmi_entry_list &list = params.segments.list;
        uint64_t number[U];
        auto for_each_place = [&](auto find) {
#pragma unroll
            for (int u = 0; u < U; u++)
                number[u] = find(place[u]);
        };
        if (fusion.order.data) {
            load_integers(fusion.order.data, fusion.order.dtype, number,
                          [&](int u) { return place[u] * fusion.order.step; });
            map(number, number, [&](uint64_t n) { return n - fusion.base; });
        } else if (fusion.grouping == NDMI_BY_OFFSETS) {
            for_each_place([](int64_t at) { return at; });
        } else if (fusion.grouping == NDMI_BY_BAGS) {
            for_each_place(
                [&](int64_t at) { return map_number(fusion, fusion.entry_of_place, at); });
        } else if (params.is_small) {
            for_each_place([](int64_t at) { return few.entry[at]; });
        } else if (list.value_bytes == 4) {
            for_each_place([&](int64_t at) { return word_at(list.values, 4, at); });
        } else {
            for_each_place([&](int64_t at) { return word_at(list.values, 8, at); });
        }
#pragma unroll
        for (int u = 0; u < U; u++)
            entries.set(u, static_cast<int64_t>(number[u]),
                        exists >> u & 1 && (fusion.grouping == NDMI_BY_KEYS ||
                                            number[u] < static_cast<uint64_t>(counted)));
    }

    template <class A, int U>
    NDMI_DEVICE_INLINE void unpack(Resolved<A, U> &resolved, const Entries<U> &entries) const
    {
        ndmi_packed_entry packed[U];
        map(entries.entry, packed, [&](int64_t e) {
            return params.packed ? __ldcg(params.packed + e) : static_cast<uint64_t>(e);
        });
#pragma unroll
        for (int u = 0; u < U; u++) {
            uint32_t source = static_cast<uint32_t>(packed[u]);
            resolved.weight[u] = static_cast<uint32_t>(packed[u] >> 32);
            resolved.src[u] = entries.is_live(u) && source != UINT32_MAX
                                  ? map_number(fusion, params.source_of_packed, source)
                                  : NO_SOURCE;
        }
    }

    // The entries k, k + step and so on of a segment, for one line of the row.
    template <class A, int U>
    NDMI_DEVICE_INLINE Resolved<A, U> resolve(const Segment &segment, int64_t k, int step,
                                              int64_t line) const
    {
        Resolved<A, U> resolved = {};
        map(resolved.src, resolved.src, [](int64_t) { return NO_SOURCE; });
        if (k >= segment.length)
            return resolved;
        int64_t place[U];
        uint32_t exists = 0;
#pragma unroll
        for (int u = 0; u < U; u++) {
            exists |= uint32_t{k + u * step < segment.length} << u;
            place[u] = segment.first + k + (exists >> u & 1 ? u * step : 0);
        }
        if (A::N == 1 && params.carries_values) {
            const ndmi_entry_list &list = params.segments.list;
            int64_t first = static_cast<const char *>(list.values) - params.src;
#pragma unroll
            for (int u = 0; u < U; u++)
                resolved.src[u] = exists >> u & 1 ? first + place[u] * list.value_bytes : NO_SOURCE;
            return resolved;
        }
        Entries<U> entries(fusion);
        find_entries(entries, place, exists);
        if (params.packs_entries) {
            unpack(resolved, entries);
            return resolved;
        }
        map(entries.entry, resolved.entry, [](int64_t e) { return e; });
        if (fusion.weight)
            A::find_weights(params, resolved.weight, [&](int u) {
                return map_number(fusion, fusion.weights, entries.entry[u]) +
                       Site{0, line, 0}.offset(params, NDMI_WEIGHT);
            });
        entries.find_sources(resolved.src);
        return resolved;
    }
};
