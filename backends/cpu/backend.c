/* The vtable on the host. Work is done at once, so the slots about order have nothing to do. */
#include "backends/cpu/cpu.h"
#include "src/core/arith.h"
#include "src/core/error.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    MIN_PACKED_ELEMENTS = 1 << 17, /* a core's own cache holds a smaller source */
    STRIP_BYTES = 64 << 20
};

static ndm_status count_devices(int32_t *count)
{
    *count = 1;
    return NDM_OK;
}

static ndm_status describe(int32_t device, char *text, size_t size)
{
    const ndmi_simd *simd = NULL;
    (void)device;
    NDMI_TRY(ndmi_cpu_choose_simd(&simd));
    const ndmi_cpu_host *host = ndmi_cpu_get_host();
    char quota[32] = "";
    if (host->quota_cores < host->mask.cores)
        snprintf(quota, sizeof quota, " (quota: %d)", host->quota_cores);
    snprintf(text, size, "%s, %s, cores: %d%s, NUMA nodes: %d, OpenMP threads: %d",
             host->mask.processor, simd->name, host->mask.cores, quota, host->mask.nodes,
             ndmi_cpu_max_threads(NULL));
    return NDM_OK;
}

static ndm_status read_cache_setting(int64_t *bytes)
{
    const char *text = getenv("NDM_CPU_CACHE");
    *bytes = text ? ndmi_parse_digits(text, 18) : -1;
    if (*bytes < 0 && text && *text)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "NDM_CPU_CACHE is \"%.64s\": give a number of bytes",
                         text);
    return NDM_OK;
}

static ndm_status open_queue(ndmi_queue **queue, int32_t device)
{
    ndmi_cpu_queue settings = {.base.backend = &ndmi_cpu_backend};
    (void)device;
    NDMI_TRY(ndmi_cpu_choose_simd(&settings.simd));
    NDMI_TRY(read_cache_setting(&settings.cache_bytes));
    settings.base.packing =
        (ndmi_packing_limits){NDMI_CACHE_LINE, settings.cache_bytes == 0 ? 0 : MIN_PACKED_ELEMENTS,
                              STRIP_BYTES, .scatters_by_columns = true};
    ndmi_cpu_queue *opened = malloc(sizeof *opened);
    if (!opened)
        return NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory for a context");
    ndmi_cpu_watch_for_forks();
    *opened = settings;
    *queue = &opened->base;
    return NDM_OK;
}

static ndm_status trim(ndmi_queue *queue)
{
    for (int k = 0; k < NDMI_SPARES; k++) {
        free(queue->spares[k].memory);
        queue->spares[k] = (ndmi_spare){0};
    }
    return NDM_OK;
}

static void close_queue(ndmi_queue *queue)
{
    trim(queue);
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
    (void)queue, (void)address, (void)bytes;
    *place = NDMI_PAGEABLE;
    *device = 0;
    return NDM_OK;
}

static bool is_capturing(ndmi_queue *queue)
{
    (void)queue;
    return false;
}

static ndm_status wait_for_queue(ndmi_queue *queue)
{
    (void)queue;
    return NDM_OK;
}

static void release(ndmi_queue *queue, void *memory)
{
    (void)queue;
    free(memory);
}

static ndm_status poll(ndmi_queue *queue, bool *idle)
{
    (void)queue;
    *idle = true;
    return NDM_OK;
}

static bool take_fault(ndmi_queue *queue, bool deferred, ndmi_index_fault *fault)
{
    ndmi_cpu_queue *cpu = (ndmi_cpu_queue *)queue;
    if (!cpu->has_fault[deferred])
        return false;
    *fault = cpu->fault[deferred];
    cpu->has_fault[deferred] = false;
    return true;
}

static bool has_deferred_fault(const ndmi_queue *queue)
{
    return ((const ndmi_cpu_queue *)queue)->has_fault[true];
}

static const char *const kernel_names[NDMI_CPU_KERNELS + 1] = {
    [NDMI_CPU_LINES] = "cpu.lines",
    [NDMI_CPU_SQUARE] = "cpu.square",
    [NDMI_CPU_BANDS] = "cpu.bands",
    [NDMI_CPU_TILES] = "cpu.tiles",
    [NDMI_CPU_FILL] = "cpu.fill",
    [NDMI_CPU_MOVE_SEGMENTS] = "cpu.move_segments",
    [NDMI_CPU_MOVE_NARROW] = "cpu.move_narrow",
    [NDMI_CPU_MOVE_ENTRIES] = "cpu.move_entries",
    [NDMI_CPU_GROUP] = "cpu.group",
    [NDMI_CPU_NONZERO] = "cpu.nonzero",
    [NDMI_CPU_DOT] = "cpu.dot",
    [NDMI_CPU_SCALED] = "cpu.scaled",
    [NDMI_CPU_COMPARE] = "cpu.compare",
    [NDMI_CPU_DIGEST] = "cpu.digest",
    [NDMI_CPU_CHECK] = "cpu.check",
    [NDMI_CPU_GATHER_ROWS] = "cpu.gather_rows",
    [NDMI_CPU_GATHER_CELLS] = "cpu.gather_cells",
    [NDMI_CPU_SCATTER] = "cpu.scatter",
    [NDMI_CPU_REDUCE] = "cpu.reduce",
    [NDMI_CPU_TOTALS] = "cpu.totals",
    [NDMI_CPU_SCATTER_SORTED] = "cpu.scatter_sorted",
    [NDMI_CPU_REDUCE_SORTED] = "cpu.reduce_sorted",
};

const ndmi_backend ndmi_cpu_backend = {
    .name = "cpu",
    .memory = NDM_HOST,
    .kernel_names = kernel_names,
    .count_devices = count_devices,
    .describe = describe,
    .max_threads = ndmi_cpu_max_threads,
    .usable_cpus = ndmi_cpu_usable_cpus,
    .open = open_queue,
    .close = close_queue,
    .enter = enter,
    .leave = leave,
    .locate = locate,
    .is_capturing = is_capturing,
    .wait = wait_for_queue,
    .poll = poll,
    .alloc = ndmi_cpu_alloc,
    .release = release,
    .trim = trim,
    .copy = ndmi_cpu_copy,
    .index = ndmi_cpu_index,
    .nonzero = ndmi_cpu_nonzero,
    .dot = ndmi_cpu_dot,
    .scale = ndmi_cpu_scale_blocks,
    .inspect = ndmi_cpu_inspect,
    .holds_blocks = ndmi_cpu_holds_blocks,
    .index_scratch = ndmi_cpu_index_scratch,
    .take_fault = take_fault,
    .has_deferred_fault = has_deferred_fault,
};
