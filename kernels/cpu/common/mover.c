#include "kernels/cpu/common/mover.h"

#include "src/core/arith.h"

void ndmi_widen_cell(ndmi_mover *mover, ndmi_layout *layout, int widest)
{
    const ndmi_axis first = layout->axis[0];
    if (first.stride[NDMI_DST] != mover->dst_width || first.stride[NDMI_SRC] != mover->src_width ||
        first.stride[NDMI_INDEX] != 0 || first.extent > widest / ndmi_wider_cell(mover))
        return;
    ndmi_multiply_cell(mover, (int)first.extent);
    layout->axis[0].extent = 1;
    ndmi_layout_merge(layout);
}

/* Cast loops want contiguous elements, so a side with gaps goes through a buffer. */
void ndmi_cast_spaced(const ndmi_mover *mover, char *dst, int64_t dst_step, const char *src,
                      int64_t src_step, int64_t count)
{
    enum { MIN_CAST_ALONE = 32 }; /* elements of a cell that pay for a call */
    int src_width = mover->src_width, dst_width = mover->dst_width;
    if (mover->elements >= MIN_CAST_ALONE) {
        for (int64_t k = 0; k < count; k++)
            mover->cast(dst + k * dst_step, src + k * src_step, mover->elements, mover->saturate);
        return;
    }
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
