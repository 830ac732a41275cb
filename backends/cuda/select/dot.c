/* The route of ndm_index_dot. */
#include "backends/cuda/select/select.h"

static bool lies_in_vectors(const ndmi_dot_plan *plan, const ndmi_dot_side *side)
{
    enum { ELEMENTS = NDMI_DOT_PARTIALS / NDMI_DOT_TEAM };
    int64_t width = ndmi_width(plan->cast.from);
    uint64_t bits =
        (uintptr_t)side->rows | (uint64_t)side->row_stride | (uint64_t)side->head_stride;
    return side->step == width && plan->length % ELEMENTS == 0 &&
           bits % (uint64_t)ndmi_min(ELEMENTS * width, 16) == 0;
}

ndm_status ndmi_select_dot(ndmi_route *route, const ndmi_dot_plan *plan, const ndmi_fault_log *log)
{
    ndmi_start_route(route);
    route->dot = (ndmi_cuda_dot_params){*plan, *log,
                                        lies_in_vectors(plan, &plan->side[0]) &&
                                            lies_in_vectors(plan, &plan->side[1])};
    route->leaves_report_open = ndmi_dot_can_fail(plan);
    ndmi_add_launch(route, NDMI_CUDA_DOT, &route->dot,
                    ndmi_ceil_div(plan->entries, NDMI_THREADS / NDMI_DOT_TEAM));
    return ndmi_check_grids(route);
}
