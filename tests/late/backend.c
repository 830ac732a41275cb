/* The vtable, and the way into the library: the program is linked with --wrap=ndmi_open_queue. */
#include "src/core/error.h"
#include "tests/late/device.h"

#include <stdlib.h>
#include <string.h>

typedef ndm_status open_function(ndmi_queue **, const char *);
open_function real_open __asm__("__real_ndmi_open_queue"), open_late_too
    __asm__("__wrap_ndmi_open_queue");

enum {
    TRANSFER,
    COPY,
    WINDOW,
    BATCH,
    GATHER,
    SCATTER,
    FUSED,
    NONZERO,
    DOT,
    SCALE,
    MAXIMA,
    INSPECT,
    KERNELS
};

static const char *const kernel_names[KERNELS + 1] = {
    "late.transfer", "late.copy",    "late.window", "late.batch", "late.gather", "late.scatter",
    "late.fused",    "late.nonzero", "late.dot",    "late.scale", "late.maxima", "late.inspect"};

late_counts late_seen;
static const char *broken_rule;

ndm_status late_broken(const char *rule)
{
    broken_rule = broken_rule ? broken_rule : rule;
    return NDMI_FAIL(NDM_ERR_DEVICE, "%s", rule);
}

const char *late_audit(void)
{
    const char *problem = broken_rule;
    late_forget_graph();
    if (!late_forget_memory() && !problem)
        problem = "device or pinned memory has leaked";
    broken_rule = NULL;
    late_countdown = 0;
    late_seen = (late_counts){0};
    return problem;
}

static void close_queue(ndmi_queue *queue)
{
    ndmi_queue *cpu = ((late_queue *)queue)->cpu;
    late_run_everything(); /* steps point to their queue */
    cpu->backend->close(cpu);
    free(queue);
}

static ndm_status enter(ndmi_queue *queue, ndmi_visit_state *saved)
{
    (void)queue, (void)saved;
    return NDM_OK;
}

static void leave(ndmi_queue *queue, const ndmi_visit_state *saved) { (void)queue, (void)saved; }

static ndm_status locate(ndmi_queue *queue, const void *address, int64_t bytes, ndmi_place *place,
                         int32_t *device)
{
    *place = late_locate(address, bytes, false);
    *device = queue->device;
    return NDM_OK;
}

static bool is_capturing(ndmi_queue *queue) { return late_is_capturing(queue->stream); }

static ndm_status forbid_capture(ndmi_queue *queue)
{
    return is_capturing(queue) ? late_broken("a wait or a fence has spoiled a capture") : NDM_OK;
}

static ndm_status wait_for_stream(ndmi_queue *queue)
{
    NDMI_TRY(forbid_capture(queue));
    late_seen.waits++;
    late_run_until(late_mark(queue->stream));
    return NDM_OK;
}

static ndm_status poll_stream(ndmi_queue *queue, bool *idle)
{
    *idle = late_is_idle(queue->stream);
    return forbid_capture(queue);
}

static ndm_status alloc(ndmi_queue *queue, int64_t bytes, void **memory)
{
    *memory = late_alloc_on(queue->stream, bytes);
    return *memory ? NDM_OK
                   : NDMI_FAIL(NDM_ERR_MEMORY, "out of memory for %" PRId64 " bytes", bytes);
}

static void release(ndmi_queue *queue, void *memory) { late_free_on(queue->stream, memory); }

static ndm_status trim(ndmi_queue *queue)
{
    late_seen.trims++;
    return forbid_capture(queue);
}

static ndm_status pin(ndmi_queue *queue, void *memory, int64_t bytes)
{
    (void)queue;
    return late_pin(memory, bytes);
}

static ndm_status unpin(ndmi_queue *queue, void *memory)
{
    (void)queue;
    return late_unpin(memory);
}

static ndm_status set_fence(ndmi_queue *queue, int fence)
{
    ((late_queue *)queue)->fences[fence] = late_mark(queue->stream);
    return forbid_capture(queue);
}

static ndm_status await_fence(ndmi_queue *queue, int fence)
{
    NDMI_TRY(forbid_capture(queue));
    late_seen.fence_waits++;
    late_run_until(((late_queue *)queue)->fences[fence]);
    return NDM_OK;
}

static ndm_status submit(ndmi_queue *queue, late_step *step)
{
    step->queue = (late_queue *)queue;
    NDMI_TRY(late_check(step));
    late_enqueue(queue->stream, step);
    return NDM_OK;
}

static ndm_status transfer(ndmi_queue *queue, void *dst, const void *src, int64_t bytes)
{
    ndmi_copy_plan plan = {
        .dst = dst, .src = src, .cast = {NDM_U8, NDM_U8, false}, .layout = {1, {{bytes, {1, 1}}}}};
    ndmi_note_kernel(queue, TRANSFER);
    return submit(queue, &(late_step){.kind = STEP_COPY, .copy = plan});
}

static ndm_status submit_copy(ndmi_queue *queue, const ndmi_copy_plan *plan)
{
    late_step step = {.kind = STEP_COPY, .copy = *plan, .has_window = plan->window != NULL};
    if (plan->window)
        step.window = *plan->window;
    step.copy.window = NULL;
    if (plan->host_value)
        memcpy(step.value, plan->src, (size_t)ndmi_width(plan->cast.from));
    return submit(queue, &step);
}

static ndm_status copy(ndmi_queue *queue, ndmi_copy_plan *plan)
{
    ndmi_note_kernel(queue, plan->window ? WINDOW : COPY);
    return submit_copy(queue, plan);
}

/* Backwards, since the boxes of a launch have no order. */
static ndm_status copy_many(ndmi_queue *queue, ndmi_copy_plan *plans, int count)
{
    ndmi_note_kernel(queue, BATCH);
    for (int k = count - 1; k >= 0; k--)
        NDMI_TRY(submit_copy(queue, &plans[k]));
    return NDM_OK;
}

/* The CPU backend will find its own scratch. */
static ndm_status move_indexed(ndmi_queue *queue, ndmi_index_plan *plan)
{
    plan->scratch = NULL;
    late_step step = {.kind = STEP_INDEX, .index = *plan};
    if (plan->fusion)
        step.fusion = *plan->fusion;
    ndmi_note_kernel(queue, plan->fusion ? FUSED : ndmi_scatters(plan) ? SCATTER : GATHER);
    return submit(queue, &step);
}

static ndm_status nonzero(ndmi_queue *queue, const ndmi_nonzero_plan *plan)
{
    ndmi_note_kernel(queue, NONZERO);
    return submit(queue, &(late_step){.kind = STEP_NONZERO, .nonzero = *plan});
}

static ndm_status dot(ndmi_queue *queue, const ndmi_dot_plan *plan)
{
    ndmi_note_kernel(queue, DOT);
    return submit(queue, &(late_step){.kind = STEP_DOT, .dot = *plan});
}

static bool holds_blocks(const ndmi_queue *queue, const ndmi_scale_plan *plan)
{
    const ndmi_queue *cpu = ((const late_queue *)queue)->cpu;
    int64_t values = ndmi_layout_count(&plan->block) * (plan->scaling.has_pairs ? 2 : 1);
    return values <= LATE_LARGEST_BLOCK && cpu->backend->holds_blocks(cpu, plan);
}

static ndm_status scale(ndmi_queue *queue, ndmi_scale_plan *plan)
{
    if (plan->scaling.action == NDMI_QUANTIZE && !holds_blocks(queue, plan))
        return late_broken("the device was handed blocks that it cannot hold");
    ndmi_note_kernel(queue, plan->scaling.action == NDMI_RAISE_MAXIMA ? MAXIMA : SCALE);
    return submit(queue, &(late_step){.kind = STEP_SCALE, .scale = *plan});
}

static ndm_status inspect(ndmi_queue *queue, ndmi_inspection_plan *plan)
{
    ndmi_note_kernel(queue, INSPECT);
    return submit(queue, &(late_step){.kind = STEP_INSPECT, .inspection = *plan});
}

static ndm_status index_scratch(ndmi_queue *queue, const ndmi_index_plan *plan, int64_t *bytes)
{
    (void)queue, (void)plan;
    *bytes = 0;
    return NDM_OK;
}

static bool take_fault(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault)
{
    late_queue *late = (late_queue *)queue;
    if (!late->has_fault[deferred])
        return false;
    *fault = late->fault[deferred];
    late->has_fault[deferred] = false;
    return true;
}

static bool has_deferred_fault(const ndmi_queue *queue)
{
    return ((const late_queue *)queue)->has_fault[true];
}

/* The slots that only the registry calls are left out. */
static const ndmi_backend late_backend = {
    .name = "late",
    .memory = NDM_CUDA,
    .kernel_names = kernel_names,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .locate = locate,
    .is_capturing = is_capturing,
    .wait = wait_for_stream,
    .poll = poll_stream,
    .alloc = alloc,
    .release = release,
    .trim = trim,
    .pin = pin,
    .unpin = unpin,
    .transfer = transfer,
    .set_fence = set_fence,
    .await_fence = await_fence,
    .copy = copy,
    .copy_many = copy_many,
    .index = move_indexed,
    .nonzero = nonzero,
    .dot = dot,
    .scale = scale,
    .inspect = inspect,
    .holds_blocks = holds_blocks,
    .index_scratch = index_scratch,
    .take_fault = take_fault,
    .has_deferred_fault = has_deferred_fault,
};

ndm_status open_late_too(ndmi_queue **queue, const char *spec)
{
    ndmi_queue *cpu = NULL;
    if (!spec || strcmp(spec, late_backend.name) != 0)
        return real_open(queue, spec);
    NDMI_TRY(real_open(&cpu, "cpu"));
    late_queue *late = malloc(sizeof *late);
    if (!late)
        abort();
    *late = (late_queue){.base.backend = &late_backend, .cpu = cpu};
    /* Even small sources are packed, in many strips. */
    late->base.packing =
        (ndmi_packing_limits){.line_bytes = 32, .strip_bytes = 1024, .long_axis_bytes = 64};
    *queue = &late->base;
    return NDM_OK;
}
