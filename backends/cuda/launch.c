/* Runs plans: asks for a route, gives it scratch, and starts its kernels. */
#include "backends/cuda/queue.h"
#include "kernels/cuda/common/launchers.h"
#include "src/core/error.h"

#define LAUNCHER(constant, name, launcher, optional) ndmi_launch_##launcher,
static ndmi_launcher *const launchers[] = {NDMI_CUDA_KERNEL_LIST(LAUNCHER)};

static ndm_status start_kernels(ndmi_queue *queue, const ndmi_route *route)
{
    for (const ndmi_launch *launch = route->launch; launch < route->launch + route->count; launch++)
        NDMI_TRY(ndmi_cuda_launched(queue, launch->kernel,
                                    launchers[launch->kernel](launch, queue->stream)));
    return NDM_OK;
}

static ndmi_device device_of(const ndmi_queue *queue)
{
    ndmi_device device = ((const ndmi_cuda_queue *)queue)->device;
    device.kernels_off = queue->kernels_off;
    return device;
}

/* Gives the message for a plan that has no route. */
static ndm_status explain(ndm_status status, const ndmi_queue *queue, int64_t count)
{
    if (status == NDM_ERR_MEMORY)
        return NDMI_FAIL(status, "sorting index: out of memory on GPU %d for %" PRId64 " updates",
                         queue->device, count);
    return NDMI_FAIL(status, "%" PRId64 " elements are too many for one call on a GPU", count);
}

/* Where a new call's bad index goes. */
static ndmi_fault_log start_log(ndmi_queue *queue, bool deferred, bool can_fail)
{
    ndmi_cuda_queue *cuda = (ndmi_cuda_queue *)queue;
    if (deferred && can_fail) {
        bool same = cuda->deferring_streams == 1 && cuda->deferring_stream == queue->stream;
        cuda->deferring_streams = cuda->deferring_streams == 0 || same ? 1 : 2;
        cuda->deferring_stream = queue->stream;
    }
    return (ndmi_fault_log){++cuda->index_calls, &cuda->races[deferred], &cuda->reports[deferred]};
}

ndm_status ndmi_cuda_copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    const ndmi_window *window = plan->window;
    ndmi_device device = device_of(queue);
    ndmi_fault_log log = {0};
    ndmi_route route;
    int64_t count = ndmi_layout_count(&plan->layout);
    if (window)
        log = start_log(
            queue, window->deferred,
            ndmi_index_can_fail(&(ndmi_index_rule){.extent = 1, .mode = window->start->rule.mode}));
    ndm_status status =
        ndmi_select_copy(&route, plan, &device, &log, ((ndmi_cuda_queue *)queue)->tile_memo);
    return status == NDM_OK ? start_kernels(queue, &route) : explain(status, queue, count);
}

ndm_status ndmi_cuda_copy_many(ndmi_queue *queue, ndmi_copy_plan *plans, int count)
{
    ndmi_device device = device_of(queue);
    ndmi_route route;
    ndmi_start_route(&route);
    for (int k = 0; k < count; k++) {
        if (!ndmi_add_to_batch(&route, &plans[k], &device)) {
            NDMI_TRY(ndmi_cuda_copy(queue, &plans[k]));
        } else if (route.batch.count == NDMI_BATCH_BOXES) {
            NDMI_TRY(start_kernels(queue, &route));
            ndmi_start_route(&route);
        }
    }
    return start_kernels(queue, &route);
}

/* Chooses the route, and gives all the scratch that it needs. CUB's part comes last. */
static ndm_status select_index(ndmi_queue *queue, ndmi_route *route, const ndmi_index_plan *plan,
                               const ndmi_device *device, const ndmi_fault_log *log, int64_t *bytes)
{
    ndm_status status = ndmi_select_index(route, plan, device, log);
    if (status != NDM_OK)
        return explain(status, queue,
                       ndmi_layout_count(&plan->loop) * (plan->fusion ? plan->fusion->entries : 1));
    *bytes = route->scratch_bytes;
    if (route->sorts) {
        NDMI_TRY(ndmi_cuda_status(
            ndmi_launch_sort(&(ndmi_launch){.params = &route->sort}, queue->stream),
            "sizing a sort"));
        route->sort.cub_scratch = plan->scratch ? plan->scratch + *bytes : NULL;
        *bytes += (int64_t)route->sort.cub_bytes;
    }
    return NDM_OK;
}

ndm_status ndmi_cuda_index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes)
{
    ndmi_device device = device_of(queue);
    ndmi_route route;
    return select_index(queue, &route, plan, &device, &(ndmi_fault_log){0}, bytes);
}

static ndm_status run_index(ndmi_queue *queue, const ndmi_route *route, char *scratch,
                            ndmi_fault_log *log)
{
    cudaError_t error = cudaSuccess;
    if (route->zeroed_bytes)
        error = cudaMemsetAsync(scratch, 0, (size_t)route->zeroed_bytes, queue->stream);
    NDMI_TRY(ndmi_cuda_status(error, "clearing scratch"));
    NDMI_TRY(start_kernels(queue, route));
    /* A graph's replays all have one call's number, so each must seal its own report. */
    if (route->leaves_report_open && ndmi_cuda_is_capturing(queue->stream))
        error = ndmi_launch_seal(&(ndmi_launch){.params = log, .blocks = 1, .threads = 1},
                                 queue->stream);
    return ndmi_cuda_status(error, "starting work on the stream");
}

/* Allocates plan->scratch for a route. If there is no memory to list the entries, turns the sort
 * off in `device`, and chooses again. */
static ndm_status take_scratch(ndmi_queue *queue, ndmi_route *route, ndmi_index_plan *plan,
                               ndmi_device *device, int64_t *bytes)
{
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    void *memory = NULL;
    ndm_status status = ndmi_take_scratch(queue, *bytes, &memory);
    if (status == NDM_ERR_MEMORY && (route->sorts || route->partitions)) {
        device->kernels_off |= UINT64_C(1) << NDMI_CUDA_SORT;
        if (ndmi_select_index(route, plan, device, &(ndmi_fault_log){0}) == NDM_OK) {
            *bytes = route->scratch_bytes;
            status = *bytes ? ndmi_take_scratch(queue, *bytes, &memory) : NDM_OK;
        }
    }
    plan->scratch = memory;
    return ndmi_restore_error_if_ok(&earlier, ndmi_blame("sorting or checking index", status));
}

ndm_status ndmi_cuda_index(ndmi_queue *queue, ndmi_index_plan *plan)
{
    ndmi_device device = device_of(queue);
    ndmi_fault_log log = start_log(queue, plan->deferred,
                                   plan->fusion ? plan->fusion->can_fail
                                                : ndmi_index_can_fail(&ndmi_index_of(plan)->rule));
    ndmi_route route;
    int64_t bytes = 0, needed = 0;
    NDMI_TRY(select_index(queue, &route, plan, &device, &log, &bytes));
    if (bytes == 0 || plan->scratch)
        return run_index(queue, &route, plan->scratch, &log);

    /* Choosing again puts the scratch's address into the parameters. */
    NDMI_TRY(take_scratch(queue, &route, plan, &device, &bytes));
    ndm_status status = select_index(queue, &route, plan, &device, &log, &needed);
    if (status == NDM_OK)
        status = run_index(queue, &route, plan->scratch, &log);
    if (plan->scratch)
        ndmi_return_scratch(queue, plan->scratch, bytes);
    plan->scratch = NULL;
    return status;
}

ndm_status ndmi_cuda_nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan)
{
    ndmi_route route;
    void *scratch = NULL;
    ndm_status status = ndmi_select_nonzero(&route, plan, NULL);
    if (status != NDM_OK)
        return explain(status, queue, ndmi_layout_count(&plan->layout));
    NDMI_TRY(ndmi_blame("counting mask", ndmi_take_scratch(queue, route.scratch_bytes, &scratch)));
    ndmi_select_nonzero(&route, plan, scratch);
    status = start_kernels(queue, &route);
    ndmi_return_scratch(queue, scratch, route.scratch_bytes);
    return status;
}

ndm_status ndmi_cuda_dot(ndmi_queue *queue, const ndmi_dot_plan *plan)
{
    ndmi_fault_log log = start_log(queue, plan->deferred, ndmi_dot_can_fail(plan));
    ndmi_route route;
    ndm_status status = ndmi_select_dot(&route, plan, &log);
    return status == NDM_OK ? run_index(queue, &route, NULL, &log)
                            : explain(status, queue, plan->entries);
}

static ndm_status start_part(void *queue, const ndmi_route *route)
{
    return start_kernels(queue, route);
}

ndm_status ndmi_cuda_scale(ndmi_queue *queue, ndmi_scale_plan *plan)
{
    ndmi_device device = device_of(queue);
    ndmi_route route;
    return ndmi_select_scaled(&route, plan, &device, start_part, queue);
}

bool ndmi_cuda_holds_blocks(const ndmi_queue *queue, const ndmi_scale_plan *plan)
{
    (void)queue;
    return ndmi_team_holds_block(plan);
}

ndm_status ndmi_cuda_inspect(ndmi_queue *queue, ndmi_inspection_plan *plan)
{
    ndmi_route route;
    int64_t count = ndmi_layout_count(&plan->layout);
    ndmi_device device = device_of(queue);
    ndm_status status = ndmi_select_inspection(&route, plan, &device);
    return status == NDM_OK ? start_kernels(queue, &route) : explain(status, queue, count);
}
