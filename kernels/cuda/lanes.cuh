// One group of lanes in global memory, and the numbers of its picks and cells.
#pragma once

#include "kernels/cuda/index.cuh"

struct LaneGroup {
    const ndmi_lane_groups &groups;
    int64_t offset[1][NDMI_ROLES] = {};
    int lanes, pick_count, cell_count; // the last two as if the group were full

    NDMI_DEVICE_INLINE LaneGroup(const ndmi_lane_groups &groups, uint32_t which) : groups(groups)
    {
        int64_t number[1] = {which};
        add_offsets(groups.nest, 0, number, offset);
        int64_t first =
            int64_t{which % static_cast<uint32_t>(groups.nest.axis[0].extent)} * groups.group;
        lanes = static_cast<int>(min(groups.lanes.extent - first, int64_t{groups.group}));
        pick_count = static_cast<int>(groups.picks.extent) * groups.group;
        cell_count = static_cast<int>(groups.hop.index.rule.extent) * groups.group;
    }

    // Splits the number of a pick or a cell into its lane, and its place along the lane.
    NDMI_DEVICE_INLINE int2 split(int number, ndmi_divisor fast_extent) const
    {
        int slow = divide(number, fast_extent), fast = number - slow * extent_of(fast_extent);
        return groups.lanes_first ? int2{fast, slow} : int2{slow, fast};
    }

    NDMI_DEVICE_INLINE int cell_of(int lane, int coordinate) const
    {
        int fast = extent_of(groups.fast_cells);
        return groups.lanes_first ? coordinate * fast + lane : lane * fast + coordinate;
    }

    NDMI_DEVICE_INLINE int64_t offset_in(int role, int2 at, int64_t step) const
    {
        return offset[0][role] +
               (at.x * static_cast<int>(groups.lanes.stride[role]) + at.y * static_cast<int>(step));
    }

    // NULL past the group's last lane or cell.
    NDMI_DEVICE_INLINE char *element(int cell) const
    {
        int2 at = split(cell, groups.fast_cells);
        if (cell >= cell_count || at.x >= lanes)
            return nullptr;
        return groups.hop.dst + offset_in(NDMI_DST, at, groups.hop.table_stride);
    }

    // A thread's picks on their way from memory. One that does not exist has lane -1.
    template <class Update, int U> struct Loading {
        uint64_t value[U];
        Update update[U];
        int lane[U];
    };

    // Picks `step` apart, from `first` to just before `end`.
    template <int U, class Load>
    NDMI_DEVICE_INLINE auto load_picks(int first, int step, int end, Load load_update) const
    {
        Loading<decltype(load_update(nullptr)), U> picks;
        int2 at[U];
#pragma unroll
        for (int u = 0; u < U; u++) {
            int pick = first + u * step;
            at[u] = split(pick, groups.fast_picks);
            picks.lane[u] = pick < end && at[u].x < lanes ? at[u].x : -1;
            if (picks.lane[u] < 0)
                at[u] = {0, 0};
            picks.update[u] = load_update(
                groups.hop.src + offset_in(NDMI_SRC, at[u], groups.picks.stride[NDMI_SRC]));
        }
        load_indices(groups.hop.index, picks.value, [&](int u) {
            return offset_in(NDMI_INDEX, at[u], groups.picks.stride[NDMI_INDEX]);
        });
        return picks;
    }
};
