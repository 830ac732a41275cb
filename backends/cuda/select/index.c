/* The first choice for an indexed operation, and the steps that its routes share. */
#include "backends/cuda/select/select.h"

enum { ALIGNMENT = 256 }; /* of each part of scratch, as CUB wants */

char *ndmi_reserve(ndmi_selection *s, int64_t bytes)
{
    char *memory = s->plan->scratch ? s->plan->scratch + s->route->scratch_bytes : NULL;
    s->route->scratch_bytes += ndmi_round_up(bytes, ALIGNMENT);
    return memory;
}

uint32_t *ndmi_reserve_counters(ndmi_selection *s)
{
    uint32_t *counters = (uint32_t *)(void *)ndmi_reserve(s, ALIGNMENT);
    s->route->zeroed_bytes = ALIGNMENT;
    if (ndmi_index_can_fail(&s->operands.index.rule))
        s->operands.index.any_bad = counters;
    return counters;
}

static ndmi_check_params *check(ndmi_selection *s, int64_t filled_bytes)
{
    ndmi_check_params *params = &s->route->check;
    ndmi_layout axes;
    ndmi_index_axes(&axes, &s->loop);
    params->index = s->operands.index;
    params->verdicts = NULL;
    params->filled_bytes = filled_bytes;
    ndmi_make_index_calculator(&params->calc, &axes);
    if (filled_bytes && !ndmi_index_can_fail(&params->index.rule))
        params->calc.count = 0;
    ndmi_launch *launch = ndmi_add_item_launch(
        s->route, NDMI_CUDA_CHECK, params,
        ndmi_max(params->calc.count, ndmi_ceil_div(filled_bytes, 8)), NDMI_CHECK_UNROLL);
    launch->blocks = ndmi_min(launch->blocks, NDMI_VERDICTS);
    return params;
}

const uint8_t *ndmi_check_first(ndmi_selection *s, char *filled, int64_t bytes, uint64_t pattern)
{
    if (!ndmi_index_can_fail(&s->operands.index.rule) && bytes == 0)
        return NULL;
    ndmi_check_params *params = check(s, bytes);
    params->filled = filled;
    params->pattern = pattern;
    params->verdicts = (uint8_t *)ndmi_reserve(s, NDMI_VERDICTS);
    s->route->leaves_report_open = false;
    return params->verdicts;
}

void ndmi_number_entries(ndmi_layout *loop, int64_t step)
{
    for (ndmi_axis *axis = loop->axis; axis < loop->axis + loop->rank; axis++) {
        if (ndmi_is_row_axis(axis))
            continue;
        axis->stride[NDMI_INDEX] = step;
        axis->stride[NDMI_POSITION] = 0;
        step *= axis->extent;
    }
}

ndmi_numbering ndmi_make_keys(ndmi_keys *keys, ndmi_selection *s)
{
    ndmi_numbering rows = ndmi_number_rows(&s->entries, s->plan, NDMI_DST);
    keys->index = s->operands.index;
    keys->first = rows.first;
    keys->step = rows.step;
    keys->count = rows.count;
    ndmi_make_index_calculator(&keys->entries, &s->entries);
    return rows;
}

static int32_t count_few_values(const ndmi_layout *loop)
{
    int64_t values = 1;
    for (int k = 0; k < loop->rank; k++)
        values *= loop->axis[k].stride[NDMI_INDEX] ? loop->axis[k].extent : 1;
    return values <= NDMI_FEW_VALUES ? (int32_t)values : 0;
}

ndm_status ndmi_select_index(ndmi_route *route, const ndmi_index_plan *plan,
                             const ndmi_device *device, const ndmi_fault_log *log)
{
    ndmi_start_route(route);
    if (plan->loop.rank >= NDMI_CUDA_MAX_AXES) /* parts of elements may add one */
        return NDM_ERR_UNSUPPORTED;
    ndmi_selection s;
    s.route = route;
    s.device = device;
    s.plan = plan;
    if (plan->fusion)
        return ndmi_select_fused(&s, log);
    const ndmi_index_term *term = ndmi_index_of(plan);
    ndmi_index_source index = {term->data, term->rule, *log,
                               .few_values = count_few_values(&plan->loop)};
    s.operands = (ndmi_index_operands){plan->dst,           plan->src,  term->stride,
                                       ndmi_scatters(plan), plan->cast, index};
    ndmi_layout_copy(&s.loop, &plan->loop);
    route->leaves_report_open = !index.few_values && ndmi_index_can_fail(&index.rule);

    ndm_status status = NDM_OK;
    if (s.operands.scatters)
        status = ndmi_select_scatter(&s);
    else if (!plan->dst)
        check(&s, 0);
    else if (!ndmi_select_shared_gather(&s))
        ndmi_select_move(&s);
    return status == NDM_OK ? ndmi_check_grids(route) : status;
}

ndmi_packing_limits ndmi_packing_limits_of(const ndmi_device *device)
{
    return (ndmi_packing_limits){NDMI_SECTOR, MIN_PACKED_MOVE, PACKED_STRIP_BYTES,
                                 max_gathered_slice(device)};
}
