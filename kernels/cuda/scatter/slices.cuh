// One group of batch slices in global memory, and the numbers of its entries and bins.
#pragma once

#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

struct SliceGroup {
    const ndmi_slice_groups &groups;
    int64_t offset[1][NDMI_ROLES] = {};
    int slices, entry_count, bin_count; // the last two as if the group were full

    NDMI_DEVICE_INLINE SliceGroup(const ndmi_slice_groups &groups, uint32_t which) : groups(groups)
    {
        int64_t number[1] = {which};
        add_offsets(groups.calc, 0, number, offset);
        int64_t first =
            int64_t{which % static_cast<uint32_t>(groups.calc.axis[0].extent)} * groups.group;
        slices = static_cast<int>(min(groups.slices.extent - first, int64_t{groups.group}));
        entry_count = static_cast<int>(groups.entries.extent) * groups.group;
        bin_count = static_cast<int>(groups.operands.index.rule.extent) * groups.group;
    }

    // Splits the number of an entry or a bin into its slice, and its place along the slice.
    NDMI_DEVICE_INLINE int2 split(int number, ndmi_divisor fast_extent) const
    {
        int slow = divide(number, fast_extent), fast = number - slow * extent_of(fast_extent);
        return groups.slices_first ? int2{fast, slow} : int2{slow, fast};
    }

    NDMI_DEVICE_INLINE int bin_of(int slice, int coordinate) const
    {
        int fast = extent_of(groups.fast_bins);
        return groups.slices_first ? coordinate * fast + slice : slice * fast + coordinate;
    }

    NDMI_DEVICE_INLINE int64_t offset_in(int role, int2 at, int64_t step) const
    {
        return offset[0][role] + (at.x * static_cast<int>(groups.slices.stride[role]) +
                                  at.y * static_cast<int>(step));
    }

    // NULL past the group's last slice or bin.
    NDMI_DEVICE_INLINE char *element(int bin) const
    {
        int2 at = split(bin, groups.fast_bins);
        if (bin >= bin_count || at.x >= slices)
            return nullptr;
        return groups.operands.dst + offset_in(NDMI_DST, at, groups.operands.table_stride);
    }

    // A thread's entries on their way from memory. One that does not exist has slice -1.
    template <class Update, int U> struct Loading {
        uint64_t value[U];
        Update update[U];
        int slice[U];
    };

    // Entries `step` apart, from `first` to just before `end`.
    template <int U, class Load>
    NDMI_DEVICE_INLINE auto load_entries(int first, int step, int end, Load load_update) const
    {
        Loading<decltype(load_update(nullptr)), U> entries;
        int2 at[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int entry = first + u * step;
            at[u] = split(entry, groups.fast_entries);
            entries.slice[u] = entry < end && at[u].x < slices ? at[u].x : -1;
            if (entries.slice[u] < 0)
                at[u] = {0, 0};
            entries.update[u] = load_update(
                groups.operands.src + offset_in(NDMI_SRC, at[u], groups.entries.stride[NDMI_SRC]));
        }
        load_indices(groups.operands.index, entries.value, [&](int u) {
            return offset_in(NDMI_INDEX, at[u], groups.entries.stride[NDMI_INDEX]);
        });
        return entries;
    }
};
