/* Chooses the kernel for a gather, or for a scatter that is a gather in reverse. */
#include "backends/cuda/select/select.h"

static bool move_in_32_bits(ndmi_selection *s)
{
    ndmi_gather32_params *params = &s->route->gather32;
    ndmi_cast cast = s->operands.cast;
    int kernel = s->operands.scatters ? NDMI_CUDA_SCATTER32 : NDMI_CUDA_GATHER32,
        width = ndmi_width(cast.from);
    bool casts = cast.from != cast.to;
    if ((casts && (width > 4 || ndmi_width(cast.to) > 4)) || !table_fits32(s) ||
        !is_on(s->device, kernel) || !ndmi_make_calculator32(&params->calc, &s->loop))
        return false;
    params->operands = s->operands;
    bool is_large = params->calc.count > max_small_move(s->device);
    int unroll = casts                    ? NDMI_GATHER_UNROLL(width)
                 : is_large && width < 16 ? NDMI_LONG_UNROLL
                                          : NDMI_SHORT_UNROLL;
    start_early(ndmi_add_item_launch(s->route, kernel, params, params->calc.count, unroll),
                s->device);
    return true;
}

void ndmi_select_move(ndmi_selection *s)
{
    ndmi_index_operands *operands = &s->operands;
    ndmi_choose_unit(&s->loop, &operands->cast,
                     (uintptr_t)operands->dst | (uintptr_t)operands->src |
                         (uint64_t)operands->table_stride);
    if (ndmi_select_tiled_move(s) || move_in_32_bits(s))
        return;
    ndmi_gather_params *params = &s->route->gather;
    params->operands = *operands;
    ndmi_make_index_calculator(&params->calc, &s->loop);
    start_early(ndmi_add_item_launch(
                    s->route, operands->scatters ? NDMI_CUDA_SCATTER : NDMI_CUDA_GATHER, params,
                    params->calc.count, NDMI_GATHER_UNROLL(ndmi_width(operands->cast.from))),
                s->device);
}

/* Whether the loop's fastest axis is one of entries, which are stored densely, and which name the
 * elements of a nearly dense batch slice. */
static bool gathers_along_slices(const ndmi_selection *s)
{
    const ndmi_index_operands *operands = &s->operands;
    const int64_t *stride = s->loop.axis[0].stride;
    int64_t width = ndmi_width(operands->cast.to);
    return !s->plan->far_table && operands->cast.from == operands->cast.to &&
           stride[NDMI_INDEX] != 0 && stride[NDMI_SRC] == 0 &&
           ndmi_abs(stride[NDMI_DST]) == width &&
           ndmi_abs(operands->table_stride) <= ndmi_max(width, MAX_GATHERED_STEP) &&
           ((uintptr_t)operands->dst | (uintptr_t)operands->src) % (uintptr_t)width == 0;
}

bool ndmi_select_shared_gather(ndmi_selection *s)
{
    ndmi_gather_shared_params *params = &s->route->gather_shared;
    ndmi_axis entries = s->loop.axis[0];
    int64_t reach = (table_extent(s) - 1) * s->operands.table_stride;
    int64_t bytes = ndmi_abs(reach) + ndmi_width(s->operands.cast.to);
    if (bytes < MIN_GATHERED_SLICE || bytes > max_gathered_slice(s->device) ||
        entries.extent < bytes / MAX_GATHERED_BYTES_PER_ENTRY || !gathers_along_slices(s) ||
        !is_on(s->device, NDMI_CUDA_GATHER_SHARED))
        return false;
    params->operands = s->operands;
    params->lowest = (int32_t)ndmi_min(reach, 0);
    params->bytes = (int32_t)bytes;
    params->entries = entries;
    params->share = (int32_t)ndmi_ceil_div(
        entries.extent, ndmi_ceil_div(entries.extent, ndmi_max(GATHER_SHARE, bytes / 2)));
    ndmi_layout_remove(&s->loop, 0);
    ndmi_layout_count_parts(&s->loop, entries, params->share);
    ndmi_make_index_calculator(&params->slices, &s->loop);
    ndmi_launch *launch =
        ndmi_add_launch(s->route, NDMI_CUDA_GATHER_SHARED, params, params->slices.count);
    launch->shared_bytes = params->bytes + NDMI_GATHER_SHARED_ROOM;
    start_early(launch, s->device);
    return true;
}
