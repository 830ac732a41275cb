// One box of batch slices in global memory, and the numbers of its items and bins.
#pragma once

#include "kernels/cuda/common/index.cuh"
#include "kernels/cuda/scatter/params.h"

struct Box {
    const ndmi_boxes &boxes;
    const ndmi_box_shape &shape;
    char *dst;
    const char *src, *index;

    NDMI_DEVICE_INLINE Box(const ndmi_boxes &boxes, uint32_t which)
        : boxes(boxes),
          shape(boxes.shape[(which + 1) % static_cast<uint32_t>(boxes.grid.axis[0].extent) == 0])
    {
        Items<1, 3> corner(boxes.grid, which);
        dst = boxes.operands.dst + corner.offset[0][NDMI_DST];
        src = boxes.operands.src + corner.offset[0][NDMI_SRC];
        index = boxes.operands.index.data + corner.offset[0][NDMI_INDEX];
        keep_in_registers(src);
        keep_in_registers(index);
    }

    template <int U>
    NDMI_DEVICE_INLINE void find_elements(const int (&bin)[U], char *(&at)[U]) const
    {
        int number[U], offset[U][1] = {};
        map(bin, number, [](int k) { return k; });
        add_offsets(shape.bins, 0, number, offset);
        map(offset, at, [&](const int *of) { return dst + of[NDMI_DST]; });
    }

    // Turns U items into their bins, negative if they are skipped or bad. While their indices load,
    // calls load_updates(places).
    template <int U, class LoadUpdates>
    NDMI_DEVICE_INLINE void find_bins(int (&item)[U], LoadUpdates load_updates) const
    {
        const ndmi_index_rule &rule = boxes.operands.index.rule;
        int offset[U][3] = {};
        uint64_t value[U];
        add_offsets(shape.items, 0, item, offset);
        __builtin_assume(__isGlobal(index));
        __builtin_assume(__isGlobal(src));
        load_integers(index, rule.dtype, value, [&](int u) { return offset[u][NDMI_INDEX]; });
        load_updates([&](auto function) {
#pragma unroll
            for (int u = 0; u < U; u++)
                function(u, src + offset[u][NDMI_SRC]);
        });
        resolve32(rule, value, item);
#pragma unroll
        for (int u = 0; u < U; u++)
            item[u] = item[u] < 0 ? -1 : offset[u][NDMI_DST] + item[u] * shape.bin_step;
    }
};
