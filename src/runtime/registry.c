/* Which backends exist, and what the names of backends and routes mean. */
#include "config.h"

#include "src/core/arith.h"
#include "src/core/error.h"
#include "src/machine/locality.h"
#include "src/runtime/backend.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which "auto" tries them. A backend that was not built keeps its name. */
static const struct {
    const char *name;
    const ndmi_backend *backend;
} registry[] = {
#ifdef HAVE_CUDA
    {"cuda", &ndmi_cuda_backend},
#else
    {"cuda", NULL},
#endif
    {"cpu", &ndmi_cpu_backend},
};

const char *ndm_backend_name(int32_t number)
{
    return number >= 0 && number < NDMI_LENGTH(registry) ? registry[number].name : NULL;
}

const ndmi_backend *ndmi_host_backend(void) { return &ndmi_cpu_backend; }

const ndmi_tracker *ndmi_device_tracker(void)
{
    for (int k = 0; k < NDMI_LENGTH(registry); k++)
        if (registry[k].backend && registry[k].backend->tracker)
            return registry[k].backend->tracker;
    return NULL;
}

static bool is_named(const char *known, const char *name, size_t length)
{
    return strlen(known) == length && strncmp(known, name, length) == 0;
}

/* The name may be of any backend's route, since one setting serves all contexts. */
static ndm_status turn_route_off(ndmi_queue *queue, const char *name, size_t length)
{
    if (is_named("packing", name, length)) {
        queue->packing.line_bytes = 0;
        return NDM_OK;
    }
    for (int b = 0; b < NDMI_LENGTH(registry); b++) {
        const ndmi_backend *backend = registry[b].backend;
        for (int k = 0; backend && backend->kernel_names[k]; k++) {
            if (!(backend->optional_kernels >> k & 1) ||
                !is_named(backend->kernel_names[k], name, length))
                continue;
            queue->kernels_off |= (uint64_t)(backend == queue->backend) << k;
            return NDM_OK;
        }
    }
    return NDMI_FAIL(NDM_ERR_ARGUMENT,
                     "NDM_ROUTES_OFF has \"%.*s\", which is neither \"packing\" nor an optional "
                     "kernel of this build, as in \"cuda.histogram\"",
                     (int)ndmi_min((int64_t)length, 64), name);
}

ndm_status ndmi_turn_routes_off(ndmi_queue *queue)
{
    const char *list = getenv("NDM_ROUTES_OFF");
    while (list && *(list += strspn(list, ", "))) {
        size_t length = strcspn(list, ", ");
        NDMI_TRY(turn_route_off(queue, list, length));
        list += length;
    }
    return NDM_OK;
}

static ndm_status find_backend(const char *name, size_t length, const ndmi_backend **backend)
{
    for (int k = 0; k < NDMI_LENGTH(registry); k++) {
        if (!is_named(registry[k].name, name, length))
            continue;
        *backend = registry[k].backend;
        if (!*backend)
            return NDMI_FAIL(NDM_ERR_DEVICE,
                             "this ndmove was built without %s: configure it --with-%s",
                             registry[k].name, registry[k].name);
        return NDM_OK;
    }
    return NDMI_FAIL(NDM_ERR_ARGUMENT, "unknown backend \"%.64s\": there are cpu and cuda", name);
}

static ndm_status check_device(const ndmi_backend *backend, int32_t device)
{
    int32_t count = 0;
    NDMI_TRY(backend->count_devices(&count));
    if (device < 0 || device >= count)
        return NDMI_FAIL(NDM_ERR_DEVICE, "there is no %s device %d: the last is %d", backend->name,
                         device, count - 1);
    return NDM_OK;
}

static ndm_status open_first_usable(ndmi_queue **queue)
{
    ndm_status status = NDM_ERR_DEVICE;
    ndmi_message earlier;
    ndmi_save_error(&earlier);
    for (int k = 0; k < NDMI_LENGTH(registry) && status != NDM_OK; k++)
        if (registry[k].backend)
            status = registry[k].backend->open(queue, NDMI_CURRENT_DEVICE);
    return ndmi_restore_error_if_ok(&earlier, status);
}

/* If the machine cannot be surveyed, every device is as near as any other. */
static int32_t choose_on_this_machine(const ndmi_pci_address *devices, int32_t count,
                                      ndmi_local_rank local)
{
    hwloc_topology_t topology = ndmi_load_topology(true);
    hwloc_bitmap_t cpus = topology ? ndmi_host_backend()->usable_cpus(topology) : NULL;
    int32_t device = cpus ? ndmi_choose_near(topology, cpus, devices, count, local)
                          : (int32_t)(local.rank % count);
    hwloc_bitmap_free(cpus);
    if (topology)
        hwloc_topology_destroy(topology);
    return device;
}

static ndm_status open_near(ndmi_queue **queue, const ndmi_backend *backend)
{
    int32_t count = 0;
    ndmi_local_rank local;
    if (!backend->pci_address)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "there is no \"%s:near\": give a device number",
                         backend->name);
    NDMI_TRY(ndmi_read_local_rank(&local));
    NDMI_TRY(check_device(backend, 0));
    NDMI_TRY(backend->count_devices(&count));
    ndmi_pci_address *devices = calloc((size_t)count, sizeof *devices);
    ndm_status status = devices ? NDM_OK : NDMI_FAIL(NDM_ERR_MEMORY, "out of host memory");
    for (int32_t k = 0; k < count && status == NDM_OK; k++)
        status = backend->pci_address(k, devices[k].text, sizeof devices->text);
    if (status == NDM_OK)
        status = backend->open(queue, choose_on_this_machine(devices, count, local));
    free(devices);
    return status;
}

ndm_status ndmi_open_queue(ndmi_queue **queue, const char *spec)
{
    if (!spec) {
        spec = getenv("NDM_BACKEND");
        if (!spec || !*spec)
            spec = "auto";
    }
    if (strcmp(spec, "auto") == 0)
        return open_first_usable(queue);

    size_t length = strcspn(spec, ":");
    const char *ordinal = spec[length] ? spec + length + 1 : NULL;
    bool near = ordinal && strcmp(ordinal, "near") == 0;
    int32_t device = ordinal ? (int32_t)ndmi_parse_digits(ordinal, 9) : 0;
    if (device < 0 && !near)
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "backend \"%.64s\" needs a device number after its colon", spec);
    const ndmi_backend *backend = NULL;
    NDMI_TRY(find_backend(spec, length, &backend));
    if (near)
        return open_near(queue, backend);
    if (!ordinal)
        return backend->open(queue, NDMI_CURRENT_DEVICE);
    NDMI_TRY(check_device(backend, device));
    return backend->open(queue, device);
}

ndm_status ndm_device_count(const char *backend, int32_t *count)
{
    const ndmi_backend *found = NULL;
    if (!backend || !count)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: %s is NULL", __func__,
                         backend ? "count" : "backend");
    *count = 0;
    NDMI_TRY(find_backend(backend, strlen(backend), &found));
    return found->count_devices(count);
}

ndm_status ndm_current_device(const char *backend, int32_t *device)
{
    const ndmi_backend *found = NULL;
    if (!backend || !device)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: %s is NULL", __func__,
                         backend ? "device" : "backend");
    NDMI_TRY(find_backend(backend, strlen(backend), &found));
    NDMI_TRY(check_device(found, 0));
    *device = found->current_device ? found->current_device() : 0;
    return NDM_OK;
}

static ndm_status add_locality(const ndmi_backend *backend, int32_t device, char *text, size_t size)
{
    ndmi_pci_address address;
    char locality[160];
    NDMI_TRY(backend->pci_address(device, address.text, sizeof address.text));
    hwloc_topology_t topology = ndmi_load_topology(true);
    if (topology) {
        ndmi_describe_locality(topology, &address, locality, sizeof locality);
        hwloc_topology_destroy(topology);
        snprintf(text + strlen(text), size - strlen(text), ", %s", locality);
    }
    return NDM_OK;
}

ndm_status ndm_device_describe(const char *backend, int32_t device, char *text, size_t size)
{
    const ndmi_backend *found = NULL;
    if (!backend || !text)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: %s is NULL", __func__,
                         backend ? "text" : "backend");
    NDMI_TRY(find_backend(backend, strlen(backend), &found));
    NDMI_TRY(check_device(found, device));
    NDMI_TRY(found->describe(device, text, size));
    return found->pci_address && size > 0 ? add_locality(found, device, text, size) : NDM_OK;
}
