/* Fails each of the library's allocations on the host in turn. It is linked with --wrap around the
 * library's own objects, so what hwloc, OpenMP and the C library allocate is not seen. The
 * CUDA runtime is linked statically and would be, so this stays on the CPU backend. */
#include "src/runtime/context.h"
#include "tests/faults/heap.h"
#include "tests/faults/shortage.h"
#include "tests/faults/tap.h"
#include "tools/verify/generator/kinds.h"

#include <ndmove/dlpack.h>
#include <stdio.h>
#include <string.h>

/* Of each kind of case. Few scaled casts need more than one temporary. */
enum { TURNS = 3, SCALED_TURNS = 24 };

/* One try at something, under a shortage. It leaves nothing allocated. */
typedef const char *attempt(const void *subject, int granted, bool *struck);

static const char *fail_each_in_turn(attempt *try, const void *subject, int *failed)
{
    bool struck = true;
    for (int granted = 0; struck; granted++) {
        heap_begin_watch();
        const char *found = try(subject, granted, &struck);
        int leaked = heap_end_watch();
        if (found || leaked)
            return found ? found
                         : problem("failing allocation %d leaked %d blocks", granted, leaked);
        *failed += struck;
    }
    return NULL;
}

static const char *try_open(const void *name, int granted, bool *struck)
{
    ndm_context *ctx = NULL;
    shortage_begin(granted);
    ndm_status status = ndm_open(&ctx, name);
    *struck = shortage_end();
    bool opened = ctx != NULL;
    ndm_close(ctx);
    if (opened != (status == NDM_OK))
        return "the status and the context disagree";
    return opened ? NULL : check_refusal(status, *struck);
}

/* A context keeps memory between calls, so each try has a new one. */
static const char *try_case(const void *c, int granted, bool *struck)
{
    ndm_context *ctx = NULL;
    if (ndm_open(&ctx, "cpu") != NDM_OK || ndm_set_threads(ctx, 2) != NDM_OK)
        return problem("%s", ndm_last_error());
    const char *found = run_case_short(ctx, c, granted, struck);
    ndm_close(ctx);
    return found;
}

static const char *test_operations(int *failed)
{
    for (int number = 0; number < SCALED_TURNS * case_kind_count; number++) {
        test_case c;
        if (number >= TURNS * case_kind_count && !op_is_scaled(kind_of_case(number)->op))
            continue;
        const char *found = case_generate(&c, DEFAULT_SEED, number)
                                ? fail_each_in_turn(try_case, &c, failed)
                                : "no memory to generate it";
        case_free(&c);
        if (found)
            return problem("case %d: %s", number, found);
    }
    return NULL;
}

/* All that a way through arrays, tensors and DLPack makes, and the values that it carries. */
typedef struct journey {
    ndm_context *ctx;
    ndm_view values, array, pinned;
    ndm_tensor *empty, *uploaded, *imported, *imported_again, *result;
    struct DLManagedTensor *plain;
    struct DLManagedTensorVersioned *versioned;
} journey;

enum { STEPS = 10 };

static ndm_status take_step(journey *j, int step)
{
    const int64_t *shape = j->values.shape;
    switch (step) {
    case 0: return ndm_alloc(j->ctx, &j->array, NDM_I32, 1, shape);
    case 1: return ndm_alloc_pinned(j->ctx, &j->pinned, NDM_I32, 1, shape);
    case 2: return ndm_tensor_empty(j->ctx, &j->empty, NDM_I32, 1, shape);
    case 3: return ndm_to_device(j->ctx, &j->uploaded, &j->values, NDM_F64, NULL);
    case 4: return ndm_tensor_to_dlpack(j->uploaded, &j->plain);
    case 5: return ndm_tensor_from_dlpack(&j->imported, j->plain);
    case 6: return ndm_tensor_to_dlpack_versioned(j->imported, &j->versioned);
    case 7: return ndm_tensor_from_dlpack_versioned(&j->imported_again, j->versioned);
    case 8:
        return ndm_to_host(j->ctx, &j->result, ndm_tensor_view(j->imported_again), NDM_I32, NULL);
    default: return ndm_trim(j->ctx);
    }
}

/* A step that is refused has made nothing and taken nothing over, so it can be taken again. */
static const char *travel(journey *j, int granted, bool *struck)
{
    shortage_begin(granted);
    for (int step = 0; step < STEPS; step++) {
        journey before = *j;
        ndm_status status = take_step(j, step);
        if (status == NDM_OK)
            continue;
        const char *found = check_refusal(status, shortage_end());
        if (found || memcmp(&before, j, sizeof before) != 0)
            return problem("step %d: %s", step, found ? found : "a refusal left a result");
        if (take_step(j, step) != NDM_OK)
            return problem("step %d failed again: %s", step, ndm_last_error());
    }
    *struck = shortage_end();
    return NULL;
}

static const char *try_tensors(const void *unused, int granted, bool *struck)
{
    int32_t values[] = {3, -1, 4, -1, 5};
    journey j = {.values = {values, NDM_I32, .rank = 1, .shape = {5}, .strides = {1}}};
    (void)unused;
    if (ndm_open(&j.ctx, "cpu") != NDM_OK)
        return problem("%s", ndm_last_error());
    const char *found = travel(&j, granted, struck);
    if (!found && memcmp(ndm_tensor_view(j.result)->data, values, sizeof values) != 0)
        found = "the values changed on their way";
    ndm_tensor *made[] = {j.empty, j.uploaded, j.imported, j.imported_again, j.result};
    for (size_t k = 0; k < sizeof made / sizeof(ndm_tensor *); k++)
        ndm_tensor_release(made[k]);
    ndm_free(j.ctx, &j.array);
    ndm_free_pinned(j.ctx, &j.pinned);
    ndm_close(j.ctx);
    return found;
}

static ndm_status pretend_to_pin(ndmi_queue *queue, void *memory, int64_t bytes)
{
    (void)queue;
    memset(memory, 0, (size_t)bytes);
    return NDM_OK;
}

static ndm_status pretend_to_unpin(ndmi_queue *queue, void *memory)
{
    (void)queue, (void)memory;
    return NDM_OK;
}

/* Only a device's context maps memory to pin it, so the CPU backend poses as one. */
static const char *try_pinning(const void *unused, int granted, bool *struck)
{
    ndmi_backend device = ndmi_cpu_backend;
    device.pin = pretend_to_pin;
    device.unpin = pretend_to_unpin;
    ndm_context ctx = {.own = &(ndmi_queue){&device}};
    void *memory = NULL;
    (void)unused;
    shortage_begin(granted);
    ndm_status status = ndmi_alloc_pinned(&ctx, 10000, &memory);
    *struck = shortage_end();
    ndmi_free_all_pinned(&ctx);
    return status == NDM_OK && memory ? NULL : check_refusal(status, *struck);
}

static void report(const char *subject, const char *found, int *failed)
{
    char title[80];
    snprintf(title, sizeof title, "each host allocation for %s may fail", subject);
    printf("# failed %d allocations\n", *failed);
    tap_report("cpu", title, found || *failed ? found : "nothing was allocated");
    *failed = 0;
}

int main(void)
{
    int failed = 0;
    report("ndm_open", fail_each_in_turn(try_open, "cpu", &failed), &failed);
    report("tensors and DLPack", fail_each_in_turn(try_tensors, NULL, &failed), &failed);
    report("pinned memory", fail_each_in_turn(try_pinning, NULL, &failed), &failed);
    report("the operations", test_operations(&failed), &failed);
    return tap_finish();
}
