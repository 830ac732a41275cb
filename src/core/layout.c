#include "src/core/layout.h"

#include "src/core/arith.h"

#include <stdbool.h>

void ndmi_layout_remove(ndmi_layout *layout, int axis)
{
    layout->rank--;
    for (int k = axis; k < layout->rank; k++)
        layout->axis[k] = layout->axis[k + 1];
}

void ndmi_layout_copy(ndmi_layout *to, const ndmi_layout *from)
{
    to->rank = from->rank;
    for (int k = 0; k < from->rank; k++)
        to->axis[k] = from->axis[k];
}

int64_t ndmi_layout_count(const ndmi_layout *layout)
{
    int64_t count = 1;
    for (int k = 0; k < layout->rank; k++)
        count *= layout->axis[k].extent;
    return count;
}

void ndmi_layout_sort(ndmi_layout *layout, int role)
{
    for (int k = 1; k < layout->rank; k++) {
        ndmi_axis axis = layout->axis[k];
        int64_t size = ndmi_abs(axis.stride[role]);
        int place = k;
        for (; place > 0 && ndmi_abs(layout->axis[place - 1].stride[role]) > size; place--)
            layout->axis[place] = layout->axis[place - 1];
        layout->axis[place] = axis;
    }
}

static bool continues(const ndmi_axis *fast, const ndmi_axis *slow)
{
    for (int role = 0; role < NDMI_ROLES; role++) {
        int64_t next = 0;
        if (__builtin_mul_overflow(fast->stride[role], fast->extent, &next) ||
            next != slow->stride[role])
            return false;
    }
    return true;
}

void ndmi_layout_merge(ndmi_layout *layout)
{
    int kept = 0;
    for (int k = 0; k < layout->rank; k++) {
        if (kept > 0 && continues(&layout->axis[kept - 1], &layout->axis[k]))
            layout->axis[kept - 1].extent *= layout->axis[k].extent;
        else if (layout->axis[k].extent != 1)
            layout->axis[kept++] = layout->axis[k];
    }
    if (kept == 0)
        layout->axis[kept++] = (ndmi_axis){.extent = 1};
    layout->rank = kept;
}

void ndmi_layout_offsets(const ndmi_layout *layout, int64_t number, int64_t offset[NDMI_ROLES])
{
    for (int role = 0; role < NDMI_ROLES; role++)
        offset[role] = 0;
    for (int k = 0; k < layout->rank && number > 0; k++) {
        const ndmi_axis *axis = &layout->axis[k];
        int64_t rest = number < axis->extent ? 0 : number / axis->extent;
        for (int role = 0; role < NDMI_ROLES; role++)
            offset[role] += (number - rest * axis->extent) * axis->stride[role];
        number = rest;
    }
}

uint64_t ndmi_layout_stride_bits(const ndmi_layout *layout, int role, int first)
{
    uint64_t bits = 0;
    for (int k = first; k < layout->rank; k++)
        bits |= (uint64_t)layout->axis[k].stride[role];
    return bits;
}

void ndmi_layout_count_parts(ndmi_layout *layout, ndmi_axis whole, int64_t part)
{
    for (int k = layout->rank++; k > 0; k--)
        layout->axis[k] = layout->axis[k - 1];
    layout->axis[0] = (ndmi_axis){ndmi_ceil_div(whole.extent, part)};
    for (int role = 0; role < NDMI_ROLES && part < whole.extent; role++)
        layout->axis[0].stride[role] = whole.stride[role] * part;
}

void ndmi_layout_widen_span(const ndmi_layout *layout, int role, const char **begin,
                            const char **end)
{
    for (int k = 0; k < layout->rank; k++) {
        int64_t reach = (layout->axis[k].extent - 1) * layout->axis[k].stride[role];
        *(reach < 0 ? begin : end) += reach;
    }
}
