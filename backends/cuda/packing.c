#include "backends/cuda/packing.h"

#include "kernels/cuda/sector.h"
#include "src/arith.h"

static int64_t shorter_step(const ndmi_axis *axis)
{
    return ndmi_min(ndmi_abs(axis->stride[NDMI_DST]), ndmi_abs(axis->stride[NDMI_SRC]));
}

static ndmi_axis take_nearest_axis(ndmi_layout *row)
{
    int nearest = 0;
    for (int k = 1; k < row->rank; k++)
        if (shorter_step(&row->axis[k]) < shorter_step(&row->axis[nearest]))
            nearest = k;
    ndmi_axis axis = row->axis[nearest];
    ndmi_layout_remove(row, nearest);
    return axis;
}

/* The size of an axis's even parts, up to `most`, and in whole sectors if one fits. */
static int64_t part_of(const ndmi_axis *axis, int64_t most)
{
    if (axis->extent <= most)
        return axis->extent;
    int64_t unit = NDMI_SECTOR / ndmi_alignment((uint64_t)shorter_step(axis), NDMI_SECTOR);
    while (unit > most)
        unit /= 2;
    int64_t parts = ndmi_ceil_div(axis->extent, most / unit * unit);
    return ndmi_round_up(ndmi_ceil_div(axis->extent, parts), unit);
}

/* A strip takes the axes with the shortest steps on either side, so both fill their sectors. */
bool ndmi_cuda_cut_strips(ndmi_packing *packing, const ndmi_layout *row, int64_t room)
{
    ndmi_layout *strip = &packing->strip, *strips = &packing->strips;
    int64_t widest = room / packing->rows, pitch = ndmi_width(packing->dtype);
    if (widest < pitch)
        return false;
    ndmi_layout_copy(strips, row);
    strip->rank = 0;
    ndmi_axis axis = take_nearest_axis(strips);
    for (; strips->rank > 0 && axis.extent <= widest / pitch; axis = take_nearest_axis(strips)) {
        ndmi_layout_push(strip, axis);
        pitch *= axis.extent;
    }
    int64_t part = part_of(&axis, widest / pitch);
    ndmi_layout_count_parts(strips, axis, part);
    packing->last_part = (axis.extent - 1) % part + 1;
    packing->bytes = packing->rows * part * pitch;
    axis.extent = part;
    strip->axis[strip->rank++] = axis;
    return true;
}

void ndmi_cuda_pack_strip(ndmi_packed_strip *strip, ndmi_copy_plan *copy,
                          const ndmi_packing *packing, int64_t number)
{
    ndmi_layout *row = &strip->row;
    int64_t offset[NDMI_ROLES], pitch = ndmi_width(packing->dtype);
    ndmi_layout_offsets(&packing->strips, number, offset);
    ndmi_layout_copy(row, &packing->strip);
    if ((number + 1) % packing->strips.axis[0].extent == 0)
        row->axis[row->rank - 1].extent = packing->last_part;
    ndmi_layout_sort(row, NDMI_DST);

    ndmi_start_copy(copy, packing->memory, packing->src + offset[NDMI_SRC],
                    (ndmi_cast){packing->dtype, packing->dtype});
    for (ndmi_axis *axis = row->axis; axis < row->axis + row->rank; axis++) {
        ndmi_layout_push(&copy->layout, (ndmi_axis){axis->extent, {pitch, axis->stride[NDMI_SRC]}});
        axis->stride[NDMI_SRC] = pitch;
        pitch *= axis->extent;
    }
    ndmi_layout_push(&copy->layout, (ndmi_axis){packing->rows, {pitch, packing->row_step}});
    ndmi_settle_copy(copy);
    ndmi_layout_merge(row);
    strip->pitch = pitch;
    strip->dst_offset = offset[NDMI_DST];
}
