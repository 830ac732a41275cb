/* Which backends exist, and what a backend string means. */
#include "config.h"

#include "src/arith.h"
#include "src/backend.h"
#include "src/error.h"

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

const ndmi_ledger *ndmi_device_ledger(void)
{
    for (int k = 0; k < NDMI_LENGTH(registry); k++)
        if (registry[k].backend && registry[k].backend->ledger)
            return registry[k].backend->ledger;
    return NULL;
}

static ndm_status find_backend(const char *name, size_t length, const ndmi_backend **backend)
{
    for (int k = 0; k < NDMI_LENGTH(registry); k++) {
        if (strlen(registry[k].name) != length || strncmp(registry[k].name, name, length) != 0)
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
    for (int k = 0; k < NDMI_LENGTH(registry) && status != NDM_OK; k++)
        if (registry[k].backend)
            status = registry[k].backend->open(queue, NDMI_CURRENT_DEVICE);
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
    if (ordinal && (!*ordinal || strlen(ordinal) > 9 || ordinal[strspn(ordinal, "0123456789")]))
        return NDMI_FAIL(NDM_ERR_ARGUMENT,
                         "backend \"%.64s\" needs a device number after its colon", spec);
    const ndmi_backend *backend = NULL;
    NDMI_TRY(find_backend(spec, length, &backend));
    if (!ordinal)
        return backend->open(queue, NDMI_CURRENT_DEVICE);
    int32_t device = (int32_t)strtol(ordinal, NULL, 10);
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

ndm_status ndm_device_describe(const char *backend, int32_t device, char *text, size_t size)
{
    const ndmi_backend *found = NULL;
    if (!backend || !text)
        return NDMI_FAIL(NDM_ERR_ARGUMENT, "%s: %s is NULL", __func__,
                         backend ? "text" : "backend");
    NDMI_TRY(find_backend(backend, strlen(backend), &found));
    NDMI_TRY(check_device(found, device));
    return found->describe(device, text, size);
}
