#include "kernels/cpu/mover.h"

#include "src/arith.h"

int ndmi_take_cell(ndmi_layout *layout, ndmi_cast cast, int widest)
{
    const ndmi_axis first = layout->axis[0];
    int src_width = ndmi_width(cast.from), dst_width = ndmi_width(cast.to);
    if (first.stride[NDMI_DST] != dst_width || first.stride[NDMI_SRC] != src_width ||
        first.stride[NDMI_INDEX] != 0 || first.extent * ndmi_max(src_width, dst_width) > widest)
        return 1;
    layout->axis[0].extent = 1;
    ndmi_layout_merge(layout);
    return (int)first.extent;
}

/* Cast loops want contiguous elements, so a side with gaps goes through a buffer. */
void ndmi_cast_spaced(const ndmi_mover *mover, char *dst, int64_t dst_step, const char *src,
                      int64_t src_step, int64_t count)
{
    int src_width = mover->src_width, dst_width = mover->dst_width;
    bool gathers = src_step != src_width, scatters = dst_step != dst_width;
    int most = NDMI_CHUNK_BYTES / ndmi_wider_cell(mover);
    ndmi_chunk in, out;
    for (int64_t done = 0; done < count; done += most) {
        int64_t length = ndmi_min(count - done, most);
        const char *from = src + done * src_step;
        char *to = dst + done * dst_step;
        if (gathers)
            mover->simd->move(in.bytes, src_width, from, src_step, length, src_width);
        mover->cast(scatters ? out.bytes : to, gathers ? in.bytes : from, length * mover->elements,
                    mover->saturate);
        if (scatters)
            mover->simd->move(to, dst_step, out.bytes, dst_width, length, dst_width);
    }
}
