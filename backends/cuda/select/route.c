/* The parts of a route: launches, and layouts in the forms that kernels read. */
#include "backends/cuda/select/select.h"

void ndmi_start_route(ndmi_route *route) { memset(route, 0, offsetof(ndmi_route, window)); }

ndmi_launch *ndmi_add_launch(ndmi_route *route, int kernel, void *params, int64_t blocks)
{
    ndmi_launch *launch = &route->launch[route->count++];
    *launch = (ndmi_launch){kernel, params, blocks, NDMI_THREADS};
    return launch;
}

ndmi_launch *ndmi_add_item_launch(ndmi_route *route, int kernel, void *params, int64_t items,
                                  int unroll)
{
    ndmi_launch *launch = ndmi_add_launch(route, kernel, params,
                                          ndmi_ceil_div(items, (int64_t)NDMI_THREADS * unroll));
    launch->unroll = unroll;
    return launch;
}

ndm_status ndmi_check_grids(const ndmi_route *route)
{
    for (int k = 0; k < route->count; k++)
        if (route->launch[k].blocks > INT32_MAX)
            return NDM_ERR_UNSUPPORTED;
    return NDM_OK;
}

/* These kinds of calculator differ only in how many roles and axes they keep. */
#define FILL_CALCULATOR(calc, layout)                                        \
    do {                                                                     \
        (calc)->count = ndmi_layout_count(layout);                           \
        (calc)->rank = (layout)->rank;                                       \
        for (int k = 0; k < (layout)->rank; k++) {                           \
            (calc)->axis[k].extent = (layout)->axis[k].extent;               \
            (calc)->axis[k].magic = ndmi_magic_of((layout)->axis[k].extent); \
            memcpy((calc)->axis[k].stride, (layout)->axis[k].stride,         \
                   sizeof(calc)->axis[k].stride);                            \
        }                                                                    \
    } while (0)

void ndmi_make_copy_calculator(ndmi_copy_calculator *calc, const ndmi_layout *layout)
{
    FILL_CALCULATOR(calc, layout);
}

void ndmi_make_index_calculator(ndmi_index_calculator *calc, const ndmi_layout *layout)
{
    FILL_CALCULATOR(calc, layout);
}

bool ndmi_make_short_calculator(ndmi_short_calculator *calc, const ndmi_layout *layout)
{
    if (layout->rank > NDMI_FEW_AXES)
        return false;
    FILL_CALCULATOR(calc, layout);
    return true;
}

bool ndmi_make_calculator32(ndmi_calculator32 *calc, const ndmi_layout *layout)
{
    enum { LIMIT = INT32_MAX - (1 << 16) }; /* the last block's items may pass the end */
    int64_t count = ndmi_layout_count(layout), span[NDMI_ROLES] = {0};
    if (layout->rank > NDMI_MAX_AXES32 || count > LIMIT)
        return false;
    calc->count = (int32_t)count;
    calc->rank = layout->rank;
    for (int k = 0; k < layout->rank; k++) {
        const ndmi_axis *axis = &layout->axis[k];
        calc->axis[k].extent = ndmi_divisor_of(axis->extent);
        for (int role = 0; role < NDMI_ROLES; role++) {
            calc->axis[k].stride[role] = (int32_t)axis->stride[role];
            span[role] += (axis->extent - 1) * ndmi_abs(axis->stride[role]);
            if (span[role] > LIMIT)
                return false;
        }
    }
    return true;
}

ndmi_divisor ndmi_divisor_of(int64_t value)
{
    if (value == 0)
        return (ndmi_divisor){0};
    uint32_t shift = (uint32_t)ndmi_bit_length((uint64_t)value - 1);
    return (ndmi_divisor){(uint32_t)value,
                          (uint32_t)((UINT64_C(1) << (31 + shift)) / (uint64_t)value + 1), shift};
}

bool ndmi_grid_add(ndmi_grid *grid, const ndmi_axis *axis, int64_t step, int64_t last_start)
{
    int64_t boxes = ndmi_ceil_div(last_start, step) + 1;
    if (boxes == 1)
        return true;
    if (boxes > INT32_MAX / grid->count)
        return false;
    grid->count *= (uint32_t)boxes;
    grid->axis[grid->rank].boxes = ndmi_divisor_of(boxes);
    grid->axis[grid->rank].step = (int32_t)step;
    grid->axis[grid->rank].last_start = last_start;
    grid->axis[grid->rank].stride[NDMI_DST] = axis->stride[NDMI_DST];
    grid->axis[grid->rank++].stride[NDMI_SRC] = axis->stride[NDMI_SRC];
    return true;
}
